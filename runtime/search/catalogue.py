"""Finding, among many questions, those that are most like others. Search and dedup share it."""

from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from qmkit.model.calibration import sigmoid
from qmkit.model.conflict_weights import SURE, Findings
from qmkit.scoring.batches import pair_windows
from qmkit.scoring.cores import beside
from qmkit.scoring.nearest import VectorIndex, Vectors
from qmkit.search._kernel import cosines
from qmkit.search.keywords import Analyser, KeywordIndex, Positions, Terms, stem, terms_of
from qmkit.search.models import Models
from qmkit.text.comparison import Comparison, compare_folded
from qmkit.text.language import is_chinese
from qmkit.text.question import Question
from qmkit.text.spelling import key

LogOdds = NDArray[np.float64]

_ANALYSED = 4096
"""So many questions' words are kept, as one question meets several others."""
_BY_VECTOR, _BY_KEYWORD = 32, 12
_CHUNK, _CHUNK_CANDIDATES = 256, 1 << 18


class KeywordWeights(NamedTuple):
    """Shared keywords add their weight times (overlap - usual) to the model's log-odds."""

    other: float
    chinese: float
    usual: float


FOR_SEARCH = KeywordWeights(5.0, 5.0, 0.45)


class Questions(NamedTuple):
    """Questions in the forms in which they are compared."""

    texts: Sequence[str]
    """Folded, and without boilerplate."""
    vectors: Vectors
    terms: Terms
    spellings: NDArray[np.int64]
    """Equal for two spellings of one question, and 0 for an empty one."""
    chinese: NDArray[np.bool_]


class Ranked(NamedTuple):
    """A row of a catalogue's questions for each query, best first. -1 and -inf fill it up."""

    positions: Positions
    log_odds: LogOdds

    def first(self, count: int) -> Ranked:
        """Return a copy of the best few of each row."""
        return Ranked(self.positions[:, :count].copy(), self.log_odds[:, :count].copy())

    def scores(self) -> NDArray[np.float64]:
        """Return the scores as they are written, so that one which looks like a match is one."""
        return sigmoid(self.log_odds).round(6)


def ranked(positions: Positions, log_odds: LogOdds) -> Ranked:
    """Sort each row. Equals keep their order."""
    order = np.arange(len(positions))[:, None], np.argsort(-log_odds, axis=1, kind="stable")
    return Ranked(np.where(log_odds > -np.inf, positions, -1)[order], log_odds[order])


def joined(parts: Iterable[Ranked]) -> Ranked:
    """Put the rows of several results one below another."""
    return Ranked(*map(np.concatenate, zip(*parts, strict=True)))


