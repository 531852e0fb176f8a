"""Parquet, through pyarrow, which only those who use it need to install."""

import importlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice, zip_longest
from types import ModuleType
from typing import IO, Any, BinaryIO

from qmkit.errors import InputError, QmError
from qmkit.files.rows import ABSENT, Row, as_text

SIGNATURE = b"PAR1\x15"
"""The mark, and the first byte of a page's header: a text could start with the mark alone."""
_READ_ROWS, _WRITTEN_ROWS = 1024, 16_384


def import_pyarrow() -> ModuleType:
    """Return pyarrow, with its Parquet module loaded."""
    try:
        importlib.import_module("pyarrow.parquet")
    except ImportError as error:
        raise QmError("Parquet needs pyarrow; install qmkit with its [parquet] extra") from error
    return importlib.import_module("pyarrow")


@contextmanager
def _opened(stream: IO[bytes]) -> Iterator[Any]:
    arrow = import_pyarrow()
    try:
        yield arrow.parquet.ParquetFile(stream, buffer_size=1 << 20, pre_buffer=False)
    except (arrow.ArrowException, OSError, UnicodeError, OverflowError) as error:
        raise InputError(f"not a readable Parquet file ({error}); copy it again") from error


def read_types(stream: IO[bytes]) -> dict[str, Any]:
    """Return each column's type, under its name."""
    with _opened(stream) as file:
        types = {field.name: field.type for field in file.schema_arrow}
        if len(types) < len(file.schema_arrow):
            raise InputError("two columns have the same name; rename one")
    return types


def read_rows(stream: IO[bytes]) -> Iterator[Row]:
    """Yield every row, numbered from 1. Text that was stored as bytes is text."""
    number = 0
    with _opened(stream) as file:
        for batch in file.iter_batches(_READ_ROWS, use_threads=False):
            for cells in zip(*(column.to_pylist() for column in batch.columns), strict=True):
                yield Row(number := number + 1, list(map(_value, cells)))


def _value(cell: Any) -> Any:
    if isinstance(cell, bytes):
        try:
            return cell.decode()
        except UnicodeDecodeError:
            return cell
    return None if isinstance(cell, float) and cell != cell else cell  # pandas' missing value.


def write_rows(
    stream: BinaryIO, header: Sequence[str], types: Sequence[Any], rows: Iterable[Sequence[Any]]
) -> None:
    """Write a table. A column's type is Arrow's own, ``int`` or ``float``, or else text."""
    arrow = import_pyarrow()
    plain = {int: arrow.int64(), float: arrow.float64(), str: arrow.string(), None: arrow.string()}
    kinds = [kind for _, kind in zip_longest(header, types)]
    schema = arrow.schema(zip(header, (plain.get(kind, kind) for kind in kinds), strict=True))
    waiting = iter(rows)
    with arrow.parquet.ParquetWriter(stream, schema) as writer:
        while some := list(islice(waiting, _WRITTEN_ROWS)):
            columns = [
                [None if c is None or c is ABSENT else c if kind else as_text(c) for c in cells]
                for kind, cells in zip(kinds, zip(*some, strict=True), strict=True)
            ]
            writer.write_table(arrow.table(columns, schema))
