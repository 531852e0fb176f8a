"""The routes of Hugging Face's Text Embeddings Inference, for a reranker with one label."""

from importlib.metadata import version
from typing import Any, Literal, TypedDict

from msgspec import Struct

from qmkit.serve.limits import RefusalError
from qmkit.serve.service import Rating, Service, best_first

_LABEL = "match"


class _Options(Struct, kw_only=True):
    raw_scores: bool = False
    truncate: bool | None = None
    truncation_direction: Literal["right", "left", "Right", "Left"] = "right"

    async def rate(self, service: Service, pairs: list[tuple[str, str]]) -> list[Rating]:
        if not pairs or ("", "") in pairs:
            raise RefusalError(400, "there is no input, or one has only empty strings")
        keep_ends = self.truncation_direction.lower() == "left"
        return await service.rate_all(
            pairs, truncate=self.truncate is not False, keep_ends=keep_ends
        )

    def value(self, rating: Rating) -> float:
        return rating.log_odds if self.raw_scores else rating.score


class RerankRequest(_Options):
    """A query and the texts to compare it with."""

    query: str
    texts: list[str]
    return_text: bool = False


class Rank(Struct, omit_defaults=True):
    """One text's score."""

    index: int
    score: float
    text: str | None = None


class PredictRequest(_Options):
    """One pair, or a list of pairs."""

    inputs: str | list[str | list[str]]


class Prediction(Struct):
    """One pair's score."""

    score: float
    label: str


class Info(TypedDict):
    """The model and the limits."""

    model_id: str
    model_sha: str | None
    model_dtype: str
    served_model_name: str
    model_type: dict[str, Any]
    max_concurrent_requests: int
    max_input_length: int
    max_batch_tokens: int
    max_batch_requests: int
    max_client_batch_size: int
    auto_truncate: bool
    tokenization_workers: int
    version: str
    sha: None
    docker_label: None
    threshold: float
    faq_rows: int | None


async def rerank(service: Service, body: RerankRequest) -> list[Rank]:
    """Rank texts by how likely each is to mean the same as a query."""
    ratings = await body.rate(service, [(body.query, text) for text in body.texts])
    return [
        Rank(at, body.value(ratings[at]), body.texts[at] if body.return_text else None)
        for at in best_first(ratings)
    ]


async def predict(service: Service, body: PredictRequest) -> list[Prediction | list[Prediction]]:
    """Score one pair, or each of a list of pairs."""
    alone = bool(body.inputs) and all(isinstance(item, str) for item in body.inputs)
    inputs = [body.inputs] if alone or isinstance(body.inputs, str) else body.inputs
    if not all(map(any, inputs)):
        raise RefusalError(400, "an input has only empty strings")
    pairs = [(str(i[0]), str(i[1])) for i in inputs if isinstance(i, list) and len(i) == 2]
    if len(pairs) < len(inputs):
        raise RefusalError(
            422, 'this model compares two questions; send ["a", "b"] or a list of such'
        )
    found = [Prediction(body.value(rating), _LABEL) for rating in await body.rate(service, pairs)]
    return [prediction if alone else [prediction] for prediction in found]


async def info(service: Service) -> Info:
    """Describe the model and the limits."""
    manifest, limits = service.matcher.manifest, service.limits
    return Info(
        model_id=manifest.source.name,
        model_sha=manifest.source.revision,
        model_dtype=manifest.parity[service.matcher.device].recipe.precision,
        served_model_name=manifest.source.name,
        model_type={"reranker": {"id2label": {"0": _LABEL}, "label2id": {_LABEL: 0}}},
        max_concurrent_requests=limits.max_requests,
        max_input_length=manifest.text.max_length,
        max_batch_tokens=2 * limits.max_batch * manifest.text.max_length,
        max_batch_requests=limits.max_batch,
        max_client_batch_size=limits.max_pairs,
        auto_truncate=True,
        tokenization_workers=service.lanes,
        version=version("qmkit"),
        sha=None,
        docker_label=None,
        threshold=service.threshold,
        faq_rows=len(service.index.faq.rows) if service.index else None,
    )
