"""Running the network once for each distinct input, on all allowed cores."""

import os
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial

import numpy as np
from numpy.typing import NDArray

from qmkit.errors import QmError
from qmkit.scoring.batches import equal_length_batches
from qmkit.scoring.lone import Lone
from qmkit.scoring.memo import Encoded, Item, Memo
from qmkit.scoring.session import Session
from qmkit.text.tokenizer import Tokenizer, Tokens

_Outputs = NDArray[np.float32] | Future[NDArray[np.float32]]

# On a CPU, fewer tokens waste the weights' trip from memory, and more overflow the cache.
_BATCH_TOKENS = {"cpu": 512, "cuda": 16_384}


@dataclass(slots=True)
class _Job:
    """One window's work."""

    known: Encoded = field(default_factory=dict)
    running: list[tuple[list[Item], list[Tokens], _Outputs]] = field(default_factory=list)
    fresh: dict[Item, None] = field(default_factory=dict)
    borrowed: list[Item] = field(default_factory=list)
    """Inputs that the window before this one is still computing."""


class Encoder:
    """Gives each core a batch of its own, which is faster than sharing out each product."""

    def __init__(
        self,
        tokenizer: Tokenizer,
        session: Session,
        threads: int,
        beside: "Encoder | None" = None,
        lone: Lone | None = None,
    ) -> None:
        self.tokenizer = tokenizer
        self.device = session.device
        self.threads = threads if session.device == "cpu" else 1
        self._session, self._lone = session, lone
        self._calls: set[Memo] = set()
        self._pools: dict[int, ThreadPoolExecutor] = (
            beside._pools if beside else {os.getpid(): ThreadPoolExecutor(self.threads, "qmkit")}
        )

    def encode(
        self, windows: Iterable[list[Item]], width: int | None = None, *, repeats: bool = True
    ) -> Iterator[Encoded]:
        """Yield each window's outputs, cut to ``width``. The next is tokenized while one runs.

        Unless there may be ``repeats``, outputs are not kept for later windows.
        """
        before = job = None
        with closing(Memo()) as memo:
            try:
                self._calls.add(memo)
                for window in windows:
                    before, job = job, _Job()
                    self._start(job, window, before, memo)
                    if before:
                        done = _finish(before, width)
                        job.known.update((item, done[item]) for item in job.borrowed)
                        if repeats:
                            memo.add(list(before.fresh), done)
                        before = None
                        yield done
                if job:
                    yield _finish(job, width)
            finally:
                self._calls.discard(memo)
                for abandoned in filter(None, (before, job)):
                    for *_, outputs in abandoned.running:
                        if isinstance(outputs, Future):
                            outputs.cancel()

    def _start(self, job: _Job, window: list[Item], before: _Job | None, memo: Memo) -> None:
        distinct = list(dict.fromkeys(window))
        job.known = memo.get(distinct)
        for item in distinct:
            if before and item in before.fresh:
                job.borrowed.append(item)
            elif item not in job.known:
                job.fresh[item] = None
        items = list(job.fresh)
        tokens = [self.tokenizer.encode(item) for item in items]
        segment = self.tokenizer.rules.template.second_segment
        if self._lone and len(items) == self._lone.inputs and not before:
            # While other calls are running, they need the other cores.
            outputs = self._lone.run(tokens, segment, self.threads if len(self._calls) == 1 else 1)
            if outputs is not None:
                job.running.append((items, tokens, outputs))
                return
        lengths = [len(each.ids) for each in tokens]
        budget = min(_BATCH_TOKENS[self.device], -(-sum(lengths) // self.threads))
        batches = equal_length_batches(lengths, budget)
        pool = self._pool()
        for positions in batches:
            batch = [tokens[position] for position in positions]
            run = partial(self._session.run, batch, segment)
            here = len(batches) == 1 or (self.threads == 1 and self.device == "cpu")
            own = [items[position] for position in positions]
            job.running.append((own, batch, run() if here else pool.submit(run)))

    def _pool(self) -> ThreadPoolExecutor:
        """Return this process's pool: threads do not survive a fork."""
        pid = os.getpid()
        if pid not in self._pools:
            if self.device == "cuda":
                raise QmError("a GPU model cannot be used across a fork; load it in the child")
            self._pools.setdefault(pid, ThreadPoolExecutor(self.threads, "qmkit"))
        return self._pools[pid]


def _finish(job: _Job, width: int | None) -> Encoded:
    for items, batch, outputs in job.running:
        rows = outputs.result() if isinstance(outputs, Future) else outputs
        for item, tokens, output in zip(items, batch, rows, strict=True):
            job.known[item] = output[:width], tokens.cut
    return job.known
