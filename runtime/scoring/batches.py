"""Dividing work: windows that bound memory, and batches that need no padding."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence

_WINDOW_ITEMS = 2048
_WINDOW_CHARACTERS = 2_000_000
_SMALL_TOKENS = 256
"""Larger batches lose more by being copied into a shared pass than they save."""
_TOKENS_PER_SAVING = 200
"""A job must save a pass for so many. One that gains less spares the memory of a session."""


def in_windows[T](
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


def mixed_batches(
    batches: list[list[int]], lengths: Sequence[int], budget: int, threads: int
) -> list[list[int]] | None:
    """Join small ones among those batches, evenly for the threads. None if that saves little."""

    def tokens(batch: list[int]) -> int:
        return sum(map(lengths.__getitem__, batch))

    small = [batch for batch in batches if len(batch) * lengths[batch[0]] <= _SMALL_TOKENS]
    large = batches[: len(batches) - len(small)]
    count = max(math.ceil(sum(map(tokens, small)) / budget), 1)
    count += -(count + len(large)) % threads
    if (len(small) - count) * _TOKENS_PER_SAVING <= sum(lengths):
        return None
    passes: list[list[int]] = [[] for _ in range(count)]
    sizes = [0] * count
    for batch in small:
        least = sizes.index(min(sizes))
        passes[least] += batch
        sizes[least] += tokens(batch)
    return sorted(large + passes, key=tokens, reverse=True)
