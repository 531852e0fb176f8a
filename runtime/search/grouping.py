"""Joining linked items into groups, without letting one wrong link chain two of them.

This is average linkage. A link only proposes that two groups join; they do if their members, a
sample from each, match on average.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator
from itertools import islice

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
    owner = list(range(size))
    scores, waiting = dict(links), _best_supported_first(links, threshold)
    while waiting:
        # In one round, each group hears one proposal, so that their pairs are scored together.
        proposals = _proposals(waiting, owner)
        refused: set[Link] = set()
        while some := list(islice(proposals, _AT_ONCE)):
            samples = [_across(members[a], members[b]) for a, b in some]
            unknown = [pair for sample in samples for pair in sample if pair not in scores]
            scores.update(zip(unknown, judge(unknown).tolist() if unknown else [], strict=True))
            for (a, b), sample in zip(some, samples, strict=True):
                if sum(scores[pair] for pair in sample) < threshold * len(sample):
                    refused.add(_link(a, b))
                    continue
                small, large = sorted((a, b), key=lambda own: len(members[own]))
                for item in members[small]:
                    owner[item] = large
                members[large] += members.pop(small)
        between = ((link, _link(owner[link[0]], owner[link[1]])) for link in waiting)
        waiting = [link for link, ends in between if ends[0] != ends[1] and ends not in refused]
    return sorted(map(sorted, members.values()))


def _link(a: int, b: int) -> Link:
    return (a, b) if a < b else (b, a)


def _best_supported_first(links: dict[Link, float], threshold: float) -> list[Link]:
    """Order the matches. A wrong one may score high, but its ends have no neighbour in common."""
    matches = [link for link, score in links.items() if score >= threshold]
    neighbours = defaultdict(set)
    for a, b in matches:
        neighbours[a].add(b)
        neighbours[b].add(a)

    def strength(link: Link) -> tuple[bool, float]:
        first, second = neighbours[link[0]], neighbours[link[1]]
        return len(first) == len(second) == 1 or not first.isdisjoint(second), links[link]

    return sorted(matches, key=strength, reverse=True)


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
