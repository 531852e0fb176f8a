"""Asking questions whose answers are known, with those answers present and withheld."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from qmkit.errors import InputError
from qmkit.files.columns import look_up
from qmkit.files.faq import Faq
from qmkit.files.rows import as_label
from qmkit.linking import components
from qmkit.progress import Progress, no_progress
from qmkit.scoring.checks import checked_text
from qmkit.scoring.estimates import as_plain, share
from qmkit.search.answers import Answers, Withheld
from qmkit.search.catalogue import Questions
from qmkit.search.keywords import Positions
from qmkit.search.threshold import Threshold, above_false_answers, fewest_trials
from qmkit.text.spelling import fold

Labelled = Iterable[tuple[str, Any]]

_TRIALS = {False: 2000, True: 300}
"""How many of a FAQ's wordings are tried, without a cross-encoder and with one."""
_MARGIN = 0.7
"""Real queries lie nearer to a FAQ than its own wordings do, so those are allowed less."""
_AT_ONCE = {False: 2000, True: 50}


def _wrong_scores(
    answers: Answers, asked: Questions, which: Positions, withheld: Withheld, progress: Progress
) -> NDArray[np.float64]:
    """Return each query's best score when nothing that it may find is right."""
    size, parts = _AT_ONCE[answers.catalogue.models.reranks], []
    with progress(len(which), "Withholding answers") as advance:
        for start in range(0, len(which), size):
            parts.append(
                answers.best(asked, which[start : start + size], 1, withheld).scores()[:, 0]
            )
            advance(len(parts[-1]))
    return np.concatenate(parts)


def fit_to_faq(answers: Answers, false_answers: float, progress: Progress) -> Threshold:
    """Fit a threshold to the FAQ's own wordings.

    Entries that were written to differ say little about real queries, so the matcher's threshold
    for pairs is the least that it can be.
    """
    models, own = answers.catalogue.models, answers.catalogue.own
    aim = _MARGIN * false_answers
    count = max(_TRIALS[models.reranks], fewest_trials(aim))
    which = np.random.default_rng(0).permutation(len(own.texts))[:count]
    withheld = Withheld(answers.of_wording, answers.of_wording)
    value = above_false_answers(_wrong_scores(answers, own, which, withheld, progress), aim)
    least = round(models.matcher.threshold, 6)
    return Threshold(max(value, least), "faq", false_answers, len(which))


class Trial:
    """A user's queries, each with the answer that it should find, if any."""

    def __init__(self, answers: Answers, faq: Faq, queries: Labelled, column: str | None) -> None:
        self._answers = answers
        texts, labels = [], []
        for at, item in enumerate(queries):
            if isinstance(item, str) or len(item) != 2:
                raise InputError(f"queries[{at}] is not a query and its entry; pass 2-tuples")
            texts.append(checked_text(f"queries[{at}]", item[0]))
            labels.append(as_label(item[1]))
        if not texts:
            raise InputError("there are no queries; give some, each with its entry or none")
        self._column, of_label, of_row = _classes(faq, set(labels) - {""}, column)
        expected = np.array([of_label.get(label, -1) for label in labels], np.int64)
        self._withheld = Withheld(expected, of_row[faq.owners])
        self._unknown = sum(bool(label) and label not in of_label for label in labels)
        folded = list(map(fold, texts))
        texts = list(map(answers.boilerplate.remove, folded))
        encoded = answers.catalogue.models.encode(texts, no_progress, rounded=False)
        self._asked = Questions.of(texts, encoded.vectors, folded)
        self._which = np.flatnonzero((self._asked.spellings != 0) & ~encoded.foreign)
        if not len(self._which):
            raise InputError("every query is empty or outside the model's languages")

    def _wrong_scores(self) -> NDArray[np.float64]:
        return _wrong_scores(self._answers, self._asked, self._which, self._withheld, no_progress)

    def fit(self, false_answers: float) -> Threshold:
        """Return the lowest threshold that keeps false answers to this share."""
        if len(self._which) < (least := fewest_trials(false_answers)):
            raise InputError(
                f"it takes {least:,} queries to vouch for {100 * false_answers:g}% false answers, "
                f"and there are {len(self._which):,}; add more"
            )
        value = above_false_answers(self._wrong_scores(), false_answers)
        return Threshold(value, "queries", false_answers, len(self._which))

    def figures(self, threshold: float, top_k: int) -> dict[str, Any]:
        """Return the counts, and each share with its interval."""
        expected, of_wording = self._withheld
        covered = self._which[expected[self._which] >= 0]
        found = self._answers.best(self._asked, covered, top_k)
        right = (of_wording[found.positions] == expected[covered, None]) & (found.positions >= 0)
        answered = found.scores()[:, 0] >= threshold
        false = self._wrong_scores() >= threshold
        outcomes = {
            "first_hit": right[:, 0],
            "recall_at_k": right.any(axis=1),
            "recall": right[:, 0] & answered,
            "wrong_answers": ~right[:, 0] & answered,
            "false_answers": false,
            "uncovered_answered": false[expected[self._which] < 0],
        }
        return {
            "queries": len(self._which),
            "covered": len(covered),
            **as_plain({name: share(int(own.sum()), len(own)) for name, own in outcomes.items()}),
            "threshold": threshold,
            "top_k": top_k,
            "column": self._column,
            "not_in_faq": self._unknown,
            "unread": len(expected) - len(self._which),
        }


def _classes(
    faq: Faq, labels: set[str], column: str | None
) -> tuple[str | None, dict[str, int], Positions]:
    """Return the column that labels name, and the class of each of its cells and of each row.

    Rows are of one class if they share an answer or that cell.
    """
    if not labels:
        return None, {}, np.array(faq.answers, np.int64)
    columns = range(len(faq.names)) if column is None else [look_up(column, faq.names)]
    held = {at: len(labels.intersection(as_label(row[at]) for row in faq.rows)) for at in columns}
    best = [at for at in held if held[at] == max(held.values())]
    at = faq.id_column if faq.id_column in best and faq.id_column is not None else best[0]
    if not held[at]:
        raise InputError(
            f"no entry of the FAQ has {min(labels)[:40]!r} or any other of the queries' labels; "
            "label each query with its entry's id, question or answer"
        )
    cells = [as_label(row[at]) for row in faq.rows]
    first = {cell: row for row, cell in reversed(list(enumerate(cells))) if cell}
    roots = components(
        (row, faq.answers[row], first.get(cell, row)) for row, cell in enumerate(cells)
    )
    of_row = np.array([roots[row] for row in range(len(cells))], np.int64)
    return faq.names[at], {cell: roots[row] for cell, row in first.items()}, of_row
