"""The OpenAPI document, from the types of the routes."""

from collections.abc import Awaitable, Callable, Sequence
from importlib.metadata import version
from typing import Any, NamedTuple, get_type_hints

import msgspec

from qmkit.serve.limits import REFUSALS, RefusalError


class Failure(msgspec.Struct):
    """Why a request was refused, as TEI says it."""

    error: str
    error_type: str


class CohereFailure(msgspec.Struct):
    """Why a request was refused, as Cohere says it."""

    message: str


class Operation(NamedTuple):
    """A route. Its handler takes the service and, if it is a POST, a ``body``."""

    path: str
    handler: Callable[..., Awaitable[Any]]

    @property
    def body(self) -> Any:
        """The type of the request, or None."""
        return get_type_hints(self.handler).get("body")

    @property
    def failure(self) -> type[Failure | CohereFailure]:
        """The type of an error."""
        return CohereFailure if self.path.startswith("/v") else Failure

    def explain(self, refusal: RefusalError) -> Failure | CohereFailure:
        """Return the body of an error."""
        if self.failure is Failure:
            return Failure(str(refusal), refusal.kind)
        return CohereFailure(str(refusal))


def document(operations: Sequence[Operation], *, keyed: bool) -> dict[str, Any]:
    """Describe these routes, and the two that need no key."""
    replies = [get_type_hints(operation.handler)["return"] for operation in operations]
    types = [*replies, *filter(None, (each.body for each in operations)), Failure, CohereFailure]
    schemas, named = msgspec.json.schema_components(
        types, ref_template="#/components/schemas/{name}"
    )

    def content(kind: Any) -> dict[str, Any]:
        return {"content": {"application/json": {"schema": schemas[types.index(kind)]}}}

    paths: dict[str, Any] = {
        path: {"get": {"summary": summary, "responses": {"200": {"description": "Done"}}}}
        for path, summary in [("/health", "Tell that it is up."), ("/metrics", "Give figures.")]
    }
    for operation, reply in zip(operations, replies, strict=True):
        responses = {"200": {"description": "Done", **content(reply)}}
        for status in REFUSALS if operation.body else (401, 403):
            responses[str(status)] = {
                "description": REFUSALS[status][1],
                **content(operation.failure),
            }
        described: dict[str, Any] = {
            "operationId": operation.handler.__name__,
            "summary": operation.handler.__doc__,
            "responses": responses,
            "security": [{"key": []}] * keyed,
        }
        if operation.body:
            described["requestBody"] = {"required": True, **content(operation.body)}
        paths[operation.path] = {"post" if operation.body else "get": described}
    return {
        "openapi": "3.1.0",
        "info": {"title": "qmkit", "version": version("qmkit")},
        "paths": paths,
        "components": {
            "schemas": named,
            "securitySchemes": {"key": {"type": "http", "scheme": "bearer"}},
        },
    }
