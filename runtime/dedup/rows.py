"""The rows to de-duplicate, and those of an earlier output, from a file or from Python."""

import os
from collections.abc import Hashable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from qmkit.errors import InputError
from qmkit.files import names
from qmkit.files.asked import QuestionFile, is_column_name, open_questions
from qmkit.files.columns import look_up
from qmkit.files.frames import is_empty, is_table, plain, table_of, without_gaps
from qmkit.files.rows import as_label
from qmkit.files.table import split_columns
from qmkit.scoring.checks import checked_text

Source = str | os.PathLike[str] | Any
"""A file's path, or a table."""


class Rows(NamedTuple):
    """Questions, each with the value within which it may be grouped."""

    questions: list[str]
    scopes: list[Hashable]


class Earlier(NamedTuple):
    """The rows of earlier outputs."""

    rows: Rows
    groups: list[int]
    is_representative: list[bool]


def read_rows(file: QuestionFile, within: str | None) -> Rows:
    """Return a table's questions, and their cells in the column ``within``."""
    if len(file.chosen) > 1:
        raise InputError("--columns takes one column here, that of the questions")
    questions = [question for _, question in file]
    if within is None:
        return Rows(questions, [""] * len(questions))
    return Rows(questions, list(_column(file, within, "--within")))


def rows_of(questions: Any, columns: str | None, within: str | Iterable[Any] | None) -> Rows:
    """Return the same for a table or a list. ``within`` may also hold a value for each row."""
    if is_table(questions) and is_empty(questions):
        rows = Rows([], [])
    elif is_table(questions):
        with _open(questions, columns) as file:
            rows = read_rows(file, within if isinstance(within, str) else None)
    elif columns is not None or isinstance(within, str):
        raise InputError(
            "a list of questions has no columns; pass a table, or the values as within"
        )
    else:
        texts = [questions] if isinstance(questions, str) else without_gaps(questions)
        texts = [checked_text(f"questions[{at}]", text) for at, text in enumerate(texts)]
        rows = Rows(texts, [""] * len(texts))
    if within is None or isinstance(within, str):
        return rows
    scopes: list[Hashable] = [as_label(plain(value)) for value in within]
    if len(scopes) != len(rows.questions):
        raise InputError(f"within has {len(scopes):,} values for {len(rows.questions):,} questions")
    return Rows(rows.questions, scopes)


def read_earlier(sources: Iterable[Source], column: str | None, within: str | None) -> Earlier:
    """Read earlier outputs. Their questions are in ``column``, if they have one of that name."""
    found = Earlier(Rows([], []), [], [])
    for source in sources:
        with _open(source, None, column) as file:
            name = source if isinstance(source, str | os.PathLike) else "against"
            titles = set(map(names.fold, file.names))
            if "group" not in titles:
                raise InputError(f"{name} has no column 'group'; name an output of qm-dedup")
            if within is not None and names.fold(within) not in titles:
                raise InputError(f"{name} has no column {within!r}, which --within names")
            rows = read_rows(file, within)
            for row, cell in enumerate(_column(file, "group", "--against"), 1):
                if not (cell.isascii() and cell.isdecimal() and len(cell) < 19):
                    raise InputError(f"{name}: row {row} has {cell[:20]!r} for its group's number")
                found.groups.append(int(cell))
            marks = ["0"] * len(file)
            if "representative" in titles:
                marks = list(_column(file, "representative", "--against"))
            found.is_representative.extend(mark.lower() in ("1", "true") for mark in marks)
            found.rows.questions.extend(rows.questions)
            found.rows.scopes.extend(rows.scopes)
    return found


@contextmanager
def _open(source: Source, columns: str | None, likely: str | None = None) -> Iterator[QuestionFile]:
    if isinstance(source, str | os.PathLike):
        with open_questions(
            Path(source).expanduser(), columns, likely=likely, others=["group"]
        ) as file:
            yield file
    elif is_table(source):
        yield QuestionFile(
            table_of(source, is_column_name, lists=True), split_columns(columns), likely
        )
    else:
        raise InputError("against is an earlier output: a file's path, or a table with 'group'")


def _column(file: QuestionFile, name: str, flag: str) -> Iterator[str]:
    try:
        at = look_up(name, file.names)
    except InputError as error:
        raise InputError(str(error).replace("--columns", flag)) from error
    return (as_label(cells[at]) for cells, _ in file)
