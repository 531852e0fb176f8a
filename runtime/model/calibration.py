"""From a network's raw output to a probability."""

from collections.abc import Sequence
from typing import Annotated

import numpy as np
from msgspec import Meta, Struct
from numpy.typing import NDArray

from qmkit.text.language import language_of


class Curve(Struct, frozen=True):
    """The log-odds of a match are ``slope * raw + intercept``."""

    slope: float
    intercept: float


class Calibration(Struct, frozen=True):
    """A curve for each language, and the probability from which a pair is a match."""

    chinese: Curve
    other: Curve
    threshold: Annotated[float, Meta(ge=0, le=1)]
    fitted_on: str

    def apply(
        self, raw: NDArray[np.float32], pairs: Sequence[tuple[str, str]]
    ) -> NDArray[np.float32]:
        """Return the probabilities of pairs with these cosines or logits."""
        chinese = self.chinese != self.other and [language_of(p) == "chinese" for p in pairs]
        slope = np.where(chinese, self.chinese.slope, self.other.slope)
        intercept = np.where(chinese, self.chinese.intercept, self.other.intercept)
        return sigmoid(slope * raw + intercept).astype(np.float32)


UNCALIBRATED = Calibration(Curve(1.0, 0.0), Curve(1.0, 0.0), 0.5, "the model's own probabilities")


def sigmoid(logits: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return the probabilities that these log-odds stand for."""
    return 1 / (1 + np.exp(-np.maximum(logits, -700.0)))
