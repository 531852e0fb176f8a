"""Learning the factors' weights, no further from the model's own scores than the evidence bears."""

import logging
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from qmkit.gml import lengths, links
from qmkit.gml.evidence import Evidence, Weights
from qmkit.gml.factors import Floats, Layout, Worths
from qmkit.gml.options import Settings
from qmkit.gml_native import Fit, Graph, Parameters, Prior, learn, unary_log_odds
from qmkit.model.calibration import Calibration, sigmoid
from qmkit.scoring.threshold import (
    BEST_F1,
    UnreachablePrecisionError,
    best_f1_threshold,
    fit_threshold,
)

_WORTHS = 0.0, 0.03, 0.1, 0.3, 1.0
_DRIFTS = 0.2, 1.0, 3.0
_PROOF = 2.0
"""The most cautious belief stands unless another makes the labels e to this power as likely."""
_FEW = 150
"""With fewer pairs, whatever keywords and neighbours seem to show is chance."""
_RARE_MATCHES = 0.2

_log = logging.getLogger("qmkit")


def _likeliest(
    fit_with: Callable[[float], Fit], among: Sequence[float], proof: float = _PROOF
) -> tuple[Fit, float]:
    """Return the fit that best accounts for the labels, and the belief that it was made under."""
    fits = [(fit_with(belief), belief) for belief in among]
    return max(fits, key=lambda each: each[0].log_evidence - proof * (each[1] != among[0]))


class FirstEstimate(NamedTuple):
    """What similarities, lengths and wording make of the evidence."""

    length_effects: Floats
    probabilities: Floats
    parameters: Parameters
    """For new pairs."""
    worths: Worths


def first_estimate(
    layout: Layout, features: Floats, steps: Floats, labels: NDArray[np.bool_], settings: Settings
) -> FirstEstimate:
    """Settle in turn how far to recalibrate, what lengths say, and what wording is worth."""

    def fit(table: Floats, worths: Worths, more: Sequence[Prior] = ()) -> Fit:
        priors = layout.priors(list(table.T)[: table.shape[1] - len(more)], settings, worths)
        return learn(Graph(table, labels), [*priors, *more], settings.rounds)

    similarities = features[:, : layout.length]
    _, drift = _likeliest(lambda drift: fit(similarities, Worths(drift)), _DRIFTS)
    with_steps, shares = np.hstack([similarities, steps]), [step.mean() for step in steps.T]
    by_length, _ = _likeliest(
        lambda worth: fit(with_steps, Worths(drift), [Prior(0, 2 * worth, s, 0) for s in shares]),
        _WORTHS,
    )
    of_steps = Parameters(by_length.parameters.table[layout.length :])
    table = features[:, layout.first].copy()
    table[:, layout.length] = effects = unary_log_odds(Graph(steps, labels), of_steps)
    found, wording = _likeliest(lambda worth: fit(table, Worths(drift, worth)), _WORTHS)
    for_new_pairs = lengths.set_aside(found, effects, labels, layout.length).parameters
    return FirstEstimate(effects, sigmoid(found.log_odds), for_new_pairs, Worths(drift, wording))


def evidence_graph(evidence: Evidence, neighbours: int) -> Graph:
    """Return the graph of the pairs that are learned from."""
    cases = evidence.cases
    found = [
        (*links.among_evidence(space.evidence, neighbours), kind)
        for kind, space in enumerate(evidence.spaces)
    ]
    arguments = links.as_arguments(found)
    return Graph(
        cases.features, cases.labels, kinds=len(found), expected=cases.expected, **arguments
    )


def learn_weights(evidence: Evidence, settings: Settings, calibration: Calibration) -> Weights:
    """Fit all the factors together, and a threshold."""
    layout, cases = evidence.layout, evidence.cases
    graph, labels = evidence_graph(evidence, settings.neighbours), cases.labels == 1
    values = list(graph.features.T)
    values += [graph.link_features[graph.link_kinds == k] for k in range(len(evidence.spaces))]

    def fit_with(worth: float) -> Fit:
        priors = layout.priors(values, settings, Worths(*cases.worths)._replace(corrections=worth))
        fit = learn(graph, priors, settings.rounds)
        # A tally that leaves a pair out is lower where that pair matches. A negative weight would
        # learn this, which no new pair bears out.
        slopes, offsets, _, means, *_ = fit.parameters.table.T
        backwards = np.zeros(len(priors), np.bool_)
        backwards[layout.corrections] = slopes[layout.corrections] < 0
        backwards[layout.links] = (slopes * means < offsets)[layout.links]
        priors = [
            Prior(0, 0, 0, 0) if off else own for own, off in zip(priors, backwards, strict=True)
        ]
        return learn(graph, priors, settings.rounds) if backwards.any() else fit

    # Two similar pairs each vouch for the other, so here every coincidence counts twice.
    fit, _ = _likeliest(fit_with, _WORTHS if len(labels) >= _FEW else [0.0], 2 * _PROOF)
    fit = lengths.set_aside(fit, values[layout.length], labels, layout.length)
    threshold = calibration.threshold
    if len(labels):
        own = np.nansum(graph.features[:, : layout.length], axis=1)
        before, after = (sigmoid(odds).astype(np.float32) for odds in (own, fit.log_odds))
        threshold = choose_threshold(before, after, labels, calibration)
    return Weights(fit.parameters.table, np.array([threshold]))


def choose_threshold(
    before: NDArray[np.float32],
    after: NDArray[np.float32],
    labels: NDArray[np.bool_],
    calibration: Calibration,
) -> float:
    """Return a threshold for the scores ``after`` GML, with the aim that the model's own had.

    Where it had none, or matches are rare, the aim is what calibrating would have chosen.
    """
    aim = calibration.aim
    if calibration.precision is not None:
        try:
            return fit_threshold(after, labels, calibration.precision)[0]
        except UnreachablePrecisionError as error:
            _log.info(f"on the evidence, GML's best precision is {error.best}, short of {aim}")
            return calibration.threshold
    if aim is None or (aim == BEST_F1) != (labels.mean() < _RARE_MATCHES):
        aim = fit_threshold(before, labels, None, steady=True)[1]
    return best_f1_threshold(after, labels) if aim == BEST_F1 else 0.5
