"""Which columns of a training file to read, or why that cannot be told."""

import re
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from qmkit.errors import InputError
from qmkit.files import names
from qmkit.files.columns import (
    Columns,
    NoPairsError,
    are_categories,
    are_texts,
    choose_columns,
    look_up,
)
from qmkit.files.labels import parse_label
from qmkit.files.roles import Role, Survey, is_familiar
from qmkit.files.rows import SAMPLE_ROWS
from qmkit.files.table import Table

KEY_MARK = "key="
"""In ``--columns``, this marks the column that says which group a row belongs to."""

NO_LABELS = (
    "the pairs have no labels; add a label column, name it with --columns A,B,LABEL, "
    "or use --groups if every row holds wordings of one question; a FAQ needs several wordings "
    "for an answer"
)
_SEPARATOR = re.compile(r"[,;]\S|##|\|\|")
_LEADS = Role.STANDARD, Role.QUESTION
_MATCHES = Role.VARIANT, Role.POSITIVE


class Layout(NamedTuple):
    """Positions, from 0, of the columns of a file without labels."""

    wordings: list[int]
    """The standard question comes first."""
    key: int | None
    negatives: list[int]


def find_labelled(table: Table, wanted: Sequence[str], groups: bool) -> Columns | None:
    """Return the columns of a table of labelled pairs, or None if it is something else."""
    survey = Survey(table.header, table.sample)
    if wanted:
        if len(wanted) != 3 or any(name.startswith(KEY_MARK) for name in wanted):
            return None
        third = survey.roles[look_up(wanted[2], table.titles(survey.titles))]
        if third is Role.LABEL or not (groups or third in (*_MATCHES, Role.NEGATIVE)):
            return choose_columns(table.header, table.sample, wanted)
        return None
    wordings = survey.having(*_LEADS, *_MATCHES, Role.NEGATIVE)
    if _says_match(survey, wordings):
        # Beside such names, a column of 0 and 1 could as well say which rows are in use.
        labels = [at for at in survey.having(Role.LABEL) if names.names_label(survey.titles[at])]
        labelled = len(wordings) == 2 and len(labels) == 1
        return Columns(min(wordings), max(wordings), labels[0]) if labelled else None
    with suppress(InputError):
        found = choose_columns(table.header, table.sample, wanted)
        roles = {survey.roles[found.first], survey.roles[found.second]}
        labelled = found.label is not None and survey.roles[found.label] is not Role.KEY
        if labelled and not roles & {Role.KEY, Role.ANSWER}:
            return found
    return None


def find_layout(table: Table, survey: Survey, wanted: Sequence[str], groups: bool) -> Layout:
    """Settle the columns from ``--columns``, else their names, else their content."""
    if table.keys and not (
        wanted or any(map(is_familiar, table.keys)) or are_categories(survey.titles)
    ):
        raise InputError(
            "the JSON has questions as its keys; write a record for each, as in "
            '{"question": …, "variants": […]}'
        )
    layout = _asked(table, survey, wanted) if wanted else _found(survey)
    wordings, key, negatives = layout
    for at in survey.having(Role.LABEL):
        of_pairs = len(wordings) > 1 or (key not in (at, None) and _is_binary(survey, at))
        if of_pairs and at != key and _may_hold_non_matches(survey, at, bool(wanted)):
            fix = "rename it" if wanted else "name the wordings with --groups --columns A,B,…"
            raise InputError(
                f"column {survey.listed([at])} could hold labels; use --columns A,B,LABEL, "
                f"or if it does not, {fix}"
            )
    if negatives and (key is not None or len(wordings) < 2):
        raise InputError("negatives need a question and a match; name all three with --columns")
    named_key = key is not None and bool(wanted or survey.titles[key])
    if groups or named_key or _says_match(survey, wordings + negatives):
        return layout
    if key is not None:
        raise InputError(
            f"there are no labels; use --groups if column {key + 1} says which rows mean the same"
        )
    if len(wordings) == 1:
        raise no_groups(survey, wordings[0], "use --groups if each cell holds a whole group")
    raise InputError(NO_LABELS)


def no_groups(
    survey: Survey, wording: int, fix: str = "add a header with a column of variants"
) -> NoPairsError:
    """Return the error for a table that is only a list of questions."""
    return NoPairsError(
        "there are no labels and no groups; add a second question and a label, "
        f"{fix}, or name the column that says which rows mean the same with "
        f"--columns {KEY_MARK}COLUMN,{survey.name(wording)}"
    )


def _says_match(survey: Survey, columns: list[int]) -> bool:
    """Tell whether the names are those of one question and of what does or does not match it."""
    roles = [survey.roles[at] for at in columns]
    leads = sum(role not in (*_MATCHES, Role.NEGATIVE) for role in roles)
    return len(roles) > leads and (
        Role.NEGATIVE in roles or (leads == 1 and Role.TEXT not in roles)
    )


