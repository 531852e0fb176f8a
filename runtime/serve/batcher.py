"""Running the items of many requests together, off the event loop."""

import asyncio
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from itertools import accumulate
from typing import Any

from qmkit.serve.limits import Limits, RefusalError

Work = Callable[[list[Any]], Sequence[Any]]
"""Gives a result for each item. Requests whose work is equal may share a batch."""

_PAUSE_SHARE, _LONGEST_PAUSE = 0.25, 0.01
"""After a batch, the next may wait this share of its time, and at most so many seconds."""


@dataclass(slots=True)
class _Job:
    work: Work
    items: Sequence[Any]
    cost: int
    """Of each item, in pairs."""
    done: asyncio.Future[list[Any]]
    results: list[Any] = field(default_factory=list)


class Batcher:
    """Gathers what came while the model was busy into its next batch.

    Requests take turns, so a large one holds up a small one by a batch at most. All but the work
    itself happens on the event loop, and needs no lock.

    Attributes:
        lanes: How many batches may run at once. A second, if it is full, fills the gaps that
            the first leaves on the cores.
        queued: The pairs that wait or run.
    """

    def __init__(self, limits: Limits, note_batch: Callable[[int], None]) -> None:
        self._limits, self._note_batch = limits, note_batch
        self.lanes = 2 if limits.max_batch > 1 else 1
        self._threads = ThreadPoolExecutor(self.lanes, "qmkit-serve")
        self._waiting: deque[_Job] = deque()
        self.queued = self._running = self._expected = 0
        self._pause: asyncio.TimerHandle | None = None

    def submit(self, work: Work, items: Sequence[Any], cost: int = 1) -> asyncio.Future[list[Any]]:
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
        if self._pause and len(self._waiting) >= self._expected:
            self._resume()
        elif self._running < self.lanes:
            loop.call_soon(self._start)  # After the other requests that have just been read.
        return job.done

    def _retire(self, job: _Job, _: object) -> None:
        self.queued -= job.cost * len(job.items)
        job.items = ()

    def _may_start(self) -> bool:
        if self._running == self.lanes:
            return False
        if not (self._running or self._pause):
            return True
        left = (job.cost * (len(job.items) - len(job.results)) for job in self._waiting)
        return any(total >= self._limits.max_batch for total in accumulate(left))

    def _resume(self) -> None:
        if self._pause:
            self._pause.cancel()
            self._pause = None
        self._start()

    def _start(self) -> None:
        while self._may_start() and (parts := self._take()):
            items = [item for _, own in parts for item in own]
            self._running += 1
            self._note_batch(len(items))
            loop = asyncio.get_running_loop()
            running = loop.run_in_executor(self._threads, parts[0][0].work, items)
            running.add_done_callback(partial(self._finish, parts, loop.time()))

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
        self,
        parts: list[tuple[_Job, Sequence[Any]]],
        began: float,
        running: asyncio.Future[Sequence[Any]],
    ) -> None:
        self._running -= 1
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
        answered = sum(job.done.done() for job, _ in parts)
        if answered and not (self._running or self._pause) and answered + len(self._waiting) > 2:
            # Busy clients ask again at once, and one batch of all is cheaper than two of half.
            self._expected = answered + len(self._waiting)
            loop = asyncio.get_running_loop()
            seconds = min(_PAUSE_SHARE * (loop.time() - began), _LONGEST_PAUSE)
            self._pause = loop.call_later(seconds, self._resume)
        self._start()
