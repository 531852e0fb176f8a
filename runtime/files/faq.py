"""Reading a FAQ: its rows, their wordings, and which rows share an answer."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from msgspec import Struct

from qmkit.errors import InputError
from qmkit.files import names
from qmkit.files.asked import find_question, is_column_name
from qmkit.files.columns import NoPairsError, are_categories, asks, look_up
from qmkit.files.frames import is_column, is_table, plain, table_of, without_gaps
from qmkit.files.records import check_value
from qmkit.files.roles import Role, Survey
from qmkit.files.rows import ABSENT, Row, as_text, cell_text, filled_width, longest_cell, padded
from qmkit.files.table import Table, open_table, split_columns
from qmkit.files.wordings import Splitter, read_wordings

Entries = Iterable[str | Sequence[Any] | Mapping[str, Any]] | Mapping[str, Any]
"""Questions, (question, answer) tuples, records, a table, or one mapping to answers."""

_IDS = "id", "faqid", "key", "编号", "序号"


class Faq(Struct, frozen=True):
    """A FAQ as an index stores it. Positions count from 0."""

    names: list[str]
    rows: list[tuple[Any, ...]]
    answers: list[int]
    """For each row, the first row with the same answer."""
    wordings: list[str]
    owners: list[int]
    """For each wording, the row that a hit on it shows."""
    answer_column: int | None
    id_column: int | None

    def __post_init__(self) -> None:
        columns = [at for at in (self.answer_column, self.id_column) if at is not None]
        if not (
            len(self.owners) == len(self.wordings) > 0
            and len(self.answers) == len(self.rows)
            and all(0 <= at < len(self.rows) for at in self.answers + self.owners)
            and all(len(row) == len(self.names) for row in self.rows)
            and all(0 <= at < len(self.names) for at in columns)
        ):
            raise ValueError("its rows, wordings and columns do not fit together")


class _Columns(NamedTuple):
    question: int
    answer: int | None
    variants: list[int]
    key: int | None
    """An intent, or else an id."""


def read_faq(
    path: Path, columns: str | None = None, encoding: str | None = None, sheet: str | None = None
) -> tuple[Faq, list[str]]:
    """Return the FAQ in a file of any format, and notes on how it was read.

    Raises:
        InputError: The file cannot be read, or can be read in more than one way.
    """
    wanted = split_columns(columns)
    with open_table(
        path,
        lambda table: interpret_faq(table, wanted),
        wanted=wanted,
        is_name=is_column_name,
        encoding=encoding,
        sheet=sheet,
        lists=True,
    ) as found:
        return found


def faq_of(entries: Entries, columns: str | None = None) -> tuple[Faq, list[str]]:
    """Return the same for a program's own entries. An error's line is the entry's number."""
    keys: dict[str, None] = {}
    rows = []
    if is_table(entries) and not _maps_to_answers(entries, columns):
        return interpret_faq(table_of(entries, is_column_name, lists=True), split_columns(columns))
    for line, entry in enumerate(
        entries.items() if isinstance(entries, Mapping) else without_gaps(entries), 1
    ):
        record = [entry] if isinstance(entry, str) else entry
        if isinstance(record, Sequence) and len(record) in (1, 2):
            record = dict(zip(("question", "answer"), record, strict=False))
        if not isinstance(record, Mapping) or not all(isinstance(key, str) for key in record):
            raise InputError(f"entry {line} is not a question, a (question, answer) or a dict")
        record = {key: plain(cell) for key, cell in record.items()}
        check_value(line, record)
        keys.update(dict.fromkeys(record))
        rows.append(Row(line, [record.get(key) for key in keys]))
    table = Table(lambda: iter(rows), keys, (), is_column_name, lists=True)
    return interpret_faq(table, split_columns(columns))


def _maps_to_answers(entries: Any, columns: str | None) -> bool:
    """Tell a dict from question to answer from a dict of columns.

    Answers may be lists too. Then only the names can tell, as those of columns ask nothing.
    """
    if not isinstance(entries, Mapping) or columns:
        return False
    if not (entries and all(map(is_column, entries.values()))):
        return True
    titles = list(map(str, entries))
    are_named = any(map(is_column_name, titles))
    return not are_named and (any(map(asks, titles)) or len(set(map(len, entries.values()))) > 1)


def interpret_faq(table: Table, wanted: Sequence[str]) -> tuple[Faq, list[str]]:
    """Return the FAQ in an open table, given any columns that the user named, and the notes."""
    rows = [row for row in table if row.cells != table.header]
    if len(rows) == 1 and table.keys and not (wanted or any(map(is_column_name, table.keys))):
        return faq_of(dict(zip(table.keys, rows[0].cells, strict=True)))
    for row in rows:
        longest_cell(row)
    survey = Survey(list(table.keys or table.header), ([*map(as_text, row.cells)] for row in rows))
    columns = _choose(survey, table.titles(survey.titles), wanted)
    roles = {columns.question: "question"}
    roles |= {} if columns.answer is None else {columns.answer: "answer"}
    titles = table.name_columns(max((filled_width(row.cells) for row in rows), default=0), roles)
    for row in rows:
        # A row may stop early or run on where what varies is the number of variants.
        edge = range(*sorted((len(row.cells), len(table.header))))
        if not (edge and all(at in columns.variants for at in edge)):
            table.check_width(row)
    wordings = list(_wordings(rows, survey, columns))
    if not wordings:
        raise NoPairsError("found no questions; write one to a row, under the name 'question'")
    texts, origins = zip(*wordings, strict=True)
    answers, shown = _share_answers(rows, columns, bool(table.keys))
    ids = _id_columns(titles)
    faq = Faq(
        titles,
        [tuple(map(_plain, padded(row, len(titles)))) for row in rows],
        answers,
        list(texts),
        [shown[at] for at in origins],
        columns.answer,
        ids[0] if ids else columns.key,
    )
    table.notes[:0] = _notes(faq, columns, unused=len(rows) - len(set(origins)))
    return faq, table.notes


