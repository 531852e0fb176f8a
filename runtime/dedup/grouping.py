"""Joining linked items into groups, without letting one wrong link chain two of them.

This is average linkage. A link only proposes that two groups join; they do if their members, a
sample from each, match on average, and no two of them conflict.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from itertools import product
from typing import Protocol

Link = tuple[int, int]
"""Two items, the lower first."""

_SAMPLE = 5
_ALL_PAIRS = 64
"""Between larger groups, one item of each signature is tried for conflicts, to keep time linear."""


class Items(Protocol):
    """What grouping asks about the items."""

    def margins(self, pairs: list[Link]) -> list[float]:
        """Return how far the score of each pair is above the threshold."""

    def conflict(self, first: int, second: int) -> bool:
        """Tell whether two items may not share a group."""

    def signature(self, item: int) -> Hashable:
        """Return what items share that conflict with the same others."""


class _Group:
    def __init__(self, members: list[int], *, is_earlier: bool = False) -> None:
        self.members, self.is_earlier = members, is_earlier
        self._examples: dict[Hashable, int] = {}
        self._signed = 0

    def sample(self) -> list[int]:
        return self.members[:: -(-len(self.members) // _SAMPLE)]

    def examples(self, items: Items) -> dict[Hashable, int]:
        """Return one member of each signature."""
        for item in self.members[self._signed :]:
            self._examples.setdefault(items.signature(item), item)
        self._signed = len(self.members)
        return self._examples


def group(
    size: int,
    links: dict[Link, float],
    items: Items,
    earlier: Iterable[Sequence[int]] = (),
) -> list[list[int]]:
    """Return the groups, given the margins of some pairs. No two ``earlier`` groups join."""
    owner, margins = [_Group([item]) for item in range(size)], dict(links)
    for members in earlier:
        whole = _Group(list(members), is_earlier=True)
        for item in members:
            owner[item] = whole
    refused: set[tuple[_Group, int, _Group, int]] = set()
    for a, b in _by_support(links):
        small, large = sorted(
            (owner[a], owner[b]), key=lambda own: (len(own.members), own.members[0])
        )
        proposal = small, len(small.members), large, len(large.members)
        if small is large or (small.is_earlier and large.is_earlier) or proposal in refused:
            continue
        pairs = [(min(pair), max(pair)) for pair in product(small.sample(), large.sample())]
        if unknown := [pair for pair in pairs if pair not in margins]:
            margins.update(zip(unknown, items.margins(unknown), strict=True))
        if sum(map(margins.__getitem__, pairs)) < 0 or _conflict(small, large, items):
            refused.add(proposal)
            continue
        large.members += small.members
        large.is_earlier |= small.is_earlier
        for item in small.members:
            owner[item] = large
    return sorted(sorted(own.members) for own in set(owner))


def _conflict(first: _Group, second: _Group, items: Items) -> bool:
    own, other = first.members, second.members
    if len(own) * len(other) > _ALL_PAIRS:
        a, b = first.examples(items), second.examples(items)
        own = [item for signature, item in a.items() if signature not in b]
        other = [item for signature, item in b.items() if signature not in a] if own else []
    return any(items.conflict(*pair) for pair in product(own, other))


def _by_support(links: dict[Link, float]) -> list[Link]:
    """Return the matches whose ends have a neighbour in common, and then the rest, best first.

    A wrong link may score high, but is among the rest. By then, whole groups can outvote it.
    """
    matches = [link for link, margin in links.items() if margin >= 0]
    neighbours = defaultdict(set)
    for a, b in matches:
        neighbours[a].add(b)
        neighbours[b].add(a)
    return sorted(
        matches,
        key=lambda link: (neighbours[link[0]].isdisjoint(neighbours[link[1]]), -links[link]),
    )
