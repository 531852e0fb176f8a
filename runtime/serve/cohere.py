"""Cohere's rerank routes. Their options for models, chunks and priority change nothing here."""

import uuid
from typing import Annotated, Any

from msgspec import Meta, Struct

from qmkit.files.wordings import is_empty
from qmkit.serve.limits import RefusalError
from qmkit.serve.service import Service, best_first

_Count = Annotated[int, Meta(ge=1)]


class RerankV1Request(Struct):
    """A query, and documents that are texts or maps of texts."""

    query: str
    documents: list[str | dict[str, str]]
    top_n: _Count | None = None
    rank_fields: list[str] | None = None
    return_documents: bool | None = None


class RerankV2Request(Struct):
    """A query, and documents."""

    query: str
    documents: list[str]
    top_n: _Count | None = None


class Result(Struct, omit_defaults=True):
    """One document's score."""

    index: int
    relevance_score: float
    document: dict[str, str] | None = None


class Reranked(Struct):
    """The documents, best first."""

    id: str
    results: list[Result]
    meta: dict[str, Any]


async def rerank_v1(service: Service, body: RerankV1Request) -> Reranked:
    """Rank documents by how likely each is to mean the same as a query."""
    fields = dict.fromkeys(body.rank_fields or ["text"])
    texts = []
    for at, document in enumerate(body.documents):
        if isinstance(document, str):
            texts.append(document)
        elif fields.keys() <= document.keys():
            texts.append("\n".join(document[name] for name in fields))
        else:
            raise RefusalError(400, f"document {at} lacks 'text', or one of the rank_fields")
    reranked = await _rerank(service, RerankV2Request(body.query, texts, body.top_n), "1")
    for result in reranked.results if body.return_documents else ():
        own = body.documents[result.index]
        result.document = {"text": texts[result.index]} | ({} if isinstance(own, str) else own)
    return reranked


async def rerank_v2(service: Service, body: RerankV2Request) -> Reranked:
    """Rank documents by how likely each is to mean the same as a query."""
    return await _rerank(service, body, "2")


async def _rerank(service: Service, body: RerankV2Request, version: str) -> Reranked:
    if is_empty(body.query):
        raise RefusalError(400, "the query is empty")
    if not body.documents:
        raise RefusalError(400, "there are no documents")
    ratings = await service.rate_all([(body.query, text) for text in body.documents])
    results = [Result(at, ratings[at].score) for at in best_first(ratings)[: body.top_n]]
    return Reranked(str(uuid.uuid4()), results, {"api_version": {"version": version}})
