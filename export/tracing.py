"""Architectures that our builder does not know, traced by transformers' exporter or by optimum."""

import contextlib
import inspect
import io
import logging
import tempfile
import warnings
from collections.abc import Callable, Iterator
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import onnx
from onnx import numpy_helper

from qmkit.errors import InputError, QmError
from qmkit.export.checkpoint import Checkpoint
from qmkit.export.graph import Graph
from qmkit.export.layers import OPSET

_QUANTIZED_OPSET = 21
"""The first in which QuantizeLinear takes a scale for each row."""
_FILE = "model.onnx"


def trace(checkpoint: Checkpoint, scratch: Path) -> Graph:
    """Return a graph whose output is the token states, or a cross-encoder's logits."""
    architecture = checkpoint.config["model_type"]
    exporter = _choose_exporter(architecture)
    from qmkit.export.pretrained import load_pretrained

    classifier = checkpoint.kind == "cross"
    # A sentence encoder does not use BERT's pooler, and many are saved without it.
    new = () if classifier else ("pooler",)
    network = load_pretrained(checkpoint, classifier=classifier, new=new)
    if exporter is _with_optimum:
        _check_settings_are_read(checkpoint, type(network.config))
    with tempfile.TemporaryDirectory(dir=scratch) as folder:
        try:
            with quietly():
                exporter(network, classifier, Path(folder))
        except Exception as error:  # Either exporter passes on whatever the model raises.
            reason = str(error).strip().partition("\n")[0][:200]
            raise InputError(
                f"cannot trace this {architecture} model ({reason}); "
                "use a BERT, ERNIE, RoBERTa or XLM-R checkpoint"
            ) from error
        # Converting before the weights are loaded keeps a large model under protobuf's 2 GB.
        model = onnx.load(Path(folder, _FILE), load_external_data=False)
        body = onnx.version_converter.convert_version(model, _QUANTIZED_OPSET).graph
        graph = Graph([each.name for each in body.input], body.output[0].name, _QUANTIZED_OPSET)
        for tensor in body.initializer:
            graph.constant(numpy_helper.to_array(tensor, folder), tensor.name)
    for node in body.node:
        node.ClearField("metadata_props")  # They hold stack traces, with the user's paths.
        graph.nodes.append(node)
    return graph


@contextlib.contextmanager
def quietly() -> Iterator[None]:
    """Hide what the exporters say about their own workings, which a user cannot act on."""
    disabled = logging.root.manager.disable
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(action="ignore"), contextlib.redirect_stdout(io.StringIO()):
            yield
    finally:
        logging.disable(disabled)


def _choose_exporter(architecture: str) -> Callable[[Any, bool, Path], None]:
    if find_spec("torch") and find_spec("transformers"):
        if version("transformers").startswith("4."):
            if find_spec("optimum"):
                return _with_optimum
        elif find_spec("onnxscript"):
            return _with_transformers
    raise QmError(f"exporting this {architecture} model needs torch; install the [train] extra")


def _with_transformers(network: Any, classifier: bool, folder: Path) -> None:
    import torch
    from transformers.exporters import OnnxConfig, OnnxExporter

    # A batch has no padding, so the graph needs no attention mask.
    inputs = {"input_ids": torch.full((3, 7), 5)}
    if getattr(network.config, "type_vocab_size", 0) > 1:
        inputs["token_type_ids"] = torch.zeros_like(inputs["input_ids"])
    network.config.use_cache = False
    config = OnnxConfig(dynamic=True, opset_version=OPSET)
    program = OnnxExporter().export(network, inputs, config).program
    OnnxExporter.save_program(program, folder / _FILE)


def _with_optimum(network: Any, classifier: bool, folder: Path) -> None:
    from optimum.exporters.onnx import onnx_export_from_model

    task = "text-classification" if classifier else "feature-extraction"
    onnx_export_from_model(network, folder, task=task, opset=OPSET)


def _check_settings_are_read(checkpoint: Checkpoint, config_class: Any) -> None:
    """Refuse settings that transformers 4 would pass over, running the model with its defaults.

    A configuration from an earlier release often has leftover keys, which no release reads.
    """
    known = {*config_class().to_dict(), *inspect.signature(config_class).parameters}
    unknown = {name for name, value in checkpoint.config.items() if value is not None} - known
    if str(checkpoint.config.get("transformers_version", "4")).split(".")[0] in ("2", "3", "4"):
        unknown &= {"rope_parameters"}
    if unknown:
        raise InputError(
            f"{checkpoint.name} sets {', '.join(sorted(unknown))}, which optimum's transformers 4 "
            "would ignore; export it in an environment with the [train] extra"
        )
