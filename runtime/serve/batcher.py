"""Running the items of many requests together, off the event loop."""

import asyncio
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from qmkit.serve.limits import Limits, RefusalError

Work = Callable[[list[Any]], Sequence[Any]]
"""Gives a result for each item. Requests whose work is equal may share a batch."""


@dataclass(slots=True)
class _Job:
    work: Work
    items: Sequence[Any]
    cost: int
    """Of each item, in pairs."""
    done: "asyncio.Future[list[Any]]"
    results: list[Any] = field(default_factory=list)


class Batcher:
    """Never waits to fill a batch: what came while the model was busy goes in the next.

    Requests take turns, so a large one holds up a small one by a batch at most. All but the work
    itself happens on the event loop, and needs no lock.

    Attributes:
        queued: The pairs that wait or run.
    """

    def __init__(self, limits: Limits, lanes: int, note_batch: Callable[[int], None]) -> None:
        self._limits, self._free, self._note_batch = limits, lanes, note_batch
        self._threads = ThreadPoolExecutor(lanes, "qmkit-serve")
        self._waiting: deque[_Job] = deque()
        self.queued = 0

    def submit(
        self, work: Work, items: Sequence[Any], cost: int = 1
    ) -> "asyncio.Future[list[Any]]":
        """Return the future results of one or more items. Cancelling it drops what is left."""
        size = cost * len(items)
        if self.queued and self.queued + size > self._limits.max_queue:
            raise RefusalError(
                429, f"the queue holds {self._limits.max_queue:,} pairs (--max-queue)"
            )
        loop = asyncio.get_running_loop()
        job = _Job(work, items, cost, loop.create_future())
        self.queued += size
        job.done.add_done_callback(partial(self._retire, job))
        self._waiting.append(job)
        if self._free:
            loop.call_soon(self._start)  # After the other requests that have just been read.
        return job.done

    def _retire(self, job: _Job, _: object) -> None:
        self.queued -= job.cost * len(job.items)
        job.items = ()

    def _start(self) -> None:
        while self._free and (parts := self._take()):
            items = [item for _, own in parts for item in own]
            self._free -= 1
            self._note_batch(len(items))
            loop = asyncio.get_running_loop()
            running = loop.run_in_executor(self._threads, parts[0][0].work, items)
            running.add_done_callback(partial(self._finish, parts))

    def _take(self) -> list[tuple[_Job, Sequence[Any]]]:
        """Take the next items of the first request, and of later ones with the same work."""
        parts: list[tuple[_Job, Sequence[Any]]] = []
        others: list[_Job] = []
        room = self._limits.max_batch
        while self._waiting and room > 0:
            job = self._waiting.popleft()
            if job.done.done():
                continue
            if parts and job.work != parts[0][0].work:
                others.append(job)
                continue
            start = len(job.results)
            parts.append((job, job.items[start : start + max(room // job.cost, 1)]))
            room -= job.cost * len(parts[-1][1])
        self._waiting.extendleft(reversed(others))
        return parts

    def _finish(
        self, parts: list[tuple[_Job, Sequence[Any]]], running: "asyncio.Future[Sequence[Any]]"
    ) -> None:
        self._free += 1
        error, start = running.exception(), 0
        for job, own in parts:
            start += len(own)
            if job.done.done():
                continue
            if error:
                job.done.set_exception(error)
                continue
            job.results += running.result()[start - len(own) : start]
            if len(job.results) == len(job.items):
                job.done.set_result(job.results)
            else:
                self._waiting.append(job)
        self._start()
