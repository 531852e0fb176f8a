"""From pairs to scores with one network."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from copy import copy
from itertools import chain, compress, islice
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from qmkit.errors import InputError, ModelError
from qmkit.files.rows import MAX_CELL
from qmkit.model.calibration import Calibration
from qmkit.model.manifest import (
    GRAPHS,
    MIXED_GRAPH,
    PAIR_GRAPH,
    WEIGHTS,
    Kind,
    Manifest,
    read_manifest,
    small_files,
    verify_files,
)
from qmkit.scoring import cores
from qmkit.scoring.batches import pair_windows
from qmkit.scoring.encoder import Encoder
from qmkit.scoring.lone import Lone
from qmkit.scoring.session import open_session
from qmkit.scoring.spare import Spare
from qmkit.text.tokenizer import Item, Tokenizer

Pair = tuple[str, str]

# A batch holds inputs of one length, so it takes many pairs to fill one for a GPU.
_WINDOWS_TOGETHER = {"cpu": 1, "cuda": 8}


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
        tokenizer, cross = self._encoder.tokenizer, self._kind == "cross"
        waiting: deque[list[tuple[Sequence[Pair], list[bool], int]]] = deque()

        def inputs() -> Iterator[list[Item]]:
            rest = iter(windows)
            while together := list(islice(rest, _WINDOWS_TOGETHER[self._encoder.device])):
                items: list[Item] = []
                waiting.append([])
                for window in together:
                    pairs = list(map(tokenizer.rules.prepare, window))
                    present = list(map(all, pairs))
                    filled = sum(present)
                    if tokenizer.rules.languages and not any_language:
                        present = [all(pair) and not tokenizer.is_foreign(pair) for pair in pairs]
                    waiting[-1].append((window, present, filled - sum(present)))
                    kept = compress(pairs, present)
                    items += kept if cross else chain.from_iterable(kept)
                yield items

        # A cross-encoder's log-odds come first, and the memo need not hold what follows.
        width, sides = 1 if cross and not pair_vectors else None, 1 if cross else 2
        for outputs, cut in self._encoder.encode(inputs(), width):
            end = 0
            for window, present, foreign in waiting.popleft():
                own = slice(end, end := end + sides * sum(present))
                raw = np.full(len(window), np.nan, np.float32)
                vectors = outputs[own].reshape(sum(present), sides, outputs.shape[1])
                if not len(vectors):
                    vectors = np.empty((0, 1, 0), np.float32)
                elif cross:
                    raw[present], vectors = vectors[:, 0, 0], vectors[:, :, 1:]
                else:
                    raw[present] = (vectors[:, 0] * vectors[:, 1]).sum(axis=1)
                count = int(np.count_nonzero(cut[own].reshape(-1, sides).any(axis=1)))
                yield Scored(self._calibration.apply(raw, window), raw, count, foreign), vectors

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


class Model(Scorer):
    """A model folder that has been checked and loaded. One ``beside`` another shares its threads.

    Attributes:
        folder: The model folder in use.
        manifest: What that folder holds.
        threshold: A score of this or more is a match.
        device: ``cpu`` or ``cuda``.
        device_note: The device, with the reason if ``auto`` passed over CUDA.
        threads: How many batches run at once.
    """

    def __init__(
        self,
        folder: Path,
        device: str,
        threads: int,
        beside: "Model | None" = None,
        *,
        mapped: bool = True,
    ) -> None:
        self.folder = folder
        self._mapped: bool = beside._mapped if beside else mapped
        self.manifest: Manifest = read_manifest(folder)
        verify_files(folder, self.manifest, small_files(folder, self.manifest))
        with cores.beside(threads, Tokenizer, folder, self.manifest.text) as tokenizer:
            verify_files(folder, self.manifest, [WEIGHTS])
            file, mapped = folder / WEIGHTS, self._mapped
            weights = np.memmap(file, np.uint8, "r") if mapped else np.fromfile(file, np.uint8)
            # Left to map the file itself, onnxruntime lets go of the parts that it has packed.
            session, self.device_note = open_session(folder, device, None if mapped else weights)
        lone, mixed, on_cpu = None, None, session.device == "cpu"
        if on_cpu and self.manifest.kind == "cross":
            lone = Lone(Spare(folder / GRAPHS["cpu"], weights), inputs=1)
        elif on_cpu and PAIR_GRAPH in self.manifest.checksums:
            lone = Lone(Spare(folder / PAIR_GRAPH, weights), inputs=2)
        if on_cpu and MIXED_GRAPH in self.manifest.checksums:
            mixed = Spare(folder / MIXED_GRAPH, weights)
        shared = beside._encoder if beside else None
        encoder = Encoder(tokenizer.result(), session, threads, shared, lone, mixed)
        super().__init__(self.manifest.kind, encoder, self.manifest.calibration)
        self.threshold = self.manifest.calibration.threshold
        self.device = encoder.device
        self.threads = encoder.threads
        self.check_unchanged()

    def check_unchanged(self) -> None:
        """Refuse to go on with parts of two models, after reading files of the folder."""
        if read_manifest(self.folder) != self.manifest:
            raise ModelError(f"the model in {self.folder} was replaced as it loaded; load it again")


def checked_windows(pairs: Iterable[Sequence[str]]) -> Iterator[list[Pair]]:
    """Yield a caller's pairs, checked, a window at a time."""
    return pair_windows(checked_pair(f"pairs[{n}]", pair) for n, pair in enumerate(pairs))


def checked_pair(name: str, pair: Sequence[str]) -> Pair:
    """Return two strings of valid text, or refuse them by ``name``."""
    if isinstance(pair, str) or not isinstance(pair, Sequence | np.ndarray) or len(pair) != 2:
        raise InputError(f"{name} is not two questions; pass a list of (a, b) tuples")
    return checked_text(name, pair[0]), checked_text(name, pair[1])


def checked_text(name: str, text: str) -> str:
    """Return a string of valid text, or refuse it by ``name``."""
    if not isinstance(text, str):
        raise InputError(f"{name} holds {type(text).__name__}; questions must be str")
    if len(text) > MAX_CELL:
        raise InputError(f"{name} is over the limit of {MAX_CELL:,} characters")
    try:
        text.encode()
    except UnicodeEncodeError as error:
        raise InputError(f"{name} holds a lone surrogate; decode it anew") from error
    return text
