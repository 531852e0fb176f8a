"""Listening, and running the application until a signal ends it."""

import logging
import os
import signal
import socket
import threading
from collections.abc import Callable

import uvicorn
from starlette.applications import Starlette

from qmkit.errors import InputError, QmError
from qmkit.serve.gate import is_loopback
from qmkit.serve.protocol import BoundedProtocol

_CONNECTIONS_PER_REQUEST = 8
_log = logging.getLogger("qmkit")


def bind(host: str, port: int, *, guarded: bool) -> socket.socket:
    """Take an address, which must be this machine's own unless the server is ``guarded``."""
    try:
        found = socket.getaddrinfo(host or None, port, 0, socket.SOCK_STREAM, 0, socket.AI_PASSIVE)
    except (OSError, UnicodeError) as error:
        raise InputError(f"unknown host {host!r} ({error}); give an address with --host") from error
    family, kind, protocol, _, address = min(found, key=lambda each: each[0])  # IPv4 first.
    if not (guarded or is_loopback(str(address[0]))):
        raise InputError(
            f"anyone who can reach {address[0]} could use the server; set QM_API_KEY or --api-key, "
            "or allow that with --no-auth"
        )
    listener = socket.socket(family, kind, protocol)
    try:
        if os.name == "posix":  # On Windows, this would let another program take the port.
            listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        listener.bind(address)
    except OSError as error:
        listener.close()
        raise QmError(
            f"cannot listen on {host} port {port}: {error.strerror}; change --host or --port"
        ) from error
    return listener


def run(app: Starlette, listener: socket.socket, reload: Callable[[], None]) -> None:
    """Serve until SIGTERM or SIGINT, and then finish what was accepted. SIGHUP calls ``reload``."""
    config = uvicorn.Config(
        app,
        access_log=False,  # A path could hold a question.
        log_level="error",
        http=BoundedProtocol,
        lifespan="off",
        proxy_headers=False,
        server_header=False,
        ws="none",
        timeout_keep_alive=75,  # Longer than proxies keep theirs, or requests are lost in between.
        limit_concurrency=max(
            _CONNECTIONS_PER_REQUEST * app.state.service.limits.max_requests, 4096
        ),
    )
    server = uvicorn.Server(config)
    # uvicorn raises the signal again when it is done, which would be a failure's exit status.
    for number in signal.SIGTERM, signal.SIGINT:
        signal.signal(number, lambda *_: setattr(server, "should_exit", True))
    if hasattr(signal, "SIGHUP"):
        signal.signal(signal.SIGHUP, lambda *_: threading.Thread(target=reload).start())
    listener.listen(config.backlog)
    host, port, *_ = listener.getsockname()
    _log.info("listening on http://%s:%d", f"[{host}]" if ":" in host else host, port)
    server.run([listener])
    _log.info("stopped")
