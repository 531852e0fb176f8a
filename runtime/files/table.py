"""Opening a table of any format, and finding its header. What its columns mean is left open."""

from collections.abc import Callable, Iterator, Sequence
from compression import gzip, zlib, zstd
from contextlib import ExitStack, contextmanager
from functools import partial
from itertools import islice
from pathlib import Path
from typing import IO, Any

from qmkit.errors import InputError
from qmkit.files import names, parquet, source, workbook
from qmkit.files.columns import (
    NoPairsError,
    count_title_rows,
    find_header,
    find_list_header,
    usual_width,
)
from qmkit.files.delimited import LIST, is_list, read_delimited, sniff
from qmkit.files.records import looks_like_json, read_records
from qmkit.files.rows import (
    SAMPLE_ROWS,
    LineError,
    Row,
    as_text,
    cell_text,
    filled_width,
    longest_cell,
)


class NoRowsError(NoPairsError):
    """The file is empty."""


class Table:
    """The rows below a title and a header. Iterating reads them again.

    Attributes:
        header: The column names; empty if the file has none.
        keys: The keys of JSON objects. Reading past the sample may add more.
        types: The Arrow type of each column, in a Parquet file.
        sample: The first rows, as text.
        notes: What a person should know about how the file was read.
    """

    def __init__(
        self,
        read: Callable[[], Iterator[Row]],
        keys: dict[str, None],
        wanted: Sequence[str],
        is_name: Callable[[str], bool],
        lists: bool = False,
    ) -> None:
        """Take a function that yields the rows and, for JSON, the keys it gathers meanwhile."""
        self._read = read
        self.keys = keys
        self.types: dict[str, Any] = {}
        self.notes: list[str] = []
        rows = []
        for row in islice(read(), SAMPLE_ROWS):
            longest_cell(row)
            rows.append(row)
        if not rows:
            raise NoRowsError(
                f"there are no rows; expected {'a question' if lists else 'two questions'} in each"
            )
        sample = [[as_text(cell) for cell in row.cells] for row in rows]
        single = lists and usual_width(sample) == 1
        if single and not keys:
            at = find_list_header(sample, [row.line for row in rows], is_name)
        else:
            at = None if keys else find_header(sample, wanted, is_name)
        self.header = list(keys) if at is None else sample[at]
        titles = at or 0
        if not (self.header or single):
            titles = count_title_rows(sample, [row.line for row in rows])
        self._skip = titles + (at is not None)
        if titles:
            self.notes.append(f"skipped the title above line {rows[titles].line}")
        self.sample = sample[self._skip :]
        self._width = len(self.header) or usual_width(sample)
        self._needed = filled_width(self.header) or self._width

    def __iter__(self) -> Iterator[Row]:
        return islice(self._read(), self._skip, None)

    def titles(self, surveyed: list[str]) -> list[str]:
        """Return the names by which ``--columns`` knows the columns, given a survey's titles."""
        header = list(self.keys or self.header)
        return header + surveyed[len(header) :]

    def name_columns(self, used: int, roles: dict[int, str]) -> list[str]:
        """Return the names of the columns, made up from ``roles`` if the file has none."""
        # Unnamed columns at the end that are blank throughout are only trailing separators.
        width = max(used, filled_width(self.header), max(roles) + 1)
        header = list(self.keys) or self.header[:width]
        return header + [roles.get(at, f"column_{at + 1}") for at in range(len(header), width)]

    def check_width(self, row: Row) -> None:
        """Refuse a row with too few or too many cells."""
        count = len(row.cells)
        too_many = count > self._width and filled_width(row.cells) > self._width
        if not self.keys and (count < self._needed or too_many):
            raise LineError(
                row.line,
                f"expected {self._needed} cells but found {count}, from "
                f"{cell_text(row, 0)[:20]!r}; add the missing ones, quote a cell that holds a "
                "separator, or remove the line if it is a title or a note",
            )


_MakeTable = Callable[[Callable[[], Iterator[Row]], dict[str, None]], Table]


def split_columns(columns: str | None) -> list[str]:
    """Return the names or numbers that ``--columns`` lists."""
    if not isinstance(columns, str | None):
        raise InputError('columns is one string, with commas between the names, as in "a,b"')
    return columns.replace("，", ",").split(",") if columns else []


