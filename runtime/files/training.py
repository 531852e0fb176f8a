"""Reading a training file: labelled pairs, a FAQ, or groups of wordings that mean the same."""

from collections import Counter
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from qmkit.errors import InputError
from qmkit.files import names
from qmkit.files.asked import is_column_name
from qmkit.files.columns import asks, look_up
from qmkit.files.faq import Faq, interpret_faq
from qmkit.files.groups import GroupReader
from qmkit.files.labels import parse_label
from qmkit.files.layout import KEY_MARK, NO_LABELS, find_labelled, find_layout, no_groups
from qmkit.files.pairs import PairFile
from qmkit.files.roles import Role, Survey
from qmkit.files.rows import Row, as_text, cell_text, filled_width, longest_cell
from qmkit.files.table import Table, open_table, split_columns
from qmkit.files.wordings import is_empty


@dataclass(frozen=True, slots=True)
class TrainingFile:
    """What a training file holds: either pairs and their labels, or groups.

    Attributes:
        pairs: Labelled pairs, with their text as read, in the file's order.
        labels: Whether each pair is a match.
        groups: Wordings that mean the same, the standard question first.
        notes: How the file was read, and how many rows were left out.
        faq: The FAQ whose entries the groups are, if the file is one.
    """

    pairs: list[tuple[str, str]]
    labels: list[bool]
    groups: list[list[str]]
    notes: list[str]
    faq: Faq | None = None


def read_training(
    path: Path,
    *,
    groups: bool = False,
    columns: str | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
) -> TrainingFile:
    """Read a training file of any supported format and layout. ``-`` is standard input.

    ``groups`` vouches that a file without labels holds wordings that mean the same. It never
    overrules labels.

    Raises:
        InputError: The file cannot be read, or can be read in more than one way.
    """
    wanted = split_columns(columns)
    with open_table(
        path,
        partial(_interpret, wanted=wanted, groups=groups),
        wanted=[name.removeprefix(KEY_MARK) for name in wanted],
        is_name=is_column_name,
        encoding=encoding,
        sheet=sheet,
    ) as file:
        return file


def _interpret(table: Table, wanted: list[str], groups: bool) -> TrainingFile:
    if columns := find_labelled(table, wanted, groups):
        file = PairFile(table, columns)
        labelled = [(row.pair, bool(row.label)) for row in file if row.label is not None]
        if labelled or not len(file):
            kept = [(pair, label) for pair, label in labelled if not any(map(is_empty, pair))]
            table.notes[:] = [file.describe()]
            _note_left_out(table, len(file) - len(labelled), "a blank label")
            _note_left_out(table, len(labelled) - len(kept), "an empty question")
            return _from_pairs(kept, table.notes)
        if not groups:
            raise InputError(NO_LABELS)
    return _read_faq(table, wanted, groups) or _read_unlabelled(table, wanted, groups)


def _read_faq(table: Table, wanted: list[str], groups: bool) -> TrainingFile | None:
    """Return the entries that search finds in a table, or None if it may not be a FAQ."""
    survey = Survey(table.header, table.sample)
    answered = survey.having(Role.ANSWER)
    if wanted:
        if groups or len(wanted) < 2 or any(name.startswith(KEY_MARK) for name in wanted):
            return None
        if look_up(wanted[1], table.titles(survey.titles)) not in answered:
            return None
    if (groups and not answered) or _holds_non_matches(survey):
        return None
    notes = table.notes[:]
    try:
        found, table.notes[:] = interpret_faq(table, wanted)
    except InputError:
        if answered:
            raise
        return None
    if not (answered or _is_faq_by_content(found, survey)):
        table.notes[:] = notes
        return None
    entries: dict[int, list[str]] = {}
    for wording, row in zip(found.wordings, found.owners, strict=True):
        entries.setdefault(found.answers[row], []).append(wording)
    return TrainingFile([], [], list(entries.values()), table.notes, found)


