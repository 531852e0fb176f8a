"""Factors from one encoder's pair vectors: where neighbours are found, and a linear trend."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from qmkit.errors import ModelError
from qmkit.scoring.nearest import Projection, Vectors, unit

_DIMENSIONS = 128
_PENALTIES = 1, 3, 10, 30, 100, 300


def pair_vectors(outputs: Vectors) -> Vectors:
    """Return a cross-encoder's own pair vector, or how two questions differ and what they share."""
    if outputs.shape[1] == 1:
        return outputs[:, 0]
    first, second = outputs[:, 0], outputs[:, 1]
    return np.concatenate([unit(np.abs(first - second)), 0.3 * (first + second)], axis=1)


@dataclass(frozen=True)
class Space:
    """The evidence's main directions, and the evidence along them."""

    matrix: Vectors
    """A column for the trend, then one for each direction."""
    shift: Vectors
    places: NDArray[np.float16]

    @classmethod
    def build(
        cls, vectors: Vectors, surprises: NDArray[np.float64]
    ) -> tuple[Space, NDArray[np.float64]]:
        """Find the directions, and the trend: a ridge regression of the surprises on the vectors.

        Also return each pair's trend as it would be without that pair.
        """
        mean = vectors.mean(axis=0)
        centred = vectors - mean
        spreads, directions = np.linalg.eigh((centred.T @ centred).astype(np.float64))
        scale = max(spreads.sum() / len(vectors), 1e-12)
        directions = directions.astype(np.float32)
        turned = centred @ directions
        pulls, squares = turned.T @ surprises.astype(np.float32), np.square(turned)
        fits = []
        for penalty in _PENALTIES:
            damping = (1 / (spreads + penalty * scale)).astype(np.float32)
            leverage = squares @ damping
            without = (turned @ (pulls * damping) - leverage * surprises) / (1 - leverage)
            fits.append((np.square(without - surprises).sum(), pulls * damping, without))
        _, trend, without = min(fits, key=lambda fit: fit[0])
        matrix = np.column_stack([directions @ trend, directions[:, -_DIMENSIONS:]])
        places = unit(turned[:, -_DIMENSIONS:]).astype(np.float16)
        return cls(matrix, -mean @ matrix, places), without

    @cached_property
    def evidence(self) -> Vectors:
        """The evidence's unit vectors."""
        return self.places.astype(np.float32)

    @cached_property
    def _projection(self) -> Projection:
        return Projection(self.matrix, self.shift)

    def locate(self, vectors: Vectors) -> tuple[Vectors, Vectors]:
        """Return the trend and the unit vector of each pair."""
        if vectors.shape[1] != len(self.matrix):
            raise ModelError("the model's evidence is for another encoder; export it again")
        projected = self._projection(vectors)
        return projected[:, 0], unit(projected[:, 1:])
