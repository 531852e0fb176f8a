"""From the texts that a query finds to its best answers."""

from collections.abc import Hashable
from functools import reduce
from itertools import combinations
from operator import and_, or_
from typing import NamedTuple

import numpy as np

from qmkit.model.conflict_weights import SURE, Findings, corrected
from qmkit.scoring.nearest import Vectors
from qmkit.search._ridge import NEIGHBOURS, Points
from qmkit.search.catalogue import Catalogue, LogOdds, Questions, Ranked, joined, ranked
from qmkit.search.confidence import Candidates, Mask, doubted
from qmkit.search.corpus import Corpus
from qmkit.search.keywords import Positions, trigrams
from qmkit.search.limits import RERANKED, TOP_K
from qmkit.search.models import Models
from qmkit.search.ridge import Ridge
from qmkit.text.conflicts import NAME, NUMBER, OPPOSITE
from qmkit.text.question import Question

_Values = dict[int, frozenset[Hashable]]

_BY_VECTOR, _CANDIDATES = 64, 96
_CANDIDATES_AT_ONCE = 1 << 18
_COMPARED_WORDINGS = 8
_AMBIGUOUS = NUMBER | NAME | OPPOSITE


class Withheld(NamedTuple):
    """A query may not find the texts of its own class. Class -1 withholds none."""

    of_query: Positions
    of_text: Positions
    spellings: bool = True
    """Nor may it then find its own spellings, which are another entry's by mistake."""


