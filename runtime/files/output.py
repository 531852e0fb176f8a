"""Writing rows with their results, as TSV, CSV, JSON Lines, xlsx or Parquet."""

import csv
import io
import re
import sys
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from compression import gzip, zstd
from contextlib import ExitStack, contextmanager, suppress
from datetime import date, datetime, time
from enum import StrEnum
from itertools import chain, count
from pathlib import Path
from typing import IO, Any, BinaryIO, cast

from qmkit.atomic import whole_file
from qmkit.errors import InputError, QmError
from qmkit.files import parquet
from qmkit.files.rows import ABSENT, as_json, as_text, is_number

Rows = Iterable[Sequence[Any]]

_SHEET_ROWS = 1_048_575
_SHEET_CELL = 32_767
_NEEDS_QUOTES = re.compile(r'^"|[\t\r\n]')
_FORMULA = re.compile(r"\s*[=+\-@＝＋－＠]|[\t\r]")
_LINE_BREAK = re.compile("[\x85\u2028\u2029]")
"""JSON allows these in a string, but some readers end a line at them."""
_DATE_FORMATS = {datetime: "yyyy-mm-dd hh:mm:ss", date: "yyyy-mm-dd", time: "hh:mm:ss"}


class Format(StrEnum):
    """The formats that can be written."""

    TSV = "tsv"
    CSV = "csv"
    JSONL = "jsonl"
    XLSX = "xlsx"
    PARQUET = "parquet"


BINARY = {Format.XLSX: "a workbook", Format.PARQUET: "Parquet"}


class Score(float):
    """A result, which text formats write with six decimals and never with an exponent."""

    def __new__(cls, value: float) -> Score:
        """Round, so that every format holds the same number."""
        return float.__new__(cls, round(value, 6) or 0.0)  # Never a negative zero.

    def __str__(self) -> str:
        return f"{self:.6f}"


def format_of(path: Path | None) -> Format:
    """Return the format that an output's name asks for."""
    name = path.name.lower() if path else ""
    suffix = name.removesuffix(".gz").removesuffix(".zst").rpartition(".")[2]
    return {"json": Format.JSONL, **{str(known): known for known in Format}}.get(suffix, Format.TSV)


def check_fits(kind: Format, rows: int, longest_cell: int) -> None:
    """Refuse, before any work is done, a table that the format would cut."""
    if kind is Format.PARQUET:
        parquet.import_pyarrow()
    if kind is Format.XLSX and (rows > _SHEET_ROWS or longest_cell > _SHEET_CELL):
        raise InputError(
            f"a sheet holds {_SHEET_ROWS:,} rows and {_SHEET_CELL:,} characters in a cell, "
            "which is too little for this file; use --format tsv"
        )


def result_header(names: Sequence[str], added: Sequence[str]) -> list[str]:
    """Return the input's column names, renamed where they clash, and then the added ones."""
    taken = {*added, *names}
    header: dict[str, None] = {}
    for name in names:
        stem = f"input_{name.strip()}" if name.strip().casefold() in added else name
        if stem != name or name in header:
            options = chain([stem], (f"{stem}_{number}" for number in count(2)))
            name = next(option for option in options if option not in taken)
            taken.add(name)
        header[name] = None
    return [*header, *added]


@contextmanager
def open_output(path: Path | None) -> Iterator[BinaryIO]:
    """Yield standard output, or a file that appears only when it is complete."""
    with ExitStack() as stack:
        stream = stack.enter_context(whole_file(path)) if path else sys.stdout.buffer
        if path and path.suffix.lower() == ".gz":
            stream = cast("BinaryIO", stack.enter_context(gzip.GzipFile("", "wb", 6, stream)))
        elif path and path.suffix.lower() == ".zst":
            options: dict[int, int] = {zstd.CompressionParameter.checksum_flag: 1}
            packed = stack.enter_context(zstd.ZstdFile(stream, "w", options=options))
            stream = cast("BinaryIO", packed)
        yield stream
        stream.flush()


def write_table(
    stream: BinaryIO, kind: Format, header: Sequence[str], rows: Rows, types: Sequence[Any] = ()
) -> None:
    """Write the rows as they come. ``types`` are for Parquet, which needs them ahead."""
    if kind is Format.PARQUET:
        parquet.write_rows(stream, header, types, rows)
        return
    if kind is Format.XLSX:
        _write_sheet(stream, chain([header], rows))
        return
    if kind is Format.JSONL:
        lines: Iterable[str] = (_json_line(header, row) for row in rows)
    else:
        lines = map(_tsv_line if kind is Format.TSV else _csv_line, chain([header], rows))
    if kind is Format.CSV and stream is not getattr(sys.__stdout__, "buffer", None):
        stream.write("\ufeff".encode())  # Without the mark, Excel garbles Chinese.
    for line in lines:
        stream.write(line.encode())


def _texts(row: Sequence[Any]) -> list[str]:
    return [c if type(c) is str else str(c) if type(c) is Score else as_text(c) for c in row]


def _tsv_line(row: Sequence[Any]) -> str:
    texts = _texts(row)
    if any(map("".join(texts).__contains__, '"\t\r\n')):  # Quicker than asking of each cell.
        texts = ['"' + t.replace('"', '""') + '"' if _NEEDS_QUOTES.search(t) else t for t in texts]
    return "\t".join(texts) + "\n"


def _csv_line(row: Sequence[Any]) -> str:
    line = io.StringIO()
    csv.writer(line).writerow(
        ["'" + t if _FORMULA.match(t) and not is_number(t) else t for t in _texts(row)]
    )
    return line.getvalue()


def _json_line(header: Sequence[str], row: Sequence[Any]) -> str:
    record = {name: cell for name, cell in zip(header, row, strict=True) if cell is not ABSENT}
    return _LINE_BREAK.sub(lambda mark: f"\\u{ord(mark[0]):04x}", as_json(record)) + "\n"


def _close_quietly(file: IO[str]) -> None:
    """Close a scratch file. On a full disk, Python would report it at exit, below our own error."""
    with suppress(OSError):
        file.close()


def _write_sheet(stream: BinaryIO, rows: Rows) -> None:
    import xlsxwriter

    with tempfile.TemporaryDirectory() as scratch, ExitStack() as stack:
        book = xlsxwriter.Workbook(
            stream, {"constant_memory": True, "tmpdir": scratch, "use_zip64": True}
        )
        sheet = book.add_worksheet()
        stack.callback(_close_quietly, sheet.row_data_fh)
        dates = {kind: book.add_format({"num_format": f}) for kind, f in _DATE_FORMATS.items()}
        for y, row in enumerate(rows):
            for x, cell in enumerate(row):
                if type(cell) in dates:
                    sheet.write_datetime(y, x, cell, dates[type(cell)])
                elif isinstance(cell, int | float) and abs(cell) < 1e15:  # Sheets keep 15 digits.
                    sheet.write(y, x, cell)
                elif (text := as_text(cell)).startswith("<r>"):
                    # As one string, xlsxwriter would take it for markup of its own.
                    sheet.write_rich_string(y, x, text[0], text[1], text[2:])
                elif text:
                    sheet.write_string(y, x, text)
        try:
            book.close()
        except xlsxwriter.exceptions.FileCreateError as error:
            raise QmError(f"cannot write the workbook: {error}") from error
