"""Asking questions whose answers are known, with those answers present and withheld."""

from collections.abc import Iterable
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from qmkit.errors import InputError
from qmkit.files.columns import look_up
from qmkit.files.faq import Faq
from qmkit.files.rows import as_label
from qmkit.linking import components
from qmkit.model.seen import Seen
from qmkit.progress import Progress, no_progress
from qmkit.scoring.checks import checked_text
from qmkit.scoring.estimates import as_plain, share
from qmkit.search.answers import Answers, Withheld
from qmkit.search.catalogue import LogOdds, Questions, Ranked, joined
from qmkit.search.corpus import LabelledQueries
from qmkit.search.keywords import Positions
from qmkit.search.threshold import Threshold, above_false_answers, fewest_trials, from_wordings
from qmkit.text.spelling import fold

Labelled = Iterable[tuple[str, Any]]

_TRIALS = {False: 2000, True: 300}
"""How many of a FAQ's wordings are tried, without a cross-encoder and with one."""
_FEWEST_TRIALS = 750
_TRAINED_SHARE = 0.05
"""Training records only some of the pairs within a group."""
_DUPLICATE = 3.5
"""Two wordings with such log-odds as a pair mean the same."""
_AT_ONCE = {False: 2000, True: 50}


def _ask(
    answers: Answers,
    asked: Questions,
    which: Positions,
    top_k: int,
    withheld: Withheld | None,
    progress: Progress = no_progress,
) -> tuple[Ranked, LogOdds]:
    """Do as ``Answers.best``, a part at a time."""
    size, parts = _AT_ONCE[answers.catalogue.models.reranks], []
    with progress(len(which), "Withholding answers") as advance:
        for some in np.split(which, range(size, len(which), size)):
            parts.append(answers.best(asked, some, top_k, withheld))
            advance(len(some))
    return joined(found for found, _ in parts), np.concatenate([near for _, near in parts])


def fit_to_faq(answers: Answers, false_answers: float, progress: Progress) -> Threshold:
    """Fit a threshold to the FAQ's own wordings, each with its answer withheld."""
    corpus = answers.corpus
    # With few answers only the trials' median counts, and that takes fewer of them.
    count = min(_TRIALS[answers.catalogue.models.reranks], max(_FEWEST_TRIALS, 2 * answers.count))
    count = max(count, 2 * fewest_trials(false_answers))
    tried = np.random.default_rng(0).permutation(len(corpus.wordings))[:count]
    withheld = Withheld(corpus.answers[tried], corpus.answers)
    which = np.arange(len(tried))
    found, nearest = _ask(answers, answers.wordings(tried), which, 1, withheld, progress)
    # Once two answers share a meaning, each is found by all of the other's wordings.
    distinct = ~np.isin(withheld.of_query, withheld.of_query[nearest >= _DUPLICATE])
    log_odds, in_sample = found.log_odds[:, 0], _was_trained_on(answers)
    value = from_wordings(log_odds, nearest, distinct, answers.count, false_answers, in_sample)
    return Threshold(value, "faq", false_answers, len(tried))


def _was_trained_on(answers: Answers) -> bool:
    """Tell whether the retriever has learned that this FAQ's wordings belong together."""
    corpus, model = answers.corpus, answers.catalogue.models.retriever
    order = np.argsort(corpus.answers[: len(corpus.wordings)], kind="stable")
    together = np.flatnonzero(np.diff(corpus.answers[order]) == 0)[:_FEWEST_TRIALS]
    pairs = [(corpus.wordings[order[at]], corpus.wordings[order[at + 1]]) for at in together]
    trained, _ = Seen.read(model.folder).find(pairs, model.manifest.text.normalizer)
    return bool(trained.sum() > _TRAINED_SHARE * len(pairs))


def checked_queries(faq: Faq, queries: Labelled, column: str | None) -> LabelledQueries:
    """Return a user's queries, with the column that holds their labels.

    Without a ``column``, that is the one that holds the most of them.
    """
    checked = []
    for at, item in enumerate(queries):
        if isinstance(item, str) or len(item) != 2:
            raise InputError(f"queries[{at}] is not a query and its entry; pass 2-tuples")
        checked.append((checked_text(f"queries[{at}]", item[0]), as_label(item[1])))
    if not checked:
        raise InputError("there are no queries; give some, each with its entry or none")
    if not (labels := {label for _, label in checked} - {""}):
        return LabelledQueries(checked)
    columns = range(len(faq.names)) if column is None else [look_up(column, faq.names)]
    held = {at: len(labels.intersection(as_label(row[at]) for row in faq.rows)) for at in columns}
    best = [at for at in held if held[at] == max(held.values())]
    at = faq.id_column if faq.id_column in best and faq.id_column is not None else best[0]
    if not held[at]:
        raise InputError(
            f"no entry of the FAQ has {min(labels)[:40]!r} or any other of the queries' labels; "
            "label each query with its entry's id, question or answer"
        )
    return LabelledQueries(checked, faq.names[at])


class Results(NamedTuple):
    """What the queries that the model can read have found."""

    found: Ranked
    scores: NDArray[np.float64]
    right: NDArray[np.bool_]


