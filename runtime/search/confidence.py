"""From what is known of a query's candidates to their order, and the chance that each is right.

The weights were chosen on the dev splits of the search benchmarks, one set for all of them.
"""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from qmkit.model.conflict_weights import SURE, Findings, corrected, weights_of
from qmkit.search.catalogue import FOR_SEARCH, LogOdds
from qmkit.search.keywords import Positions
from qmkit.search.ridge import Prediction
from qmkit.text.conflicts import WORD

Mask = NDArray[np.bool_]

_VOTE, _CENTROID, _LOG_SIZE = 5.5, 1.5, -0.3
"""These rank the answers. Without the last, one with many wordings would win too often."""
_SURE_CENTROID, _TIGHTNESS, _LOG_LENGTH, _RIVAL, _BIAS = 4.0, -4.5, 1.3, -1.9, -6.4
"""These only say how sure the first is. Wordings that are all alike vouch for less around them,
and a long query lies further from every wording than a short one that means the same."""
_LENGTHS = 12, 120
_LOOSEST = 0.33
"""Wordings that are further apart than this share an answer, but no topic."""
_TIE = 1.5
"""Two answers that are closer in rank are both plausible."""
_LOOKALIKE, _USUAL_OVERLAP = -9.0, 0.25
"""A question that shares a wording's words, but not its meaning as a pair, mostly asks something
else on the same topic. That counts against an answer until more wordings show its limits."""
_DOUBTED = -1.75
_NEAR_COPY, _SUREST_PAIR = 1.5, 8.0
"""An answer's log-odds are at least those of its best pair less the first, whatever its rivals."""
_GAP, _UNSURE = 1.5, 0.5
"""A later answer has at most the first one's log-odds, less ``_GAP`` times its lag in rank."""
_WORTH_JUDGING = -1.5
"""Lower log-odds are less than a conflict leaves of a sure match, so none is looked for."""


class Candidates:
    """A row of candidates for each query."""

    def __init__(
        self,
        found: Prediction,
        as_pairs: LogOdds,
        sizes: Positions,
        questions: Positions,
        letters: Positions,
        counts: Mask,
    ) -> None:
        """Weigh the evidence.

        Args:
            found: What the regression says of each candidate's answer.
            as_pairs: The log-odds of the query and the candidate as a pair.
            sizes: How many texts that answer has.
            questions: How many of those are questions.
            letters: Each query's length.
            counts: The one candidate that stands for each answer.
        """
        rank = _VOTE * found.votes + _CENTROID * found.centroids + _LOG_SIZE * np.log(sizes)
        self._rank, self._votes = np.where(counts, rank, -np.inf), found.votes * counts
        self._alone = self._rank + _SURE_CENTROID * found.centroids
        self._alone += _TIGHTNESS * np.maximum(found.tightness, _LOOSEST)
        self._alone += _LOG_LENGTH * np.log(letters.clip(*_LENGTHS))[:, None] + _BIAS
        self._as_pairs = np.where(counts, np.minimum(as_pairs, _SUREST_PAIR), -np.inf)
        by_model = self._as_pairs - FOR_SEARCH.other * (found.overlaps - FOR_SEARCH.usual)
        shared = np.maximum(found.overlaps - _USUAL_OVERLAP, 0)
        doubt = _LOOKALIKE * shared * (1 - by_model).clip(0, 1) / (questions * questions)
        self._alone = doubted(self._alone, self._alone + doubt)
        self._findings = np.zeros(counts.shape, np.uint8)
        self._is_own = counts & (as_pairs == SURE)
        self._done, self._rows = self._is_own.copy(), np.arange(len(counts))[:, None]

    def worth_judging(self, count: int) -> Mask:
        """Return those of each row's best few that could be a match, and are yet to be judged."""
        at = self._rows, self._order()[:, :count]
        hopes = np.maximum(self._alone[at], self._as_pairs[at] - _NEAR_COPY)
        worth = np.zeros_like(self._done)
        worth[at] = np.minimum(hopes, _behind(hopes, self._rank[at])) > _WORTH_JUDGING
        return worth & ~self._done

    def shortlist(self, count: int, learned: float) -> Mask:
        """Keep the best few of each row for a model that reads pairs, and return those to read.

        That model decides, but for a ``learned`` share that stays with the regression.
        """
        kept = (np.argsort(self._order()) < count) & (self._rank > -np.inf)
        self._alone[kept] = learned * self._alone[kept] + (1 - learned) * self._as_pairs[kept]
        self._rank = np.where(kept, self._alone, -np.inf)
        self._votes *= learned
        return kept & ~self._done

    def revise(
        self, judged: Mask, change: LogOdds, findings: Findings, weights: Mapping[str, float]
    ) -> None:
        """Take in what a closer look at some pairs found.

        An answer with a conflict gives way to a close rival, and no longer makes that one unsure.
        """
        kept = weights_of(findings, weights)
        self._rank[judged] += change + np.log(kept) / 2
        self._alone[judged] += change
        self._as_pairs[judged] += change
        self._votes[judged] *= kept
        self._findings[judged] = findings
        self._done |= judged

    def best(self, count: int, weights: Mapping[str, float]) -> tuple[Positions, LogOdds]:
        """Return the columns of each row's best, and their log-odds, which are -inf for none."""
        at = self._rows, self._order()[:, : count + 1]
        rank, votes = self._rank[at], np.maximum(self._votes[at], 0)
        rivals = np.repeat(votes[:, :1], votes.shape[1], axis=1)
        rivals[:, 0] = votes[:, 1:2].sum(axis=1)
        own = np.maximum(self._alone[at] + _RIVAL * rivals, self._as_pairs[at] - _NEAR_COPY)
        own = corrected(np.minimum(own, SURE - 1), self._findings[at], weights)
        # Where the first is unsure, one that is close behind is worth showing on that ground alone.
        close = np.minimum(_behind(np.minimum(own, _UNSURE), rank), _WORTH_JUDGING)
        log_odds = np.maximum(np.minimum(_behind(own, rank), own), close)
        log_odds[self._is_own[at]] = SURE
        return at[1], log_odds

    def ties(self, columns: Positions) -> Positions:
        """Return the rows whose two best are close, and have been found free of conflicts."""
        at = self._rows, columns[:, :2]
        free = self._done[at] & ~self._is_own[at] & (self._findings[at] & (0xFF ^ WORD) == 0)
        rows = np.flatnonzero((free & (self._rank[at] > -np.inf)).sum(axis=1) == 2)
        return rows[np.ptp(self._rank[at][rows], axis=1) < _TIE] if len(rows) else rows

    def _order(self) -> Positions:
        return np.argsort(np.where(self._is_own, -np.inf, -self._rank), kind="stable")


def doubted(log_odds: LogOdds, lowered: LogOdds) -> LogOdds:
    """Lower some log-odds, but so that what was worth a suggestion still is."""
    return np.maximum(lowered, np.minimum(log_odds, _DOUBTED))


def _behind(log_odds: LogOdds, rank: LogOdds) -> LogOdds:
    """Return the most that each of some ordered candidates may have, given the first one's."""
    lag = np.subtract(rank[:, :1], rank, out=np.full(rank.shape, np.inf), where=rank > -np.inf)
    most: LogOdds = log_odds[:, :1] - _GAP * np.maximum(lag, 0)
    return most
