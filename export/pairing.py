"""Rewriting a sentence encoder's graph to read both questions of one pair in a single pass.

One short question does so little arithmetic that its time goes in fetching the weights. Here the
two lie end to end in one row, and part only for attention. Every other step of the encoder treats
each token alone, so the vectors are those of the plain graph, which a mask would not ensure.
"""

from collections.abc import Iterable
from itertools import takewhile

from onnx import NodeProto

from qmkit.export.graph import Graph
from qmkit.text.arrays import SIDES

_BY_TOKEN = {
    "Abs", "Add", "ConstantOfShape", "FastGelu", "Gelu", "LayerNormalization", "MatMul",
    "MatMulIntegerToFloat", "Max", "Mul", "QuantizeLinear", "ReduceMax", "Relu", "Shape",
}  # fmt: skip
"""As `bert.py` and `int8.py` use them."""


def for_one_pair(source: Graph) -> Graph:
    """Return a graph with an input for each question, and a row of output for each."""
    ops = [node.op_type for node in source.nodes]
    start = ops.index("LayerNormalization")
    body = list(takewhile({*_BY_TOKEN, "Attention"}.__contains__, ops[start:]))
    # One tensor goes into the first norm, and only the last norm's output is read after it.
    end = start + len(body) - body[::-1].index("LayerNormalization")

    graph = source.without_nodes()
    graph.inputs = [name + side for side in SIDES for name in source.inputs]
    lengths = (graph.add("Shape", source.inputs[0] + side, start=1) for side in SIDES)
    sizes = graph.add("Concat", *lengths, axis=0)

    def twice(nodes: Iterable[NodeProto]) -> None:
        for node in nodes:
            for side in SIDES:
                copy = NodeProto()
                copy.CopyFrom(node)
                copy.name += side
                copy.input[:] = [
                    n + side if n and n not in graph.weights else n for n in node.input
                ]
                copy.output[:] = [name + side for name in node.output]
                graph.nodes.append(copy)

    def part(name: str) -> None:
        graph.add("Split", name, sizes, axis=1)
        graph.nodes[-1].output[:] = [name + side for side in SIDES]

    def join(name: str, axis: int = 1) -> None:
        graph.add("Concat", *(name + side for side in SIDES), output=name, axis=axis)

    twice(source.nodes[:start])
    join(source.nodes[start].input[0])
    for node in source.nodes[start:end]:
        if node.op_type == "Attention":
            for name in node.input:
                part(name)
            twice([node])
            join(node.output[0])
        else:
            graph.nodes.append(node)
    part(source.nodes[end - 1].output[0])
    twice(source.nodes[end:])
    join(source.output, axis=0)
    return graph
