"""What the owner of a FAQ should change, as far as labelled queries and the FAQ itself show."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from qmkit.evaluation import plots
from qmkit.evaluation.duplicates import find_duplicates
from qmkit.evaluation.sample import WORST_KEPT
from qmkit.evaluation.search import estimates
from qmkit.files.rows import as_label, as_text
from qmkit.progress import Progress
from qmkit.scoring.estimates import Figures
from qmkit.search.threshold import above_false_answers, fewest_trials, given

if TYPE_CHECKING:
    from qmkit.search.index import Index
    from qmkit.search.trials import Trial

_FALSE_ANSWERS = 0.01, 0.02, 0.05, 0.1, 0.2


class Entry(NamedTuple):
    """One wording of an entry. The name and the answer are empty if the FAQ has none."""

    name: str
    question: str
    answer: str


class Failure(NamedTuple):
    """A query that did not get its answer, or got one that it should not."""

    query: str
    times: int
    """How often the file has it."""
    expected: Entry | None
    found: Entry | None
    """The first hit, match or not."""
    score: float
    rank: int | None
    """Where the expected entry stands among the hits, from 1."""
    expected_score: float
    """Its score there, or 0 if it is no hit."""


class Confusion(NamedTuple):
    """Two answers whose queries find each other. The first one's queries do so more often."""

    entries: tuple[Entry, Entry]
    counts: tuple[int, int]
    example: Failure


class Listing[T](NamedTuple):
    """The worst few, and counts of all that there are and of those that are left out."""

    shown: list[T]
    total: int
    rest: int


class Choice(NamedTuple):
    """The threshold for a share of false answers, unless there are too few queries to tell."""

    false_answers: float
    fewest_queries: int
    threshold: float | None = None
    figures: Figures | None = None


def _listing[T](items: Sequence[T]) -> Listing[T]:
    return Listing(list(items[:WORST_KEPT]), len(items), len(items[WORST_KEPT:]))


