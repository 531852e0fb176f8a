"""Turning an architecture's own layers into a float ONNX graph, so that export needs no torch."""

from pathlib import Path

import onnx
import torch

from qmkit.export.layers import OPSET, STATES
from qmkit.export.tracing import quietly
from qmkit.train.models.common import Layers


def trace(layers: Layers, width: int, path: Path) -> None:
    """Write the graph of layers that read states of this width, for any batch size and length."""
    examples = {
        STATES: torch.ones(3, 5, width),
        "input_ids": torch.zeros(3, 5, dtype=torch.int64),
        "token_type_ids": torch.tensor([[0, 0, 1, 1, 1]] * 3),
        "tag_ids": torch.ones(6, 4, dtype=torch.int64),
    }
    names = [STATES, *layers.inputs]
    any_size = dict.fromkeys((0, 1), torch.export.Dim.DYNAMIC)
    with quietly():
        program = torch.onnx.export(
            layers.for_tracing().eval(),
            tuple(examples[name] for name in names),
            input_names=names,
            dynamic_shapes=[any_size] * len(names),
            opset_version=OPSET,
        )
    assert program
    model = program.model_proto
    # The exporter's notes hold stack traces, with the paths of the machine that trained.
    for part in model.graph, *model.graph.node, *model.graph.input, *model.graph.output:
        part.ClearField("metadata_props")
    model.graph.ClearField("value_info")
    onnx.save(model, path)
