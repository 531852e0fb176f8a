"""IMAF (Li et al., 2022): a stream of words and one of parts of speech, interacting at each layer.

A pair is one row, with segment 0 for the first question, 1 for the second and 2 for padding. One
matrix of cosines then serves both directions, and scoring needs no padded words at all.
"""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from qmkit.scoring.scorer import Pair
from qmkit.text.arrays import input_arrays
from qmkit.train.models.common import Layers, Output, by_cosines, by_logits
from qmkit.train.models.layers import max_pool, mean_pool, new_layer, resize, run_layer, within
from qmkit.train.models.questions import QuestionModel
from qmkit.train.models.recurrent import Recurrent
from qmkit.train.settings import Settings

_PADDING = 2
# A base that is being tuned is also trained as a siamese matcher, whose cosine the head corrects.
_COSINE_SLOPE, _COSINE_MIDDLE = 10, 0.75


def _cosines(states: Tensor) -> Tensor:
    units = nn.functional.normalize(states, dim=2)
    return units @ units.transpose(1, 2)


def _across(segments: Tensor) -> Tensor:
    """Return which two tokens of a row belong to different questions."""
    return segments[:, :, None] + segments[:, None, :] == 1


def _base_vectors(states: Tensor, segments: Tensor) -> tuple[Tensor, Tensor]:
    return mean_pool(states, segments == 0), mean_pool(states, segments == 1)


class _Stream(nn.Module):
    """The rounds of encoding and interaction, and the pooling."""

    def __init__(self, width: int, heads: int, rounds: int) -> None:
        super().__init__()
        self.stack = nn.ModuleList(new_layer(width, heads) for _ in range(rounds))
        self.norms = nn.ModuleList(nn.LayerNorm(width) for _ in range(rounds))

    def forward(self, states: Tensor, segments: Tensor) -> tuple[Tensor, Tensor]:
        bias, apart = within(segments), ~_across(segments)
        for layer, norm in zip(self.stack, self.norms, strict=True):
            encoded = run_layer(layer, states, bias)
            weights = _cosines(encoded).masked_fill(apart, -1).amax(2, keepdim=True)
            # The residual is the round's input. Were it the encoded token itself, the sum would
            # be a multiple of that token, and the norm would cancel its weight.
            states = norm(states + weights * encoded)
        return max_pool(states, segments == 0), max_pool(states, segments == 1)


class _Tags(nn.Module):
    def __init__(self, settings: Settings, known: int) -> None:
        super().__init__()
        width = settings.tag_width
        self.embeddings = nn.Embedding(known + 2, width)
        self.reader = Recurrent(nn.LSTM, width, width, both=True)
        self.stream = _Stream(width, max(width // 96, 1), settings.layers)

    def forward(self, tag_ids: Tensor) -> tuple[Tensor, Tensor]:
        states = self.reader(self.embeddings(tag_ids), tag_ids > 0)
        first, second = tag_ids[0::2] == 0, tag_ids[1::2] == 0
        segments = torch.cat([first.long() * _PADDING, second.long() + 1], dim=1)
        pooled: tuple[Tensor, Tensor] = self.stream(
            torch.cat([states[0::2], states[1::2]], 1), segments
        )
        return pooled


class ImafLayers(Layers):
    """Word-similarity fusion, the two streams and the six-part head."""

    def __init__(self, settings: Settings, reads: int, known_tags: int) -> None:
        super().__init__()
        width = settings.width
        self.inputs = ("token_type_ids", "tag_ids")[: 1 + settings.tags]
        self.adds_cosine = not settings.freeze_base
        self.resize = resize(reads, width)
        self.fused = nn.LayerNorm(width)
        self.words = _Stream(width, settings.heads, settings.layers)
        self.tags = _Tags(settings, known_tags) if settings.tags else None
        parts = 4 * width + 2 * settings.tag_width * settings.tags
        self.head = nn.Sequential(
            nn.Linear(parts, width), nn.GELU(), nn.Dropout(0.1), nn.Linear(width, 1)
        )

    def forward(self, states: Tensor, segments: Tensor, tag_ids: Tensor | None = None) -> Tensor:
        """Return each pair's log-odds: the difference of the paper's two log-softmax outputs."""
        similarity = _cosines(states) * _across(segments)  # A + WB and B + WᵀA, in one product.
        a, b = self.words(self.fused(self.resize(states + similarity @ states)), segments)
        tags = self.tags(tag_ids) if self.tags else ()
        logits: Tensor = self.head(torch.cat([a, b, *tags, a * b, (a - b).abs()], dim=1))
        if self.adds_cosine:
            cosines = nn.functional.cosine_similarity(*_base_vectors(states, segments))
            return logits + _COSINE_SLOPE * (cosines[:, None] - _COSINE_MIDDLE)
        return logits


class Imaf(QuestionModel):
    """Joins the two questions' token states into one row for its layers."""

    layers: ImafLayers

    def forward(self, pairs: Sequence[Pair], labels: Tensor | None = None) -> Output:
        """Return each pair's log-odds."""
        states, present = self.states([text for pair in pairs for text in pair])
        batch = [self.tokens(pair) for pair in pairs]
        arrays = input_arrays(batch, 1, ["attention_mask", *self.layers.inputs])
        inputs = {name: torch.from_numpy(a).to(states.device) for name, a in arrays.items()}
        filled = inputs["attention_mask"] > 0
        rows = states.new_zeros(*filled.shape, states.shape[2]).index_put_(
            (filled,), states[present]
        )
        inputs["token_type_ids"].masked_fill_(~filled, _PADDING)
        output = by_logits(self.layers(rows, *map(inputs.get, self.layers.inputs)), labels)
        if output.loss is None or not self.layers.adds_cosine:
            return output
        _, ranking = by_cosines(*_base_vectors(rows, inputs["token_type_ids"]), labels)
        assert ranking is not None
        return Output(output.raw, output.loss + ranking)
