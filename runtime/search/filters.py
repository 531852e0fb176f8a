"""Choosing the entries of a FAQ by their cells, such as those of one tenant or category."""

import re
import threading
from collections import OrderedDict, defaultdict
from collections.abc import Iterable, Mapping
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from qmkit.errors import InputError
from qmkit.files import names
from qmkit.files.faq import Faq
from qmkit.files.frames import plain
from qmkit.files.rows import as_label
from qmkit.search.keywords import Positions

Where = Mapping[str, Any]
"""For each column a value, or a list of values of which an entry must have one."""
Conditions = frozenset[tuple[int, frozenset[str]]]

_SEVERAL = list, tuple, set, frozenset


def parse_where(conditions: Iterable[str]) -> dict[str, list[str]]:
    """Read texts of the form ``COLUMN=VALUE``."""
    where, spellings = defaultdict(list), dict[str, str]()
    for condition in conditions:
        column, *value = re.split("[=＝]", condition, maxsplit=1)
        if not (value and column.strip()):
            raise InputError(f"a filter is COLUMN=VALUE, not {condition[:60]!r}")
        where[spellings.setdefault(names.fold(column), column.strip())].extend(value)
    return dict(where)


class Part(NamedTuple):
    """Some entries, as a FAQ of their own."""

    faq: Faq
    rows: list[int]
    wordings: Positions
    """Both say where they stand in the whole."""


class Cache[T]:
    """What was built for the filters that were used last, up to a total size. It is thread-safe."""

    def __init__(self, room: int) -> None:
        self._room, self._lock = room, threading.Lock()
        self._kept: OrderedDict[Conditions, tuple[T, int]] = OrderedDict()

    def get(self, conditions: Conditions) -> T | None:
        """Return what is kept for a filter."""
        with self._lock:
            if conditions not in self._kept:
                return None
            self._kept.move_to_end(conditions)
            return self._kept[conditions][0]

    def put(self, conditions: Conditions, built: T, size: int) -> None:
        """Keep something, unless another thread has just done so."""
        with self._lock:
            if conditions not in self._kept:
                self._kept[conditions] = built, size
                self._room -= size
            while self._room < 0 and len(self._kept) > 1:
                self._room += self._kept.popitem(last=False)[1][1]


class Filters:
    """Finds a FAQ's entries by their cells, in time that follows the number that it finds."""

    def __init__(self, faq: Faq) -> None:
        self._faq = faq
        self._holders: dict[int, dict[str, list[int]]] = {}

    def conditions(self, where: Where) -> Conditions:
        """Return a filter in one form, however it was written.

        Raises:
            InputError: It names no column of the FAQ.
        """
        if not isinstance(where, Mapping):
            raise InputError("where maps columns to values, such as {'tenant': 'north'}")
        return frozenset((self._column(name), _labels(value)) for name, value in where.items())

    def select(self, conditions: Conditions) -> Part | None:
        """Return the entries that meet all of one or more conditions, if any do."""
        faq = self._faq
        positions = reduce(np.intersect1d, (self._find(*each) for each in conditions))
        if not len(positions):
            return None
        owners = [faq.owners[at] for at in positions]
        numbers = {row: number for number, row in enumerate(sorted(set(owners)))}
        first: dict[int, int] = {}
        part = Faq(
            faq.names,
            [faq.rows[row] for row in numbers],
            [first.setdefault(faq.answers[row], number) for row, number in numbers.items()],
            [faq.wordings[at] for at in positions],
            [numbers[row] for row in owners],
            faq.answer_column,
            faq.id_column,
        )
        return Part(part, list(numbers), positions)

    def _column(self, name: str) -> int:
        titles = self._faq.names
        found = names.find(str(name), titles) if name in titles or names.fold(str(name)) else []
        if len(found) != 1:
            raise InputError(f"cannot filter by {str(name)[:60]!r}; use one of {titles[:20]}")
        return found[0]

    def _find(self, column: int, labels: frozenset[str]) -> Positions:
        """Return the wordings whose entry has one of these values in a column."""
        if column not in self._holders:
            holders = defaultdict(list)
            for at, row in enumerate(self._faq.owners):
                for label in _labels(self._faq.rows[row][column]):
                    holders[label].append(at)
            self._holders[column] = dict(holders)
        found = [at for label in labels for at in self._holders[column].get(label, ())]
        return np.unique(np.array(found, np.int64))


def _labels(cell: Any) -> frozenset[str]:
    cell = plain(cell)
    return frozenset(
        as_label(plain(each)) for each in (cell if isinstance(cell, _SEVERAL) else [cell])
    )
