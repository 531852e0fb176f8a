"""Keeping out of the factors what mere length says about the evidence's labels.

How pairs were collected often ties their labels to their lengths: in LCQMC's dev split, no pair
with a question under nine characters matches. Words and vectors reveal length, so any factor would
learn such a rule, and fail on other pairs. So length is given a factor of its own while the weights
are learned, and new pairs get a constant in its place.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from qmkit.gml.factors import Floats
from qmkit.gml_native import Fit, Graph, Parameters, Prior, learn, unary_log_odds
from qmkit.scoring.scorer import Pair

_STEPS = 0.03, 0.07, 0.12, 0.2, 0.3, 0.5, 0.7, 0.85, 0.95


def length_steps(pairs: Sequence[Pair]) -> Floats:
    """Return whether each pair's shorter, and its longer, question passes each of some lengths."""
    if not pairs:
        return np.empty((0, 0))
    lengths = np.sort([[len(a), len(b)] for a, b in pairs]).T
    steps = [own[:, None] > np.unique(np.quantile(own, _STEPS).round()) for own in lengths]
    return np.hstack(steps, dtype=np.float64)


def set_aside(fit: Fit, effects: Floats, labels: NDArray[np.bool_], column: int) -> Fit:
    """Replace the factor of length by the constant that keeps the share of matches."""
    others = fit.log_odds - effects
    shifted = learn(Graph(others[:, None], labels), [Prior(1, 0, 0, 1)])
    constant = unary_log_odds(Graph([[0]], [0]), shifted.parameters)[0]
    table = fit.parameters.table.copy()
    table[column] = 0, -2 * constant, 0, 0, 0, 0  # With no cases, θ is a half.
    return fit._replace(parameters=Parameters(table), log_odds=others + constant)
