"""Joining the traced layers of an IMAF, Glyce or DSSM checkpoint to its base's graph."""

from pathlib import Path

import onnx
from onnx import numpy_helper

from qmkit.export.graph import Graph

OPSET = 18
"""Its operators mean the same in the opsets of both our graphs."""
STATES = "states"
PREFIX = "layers:"


def add_layers(graph: Graph, states: str, path: Path) -> str:
    """Add the layers stored at ``path`` on top of the token states, and return their output."""
    body = onnx.load(path, load_external_data=False).graph
    names = {"": "", **{declared.name: declared.name for declared in body.input}, STATES: states}
    graph.inputs += [d.name for d in body.input if d.name not in (STATES, *graph.inputs)]
    for tensor in body.initializer:
        graph.constant(numpy_helper.to_array(tensor, str(path.parent)), PREFIX + tensor.name)
    for node in body.node:
        if node.op_type == "Constant":
            graph.constant(numpy_helper.to_array(node.attribute[0].t), PREFIX + node.output[0])
            continue
        node.name = PREFIX + node.name
        for tensors in node.input, node.output:
            tensors[:] = [names.get(name, PREFIX + name) for name in tensors]
        graph.nodes.append(node)
    return PREFIX + str(body.output[0].name)
