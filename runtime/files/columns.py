"""Finding a table's header, and which columns hold the questions and the label."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from itertools import combinations, pairwise, takewhile
from typing import NamedTuple

from qmkit.errors import InputError
from qmkit.files import names
from qmkit.files.labels import parse_label
from qmkit.files.rows import MAX_TITLE_ROWS, is_number
from qmkit.text.language import count_words

# Numbers, dates, ids, links and addresses.
_CODE = re.compile(r"[\d\s:/.,+TZ-]+|(?=.*[\d@/])[A-Za-z\d_:/.@#%&=+-]+|https?://\S+")
_NAME = re.compile(r"[^\W\d][\w.#-]{0,29}(?: \w{1,12})?")

Sample = Sequence[Sequence[str]]


class NoPairsError(InputError):
    """The table does not have two columns of questions."""


class Columns(NamedTuple):
    """Positions, from 0, of the columns that make a pair."""

    first: int
    second: int
    label: int | None
    label_is_guess: bool = False
    """The label column has a name that we do not know, and was chosen for its content."""


def find_header(
    sample: Sample, wanted: Sequence[str], is_name: Callable[[str], bool]
) -> int | None:
    """Return the position of the header among the first rows, if there is one."""
    asked = {names.fold(name) for name in wanted if not name.strip().isdigit()}
    for position, row in enumerate(sample[:MAX_TITLE_ROWS]):
        named = [at for at, c in enumerate(row) if is_name(c) or names.fold(c) in asked]
        if len(named) >= 2 and not any(_may_be_pair(above, named) for above in sample[:position]):
            return position
    # With names we do not know, only rows too sparse for the table can be a title.
    first = _count_sparse_rows(sample)
    if first < min(len(sample), MAX_TITLE_ROWS) and _is_header(sample[first], sample[first + 1 :]):
        return first
    return None


def find_list_header(
    sample: Sample, lines: Sequence[int], is_name: Callable[[str], bool]
) -> int | None:
    """Return the same for one column, where a name among the questions is only a short one.

    So a title is one line, or is set off by a blank line, and asks nothing.
    """
    for position, row in enumerate(sample[:MAX_TITLE_ROWS]):
        if is_name(row[0]):
            set_off = position < 2 or lines[position] - lines[position - 1] > 1
            return position if set_off else None
        if asks(row[0]):
            break
    return None


def asks(cell: str) -> bool:
    """Tell whether a text ends as a question does."""
    return cell.rstrip().endswith(("?", "？", "吗", "呢"))


def count_title_rows(sample: Sample, lines: Sequence[int]) -> int:
    """Count the sparse rows that a blank line sets off from a table with no header."""
    count = _count_sparse_rows(sample)
    gaps = [after - before > 1 for before, after in pairwise(lines)]
    # In a double-spaced file, a blank line means nothing.
    return count if count and gaps[count - 1 : count + 1] in ([True], [True, False]) else 0


def _count_sparse_rows(sample: Sample) -> int:
    """Count the rows at the top that are too short or too empty to belong to the table."""
    width = usual_width(sample)

    def is_sparse(row: Sequence[str]) -> bool:
        return len(row) < width or sum(bool(cell.strip()) for cell in row) < 2

    return len(list(takewhile(is_sparse, sample[:MAX_TITLE_ROWS])))


def usual_width(table: Sample) -> int:
    """Return the number of cells that most rows have; of equally many, the first row's."""
    return Counter(map(len, table)).most_common(1)[0][0]


def _may_be_pair(row: Sequence[str], questions: list[int]) -> bool:
    texts = [row[at] for at in questions if at < len(row) and row[at].strip()]
    return len(texts) >= 2 and any(_is_sentence(c) or parse_label(c) is not None for c in row)


def _is_header(row: Sequence[str], body: Sample) -> bool:
    """Judge a first row that does not name two questions in any way we know."""
    cells = [cell.strip() for cell in row if cell.strip()]
    if any(is_number(cell) for cell in cells):
        return cells == [str(n) for n in range(len(cells))]  # pandas numbers unnamed columns.
    for position, cell in enumerate(row):
        # "Y" and "duplicate" are values as well as names: values, if they follow a question.
        if names.names_label(cell) and not (parse_label(cell) and any(map(_is_sentence, cells))):
            return True
        if names.names_one_side(cell) and any(map(_is_sentence, _values(body, position))):
            return not any(map(_is_sentence, cells))
    if not all(_NAME.fullmatch(cell) and not _is_sentence(cell) for cell in cells):
        return False
    if any(names.names_twins(*twins) for twins in combinations(cells, 2)):
        return True
    for position, cell in enumerate(row):
        below = _values(body, position)
        if below and cell.strip() and _mostly(map(_is_value, below)):
            return parse_label(cell) is None
    return any("_" in c or names.names_other(c) or names.names_question(c) for c in cells) and (
        _mostly(any(map(_is_sentence, below)) for below in body)
    )


