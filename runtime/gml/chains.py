"""Pairs that share questions: if a matches b and b matches c, then a matches c."""

import random
from collections import Counter, defaultdict
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from qmkit.gml_native import UNKNOWN

Integers = NDArray[np.int64]
_Forest = dict[int, tuple[int, int]]
"""For some of the matches, a parent and its child. Parents come before their children."""

_TRIANGLES_PER_PAIR = 6
_PAIRS_TRIED = 32
"""These two keep the work linear where every question is paired with every other."""


@dataclass(frozen=True)
class Chains:
    """The evidence as a graph of questions. Those that matches connect are a family."""

    questions: Integers
    """Sorted hashes."""
    families: Integers
    pairs: Integers
    """Sorted keys of two positions in ``questions``."""
    labels: NDArray[np.int8]
    apart: Integers
    """Sorted keys of two families that a non-match lies between."""

    @classmethod
    def build(cls, hashes: Integers, labels: NDArray[np.bool_]) -> tuple[Chains, NDArray[np.int8]]:
        """Index distinct pairs. Also return what the others imply of each: 1, -1 or 0."""
        questions, positions = np.unique(hashes, return_inverse=True)
        ends = positions.reshape(-1, 2)
        families, forest = _span(len(questions), ends[labels])
        first, second = families[ends].T
        between = _keys(families[ends])
        apart, counts = np.unique(between[~labels], return_counts=True)
        implied = np.zeros(len(labels), np.int8)
        implied[~labels & np.isin(between, apart[counts > 1])] = -1
        implied[~labels & (first == second)] = 1
        # Without a match of the forest, its family falls in two, unless another match rejoins them.
        others = np.delete(ends[labels], list(forest), axis=0)
        rejoined, parted = (
            _crossed(forest, own, len(questions)) for own in (others, ends[implied == 1])
        )
        implied[labels] = 1
        implied[np.flatnonzero(labels)[list(forest)]] = np.where(rejoined, 1, -1 * parted)
        order = np.argsort(_keys(ends))
        chains = cls(questions, families, _keys(ends)[order], labels[order].astype(np.int8), apart)
        return chains, implied

    @cached_property
    def _apart(self) -> frozenset[int]:
        return frozenset(self.apart.tolist())

    def look_up(self, hashes: Integers) -> tuple[NDArray[np.int8], NDArray[np.int8], Integers]:
        """Return each pair's label or ``UNKNOWN``, what is implied of it, and its two families.

        A question that the evidence lacks is a family of its own, which its hash names.
        """
        positions, found = _find(hashes, self.questions)
        families = np.where(found, self.families[positions], hashes)
        labels = np.full(len(hashes), UNKNOWN, np.int8)
        implied = np.zeros(len(hashes), np.int8)
        if (both := found.all(axis=1)).any():
            places, known = _find(_keys(positions), self.pairs)
            labels[both & known] = self.labels[places[both & known]]
            implied[both & _find(_keys(families), self.apart)[1]] = -1
        implied[families[:, 0] == families[:, 1]] = 1
        return labels, implied, families

    def triangles(self, families: Integers, implied: NDArray[np.int8]) -> list[tuple[int, ...]]:
        """Return threes of pairs of which exactly two cannot match.

        Pairs are numbered from 0. The next number stands for a non-match of the evidence, and the
        one after it for a match.
        """
        false, true = len(families), len(families) + 1
        found: dict[tuple[int, ...], None] = {}
        load: Counter[int] = Counter()
        latest: dict[tuple[int, int], int] = {}
        graph: defaultdict[int, dict[int, int]] = defaultdict(dict)
        for pair, ((a, b), settled) in enumerate(zip(families.tolist(), implied, strict=True)):
            if not settled:
                if (key := (min(a, b), max(a, b))) in latest:
                    found[latest[key], pair, true] = None
                else:
                    graph[a][b] = graph[b][a] = pair
                latest[key] = pair
        for around in graph.values():
            arms = list(around.items())
            for position, (a, first) in enumerate(arms):
                for b, second in arms[position + 1 : position + _PAIRS_TRIED]:
                    third = graph[a].get(b)
                    if third is None and 0 <= min(a, b) <= max(a, b) < len(self.questions):
                        third = false if (min(a, b) << 32 | max(a, b)) in self._apart else None
                    if third is None:
                        continue
                    triangle = tuple(sorted((first, second, third)))
                    pairs = [pair for pair in triangle if pair < false]
                    if triangle not in found and max(load[p] for p in pairs) < _TRIANGLES_PER_PAIR:
                        found[triangle] = None
                        load.update(pairs)
        return list(found)


def _keys(ends: Integers) -> Integers:
    keys: Integers = ends.min(axis=1) << 32 | ends.max(axis=1)
    return keys


def _find(values: Integers, ordered: Integers) -> tuple[NDArray[np.intp], NDArray[np.bool_]]:
    """Return where each value is, and whether it is there at all."""
    first, last = (ordered.searchsorted(values, side) for side in ("left", "right"))
    return np.maximum(last - 1, 0), first < last


def _span(questions: int, matches: Integers) -> tuple[Integers, _Forest]:
    """Return each question's family, and a forest of matches that spans the families."""
    around: defaultdict[int, list[tuple[int, int]]] = defaultdict(list)
    for match, (a, b) in enumerate(matches.tolist()):
        around[a].append((b, match))
        around[b].append((a, match))
    families = list(range(questions))
    reached: set[int] = set()
    forest: _Forest = {}
    for root in sorted(around):
        queue = [] if root in reached else [root]
        reached.add(root)
        for parent in queue:
            for child, match in around[parent]:
                if child not in reached:
                    reached.add(child)
                    families[child], forest[match] = root, (parent, child)
                    queue.append(child)
    return np.array(families, np.int64), forest


def _crossed(forest: _Forest, pairs: Integers, questions: int) -> NDArray[np.bool_]:
    """Return, for each match of the forest, whether any of the pairs has an end on either side.

    Each pair marks its two ends with one random number, so those of one side then do not cancel.
    """
    marks, chance = [0] * questions, random.Random(0)
    for a, b in pairs.tolist():
        mark = chance.getrandbits(64)
        marks[a] ^= mark
        marks[b] ^= mark
    for parent, child in reversed(forest.values()):
        marks[parent] ^= marks[child]
    return np.array([marks[child] != 0 for _, child in forest.values()], np.bool_)
