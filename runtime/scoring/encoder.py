"""Running the network once for each distinct input, on all allowed cores."""

import os
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from functools import partial
from itertools import chain, count, filterfalse
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from qmkit.errors import QmError
from qmkit.scoring.batches import equal_length_batches, mixed_batches
from qmkit.scoring.lone import Lone
from qmkit.scoring.memo import Memo, Rows
from qmkit.scoring.session import Session
from qmkit.scoring.spare import Spare
from qmkit.text.tokenizer import Item, Tokenizer, Tokens

# On a CPU, fewer tokens waste the weights' trip from memory, and more overflow the cache.
BATCH_TOKENS = {"cpu": 512, "cuda": 16_384}


class Encoded(NamedTuple):
    """For each input of a window, the network's output and whether the input was cut."""

    outputs: Rows
    cut: NDArray[np.bool_]


class _Job:
    """One window's work: a table with a row for each distinct input.

    A row is the output and then whether the input was cut. The fresh inputs come first, then those
    that the memo has, and then those that the window before this one is still computing.
    """

    def __init__(self, window: list[Item], before: _Job | None, memo: Memo) -> None:
        fresh, earlier = list(dict.fromkeys(window)), before.rows if before else {}
        borrowed = list(filter(earlier.__contains__, fresh))
        self.fresh = list(filterfalse(earlier.__contains__, fresh))
        known, self._remembered = memo.get(self.fresh)
        if known:
            self.fresh = list(filterfalse(set(known).__contains__, self.fresh))
        self.rows: dict[Item, int] = dict(zip(chain(self.fresh, known, borrowed), count()))
        self.cut: list[bool] = []
        self.batches: list[tuple[list[int], Rows | Future[Rows]]] = []
        self._window, self._borrowed = window, [earlier[item] for item in borrowed]

    def table(self, before: Rows, width: int | None) -> Rows:
        """Wait for the batches, and return the table, given that of the window before."""
        parts = [
            (rows, (own.result() if isinstance(own, Future) else own)[:, :width])
            for rows, own in self.batches
        ]
        columns = parts[0][1].shape[1] + 1 if parts else before.shape[1]
        table, fresh = np.empty((len(self.rows), columns), np.float32), len(self.fresh)
        for rows, outputs in parts:
            table[rows, :-1] = outputs
        table[:fresh, -1] = self.cut
        if fresh < len(table):
            remembered = np.frombuffer(self._remembered, np.float32).reshape(-1, columns)
            borrowed = before[self._borrowed].reshape(-1, columns)
            np.concatenate([remembered, borrowed], out=table[fresh:])
        return table

    def encoded(self, table: Rows) -> Encoded:
        """Return the results in the window's order."""
        rows = np.fromiter(map(self.rows.__getitem__, self._window), np.intp)
        return Encoded(table[rows, :-1], table[rows, -1] > 0)

    def cancel(self) -> None:
        """Drop the batches that have not started."""
        for _, outputs in self.batches:
            if isinstance(outputs, Future):
                outputs.cancel()


class Encoder:
    """Gives each core a batch of its own, which is faster than sharing out each product."""

    def __init__(
        self,
        tokenizer: Tokenizer,
        session: Session,
        threads: int,
        beside: Encoder | None = None,
        lone: Lone | None = None,
        mixed: Spare | None = None,
    ) -> None:
        self.tokenizer = tokenizer
        self.device = session.device
        self.threads = threads if session.device == "cpu" else 1
        self._session, self._lone, self._mixed = session, lone, mixed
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
        table = np.empty((0, 1), np.float32)
        with closing(Memo()) as memo:
            try:
                self._calls.add(memo)
                for window in windows:
                    before, job = job, _Job(window, job, memo)
                    tokens = self.tokenizer.encode_all(job.fresh)
                    job.cut = [each.cut for each in tokens]
                    self._start(job, tokens, first=not before)
                    if before:
                        table = before.table(table, width)
                        if repeats:
                            memo.add(before.fresh, table[: len(before.fresh)])
                        yield before.encoded(table)
                if job:
                    yield job.encoded(job.table(table, width))
            finally:
                self._calls.discard(memo)
                for abandoned in filter(None, (before, job)):
                    abandoned.cancel()

    def _start(self, job: _Job, tokens: list[Tokens], *, first: bool) -> None:
        segment = self.tokenizer.rules.template.second_segment
        if first and self._lone and len(tokens) == self._lone.inputs:
            # While other calls are running, they need the other cores.
            outputs = self._lone.run(tokens, segment, self.threads if len(self._calls) == 1 else 1)
            if outputs is not None:
                job.batches.append((list(range(len(tokens))), outputs))
                return
        lengths = [len(each.ids) for each in tokens]
        budget = min(BATCH_TOKENS[self.device], -(-sum(lengths) // self.threads))
        batches, pool = equal_length_batches(lengths, budget), self._pool()
        mixing = None
        if first and self._mixed:
            joined = mixed_batches(batches, lengths, BATCH_TOKENS[self.device], self.threads)
            if joined and (mixing := self._mixed.session()):
                batches = joined
        here = len(batches) == 1 or (self.threads == 1 and self.device == "cpu")
        for rows in batches:
            session = mixing if mixing and len({lengths[r] for r in rows}) > 1 else self._session
            run = partial(session.run, [tokens[row] for row in rows], segment)
            job.batches.append((rows, run() if here else pool.submit(run)))

    def _pool(self) -> ThreadPoolExecutor:
        """Return this process's pool: threads do not survive a fork."""
        pid = os.getpid()
        if pid not in self._pools:
            if self.device == "cuda":
                raise QmError("a GPU model cannot be used across a fork; load it in the child")
            self._pools.setdefault(pid, ThreadPoolExecutor(self.threads, "qmkit"))
        return self._pools[pid]
