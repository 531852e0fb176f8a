"""Learning and inference. Both release the GIL, and stop for a signal such as Ctrl-C."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from qmkit.gml_native import _core
from qmkit.gml_native.graph import (
    UNKNOWN,
    Graph,
    Parameters,
    Prior,
    Schedule,
    check_count,
    prior_arrays,
)


class Inference(NamedTuple):
    """The outcome for each subject."""

    log_odds: NDArray[np.float64]
    """At the moment when it was labelled; infinite if it already was."""
    order: NDArray[np.int32]
    """The variables that were labelled, easiest first."""
    shares: NDArray[np.float64]
    """If asked for, a column for each factor and one for triangles, adding up to the log-odds."""


class Fit(NamedTuple):
    """What was learned, and how well it accounts for the labels."""

    parameters: Parameters
    log_evidence: float
    """The labels' log-probability under the priors, by Laplace's approximation."""
    log_odds: NDArray[np.float64]
    """Of each subject, given its features and its neighbours' labels."""


def learn(graph: Graph, priors: list[Prior], rounds: int = 50) -> Fit:
    """Fit θ, τ and α to a graph of evidence, in at most ``rounds`` of Newton's steps.

    This maximizes the pseudo-likelihood, in which a link informs its first variable. Triangles
    take no part. Labels that were inferred never come here, so the parameters cannot drift.
    """
    check_count("rounds", rounds, 1)
    if len(priors) != graph.factors or (graph.labels == UNKNOWN).any():
        raise ValueError("learning needs a prior for each factor and a label for each variable")
    table, log_evidence, log_odds = _core.learn(graph, *prior_arrays(priors), rounds)
    return Fit(Parameters(table), log_evidence, log_odds)


def unary_log_odds(graph: Graph, parameters: Parameters) -> NDArray[np.float64]:
    """Return the sum of the weights of each subject's unary factors."""
    _check(graph, parameters)
    return _core.unary_log_odds(graph.features, parameters.table)


def infer(
    graph: Graph, parameters: Parameters, schedule: Schedule, *, explain: bool = False
) -> Inference:
    """Label every unknown variable, easiest first, each becoming evidence for the rest.

    A step costs the logarithm of the graph's size, and the factors within two steps of a variable.
    """
    _check(graph, parameters)
    return Inference(*_core.infer(graph, parameters.table, schedule, explain))


def _check(graph: Graph, parameters: Parameters) -> None:
    if len(parameters.table) != graph.factors:
        raise ValueError(f"{len(parameters.table)} parameters cannot serve {graph.factors} factors")
