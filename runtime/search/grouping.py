"""Joining linked items into groups, without letting one wrong link chain two of them.

This is average linkage. A link only proposes that two groups join; they do if their members, a
sample from each, match on average.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator

import numpy as np
from numpy.typing import NDArray

Link = tuple[int, int]
"""Two items, the lower first."""
Judge = Callable[[list[Link]], NDArray[np.float64]]

_SAMPLE = 5
_AT_ONCE = 2048


def group(size: int, links: dict[Link, float], judge: Judge, threshold: float) -> list[list[int]]:
    """Return the groups, given the scores of some pairs and a function that scores others."""
    members = {item: [item] for item in range(size)}
    owner, scores = list(range(size)), dict(links)

    def settle(proposals: list[Link]) -> Iterator[Link]:
        """Join the groups that match, and yield those that do not."""
        samples = [_across(members[a], members[b]) for a, b in proposals]
        if unknown := [pair for sample in samples for pair in sample if pair not in scores]:
            scores.update(zip(unknown, judge(unknown).tolist(), strict=True))
        for (a, b), sample in zip(proposals, samples, strict=True):
            if sum(scores[pair] for pair in sample) < threshold * len(sample):
                yield _link(a, b)
                continue
            small, large = sorted((a, b), key=lambda own: len(members[own]))
            for item in members[small]:
                owner[item] = large
            members[large] += members.pop(small)

    for waiting in _by_support(links, threshold):
        refused: set[Link] = set()
        # In one round, each group hears one proposal, so that their pairs are scored together.
        while waiting := [
            (a, b)
            for a, b in waiting
            if owner[a] != owner[b] and _link(owner[a], owner[b]) not in refused
        ]:
            proposals, refused = list(_proposals(waiting, owner)), set()
            for start in range(0, len(proposals), _AT_ONCE):
                refused.update(settle(proposals[start : start + _AT_ONCE]))
    return sorted(map(sorted, members.values()))


def _link(a: int, b: int) -> Link:
    return (a, b) if a < b else (b, a)


def _by_support(links: dict[Link, float], threshold: float) -> tuple[list[Link], list[Link]]:
    """Return the matches whose ends have a neighbour in common, and the rest, each best first.

    A wrong link may score high, but is among the rest. By then, whole groups can outvote it.
    """
    matches = [link for link, score in links.items() if score >= threshold]
    neighbours = defaultdict(set)
    for a, b in matches:
        neighbours[a].add(b)
        neighbours[b].add(a)
    sides: tuple[list[Link], list[Link]] = [], []
    for a, b in sorted(matches, key=links.__getitem__, reverse=True):
        sides[neighbours[a].isdisjoint(neighbours[b])].append((a, b))
    return sides


def _proposals(waiting: list[Link], owner: list[int]) -> Iterator[Link]:
    busy: set[int] = set()
    for a, b in waiting:
        if busy.isdisjoint(ends := (owner[a], owner[b])):
            busy.update(ends)
            yield ends


def _across(first: list[int], second: list[int]) -> list[Link]:
    samples = (own[:: -(-len(own) // _SAMPLE)] for own in (first, second))
    left, right = samples
    return [_link(a, b) for a in left for b in right]
