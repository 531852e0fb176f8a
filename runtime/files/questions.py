"""Reading questions that come without pairs: a plain list, or the question columns of a table."""

from pathlib import Path

from qmkit.files.columns import NoPairsError
from qmkit.files.roles import Role, Survey, is_familiar
from qmkit.files.rows import longest_cell
from qmkit.files.table import Table, open_table
from qmkit.files.wordings import read_wordings

_ASKED = Role.STANDARD, Role.QUESTION, Role.VARIANT, Role.POSITIVE, Role.NEGATIVE


def read_questions(path: Path, encoding: str | None = None) -> tuple[list[str], list[str]]:
    """Return every question of a file, and notes on how it was read.

    Raises:
        InputError: The file cannot be read, or holds no questions.
    """
    with open_table(path, _interpret, is_name=is_familiar, encoding=encoding, lists=True) as found:
        return found


def _interpret(table: Table) -> tuple[list[str], list[str]]:
    survey = Survey(table.header, table.sample)
    columns = sorted(survey.having(*_ASKED) or survey.having(Role.TEXT))
    questions = []
    for row in table:
        longest_cell(row)
        if row.cells != table.header:
            table.check_width(row)
            questions += [text for at in columns for text in read_wordings(row, at)]
    if not questions:
        raise NoPairsError("found no questions; write one to a line, or name a column 'question'")
    source = f" in {survey.listed(columns)}" * (len(survey.titles) > 1)
    table.notes.insert(0, f"{len(questions):,} questions{source}")
    return questions, table.notes