class Trial:
    """A user's queries, each with the answer that it should find, if any.

    A query that has taught the ranking does not find itself, so every figure is out of sample.

    Attributes:
        queries: Those that the model can read.
        expected: For each of them the first row of its class, or -1 if it is uncovered.
        of_row: The same for each row of the FAQ.
    """

    def __init__(self, answers: Answers, faq: Faq, labelled: LabelledQueries) -> None:
        self._answers, self._labelled, corpus = answers, labelled, answers.corpus
        of_label, self.of_row = _classes(faq, labelled.column)
        labels = [label for _, label in labelled.queries]
        expected = np.array([of_label.get(label, -1) for label in labels], np.int64)
        self._unknown = sum(bool(label) and label not in of_label for label in labels)
        folded = [fold(text) for text, _ in labelled.queries]
        texts, read = corpus.prepare(folded)
        encoded = answers.catalogue.models.encode(read, no_progress, rounded=False)
        self._asked = answers.catalogue.questions(read, encoded.vectors, folded)._replace(
            texts=texts
        )
        self._which = np.flatnonzero((self._asked.spellings != 0) & ~encoded.foreign)
        if not len(self._which):
            raise InputError("every query is empty or outside the model's languages")
        self.queries = [labelled.queries[at][0] for at in self._which]
        self.expected = expected[self._which]
        self._without_answer = Withheld(expected, self.of_row[corpus.answers])
        taught = {text: at for at, text in enumerate(corpus.texts[corpus.first_query :])}
        of_text = [-1] * corpus.first_query + [
            taught[t] for t in corpus.texts[corpus.first_query :]
        ]
        of_query = np.array([taught.get(text, -1) for text in texts], np.int64)
        self._without_itself = Withheld(of_query, np.array(of_text), False) if taught else None

    def results(self, top_k: int) -> Results:
        """Search for the queries."""
        found, _ = _ask(self._answers, self._asked, self._which, top_k, self._without_itself)
        classes = self._without_answer.of_text[found.positions]
        right = (classes == self.expected[:, None]) & (found.positions >= 0)
        return Results(found, found.scores(), right)

    @cached_property
    def withheld_scores(self) -> NDArray[np.float64]:
        """Each query's best score when nothing that it may find is right."""
        found, _ = _ask(self._answers, self._asked, self._which, 1, self._without_answer)
        return found.scores()[:, 0]

    def fit(self, false_answers: float) -> Threshold:
        """Return the lowest threshold that keeps false answers to this share.

        Uncovered queries show that best. Where they are too few, the covered ones stand in.
        """
        if len(self._which) < (least := fewest_trials(false_answers)):
            raise InputError(
                f"it takes {least:,} queries to vouch for {100 * false_answers:g}% false answers, "
                f"and there are {len(self._which):,}; add more"
            )
        uncovered = self.expected < 0
        if uncovered.sum() < least:
            value = above_false_answers(self.withheld_scores, false_answers)
        else:
            _, scores, right = self.results(1)
            wrong = (scores * ~right)[:, 0]
            kinds = [own for own in (wrong[uncovered], wrong[~uncovered]) if len(own)]
            value = max(above_false_answers(own, false_answers) for own in kinds)
        return Threshold(value, "queries", false_answers, len(self._which))

    def figures(self, threshold: Threshold, results: Results, top_k: int) -> dict[str, Any]:
        """Return the counts, and each share with its interval."""
        _, scores, right = results
        covered, answered = self.expected >= 0, scores[:, 0] >= threshold.value
        offered = scores >= threshold.lowest_offered(scores[:, :1])
        outcomes = {
            "first_hit": right[covered, 0],
            "recall_at_k": right[covered].any(axis=1),
            "recall": (right[:, 0] & answered)[covered],
            "wrong_answers": (~right[:, 0] & answered)[covered],
            "false_answers": self.withheld_scores >= threshold.value,
            "uncovered_answered": answered[~covered],
            "recall_with_suggestions": (right & offered)[covered].any(axis=1),
            "uncovered_suggested": (offered[:, 0] & ~answered)[~covered],
        }
        return {
            "queries": len(self._which),
            "covered": int(covered.sum()),
            **as_plain({name: share(int(own.sum()), len(own)) for name, own in outcomes.items()}),
            "threshold": threshold.value,
            "top_k": top_k,
            "column": self._labelled.column,
            "not_in_faq": self._unknown,
            "unread": len(self._labelled.queries) - len(self._which),
        }


def _classes(faq: Faq, column: str | None) -> tuple[dict[str, int], Positions]:
    """Return the class of each cell of the labels' column, and of each row.

    Rows are of one class if they share an answer or that cell.
    """
    if column is None:
        return {}, np.array(faq.answers, np.int64)
    at = faq.names.index(column)
    cells = [as_label(row[at]) for row in faq.rows]
    first = {cell: row for row, cell in reversed(list(enumerate(cells))) if cell}
    roots = components(
        (row, faq.answers[row], first.get(cell, row)) for row, cell in enumerate(cells)
    )
    of_row = np.array([roots[row] for row in range(len(cells))], np.int64)
    return {cell: roots[row] for cell, row in first.items()}, of_row
