"""What every file format is read into, and the limits they share."""

import json
import re
from typing import Any, NamedTuple

from qmkit.errors import InputError

MAX_CELL = 100_000
MAX_COLUMNS = 1_000
MAX_LINE = 2_000_000
MAX_JSON_DEPTH = 32
MAX_JSON_VALUE = 32_000_000
MAX_WORKBOOK_BYTES = 512_000_000
MAX_TITLE_ROWS = 20

SAMPLE_ROWS = 200
"""How many rows the layout of a file is worked out from."""

ABSENT: Any = object()
"""The cell of a JSON record that lacks a key which other records have."""

FENCE = r"```+[A-Za-z]*+(?![^\r\n])"
"""What Markdown puts above and below a table or a list that is copied from it."""

_NUMBER = re.compile(r"[-+]?\.?\d[\d.,]*+(?:[eE][-+]?\d+)?%?")

as_json = json.JSONEncoder(ensure_ascii=False, default=str).encode


class Row(NamedTuple):
    """One record, and the line (or sheet row) on which it starts."""

    line: int
    cells: list[Any]


class LineError(InputError):
    """A fault at a known line."""

    def __init__(self, line: int, problem: str) -> None:
        super().__init__(f"line {line}: {problem}")


def long_cell(line: int) -> LineError:
    """Return the error for a cell past the limit."""
    return LineError(
        line, f"a cell is over the limit of {MAX_CELL:,} characters; shorten it or close its quote"
    )


def as_text(cell: Any) -> str:
    """Return a cell as a text format shows it."""
    if isinstance(cell, str):
        return cell
    if cell is None or cell is ABSENT:
        return ""
    if type(cell) is int:  # The commonest number, for which json is slow.
        return str(cell)
    if isinstance(cell, int | float | list | dict):
        return as_json(cell)
    return str(cell)


def as_label(cell: Any) -> str:
    """Return a cell as it is compared. A column with blanks makes pandas write 7 as 7.0."""
    text = "" if cell != cell else as_text(cell).strip()
    return text.removesuffix(".0") if text.removesuffix(".0").isdecimal() else text


def is_number(text: str) -> bool:
    """Tell whether a cell is a number in one of the usual spellings."""
    return bool(_NUMBER.fullmatch(text))


def filled_width(cells: list[Any]) -> int:
    """Return the number of cells up to the last that is not blank."""
    width = len(cells)
    while width and not as_text(cells[width - 1]).strip():
        width -= 1
    return width


def padded(row: Row, width: int) -> list[Any]:
    """Return a cell for each of so many columns."""
    return row.cells[:width] + [ABSENT] * (width - len(row.cells))


def cell_text(row: Row, position: int | None) -> str:
    """Return a cell as text; empty if the row has no such cell."""
    return "" if position is None or position >= len(row.cells) else as_text(row.cells[position])


def longest_cell(row: Row) -> int:
    """Return the length of a row's longest cell, refusing a row that is past a limit."""
    if len(row.cells) > MAX_COLUMNS:
        raise LineError(row.line, f"over the limit of {MAX_COLUMNS:,} columns; remove some")
    longest = max(map(len, map(as_text, row.cells)), default=0)
    if longest > MAX_CELL:
        raise long_cell(row.line)
    return longest
