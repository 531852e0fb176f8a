"""Dividing work: windows that bound memory, and batches that need no padding."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TypeVar

T = TypeVar("T")

_WINDOW_ITEMS = 2048
_WINDOW_CHARACTERS = 2_000_000


def in_windows(
    items: Iterable[T], characters: Callable[[T], int], most: int = _WINDOW_ITEMS
) -> Iterator[list[T]]:
    """Yield the items in order, a bounded number and size at a time."""
    window: list[T] = []
    size, most = 0, min(most, _WINDOW_ITEMS)
    for item in items:
        window.append(item)
        size += characters(item)
        if len(window) == most or size >= _WINDOW_CHARACTERS:
            yield window
            window, size = [], 0
    if window:
        yield window


def pair_windows(pairs: Iterable[tuple[str, str]]) -> Iterator[list[tuple[str, str]]]:
    """Yield pairs of questions in such windows."""
    return in_windows(pairs, lambda pair: len(pair[0]) + len(pair[1]))


def equal_length_batches(lengths: Sequence[int], budget: int) -> list[list[int]]:
    """Group positions by length into batches of at most ``budget`` tokens, largest first.

    An input longer than the budget is a batch of its own.
    """
    groups: defaultdict[int, list[int]] = defaultdict(list)
    for position, length in enumerate(lengths):
        groups[length].append(position)
    batches = []
    for length, group in groups.items():
        count = math.ceil(len(group) / max(budget // length, 1))
        batches += [group[start::count] for start in range(count)]
    # With the small ones last, the cores finish together.
    return sorted(batches, key=lambda batch: -len(batch) * lengths[batch[0]])
