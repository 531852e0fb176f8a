"""What the routes ask of the model and the FAQ, whatever their wire format."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

from qmkit.errors import InputError
from qmkit.files.wordings import is_empty
from qmkit.scoring.batches import pair_windows
from qmkit.scoring.checks import checked_text
from qmkit.scoring.matcher import Matcher
from qmkit.scoring.scorer import Pair
from qmkit.search.limits import RERANKED
from qmkit.search.threshold import given
from qmkit.serve.batcher import Batcher
from qmkit.serve.filtering import SubIndexes
from qmkit.serve.limits import Limits, RefusalError
from qmkit.serve.metrics import Metrics

if TYPE_CHECKING:
    from qmkit.search.filters import Where
    from qmkit.search.index import Hit, Index

_NO_MATCH = -100.0
"""The log-odds of a pair with an empty question, in formats that must have a number."""


class Rating(NamedTuple):
    """What the model says of a pair. Both are NaN if it cannot read it."""

    score: float
    log_odds: float


@dataclass(frozen=True, slots=True)
class _Rate:
    matcher: Matcher

    def __call__(self, pairs: list[Pair]) -> list[Rating]:
        return [
            Rating(*both)
            for scored in self.matcher.stream(pair_windows(pairs))
            for both in zip(scored.scores.tolist(), scored.log_odds.tolist(), strict=True)
        ]


@dataclass(frozen=True, slots=True)
class _FindCut:
    matcher: Matcher

    def __call__(self, pairs: list[Pair]) -> list[bool]:
        return list(map(self.matcher.is_cut, pairs))


@dataclass(frozen=True, slots=True)
class _Search:
    index: Index
    top_k: int

    def __call__(self, queries: list[str]) -> list[list[Hit]]:
        return self.index.search(queries, self.top_k)


class Service:
    """One model and perhaps a FAQ, behind one queue.

    Attributes:
        matcher: The model. It does not use GML, in which clients would sway each other's scores.
        index: The FAQ. It may be replaced at any time.
        threshold: The lowest score of a pair that matches.
    """

    def __init__(
        self, matcher: Matcher, index: Index | None, limits: Limits, threshold: float | None
    ) -> None:
        self.matcher, self.index, self.limits = matcher.without_gml(), index, limits
        self.threshold = self.matcher.threshold if threshold is None else given(threshold).value
        self._sub_indexes = SubIndexes(limits)
        self._rate = {False: _Rate(self.matcher), True: _Rate(self.matcher.keeping_ends())}
        self.metrics = Metrics()
        self._batcher = Batcher(limits, self.metrics.batches.observe)
        self.lanes = self._batcher.lanes
        self.metrics.queued.set_function(lambda: self._batcher.queued)
        self.matcher.warm_up()
        for _ in range(2):  # The second call with one pair opens the session for such calls.
            self.matcher.score([("a", "b")])

    async def rate(
        self, pairs: Sequence[Pair], *, truncate: bool = True, keep_ends: bool = False
    ) -> list[Rating]:
        """Score the pairs of one request."""
        if len(pairs) > (most := self.limits.max_pairs):
            raise RefusalError(422, f"{len(pairs):,} pairs are over the {most:,} of --max-pairs")
        # A long query counts once for each text.
        if sum(len(a) + len(b) for a, b in pairs) > (most := self.limits.max_body):
            raise RefusalError(422, f"the pairs hold over the {most:,} characters of --max-body")
        for at, pair in enumerate(pairs):
            for text in pair:
                _check(f"input {at}", text)
        if not pairs:
            return []
        if not truncate and True in (
            cut := await self._batcher.submit(_FindCut(self.matcher), pairs)
        ):
            length = self.matcher.manifest.text.max_length
            raise RefusalError(
                422, f"input {cut.index(True)} has over {length} tokens; allow it with truncate"
            )
        return await self._batcher.submit(self._rate[keep_ends], pairs)

    async def rate_all(
        self, pairs: Sequence[Pair], *, truncate: bool = True, keep_ends: bool = False
    ) -> list[Rating]:
        """Do the same for a format that has no way to leave a pair unscored."""
        ratings = await self.rate(pairs, truncate=truncate, keep_ends=keep_ends)
        for at, rating in enumerate(ratings):
            if math.isnan(rating.score):
                if not any(map(is_empty, pairs[at])):
                    known = ",".join(self.matcher.manifest.text.languages)
                    raise RefusalError(
                        422, f"input {at} is outside the model's languages ({known})"
                    )
                ratings[at] = Rating(0.0, _NO_MATCH)
        return ratings

    async def search(self, query: str, top_k: int, where: Where | None) -> tuple[list[Hit], float]:
        """Return one query's hits, and the threshold that they were held to."""
        if (whole := self.index) is None:
            raise RefusalError(404, "this server has no FAQ; start it with --faq F")
        _check("the query", query)
        index = await self._sub_indexes.get(whole, where) if where else whole
        if index is None:
            return [], whole.threshold
        cost = max(top_k, RERANKED) if self.matcher.manifest.kind == "cross" else 1 + top_k // 20
        [hits] = await self._batcher.submit(_Search(index, top_k), [query], cost)
        return hits, index.threshold


def best_first(ratings: Sequence[Rating]) -> list[int]:
    """Return the positions of the ratings. Equals keep their order."""
    return sorted(range(len(ratings)), key=lambda at: -ratings[at].log_odds)


def _check(name: str, text: str) -> None:
    try:
        checked_text(name, text)
    except InputError as error:
        raise RefusalError(422, str(error)) from None
