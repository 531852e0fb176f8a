"""The score from which a hit is an answer.

The best of many entries scores high by chance, so a threshold for pairs accepts far too much.
This one is fitted to the best scores of queries whose own answer is withheld.
"""

from typing import Annotated, Literal

import numpy as np
from msgspec import Meta, Struct
from numpy.typing import NDArray

from qmkit.errors import InputError

FALSE_ANSWERS = 0.05
_RISK = 0.1
"""The chance that the true share of false answers is above the one that was allowed."""


class Threshold(Struct, frozen=True):
    """A threshold, and where it came from."""

    value: Annotated[float, Meta(ge=0, le=1)]
    source: Literal["faq", "queries", "given"]
    false_answers: Annotated[float, Meta(gt=0, lt=1)] = FALSE_ANSWERS
    trials: int = 0

    def __str__(self) -> str:
        if self.source == "given":
            return "as given"
        own = "the FAQ's own wordings" if self.source == "faq" else "your queries"
        return (
            f"for at most {100 * self.false_answers:g}% false answers to {self.trials:,} of {own}"
        )


def given(value: float) -> Threshold:
    """Return a threshold that the user chose."""
    if not 0 <= value <= 1:
        raise InputError(f"a threshold is from 0 to 1, not {value}")
    return Threshold(float(value), "given")


def check_share(false_answers: float | None) -> None:
    """Refuse a share that no threshold could be fitted to."""
    if false_answers is not None and not 0 < false_answers < 1:
        raise InputError(f"false answers are a share between 0 and 1, not {false_answers}")


def fewest_trials(false_answers: float) -> int:
    """Return how many trials it takes to vouch for a share."""
    return int(np.ceil(np.log(_RISK) / np.log1p(-false_answers)))


def above_false_answers(scores: NDArray[np.float64], false_answers: float) -> float:
    """Return the lowest threshold that these wrong hits show to be safe; of too few, above all."""
    trials, passed = len(scores), np.arange(1, len(scores))
    # The binomial chances of 0, 1, 2 and more, each from the one before.
    steps = np.log((trials - passed + 1) / passed * false_answers / (1 - false_answers))
    chances = np.exp(trials * np.log1p(-false_answers) + np.append(0, steps.cumsum()))
    allowed = max(int((chances.cumsum() <= _RISK).sum()) - 1, 0)
    return min(round(float(np.sort(scores)[-1 - allowed]) + 1e-6, 6), 1.0)
