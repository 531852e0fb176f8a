"""Comparing questions by the words that they share, weighted by rarity (binary TF-IDF)."""

import re
from array import array
from collections.abc import Iterable
from typing import NamedTuple
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from qmkit.search._kernel import Postings
from qmkit.text.language import HAN

Positions = NDArray[np.int64]

_TERM = re.compile(rf"[{HAN}]|[^\W_{HAN}]+")
_STEM = 5
_READ = 1000
"""Characters. No question has more terms than that."""


class Terms(NamedTuple):
    """The sorted hashes of each question's terms, end to end."""

    starts: Positions
    hashes: NDArray[np.uint32]


class _Hashes(dict[str, int]):
    def __missing__(self, word: str) -> int:
        return self.setdefault(word, crc32((word[:_STEM] if word.isalpha() else word).encode()))


def terms_of(folded: Iterable[str]) -> Terms:
    """Take Chinese characters, the first letters of other words, and whole numbers and codes."""
    starts, hashes, known = [0], array("I"), _Hashes()
    for text in folded:
        hashes.extend(sorted(set(map(known.__getitem__, _TERM.findall(text, 0, _READ)))))
        starts.append(len(hashes))
    return Terms(np.array(starts, np.int64), np.array(hashes, np.uint32))


class KeywordIndex:
    """The terms of some questions. Its methods take the queries at ``which`` among others."""

    def __init__(self, own: Terms) -> None:
        size = len(own.starts) - 1
        vocabulary, numbers, counts = np.unique(own.hashes, return_inverse=True, return_counts=True)
        owners = np.repeat(np.arange(size, dtype=np.int32), np.diff(own.starts))
        weights = np.square(1 + np.log((size + 1) / (np.append(counts, 0) + 1)), dtype=np.float32)
        lengths = np.sqrt(np.bincount(owners, weights[numbers], size)).astype(np.float32)
        holders = owners[np.argsort(numbers, kind="stable")]
        first_holder = np.append(0, counts).cumsum(dtype=np.int64)
        self._postings = Postings(vocabulary, weights, first_holder, holders, *own, lengths)

    def find(self, queries: Terms, which: Positions, count: int) -> Positions:
        """Return the questions that share the most rare terms with each query, and then -1."""
        found = np.full((len(which), count), -1, np.int64)
        self._postings.best(*queries, which, np.empty(_READ, np.int64), found)
        return found

    def overlaps(self, queries: Terms, which: Positions, among: Positions) -> NDArray[np.float32]:
        """Return from 0 to 1 how much each query shares with the questions in its row."""
        shared = np.zeros(among.shape, np.float32)
        self._postings.overlaps(*queries, which, among, np.empty(_READ, np.int64), shared)
        return shared
