"""Rewriting a float graph to int8, with one activation scale for each token.

A token's scale depends on that token alone, so a pair gets the same score in any batch, and no
text can fall outside a calibrated range.
"""

from collections.abc import Collection, Mapping

import numpy as np
from numpy.typing import NDArray
from onnx import NodeProto, TensorProto, numpy_helper

from qmkit.export.graph import MICROSOFT, Graph
from qmkit.export.moments import Moments
from qmkit.export.weights import Floats

Quantized = tuple[NDArray[np.int8], Floats]

_SMALLEST_TABLE = 1024
"""Tables with fewer rows (positions, segments) are too small to be worth the error."""
_GELU_MINIMUM = 0.17
_GELU_ZERO = 16
_ROWS_AT_ONCE = 8192


def quantize_table(table: Floats) -> Quantized:
    """Return an embedding table in int8, and a column with the scale of each row."""
    peaks = np.maximum(table.max(axis=1), -table.min(axis=1))
    scales = np.maximum(peaks, 1e-30)[:, None] / 127
    values = np.empty(table.shape, np.int8)
    for start in range(0, len(table), _ROWS_AT_ONCE):
        rows = slice(start, start + _ROWS_AT_ONCE)
        values[rows] = np.rint(table[rows] / scales[rows])
    return values, scales


def quantize_matrix(matrix: Floats) -> Quantized:
    """Return an (inputs, outputs) matrix in int8, and the scale of each output.

    An x86 CPU without VNNI adds the products of inputs 2i and 2i + 1 in 16 bits. That cannot
    saturate if the two weights add up to at most 128, as 255 x 128 < 32768. Scaling to this bound
    gives exact sums on every CPU, for a third of the bit that 7-bit weights give up.
    """
    even = len(matrix) // 2 * 2
    sums = matrix[0:even:2] + matrix[1:even:2]
    peaks = np.maximum(np.abs(matrix).max(axis=0), np.abs(sums).max(axis=0, initial=0))
    scales = np.maximum(peaks, 1e-30) / 127  # Rounding both weights up adds one.
    return np.rint(matrix / scales).astype(np.int8), scales


class Quantizer:
    """Makes int8 graphs from one float graph.

    Attributes:
        layers: The quantized weights, by name, in running order.
    """

    def __init__(self, source: Graph, moments: Mapping[str, Moments]) -> None:
        self._source = source
        self._moments = moments
        self._gelus = {n.output[0] for n in source.nodes if n.op_type in ("BiasGelu", "FastGelu")}
        self.layers: dict[str, Quantized] = {}
        for node in source.nodes:
            if (name := self._layer_of(node)) and name not in self.layers:
                quantize = quantize_table if node.op_type == "Gather" else quantize_matrix
                self.layers[name] = quantize(source.weights[name])

    def rewrite(self, keep: Collection[str], *, weights_only: bool = False) -> Graph:
        """Return the graph with all layers but ``keep`` in int8.

        With ``weights_only``, products stay in float, on weights restored when the graph loads.
        """
        graph = self._source.without_nodes()
        tokens: dict[str, tuple[str, str, int]] | None = None if weights_only else {}
        errors: dict[str, Floats] = {}
        for node in self._source.nodes:
            name = self._layer_of(node)
            if name and name not in keep:
                self._add_layer(graph, node, name, tokens, node.output[0])
                if name in self._moments:
                    values, scales = self.layers[name]
                    rounding = graph.weights[name] - values * scales
                    errors[node.output[0]] = self._moments[name].mean @ rounding
            elif (
                node.op_type == "Add" and node.input[0] in errors and node.input[1] in graph.weights
            ):
                # The bias takes back what rounding the weights costs on average.
                bias = graph.weights[node.input[1]] + errors[node.input[0]]
                graph.add("Add", node.input[0], bias, output=node.output[0])
            else:
                graph.nodes.append(node)
        return graph.prune()

    def one_layer_per_row(self) -> Graph:
        """Return a graph in which row i of a batch has layer i alone in int8.

        A batch of copies of one input, with one copy more than there are layers, shows the harm
        that each layer does.
        """
        graph = self._source.without_nodes()
        numbers = {name: np.array(number) for number, name in enumerate(self.layers)}
        for node in self._source.nodes:
            if not (name := self._layer_of(node)):
                graph.nodes.append(node)
                continue
            exact = graph.add(node.op_type, *node.input)
            shape = graph.add("Shape", exact)
            rows = graph.add(
                "Range", np.array(0), graph.add("Gather", shape, np.array(0)), np.array(1)
            )
            ones = graph.add("Div", shape, shape)
            column = graph.add("ScatterElements", ones, np.array([0]), np.array([-1]))
            chosen = graph.add("Reshape", graph.add("Equal", rows, numbers[name]), column)
            rounded = self._add_layer(graph, node, name, {}, "")
            graph.add("Where", chosen, rounded, exact, output=node.output[0])
        return graph.prune()

    def _layer_of(self, node: NodeProto) -> str | None:
        """Return the name of the node's weight, if it is a linear layer or a large table."""
        table = self._source.weights.get(node.input[0]) if node.op_type == "Gather" else None
        if table is None or table.ndim != 2 or table.dtype != np.float32:
            return self._source.weight_of(node)
        by_row = all(attribute.i == 0 for attribute in node.attribute)
        return node.input[0] if by_row and len(table) >= _SMALLEST_TABLE else None

    def _add_layer(
        self,
        graph: Graph,
        node: NodeProto,
        name: str,
        tokens: dict[str, tuple[str, str, int]] | None,
        output: str,
    ) -> str:
        """Add a node's int8 form. ``tokens`` has the inputs quantized so far; None for float."""
        values = graph.constant(self.layers[name][0], f"{name}:int8")
        scales = graph.constant(self.layers[name][1], f"{name}:scale")
        if node.op_type == "Gather":
            values, scales = (graph.add("Gather", t, node.input[1]) for t in (values, scales))
            return _restore(graph, values, scales, output)
        states = node.input[0]
        if tokens is None:
            return graph.add("MatMul", states, _restore(graph, values, scales, ""), output=output)
        if states not in tokens:
            tokens[states] = self._quantize(graph, states, len(self.layers[name][0]))
        rounded, token_scales, zero = tokens[states]
        operands = rounded, values, token_scales, scales, np.uint8(zero)
        return graph.add("MatMulIntegerToFloat", *operands, output=output, domain=MICROSOFT)

    def _quantize(self, graph: Graph, states: str, width: int) -> tuple[str, str, int]:
        """Return the states in uint8, the scale of each token, and the zero point."""
        if states in self._gelus:
            # GELU hardly goes below zero, so a low zero point nearly doubles the resolution.
            zero = _GELU_ZERO
            peaks = graph.add("ReduceMax", states, np.array([-1]))
            peaks = graph.add("Max", peaks, np.float32(_GELU_MINIMUM / zero * (255 - zero)))
        else:
            zero = 128
            peaks = graph.add("ReduceMax", graph.add("Abs", states), np.array([-1]))
        scales = graph.add("Mul", peaks, np.float32(1 / (255 - zero)))
        fill = numpy_helper.from_array(np.array([zero], np.uint8))
        zeros = graph.add("ConstantOfShape", graph.add("Shape", scales), value=fill)
        rounded = graph.add("QuantizeLinear", states, scales, zeros, axis=-1, block_size=width)
        return rounded, scales, zero


def _restore(graph: Graph, values: str, scales: str, output: str) -> str:
    return graph.add("Mul", graph.add("Cast", values, to=TensorProto.FLOAT), scales, output=output)
