"""``Index``: a FAQ that can be searched, which every interface uses."""

import os
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from copy import copy
from pathlib import Path
from typing import Any, NamedTuple, overload

import numpy as np

from qmkit.errors import InputError
from qmkit.files.faq import Entries, Faq, faq_of, read_faq
from qmkit.files.frames import without_gaps
from qmkit.files.output import result_header
from qmkit.progress import Progress, no_progress
from qmkit.scoring.batches import in_windows
from qmkit.scoring.checks import checked_text
from qmkit.scoring.matcher import Matcher
from qmkit.search import reuse as reusing
from qmkit.search import trials
from qmkit.search.answers import Answers
from qmkit.search.corpus import Corpus, LabelledQueries
from qmkit.search.filters import Cache, Conditions, Filters, Where
from qmkit.search.limits import TOP_K, check_top_k
from qmkit.search.models import Models
from qmkit.search.stored import Saved, Stored, is_index, read_index, write_index
from qmkit.search.threshold import FALSE_ANSWERS, Threshold, check_share, given
from qmkit.text.spelling import fold

_HITS_AT_ONCE = 1 << 15
_SPARE_TEXTS = 100_000
"""The filters' indexes may hold twice the FAQ's wordings, and so many more texts."""
_OVERHEAD = 250
"""An index takes about the memory of so many texts besides its own."""


class Hit(NamedTuple):
    """An answer that a query found."""

    score: float
    match: bool
    """The score reaches the index's threshold."""
    row: int
    """The entry's position in the FAQ, from 0."""
    question: str
    """The wording that was found."""
    answer: Any
    """The entry's answer, if the FAQ has a column of them."""
    entry: dict[str, Any]

    @property
    def suggest(self) -> bool:
        """It is no match, but worth a "did you mean". As no field, it leaves unpacking alone."""
        return isinstance(self, Suggestion)


class Suggestion(Hit):
    """A hit whose ``suggest`` is true."""

    __slots__ = ()


class Searched(NamedTuple):
    """The results for one window of queries. An empty or foreign query has no hits."""

    queries: Sequence[str]
    hits: list[list[Hit]]
    cut: int
    foreign: int