@contextmanager
def open_table[T](
    path: Path,
    interpret: Callable[[Table], T],
    *,
    wanted: Sequence[str] = (),
    is_name: Callable[[str], bool] | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
    lists: bool = False,
) -> Iterator[T]:
    """Yield what ``interpret`` makes of a file of any format. ``-`` is standard input.

    A header is known by two names that are ``wanted`` or name questions. ``is_name`` replaces
    the second test, and lets such a header settle the separator too. ``interpret`` raises
    ``NoPairsError`` to pass over a sheet. The notes on sheet and encoding are added after it ran.
    With ``lists``, the file may also be a plain list of questions, which is one column.

    Raises:
        InputError: The file cannot be read, or can be read in more than one way.
    """
    make = partial(Table, wanted=wanted, is_name=is_name or names.names_question, lists=lists)
    with ExitStack() as stack:
        name = "standard input" if str(path) == "-" else path
        try:
            stream = stack.enter_context(source.open_bytes(path))
            if source.starts_with(stream, *workbook.SIGNATURES):
                result = _from_workbook(stream, sheet, make, interpret)
            elif source.starts_with(stream, parquet.SIGNATURE):
                result = _from_parquet(stream, make, interpret)
            else:
                encoding = encoding or source.detect_encoding(stream)
                result = _from_text(stream, encoding, is_name, lists, make, interpret)
        except InputError as error:
            raise InputError(f"{name}: {error}") from error
        except (gzip.BadGzipFile, EOFError, zlib.error, zstd.ZstdError) as error:
            raise InputError(
                f"{name}: damaged gzip or zstd file ({error}); copy it again"
            ) from error
        yield result


def _from_text[T](
    stream: IO[bytes],
    encoding: str,
    is_name: Callable[[str], bool] | None,
    lists: bool,
    make: _MakeTable,
    interpret: Callable[[Table], T],
) -> T:
    keys: dict[str, None] = {}
    with source.open_text(stream, encoding) as text:
        is_json = looks_like_json(text.read(4096))
    with source.open_text(stream, encoding) as text:
        lines = [] if is_json else list(islice(source.read_lines(text), SAMPLE_ROWS))
    dialect = None if is_json else sniff(lines, is_name)
    if dialect and lists and is_name and is_list(lines, dialect, is_name):
        dialect = LIST

    def read() -> Iterator[Row]:
        with source.open_text(stream, encoding) as text:
            if dialect:
                yield from read_delimited(source.read_lines(text), dialect)
            else:
                yield from read_records(text, keys, lists=lists)

    table = make(read, keys)
    result = interpret(table)
    if not encoding.lower().startswith("utf"):
        table.notes.append(f"read as {encoding} (--encoding sets another)")
    return result


def _from_parquet[T](stream: IO[bytes], make: _MakeTable, interpret: Callable[[Table], T]) -> T:
    types = parquet.read_types(stream)
    table = make(partial(parquet.read_rows, stream), dict.fromkeys(types))
    table.types = types
    return interpret(table)


def _from_workbook[T](
    stream: IO[bytes], name: str | None, make: _MakeTable, interpret: Callable[[Table], T]
) -> T:
    sheets = [sheet for sheet in workbook.open_sheets(stream, name) if sheet.start]
    if len(sheets) == 1:
        return interpret(make(partial(workbook.read_sheet, sheets[0]), {}))
    found: dict[str, T | InputError] = {}
    for sheet in sheets:
        try:
            table = make(partial(workbook.read_sheet, sheet), {})
            found[sheet.name] = interpret(table)
            table.notes.append(f"read sheet {sheet.name!r} (--sheet sets another)")
        except NoPairsError:
            continue
        except InputError as error:  # A sheet with a fault may still be the one that was meant.
            found[sheet.name] = error
    if len(found) != 1:
        listed = list(found) or [sheet.name for sheet in sheets]
        raise InputError(f"cannot tell which of the sheets {listed} is meant; use --sheet")
    [result] = found.values()
    if isinstance(result, InputError):
        raise result
    return result
