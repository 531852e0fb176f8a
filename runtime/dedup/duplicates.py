"""``deduplicate``: grouping the questions that mean the same."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from qmkit.dedup.linking import Questions
from qmkit.dedup.rows import Earlier, Rows, Source, read_earlier, rows_of
from qmkit.dedup.threshold import rule_for
from qmkit.errors import InputError
from qmkit.progress import Progress, no_progress
from qmkit.scoring.matcher import Matcher
from qmkit.search.models import Models
from qmkit.search.threshold import given
from qmkit.text.boilerplate import Boilerplate
from qmkit.text.spelling import fold, key

Integers = NDArray[np.int64]


class Groups(NamedTuple):
    """Each array has an entry for each question."""

    group: Integers
    """From 1, or after the earlier groups, in the order in which the groups first appear."""
    representative: Integers
    """The position of the question that stands for its group; -1 if that is an earlier one."""
    threshold: float
    """As given, or else the lowest default. With ``within``, that of the largest part."""
    cut: int
    """How many distinct questions were cut to the model's length."""
    foreign: int
    """How many are outside its languages, and so were grouped only with their copies."""
    score: NDArray[np.float64]
    """Against its group's representative. NaN for an empty question."""


def deduplicate(
    matcher: Matcher,
    questions: Iterable[str] | Any,
    *,
    retriever: Matcher | None = None,
    threshold: float | None = None,
    columns: str | None = None,
    within: str | Iterable[Any] | None = None,
    against: Source | Sequence[Source] | None = None,
) -> Groups:
    """Group the questions that mean the same. An empty one is a group of its own.

    Args:
        matcher: The model that scores pairs.
        questions: The texts; or a pandas or polars table, or a dict of columns.
        retriever: As for ``Index.build``.
        threshold: The lowest average score between two groups that join. By default it follows
            from the matcher's, and rises with the number of questions.
        columns: A table's column of questions, where its name does not tell.
        within: A table's column, or a value for each question. Only equal values are grouped.
        against: An earlier output, or a list of them: a file, or a table with a ``group`` column.
            A question that joins one of its groups gets that group's number.

    Raises:
        InputError: A question is not valid text, or a column cannot be found.
    """
    rows = rows_of(questions, columns, within)
    sources = [] if against is None else against if isinstance(against, list | tuple) else [against]
    if sources and not isinstance(within, str | None):
        raise InputError("with against, within must name a column that both tables have")
    earlier = read_earlier(sources, columns, within if isinstance(within, str) else None)
    return group_rows(Models(matcher, retriever), rows, earlier, threshold)


def group_rows(
    models: Models,
    new: Rows,
    earlier: Earlier,
    threshold: float | None,
    progress: Progress = no_progress,
) -> Groups:
    """Group new rows with each other and with the earlier ones, which come first below."""
    if threshold is not None:
        threshold = given(threshold).value
    old, scopes = len(earlier.groups), earlier.rows.scopes + new.scopes
    folded = list(map(fold, earlier.rows.questions + new.questions))
    texts = list(map(Boilerplate(folded).remove, folded))
    first: dict[tuple[Hashable, str] | int, int] = {}
    copy_of = np.array(
        [
            first.setdefault((scopes[at], key(text)) if text else at, at)
            for at, text in enumerate(texts)
        ],
        np.int64,
    )
    distinct: dict[Hashable, list[int]] = defaultdict(list)
    for name, at in first.items():
        if isinstance(name, tuple):
            distinct[name[0]].append(at)

    # Where there is one question, or no new one, nothing is left to compare.
    touched = set(new.scopes)
    compared = [own for scope, own in distinct.items() if len(own) > 1 and scope in touched]
    chosen, scores, cut, foreign = np.arange(len(texts)), np.ones(len(texts)), 0, 0
    if compared:
        encoded = models.encode(
            [texts[at] for own in compared for at in own], progress, rounded=False
        )
        cut, foreign, end = encoded.cut, int(encoded.foreign.sum()), 0
        copies = np.bincount(copy_of)
        stands = np.bincount(copy_of[:old], earlier.is_representative, len(texts)) > 0
        with progress(len(encoded.vectors), "Comparing") as advance:
            for own in compared:
                part = slice(end, end := end + len(own))
                readable, vectors = ~encoded.foreign[part], encoded.vectors[part]
                if len(rows := np.array(own)[readable]) > 1:
                    vectors = vectors if readable.all() else vectors[readable]
                    found = Questions(models, [texts[at] for at in rows], vectors, threshold)
                    groups = [earlier.groups[at] for at in rows[rows < old]]
                    heads, scores[rows] = found.representatives(
                        copies[rows], groups, stands[rows], advance
                    )
                    chosen[rows] = rows[heads]
    heads, scores = chosen[copy_of[old:]], scores[copy_of[old:]]
    scores[[not text for text in texts[old:]]] = np.nan
    numbers, last = dict(enumerate(earlier.groups)), max(earlier.groups, default=0)
    numbered = [numbers.setdefault(at, last + len(numbers) - old + 1) for at in heads.tolist()]
    if threshold is None:
        size = max(map(len, distinct.values()), default=0)
        threshold = rule_for(models.matcher).threshold(models.matcher.threshold, size)
    return Groups(
        np.array(numbered, np.int64), np.maximum(heads - old, -1), threshold, cut, foreign, scores
    )
