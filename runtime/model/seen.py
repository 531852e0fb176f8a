"""Fingerprints of the pairs that a model has seen, so that an evaluation can leave them out."""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load, save

from qmkit.text.rules import Normalizer

SEEN = "seen.safetensors"

Fingerprints = NDArray[np.uint64]


def fingerprints(pairs: Iterable[tuple[str, str]], normalizer: Normalizer) -> Fingerprints:
    """Return 64 bits for each pair, the same in either order and for any spacing."""

    def digest(pair: tuple[str, str]) -> bytes:
        texts = sorted("".join(normalizer.apply(text).split()) for text in pair)
        return hashlib.blake2b("\t".join(texts).encode(), digest_size=8).digest()

    return np.frombuffer(b"".join(map(digest, pairs)), "<u8")


@dataclass(frozen=True, slots=True)
class Seen:
    """What a model was trained on, and what only chose its weights, curve or threshold."""

    trained: Fingerprints = field(default_factory=lambda: np.empty(0, np.uint64))
    calibrated: Fingerprints = field(default_factory=lambda: np.empty(0, np.uint64))

    @classmethod
    def read(cls, folder: Path) -> Seen:
        """Read a checked folder's fingerprints. A model that was only imported has none."""
        return cls(**load((folder / SEEN).read_bytes())) if (folder / SEEN).is_file() else cls()

    def plus(self, more: Seen) -> Seen:
        """Return these fingerprints and some more. Writing drops any repeats."""
        return Seen(
            np.append(self.trained, more.trained), np.append(self.calibrated, more.calibrated)
        )

    def find(
        self, pairs: Sequence[tuple[str, str]], normalizer: Normalizer
    ) -> tuple[NDArray[np.bool_], ...]:
        """Return which pairs were trained on, and which calibrated on. The sets must be sorted."""
        sets = self.trained, self.calibrated
        marks = fingerprints(pairs, normalizer) if any(map(len, sets)) else np.zeros(len(pairs))
        # np.isin would sort all of the model's fingerprints again for every window.
        return tuple(own.searchsorted(marks) < own.searchsorted(marks, "right") for own in sets)

    def write(self, folder: Path) -> None:
        """Store the fingerprints, sorted, so that the order of the pairs is not kept."""
        sets = {"trained": np.unique(self.trained), "calibrated": np.unique(self.calibrated)}
        (folder / SEEN).write_bytes(save(sets))
