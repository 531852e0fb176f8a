"""Rewriting a graph to read several small batches, of unlike lengths, in a single pass.

The batches lie end to end in one row, for the reason that `pairing.py` gives, and a loop takes
them apart for each attention. That costs a fifth of what another pass over the weights would.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from onnx import NodeProto, TensorProto, helper

from qmkit.export.graph import Graph
from qmkit.export.pairing import three_parts
from qmkit.text.arrays import SHAPES


def for_mixed_lengths(source: Graph) -> Graph:
    """Return a graph that also takes each batch's size and length, and gives a row an input."""
    graph = source.without_nodes()
    graph.inputs = [*source.inputs, SHAPES]
    sizes = graph.add("ReduceProd", SHAPES, np.array([1]), keepdims=0)
    with_width = graph.add("Pad", SHAPES, np.array([0, 0, 0, 1]), np.array(-1))
    shapes = {
        kind: graph.add("SplitToSequence", table, keepdims=0)
        for kind, table in ((TensorProto.INT64, SHAPES), (TensorProto.FLOAT, with_width))
    }

    def for_each_batch(
        nodes: Sequence[NodeProto], reads: Sequence[str], kind: TensorProto.DataType
    ) -> None:
        """Run nodes on each batch's part of the rows that they read, and join the results."""
        body, written = replace(graph, nodes=[]), nodes[-1].output[0]
        own = f"/{written}"
        for name in reads:
            body.add("Reshape", f"{name}:row{own}", f"shape{own}", output=name + own)
        body.add_copies(nodes, own)
        result, axis = written + own, 0
        if written != source.output:
            result, axis = body.add("Reshape", result, np.array([1, -1, 0])), 1
        declare = helper.make_tensor_value_info
        inputs = [declare(f"{name}:row{own}", kind, None) for name in reads]
        inputs.append(declare(f"shape{own}", TensorProto.INT64, None))
        loop = helper.make_graph(
            body.nodes, own, inputs, [declare(result, TensorProto.FLOAT, None)]
        )
        parts = [graph.add("SplitToSequence", name, sizes, axis=1) for name in reads]
        results = graph.add("SequenceMap", *parts, shapes[kind], body=loop)
        graph.add("ConcatFromSequence", results, output=written, axis=axis)

    before, by_token, after = three_parts(source)
    for_each_batch(before, source.inputs, TensorProto.INT64)
    for node in by_token:
        if node.op_type == "Attention":
            for_each_batch([node], node.input, TensorProto.FLOAT)
        else:
            graph.nodes.append(node)
    for_each_batch(after, by_token[-1].output, TensorProto.FLOAT)
    return graph
