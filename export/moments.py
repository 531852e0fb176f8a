"""The mean and spread of each channel that enters a linear layer."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from qmkit.export.graph import Graph
from qmkit.export.weights import Floats


class Moments(NamedTuple):
    """One value for each channel."""

    mean: Floats
    spread: Floats


def measure(source: Graph, run: Callable[[Graph], Floats]) -> dict[str, Moments]:
    """Return the moments of each linear layer's input, by the name of its weight.

    ``run`` gives a graph's output for each of some texts.
    """
    graph = source.copy()
    readers = {name: node.input[0] for node in graph.nodes if (name := graph.weight_of(node))}
    widths = {tensor: len(graph.weights[name]) for name, tensor in readers.items()}
    averages = [
        graph.add("ReduceMean", values, np.array([1]), keepdims=0)
        for tensor in widths
        for values in (tensor, graph.add("Mul", tensor, tensor))
    ]
    graph.output = graph.add("Concat", *averages, axis=1)
    ends = np.cumsum(np.repeat(list(widths.values()), 2))
    parts = np.split(run(graph.prune()).mean(axis=0), ends[:-1])
    found = {
        tensor: Moments(mean, np.sqrt(np.maximum(square - mean * mean, 1e-12)))
        for tensor, mean, square in zip(widths, parts[::2], parts[1::2], strict=True)
    }
    return {name: found[tensor] for name, tensor in readers.items()}
