"""``Matcher``: the one way from pairs to scores, which every interface uses."""

import os
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from qmkit.errors import InputError
from qmkit.files.rows import MAX_CELL
from qmkit.model.calibration import Calibration
from qmkit.model.default import load_default
from qmkit.model.manifest import Kind, Manifest, read_manifest, verify_files
from qmkit.scoring.batches import in_windows
from qmkit.scoring.cores import allowed_cores
from qmkit.scoring.encoder import Encoded, Encoder
from qmkit.scoring.memo import Item
from qmkit.scoring.session import open_session
from qmkit.text.tokenizer import Tokenizer

Pair = tuple[str, str]


class Scored(NamedTuple):
    """The results for one window of pairs. A pair with an empty question has NaN."""

    scores: NDArray[np.float32]
    raw: NDArray[np.float32]
    """Cosines from a sentence encoder, log-odds from a cross-encoder."""
    cut: int
    """How many of the pairs were cut to the model's length."""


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

        With ``raw``, return the cosine or the log-odds instead.

        Raises:
            InputError: An item is not two strings of valid text.
        """
        checked = (_checked(number, pair) for number, pair in enumerate(pairs))
        windows = in_windows(checked, lambda pair: len(pair[0]) + len(pair[1]))
        parts = [scored.raw if raw else scored.scores for scored in self.stream(windows)]
        return np.concatenate([np.empty(0, np.float32), *parts])

    def stream(self, windows: Iterable[Sequence[Pair]]) -> Iterator[Scored]:
        """Score one list of checked pairs after another, reading one list ahead."""
        prepare = self._encoder.tokenizer.rules.prepare
        waiting: deque[tuple[Sequence[Pair], list[Pair]]] = deque()

        def inputs() -> Iterator[list[Item]]:
            for window in windows:
                pairs = [prepare(pair) for pair in window]
                waiting.append((window, pairs))
                yield [
                    item for pair in pairs if all(pair) for item in network_inputs(self._kind, pair)
                ]

        for encoded in self._encoder.encode(inputs()):
            window, pairs = waiting.popleft()
            raw, cut = self._compare(pairs, encoded)
            yield Scored(self._calibration.apply(raw, window), raw, cut)

    def _compare(self, pairs: list[Pair], encoded: Encoded) -> tuple[NDArray[np.float32], int]:
        raw = np.full(len(pairs), np.nan, np.float32)
        present = [position for position, pair in enumerate(pairs) if all(pair)]
        found = [[encoded[item] for item in network_inputs(self._kind, pairs[p])] for p in present]
        if found:
            outputs = np.array([[output for output, _ in sides] for sides in found])
            cross = self._kind == "cross"
            raw[present] = outputs[:, 0, 0] if cross else outputs.prod(axis=1).sum(axis=1)
        return raw, sum(any(cut for _, cut in sides) for sides in found)


class Matcher(Scorer):
    """Scores pairs of questions. Threads may share one.

    Attributes:
        folder: The model folder in use.
        manifest: What that folder holds.
        threshold: A score of this or more is a match.
        device: ``cpu`` or ``cuda``.
        device_note: The device, with the reason if ``auto`` passed over CUDA.
        threads: How many batches run at once.
    """

    def __init__(self, folder: Path, device: str, threads: int) -> None:
        self.folder = folder
        self.manifest: Manifest = read_manifest(folder)
        verify_files(folder, self.manifest)
        session, self.device_note = open_session(folder, device)
        encoder = Encoder(Tokenizer(folder, self.manifest.text), session, threads)
        super().__init__(self.manifest.kind, encoder, self.manifest.calibration)
        self.threshold = self.manifest.calibration.threshold
        self.device = encoder.device
        self.threads = encoder.threads

    @classmethod
    def load(
        cls, model: str | os.PathLike[str], *, device: str = "auto", threads: int | None = None
    ) -> "Matcher":
        """Open a model folder, or ``"default"``, which is built on first use.

        Args:
            model: A folder that ``qm-export`` made, or the word ``default``.
            device: ``auto``, ``cpu`` or ``cuda``.
            threads: CPU cores to use; by default, all that the process is allowed.

        Raises:
            InputError: The folder is missing, damaged or from a newer qmkit.
            QmError: The device cannot be had, or the default model cannot be built.
        """
        if device not in ("auto", "cpu", "cuda"):
            raise InputError(f"unknown device {device!r}; use auto, cpu or cuda")
        if threads is not None and threads < 1:
            raise InputError(f"threads must be 1 or more, not {threads}")
        cores = threads or allowed_cores()
        if model == "default":
            return load_default(lambda folder: cls(folder, device, cores))
        return cls(Path(model).expanduser(), device, cores)


def _checked(number: int, pair: Sequence[str]) -> Pair:
    if isinstance(pair, str) or not isinstance(pair, Sequence | np.ndarray) or len(pair) != 2:
        raise InputError(f"pairs[{number}] is not two questions; pass a list of (a, b) tuples")
    for text in pair:
        if not isinstance(text, str):
            raise InputError(f"pairs[{number}] holds {type(text).__name__}; questions must be str")
        if len(text) > MAX_CELL:
            raise InputError(f"pairs[{number}] is over the limit of {MAX_CELL:,} characters")
        try:
            text.encode()
        except UnicodeEncodeError as error:
            raise InputError(f"pairs[{number}] holds a lone surrogate; decode it anew") from error
    return pair[0], pair[1]