def _asked(table: Table, survey: Survey, wanted: Sequence[str]) -> Layout:
    chosen = [look_up(name.removeprefix(KEY_MARK), table.titles(survey.titles)) for name in wanted]
    marked = [at for at, name in zip(chosen, wanted, strict=True) if name.startswith(KEY_MARK)]
    keys = marked or [at for at in chosen if _cannot_be_wordings(survey, at)]
    negatives = [at for at in chosen if survey.roles[at] is Role.NEGATIVE]
    wordings = [at for at in chosen if at not in keys + negatives]
    if len(set(chosen)) < len(chosen) or len(keys) > 1 or not wordings:
        raise InputError(
            f"--columns takes different columns: A,B,LABEL, wordings A,B,…, or {KEY_MARK}GROUP,A"
        )
    if keys and not marked:
        if len(wordings) > 1:
            raise InputError(
                f"column {survey.listed(keys)} does not hold wordings; drop it from --columns, "
                f"or write {KEY_MARK}{survey.name(keys[0])} if it says which rows mean the same"
            )
        _check_key(survey, keys, wordings)
    return Layout(wordings, keys[0] if keys else None, negatives)


def _found(survey: Survey) -> Layout:
    keys = survey.having(Role.KEY)
    wordings = survey.having(*_LEADS, *_MATCHES)
    if not (wordings if keys else len(wordings) > 1 and survey.having(*_LEADS)):
        # Familiar names do not make a layout, so other text columns must be part of it.
        leads = survey.having(*_LEADS, Role.TEXT)
        wordings = leads + survey.having(*_MATCHES)
        unfamiliar = any(survey.titles[at] for at in survey.having(Role.TEXT))
        if unfamiliar and len(leads) > 1 and len(wordings) > 2:
            raise InputError(
                f"columns {survey.listed(wordings)} could all be questions; name them with "
                "--columns A,B,LABEL, or with --groups --columns A,B,… if they mean the same"
            )
    if not wordings:
        raise NoPairsError("found no column of questions; name the columns with --columns")
    if len(wordings) > 1 and not any(survey.titles):
        _check_separator(survey.values[wordings[0]])
    unnamed = [at for at in survey.having(Role.CLASS) if not survey.titles[at]]
    if len(wordings) == 1:
        labels = [at for at in survey.having(Role.LABEL) if _may_be_key(survey, at)]
        keys = keys + [at for at in labels if not (keys and _is_binary(survey, at))] or unnamed
    elif unnamed:
        raise InputError(
            f"there are no labels that are 0 or 1, and column {unnamed[0] + 1} could be a grade, "
            "a category or a wording; name the wordings with --groups --columns A,B,…"
        )
    elif survey.having(*_LEADS, Role.TEXT):
        keys = []  # The standard question says what a group is; a key beside it may be broader.
    if keys:
        _check_key(survey, keys, wordings)
    return Layout(wordings, keys[0] if keys else None, survey.having(Role.NEGATIVE))


def _check_separator(first: list[str]) -> None:
    """Refuse rows that seem to have been split at the wrong mark, given their first cells."""
    if 2 * sum(bool(_SEPARATOR.search(cell)) for cell in first) > max(len(first), 2):
        raise InputError(
            "there are no labels, and it is unclear what separates the wordings; "
            "add a header, or put tabs between them"
        )


def _check_key(survey: Survey, keys: list[int], wordings: list[int]) -> None:
    """Refuse a key that is in doubt. An id and a name of the same groups are as good as one."""
    fix = f"--columns {KEY_MARK}{survey.name(keys[0])},{survey.name(wordings[0])}"
    values = [survey.values[at] for at in keys]
    if len({len(set(zip(*values, strict=False))), *(len(set(v)) for v in values)}) > 1:
        raise InputError(
            f"columns {survey.listed(keys)} could each say which rows mean the same; "
            f"name one, as in {fix}"
        )
    if survey.roles[keys[0]] is Role.LABEL and _is_binary(survey, keys[0]):
        raise NoPairsError(
            f"column {survey.listed(keys[:1])} holds labels, but there is one question to a row; "
            f"add the second, or use {fix} if the values name groups"
        )


def _cannot_be_wordings(survey: Survey, at: int) -> bool:
    values = survey.values[at][:SAMPLE_ROWS]
    named = survey.roles[at] in (Role.KEY, Role.LABEL, Role.OTHER)
    return bool(values) and (named or not are_texts(values))


def _may_be_key(survey: Survey, at: int) -> bool:
    title = survey.titles[at]
    return bool(survey.values[at]) and (not title or names.names_label(title))


def _is_binary(survey: Survey, at: int) -> bool:
    return None not in map(parse_label, survey.values[at])


def _may_hold_non_matches(survey: Survey, at: int, passed_over: bool) -> bool:
    """Judge a column of labels. ``--columns`` overrules all but the plainest evidence."""
    labels = set(map(parse_label, survey.values[at]))
    if passed_over:
        return 0 in labels and names.names_label(survey.titles[at])
    return bool(labels - {1})
