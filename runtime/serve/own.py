"""qmkit's own routes, which also say what is a match."""

import math
from typing import Annotated, Any

import numpy as np
from msgspec import Meta, Struct

from qmkit.search.limits import MAX_TOP_K, TOP_K
from qmkit.serve.limits import WHERE_BYTES
from qmkit.serve.service import Service

_Value = str | int | float | bool | None
_Where = Annotated[
    dict[str, _Value | list[_Value]],
    Meta(
        description="Search only the entries with these values: for each column a value, or a "
        "list of which any will do. null stands for a blank cell. It may take "
        f"{WHERE_BYTES:,} bytes as compact JSON.",
        examples=[{"tenant": "north", "category": ["billing", "orders"]}],
    ),
]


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
    where: _Where | None = None


class Found(Struct):
    """An answer: the entry's row from 0, the wording that was found, and the entry's cells."""

    score: float
    match: Annotated[bool, Meta(description="It is sure enough to answer with.")]
    suggest: Annotated[bool, Meta(description='It is no match, but worth a "did you mean".')]
    row: int
    question: str
    answer: Any
    entry: dict[str, Any]


class Hits(Struct):
    """The best answers, matches or not. An empty query has none, nor has an unmet filter."""

    hits: list[Found]
    threshold: Annotated[
        float, Meta(description="The lowest score of a match among the entries that were searched.")
    ]


async def score(service: Service, body: ScoreRequest) -> Scores:
    """Give the probability that the two questions of each pair mean the same."""
    least = float(np.float32(service.threshold))  # Scores are float32, as qm-score compares them.
    results = [
        Scored(None, None) if math.isnan(value) else Scored(round(value, 6), value >= least)
        for value, _ in await service.rate(body.pairs)
    ]
    return Scores(results, service.threshold)


async def search(service: Service, body: SearchRequest) -> Hits:
    """Find a question's best answers in the FAQ."""
    hits, threshold = await service.search(body.query, body.top_k, body.where)
    return Hits([Found(**hit._asdict(), suggest=hit.suggest) for hit in hits], threshold)