class Index:
    """Finds the answers to questions. It never changes, and threads may share one.

    Attributes:
        faq: What it holds.
        answers: What it has learned of that.
        fitted: Its threshold, and where that came from.
        notes: What a person should know about how it was read and built.
    """

    def __init__(
        self,
        models: Models,
        faq: Faq,
        earlier: Saved | None = None,
        *,
        notes: Iterable[str] = (),
        threshold: float | Threshold | None = None,
        false_answers: float | None = None,
        labelled: LabelledQueries | None = None,
        rows: Sequence[int] | None = None,
        progress: Progress = no_progress,
    ) -> None:
        """Learn a FAQ.

        ``earlier`` lends its vectors and, unless there are other ``labelled`` queries, its own
        queries and threshold. ``rows`` number the entries, if they are part of a larger FAQ.
        """
        chosen = None if threshold is None else given(threshold)
        check_share(false_answers)
        self.faq, self.notes, self._rows = faq, list(notes), rows or range(len(faq.rows))
        self._models, self._keys = models, result_header(faq.names, [])
        self._filters, self._filtered = Filters(faq), _new_cache(faq)
        inherited = earlier.stored if earlier and labelled is None else None
        self._labelled = labelled or (inherited.labelled if inherited else LabelledQueries())
        corpus = Corpus.of(faq, self._labelled)
        if taught := len(corpus.texts) - corpus.first_query:
            self.notes.append(f"{taught:,} labelled queries teach the ranking")
        if lost := len(self._labelled.queries) - len(self._labelled.within(faq).queries):
            self.notes.append(f"{lost:,} labelled queries name no entry, and teach nothing")
        vectors = reusing.vectors_for(models, corpus.texts, earlier, self.notes, progress)
        self.answers = Answers(models, corpus, vectors)
        if inherited and not chosen:
            false_answers = false_answers or inherited.threshold.false_answers
            chosen = reusing.threshold_for(
                models, faq, corpus.texts, inherited, false_answers, self.notes
            )
        self.fitted: Threshold = chosen or self._fit(false_answers or FALSE_ANSWERS, progress)

    def _fit(self, false_answers: float, progress: Progress) -> Threshold:
        if (labelled := self._labelled.within(self.faq)).queries:
            with suppress(InputError):  # Too few of them may be left.
                return trials.Trial(self.answers, self.faq, labelled).fit(false_answers)
        return trials.fit_to_faq(self.answers, false_answers, progress)

    @classmethod
    def build(
        cls,
        matcher: Matcher,
        faq: str | os.PathLike[str] | Entries,
        *,
        retriever: Matcher | None = None,
        reuse: Index | None = None,
        columns: str | None = None,
        threshold: float | None = None,
        false_answers: float | None = None,
    ) -> Index:
        """Index a FAQ.

        Args:
            matcher: The model that scores the hits.
            faq: A file or a table; or questions, (question, answer) tuples or dicts.
            retriever: The sentence encoder that finds candidates for a matcher which reads pairs.
                Without one, that is the default model.
            reuse: An earlier index. Only the wordings that it lacks are encoded.
            columns: ``QUESTION[,ANSWER[,VARIANT…]]``, where their names do not tell.
            threshold: The lowest score of a match, in place of a fitted one.
            false_answers: The share of uncovered queries that may be answered; 0.05 by default.

        Raises:
            InputError: The FAQ cannot be read, or an option is wrong.
        """
        if isinstance(faq, str | os.PathLike):
            if is_index(path := Path(faq).expanduser()):
                raise InputError(f"{path} is a saved index; open it with Index.load")
            table, notes = read_faq(path, columns)
        else:
            table, notes = faq_of(faq, columns)
        if reuse and reuse._models.reranks and matcher.manifest.kind == "cross":
            retriever = retriever or reuse._models.retriever
        models, earlier = Models(matcher, retriever), reuse.content() if reuse else None
        return cls(
            models, table, earlier, notes=notes, threshold=threshold, false_answers=false_answers
        )

    @classmethod
    def load(
        cls, matcher: Matcher, path: str | os.PathLike[str], *, retriever: Matcher | None = None
    ) -> Index:
        """Open a saved index.

        Raises:
            InputError: It is missing, damaged or too new, or was made with another model.
        """
        file = Path(path).expanduser()
        saved, models = read_index(file), Models(matcher, retriever)
        reusing.check_models(models, saved.stored, file)
        return cls(models, saved.stored.faq, saved)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the index as one file, in place of an earlier index but of nothing else."""
        write_index(Path(path).expanduser(), self.content())

    def content(self) -> Saved:
        """Return what ``save`` writes, and what a later index may reuse."""
        own = self.answers.catalogue.own
        models, texts = self._models.identities(), list(own.texts)
        return Saved(Stored(*models, self.fitted, self.faq, texts, self._labelled), own.vectors)

    @property
    def threshold(self) -> float:
        """The lowest score of a match."""
        return self.fitted.value

    def with_threshold(self, threshold: float | Threshold) -> Index:
        """Return a twin with another threshold."""
        twin = copy(self)
        twin.fitted, twin._filtered = given(threshold), _new_cache(self.faq)
        return twin

    def filtered(self, where: Where | None) -> Index | None:
        """Return an index of only some entries, or None if there are no such.

        It learns from those alone, so the others change neither its scores nor its threshold.
        That happens when a filter is first used, and the latest filters' indexes are kept.
        """
        if where is None or not (conditions := self._filters.conditions(where)):
            return self
        if not (index := self._filtered.get(conditions)) and (index := self._of_part(conditions)):
            self._filtered.put(conditions, index, len(index.answers.corpus.texts) + _OVERHEAD)
        return index

    def already_filtered(self, where: Where) -> Index | None:
        """Return what ``filtered`` would, if that is at hand."""
        return self._filtered.get(self._filters.conditions(where))

    def _of_part(self, conditions: Conditions) -> Index | None:
        if not (part := self._filters.select(conditions)):
            return None
        corpus, first = self.answers.corpus, len(self.faq.wordings)
        others = np.isin(corpus.answers[first:], corpus.answers[part.wordings])
        known = np.append(part.wordings, first + np.flatnonzero(others))
        texts = [corpus.texts[at] for at in known]
        stored = Stored(*self._models.identities(), self.fitted, part.faq, texts)
        can_fit = self.fitted.source == "faq" or (
            self.fitted.source == "queries" and self._labelled.queries
        )
        return Index(
            self._models,
            part.faq,
            Saved(stored, self.answers.catalogue.own.vectors[known]),
            threshold=None if can_fit else self.fitted,
            false_answers=self.fitted.false_answers,
            labelled=self._labelled.within(part.faq),
            rows=[self._rows[row] for row in part.rows],
        )

    @overload
    def search(  # type: ignore[overload-overlap]
        self, queries: str, top_k: int = TOP_K, *, where: Where | None = None
    ) -> list[Hit]: ...
    @overload
    def search(
        self, queries: Iterable[str], top_k: int = TOP_K, *, where: Where | None = None
    ) -> list[list[Hit]]: ...
    def search(
        self, queries: Iterable[str], top_k: int = TOP_K, *, where: Where | None = None
    ) -> list[Hit] | list[list[Hit]]:
        """Return the ``top_k`` best answers to a query, matches or not; for several, a list each.

        Args:
            queries: One or several.
            top_k: How many answers to give for each.
            where: Search only the entries with these values, such as ``{"tenant": "north"}``. A
                list allows any of its values.

        Raises:
            InputError: A query is not valid text, or the FAQ has no such column.
        """
        if isinstance(queries, str):
            return self.search([queries], top_k, where=where)[0]
        checked = (
            checked_text(f"queries[{at}]", query) for at, query in enumerate(without_gaps(queries))
        )
        check_top_k(top_k)
        if (index := self.filtered(where)) is None:
            return [list[Hit]() for _ in checked]
        return [hits for window in index.stream(checked, top_k) for hits in window.hits]

    def stream(self, queries: Iterable[str], top_k: int) -> Iterator[Searched]:
        """Search for checked queries, a window at a time."""
        waiting: deque[tuple[list[str], list[str], list[str]]] = deque()

        def plain() -> Iterator[list[str]]:
            for window in in_windows(queries, len, most=_HITS_AT_ONCE // top_k):
                texts, read = self.answers.corpus.prepare(folded := list(map(fold, window)))
                waiting.append((window, folded, texts))
                yield read

        for part in self._models.retriever.embed(plain(), repeats=True):
            window, folded, texts = waiting.popleft()
            asked = self.answers.catalogue.questions(part.texts, part.vectors, folded)
            asked = asked._replace(texts=texts)
            which = np.flatnonzero((asked.spellings != 0) & ~part.foreign)
            found, _ = self.answers.best(asked, which, top_k)
            scores = found.scores()
            offered = scores >= self.fitted.lowest_offered(scores[:, :1])
            hits: list[list[Hit]] = [[] for _ in part.texts]
            columns = (each.tolist() for each in (which, found.positions, scores, offered))
            for at, *row in zip(*columns, strict=True):
                hits[at] = [self._hit(*hit) for hit in zip(*row, strict=True) if hit[0] >= 0]
            yield Searched(window, hits, part.cut, int(part.foreign.sum()))

    def _hit(self, position: int, score: float, offered: bool) -> Hit:
        faq, match = self.faq, score >= self.fitted.value
        cells = faq.rows[row := faq.owners[position]]
        answer = None if faq.answer_column is None else cells[faq.answer_column]
        entry = dict(zip(self._keys, cells, strict=True))
        kind = Suggestion if offered and not match else Hit
        return kind(score, match, self._rows[row], faq.wordings[position], answer, entry)

    def evaluate(
        self,
        queries: trials.Labelled,
        *,
        column: str | None = None,
        top_k: int = TOP_K,
        where: Where | None = None,
    ) -> dict[str, Any]:
        """Return recall and the share of false answers, as ``qm-eval --faq --json`` prints them.

        Args:
            queries: Each with a cell of the entry that answers it, or None if none does.
            column: The FAQ's column that holds those cells. Without it, the one that holds most.
            top_k: How many hits count for recall.
            where: As for ``search``.
        """
        check_top_k(top_k)
        if (index := self.filtered(where)) is None:
            raise InputError("no entry of the FAQ has those values")
        trial = index.trial(queries, column)
        return trial.figures(index.fitted, trial.results(top_k), top_k)

    def trial(self, queries: trials.Labelled, column: str | None) -> trials.Trial:
        """Return labelled queries, ready to be asked."""
        labelled = trials.checked_queries(self.faq, queries, column)
        return trials.Trial(self.answers, self.faq, labelled)

    def calibrated(
        self,
        queries: trials.Labelled,
        *,
        column: str | None = None,
        false_answers: float = FALSE_ANSWERS,
    ) -> Index:
        """Return a twin that has learned from real queries, given as for ``evaluate``.

        They teach the ranking, and the threshold is fitted to them out of sample. They take the
        place of any earlier ones.
        """
        check_share(false_answers)
        labelled = trials.checked_queries(self.faq, queries, column)
        twin = Index(
            self._models, self.faq, self.content(), threshold=1, labelled=labelled, rows=self._rows
        )
        twin.fitted = trials.Trial(twin.answers, self.faq, labelled).fit(false_answers)
        return twin


def _new_cache(faq: Faq) -> Cache[Index]:
    return Cache(2 * len(faq.wordings) + _SPARE_TEXTS)
