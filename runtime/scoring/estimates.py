"""Figures with 95% confidence intervals, in closed form: no resampling, so nothing is random."""

import math
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from qmkit.scoring.metrics import Confusion, placements

_Z_SQUARED = NormalDist().inv_cdf(0.975) ** 2


class Estimate(NamedTuple):
    """A figure from 0 to 1, and the ends of its interval."""

    value: float
    low: float
    high: float


Figures = dict[str, Estimate | None]


def as_plain(figures: Figures) -> dict[str, Any]:
    """Return each figure's value, and all their intervals, for JSON."""
    return {
        **{name: figure and figure.value for name, figure in figures.items()},
        "intervals": {
            name: figure and [figure.low, figure.high] for name, figure in figures.items()
        },
    }


def as_lines(figures: Figures, titles: dict[str, str]) -> list[str]:
    """Return the figures as an aligned table."""
    width = max(map(len, titles.values())) + 2
    lines = [f"{'':{width}}value   95% interval"]
    for name, figure in figures.items():
        numbers = "{:.4f}  {:.4f} to {:.4f}".format(*figure) if figure else "undefined"
        lines.append(f"{titles[name]:{width}}{numbers}")
    return lines


def share(part: int, whole: int) -> Estimate | None:
    """Return a proportion with its continuity-corrected Wilson interval; None of nothing."""
    return _estimate(part / whole, whole, 1 / whole) if whole else None


def at_threshold(confusion: Confusion) -> dict[str, Estimate | None]:
    """Return accuracy, precision, recall and F1."""
    shares = confusion.shares()
    figures = {name: share(*shares[name]) for name in ("accuracy", "precision", "recall")}
    # F1 is no proportion of independent trials, but it is 2J / (1 + J), and J is one: the found
    # matches among the pairs that either the label or the model calls a match.
    overlap = share(confusion.found, confusion.matches + confusion.false_matches)
    return {**figures, "f1": overlap and Estimate(*(2 * j / (1 + j) for j in overlap))}


def area_under_roc(scores: NDArray[np.float32], labels: NDArray[np.bool_]) -> Estimate | None:
    """Return the AUC; None unless there are pairs of both labels."""
    matches, others = scores[labels], scores[~labels]
    fewer = min(len(matches), len(others))
    if not fewer:
        return None
    sides = placements(matches, others), placements(others, matches)
    value = float(sides[0].mean())
    variance = sum(float(side.var()) / max(len(side) - 1, 1) for side in sides)  # DeLong's.
    return _estimate(value, fewer, variance / (value * (1 - value)) if variance else 0.0)


def _estimate(value: float, size: int, dispersion: float) -> Estimate:
    """Bound a mean of ``size`` values whose variance is ``dispersion * value * (1 - value)``."""
    return Estimate(
        value, _lowest(value, size, dispersion), 1 - _lowest(1 - value, size, dispersion)
    )


def _lowest(value: float, size: int, dispersion: float) -> float:
    """Return the lowest truth from which ``value`` is within 1.96 standard errors.

    The error is not the sample's own, which is 0 at a perfect score. It is that of the sample
    with enough outright failures mixed in to bring its mean down to the truth, t:

        (value - t)² = z² t (dispersion (1 - value) + (value - t) / size)

    With a dispersion of 1 / size, the right side is z² t (1 - t) / size, which is Wilson's bound.
    """
    value -= 0.5 / size  # The continuity correction.
    if value <= 0:
        return 0.0
    a = 1 + _Z_SQUARED / size
    b = 2 * value + _Z_SQUARED * (dispersion * (1 - value) + value / size)
    return (b - math.sqrt(b * b - 4 * a * value * value)) / (2 * a)
