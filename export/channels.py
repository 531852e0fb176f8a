"""The values that enter each linear layer on some real text."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from qmkit.export.graph import Graph
from qmkit.export.layers import PREFIX
from qmkit.export.weights import Floats


class Channels(NamedTuple):
    """A layer's input, with a row for each token and a column for each channel."""

    values: Floats
    mean: Floats
    reach: Floats
    """The farthest that each channel was seen from its mean."""


def measure(source: Graph, run: Callable[[Graph], Floats]) -> dict[str, Channels]:
    """Record each linear layer's input, by the name of its weight.

    ``run`` stacks a graph's outputs for some texts. Traced layers, whose inputs have other shapes,
    are left out.
    """
    graph = source.copy()
    readers = {name: node.input[0] for node in graph.nodes if (name := graph.weight_of(node))}
    readers = {name: tensor for name, tensor in readers.items() if not name.startswith(PREFIX)}
    widths = {tensor: len(graph.weights[name]) for name, tensor in readers.items()}
    ends = np.cumsum(list(widths.values()))
    # A last layer may hold the first token only, which is then repeated.
    shape = graph.add("Concat", graph.add("Shape", "input_ids"), np.array([1]), axis=0)
    joined = graph.add("Concat", *(graph.add("Expand", name, shape) for name in widths), axis=2)
    graph.output = graph.add("Reshape", joined, np.array([-1, ends[-1]]))
    found = {}
    for tensor, values in zip(widths, np.split(run(graph.prune()), ends[:-1], axis=1), strict=True):
        mean = values.mean(axis=0)
        found[tensor] = Channels(values, mean, np.abs(values - mean).max(axis=0) + 1e-6)
    return {name: found[tensor] for name, tensor in readers.items()}
