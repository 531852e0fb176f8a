"""Glyce (Meng et al., 2019): a cross-encoder that also sees the shapes of Chinese characters."""

import copy
from collections.abc import Mapping, Sequence

import torch
from torch import Tensor, nn

from qmkit.scoring.scorer import Pair
from qmkit.text.tokenizer import Tokenizer
from qmkit.train.models import glyphs
from qmkit.train.models.common import Layers, Output, PairModel, by_logits
from qmkit.train.models.encoder import Encoder
from qmkit.train.models.layers import new_layer, run_layer, within

_NAMING_WEIGHT = 0.02
"""Of the loss that names each glyph's character, which keeps the CNN from fitting noise."""


class GlyceLayers(Layers):
    """The glyphs, a last Transformer layer and the classifier."""

    inputs = ("input_ids",)

    def __init__(self, encoder: Encoder, vocabulary: Mapping[str, int]) -> None:
        super().__init__()
        width, base = encoder.width, encoder.model
        self.glyphs: nn.Module = glyphs.Glyphs(vocabulary)
        # Adding a projection is concatenating and projecting, with the base's half left as it is.
        self.join = nn.Linear(glyphs.WIDTH, width)
        nn.init.normal_(self.join.weight, std=0.01)
        nn.init.zeros_(self.join.bias)
        self.last = new_layer(width, base.config.num_attention_heads)
        pooler = copy.deepcopy(base.pooler.dense).requires_grad_()
        self.head = nn.Sequential(pooler, nn.Tanh(), nn.Dropout(0.1), nn.Linear(width, 1))

    def forward(self, states: Tensor, ids: Tensor) -> Tensor:
        """Return the log-odds of pairs that have no padding."""
        return self.judge(states, self.glyphs(ids), None)

    def judge(self, states: Tensor, shapes: Tensor, bias: Tensor | None) -> Tensor:
        """Return each pair's log-odds, given its tokens' states and glyph vectors."""
        firsts = torch.arange(states.shape[0], device=states.device)[:, None] * states.shape[1]
        logits: Tensor = self.head(
            run_layer(self.last, states + self.join(shapes), bias, firsts)[:, 0]
        )
        return logits

    def for_tracing(self) -> nn.Module:
        """Return a copy in which the CNN has become a table."""
        assert isinstance(self.glyphs, glyphs.Glyphs)
        layers = copy.deepcopy(self)
        layers.glyphs = glyphs.GlyphTable(self.glyphs)
        return layers


class Glyce(PairModel):
    """Trains the base and its layers together."""

    layers: GlyceLayers

    def __init__(self, encoder: Encoder, tokenizer: Tokenizer, layers: GlyceLayers) -> None:
        super().__init__(encoder, tokenizer, layers)
        self.grouping = "none"  # Nearly all of its work is the base's, which is packed.

    def forward(self, pairs: Sequence[Pair], labels: Tensor | None = None) -> Output:
        """Return each pair's log-odds."""
        batch, reader = [self.tokens(pair) for pair in pairs], self.layers.glyphs
        assert isinstance(reader, glyphs.Glyphs)
        states, present = self.encoder(batch)
        shapes, naming = reader.read(reader.rows[self.encoder.padded_inputs(batch)["input_ids"]])
        raw, loss = by_logits(self.layers.judge(states, shapes, within(present)), labels)
        return Output(raw, None if loss is None else loss + _NAMING_WEIGHT * naming)
