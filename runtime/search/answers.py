"""From the wordings that a query finds to its best answers."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from qmkit.model.conflict_weights import SURE
from qmkit.search.catalogue import Catalogue, Questions, Ranked, joined, ranked
from qmkit.search.keywords import Positions
from qmkit.search.limits import RERANKED
from qmkit.text.boilerplate import Boilerplate

_CANDIDATES_AT_ONCE = 1 << 20
_WORTH_JUDGING = -1.4
"""Lower log-odds are about what a conflict leaves of a sure match, so none is looked for."""


class Withheld(NamedTuple):
    """A query may not find the wordings of its own class, nor itself. Class -1 withholds none."""

    of_query: Positions
    of_wording: Positions


class Answers:
    """A catalogue in which several wordings may stand for one answer.

    Attributes:
        of_wording: Each wording's answer.
        boilerplate: What was taken off the wordings, and is to be taken off a query.
    """

    def __init__(
        self, catalogue: Catalogue, of_wording: Positions, boilerplate: Boilerplate
    ) -> None:
        self.catalogue, self.of_wording, self.boilerplate = catalogue, of_wording, boilerplate
        self._count = len(np.unique(of_wording))

    def best(
        self, queries: Questions, which: Positions, top_k: int, withheld: Withheld | None = None
    ) -> Ranked:
        """Return the best wording of each query's ``top_k`` best answers, or of all there are."""
        reranks = self.catalogue.models.reranks
        depth = min(max(top_k, RERANKED * reranks), self._count)
        found = self._candidates(queries, which, depth, withheld, 3 * depth)
        if reranks:
            found = ranked(*self._judged(queries, which, found, found.positions >= 0))
        return found.first(top_k)

    def _candidates(
        self, queries: Questions, which: Positions, depth: int, out: Withheld | None, count: int
    ) -> Ranked:
        """Look at ``count`` wordings, and at more where they hold fewer than ``depth`` answers."""
        if len(which) > 1 and len(which) * count > _CANDIDATES_AT_ONCE:
            halves = np.array_split(which, 2)
            return joined(self._candidates(queries, half, depth, out, count) for half in halves)
        positions, log_odds = found = self.catalogue.retrieve(queries, which, count)
        if out:
            own = out.of_query[which, None]
            log_odds[
                (own >= 0) & ((out.of_wording[positions] == own) | (log_odds == SURE))
            ] = -np.inf
            positions, log_odds = found = ranked(*found)
        best = self._best_wordings(found, depth)
        if not self.catalogue.models.reranks:
            # Conflicts lower a score. So after the best, only those need judging that are now
            # above one of them.
            worth = log_odds > _WORTH_JUDGING
            rows = np.arange(len(which))[:, None] * (len(self.of_wording) + 1)
            first = worth & np.isin(rows + positions, rows + best.positions)
            found = self._judged(queries, which, found, first)
            if (found.log_odds != log_odds).any():
                lowest = np.where(first, found.log_odds, np.inf).min(axis=1, keepdims=True)
                found = self._judged(queries, which, found, worth & ~first & (log_odds > lowest))
                best = self._best_wordings(ranked(*found), depth)
        short = best.positions[:, -1] < 0
        if count < len(self.of_wording) and short.any():
            more = self._candidates(queries, which[short], depth, out, max(4 * count, 128))
            best.positions[short], best.log_odds[short] = more
        return best

    def _judged(
        self, queries: Questions, which: Positions, found: Ranked, chosen: NDArray[np.bool_]
    ) -> Ranked:
        """Return the candidates in their order, with the log-odds that count for those chosen."""
        log_odds, (rows, _) = found.log_odds.copy(), np.nonzero(chosen)
        if len(rows):
            log_odds[chosen] = self.catalogue.judge(queries, which[rows], found.positions[chosen])[
                0
            ]
        return Ranked(found.positions, log_odds)

    def _best_wordings(self, found: Ranked, depth: int) -> Ranked:
        """Return the best wording of each of the ``depth`` best answers."""
        if self._count < len(self.of_wording):
            answers, log_odds = self.of_wording[found.positions], found.log_odds.copy()
            rows, order = (
                np.arange(len(answers))[:, None],
                np.argsort(answers, axis=1, kind="stable"),
            )
            again, columns = np.nonzero(np.diff(answers[rows, order]) == 0)
            log_odds[again, order[again, columns + 1]] = -np.inf
            found = ranked(found.positions, log_odds)
        return found.first(depth)
