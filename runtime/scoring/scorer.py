"""From pairs to scores with one network."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from copy import copy
from functools import partial
from itertools import chain, compress, islice
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from qmkit.model.calibration import Calibration
from qmkit.model.manifest import (
    Kind,
)
from qmkit.scoring.checks import checked_windows
from qmkit.scoring.encoder import Encoded, Encoder
from qmkit.text.tokenizer import Item

Pair = tuple[str, str]

# A batch holds inputs of one length, so it takes many pairs to fill one for a GPU.
_WINDOWS_TOGETHER = {"cpu": 1, "cuda": 8}
_NO_VECTORS: NDArray[np.float32] = np.empty((0, 1, 0), np.float32)


class Scored(NamedTuple):
    """The results for one window of pairs. A pair with an empty or foreign question has NaN."""

    scores: NDArray[np.float32]
    raw: NDArray[np.float32]
    """Cosines from a sentence encoder, log-odds from a cross-encoder."""
    cut: int
    """How many of the pairs were cut to the model's length."""
    foreign: int
    """How many are outside the languages that the model's vocabulary was trimmed to."""
    known: NDArray[np.bool_] | None = None
    """With GML, which pairs are in the evidence."""
    shares: NDArray[np.float32] | None = None
    """With GML, a column for each factor if an explanation was asked for."""


class Embedded(NamedTuple):
    """A sentence encoder's results for one window of questions."""

    texts: Sequence[str]
    vectors: NDArray[np.float32]
    """A unit vector for each question, empty or not."""
    foreign: NDArray[np.bool_]
    cut: int


class _Prepared(NamedTuple):
    """A window of pairs, and what the network reads for those that are ``present``."""

    window: Sequence[Pair]
    present: list[bool]
    foreign: int
    inputs: list[Item]


def network_inputs(kind: Kind, pair: Pair) -> Sequence[Item]:
    """Return what the network reads for a pair: both texts at once, or each alone."""
    return [pair] if kind == "cross" else pair


class Scorer:
    """Turns a network's outputs into scores. ``qm-export`` checks draft graphs with it."""

    def __init__(self, kind: Kind, encoder: Encoder, calibration: Calibration) -> None:
        self._kind = kind
        self._encoder = encoder
        self._calibration = calibration

    def score(self, pairs: Iterable[Sequence[str]], *, raw: bool = False) -> NDArray[np.float32]:
        """Return the probability that each pair matches; NaN where a question is empty.

        A model with a trimmed vocabulary also gives NaN for a question in another language.
        With ``raw``, return the cosine or the log-odds instead.

        Raises:
            InputError: An item is not two strings of valid text.
        """
        scored = self.stream(checked_windows(pairs))
        parts = [window.raw if raw else window.scores for window in scored]
        return np.concatenate([np.empty(0, np.float32), *parts])

    def stream(self, windows: Iterable[Sequence[Pair]]) -> Iterator[Scored]:
        """Score one list of checked pairs after another, reading one list ahead."""
        return (scored for scored, _ in self.with_outputs(windows, pair_vectors=False))

    def with_outputs(
        self,
        windows: Iterable[Sequence[Pair]],
        *,
        pair_vectors: bool = True,
        any_language: bool = False,
    ) -> Iterator[tuple[Scored, NDArray[np.float32]]]:
        """Yield, beside the scores, the one or two vectors of each pair that has a score."""
        waiting: deque[list[_Prepared]] = deque()

        def inputs() -> Iterator[list[Item]]:
            prepared = (self._prepare(window, any_language) for window in windows)
            while together := list(islice(prepared, _WINDOWS_TOGETHER[self._encoder.device])):
                waiting.append(together)
                yield list(chain.from_iterable(each.inputs for each in together))

        # A cross-encoder's log-odds come first, and the memo need not hold what follows.
        width = 1 if self._kind == "cross" and not pair_vectors else None
        for outputs, cut in self._encoder.encode(inputs(), width):
            end = 0
            for each in waiting.popleft():
                own = slice(end, end := end + len(each.inputs))
                yield self._compare(each, Encoded(outputs[own], cut[own]))

    def embed(self, windows: Iterable[Sequence[str]], *, repeats: bool) -> Iterator[Embedded]:
        """Encode one list of checked questions after another, with a sentence encoder."""
        tokenizer = self._encoder.tokenizer
        waiting: deque[tuple[Sequence[str], list[str]]] = deque()

        def inputs() -> Iterator[list[Item]]:
            for window in windows:
                waiting.append((window, list(map(tokenizer.rules.normalizer.apply, window))))
                yield list(waiting[-1][1])

        for vectors, cut in self._encoder.encode(inputs(), repeats=repeats):
            window, texts = waiting.popleft()
            foreign = np.array([tokenizer.is_foreign((text,)) for text in texts])
            yield Embedded(window, vectors, foreign, int(cut.sum()))

    def warm_up(self) -> None:
        """Load now what would load on first use, in either language."""
        self.score([("如何退款", "怎么退款呢"), ("How do I pay?", "Where can I pay it?")])

    def keeping_ends(self) -> Self:
        """Return a twin that cuts the start off a long text, rather than its end."""
        twin = copy(self)
        twin._encoder = copy(self._encoder)
        twin._encoder.tokenizer = copy(self._encoder.tokenizer)
        twin._encoder.tokenizer.keeps_end = True
        return twin

    def is_cut(self, pair: Pair) -> bool:
        """Tell whether a pair is longer than the model reads."""
        tokenizer = self._encoder.tokenizer
        items = network_inputs(self._kind, tokenizer.rules.prepare(pair))
        return any(tokenizer.encode(item).cut for item in items)

    def is_foreign(self, pair: Pair) -> bool:
        """Tell whether a pair is outside the languages that the vocabulary was trimmed to."""
        tokenizer = self._encoder.tokenizer
        return bool(tokenizer.rules.languages) and tokenizer.is_foreign(
            tokenizer.rules.prepare(pair)
        )

    def _prepare(self, window: Sequence[Pair], any_language: bool) -> _Prepared:
        tokenizer = self._encoder.tokenizer
        pairs = list(map(tokenizer.rules.prepare, window))
        present = filled = list(map(all, pairs))
        if tokenizer.rules.languages and not any_language:
            present = [all(pair) and not tokenizer.is_foreign(pair) for pair in pairs]
        inputs = map(partial(network_inputs, self._kind), compress(pairs, present))
        foreign = sum(filled) - sum(present)
        return _Prepared(window, present, foreign, list(chain.from_iterable(inputs)))

    def _compare(self, pairs: _Prepared, encoded: Encoded) -> tuple[Scored, NDArray[np.float32]]:
        window, present, foreign, inputs = pairs
        raw, vectors, cut = np.full(len(window), np.nan, np.float32), _NO_VECTORS, encoded.cut
        if inputs and self._kind == "cross":
            raw[present], vectors = encoded.outputs[:, 0], encoded.outputs[:, None, 1:]
        elif inputs:
            vectors, cut = encoded.outputs.reshape(len(inputs) // 2, 2, -1), cut[::2] | cut[1::2]
            raw[present] = (vectors[:, 0] * vectors[:, 1]).sum(axis=1)
        scores = self._calibration.apply(raw, window)
        return Scored(scores, raw, int(np.count_nonzero(cut)), foreign), vectors
