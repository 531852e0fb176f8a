"""The one reader of pair files."""

import gzip
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from itertools import islice
from pathlib import Path
from typing import IO, Any, NamedTuple

from qmkit.errors import InputError
from qmkit.files import source, workbook
from qmkit.files.columns import (
    NoPairsError,
    choose_columns,
    count_title_rows,
    find_header,
    usual_width,
)
from qmkit.files.delimited import read_delimited, sniff, unquote_again
from qmkit.files.labels import parse_label
from qmkit.files.records import looks_like_json, read_records
from qmkit.files.rows import (
    ABSENT,
    MAX_CELL,
    MAX_COLUMNS,
    SAMPLE_ROWS,
    LineError,
    Row,
    as_text,
    filled_width,
    is_number,
    long_cell,
)


class PairRow(NamedTuple):
    """A row of a pair file: its cells as they were, and what they mean."""

    cells: list[Any]
    pair: tuple[str, str]
    label: int | None


class PairFile:
    """A table of pairs that has been checked to its end. Iterating reads it again.

    Attributes:
        names: The column names, made up if the file has none.
        columns: Which of them are the questions and the label.
        longest_cell: The length of the longest cell.
        notes: What a person should know about how the file was read.
    """

    def __init__(
        self,
        read: Callable[[], Iterator[Row]],
        wanted: Sequence[str],
        keys: dict[str, None] | None = None,
    ) -> None:
        """Take a function that yields the rows and, for JSON, the keys it gathers meanwhile."""
        self._read = read
        self.notes: list[str] = []
        rows = []
        for row in islice(read(), SAMPLE_ROWS):
            _longest(row)
            rows.append(row)
        if not rows:
            raise NoPairsError("there are no rows; expected two questions in each")
        sample = [[as_text(cell) for cell in row.cells] for row in rows]
        self._keyed = bool(keys)
        at = None if keys else find_header(sample, wanted)
        header = list(keys or []) if at is None else sample[at]
        titles = at or 0
        if not header:
            titles = count_title_rows(sample, [row.line for row in rows])
        self._skip = titles + (at is not None)
        if titles:
            self.notes.append(f"skipped the title above line {rows[titles].line}")
        self.columns = choose_columns(header, sample[self._skip :], wanted)
        self._width = len(header) or usual_width(sample)
        self._needed = filled_width(header) or self._width
        self._survey()
        self.names = list(keys or self._name_columns(header))

    def _survey(self) -> None:
        """Read to the end, so that a bad line stops the job before any work or output."""
        self._length = self.longest_cell = self._used = 0
        for row in self._body():
            self._length += 1
            self._used = max(self._used, filled_width(row.cells))
            self.longest_cell = max(self.longest_cell, _longest(row))
            if self.columns.label_is_guess:
                self._review_guess(row)
            self._interpret(row)

    def _review_guess(self, row: Row) -> None:
        """Give up on labels whose column turns out to hold other numbers, such as counts."""
        text = _cell_text(row, self.columns.label)
        if parse_label(text) is None and is_number(text.strip()):
            self.notes.append(f"a column of 0 and 1 has {text.strip()} on line {row.line}")
            self.columns = self.columns._replace(label=None, label_is_guess=False)

    def _name_columns(self, header: list[str]) -> list[str]:
        roles = {self.columns.first: "text_a", self.columns.second: "text_b"}
        if self.columns.label is not None:
            roles[self.columns.label] = "label"
        # Unnamed columns at the end that are blank throughout are only trailing separators.
        width = max(self._used, filled_width(header), max(roles) + 1)
        return header[:width] or [roles.get(p, f"column_{p + 1}") for p in range(width)]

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
        for row in self._body():
            cells = row.cells[:width] + [ABSENT] * (width - len(row.cells))
            yield PairRow(cells, *self._interpret(row))

    def _body(self) -> Iterator[Row]:
        return islice(self._read(), self._skip, None)

    def _interpret(self, row: Row) -> tuple[tuple[str, str], int | None]:
        count = len(row.cells)
        too_many = count > self._width and filled_width(row.cells) > self._width
        if not self._keyed and (count < self._needed or too_many):
            raise LineError(
                row.line,
                f"expected {self._needed} cells but found {count}, from "
                f"{_cell_text(row, 0)[:20]!r}; add the missing ones, quote a cell that holds a "
                "separator, or remove the line if it is a title or a note",
            )
        pair = _question(row, self.columns.first), _question(row, self.columns.second)
        text = _cell_text(row, self.columns.label)
        label = parse_label(text)
        if label is None and text.strip():
            raise LineError(
                row.line,
                f"unknown label {text[:40]!r}; write 0/1, true/false or 是/否, "
                "or leave labels out with --columns A,B",
            )
        return pair, label


