"""From the wordings that a query finds to its best answers."""

from typing import NamedTuple

import numpy as np

from qmkit.search.catalogue import SURE, Catalogue, Questions, Ranked, joined, ranked
from qmkit.search.keywords import Positions
from qmkit.search.limits import RERANKED

_CANDIDATES_AT_ONCE = 1 << 20


class Withheld(NamedTuple):
    """A query may not find the wordings of its own class, nor itself. Class -1 withholds none."""

    of_query: Positions
    of_wording: Positions


class Answers:
    """A catalogue in which several wordings may stand for one answer.

    Attributes:
        of_wording: Each wording's answer.
    """

    def __init__(self, catalogue: Catalogue, of_wording: Positions) -> None:
        self.catalogue, self.of_wording = catalogue, of_wording
        self._count = len(np.unique(of_wording))

    def best(
        self, queries: Questions, which: Positions, top_k: int, withheld: Withheld | None = None
    ) -> Ranked:
        """Return the best wording of each query's ``top_k`` best answers, or of all there are."""
        reranks = self.catalogue.models.reranks
        depth = min(max(top_k, RERANKED * reranks), self._count)
        found = self._candidates(queries, which, depth, withheld, 3 * depth)
        if reranks:
            found = ranked(found.positions, self.catalogue.judge(queries, which, found.positions))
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
        if self._count < len(self.of_wording):
            answers = self.of_wording[positions]
            rows, order = np.arange(len(which))[:, None], np.argsort(answers, axis=1, kind="stable")
            again, columns = np.nonzero(np.diff(answers[rows, order]) == 0)
            log_odds[again, order[again, columns + 1]] = -np.inf
            found = ranked(*found)
        best = found.first(depth)
        short = best.positions[:, -1] < 0
        if count < len(self.of_wording) and short.any():
            more = self._candidates(queries, which[short], depth, out, max(4 * count, 128))
            best.positions[short], best.log_odds[short] = more
        return best
