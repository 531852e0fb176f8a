"""A program's own table as rows: a pandas or polars table, or a dict of columns.

Neither library is imported. Both have ``columns``, and give a column by its name.
"""

from collections.abc import Callable, Iterable, Mapping, Sized
from typing import Any

from qmkit.errors import InputError
from qmkit.files.records import check_value
from qmkit.files.rows import Row
from qmkit.files.table import Table


def is_table(value: Any) -> bool:
    """Tell a table from a list of rows, as iterating over a table yields its names or columns."""
    if hasattr(type(value), "collect"):
        raise InputError("this table is lazy; pass the result of its collect()")
    return isinstance(value, Mapping) or hasattr(type(value), "columns")


def is_column(value: Any) -> bool:
    """Tell whether a dict's value could be a column."""
    return isinstance(value, Sized) and not isinstance(value, str | bytes)


def is_missing(cell: Any) -> bool:
    """Tell None, NaN, and pandas' NA and NaT."""
    is_nan = isinstance(cell, float) and cell != cell
    return cell is None or is_nan or type(cell).__name__ in ("NAType", "NaTType")


def plain(cell: Any) -> Any:
    """Return a cell as a file's reader would give it."""
    cell = cell.tolist() if hasattr(cell, "tolist") else cell  # From numpy.
    return None if is_missing(cell) else list(cell) if isinstance(cell, tuple) else cell


def without_gaps(questions: Iterable[Any]) -> Iterable[Any]:
    """Return a column with its missing values as empty questions, and anything else as it is."""
    if not hasattr(questions, "to_list"):
        return questions
    return ["" if is_missing(cell) else cell for cell in questions.to_list()]


def columns_of(frame: Any) -> dict[str, list[Any]]:
    """Return a table's columns by name.

    Raises:
        InputError: They differ in length, or two have one name.
    """
    names = list(frame if isinstance(frame, Mapping) else frame.columns)
    if len(set(map(str, names))) < len(names):
        raise InputError("two columns of the table have one name; rename one")
    columns = {}
    for name in names:
        if not is_column(column := frame[name]):
            raise InputError(f"{name!r} is not a column; a dict of columns holds a list for each")
        cells = column.values() if isinstance(column, Mapping) else column  # pandas' to_dict().
        columns[str(name)] = list(
            map(plain, cells.to_list() if hasattr(cells, "to_list") else cells)
        )
    if len(set(map(len, columns.values()))) > 1:
        raise InputError("the table's columns differ in length; give each a value for every row")
    return columns


def is_empty(frame: Any) -> bool:
    """Tell whether a table has no rows."""
    return (
        not any(map(len, frame.values()))
        if isinstance(frame, Mapping)
        else not len(frame.columns) or not len(frame)
    )


def table_of(frame: Any, is_name: Callable[[str], bool], *, lists: bool = False) -> Table:
    """Return a table that is read as a file's is. An error's line is the row's number."""
    columns = columns_of(frame)
    rows = [
        Row(line, list(cells)) for line, cells in enumerate(zip(*columns.values(), strict=True), 1)
    ]
    for row in rows:
        check_value(row.line, row.cells)
    return Table(lambda: iter(rows), dict.fromkeys(columns), (), is_name, lists)
