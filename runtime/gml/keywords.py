"""Factors from words: keywords, their clusters, stop words, and how far two wordings overlap."""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from qmkit.gml.wording import Words, digest
from qmkit.scoring.nearest import cluster

Floats = NDArray[np.float64]
WordPair = tuple[Words, Words]

WORDING_FEATURES = 8
KEYWORD_FACTORS = ("shared_keywords", "one_sided_keywords") * 2 + ("stop_words",) * 2
"""For words, for their clusters and for stop words: found in both questions, or in one."""

_RAREST = 3
"""A word in fewer pairs, or in fewer questions, says little and may identify someone."""
_MOST_KEYWORDS = 4000
_WORDS_PER_CLUSTER = 4
_SMOOTHING = 5.0
_NO_CLUSTER = -1
_NUMERALS = frozenset("〇零一二三四五六七八九幺")


class Mentions(NamedTuple):
    """Each time that a word or a cluster is in a pair."""

    pair: NDArray[np.intp]
    factor: NDArray[np.intp]
    """A position in ``KEYWORD_FACTORS``."""
    cell: NDArray[np.intp]
    """Twice the number of the word or cluster, plus 1 if it is in one question only."""


class _Word(NamedTuple):
    number: int
    pairs: int
    cluster: int


@dataclass(frozen=True)
class Vocabulary:
    """The words that the evidence has often enough, by their hashes."""

    hashes: NDArray[np.int64]
    counts: NDArray[np.int64]
    """How many pairs have each word, and lastly how many pairs there are."""
    clusters: NDArray[np.int64]
    """A stop word has none."""

    @classmethod
    def build(
        cls, pairs: Sequence[WordPair], embed: Callable[[list[str]], NDArray[np.float32]]
    ) -> Vocabulary:
        """Keep the stop words and the top TF-IDF words, and cluster the latter by their vectors."""
        from stopwordsiso import stopwords

        in_pairs = Counter(word for a, b in pairs for word in {*a.words, *b.words})
        questions = {tuple(side.words) for pair in pairs for side in pair}
        in_questions = Counter(word for words in questions for word in set(words))
        common = [
            word
            for word, count in in_pairs.items()
            if min(count, in_questions[word]) >= _RAREST and not _is_numeric(word)
        ]
        listed = stopwords(["zh", "en"])
        stops = [word for word in common if word in listed]
        tf_idf = {w: in_questions[w] * math.log(len(questions) / in_questions[w]) for w in common}
        keywords = sorted(tf_idf.keys() - listed, key=lambda w: (-tf_idf[w], w))[:_MOST_KEYWORDS]
        clusters = dict.fromkeys(stops, _NO_CLUSTER)
        if keywords:
            found = cluster(embed(keywords), -(-len(keywords) // _WORDS_PER_CLUSTER))
            clusters.update(zip(keywords, found.tolist(), strict=True))
        words = sorted(clusters, key=digest)
        return cls(
            np.array([digest(word) for word in words], np.int64),
            np.array([*(in_pairs[word] for word in words), len(pairs)], np.int64),
            np.array([clusters[word] for word in words], np.int64),
        )

    @property
    def cells(self) -> int:
        """How many cells a mention may be in. Clusters are numbered after the words."""
        return 2 * (len(self.hashes) + int(self.clusters.max(initial=-1)) + 1)

    @cached_property
    def _entries(self) -> dict[int, _Word]:
        counts = self.counts[:-1].tolist()  # The last count is that of all the pairs.
        entries = map(_Word, range(len(self.hashes)), counts, self.clusters.tolist(), strict=True)
        return dict(zip(self.hashes.tolist(), entries, strict=True))

    def read(self, pairs: Sequence[WordPair], *, own: bool = False) -> tuple[Floats, Mentions]:
        """Return the pairs' wording features and mentions.

        With ``own``, these are the pairs that were counted, and each is read as if it had not been.
        """
        total, first_cluster = int(self.counts[-1]) - own, len(self.hashes)

        @lru_cache(None)
        def look_up(word: str) -> tuple[_Word | None, float]:
            entry = self._entries.get(digest(word))
            count = entry.pairs - own if entry else 0
            rarity = math.log((total + _RAREST) / max(count, _RAREST - 1))
            return entry if count >= _RAREST else None, rarity

        features, mentions = [], []
        for number, (a, b) in enumerate(pairs):
            # In order, as the sum of a set's floats would change from one process to the next.
            sides = [{word: look_up(word) for word in sorted(side.words)} for side in (a, b)]
            features.append(_overlap(a, b, *sides))
            first, second = ({e.cluster for e, _ in side.values() if e} for side in sides)
            for word, (entry, _) in sorted((sides[0] | sides[1]).items()):
                if entry:
                    alone = (word in sides[0]) != (word in sides[1])
                    factor = 4 * (entry.cluster == _NO_CLUSTER) + alone
                    mentions.append((number, factor, 2 * entry.number + alone))
            for group in sorted((first | second) - {_NO_CLUSTER}):
                alone = (group in first) != (group in second)
                mentions.append((number, 2 + alone, 2 * (first_cluster + group) + alone))
        table = np.array(features, np.float64).reshape(-1, WORDING_FEATURES)
        return table, Mentions(*np.array(mentions, np.intp).reshape(-1, 3).T)


def _is_numeric(word: str) -> bool:
    return any(map(str.isdigit, word)) or _NUMERALS.issuperset(word)


_Side = dict[str, tuple[_Word | None, float]]


def _overlap(a: Words, b: Words, first: _Side, second: _Side) -> list[float]:
    """Measure what two questions share, and what each has of its own, alike in either order."""
    units = set(a.units), set(b.units)
    shared = sum(rarity for word, (_, rarity) in first.items() if word in second)
    everything = sum(rarity for side in (first, second) for _, rarity in side.values()) - shared
    news = [
        sum(
            rarity * sum(unit not in known for unit in word) / len(word)
            if word not in own
            else rarity * (word not in known)
            for word, (entry, rarity) in side.items()
            if word not in other and not (entry and entry.cluster == _NO_CLUSTER)
        )
        for side, other, own, known in ((first, second, *units), (second, first, *units[::-1]))
    ]
    steps = [set(pairwise(["", *side.units, ""])) for side in (a, b)]
    numbers = [{unit for unit in own if unit.isdigit()} for own in units]
    sizes = [
        *sorted(news),
        *sorted([len(units[0] - units[1]), len(units[1] - units[0])]),
    ]
    return [
        shared / (everything or 1),
        len(units[0] & units[1]) / (len(units[0] | units[1]) or 1),
        len(steps[0] & steps[1]) / len(steps[0] | steps[1]),
        numbers[0] != numbers[1],
        *map(math.log1p, sizes),
    ]


def learn_odds(
    mentions: Mentions, cells: int, labels: NDArray[np.bool_], expected: Floats
) -> tuple[Floats, Floats]:
    """Return each cell's smoothed log-odds of a match, beyond the ``expected`` probabilities.

    With them come the pairs' keyword features, in each of which the pair itself is left out.
    """
    surprise, variance = (x[mentions.pair] for x in (labels - expected, expected * (1 - expected)))
    surprises = np.bincount(mentions.cell, surprise, cells)
    variances = np.bincount(mentions.cell, variance, cells) + _SMOOTHING
    others = (surprises[mentions.cell] - surprise) / (variances[mentions.cell] - variance)
    return surprises / variances, sum_odds(mentions, others, len(labels))


def sum_odds(mentions: Mentions, odds: Floats, pairs: int) -> Floats:
    """Add up the mentions' log-odds, for each pair and factor."""
    width = len(KEYWORD_FACTORS)
    sums = np.bincount(mentions.pair * width + mentions.factor, odds, pairs * width)
    return sums.reshape(pairs, width).astype(np.float64, copy=False)
