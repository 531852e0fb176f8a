"""Outputs that were computed earlier in a long job, kept off the heap."""

import hashlib
import sqlite3
from contextlib import suppress

import numpy as np
from numpy.typing import NDArray

Item = str | tuple[str, str]

_PAGE_BYTES = 16_384
_MAX_BYTES = 1 << 30


class Memo:
    """A private, nameless SQLite file that maps an input's hash to its output.

    It only saves work: when it is full or cannot be written, inputs are encoded again.
    """

    def __init__(self) -> None:
        self._db: sqlite3.Connection | None = None
        self._full = False

    def get(self, item: Item) -> tuple[NDArray[np.float32], bool] | None:
        """Return an input's output and whether it was cut, if they are known."""
        if self._db is not None:
            with suppress(sqlite3.Error):
                query = "SELECT output, cut FROM memo WHERE key = ?"
                if row := self._db.execute(query, (_key(item),)).fetchone():
                    return np.frombuffer(row[0], np.float32), bool(row[1])
        return None

    def add(self, entries: list[tuple[Item, NDArray[np.float32], bool]]) -> None:
        """Remember inputs with their outputs, and whether each was cut."""
        if self._full:
            return
        try:
            if self._db is None:
                # A generator may be resumed by another thread, though never by two at once.
                self._db = sqlite3.connect("", check_same_thread=False)
                self._db.executescript(
                    f"PRAGMA page_size = {_PAGE_BYTES};"
                    f"PRAGMA max_page_count = {_MAX_BYTES // _PAGE_BYTES};"
                    "CREATE TABLE memo (key BLOB PRIMARY KEY, output BLOB, cut INTEGER)"
                )
            with self._db:
                self._db.executemany(
                    "INSERT OR IGNORE INTO memo VALUES (?, ?, ?)",
                    ((_key(item), output.tobytes(), cut) for item, output, cut in entries),
                )
        except sqlite3.Error:
            self._full = True

    def close(self) -> None:
        """Delete the file."""
        if self._db is not None:
            self._db.close()


def _key(item: Item) -> bytes:
    return hashlib.blake2b(repr(item).encode(), digest_size=16).digest()
