"""``Index``: a FAQ that can be searched, which every interface uses."""

import os
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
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
from qmkit.search.catalogue import Catalogue, Questions
from qmkit.search.limits import TOP_K, check_top_k
from qmkit.search.models import Models
from qmkit.search.stored import Saved, Stored, is_index, read_index, write_index
from qmkit.search.threshold import FALSE_ANSWERS, Threshold, check_share, given
from qmkit.text.boilerplate import Boilerplate
from qmkit.text.spelling import fold

_HITS_AT_ONCE = 1 << 15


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
        threshold: float | None = None,
        false_answers: float | None = None,
        progress: Progress = no_progress,
    ) -> None:
        chosen = None if threshold is None else given(threshold)
        check_share(false_answers)
        self.faq, self.notes = faq, list(notes)
        self._models, self._keys = models, result_header(faq.names, [])
        folded = list(map(fold, faq.wordings))
        boilerplate = Boilerplate(folded)
        texts = list(map(boilerplate.remove, folded))
        vectors = reusing.vectors_for(models, texts, earlier, self.notes, progress)
        catalogue = Catalogue(models, texts, vectors, folded)
        self._answers = Answers(catalogue, np.array(faq.answers, np.int64)[faq.owners], boilerplate)
        if earlier and not chosen:
            false_answers = false_answers or earlier.stored.threshold.false_answers
            chosen = reusing.threshold_for(models, faq, earlier.stored, false_answers, self.notes)
        self.fitted: Threshold = chosen or trials.fit_to_faq(
            self._answers, false_answers or FALSE_ANSWERS, progress
        )
        if self.fitted.source == "faq" and self.threshold > (1 + models.matcher.threshold) / 2:
            self.notes.append(
                "entries that are alike but have different answers make the threshold high "
                "(qm-dedup finds them, and --calibrate fits it to real queries)"
            )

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
        own = self._answers.catalogue.own
        stored = Stored(*self._models.identities(), self.fitted, self.faq, list(own.texts))
        return Saved(stored, own.vectors)

    @property
    def threshold(self) -> float:
        """The lowest score of a match."""
        return self.fitted.value

    def with_threshold(self, threshold: float | Threshold) -> Index:
        """Return a twin with another threshold."""
        twin = copy(self)
        twin.fitted = threshold if isinstance(threshold, Threshold) else given(threshold)
        return twin

    @overload
    def search(self, queries: str, top_k: int = TOP_K) -> list[Hit]: ...  # type: ignore[overload-overlap]
    @overload
    def search(self, queries: Iterable[str], top_k: int = TOP_K) -> list[list[Hit]]: ...
    def search(self, queries: Iterable[str], top_k: int = TOP_K) -> list[Hit] | list[list[Hit]]:
        """Return the ``top_k`` best answers to a query, matches or not; for several, a list each.

        Raises:
            InputError: A query is not valid text.
        """
        if isinstance(queries, str):
            return self.search([queries], top_k)[0]
        checked = (
            checked_text(f"queries[{at}]", query) for at, query in enumerate(without_gaps(queries))
        )
        return [hits for window in self.stream(checked, top_k) for hits in window.hits]

    def stream(self, queries: Iterable[str], top_k: int) -> Iterator[Searched]:
        """Search for checked queries, a window at a time."""
        check_top_k(top_k)
        waiting: deque[tuple[list[str], list[str]]] = deque()

        def plain() -> Iterator[list[str]]:
            for window in in_windows(queries, len, most=_HITS_AT_ONCE // top_k):
                waiting.append((window, folded := list(map(fold, window))))
                yield list(map(self._answers.boilerplate.remove, folded))

        for part in self._models.retriever.embed(plain(), repeats=True):
            window, folded = waiting.popleft()
            asked = Questions.of(part.texts, part.vectors, folded)
            which = np.flatnonzero((asked.spellings != 0) & ~part.foreign)
            found = self._answers.best(asked, which, top_k)
            hits: list[list[Hit]] = [[] for _ in part.texts]
            for at, positions, scores in zip(
                which.tolist(), found.positions.tolist(), found.scores().tolist(), strict=True
            ):
                own = zip(positions, scores, strict=True)
                hits[at] = [self._hit(position, score) for position, score in own if position >= 0]
            yield Searched(window, hits, part.cut, int(part.foreign.sum()))

    def _hit(self, position: int, score: float) -> Hit:
        faq = self.faq
        cells = faq.rows[row := faq.owners[position]]
        answer = None if faq.answer_column is None else cells[faq.answer_column]
        entry = dict(zip(self._keys, cells, strict=True))
        return Hit(score, score >= self.fitted.value, row, faq.wordings[position], answer, entry)

    def evaluate(
        self, queries: trials.Labelled, *, column: str | None = None, top_k: int = TOP_K
    ) -> dict[str, Any]:
        """Return recall and the share of false answers, as ``qm-eval --faq --json`` prints them.

        Args:
            queries: Each with a cell of the entry that answers it, or None if none does.
            column: The FAQ's column that holds those cells. Without it, the one that holds most.
            top_k: How many hits count for recall.
        """
        check_top_k(top_k)
        return trials.Trial(self._answers, self.faq, queries, column).figures(self.threshold, top_k)

    def calibrated(
        self,
        queries: trials.Labelled,
        *,
        column: str | None = None,
        false_answers: float = FALSE_ANSWERS,
    ) -> Index:
        """Return a twin whose threshold is fitted to real queries, given as for ``evaluate``."""
        check_share(false_answers)
        trial = trials.Trial(self._answers, self.faq, queries, column)
        return self.with_threshold(trial.fit(false_answers))
