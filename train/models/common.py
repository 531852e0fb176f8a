"""What the training loop asks of every architecture."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from qmkit.model.manifest import Kind
from qmkit.scoring.scorer import Pair, network_inputs
from qmkit.text.arrays import Integers
from qmkit.text.tokenizer import Tokenizer
from qmkit.train.batches import Grouping
from qmkit.train.models.encoder import Encoder

_COSINE_SCALE = 20
_REMEMBERED = 4096


class Output(NamedTuple):
    """Cosines or log-odds and, if there were labels, the loss."""

    raw: Tensor
    loss: Tensor | None


class PairModel(nn.Module):
    """A base, and perhaps layers of its own, that judge normalized pairs.

    Attributes:
        tokens: Encodes an input. A step asks twice: for its size, and to run it.
        layers: What the checkpoint stores as a graph, since transformers has no class for it.
        grouping: How to make its batches cheap.
    """

    def __init__(self, encoder: Encoder, tokenizer: Tokenizer, layers: Layers | None) -> None:
        super().__init__()
        self.encoder = encoder
        self.tokenizer = tokenizer
        self.tokens = lru_cache(_REMEMBERED)(tokenizer.encode)
        self.layers = layers
        self.grouping: Grouping = "none" if encoder.packs and not layers else "length"

    def forward(self, pairs: Sequence[Pair], labels: Tensor | None = None) -> Output:
        """Judge a batch."""
        raise NotImplementedError

    def lengths(self, pairs: Sequence[Pair]) -> Integers:
        """Return the length that each pair would make its batch be padded to."""
        kind: Kind = "cross" if self.tokenizer.rules.ordered else "sentence"
        inputs = (network_inputs(kind, pair) for pair in pairs)
        return np.array([max(len(self.tokens(i).ids) for i in own) for own in inputs])


class Layers(nn.Module):
    """Layers on top of the base's token states, which can be traced.

    Attributes:
        inputs: The graph inputs that ``forward`` takes after the states.
    """

    inputs: tuple[str, ...] = ()

    def for_tracing(self) -> nn.Module:
        """Return the module to trace. Its batches have no padded tokens."""
        return self


def by_logits(logits: Tensor, labels: Tensor | None) -> Output:
    """Return a classifier's output, with its cross-entropy."""
    logits = logits.float().flatten()
    if labels is None:
        return Output(logits, None)
    return Output(logits, nn.functional.binary_cross_entropy_with_logits(logits, labels.float()))


def by_cosines(first: Tensor, second: Tensor, labels: Tensor | None) -> Output:
    """Return the vectors' cosines, with a loss for each match that does not outrank a non-match.

    These are CoSENT's comparisons, but averaged. Its log-sum-exp gives nearly all of a batch's
    gradient to the few worst pairs, which learns more slowly.
    """
    cosines = nn.functional.cosine_similarity(first.float(), second.float())
    if labels is None:
        return Output(cosines, None)
    chances = labels.float()  # A teacher's labels lie between 0 and 1.
    weights = (1 - chances)[:, None] * chances
    losses = nn.functional.softplus(_COSINE_SCALE * (cosines[:, None] - cosines))
    return Output(cosines, (weights * losses).sum() / weights.sum().clamp(min=1))


def encode_once(
    pairs: Sequence[Pair], encode: Callable[[list[str]], Tensor]
) -> tuple[Tensor, Tensor]:
    """Return the vectors of the first questions and of the second, encoding each text once."""
    rows: dict[str, int] = {}
    where = [[rows.setdefault(text, len(rows)) for text in pair] for pair in pairs]
    vectors = encode(list(rows))
    both = nn.functional.embedding(torch.tensor(where, device=vectors.device), vectors)
    return both[:, 0], both[:, 1]
