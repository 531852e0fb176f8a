"""uvicorn's fast HTTP parser, with the bounds on headers that it lacks."""

import asyncio

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from qmkit.serve.limits import READING_SECONDS

_HEADER_BYTES = 1 << 16
_TOO_LARGE = b"HTTP/1.1 431 Request Header Fields Too Large\r\ncontent-length: 0\r\n\r\n"


class BoundedProtocol(HttpToolsProtocol):
    """Closes a connection whose headers are too long, or too long in coming."""

    _held = 0
    """Bytes since the parser last handed anything on."""
    _deadline: asyncio.TimerHandle | None = None

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        """Start waiting for a request."""
        super().connection_made(transport)
        self._deadline = self.loop.call_later(READING_SECONDS, transport.close)

    def connection_lost(self, exc: Exception | None) -> None:
        """Stop waiting."""
        self._handed_on()
        super().connection_lost(exc)

    def data_received(self, data: bytes | memoryview) -> None:
        """Parse some bytes."""
        self._held += len(data)
        super().data_received(data)
        if self._held > _HEADER_BYTES:
            self.transport.write(_TOO_LARGE)
            self.transport.close()
        elif self._held and not self._deadline:
            self._deadline = self.loop.call_later(READING_SECONDS, self.transport.close)

    def on_headers_complete(self) -> None:
        """Start a request."""
        self._handed_on()
        super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        """Pass on a part of the body, which the application bounds."""
        self._handed_on()
        super().on_body(body)

    def on_message_complete(self) -> None:
        """End a request."""
        self._handed_on()
        super().on_message_complete()

    def _handed_on(self) -> None:
        self._held = 0
        if self._deadline:
            self._deadline.cancel()
            self._deadline = None
