"""Connected components."""

from collections.abc import Hashable, Iterable


def components[T: Hashable](links: Iterable[Iterable[T]]) -> dict[T, T]:
    """Map each item to one representative of all the items that it is linked to, however far."""
    parents: dict[T, T] = {}

    def root(item: T) -> T:
        while (parent := parents.setdefault(item, item)) != item:
            parents[item] = item = parents[parent]
        return item

    for first, *others in links:
        top = root(first)
        for other in others:
            parents[root(other)] = top
    return {item: root(item) for item in list(parents)}
