"""Reading a table with one question to a row: queries, or questions to de-duplicate."""

import re
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from statistics import median
from typing import Any

from qmkit.errors import InputError
from qmkit.files import names
from qmkit.files.columns import NoPairsError, are_categories, asks, look_up
from qmkit.files.pairs import read_question
from qmkit.files.roles import Role, Survey, is_familiar
from qmkit.files.rows import filled_width, longest_cell, padded
from qmkit.files.table import Table, open_table, split_columns

_QUERY = re.compile("(?:user)?query|userquestion|(?:用户|客户)(?:问题?|提问)")
_TITLE = re.compile("title|subject|(?:问题)?(?:标题|主题)")
_BODY = re.compile("text|body|content|description|message|文本|(?:问题)?(?:内容|正文|描述)")
"""These hold the question only where no title does."""


def is_column_name(name: str) -> bool:
    """Tell whether a cell marks its row as the header of questions or of a FAQ."""
    folded = names.fold(name)
    return is_familiar(name) or bool(_TITLE.fullmatch(folded) or _BODY.fullmatch(folded))


def find_question(survey: Survey, *, answered: bool = False) -> int:
    """Return the column of questions, by its name or else by its content.

    Where they are ``answered``, the first of two texts is the question if it is the shorter.
    """

    def named(pattern: re.Pattern[str]) -> list[int]:
        return [at for at in texts if pattern.fullmatch(names.fold(survey.titles[at]))]

    def ask(at: int) -> bool:
        return 2 * sum(map(asks, values[at])) > len(values[at])

    values, texts = survey.values, sorted(survey.having(Role.STANDARD, Role.QUESTION, Role.TEXT))
    familiar = [at for at in survey.having(Role.QUESTION) if at not in named(_BODY)]
    standard = survey.having(Role.STANDARD)
    found = (standard or familiar) if answered else (named(_QUERY) or familiar or standard)
    found = found or named(_TITLE) or named(_BODY)
    found = found or [at for at in texts if not are_categories(values[at])] or texts
    if len(survey.titles) == 1:
        return 0
    if not found:
        raise NoPairsError("found no column of questions; name it with --columns")
    if len(found) > 1 and not any(at in familiar + standard for at in found):
        found = list(filter(ask, found)) or found
        lengths = [median(map(len, values[at] or [""])) for at in found]
        found = found[:1] if answered and len(found) == 2 and lengths[0] < lengths[1] else found
    if len(found) > 1 and not (answered and found[0] in familiar + standard):
        raise InputError(
            f"columns {survey.listed(found)} could each hold the questions; name one with --columns"
        )
    return found[0]


class QuestionFile:
    """A table that has been checked to its end. Iterating yields each row's cells and question.

    Attributes:
        survey: What its columns hold.
        chosen: The column of questions, and any others that ``--columns`` named.
        names: The column names, made up if the file has none.
        types: Their Arrow types, where the file has any.
        longest_cell: The length of the longest cell.
    """

    def __init__(self, table: Table, wanted: Sequence[str], likely: str | None = None) -> None:
        """Take the ``likely`` column for the questions, if it is there and none is wanted."""
        self._table = table
        self.survey = Survey(table.header, table.sample)
        titles = table.titles(self.survey.titles)
        wanted = wanted or [name for name in titles if name == likely][:1]
        self.chosen = [look_up(name, titles) for name in wanted] or [find_question(self.survey)]
        self._length = self.longest_cell = used = 0
        for row in table:
            table.check_width(row)
            read_question(row, self.chosen[0])
            self._length += 1
            used = max(used, filled_width(row.cells))
            self.longest_cell = max(self.longest_cell, longest_cell(row))
        self.names = table.name_columns(used, {self.chosen[0]: "question"})
        self.types = list(map(table.types.get, self.names))

    def describe(self) -> str:
        """Say in one line how the file was read."""
        column = f" in {self.names[self.chosen[0]]!r}" * (len(self.names) > 1)
        return "; ".join([f"{len(self):,} questions{column}", *self._table.notes])

    def __len__(self) -> int:
        return self._length

    def __iter__(self) -> Iterator[tuple[list[Any], str]]:
        width, column = len(self.names), self.chosen[0]
        return ((padded(row, width), read_question(row, column)) for row in self._table)


def open_questions(
    path: Path,
    columns: str | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
    *,
    likely: str | None = None,
    others: Sequence[str | None] = (),
) -> AbstractContextManager[QuestionFile]:
    """Open a plain list of questions, or a table of any format. ``-`` is standard input.

    The names of ``others`` that are wanted from the file help to find its header.

    Raises:
        InputError: The file cannot be read, or can be read in more than one way.
    """
    wanted = split_columns(columns)
    asked = {
        names.fold(name)
        for name in filter(None, [*wanted, likely, *others])
        if not name.strip().isdigit()
    }
    return open_table(
        path,
        lambda table: QuestionFile(table, wanted, likely),
        wanted=wanted,
        is_name=lambda name: is_column_name(name) or names.fold(name) in asked,
        encoding=encoding,
        sheet=sheet,
        lists=True,
    )
