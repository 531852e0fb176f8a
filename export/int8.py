"""Rewriting a float graph to int8.

No activation scale depends on other inputs, so a pair gets the same score in any batch. Each token
has a scale of its own, except that a balanced input may have one fixed scale: onnxruntime then
applies scale and bias inside the product, which saves several passes over the tensor.
"""

from collections.abc import Collection, Mapping
from typing import NamedTuple

import numpy as np
from onnx import NodeProto, TensorProto, numpy_helper

from qmkit.export.channels import Channels
from qmkit.export.graph import MICROSOFT, Graph
from qmkit.export.rounding import Quantized, quantize_matrix, quantize_table
from qmkit.model.manifest import Scales

_SMALLEST_TABLE = 1024
"""Tables with fewer rows (positions, segments) are too small to be worth the error."""
_GELU_MINIMUM = 0.17
_GELU_ZERO = 16
_HEADROOM = 1.25
"""A fixed scale reaches this far beyond the largest value that was measured."""


class _Rounded(NamedTuple):
    """A layer's input in uint8."""

    values: str
    scale: str
    zero: int
    fixed: bool


class Quantizer:
    """Makes int8 graphs from one float graph, which is balanced if its ``channels`` are given.

    Attributes:
        layers: The quantized weights, by name, in running order.
        balanced: Whether fixed scales can be used.
    """

    def __init__(self, source: Graph, channels: Mapping[str, Channels]) -> None:
        self._source = source
        self._peaks = {name: np.abs(each.values).max() for name, each in channels.items()}
        self.balanced = bool(channels)
        self._activated = {
            node.output[0] for node in source.nodes if node.op_type in ("Gelu", "FastGelu", "Relu")
        }
        self.layers: dict[str, Quantized] = {}
        for node in source.nodes:
            if (name := self._layer_of(node)) and name not in self.layers:
                weight = source.weights[name]
                if node.op_type == "Gather":
                    self.layers[name] = quantize_table(weight)
                else:
                    inputs = channels[name].values if name in channels else None
                    self.layers[name] = quantize_matrix(weight, inputs)

    def rewrite(self, keep: Collection[str], scales: Scales | None) -> Graph:
        """Return the graph with all layers but ``keep`` in int8.

        Without ``scales``, products stay in float, on weights restored when the graph loads.
        """
        graph = self._source.without_nodes()
        inputs: dict[str, _Rounded] = {}
        nodes = self._source.nodes[::-1]
        while nodes:
            node = nodes.pop()
            name = self._layer_of(node)
            if not name or name in keep:
                graph.nodes.append(node)
                continue
            bias, output = None, node.output[0]
            if name in self._peaks and nodes[-1].op_type == "Add":
                addition = nodes.pop()  # Our builder puts a layer's bias right after it.
                bias, output = addition.input[1], addition.output[0]
            self._add_layer(graph, node, name, bias, scales, inputs)
            graph.nodes[-1].output[0] = output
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
            rounded = self._add_layer(graph, node, name, None, "per-token", {})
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
        bias: str | None,
        scales: Scales | None,
        inputs: dict[str, _Rounded],
    ) -> str:
        """Add a node's int8 form. ``inputs`` gathers the tensors that have been rounded."""
        weight = graph.constant(self.layers[name][0], f"{name}:int8")
        steps = graph.constant(self.layers[name][1], f"{name}:scale")
        if node.op_type == "Gather":
            return _restore(
                graph, *(graph.add("Gather", t, node.input[1]) for t in (weight, steps))
            )
        states = node.input[0]
        biases = [] if bias is None else [bias]
        if scales is None:
            product = graph.add("MatMul", states, _restore(graph, weight, steps))
        else:
            if states not in inputs:
                fixed = scales == "fixed" and name in self._peaks and states not in self._activated
                round_input = self._round_fixed if fixed else self._round_tokens
                inputs[states] = round_input(graph, states, name)
            values, scale, zero, fixed = inputs[states]
            operands = [values, weight, scale, steps, graph.constant(np.uint8(zero))]
            if fixed and biases:  # With a scale per token, the operator would scale the bias too.
                operands += ["", biases.pop()]
            product = graph.add("MatMulIntegerToFloat", *operands, domain=MICROSOFT)
        return graph.add("Add", product, *biases) if biases else product

    def _round_fixed(self, graph: Graph, states: str, name: str) -> _Rounded:
        scale = graph.constant(np.float32((self._peaks[name] + 1e-6) * _HEADROOM / 127))
        return _Rounded(graph.add("QuantizeLinear", states, scale, np.uint8(128)), scale, 128, True)

    def _round_tokens(self, graph: Graph, states: str, name: str) -> _Rounded:
        if states in self._activated:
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
        width = len(self.layers[name][0])
        values = graph.add("QuantizeLinear", states, scales, zeros, axis=-1, block_size=width)
        return _Rounded(values, scales, zero, False)


def _restore(graph: Graph, values: str, scales: str) -> str:
    return graph.add("Mul", graph.add("Cast", values, to=TensorProto.FLOAT), scales)
