"""An ONNX graph under construction, and saving graphs that share one file of weights."""

import itertools
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper

from qmkit.model.manifest import WEIGHTS
from qmkit.text.arrays import SHAPES, SIDES

MICROSOFT = "com.microsoft"
OPSET = 23

_INLINE_BYTES = 1024
_ALIGNMENT = 4096  # So that onnxruntime can map a tensor instead of reading it.


@dataclass(slots=True)
class Graph:
    """Nodes in running order, whose constants are kept apart as arrays."""

    inputs: list[str]
    output: str = ""
    opset: int = OPSET
    nodes: list[onnx.NodeProto] = field(default_factory=list)
    weights: dict[str, NDArray[Any]] = field(default_factory=dict)
    _serial: itertools.count[int] = field(default_factory=itertools.count)

    def constant(self, value: NDArray[Any] | np.generic, name: str = "") -> str:
        """Add a constant and return its name."""
        name = name or f"constant:{next(self._serial)}"
        self.weights[name] = np.asarray(value)
        return name

    def add(
        self, op: str, *inputs: str | NDArray[Any] | np.generic, output: str = "", **attributes: Any
    ) -> str:
        """Add a node and return the name of its output. Arrays become constants."""
        names = [each if isinstance(each, str) else self.constant(each) for each in inputs]
        name = f"{op}:{next(self._serial)}"
        self.nodes.append(helper.make_node(op, names, [output or name], name, **attributes))
        return output or name

    def add_copies(self, nodes: Iterable[onnx.NodeProto], ending: str) -> None:
        """Add nodes with an ending on their names, and on those of all tensors but constants."""
        for node in nodes:
            copy = onnx.NodeProto()
            copy.CopyFrom(node)
            copy.name += ending
            copy.input[:] = [n + ending if n and n not in self.weights else n for n in node.input]
            copy.output[:] = [name + ending for name in node.output]
            self.nodes.append(copy)

    def without_nodes(self) -> Graph:
        """Return a copy for a rewrite to fill."""
        return replace(self, nodes=[], weights=dict(self.weights))

    def copy(self) -> Graph:
        """Return a copy to add to."""
        return replace(self, nodes=list(self.nodes), weights=dict(self.weights))

    def weight_of(self, node: onnx.NodeProto) -> str | None:
        """Return the name of the matrix, if the node is a linear layer."""
        is_linear = node.op_type == "MatMul" and node.input[1] in self.weights
        return node.input[1] if is_linear and self.weights[node.input[1]].ndim == 2 else None

    def prune(self) -> Graph:
        """Drop the nodes and constants that the output does not need."""
        needed, kept = {self.output}, []
        for node in reversed(self.nodes):
            if needed.intersection(node.output):
                needed.update(_reads([node]))
                kept.append(node)
        self.nodes = kept[::-1]
        self.weights = {name: value for name, value in self.weights.items() if name in needed}
        return self


def _reads(nodes: Iterable[onnx.NodeProto]) -> Iterable[str]:
    for node in nodes:
        yield from node.input
        for attribute in node.attribute:
            yield from _reads(attribute.g.node)


def save_graphs(folder: Path, graphs: Mapping[str, Graph]) -> None:
    """Write graphs under their file names. A constant that several use is stored once."""
    tensors: dict[str, TensorProto] = {}
    with (folder / WEIGHTS).open("wb") as stream:
        for name, value in (item for graph in graphs.values() for item in graph.weights.items()):
            if name in tensors:
                continue
            if value.nbytes <= _INLINE_BYTES:
                tensors[name] = numpy_helper.from_array(value, name)
                continue
            stream.write(bytes(-stream.tell() % _ALIGNMENT))
            tensors[name] = _external(name, value, stream.tell())
            stream.write(np.ascontiguousarray(value).data)
    for file_name, graph in graphs.items():
        body = helper.make_graph(
            graph.nodes,
            "qmkit",
            [helper.make_tensor_value_info(n, TensorProto.INT64, _shape(n)) for n in graph.inputs],
            [helper.make_tensor_value_info(graph.output, TensorProto.FLOAT, ["batch", "width"])],
            [tensors[name] for name in graph.weights],
        )
        opsets = [helper.make_opsetid("", graph.opset), helper.make_opsetid(MICROSOFT, 1)]
        model = helper.make_model(body, opset_imports=opsets, ir_version=10, producer_name="qmkit")
        (folder / file_name).write_bytes(model.SerializeToString())


def _shape(name: str) -> list[str | int]:
    for side in filter(name.endswith, SIDES):
        return [1, f"length{side}"]
    others: dict[str, list[str | int]] = {"tag_ids": ["questions", "tags"], SHAPES: ["batches", 2]}
    return others.get(name, ["batch", "length"])


def _external(name: str, value: NDArray[Any], offset: int) -> TensorProto:
    tensor = TensorProto(
        name=name,
        dims=value.shape,
        data_type=helper.np_dtype_to_tensor_dtype(value.dtype),
        data_location=TensorProto.EXTERNAL,
    )
    for key, entry in ("location", WEIGHTS), ("offset", offset), ("length", value.nbytes):
        tensor.external_data.add(key=key, value=str(entry))
    return tensor
