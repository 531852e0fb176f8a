"""Reading a table as pairs of questions."""

from collections.abc import Iterator
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, NamedTuple

from qmkit.files.columns import Columns, choose_columns
from qmkit.files.delimited import unquote_again
from qmkit.files.frames import is_empty, table_of
from qmkit.files.labels import parse_label
from qmkit.files.names import names_question
from qmkit.files.rows import (
    ABSENT,
    LineError,
    Row,
    as_text,
    cell_text,
    filled_width,
    is_number,
    longest_cell,
    padded,
)
from qmkit.files.table import Table, open_table, split_columns


class PairRow(NamedTuple):
    """A row of a pair file: its cells as they were, and what they mean."""

    cells: list[Any]
    pair: tuple[str, str]
    label: int | None


class PairFile:
    """A table of pairs that has been checked to its end. Iterating reads it again.

    Attributes:
        names: The column names, made up if the file has none.
        types: Their Arrow types, where the file has any.
        columns: Which of them are the questions and the label.
        longest_cell: The length of the longest cell.
        notes: What a person should know about how the file was read.
    """

    def __init__(self, table: Table, columns: Columns) -> None:
        self._table = table
        self.columns = columns
        self.notes = table.notes
        self._survey()
        first, second, label, _ = self.columns
        roles = {first: "text_a", second: "text_b"} | ({} if label is None else {label: "label"})
        self.names = table.name_columns(self._used, roles)
        self.types = list(map(table.types.get, self.names))

    def _survey(self) -> None:
        """Read to the end, so that a bad line stops the job before any work or output."""
        self._length = self.longest_cell = self._used = 0
        for row in self._table:
            self._length += 1
            self._used = max(self._used, filled_width(row.cells))
            self.longest_cell = max(self.longest_cell, longest_cell(row))
            if self.columns.label_is_guess:
                self._review_guess(row)
            self._interpret(row)

    def _review_guess(self, row: Row) -> None:
        """Give up on labels whose column turns out to hold other numbers, such as counts."""
        text = cell_text(row, self.columns.label)
        if parse_label(text) is None and is_number(text.strip()):
            self.notes.append(f"a column of 0 and 1 has {text.strip()} on line {row.line}")
            self.columns = self.columns._replace(label=None, label_is_guess=False)

    def describe(self) -> str:
        """Say in one line how the file was read."""
        first, second, label, _ = self.columns
        labels = "no labels" if label is None else f"labels in {self.names[label]!r}"
        found = f"{len(self):,} pairs in {self.names[first]!r} and {self.names[second]!r}, {labels}"
        return "; ".join([found, *self.notes])

    def __len__(self) -> int:
        return self._length

    def __iter__(self) -> Iterator[PairRow]:
        width = len(self.names)
        return (PairRow(padded(row, width), *self._interpret(row)) for row in self._table)

    def _interpret(self, row: Row) -> tuple[tuple[str, str], int | None]:
        self._table.check_width(row)
        pair = read_question(row, self.columns.first), read_question(row, self.columns.second)
        text = cell_text(row, self.columns.label)
        label = parse_label(text)
        if label is None and text.strip():
            raise LineError(
                row.line,
                f"unknown label {text[:40]!r}; write 0/1, true/false or 是/否, "
                "or leave labels out with --columns A,B",
            )
        return pair, label


def read_question(row: Row, position: int) -> str:
    """Return a cell that must be one text."""
    cell = row.cells[position] if position < len(row.cells) else ABSENT
    if cell is ABSENT or isinstance(cell, list | dict):
        raise LineError(row.line, "a question is missing or is not text; give each record its own")
    return unquote_again(as_text(cell))


def pairs_of(frame: Any, columns: str | None) -> list[tuple[str, str]]:
    """Return the pairs of a program's own table, whose columns are found as a file's are."""
    if is_empty(frame):
        return []
    table = table_of(frame, names_question)
    first, second, *_ = choose_columns(table.header, table.sample, split_columns(columns))
    return [(read_question(row, first), read_question(row, second)) for row in table]


def open_pairs(
    path: Path, *, columns: str | None = None, encoding: str | None = None, sheet: str | None = None
) -> AbstractContextManager[PairFile]:
    """Open a pair file of any supported format, whatever its extension. ``-`` is standard input.

    Raises:
        InputError: The file cannot be read, or can be read in more than one way.
    """
    wanted = split_columns(columns)

    def interpret(table: Table) -> PairFile:
        return PairFile(table, choose_columns(table.header, table.sample, wanted))

    return open_table(path, interpret, wanted=wanted, encoding=encoding, sheet=sheet)
