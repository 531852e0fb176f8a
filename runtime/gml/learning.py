"""Learning the factors' weights, no further from the model's own scores than the evidence bears."""

import logging
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from qmkit.gml import links
from qmkit.gml.evidence import Evidence, Weights
from qmkit.gml.factors import Floats, Layout
from qmkit.gml.options import Settings
from qmkit.gml_native import Fit, Graph, learn
from qmkit.model.calibration import Calibration, sigmoid
from qmkit.scoring.threshold import UnreachablePrecisionError, fit_threshold

_WORTHS = 0.0, 0.03, 0.1, 0.3, 1.0
_PROOF = 2.0
"""A family of factors stays off unless it makes the labels e to this power times as likely."""

_log = logging.getLogger("qmkit")


def _likeliest(fit_with: Callable[[float], Fit]) -> tuple[Fit, float]:
    """Return the fit, and the worth of a family of factors, that best accounts for the labels."""
    fits = [(fit_with(worth), worth) for worth in _WORTHS]
    return max(fits, key=lambda each: each[0].log_evidence - _PROOF * (each[1] > 0))


def first_estimate(
    layout: Layout, features: Floats, labels: NDArray[np.bool_], settings: Settings
) -> tuple[Fit, float]:
    """Fit the similarities and the wording, and return the wording's worth as well."""
    graph = Graph(features[:, layout.first], labels)
    values = list(graph.features.T)
    return _likeliest(
        lambda worth: learn(graph, layout.priors(values, settings, worth, 0), settings.rounds)
    )


def evidence_graph(evidence: Evidence, neighbours: int) -> Graph:
    """Return the graph of the pairs that are learned from."""
    cases = evidence.cases
    found = [
        links.among_evidence(space.evidence, neighbours, kind)
        for kind, space in enumerate(evidence.spaces)
    ]
    return Graph(
        cases.features,
        cases.labels,
        kinds=len(found),
        expected=cases.expected,
        **links.as_arguments(found),
    )


def learn_weights(evidence: Evidence, settings: Settings, calibration: Calibration) -> Weights:
    """Fit all the factors together, and a threshold with the aim of the model's own."""
    layout, cases = evidence.layout, evidence.cases
    graph = evidence_graph(evidence, settings.neighbours)
    values = list(graph.features.T)
    values += [graph.link_features[graph.link_kinds == k] for k in range(len(evidence.spaces))]

    def fit_with(worth: float) -> Fit:
        priors = layout.priors(values, settings, float(cases.first_worth[0]), worth)
        fit = learn(graph, priors, settings.rounds)
        # A tally that leaves a pair out is lower where that pair matches. A negative slope would
        # learn this, which no new pair bears out.
        backwards = fit.parameters.table[layout.corrections, 0] < 0
        for factor in layout.corrections.start + np.flatnonzero(backwards):
            priors[factor] = priors[factor]._replace(slope_spread=0)
        return learn(graph, priors, settings.rounds) if backwards.any() else fit

    fit, _ = _likeliest(fit_with)
    threshold = calibration.threshold
    if len(cases.labels):
        scores = sigmoid(fit.log_odds).astype(np.float32)
        try:
            threshold, _ = fit_threshold(
                scores, cases.labels == 1, calibration.precision, steady=True
            )
        except UnreachablePrecisionError as error:
            _log.info(
                f"on the evidence, no threshold reaches the model's precision of "
                f"{calibration.precision} (the best is {error.best}), so its own threshold stays"
            )
    return Weights(fit.parameters.table, np.array([threshold]))
