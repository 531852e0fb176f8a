"""The labelled pairs that evidence is made from."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from qmkit.errors import InputError
from qmkit.files.labels import parse_label
from qmkit.files.pairs import open_pairs
from qmkit.scoring.checks import checked_pair
from qmkit.scoring.scorer import Pair
from qmkit.text.rules import Normalizer

MAX_EVIDENCE = 1_000_000

Source = str | os.PathLike[str] | Iterable[Sequence[Any]]


class Labelled(NamedTuple):
    """Two questions, neither empty, and whether they match."""

    pair: Pair
    label: bool
    typical: bool = True
    """It is like the pairs that will be scored, so that weights may be learned from it."""


def read_file(
    path: Path, columns: str | None = None, encoding: str | None = None, sheet: str | None = None
) -> tuple[list[Labelled], str]:
    """Return a pair file's labelled rows, and how it was read."""
    with open_pairs(path, columns=columns, encoding=encoding, sheet=sheet) as file:
        if file.columns.label is None:
            raise InputError(
                f"{path}: evidence needs labels; add a label column, or use --columns A,B,LABEL"
            )
        return _usable((row.pair, row.label) for row in file), file.describe()


def read_source(source: Source) -> list[Labelled]:
    """Return the labelled pairs of a file, or of items that are (a, b, label)."""
    if isinstance(source, str | os.PathLike):
        return read_file(Path(source).expanduser())[0]
    if not isinstance(source, Iterable):
        raise InputError("evidence is a file's path, or a list of (a, b, label) tuples")
    return _usable(_checked(number, item) for number, item in enumerate(source))


def _checked(number: int, item: Sequence[Any]) -> tuple[Pair, int]:
    name = f"evidence[{number}]"
    cells = list(item) if isinstance(item, Iterable) and not isinstance(item, str) else []
    if len(cells) != 3 or (label := parse_label(str(cells[2]))) is None:
        raise InputError(f"{name} is not two questions and a label; pass (a, b, 0 or 1) tuples")
    return checked_pair(name, cells[:2]), label


def _usable(rows: Iterable[tuple[Pair, int | None]]) -> list[Labelled]:
    found, visible = [], Normalizer().apply
    for pair, label in rows:
        if label is not None and all(map(visible, pair)):
            found.append(Labelled(pair, label == 1))
        if len(found) > MAX_EVIDENCE:
            raise InputError(f"evidence may have {MAX_EVIDENCE:,} pairs; use a sample of these")
    if not found:
        raise InputError("no pair of the evidence has both a label and two questions; fill them in")
    return found
