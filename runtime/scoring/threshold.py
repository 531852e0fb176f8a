"""Choosing the score from which a pair is a match."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from qmkit.errors import InputError

BEST_F1 = "the best F1"


class Sweep(NamedTuple):
    """What each distinct score, from the highest down, would do as the threshold."""

    levels: NDArray[np.float32]
    predicted: NDArray[np.intp]
    found: NDArray[np.intp]
    """Matches among the predicted."""


class UnreachablePrecisionError(InputError):
    """No threshold is as precise as was asked."""

    def __init__(self, wanted: float, best: float) -> None:
        super().__init__(
            f"no threshold reaches a precision of {wanted}; "
            f"the best is {best:.4f}, so lower --precision"
        )
        self.best = best


def sweep(scores: NDArray[np.float32], labels: NDArray[np.bool_]) -> Sweep:
    """Try every threshold. Equal scores cannot be told apart, so they go together."""
    order = np.argsort(-scores)
    ranked = scores[order]
    cuts = np.flatnonzero(np.append(ranked[:-1] > ranked[1:], True))
    return Sweep(ranked[cuts], cuts + 1, np.cumsum(labels[order], dtype=np.intp)[cuts])


def fit_threshold(
    scores: NDArray[np.float32],
    labels: NDArray[np.bool_],
    precision: float | None,
    *,
    steady: bool = False,
) -> tuple[float, str]:
    """Return a threshold, and what it was chosen for.

    That is the most recall at the wanted precision, or else the best accuracy. Where matches are
    so rare that always answering no is about as accurate, it is the best F1.

    With ``steady``, calibrated scores keep 0.5 unless the most accurate threshold is better by
    more than chance. On a few hundred pairs or less, that does better on new ones.
    """
    levels, predicted, found = sweep(scores, labels)
    gain = 2 * found - predicted  # Right answers, beyond those of always answering no.
    if precision is not None:
        reached = np.flatnonzero(found / predicted >= precision)
        if not len(reached):
            # Rounded down, so that asking for the best succeeds.
            highest = int((10_000 * found // predicted).max()) / 10_000
            raise UnreachablePrecisionError(precision, highest)
        best, aim = reached[found[reached].argmax()], f"a precision of {precision:g}"
    elif not scores.any():
        raise InputError("the model scores every pair 0; calibrate another model")
    elif gain.max() > 2 * np.sqrt(predicted[gain.argmax()]) or (steady and labels.mean() > 1 / 3):
        best, aim = gain.argmax(), "the best accuracy"
        even = scores >= 0.5
        lead, moved = (
            gain[best] - 2 * labels[even].sum() + even.sum(),
            abs(predicted[best] - even.sum()),
        )
        if steady and lead <= 2 * np.sqrt(moved):
            return 0.5, "even odds"
    else:
        return best_f1_threshold(scores, labels), BEST_F1
    return _just_below(levels, best), aim


def best_f1_threshold(scores: NDArray[np.float32], labels: NDArray[np.bool_]) -> float:
    """Return the threshold with the best F1."""
    levels, predicted, found = sweep(scores, labels)
    return _just_below(levels, (found / (predicted + labels.sum())).argmax())


def _just_below(levels: NDArray[np.float32], position: np.intp) -> float:
    above, below = np.pad(levels, (0, 1))[position : position + 2]
    middle = (above + below) / 2
    return float(middle if middle > below else above)


def threshold_text(threshold: float) -> str:
    """Write a threshold in the fewest digits that divide float32 scores in the same place."""
    spellings = (f"{threshold:.{digits}g}" for digits in range(1, 18))
    return next(text for text in spellings if np.float32(float(text)) == np.float32(threshold))