class FaqResults:
    """The results of one search for labelled queries. The rest is worked out from those.

    Attributes:
        index: What was searched.
        figures: What ``Index.evaluate`` returns.
    """

    def __init__(self, index: Index, trial: Trial, top_k: int) -> None:
        self.index, self._trial, self._top_k = index, trial, top_k
        self._results = trial.results(top_k)
        self.figures: dict[str, Any] = trial.figures(index.fitted, self._results, top_k)
        scores = self._results.scores
        self._best, self._is_first = scores[:, 0], self._results.right[:, 0]
        self._expected_scores = (scores * self._results.right).max(axis=1)
        self._covered = trial.expected >= 0
        self._offered = scores >= index.fitted.lowest_offered(scores[:, :1])

    def failures(self) -> dict[str, Listing[Failure]]:
        """Return the failed queries by kind. No query is of two kinds."""
        right, own = self._results.right, self._expected_scores
        answered = self._best >= self.index.threshold
        unanswered, suggested = self._covered & ~answered, (right & self._offered).any(axis=1)
        return {
            "wrong": self._worst(self._covered & answered & ~self._is_first, -self._best),
            "uncovered": self._worst(~self._covered & answered, -self._best),
            "suggested": self._worst(unanswered & suggested, own),
            # Among those whose entry is no hit at all, the worst comes nearest to a wrong answer.
            "missed": self._worst(unanswered & ~suggested, np.where(own > 0, own, -self._best)),
        }

    def _worst(self, failed: NDArray[np.bool_], order: NDArray[np.float64]) -> Listing[Failure]:
        # A query that the file repeats is shown once, so that it does not crowd out the others.
        repeats = defaultdict(list)
        for at in _sorted(failed, order):
            repeats[self._trial.queries[at], self._trial.expected[at]].append(at)
        shown = [self._failure(own[0], len(own)) for own in list(repeats.values())[:WORST_KEPT]]
        total = int(failed.sum())
        return Listing(shown, total, total - sum(each.times for each in shown))

    def _failure(self, at: int, times: int = 1) -> Failure:
        position, right = int(self._results.found.positions[at, 0]), self._results.right[at]
        return Failure(
            self._trial.queries[at],
            times,
            self._of_class(int(self._trial.expected[at])) if self._covered[at] else None,
            self._of_wording(position) if position >= 0 else None,
            float(self._best[at]),
            int(right.argmax()) + 1 if right.any() else None,
            float(self._expected_scores[at]),
        )

    def confusions(self) -> Listing[Confusion]:
        """Return the pairs of answers that are taken for each other, the commonest first.

        A first hit that is too weak to be shown misleads nobody, and does not count.
        """
        expected = self._trial.expected.tolist()
        found = self._classes[self._results.found.positions[:, 0]].tolist()
        queries = defaultdict(list)
        for at in _sorted(self._covered & ~self._is_first & self._offered[:, 0], -self._best):
            queries[frozenset((expected[at], found[at]))].append(at)

        def confusion(both: list[int]) -> Confusion:
            sides = [
                [at for at in both if expected[at] == own[both[0]]] for own in (expected, found)
            ]
            more, fewer = sorted(sides, key=len, reverse=True)
            entries = self._of_class(expected[more[0]]), self._of_class(found[more[0]])
            return Confusion(entries, (len(more), len(fewer)), self._failure(more[0]))

        shown, total, rest = _listing(sorted(queries.values(), key=len, reverse=True))
        return Listing(list(map(confusion, shown)), total, rest)

    def duplicates(self, progress: Progress) -> Listing[tuple[Entry, Entry, float]]:
        """Return the entries that ask the same and are answered differently, with their score."""
        shown, total, rest = _listing(find_duplicates(self.index.answers, progress))
        pairs = [(self._of_wording(a), self._of_wording(b), score) for a, b, score in shown]
        return Listing(pairs, total, rest)

    def curves(self) -> dict[str, list[tuple[float, float]]]:
        """Return false answers and recall, for each figure of false answers that is defined."""
        if not self._covered.any():
            return {}
        right = np.where(self._is_first, self._best, -1)[self._covered]
        wrong = {
            "false_answers": self._trial.withheld_scores,
            "uncovered_answered": self._best[~self._covered],
        }
        return {name: plots.trade_off(own, right) for name, own in wrong.items() if len(own)}

    def choices(self) -> Iterable[Choice]:
        """Yield the thresholds for the usual shares of false answers."""
        scores = self._trial.withheld_scores
        for share in _FALSE_ANSWERS:
            if len(scores) < (fewest := fewest_trials(share)):
                yield Choice(share, fewest)
                continue
            threshold = given(above_false_answers(scores, share))
            figures = self._trial.figures(threshold, self._results, self._top_k)
            yield Choice(share, fewest, threshold.value, estimates(figures))

    @cached_property
    def _classes(self) -> NDArray[np.int64]:
        """The class of each wording."""
        return self._trial.of_row[self.index.faq.owners]

    def _of_class(self, row: int) -> Entry:
        """Return a class by its first wording. It has none if its question was left blank."""
        own = np.flatnonzero(self._classes == row)
        return self._of_wording(int(own[0])) if len(own) else self._entry(row, "")

    def _of_wording(self, position: int) -> Entry:
        return self._entry(self.index.faq.owners[position], self.index.faq.wordings[position])

    @cached_property
    def _naming_columns(self) -> list[int]:
        """An entry is named as the queries' labels name it, or else by its id or its answer."""
        faq, column = self.index.faq, self.figures["column"]
        labels = faq.names.index(column) if column else None
        # Labels that are the entries' questions would only repeat the wording beside the name.
        if labels is not None and as_label(faq.rows[faq.owners[0]][labels]) == faq.wordings[0]:
            labels = None
        return [at for at in (labels, faq.id_column, faq.answer_column) if at is not None]

    def _entry(self, row: int, question: str) -> Entry:
        faq, cells = self.index.faq, self.index.faq.rows[row]
        name = next(filter(None, (as_label(cells[at]) for at in self._naming_columns)), "")
        answer = "" if faq.answer_column is None else as_text(cells[faq.answer_column])
        return Entry(name, question, answer)


def _sorted(chosen: NDArray[np.bool_], keys: NDArray[np.float64]) -> list[int]:
    """Return the chosen positions, lowest key first. Equals keep their order."""
    order = np.argsort(keys, kind="stable")
    return list(map(int, order[chosen[order]]))
