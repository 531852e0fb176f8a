"""Comparing questions by the words that they share, weighted by rarity (binary TF-IDF)."""

import re
from array import array
from collections.abc import Callable, Iterable
from functools import lru_cache
from itertools import repeat
from typing import NamedTuple
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from qmkit.search._kernel import Postings
from qmkit.text.language import HAN

Positions = NDArray[np.int64]

_TERM = re.compile(rf"[{HAN}]|[^\W_{HAN}]+")
_CODE, _CODE_TERMS = re.compile(r"[a-z]\d{2}|\d{5}"), 10
_STEM, _LONGEST_WORD = 5, 64
MOST_TERMS = 1000
"""So many characters of a question are read, and so many of its terms kept."""


class Terms(NamedTuple):
    """The sorted hashes of each question's terms, end to end."""

    starts: Positions
    hashes: NDArray[np.uint32]


Analyser = Callable[[str], Iterable[str]]
"""Gives the terms of a word. A Chinese character counts as a word."""


def stem(word: str) -> list[str]:
    """Return a word's first letters, or a whole number or code."""
    return [word[:_STEM] if word.isalpha() else word]


def trigrams(word: str) -> list[str]:
    """Return each three letters in a row, most of which a typo or an inflection leaves.

    A number stays whole. So does a code, which is repeated to weigh as much as two words.
    """
    if word.isalpha():
        return [f" {word} "[at : at + 3] for at in range(min(len(word), _LONGEST_WORD))]
    return [f"{word} {copy}" for copy in range(_CODE_TERMS if _CODE.search(word) else 1)]


@lru_cache(1 << 14)
def _hashes(word: str, analyser: Analyser) -> tuple[int, ...]:
    return tuple(crc32(term.encode()) for term in analyser(word))


def terms_of(folded: Iterable[str], analyser: Analyser = stem) -> Terms:
    """Return the distinct terms of each question."""
    starts, hashes, same = [0], array("I"), repeat(analyser)
    for text in folded:
        words = _TERM.findall(text, 0, MOST_TERMS)
        hashes.extend(sorted(set().union(*map(_hashes, words, same, strict=False)))[:MOST_TERMS])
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
        self.size = len(vocabulary)

    def vectors(self, texts: Terms) -> tuple[Positions, NDArray[np.int32], NDArray[np.float32]]:
        """Return unit TF-IDF vectors in compressed rows. An unknown term is ``size``, with 0."""
        numbers = np.empty(len(texts.hashes), np.int32)
        values = np.empty(len(texts.hashes), np.float32)
        self._postings.weigh(*texts, numbers, values)
        return texts.starts, numbers, values

    def find(self, queries: Terms, which: Positions, count: int) -> Positions:
        """Return the questions that share the most rare terms with each query, and then -1."""
        found = np.full((len(which), count), -1, np.int64)
        self._postings.best(*queries, which, np.empty(MOST_TERMS, np.int64), found)
        return found

    def overlaps(self, queries: Terms, which: Positions, among: Positions) -> NDArray[np.float32]:
        """Return from 0 to 1 how much each query shares with the questions in its row."""
        shared = np.zeros(among.shape, np.float32)
        self._postings.overlaps(*queries, which, among, np.empty(MOST_TERMS, np.int64), shared)
        return shared
