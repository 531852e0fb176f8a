"""Architectures that our builder does not know, traced by optimum."""

import contextlib
import io
import tempfile
import warnings
from pathlib import Path

import onnx
from onnx import numpy_helper

from qmkit.errors import InputError, QmError
from qmkit.export.checkpoint import Checkpoint
from qmkit.export.graph import Graph

_OPSET = 21
"""The first in which QuantizeLinear takes a scale for each row."""


def trace(checkpoint: Checkpoint, scratch: Path) -> Graph:
    """Return a graph whose output is the token states, or a cross-encoder's logits."""
    architecture = checkpoint.config["model_type"]
    try:
        from optimum.exporters.onnx import main_export
    except ImportError as error:
        raise QmError(
            f"exporting this {architecture} model needs optimum; install the [optimum] extra"
        ) from error
    task = "text-classification" if checkpoint.kind == "cross" else "feature-extraction"
    with tempfile.TemporaryDirectory(dir=scratch) as folder:
        try:
            with (
                warnings.catch_warnings(action="ignore"),
                contextlib.redirect_stdout(io.StringIO()),
            ):
                main_export(
                    str(checkpoint.folder),
                    folder,
                    task=task,
                    opset=18,
                    library_name="transformers",
                    trust_remote_code=False,
                    dtype="fp32",
                )
        except Exception as error:  # optimum passes on whatever the model raises.
            raise InputError(
                f"optimum cannot export this {architecture} model ({str(error)[:200]}); "
                "use a BERT, ERNIE, RoBERTa or XLM-R checkpoint"
            ) from error
        # Converting before the weights are loaded keeps a large model under protobuf's 2 GB.
        model = onnx.load(Path(folder, "model.onnx"), load_external_data=False)
        body = onnx.version_converter.convert_version(model, _OPSET).graph
        graph = Graph([declared.name for declared in body.input], body.output[0].name, _OPSET)
        for tensor in body.initializer:
            graph.constant(numpy_helper.to_array(tensor, folder), tensor.name)
    graph.nodes += body.node
    return graph
