"""Gradual machine learning on a factor graph: arrays in, arrays out, and nothing of text."""

from qmkit.gml_native.engine import Fit, Inference, infer, learn, unary_log_odds
from qmkit.gml_native.graph import UNKNOWN, Graph, Parameters, Prior, Schedule

__all__ = [
    "UNKNOWN",
    "Fit",
    "Graph",
    "Inference",
    "Parameters",
    "Prior",
    "Schedule",
    "infer",
    "learn",
    "unary_log_odds",
]
