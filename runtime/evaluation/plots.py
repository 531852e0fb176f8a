"""The numbers behind the report's plots, few of them however many pairs there are."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from qmkit.scoring.estimates import Estimate, share
from qmkit.scoring.threshold import sweep

HISTOGRAM_BINS = 20
_CALIBRATION_BINS = 10
_CURVE_STEPS = 250


class Bar(NamedTuple):
    """The pairs of one label whose scores lie in a range."""

    start: float
    end: float
    pairs: int
    share: float


class Group(NamedTuple):
    """Pairs with similar scores, and the share of them that match."""

    mean_score: float
    pairs: int
    matching: Estimate


def _bins(scores: NDArray[np.float32], count: int) -> NDArray[np.intp]:
    """Return each score's bin. One on an edge goes above it, as it does at a threshold."""
    return np.digitize(scores, (np.arange(1, count) / count).astype(np.float32))


def histogram(scores: NDArray[np.float32]) -> list[Bar]:
    """Return the bars that are not empty."""
    counts = np.bincount(_bins(scores, HISTOGRAM_BINS)).tolist()
    return [
        Bar(at / HISTOGRAM_BINS, (at + 1) / HISTOGRAM_BINS, pairs, pairs / len(scores))
        for at, pairs in enumerate(counts)
        if pairs
    ]


def precision_recall(
    scores: NDArray[np.float32], labels: NDArray[np.bool_]
) -> list[tuple[float, float]]:
    """Return recall and precision at a choice of thresholds, from the highest down."""
    if not labels.any():
        return []
    _, predicted, found = sweep(scores, labels)
    # Even steps of recall follow rare matches; even steps of rank follow drops in precision.
    by_recall = np.searchsorted(found, np.linspace(1, found[-1], _CURVE_STEPS))
    kept = np.union1d(by_recall, np.linspace(0, len(found) - 1, _CURVE_STEPS, dtype=np.intp))
    return [(found[at] / found[-1], found[at] / predicted[at]) for at in kept]


def calibration(scores: NDArray[np.float32], labels: NDArray[np.bool_]) -> list[Group]:
    """Return the groups that are not empty."""
    bins = _bins(scores, _CALIBRATION_BINS)
    columns = (np.bincount(bins, weights).tolist() for weights in (None, scores, labels))
    return [
        Group(total / pairs, pairs, matching)
        for pairs, total, matches in zip(*columns, strict=True)
        if (matching := share(int(matches), pairs))
    ]


def trade_off(wrong: NDArray[np.float64], right: NDArray[np.float64]) -> list[tuple[float, float]]:
    """Return the shares of both that reach a choice of thresholds, from the highest down.

    A score below 0 reaches none.
    """
    steps = np.linspace(0, 1, _CURVE_STEPS)
    levels = np.union1d(*(np.quantile(own, steps, method="lower") for own in (wrong, right)))
    levels = levels[levels >= 0][::-1]
    shares = (1 - np.searchsorted(np.sort(own), levels) / len(own) for own in (wrong, right))
    return [(0.0, 0.0), *zip(*(own.tolist() for own in shares), strict=True)]