def _cell_text(row: Row, position: int | None) -> str:
    return "" if position is None or position >= len(row.cells) else as_text(row.cells[position])


def _question(row: Row, position: int) -> str:
    cell = row.cells[position] if position < len(row.cells) else ABSENT
    if cell is ABSENT or isinstance(cell, list | dict):
        raise LineError(row.line, "a question is missing or is not text; give each record both")
    return unquote_again(as_text(cell))


def _longest(row: Row) -> int:
    """Return the length of a row's longest cell, refusing a row that is past a limit."""
    if len(row.cells) > MAX_COLUMNS:
        raise LineError(row.line, f"over the limit of {MAX_COLUMNS:,} columns; remove some")
    longest = max(map(len, map(as_text, row.cells)), default=0)
    if longest > MAX_CELL:
        raise long_cell(row.line)
    return longest


@contextmanager
def open_pairs(
    path: Path, *, columns: str | None = None, encoding: str | None = None, sheet: str | None = None
) -> Iterator[PairFile]:
    """Open a pair file of any supported format, whatever its extension. ``-`` is standard input.

    Raises:
        InputError: The file cannot be read, or can be read in more than one way.
    """
    wanted = columns.replace("，", ",").split(",") if columns else []
    with ExitStack() as stack:
        name = "standard input" if str(path) == "-" else path
        try:
            stream = stack.enter_context(source.open_bytes(path))
            if source.starts_with(stream, *workbook.SIGNATURES):
                pairs = _from_workbook(stream, wanted, sheet)
            else:
                pairs = _from_text(stream, wanted, encoding or source.detect_encoding(stream))
        except InputError as error:
            raise InputError(f"{name}: {error}") from error
        except (gzip.BadGzipFile, EOFError, zlib.error) as error:
            raise InputError(f"{name}: damaged gzip file ({error}); copy it again") from error
        yield pairs


def _from_text(stream: IO[bytes], wanted: list[str], encoding: str) -> PairFile:
    keys: dict[str, None] = {}
    with source.open_text(stream, encoding) as text:
        is_json = looks_like_json(text.read(4096))
    with source.open_text(stream, encoding) as text:
        dialect = None if is_json else sniff(list(islice(source.read_lines(text), SAMPLE_ROWS)))

    def read() -> Iterator[Row]:
        with source.open_text(stream, encoding) as text:
            if dialect:
                yield from read_delimited(source.read_lines(text), dialect)
            else:
                yield from read_records(text, keys)

    pairs = PairFile(read, wanted, keys)
    if not encoding.lower().startswith("utf"):
        pairs.notes.append(f"read as {encoding} (--encoding sets another)")
    return pairs


def _from_workbook(stream: IO[bytes], wanted: list[str], name: str | None) -> PairFile:
    sheets = [sheet for sheet in workbook.open_sheets(stream, name) if sheet.start]
    if len(sheets) == 1:
        return PairFile(partial(workbook.read_sheet, sheets[0]), wanted)
    found: dict[str, PairFile | InputError] = {}
    for sheet in sheets:
        try:
            found[sheet.name] = PairFile(partial(workbook.read_sheet, sheet), wanted)
        except NoPairsError:
            continue
        except InputError as error:  # A sheet with a fault may still be the one that was meant.
            found[sheet.name] = error
    if len(found) != 1:
        listed = list(found) or [sheet.name for sheet in sheets]
        raise InputError(f"cannot tell which of the sheets {listed} has the pairs; use --sheet")
    [(name, pairs)] = found.items()
    if isinstance(pairs, InputError):
        raise pairs
    pairs.notes.append(f"read sheet {name!r} (--sheet sets another)")
    return pairs
