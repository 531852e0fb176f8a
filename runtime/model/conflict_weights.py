"""What a conflict does to a score, and learning that from labels.

A weight is the chance that such a conflict changes nothing, and multiplies the probability of a
match. Unlike a shift of the log-odds, that holds however sure of itself a model is.
"""

from collections.abc import Mapping
from functools import lru_cache
from typing import Annotated

import numpy as np
from msgspec import Meta
from numpy.typing import NDArray

from qmkit.text.comparison import SAME
from qmkit.text.conflicts import KINDS, WORD

Weights = dict[str, Annotated[float, Meta(gt=0, le=1)]]
Findings = NDArray[np.uint8]
"""For each pair, its conflicts or ``SAME``."""

DEFAULTS = dict.fromkeys(KINDS, 0.2) | {"word": 1.0}
DECISIVE = 0.5
"""With a lower weight, a conflict keeps two questions out of one group."""
SURE = 40.0
"""The log-odds of two spellings of one question. Their score is 1."""


def weights_of(findings: Findings, weights: Mapping[str, float]) -> NDArray[np.float64]:
    """Return for each pair the lowest weight of its conflicts, or 1 if it has none."""
    return _table(tuple(weights.items()))[findings]


@lru_cache(16)
def _table(weights: tuple[tuple[str, float], ...]) -> NDArray[np.float64]:
    of_kind = list(map((DEFAULTS | dict(weights)).__getitem__, KINDS))
    present = np.arange(SAME + 1)[:, None] >> np.arange(len(KINDS)) & 1
    table: NDArray[np.float64] = np.where(present, of_kind, 1.0).min(axis=1)
    return table


def corrected(
    log_odds: NDArray[np.float64], findings: Findings, weights: Mapping[str, float]
) -> NDArray[np.float64]:
    """Return the log-odds of pairs, given those of the model and what was found in them."""
    if not findings.any():
        return log_odds
    kept = weights_of(findings, weights)
    with np.errstate(divide="ignore", invalid="ignore"):  # A weight may be 1, and log-odds NaN.
        lowered = np.log(kept) - np.logaddexp(-log_odds, np.log1p(-kept))
    result = np.where(kept < 1, lowered, log_odds)
    result[(findings == SAME) & ~np.isnan(log_odds)] = SURE
    return result


def describe(findings: int) -> str:
    """Name a pair's conflicts. One word in the place of another is only a hint, and is left out."""
    return "+".join(kind for bit, kind in enumerate(KINDS) if findings & ~WORD & 1 << bit)


def learn(
    expected: NDArray[np.floating],
    findings: Findings,
    labels: NDArray[np.bool_],
    prior: Mapping[str, float],
) -> Weights:
    """Return for each kind how many of its pairs match, over how many were ``expected`` to.

    The prior counts as much as two such pairs, so a kind that the labels lack keeps it.
    """
    weights = {}
    for bit, kind in enumerate(KINDS):
        # A pair with several conflicts does not tell which of them decided.
        own = findings == 1 << bit
        start = prior.get(kind, DEFAULTS[kind])
        ratio = (labels[own].sum() + 2 * start) / (expected[own].sum() + 2)
        weights[kind] = round(min(max(float(ratio), 0.01), 1.0), 3)
    return weights