def _holds_non_matches(survey: Survey) -> bool:
    """Tell whether a column says that some texts in a row do not belong together."""
    return bool(survey.having(Role.NEGATIVE)) or any(
        0 in map(parse_label, survey.values[at])
        for at in survey.having(Role.LABEL)
        if names.names_label(survey.titles[at]) or not survey.titles[at]
    )


def _is_faq_by_content(found: Faq, survey: Survey) -> bool:
    """Judge a table with no column named as an answer, which could also be unlabelled pairs."""
    if found.answer_column is None:
        # An id or a key must join rows. GroupReader takes a key beside a single wording, as it
        # leaves out the rows that a clustering marked with -1.
        joins = found.id_column is not None and len(set(found.answers)) < len(found.rows)
        if survey.having(Role.VARIANT) and survey.having(Role.STANDARD, Role.QUESTION):
            return joins
        return joins and len(survey.having(Role.QUESTION)) == 1 and not survey.having(Role.KEY)
    sizes = Counter(found.answers[row] for row in found.owners)
    shared = sum(size for size in sizes.values() if size > 1)
    answers = [as_text(found.rows[row][found.answer_column]) for row in sizes]
    least = 0 if any(survey.titles) else len(found.wordings) / 2
    return shared > least and 4 * sum(map(asks, answers)) < len(answers)


def _read_unlabelled(table: Table, wanted: list[str], groups: bool) -> TrainingFile:
    filled = [row for row in table if longest_cell(row)]
    # Files that were pasted together repeat their header.
    rows = [row for row in filled if row.cells != table.header and not _is_remark(row)]
    _note_left_out(table, len(filled) - len(rows), "a remark or the header again")
    cells = (list(map(as_text, row.cells)) for row in rows)
    survey = Survey(list(table.keys or table.header), cells)
    layout = find_layout(table, survey, wanted, groups)
    reader = GroupReader(table, rows, survey, layout)
    used = layout.wordings + layout.negatives
    source = f"column{'s' * (len(used) > 1)} {survey.listed(used)}"
    if layout.negatives:
        pairs = list(reader.triplets())
        table.notes.insert(0, f"{len(pairs):,} pairs from the triplets in {source}")
        file = _from_pairs(pairs, table.notes)
    else:
        found = reader.groups()
        several = sum(len(group) > 1 for group in found)
        if layout.key is not None:
            source += f", grouped by column {survey.listed([layout.key])}"
        # Without names to go by, a list of questions with a few commas would pass for groups.
        unnamed = layout.key is None and not (wanted or any(survey.titles))
        if (len(used) == 1 and not several) or (unnamed and 2 * several < len(found)):
            raise no_groups(survey, used[0])
        total = sum(map(len, found))
        table.notes.insert(0, f"{total:,} wordings in {len(found):,} groups, from {source}")
        file = TrainingFile([], [], found, table.notes)
    unread = set(survey.having(Role.STANDARD, Role.QUESTION, Role.TEXT)) - {*used, layout.key}
    if unread and not wanted:
        table.notes.append(f"did not read {survey.listed(sorted(unread))} (--columns can add it)")
    table.notes.extend(reader.notes())
    _note_left_out(
        table, reader.left_out, "an empty question" + " or no group" * (layout.key is not None)
    )
    return file


def _is_remark(row: Row) -> bool:
    """Tell a comment, which would pass for a question with no variants."""
    return filled_width(row.cells) == 1 and cell_text(row, 0).startswith("# ")


def _from_pairs(labelled: list[tuple[tuple[str, str], bool]], notes: list[str]) -> TrainingFile:
    pairs, labels = [pair for pair, _ in labelled], [label for _, label in labelled]
    if not all(labels):
        return TrainingFile(pairs, labels, [], notes)
    if pairs:
        notes.append("every pair is a match")
    return TrainingFile([], [], [list(pair) for pair in pairs], notes)


def _note_left_out(table: Table, count: int, reason: str) -> None:
    if count:
        table.notes.append(f"left out {count:,} of the rows, which had {reason}")
