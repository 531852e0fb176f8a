"""Further sessions on a model's weights, for kinds of call that a process may never see."""

import ctypes
import os
import threading
from dataclasses import dataclass, field
from pathlib import Path

from qmkit.scoring.session import Session, Weights


@dataclass(slots=True)
class _Process:
    """What cannot cross a fork."""

    sessions: dict[int, Session] = field(default_factory=dict)
    opening: threading.Lock = field(default_factory=threading.Lock)
    calls: int = 0


class Spare:
    """A graph for the CPU. A session packs the weights anew, so it waits for a second call."""

    def __init__(self, graph: Path, weights: Weights) -> None:
        self._processes: dict[int, _Process] = {}
        # By the time that they are needed, the folder may hold another model.
        self._graph, self._weights = graph.read_bytes(), weights

    def session(self, cores: int = 1) -> Session | None:
        """Return the session on so many cores, or None if this call must do without."""
        own = self._processes.get(pid := os.getpid()) or self._processes.setdefault(pid, _Process())
        if cores not in own.sessions:
            own.calls += 1
            if own.calls == 1 or not own.opening.acquire(blocking=False):
                return None
            try:
                own.sessions[cores] = Session(self._graph, weights=self._weights, cores=cores)
            finally:
                own.opening.release()
        return own.sessions[cores]

    def __del__(self) -> None:
        for pid, process in self._processes.items():
            # To close a parent's session would wait for threads that are gone.
            if pid != os.getpid():
                ctypes.pythonapi.Py_IncRef(ctypes.py_object(process))
