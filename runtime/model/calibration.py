"""From a network's raw output to a probability."""

import re
from collections.abc import Sequence
from typing import Annotated

import numpy as np
from msgspec import Meta, Struct
from numpy.typing import NDArray

from qmkit.model.conflict_weights import Weights
from qmkit.text.language import language_of


class Curve(Struct, frozen=True):
    """The log-odds of a match are ``slope * stretch(raw, bend) + intercept``.

    Where a pair's words are at hand, ``overlap`` times their overlap less a half is added. It is
    negative for a model whose cosine overrates questions that share most of their words.
    """

    slope: float
    intercept: float
    bend: Annotated[float, Meta(ge=0, lt=1)] = 0.0
    overlap: float = 0.0

    def log_odds(self, raw: NDArray[np.float32]) -> NDArray[np.float64]:
        """Return the log-odds for cosines or logits."""
        return self.slope * stretch(raw, self.bend) + self.intercept


def stretch(raw: NDArray[np.float32], bend: float) -> NDArray[np.float64]:
    """Spread out cosines near 1, where some encoders crowd them. A bend of 0 changes nothing."""
    values = raw.astype(np.float64)
    return np.arctanh(bend * np.clip(values, -1, 1)) if bend else values


class Calibration(Struct, frozen=True):
    """A curve for each language, and the probability from which a pair is a match."""

    chinese: Curve
    other: Curve
    threshold: Annotated[float, Meta(ge=0, le=1)]
    fitted_on: str
    conflicts: Weights = {}
    """The weights that were fitted to labels. Other kinds of conflict have their default."""

    @property
    def aim(self) -> str | None:
        """What the threshold was chosen for, if it was chosen on the user's pairs."""
        found = re.search(r", for ([^:]+):", self.fitted_on)
        return found[1] if found else None

    @property
    def precision(self) -> float | None:
        """The precision that the threshold was chosen for, if it was for one."""
        _, wanted, number = (self.aim or "").partition("a precision of ")
        return float(number) if wanted else None

    def log_odds(self, raw: NDArray[np.float32], chinese: NDArray[np.bool_]) -> NDArray[np.float64]:
        """Return the log-odds of pairs with these cosines or logits, some of them Chinese."""
        if self.chinese == self.other:
            return self.other.log_odds(raw)
        return np.where(chinese, self.chinese.log_odds(raw), self.other.log_odds(raw))

    def of_pairs(
        self,
        raw: NDArray[np.float32],
        pairs: Sequence[tuple[str, str]],
        overlaps: Sequence[float] = (),
    ) -> NDArray[np.float64]:
        """Return the same, given the pairs and perhaps the overlaps of their words."""
        languages = self.chinese != self.other and [language_of(p) == "chinese" for p in pairs]
        log_odds = self.log_odds(raw, chinese := np.array(languages, np.bool_))
        if overlaps and (self.chinese.overlap or self.other.overlap):
            weights = np.where(chinese, self.chinese.overlap, self.other.overlap)
            log_odds += weights * np.subtract(overlaps, 0.5)
        return log_odds

    def apply(
        self, raw: NDArray[np.float32], pairs: Sequence[tuple[str, str]]
    ) -> NDArray[np.float32]:
        """Return the probabilities of pairs with these cosines or logits, by the curves alone."""
        return sigmoid(self.of_pairs(raw, pairs)).astype(np.float32)


UNCALIBRATED = Calibration(Curve(1.0, 0.0), Curve(1.0, 0.0), 0.5, "the model's own probabilities")


def sigmoid(logits: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return the probabilities that these log-odds stand for."""
    probabilities: NDArray[np.float64] = 1 / (1 + np.exp(-np.maximum(logits, -700.0)))
    return probabilities