class Catalogue:
    """Questions, indexed by vector and by keyword. Methods take the queries at ``which``.

    Attributes:
        models: What compares them.
        own: The questions.
        keywords: Their terms.
    """

    def __init__(
        self,
        models: Models,
        texts: Sequence[str],
        vectors: Vectors,
        folded: Sequence[str] = (),
        weights: KeywordWeights = FOR_SEARCH,
        analyser: Analyser = stem,
    ) -> None:
        self.models, self._analyser = models, analyser
        self._analyse = lru_cache(_ANALYSED)(Question)
        with beside(models.matcher.threads, VectorIndex, vectors) as building:
            self.own = self.questions(texts, vectors, folded)
            self.keywords = KeywordIndex(self.own.terms)
        self._vectors = building.result()
        # A query in a language that is not here can share no words, so that says nothing.
        self._weights = np.array(weights[:2])
        self._usual = weights.usual * np.isin([False, True], self.own.chinese)

    def questions(self, texts: Sequence[str], vectors: Vectors, folded: Sequence[str]) -> Questions:
        """Work out the other forms. ``folded`` has the texts with their boilerplate."""
        spellings = np.array([hash(key(text).encode()) for text in folded or texts], np.int64)
        chinese = np.array(list(map(is_chinese, texts)), np.bool_)
        return Questions(texts, vectors, terms_of(texts, self._analyser), spellings, chinese)

    def retrieve(self, queries: Questions, which: Positions, count: int) -> Ranked:
        """Return at least ``count`` questions for each query, as far as they can be found."""
        count = min(max(count, _BY_VECTOR), len(self.own.texts))

        def find(some: Positions) -> Ranked:
            near = self._vectors.find(queries.vectors[some], count)
            shared = self.keywords.find(queries.terms, some, count * _BY_KEYWORD // _BY_VECTOR + 1)
            positions = np.sort(np.concatenate([near, shared], axis=1))
            positions[:, 1:][positions[:, 1:] == positions[:, :-1]] = -1
            return ranked(positions, self.estimate(queries, some, positions))

        size = max(min(_CHUNK, _CHUNK_CANDIDATES // count), 1)
        if len(which) <= size:
            return find(which)
        chunks = [which[start : start + size] for start in range(0, len(which), size)]
        return joined(self._map(find, chunks))

    def by_keyword(self, queries: Questions, which: Positions, count: int) -> Ranked:
        """Return the questions that share the most rare words with each query."""
        positions = self.keywords.find(queries.terms, which, count)
        return Ranked(positions, self.estimate(queries, which, positions))

    def cosines(self, queries: Questions, which: Positions, among: Positions) -> Vectors:
        """Return the cosine of each query with those in its row, and 0 where that has -1."""
        found = np.zeros(among.shape, np.float32)
        cosines(queries.vectors, which, self.own.vectors, among, found)
        return found

    def estimate(self, queries: Questions, which: Positions, among: Positions) -> LogOdds:
        """Return log-odds from vectors and keywords, for each query and those in its row."""
        raw = self.cosines(queries, which, among)
        chinese = queries.chinese[which, None] & self.own.chinese[among]
        by_model = self.models.retriever.manifest.calibration.log_odds(raw, chinese)
        return self._with_keywords(by_model, queries, which, among)

    def compare(self, first: str, second: str) -> Comparison:
        """Return what the matcher is to read of two questions' texts, and their conflicts."""
        return compare_folded(
            first, second, self.models.matcher.tokenizer.is_unknown, self._analyse
        )

    def judge(
        self,
        queries: Questions,
        which: Positions,
        among: Positions,
        estimated: LogOdds | None = None,
    ) -> tuple[LogOdds, Findings]:
        """Return the log-odds and the conflicts of each query and one question.

        The conflicts have yet to lower those. The matcher runs again where it reads pairs, or where
        the pair is read as other texts than those whose vectors are at hand.
        """
        if estimated is None:
            estimated = self.estimate(queries, which, among[:, None])[:, 0]
        matcher, log_odds = self.models.matcher, estimated.copy()
        findings, again, texts, is_trimmed = np.zeros(len(which), np.uint8), [], [], []
        for at in np.flatnonzero(log_odds != SURE).tolist():
            pair = queries.texts[which[at]], self.own.texts[among[at]]
            read, findings[at], _ = self.compare(*pair)
            if read != pair or self.models.reranks:
                again.append(at)
                texts.append(read)
                is_trimmed.append(3 * sum(map(len, read)) < 2 * sum(map(len, pair)))
        if again:
            runs = matcher.run(pair_windows(texts), pair_vectors=False)
            found = matcher.manifest.calibration.of_pairs(
                np.concatenate([r.raw for r in runs]), texts
            )
            found = np.nan_to_num(found, nan=-np.inf)  # Outside its languages.
            both = self._with_keywords(found[:, None], queries, which[again], among[again, None])
            log_odds[again] = np.where(
                is_trimmed, found, both[:, 0]
            )  # A template's words say nothing.
        return log_odds, findings

    def _with_keywords(
        self, by_model: LogOdds, queries: Questions, which: Positions, among: Positions
    ) -> LogOdds:
        overlap = self.keywords.overlaps(queries.terms, which, among)
        language = queries.chinese[which, None].view(np.uint8)
        by_words = self._weights[language] * (overlap - self._usual[language])
        log_odds: LogOdds = np.minimum(by_model + by_words, SURE - 1)
        log_odds[queries.spellings[which, None] == self.own.spellings[among]] = SURE
        log_odds[among < 0] = -np.inf
        return log_odds

    def _map(
        self, find: Callable[[Positions], Ranked], chunks: Iterable[Positions]
    ) -> list[Ranked]:
        threads = self.models.matcher.threads
        if threads == 1:
            return list(map(find, chunks))
        with ThreadPoolExecutor(threads, "qmkit") as pool:
            return list(pool.map(find, chunks))
