"""The ASGI application: from requests to handlers, and from their errors to statuses."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4
from starlette.applications import Starlette
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Route

from qmkit.errors import QmError
from qmkit.scoring.matcher import Matcher
from qmkit.serve import cohere, own, tei
from qmkit.serve.gate import Gate
from qmkit.serve.limits import Limits, RefusalError
from qmkit.serve.openapi import Operation, document
from qmkit.serve.service import Service

if TYPE_CHECKING:
    from qmkit.search.index import Index

Endpoint = Callable[[Request], Awaitable[Response]]

_OPERATIONS = [
    Operation("/score", own.score),
    Operation("/search", own.search),
    Operation("/rerank", tei.rerank),
    Operation("/predict", tei.predict),
    Operation("/info", tei.info),
    Operation("/v1/rerank", cohere.rerank_v1),
    Operation("/v2/rerank", cohere.rerank_v2),
]
_PAGE = {"/": "index.html", "/page.js": "page.js", "/page.css": "page.css"}
_TYPES = {".html": "text/html", ".js": "text/javascript", ".css": "text/css"}
_POLICY = "default-src 'self'; img-src data:; form-action 'none'; frame-ancestors 'none'"
_HEADERS = {401: {"www-authenticate": "Bearer"}, 429: {"retry-after": "1"}}
_JSON = "application/json"

_log = logging.getLogger("qmkit")
_encode = msgspec.json.Encoder(enc_hook=str).encode


def create_app(
    matcher: Matcher,
    index: Index | None = None,
    *,
    api_key: str | None = None,
    anonymous: bool = False,
    limits: Limits | None = None,
    threshold: float | None = None,
) -> Starlette:
    """Return what ``qm-serve`` runs, for any ASGI server on asyncio.

    Args:
        matcher: The model.
        index: The FAQ behind ``/search``. ``app.state.service.index`` may be set to another.
        api_key: What clients must send as a bearer token.
        anonymous: Without a key, answer to any host name and not only to localhost.
        limits: The bounds on bodies, batches and the queue.
        threshold: The lowest score of a match in ``/score``, in place of the model's.
    """
    limits = limits or Limits()
    gate, service = Gate(limits, api_key, anonymous), Service(matcher, index, limits, threshold)

    async def metrics(_: Request) -> Response:
        return Response(service.metrics.text(), media_type=CONTENT_TYPE_PLAIN_0_0_4)

    routes = [
        Route(each.path, _endpoint(each, service, gate), methods=["POST" if each.body else "GET"])
        for each in _OPERATIONS
    ]
    described = _encode(document(_OPERATIONS, keyed=api_key is not None))
    routes += [
        Route("/health", _fixed(b"", None)),
        Route("/metrics", metrics),
        Route("/openapi.json", _fixed(described, _JSON)),
    ]
    for path, name in _PAGE.items():
        file = Path(__file__).with_name("page") / name
        routes.append(Route(path, _fixed(file.read_bytes(), _TYPES[file.suffix])))
    app = Starlette(routes=routes)
    app.state.service = service
    return app


def _fixed(content: bytes, kind: str | None) -> Endpoint:
    async def endpoint(_: Request) -> Response:
        return Response(content, headers={"content-security-policy": _POLICY}, media_type=kind)

    return endpoint


def _endpoint(operation: Operation, service: Service, gate: Gate) -> Endpoint:
    decoder, metrics = operation.body and msgspec.json.Decoder(operation.body), service.metrics
    received, answered = (c.labels(operation.path) for c in (metrics.requests, metrics.successes))

    async def answer(request: Request) -> Any:
        gate.identify(request)
        if not decoder:
            return await operation.handler(service)
        async with gate.admit(request) as body:
            handling = operation.handler(service, _decode(decoder, body))
            return await _unless_abandoned(request, handling)

    async def endpoint(request: Request) -> Response:
        start = time.perf_counter()
        received.inc()
        try:
            content = _encode(await answer(request))
        except ClientDisconnect:
            metrics.failures.labels("abandoned").inc()
            return Response(status_code=499)
        except Exception as error:
            refusal = error if isinstance(error, RefusalError) else _failed(operation, error)
            metrics.failures.labels(refusal.kind.lower()).inc()
            content, status = _encode(operation.explain(refusal)), refusal.status
            return Response(content, status, _HEADERS.get(status), _JSON)
        answered.inc()
        metrics.seconds.observe(time.perf_counter() - start)
        return Response(content, media_type=_JSON)

    return endpoint


def _decode(decoder: msgspec.json.Decoder[Any], body: bytearray) -> Any:
    try:
        return decoder.decode(body.removeprefix("\ufeff".encode()))
    except msgspec.ValidationError as error:
        raise RefusalError(422, str(error)[:300]) from None
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise RefusalError(400, f"the body is not JSON in UTF-8: {error}", "Validation") from None


async def _unless_abandoned(request: Request, handling: Awaitable[Any]) -> Any:
    """Return a handler's result, or cancel it and so its queued work if the client leaves."""
    work, leaving = asyncio.ensure_future(handling), asyncio.ensure_future(request.receive())
    try:
        await asyncio.wait((work, leaving), return_when=asyncio.FIRST_COMPLETED)
        if not work.done():
            raise ClientDisconnect
        return work.result()
    finally:
        work.cancel()
        leaving.cancel()


def _failed(operation: Operation, error: Exception) -> RefusalError:
    """Log a failure. Its message could quote a question, of this client's or of another's."""
    cause = str(error) if type(error) is QmError else type(error).__name__
    _log.error("%s failed: %s", operation.path, cause)
    return RefusalError(424, "the model failed; the server's log has the cause")
