"""Turning an architecture's own layers into a float ONNX graph, so that export needs no torch."""

import warnings
from pathlib import Path

import torch

from qmkit.export.layers import OPSET, STATES
from qmkit.train.models.common import Layers


def trace(layers: Layers, width: int, path: Path) -> None:
    """Write the graph of layers that read states of this width, for any batch size and length."""
    examples = {
        STATES: torch.ones(2, 5, width),
        "input_ids": torch.zeros(2, 5, dtype=torch.int64),
        "token_type_ids": torch.tensor([[0, 0, 1, 1, 1]] * 2),
        "tag_ids": torch.ones(4, 3, dtype=torch.int64),
    }
    names = [STATES, *layers.inputs]
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            layers.for_tracing().eval(),
            tuple(examples[name] for name in names),
            path,
            input_names=names,
            dynamic_axes={name: [0, 1] for name in names},
            opset_version=OPSET,
            dynamo=False,
        )
