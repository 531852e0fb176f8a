"""A running qm-serve, and clients that are light enough to share its cores."""

import asyncio
import re
import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import uvloop


class Reply(NamedTuple):
    """The answer to one request."""

    status: int
    seconds: float
    body: bytes


class Server:
    """A qm-serve on a free port, until the block ends."""

    def __init__(self, model: Path | str, *options: Any) -> None:
        line = [Path(sys.executable).with_name("qm-serve"), "-m", model, "--port", 0, *options]
        self._process = subprocess.Popen(list(map(str, line)), stderr=subprocess.PIPE, text=True)
        for said in self._process.stderr:
            if found := re.match(r"listening on .*:(\d+)", said):
                self._port = int(found[1])
                return
        sys.exit(f"qm-serve failed: {said}")

    def __enter__(self) -> Server:
        return self

    def __exit__(self, *_: object) -> None:
        self._process.terminate()
        self._process.communicate()

    def peak_megabytes(self) -> float:
        """Return the most memory that it has held."""
        status = Path(f"/proc/{self._process.pid}/status").read_text()
        return int(re.findall(r"VmHWM:\s*(\d+)", status)[0]) * 1024 / 1e6

    def ask(
        self, path: str, bodies: Sequence[Any], clients: int, rate: float | None = None
    ) -> tuple[float, list[Reply]]:
        """Send each body, as fast as replies allow or at a rate. Return seconds and replies."""
        head = "POST {} HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"
        requests = [
            f"{head.format(path)}Content-Length: {len(body)}\r\n\r\n".encode() + body
            for body in map(msgspec.json.encode, bodies)
        ]
        return uvloop.run(self._ask(requests, clients, rate))

    async def _ask(
        self, requests: list[bytes], clients: int, rate: float | None
    ) -> tuple[float, list[Reply]]:
        links = [await asyncio.open_connection("127.0.0.1", self._port) for _ in range(clients)]
        turns, replies, start = enumerate(requests), {}, time.perf_counter()

        async def client(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
            for at, request in turns:
                if rate and (early := start + at / rate - time.perf_counter()) > 0:
                    await asyncio.sleep(early)
                sent = time.perf_counter()
                writer.write(request)
                head = await reader.readuntil(b"\r\n\r\n")
                body = await reader.readexactly(int(re.findall(rb"length: (\d+)", head)[0]))
                replies[at] = Reply(int(head[9:12]), time.perf_counter() - sent, body)
            writer.close()

        await asyncio.gather(*(client(*link) for link in links))
        return time.perf_counter() - start, [replies[at] for at in range(len(requests))]