def choose_columns(header: Sequence[str] | None, body: Sample, wanted: Sequence[str]) -> Columns:
    """Settle the columns from ``--columns``, else their names, else their content."""
    titles = list(header) if header else [""] * usual_width(body)
    if wanted:
        chosen = [look_up(name, titles) for name in wanted]
        if len(set(chosen)) != len(chosen) or len(chosen) not in (2, 3):
            raise InputError("--columns takes two or three different columns: A,B or A,B,LABEL")
        return Columns(chosen[0], chosen[1], chosen[2] if len(chosen) == 3 else None)
    values = [_values(body, position) for position in range(len(titles))]
    first, second = _question_columns(titles, values)
    others = [position for position in range(len(titles)) if position not in (first, second)]
    labels = [p for p in others if names.names_label(titles[p])] or [
        p for p in others if not names.names_other(titles[p]) and are_labels(values[p])
    ]
    if len(labels) > 1:  # In a very short file, row numbers look like labels.
        labels = [p for p in labels if titles[p] or p > 0 or not _counts_up(values[p])]
    if len(labels) != 1:
        return Columns(first, second, None)
    title = titles[labels[0]]
    return Columns(first, second, labels[0], bool(title) and not names.names_label(title))


def _question_columns(titles: list[str], values: list[list[str]]) -> list[int]:
    named = [p for p, title in enumerate(titles) if names.names_question(title)]
    sides = [p for p in named if names.names_one_side(titles[p])]
    for found in sides, named:
        texts = [p for p in found if not values[p] or not all(map(_is_value, values[p]))]
        if len(texts) == 2 or len(found) == 2 == len(titles):
            return _in_named_order(texts if len(texts) == 2 else found, titles)
    if len(sides) == 1 == len(named):
        raise NoPairsError(
            f"column {titles[sides[0]]!r} has no partner; add it, or name two with --columns A,B"
        )
    texts = [
        p
        for p, title in enumerate(titles)
        if not (names.names_other(title) or names.names_label(title)) and are_texts(values[p])
    ]
    if len(texts) > 2:
        texts = [p for p in texts if p in named or not are_categories(values[p])] or texts
    elif len(titles) > 2:
        texts = [p for p in texts if not (_repeat(values[p]) and are_categories(values[p]))]
    if len(titles) == 2 and len(texts) == 1 and not values[1 - texts[0]]:
        texts = [0, 1]  # The other question is blank in every row seen so far.
    if len(texts) == 2:
        return _in_named_order(texts, titles)
    listed = ", ".join(repr(titles[p]) if titles[p] else str(p + 1) for p in texts[:8])
    if len(texts) > 2:
        raise InputError(f"columns {listed} could all be questions; name two with --columns A,B")
    raise NoPairsError(
        "found no two columns of questions; separate them with tabs or commas, "
        "or name them with --columns A,B"
    )


def _in_named_order(pair: list[int], titles: list[str]) -> list[int]:
    """Put ``question1`` before ``question2``: an imported cross-encoder minds the order."""
    return pair[::-1] if names.names_twins(titles[pair[1]], titles[pair[0]]) else pair


def look_up(name: str, titles: list[str]) -> int:
    """Return the position of a column that ``--columns`` gives by name or number."""
    found = names.find(name, titles)
    if len(found) == 1:
        return found[0]
    if not found and name.strip().isdecimal() and 1 <= int(name) <= len(titles):
        return int(name) - 1
    known = f"one of {titles[:20]} or " if any(titles) else ""
    raise NoPairsError(
        f"--columns: {name!r} is not the name of one column; "
        f"use {known}a number from 1 to {len(titles)}"
    )


def _values(body: Sample, position: int) -> list[str]:
    return [cell for row in body if position < len(row) and (cell := row[position].strip())]


def _is_value(cell: str) -> bool:
    return is_number(cell) or parse_label(cell) is not None


def _is_sentence(cell: str) -> bool:
    chinese, other = count_words(cell)
    return chinese > 4 or other > 2 or asks(cell)


def are_texts(values: list[str]) -> bool:
    """Tell whether a column holds words, and not numbers, labels or codes."""
    return bool(values) and _mostly(not (_is_value(c) or _CODE.fullmatch(c[:200])) for c in values)


def _repeat(values: list[str]) -> bool:
    return len(values) >= 10 and 2 * len(set(values)) <= len(values)


def are_categories(values: list[str]) -> bool:
    """Tell whether a column's texts are mostly too short to be questions."""
    return 4 * sum(map(_is_sentence, values)) < len(values)


def _counts_up(values: list[str]) -> bool:
    return any(values == [str(start + n) for n in range(len(values))] for start in (0, 1))


def are_labels(values: list[str]) -> bool:
    """Tell whether a column mostly holds labels, and does not number the rows."""
    if not values or (len(values) > 2 and _counts_up(values)):
        return False
    return _mostly(parse_label(cell) is not None for cell in values)


def _mostly(findings: Iterable[bool]) -> bool:
    return sum(1 if finding else -1 for finding in findings) >= 0