class Answers:
    """A FAQ's corpus, indexed and learned. Methods take the queries at ``which``.

    Attributes:
        corpus: The texts.
        catalogue: Their index.
        count: How many answers they have.
    """

    def __init__(self, models: Models, corpus: Corpus, vectors: Vectors) -> None:
        self.corpus, self._wordings = corpus, len(corpus.wordings)
        # Only a wording is sure to find its entry, so the other texts get no spelling.
        folded = corpus.wordings + [""] * (len(corpus.texts) - self._wordings)
        self.catalogue = Catalogue(models, corpus.texts, vectors, folded, analyser=trigrams)
        self._ridge = Ridge(self.catalogue, corpus.answers)
        self._sizes = np.bincount(corpus.answers)
        self._questions = self._sizes.copy()
        self._questions[corpus.answers[self._wordings : corpus.first_query]] -= 1
        self.count = int(np.count_nonzero(self._sizes))
        self._by_answer = np.argsort(corpus.answers, kind="stable")
        self._starts = self._sizes.cumsum() - self._sizes
        spellings = self.catalogue.own.spellings[: self._wordings].tolist()
        self._spelled = dict(zip(spellings[::-1], range(self._wordings)[::-1], strict=True))
        self._variation: dict[int, tuple[int, _Values]] = {}

    def wordings(self, positions: Positions) -> Questions:
        """Return some of the FAQ's wordings as queries."""
        texts, folded = (
            [own[at] for at in positions] for own in (self.corpus.texts, self.corpus.wordings)
        )
        return self.catalogue.questions(texts, self.catalogue.own.vectors[positions], folded)

    def best(
        self, queries: Questions, which: Positions, top_k: int, withheld: Withheld | None = None
    ) -> tuple[Ranked, LogOdds]:
        """Return the best wording of each query's ``top_k`` best answers, or of all there are.

        With them come the log-odds of each query and its nearest text, as a pair.
        """
        depth = min(max(top_k, RERANKED * self.catalogue.models.reranks), self.count)
        points, size = self._ridge.points(queries), len(self.corpus.texts)
        near = self.neighbours(queries, which, withheld)
        eligible = near.positions.shape[1]
        best = self._rank(queries, points, which, near, eligible, min(depth, eligible))
        if depth > eligible:
            more = (0, 0), (0, depth - eligible)
            best = Ranked(
                np.pad(best.positions, more, constant_values=-1),
                np.pad(best.log_odds, more, constant_values=-np.inf),
            )
        # The regression keeps its neighbours, so that a score does not depend on top_k.
        short, count = np.flatnonzero(best.positions[:, -1] < 0), max(3 * depth, 2 * _CANDIDATES)
        while len(short) and size > _BY_VECTOR:
            parts = min(len(short) * count // _CANDIDATES_AT_ONCE + 1, len(short))
            for rows in np.array_split(short, parts):
                further = self._retrieve(queries, which[rows], withheld, count)
                both = (np.hstack([a[rows], b]) for a, b in zip(near, further, strict=True))
                found = self._rank(queries, points, which[rows], Ranked(*both), eligible, depth)
                best.positions[rows], best.log_odds[rows] = found
            short, count = short[(best.positions[short, -1] < 0) & (count < size)], 4 * count
        return best.first(top_k), near.log_odds[:, 0]

    def neighbours(
        self, queries: Questions, which: Positions, withheld: Withheld | None, count: int = 0
    ) -> Ranked:
        """Return the texts that are nearest as pairs. Where many are withheld, look further."""
        count = count or (_CANDIDATES if withheld else _BY_VECTOR)
        if len(which) > 1 and len(which) * count > _CANDIDATES_AT_ONCE:
            halves = np.array_split(which, 2)
            return joined(self.neighbours(queries, half, withheld, count) for half in halves)
        near = self._retrieve(queries, which, withheld, count).first(_CANDIDATES)
        if not withheld:
            # The search for neighbours is approximate, and could miss the query's own wording.
            for row, spelling in enumerate(queries.spellings[which].tolist()):
                if spelling in self._spelled and near.log_odds[row, 0] != SURE:
                    near.positions[row, 0], near.log_odds[row, 0] = self._spelled[spelling], SURE
        elif count < len(self.corpus.texts) and (few := near.positions[:, NEIGHBOURS] < 0).any():
            further = self.neighbours(queries, which[few], withheld, 4 * count)
            near.positions[few], near.log_odds[few] = further
        return near

    def _retrieve(
        self, queries: Questions, which: Positions, withheld: Withheld | None, count: int
    ) -> Ranked:
        positions, log_odds = found = self.catalogue.retrieve(queries, which, count)
        if not withheld:
            return found
        own = withheld.of_query[which, None]
        hidden = (withheld.of_text[positions] == own) | (withheld.spellings & (log_odds == SURE))
        log_odds[(own >= 0) & hidden] = -np.inf
        return ranked(positions, log_odds)

    def _rank(
        self,
        queries: Questions,
        points: Points,
        which: Positions,
        near: Ranked,
        eligible: int,
        depth: int,
    ) -> Ranked:
        """Return the ``depth`` best of the answers that these texts stand for."""
        answers, models = self.corpus.answers[near.positions], self.catalogue.models
        counts = _first_of_each(np.where(near.positions < 0, -1, answers)) & (near.positions >= 0)
        terms = queries.terms.starts[which + 1] - queries.terms.starts[which]
        candidates = Candidates(
            self._ridge.predict(points, which, near.positions, eligible),
            near.log_odds,
            self._sizes[answers],
            self._questions[answers],
            terms * (1 + 2 * queries.chinese[which]),  # A character says about three letters.
            counts,
        )
        positions, weights = self._shown(near.positions, counts), models.matcher.conflict_weights
        count = max(depth, TOP_K)
        if models.reranks:  # With one wording for each answer, the regression knows little.
            chosen = candidates.shortlist(depth, 1 - self.count / self._questions.sum())
        else:
            chosen = candidates.worth_judging(count)
        while chosen.any():
            nearest = Ranked(near.positions[chosen], near.log_odds[chosen])
            rows, moved = np.nonzero(chosen)[0], np.zeros((len(which), 1), np.bool_)
            change, findings = self._judge(queries, which[rows], positions[chosen], nearest)
            candidates.revise(chosen, change, findings, weights)
            moved[rows[(findings != 0) | (change != 0)]] = True
            if not moved.any():
                break
            count *= 2  # Others have moved up, and there may be many like them.
            chosen = candidates.worth_judging(count) & moved
        columns, log_odds = candidates.best(depth, weights)
        positions = positions[np.arange(len(which))[:, None], columns]
        # A query that fits both E101 and E102 has left out what tells them apart.
        for row in candidates.ties(columns).tolist():
            found = self.catalogue.compare(*(self.corpus.texts[at] for at in positions[row, :2]))
            findings = np.full(columns.shape[1], found.findings & _AMBIGUOUS, np.uint8)
            log_odds[row] = doubted(log_odds[row], corrected(log_odds[row], findings, weights))
        return ranked(positions, log_odds).first(depth)

    def _shown(self, positions: Positions, counts: Mask) -> Positions:
        """Put the nearest wording of the same answer in the place of each text that is none."""
        rows, columns = np.nonzero(counts & (positions >= self._wordings))
        if not len(rows):
            return positions
        answers, near = self.corpus.answers[positions[rows, columns]], positions[rows, :_CANDIDATES]
        fits = self.corpus.answers[near] == answers[:, None]
        fits &= (near >= 0) & (near < self._wordings)
        nearest, shown = near[np.arange(len(rows)), fits.argmax(axis=1)], positions.copy()
        first = self._by_answer[self._starts[answers]]
        shown[rows, columns] = np.where(fits.any(axis=1), nearest, first)
        return shown

    def _judge(
        self, queries: Questions, which: Positions, among: Positions, nearest: Ranked
    ) -> tuple[LogOdds, Findings]:
        """Compare each query with one wording. Return the log-odds' change, and the conflicts.

        Where the answer's ``nearest`` text is a labelled query, its conflicts count as well.
        """
        estimated = nearest.log_odds
        if (among != nearest.positions).any():
            estimated = self.catalogue.estimate(queries, which, among[:, None])[:, 0]
        judged, findings = self.catalogue.judge(queries, which, among, estimated)
        for at in np.flatnonzero(nearest.positions >= self.corpus.first_query).tolist():
            pair = queries.texts[which[at]], self.corpus.texts[nearest.positions[at]]
            findings[at] |= self.catalogue.compare(*pair).findings
        for at in np.flatnonzero(findings).tolist():
            answer = int(self.corpus.answers[among[at]])
            findings[at] &= 0xFF ^ self._harmless(answer, queries.texts[which[at]])
        return judged - estimated, findings

    def _harmless(self, answer: int, query: str) -> int:
        """Return the conflicts that an answer's wordings have among themselves.

        Wordings with two order numbers show that a third changes nothing. A number or a name that
        all of them keep, such as an error's code, must still be the query's.
        """
        if answer not in self._variation:
            own = self._by_answer[self._starts[answer] :][: self._sizes[answer]]
            own = own[(own < self._wordings) | (own >= self.corpus.first_query)]
            texts = dict.fromkeys(self.corpus.texts[at] for at in own[:_COMPARED_WORDINGS])
            found = (self.catalogue.compare(*pair).findings for pair in combinations(texts, 2))
            kinds = reduce(or_, found, 0)
            values = list(map(_values, texts)) if kinds else []
            constants = {
                kind: reduce(and_, sets)
                for kind in (NUMBER, NAME)
                if (sets := [each[kind] for each in values if each[kind]])
            }
            self._variation[answer] = kinds, constants
        kinds, constants = self._variation[answer]
        if any(constants.values()):
            asked = _values(query)
            kinds &= ~sum(kind for kind, kept in constants.items() if kept - asked[kind])
        return kinds


def _values(text: str) -> _Values:
    """Return a question's numbers and its names, each under its kind of conflict."""
    question = Question(text)
    numbers = frozenset(each[:3] for each in question.quantities)
    return {NUMBER: numbers, NAME: frozenset(question.names)}


def _first_of_each(values: Positions) -> Mask:
    """Tell where a value stands for the first time in its row."""
    rows, order = np.arange(len(values))[:, None], np.argsort(values, axis=1, kind="stable")
    in_order, is_first = values[rows, order], np.ones(values.shape, np.bool_)
    is_first[rows, order[:, 1:]] = in_order[:, 1:] != in_order[:, :-1]
    return is_first
