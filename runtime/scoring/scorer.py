"""From pairs to scores with one network."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from copy import copy
from functools import partial
from itertools import chain, compress, islice
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from qmkit.model.calibration import Calibration, sigmoid
from qmkit.model.conflict_weights import Findings, corrected
from qmkit.model.manifest import (
    Kind,
)
from qmkit.scoring.checks import checked_windows
from qmkit.scoring.encoder import Encoded, Encoder
from qmkit.text.tokenizer import Item, Tokenizer

Pair = tuple[str, str]

# A batch holds inputs of one length, so it takes many pairs to fill one for a GPU.
_WINDOWS_TOGETHER = {"cpu": 1, "cuda": 8}
_NO_VECTORS: NDArray[np.float32] = np.empty((0, 1, 0), np.float32)


class Outputs(NamedTuple):
    """What the network made of one window of pairs, read as they were given."""

    raw: NDArray[np.float32]
    """Cosines from a sentence encoder, log-odds from a cross-encoder."""
    vectors: NDArray[np.float32]
    """The one or two vectors of each pair whose raw output is not NaN."""
    cut: int
    foreign: int


class Scored(NamedTuple):
    """The results for one window of pairs. A pair with an empty or foreign question has NaN."""

    scores: NDArray[np.float32]
    log_odds: NDArray[np.float64]
    """Those of the scores, which may have been rounded to 0 or 1."""
    findings: Findings
    cut: int
    """How many of the pairs were cut to the model's length."""
    foreign: int
    """How many are outside the languages that the model's vocabulary was trimmed to."""
    raw: NDArray[np.float32] | None = None
    """If asked for, the network's own output on the text as it was given."""
    known: NDArray[np.bool_] | None = None
    """With GML, which pairs are in the evidence."""
    shares: NDArray[np.float32] | None = None
    """With GML, a column for each factor if an explanation was asked for."""


class Compared(NamedTuple):
    """One window of pairs, before their conflicts have had their effect."""

    window: Sequence[Pair]
    texts: list[Pair]
    """What the network read of each pair."""
    findings: Findings
    outputs: Outputs
    log_odds: NDArray[np.float64]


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


def compare_all(
    tokenizer: Tokenizer, pairs: Iterable[Pair]
) -> tuple[list[Pair], Findings, list[float]]:
    """Return what a model is to read of some pairs, their conflicts and their words' overlaps."""
    found = list(map(tokenizer.compare, pairs))
    texts, findings, overlaps = zip(*found, strict=True) if found else ((), (), ())
    return list(texts), np.array(findings, np.uint8), list(overlaps)


