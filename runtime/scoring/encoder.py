"""Running the network once for each distinct input, on all allowed cores."""

import os
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from qmkit.errors import QmError
from qmkit.scoring.batches import equal_length_batches
from qmkit.scoring.memo import Item, Memo
from qmkit.scoring.session import Session
from qmkit.text.tokenizer import Tokenizer, Tokens

Encoded = dict[Item, tuple[NDArray[np.float32], bool]]
"""For each input, the network's output and whether the input was cut."""

# On a CPU, fewer tokens waste the weights' trip from memory, and more overflow the cache.
_BATCH_TOKENS = {"cpu": 512, "cuda": 16_384}


@dataclass(slots=True)
class _Job:
    """One window's work."""

    known: Encoded = field(default_factory=dict)
    running: list[tuple[list[Item], list[Tokens], Future[NDArray[np.float32]]]] = field(
        default_factory=list
    )
    fresh: dict[Item, None] = field(default_factory=dict)
    borrowed: list[Item] = field(default_factory=list)
    """Inputs that the window before this one is still computing."""


class Encoder:
    """Gives each core a batch of its own, which is faster than sharing out each product."""

    def __init__(
        self, tokenizer: Tokenizer, session: Session, threads: int, beside: "Encoder | None" = None
    ) -> None:
        self.tokenizer = tokenizer
        self.device = session.device
        self.threads = threads if session.device == "cpu" else 1
        self._session = session
        self._pools: dict[int, ThreadPoolExecutor] = (
            beside._pools if beside else {os.getpid(): ThreadPoolExecutor(self.threads, "qmkit")}
        )

    def encode(self, windows: Iterable[list[Item]], width: int | None = None) -> Iterator[Encoded]:
        """Yield each window's outputs, cut to ``width``. The next is tokenized while one runs."""
        before = job = None
        with closing(Memo()) as memo:
            try:
                for window in windows:
                    before, job = job, _Job()
                    self._start(job, window, before, memo)
                    if before:
                        done = _finish(before, width)
                        job.known.update((item, done[item]) for item in job.borrowed)
                        memo.add([(item, *done[item]) for item in before.fresh])
                        before = None
                        yield done
                if job:
                    yield _finish(job, width)
            finally:
                for abandoned in filter(None, (before, job)):
                    for *_, future in abandoned.running:
                        future.cancel()

    def _start(self, job: _Job, window: list[Item], before: _Job | None, memo: Memo) -> None:
        for item in dict.fromkeys(window):
            if before and item in before.fresh:
                job.borrowed.append(item)
            elif known := memo.get(item):
                job.known[item] = known
            else:
                job.fresh[item] = None
        items = list(job.fresh)
        tokens = [self.tokenizer.encode(item) for item in items]
        lengths = [len(each.ids) for each in tokens]
        budget = min(_BATCH_TOKENS[self.device], -(-sum(lengths) // self.threads))
        batches = equal_length_batches(lengths, budget)
        segment = self.tokenizer.rules.template.second_segment
        pool = self._pool()
        for positions in batches:
            batch = [tokens[position] for position in positions]
            if len(batches) == 1 or (self.threads == 1 and self.device == "cpu"):
                future: Future[NDArray[np.float32]] = Future()
                future.set_result(self._session.run(batch, segment))
            else:
                future = pool.submit(self._session.run, batch, segment)
            job.running.append(([items[position] for position in positions], batch, future))

    def _pool(self) -> ThreadPoolExecutor:
        """Return this process's pool: threads do not survive a fork."""
        pid = os.getpid()
        if pid not in self._pools:
            if self.device == "cuda":
                raise QmError("a GPU model cannot be used across a fork; load it in the child")
            self._pools.setdefault(pid, ThreadPoolExecutor(self.threads, "qmkit"))
        return self._pools[pid]


def _finish(job: _Job, width: int | None) -> Encoded:
    for items, batch, future in job.running:
        for item, tokens, output in zip(items, batch, future.result(), strict=True):
            job.known[item] = output[:width], tokens.cut
    return job.known
