"""qmkit's own routes, which also say what is a match."""

import math
from typing import Annotated, Any

from msgspec import Meta, Struct

from qmkit.search.limits import MAX_TOP_K, TOP_K
from qmkit.serve.service import Service


class ScoreRequest(Struct, forbid_unknown_fields=True):
    """Pairs of questions."""

    pairs: list[tuple[str, str]]


class Scored(Struct):
    """Both are null if a question is empty, or outside the model's languages."""

    score: float | None
    match: bool | None


class Scores(Struct):
    """A result for each pair, in their order."""

    results: list[Scored]
    threshold: float


class SearchRequest(Struct, forbid_unknown_fields=True):
    """A question for the FAQ."""

    query: str
    top_k: Annotated[int, Meta(ge=1, le=MAX_TOP_K)] = TOP_K


class Found(Struct):
    """An answer: the entry's row from 0, the wording that was found, and the entry's cells."""

    score: float
    match: bool
    row: int
    question: str
    answer: Any
    entry: dict[str, Any]


class Hits(Struct):
    """The best answers, matches or not. An empty query has none."""

    hits: list[Found]
    threshold: float


async def score(service: Service, body: ScoreRequest) -> Scores:
    """Give the probability that the two questions of each pair mean the same."""
    threshold = service.matcher.threshold
    results = [
        Scored(None, None) if math.isnan(value) else Scored(round(value, 6), value >= threshold)
        for value, _ in await service.rate(body.pairs)
    ]
    return Scores(results, threshold)


async def search(service: Service, body: SearchRequest) -> Hits:
    """Find a question's best answers in the FAQ."""
    hits, threshold = await service.search(body.query, body.top_k)
    return Hits([Found(*hit) for hit in hits], threshold)
