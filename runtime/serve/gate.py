"""Who may ask, and how much may be read at once."""

import asyncio
import hmac
import ipaddress
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from starlette.requests import Request

from qmkit.errors import InputError
from qmkit.serve.limits import READING_SECONDS, Limits, RefusalError


def is_loopback(host: str) -> bool:
    """Tell whether a name or an address can only mean this machine."""
    with suppress(ValueError):
        return ipaddress.ip_address(host).is_loopback
    return f".{host.lower()}".endswith(".localhost")


def check_key(key: str | None) -> None:
    """Refuse a key that no client could send, or that anyone could."""
    if key is not None and not (key and key.isascii() and key.isprintable() and " " not in key):
        raise InputError("an API key is one or more ASCII characters, with no spaces")


class Gate:
    """Refuses a request before its body is read, where it can."""

    def __init__(self, limits: Limits, key: str | None, anonymous: bool) -> None:
        check_key(key)
        self._limits, self._key, self._anonymous = limits, key and key.encode(), anonymous
        self._requests = self._bytes = 0

    def identify(self, request: Request) -> None:
        """Refuse a stranger."""
        if self._key:
            scheme, _, key = request.headers.get("authorization", "").partition(" ")
            if not (
                scheme.lower() == "bearer" and hmac.compare_digest(key.strip().encode(), self._key)
            ):
                raise RefusalError(401, "send the API key as 'Authorization: Bearer KEY'")
        elif not self._anonymous:
            # A web page can have its own name resolve to this machine, and so read the FAQ.
            host = request.headers.get("host", "localhost")
            name = host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]
            if not is_loopback(name):
                raise RefusalError(403, "call it as localhost, or start it with a key or --no-auth")

    @asynccontextmanager
    async def admit(self, request: Request) -> AsyncIterator[bytearray]:
        """Yield the body, and hold the request's place until it is answered."""
        limits, headers = self._limits, request.headers
        kind = headers.get("content-type", "").partition(";")[0].strip().lower()
        if kind != "application/json" and not kind.endswith("+json"):
            raise RefusalError(415, "send the header 'Content-Type: application/json'")
        self._check_size(int(headers.get("content-length", 0)))
        if self._requests >= limits.max_requests:
            raise RefusalError(
                429, f"{limits.max_requests:,} requests are waiting (--max-requests)"
            )
        body = bytearray()
        self._requests += 1
        try:
            try:
                async with asyncio.timeout(READING_SECONDS):
                    async for chunk in request.stream():
                        self._check_size(len(body) + len(chunk))
                        if self._bytes + len(chunk) > limits.bytes_at_once:
                            raise RefusalError(429, "too many large requests are waiting")
                        body += chunk
                        self._bytes += len(chunk)
            except TimeoutError:
                raise RefusalError(408, f"the body took over {READING_SECONDS} s to come") from None
            yield body
        finally:
            self._requests -= 1
            self._bytes -= len(body)

    def _check_size(self, size: int) -> None:
        if size > (most := self._limits.max_body):
            raise RefusalError(413, f"the body is over the {most:,} bytes of --max-body")