class Scorer:
    """Turns a network's outputs into scores. ``qm-export`` checks draft graphs with it."""

    def __init__(self, kind: Kind, encoder: Encoder, calibration: Calibration) -> None:
        self._kind = kind
        self._encoder = encoder
        self._calibration = calibration

    @property
    def tokenizer(self) -> Tokenizer:
        """What turns its text into token ids."""
        return self._encoder.tokenizer

    def score(
        self, pairs: Iterable[Sequence[str]], *, raw: bool = False, columns: str | None = None
    ) -> NDArray[np.float32]:
        """Return the probability that each pair matches; NaN where a question is empty.

        The pairs may be a table, in which ``columns`` names those of the questions if need be.
        A model with a trimmed vocabulary also gives NaN for a question in another language.
        With ``raw``, return the cosine or the log-odds of the text as it was given instead.

        Raises:
            InputError: An item is not two strings of valid text.
        """
        windows = checked_windows(pairs, columns)
        if raw:
            parts = [outputs.raw for outputs in self.run(windows, pair_vectors=False)]
        else:
            parts = [scored.scores for scored in self.stream(windows)]
        return np.concatenate([np.empty(0, np.float32), *parts])

    def stream(self, windows: Iterable[Sequence[Pair]], *, raw: bool = False) -> Iterator[Scored]:
        """Score one list of checked pairs after another, reading one list ahead."""
        for compared in self.compare(windows, pair_vectors=False):
            _, _, findings, outputs, log_odds = compared
            log_odds = corrected(log_odds, findings, self._calibration.conflicts)
            scores, own = sigmoid(log_odds).astype(np.float32), self.raw(compared) if raw else None
            yield Scored(scores, log_odds, findings, outputs.cut, outputs.foreign, own)

    def compare(
        self, windows: Iterable[Sequence[Pair]], *, pair_vectors: bool = True
    ) -> Iterator[Compared]:
        """Find each pair's conflicts, and run the network on its plain spelling."""
        waiting: deque[tuple[Sequence[Pair], list[Pair], Findings, list[float]]] = deque()

        def plain() -> Iterator[list[Pair]]:
            for window in windows:
                waiting.append((window, *compare_all(self.tokenizer, window)))
                yield waiting[-1][1]

        for outputs in self.run(plain(), pair_vectors=pair_vectors):
            window, texts, findings, overlaps = waiting.popleft()
            log_odds = self._calibration.of_pairs(outputs.raw, texts, overlaps)
            yield Compared(window, texts, findings, outputs, log_odds)

    def raw(self, compared: Compared) -> NDArray[np.float32]:
        """Return the outputs on the text as it was given, running the pairs that were rewritten."""
        prepare, raw = self.tokenizer.rules.prepare, compared.outputs.raw.copy()
        both = zip(compared.window, compared.texts, strict=True)
        rewritten = [prepare(given) != prepare(read) for given, read in both]
        if any(rewritten):
            [outputs] = self.run([list(compress(compared.window, rewritten))], pair_vectors=False)
            raw[rewritten] = outputs.raw
        return raw

    def run(
        self,
        windows: Iterable[Sequence[Pair]],
        *,
        pair_vectors: bool = True,
        any_language: bool = False,
    ) -> Iterator[Outputs]:
        """Run the network on pairs as they are."""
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
                yield self._collect(each, Encoded(outputs[own], cut[own]))

    def embed(self, windows: Iterable[Sequence[str]], *, repeats: bool) -> Iterator[Embedded]:
        """Encode one list of checked questions after another, with a sentence encoder."""
        tokenizer = self.tokenizer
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
        self.score([("如何退5元", "怎么不退六元呢"), ("How do I pay?", "Where can I pay it?")])

    def keeping_ends(self) -> Self:
        """Return a twin that cuts the start off a long text, rather than its end."""
        twin = copy(self)
        twin._encoder = copy(self._encoder)
        twin._encoder.tokenizer = copy(self._encoder.tokenizer)
        twin._encoder.tokenizer.keeps_end = True
        return twin

    def is_cut(self, pair: Pair) -> bool:
        """Tell whether a pair is longer than the model reads."""
        tokenizer = self.tokenizer
        items = network_inputs(self._kind, tokenizer.rules.prepare(pair))
        return any(tokenizer.encode(item).cut for item in items)

    def is_foreign(self, pair: Pair) -> bool:
        """Tell whether a pair is outside the languages that the vocabulary was trimmed to."""
        tokenizer = self.tokenizer
        return bool(tokenizer.rules.languages) and tokenizer.is_foreign(
            tokenizer.rules.prepare(tokenizer.compare(pair).texts)
        )

    def _prepare(self, window: Sequence[Pair], any_language: bool) -> _Prepared:
        tokenizer = self.tokenizer
        pairs = list(map(tokenizer.rules.prepare, window))
        present = filled = list(map(all, pairs))
        if tokenizer.rules.languages and not any_language:
            present = [all(pair) and not tokenizer.is_foreign(pair) for pair in pairs]
        inputs = map(partial(network_inputs, self._kind), compress(pairs, present))
        foreign = sum(filled) - sum(present)
        return _Prepared(window, present, foreign, list(chain.from_iterable(inputs)))

    def _collect(self, pairs: _Prepared, encoded: Encoded) -> Outputs:
        window, present, foreign, inputs = pairs
        raw, vectors, cut = np.full(len(window), np.nan, np.float32), _NO_VECTORS, encoded.cut
        if inputs and self._kind == "cross":
            raw[present], vectors = encoded.outputs[:, 0], encoded.outputs[:, None, 1:]
        elif inputs:
            vectors, cut = encoded.outputs.reshape(len(inputs) // 2, 2, -1), cut[::2] | cut[1::2]
            raw[present] = (vectors[:, 0] * vectors[:, 1]).sum(axis=1)
        return Outputs(raw, vectors, int(np.count_nonzero(cut)), foreign)