def _choose(survey: Survey, titles: list[str], wanted: Sequence[str]) -> _Columns:
    asked = [look_up(name, titles) if name.strip() else None for name in wanted]
    if asked and (asked[0] is None or len(set(asked)) < len(asked)):
        raise InputError("--columns takes different columns: QUESTION[,ANSWER[,VARIANT…]]")
    question = asked[0] if asked and asked[0] is not None else find_question(survey, answered=True)

    def others(*roles: Role) -> list[int]:
        return [at for at in survey.having(*roles) if at != question and at not in asked]

    answers = others(Role.ANSWER)
    variants = others(Role.STANDARD, Role.QUESTION, Role.VARIANT, Role.POSITIVE)
    if not answers:  # Beside a question, "text" or the one other long text is its answer.
        texts = [at for at in variants if names.fold(titles[at]) in ("text", "文本")]
        texts += [at for at in others(Role.TEXT) if not are_categories(survey.values[at])]
        answers = texts if len(texts) == 1 else []
    answer = asked[1] if len(asked) > 1 else next(iter(answers), None)
    variants = [at for at in asked[2:] if at is not None] or [v for v in variants if v != answer]
    keys = others(Role.KEY) + _id_columns(titles)
    return _Columns(question, answer, variants, next(iter(keys), None))


def _id_columns(titles: list[str]) -> list[int]:
    return [at for at, title in enumerate(titles) if names.fold(title) in _IDS]


def _wordings(rows: list[Row], survey: Survey, columns: _Columns) -> Iterator[tuple[str, int]]:
    """Yield each wording with the position of its row."""
    # Where variants have a column each, a line break in one of them only wraps it.
    filled = [at for at in columns.variants if survey.values[at]]
    shared = filled[0] if len(filled) == 1 and survey.roles[filled[0]] is Role.VARIANT else None
    splitter = Splitter([] if shared is None else survey.values[shared])
    for number, row in enumerate(rows):
        texts = read_wordings(row, columns.question)
        standard = "".join(texts[:1])
        for at in filled:
            texts += splitter.split(row, at, standard) if at == shared else read_wordings(row, at)
        yield from ((text, number) for text in dict.fromkeys(texts))


def _share_answers(rows: list[Row], columns: _Columns, keyed: bool) -> tuple[list[int], list[int]]:
    """Return for each row the first with its answer, and the row to show for it.

    A row with no answer takes that of the first with its key or else its question. With neither
    of those, as under merged cells, it continues the row above.
    """
    cells = [
        [cell_text(row, at).strip() for at in (columns.answer, columns.key, columns.question)]
        for row in rows
    ]
    first: dict[tuple[int, str], int] = {}
    for number in sorted(range(len(rows)), key=lambda number: not cells[number][0]):
        for kind, text in enumerate(cells[number]):
            first.setdefault((kind, text), number)
    lenders = {} if columns.answer is None else _lenders(rows, cells, columns)
    answers: list[int] = []
    shown: list[int] = []
    for number, own in enumerate(cells):
        if not any(own):
            continues = number > 0 and not keyed
            answers.append(answers[-1] if continues else number)
            shown.append(shown[-1] if continues else number)
            continue
        head = next(first[kind, text] for kind, text in enumerate(own) if text)
        answer = cells[head := lenders.get(number, head)][0]
        answers.append(first[0, answer] if answer else head)
        shown.append(head if answer and not own[0] else number)
    return answers, shown


def _lenders(rows: list[Row], cells: list[list[str]], columns: _Columns) -> dict[int, int]:
    """Return for rows with no answer the row to take it from, where the first could be wrong.

    Tenants may use the same keys. So it is the latest above that agrees in all other columns, or
    else the latest above.
    """
    if all(answer for answer, *_ in cells):
        return {}
    read = {columns.question, columns.answer, *columns.variants}
    others = [at for at in range(max(len(row.cells) for row in rows)) if at not in read]
    latest: dict[tuple[object, ...], int] = {}
    lenders = {}
    for number, (answer, *links) in enumerate(cells):
        context = [cell_text(rows[number], at).strip() for at in others]
        keys = [(*link, *rest) for link in enumerate(links) if link[1] for rest in (context, ())]
        if answer:
            latest.update(dict.fromkeys(keys, number))
        elif found := [latest[key] for key in keys[:2] if key in latest]:
            lenders[number] = found[0]
    return lenders


def _notes(faq: Faq, columns: _Columns, unused: int) -> Iterator[str]:
    asked = ", ".join(repr(faq.names[at]) for at in (columns.question, *columns.variants[:3]))
    told = "" if columns.answer is None else f" in {faq.names[columns.answer]!r}"
    answers = len({faq.answers[at] for at in faq.owners})
    yield f"{len(faq.wordings):,} wordings in {asked}, for {answers:,} answers{told}"
    if unused:
        yield f"{unused:,} of the rows had no question"
    at = columns.answer
    if at is not None and (
        blank := sum(faq.rows[row][at] in ("", None) for row in set(faq.owners))
    ):
        yield f"{blank:,} of the rows had no answer"


def _plain(cell: Any) -> Any:
    """Return a cell as JSON can hold it."""
    if not isinstance(cell, str | int | float | list | dict):
        return None if cell is ABSENT or cell is None else as_text(cell)
    return cell
