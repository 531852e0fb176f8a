"""The short way for a call with one pair, which cannot fill a batch or more than one core."""

import time
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from qmkit.scoring.spare import Spare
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


class Lone:
    """Reads one pair in one pass over the weights, each core taking a part.

    Attributes:
        inputs: How many inputs of the network a pair is.
    """

    def __init__(self, graph: Spare, inputs: int) -> None:
        self.inputs, self._graph, self._crowding = inputs, graph, _Crowding()

    def run(self, pair: Sequence[Tokens], segment: int, cores: int) -> NDArray[np.float32] | None:
        """Return a row for each input, or None if the usual way is as good for now."""
        cores = 1 if time.monotonic() < self._crowding.until else min(cores, _MOST_CORES)
        if cores == self.inputs == 1 or not (session := self._graph.session(cores)):
            return None
        start, cpu_start = time.monotonic(), time.process_time()
        outputs = session.run(pair, segment)
        if cores > 1:
            self._crowding.note(time.monotonic() - start, time.process_time() - cpu_start, cores)
        return outputs
