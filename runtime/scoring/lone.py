"""The short way for a call with one pair, which cannot fill a batch or more than one core."""

import ctypes
import os
import threading
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from qmkit.scoring.session import Session, Weights
from qmkit.text.tokenizer import Tokens

_MOST_CORES = 4
"""The products of one pair are small, and cores must meet after each."""
_JUDGED_SECONDS, _FAIR_SHARE, _REST_SECONDS = 0.05, 0.7, 2.0
"""Calls that get less than this share of their cores' time are followed by a rest on one core."""


@dataclass(slots=True)
class _Crowding:
    """Notices when other processes want the cores. One core is then faster than several."""

    until: float = 0.0
    _seconds: float = 0.0
    _shortfall: float = 0.0

    def note(self, seconds: float, cpu_seconds: float, cores: int) -> None:
        """Count a call. Its threads never sleep for long, so it uses all the time that it gets."""
        self._seconds += seconds
        self._shortfall += _FAIR_SHARE * cores * seconds - cpu_seconds
        if self._seconds > _JUDGED_SECONDS:
            self.until = time.monotonic() + _REST_SECONDS * (self._shortfall > 0)
            self._seconds = self._shortfall = 0.0


@dataclass(slots=True)
class _Process:
    """What cannot cross a fork."""

    sessions: dict[int, Session] = field(default_factory=dict)
    opening: threading.Lock = field(default_factory=threading.Lock)
    calls: int = 0
    crowding: _Crowding = field(default_factory=_Crowding)


class Lone:
    """Sessions that read one pair in one pass over the weights, each core taking a part.

    Each packs the weights anew, so it is opened only once a second such call shows a need.

    Attributes:
        inputs: How many inputs of the network a pair is.
    """

    def __init__(self, graph: Path, weights: Weights, inputs: int) -> None:
        self.inputs = inputs
        self._processes: dict[int, _Process] = {}
        # By the time that they are needed, the folder may hold another model.
        self._graph, self._weights = graph.read_bytes(), weights

    def run(self, pair: Sequence[Tokens], segment: int, cores: int) -> NDArray[np.float32] | None:
        """Return a row for each input, or None if the usual way is as good for now."""
        own = self._processes.get(pid := os.getpid()) or self._processes.setdefault(pid, _Process())
        cores = 1 if time.monotonic() < own.crowding.until else min(cores, _MOST_CORES)
        if cores == self.inputs == 1:
            return None
        if cores not in own.sessions:
            own.calls += 1
            if own.calls == 1 or not own.opening.acquire(blocking=False):
                return None
            try:
                own.sessions[cores] = Session(self._graph, weights=self._weights, cores=cores)
            finally:
                own.opening.release()
        start, cpu_start = time.monotonic(), time.process_time()
        outputs = own.sessions[cores].run(pair, segment)
        if cores > 1:
            own.crowding.note(time.monotonic() - start, time.process_time() - cpu_start, cores)
        return outputs

    def __del__(self) -> None:
        for pid, process in self._processes.items():
            # To close a parent's session would wait for threads that are gone.
            if pid != os.getpid():
                ctypes.pythonapi.Py_IncRef(ctypes.py_object(process))
