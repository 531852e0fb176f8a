"""Rewriting a sentence encoder's graph to read both questions of one pair in a single pass.

One short question does so little arithmetic that its time goes in fetching the weights. Here the
two lie end to end in one row, and part only for attention. Every other step of the encoder treats
each token alone, so the vectors are those of the plain graph, which a mask would not ensure.
"""

from collections.abc import Sequence
from itertools import takewhile

from onnx import NodeProto

from qmkit.export.graph import Graph
from qmkit.text.arrays import SIDES

_BY_TOKEN = {
    "Abs", "Add", "ConstantOfShape", "FastGelu", "Gelu", "LayerNormalization", "MatMul",
    "MatMulIntegerToFloat", "Max", "Mul", "QuantizeLinear", "ReduceMax", "Relu", "Shape",
}  # fmt: skip
"""As `bert.py` and `int8.py` use them."""


def three_parts(source: Graph) -> tuple[list[NodeProto], list[NodeProto], list[NodeProto]]:
    """Return the embedding, the layers that take each token alone but in attention, and the rest.

    The last node of each part writes all that the next reads.
    """
    nodes, ops = source.nodes, [node.op_type for node in source.nodes]
    start = ops.index("LayerNormalization")
    body = list(takewhile({*_BY_TOKEN, "Attention"}.__contains__, ops[start:]))
    end = start + len(body) - body[::-1].index("LayerNormalization")
    return nodes[:start], nodes[start:end], nodes[end:]


def for_one_pair(source: Graph) -> Graph:
    """Return a graph with an input for each question, and a row of output for each."""
    graph = source.without_nodes()
    graph.inputs = [name + side for side in SIDES for name in source.inputs]
    lengths = (graph.add("Shape", source.inputs[0] + side, start=1) for side in SIDES)
    sizes = graph.add("Concat", *lengths, axis=0)

    def twice(nodes: Sequence[NodeProto]) -> None:
        for side in SIDES:
            graph.add_copies(nodes, side)

    def part(name: str) -> None:
        graph.add("Split", name, sizes, axis=1)
        graph.nodes[-1].output[:] = [name + side for side in SIDES]

    def join(name: str, axis: int = 1) -> None:
        graph.add("Concat", *(name + side for side in SIDES), output=name, axis=axis)

    before, by_token, after = three_parts(source)
    twice(before)
    join(before[-1].output[0])
    for node in by_token:
        if node.op_type == "Attention":
            for name in node.input:
                part(name)
            twice([node])
            join(node.output[0])
        else:
            graph.nodes.append(node)
    part(by_token[-1].output[0])
    twice(after)
    join(source.output, axis=0)
    return graph
