"""Outputs that were computed earlier in a long job, kept off the heap."""

import tempfile
from collections.abc import Sequence
from contextlib import suppress
from typing import IO

import numpy as np
from numpy.typing import NDArray

from qmkit.text.tokenizer import Item

Rows = NDArray[np.float32]

_MAX_BYTES = 1 << 30
_MAX_ITEMS = 1 << 20


class Memo:
    """A private, nameless file of rows, and the sorted 64-bit hashes of their inputs.

    It only saves work: when it is full or cannot be written, inputs are encoded again.
    """

    def __init__(self) -> None:
        self._file: IO[bytes] | None = None
        self._hashes = self._rows = np.empty(0, np.int64)
        self._row_bytes, self._full = 0, False

    def get(self, items: Sequence[Item]) -> tuple[list[Item], bytes]:
        """Return those that are known, and their rows end to end."""
        found: dict[Item, bytes] = {}
        if self._file and len(self._hashes):
            hashes = _hashes(items)
            places = np.minimum(self._hashes.searchsorted(hashes), len(self._hashes) - 1)
            known = np.flatnonzero(self._hashes[places] == hashes)
            with suppress(OSError):
                for at, row in zip(known.tolist(), self._rows[places[known]].tolist(), strict=True):
                    self._file.seek(row * self._row_bytes)
                    found[items[at]] = self._file.read(self._row_bytes)
        return list(found), b"".join(found.values())

    def add(self, items: Sequence[Item], rows: Rows) -> None:
        """Remember inputs that are not yet known."""
        if self._full or not items:
            return
        before = len(self._hashes)
        self._row_bytes, after, self._full = rows[0].nbytes, before + len(rows), True
        if after > _MAX_ITEMS or after * self._row_bytes > _MAX_BYTES:
            return
        with suppress(OSError):
            self._file = self._file or tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
            self._file.seek(before * self._row_bytes)
            if self._file.write(rows.data) == rows.nbytes:
                order = np.argsort(hashes := _hashes(items))
                places = self._hashes.searchsorted(hashes[order])
                self._hashes = np.insert(self._hashes, places, hashes[order])
                self._rows, self._full = np.insert(self._rows, places, before + order), False

    def close(self) -> None:
        """Delete the file."""
        if self._file:
            self._file.close()


def _hashes(items: Sequence[Item]) -> NDArray[np.int64]:
    # Python hashes a string's bytes as it stores them, so "ab" is like one wider character.
    return np.fromiter(map(hash, map(str.encode, map(repr, items))), np.int64, len(items))
