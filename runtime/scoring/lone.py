"""The short way for a call with one pair, which cannot fill a batch or more than one core."""

import ctypes
import os
import threading
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from qmkit.scoring.session import Session, Weights
from qmkit.text.tokenizer import Tokens

_MOST_CORES = 4
"""The products of one pair are small, and cores must meet after each."""


@dataclass(slots=True)
class _Process:
    """What cannot cross a fork."""

    sessions: dict[int, Session] = field(default_factory=dict)
    opening: threading.Lock = field(default_factory=threading.Lock)
    calls: int = 0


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
        cores, pid = min(cores, _MOST_CORES), os.getpid()
        if cores == self.inputs == 1:
            return None
        own = self._processes.get(pid) or self._processes.setdefault(pid, _Process())
        if cores not in own.sessions:
            own.calls += 1
            if own.calls == 1 or not own.opening.acquire(blocking=False):
                return None
            try:
                own.sessions[cores] = Session(self._graph, weights=self._weights, cores=cores)
            finally:
                own.opening.release()
        return own.sessions[cores].run(pair, segment)

    def __del__(self) -> None:
        for pid, process in self._processes.items():
            if (
                pid != os.getpid()
            ):  # Closing a parent's session would wait for threads that are gone.
                ctypes.pythonapi.Py_IncRef(ctypes.py_object(process))
