"""Fingerprints of the pairs that a model has seen, so that an evaluation can leave them out."""

import hashlib
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load, save

from qmkit.text.rules import Normalizer
from qmkit.text.spelling import fold, key

SEEN = "seen.safetensors"

Fingerprints = NDArray[np.uint64]
_NONE: Fingerprints = np.empty(0, np.uint64)


def fingerprints(
    pairs: Iterable[tuple[str, str]], key_of: Callable[[str], str] = lambda text: key(fold(text))
) -> Fingerprints:
    """Return 64 bits for each pair, the same in either order and for any spelling."""

    def digest(pair: tuple[str, str]) -> bytes:
        return hashlib.blake2b(
            "\t".join(sorted(map(key_of, pair))).encode(), digest_size=8
        ).digest()

    return np.frombuffer(b"".join(map(digest, pairs)), "<u8")


class Seen(NamedTuple):
    """What a model was trained on, and what only chose its weights, curve or threshold.

    The last two hold the same for the pairs of a format 4 folder or a format 1 checkpoint, which
    were hashed as the model's normalizer leaves them. Their text is gone, so they stay that way.
    """

    trained_by_key: Fingerprints = _NONE
    calibrated_by_key: Fingerprints = _NONE
    trained: Fingerprints = _NONE
    calibrated: Fingerprints = _NONE

    @classmethod
    def read(cls, folder: Path) -> Seen:
        """Read a checked folder's fingerprints. A model that was only imported has none."""
        return cls(**load((folder / SEEN).read_bytes())) if (folder / SEEN).is_file() else cls()

    def plus(self, more: Seen) -> Seen:
        """Return these fingerprints and some more. Writing drops any repeats."""
        return Seen(*map(np.append, self, more, strict=True))

    def find(
        self, pairs: Sequence[tuple[str, str]], normalizer: Normalizer
    ) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
        """Return which pairs were trained on, and which calibrated on. The sets must be sorted."""
        found = np.zeros((2, len(pairs)), np.bool_)
        if any(map(len, self[:2])):
            found |= _among(fingerprints(pairs), self[:2])
        if any(map(len, self[2:])):
            marks = fingerprints(pairs, lambda text: "".join(normalizer.apply(text).split()))
            found |= _among(marks, self[2:])
        return found[0], found[1]

    def write(self, folder: Path) -> None:
        """Store the fingerprints, sorted, so that the order of the pairs is not kept."""
        sets = {name: np.unique(own) for name, own in self._asdict().items()}
        (folder / SEEN).write_bytes(save(sets))


def _among(marks: Fingerprints, sets: Iterable[Fingerprints]) -> NDArray[np.bool_]:
    # np.isin would sort all of the model's fingerprints again for every window.
    return np.array([own.searchsorted(marks) < own.searchsorted(marks, "right") for own in sets])
