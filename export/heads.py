"""The end of a graph: a unit vector for each question, or log-odds and a vector for each pair."""

from pathlib import Path
from typing import Any

import numpy as np

from qmkit.errors import InputError
from qmkit.export.checkpoint import Checkpoint, read_json
from qmkit.export.graph import Graph
from qmkit.export.weights import read_weights
from qmkit.files.labels import parse_label

_POOLING_FLAGS = {
    "pooling_mode_cls_token": "cls",
    "pooling_mode_max_tokens": "max",
    "pooling_mode_mean_tokens": "mean",
    "pooling_mode_mean_sqrt_len_tokens": "mean_sqrt_len_tokens",
    "pooling_mode_weightedmean_tokens": "weightedmean",
    "pooling_mode_lasttoken": "lasttoken",
}


def label_names(config: dict[str, Any]) -> list[str]:
    """Return a classifier's labels in order."""
    names = config.get("id2label") or {
        str(number): f"LABEL_{number}" for number in range(config.get("num_labels", 2))
    }
    return [str(names[key]) for key in sorted(names, key=int)]


def find_match_label(labels: list[str], wanted: str | None) -> int:
    """Return the position of the label that means a match."""
    if wanted is not None and wanted in labels:
        return labels.index(wanted)
    if wanted is None:
        meanings = [parse_label(label.removeprefix("LABEL_")) for label in labels]
        if len(labels) == 1:
            return 0
        if len(labels) == 2 and meanings.count(1) == 1:
            return meanings.index(1)
    raise InputError(f"which of the labels {labels} means a match? Name it with --match-label")


def add_log_odds(graph: Graph, logits: str, labels: int, match: int) -> str:
    """Return log-odds whose sigmoid is the softmax probability of the match label."""
    if labels == 1:
        return logits
    others = graph.add("Gather", logits, np.delete(np.arange(labels), match), axis=1)
    if labels > 2:
        others = graph.add("ReduceLogSumExp", others, np.array([1]))
    return graph.add("Sub", graph.add("Gather", logits, np.array([match]), axis=1), others)


def add_pair_vector(graph: Graph, log_odds: str) -> str:
    """Append the input of the classifier's last layer, in which GML looks for neighbours."""
    for node in reversed(graph.nodes):
        if node.op_type == "Gemm" or graph.weight_of(node):
            return graph.add("Concat", log_odds, graph.add("Flatten", node.input[0]), axis=1)
    return log_odds


def pooling_modes(checkpoint: Checkpoint) -> list[str]:
    """Return how token states become a vector. A bare encoder is averaged."""
    for name, folder in checkpoint.modules:
        if name == "Pooling":
            config = read_json(folder / "config.json")
            modes = config.get("pooling_mode") or [
                mode for flag, mode in _POOLING_FLAGS.items() if config.get(flag)
            ]
            return [modes] if isinstance(modes, str) else modes or ["mean"]
    return ["mean"]


def add_sentence_vector(graph: Graph, states: str, checkpoint: Checkpoint) -> str:
    """Pool the states, apply the checkpoint's further modules, and scale to length one."""
    parts = [_pool(graph, states, mode) for mode in pooling_modes(checkpoint)]
    vector = graph.add("Concat", *parts, axis=1) if len(parts) > 1 else parts[0]
    for name, folder in checkpoint.modules:
        if name == "Dense":
            vector = _dense(graph, vector, folder)
        elif name == "Normalize":
            vector = add_unit(graph, vector)
        elif name not in ("Pooling", "Dropout"):
            raise _unsupported(f"the {name} module")
    return add_unit(graph, vector)


def _pool(graph: Graph, states: str, mode: str) -> str:
    if mode in ("cls", "lasttoken"):
        return graph.add("Gather", states, np.array(0 if mode == "cls" else -1), axis=1)
    if mode in ("mean", "max"):
        return graph.add(f"Reduce{mode.title()}", states, np.array([1]), keepdims=0)
    raise _unsupported(f"{mode} pooling")


def _dense(graph: Graph, vector: str, folder: Path) -> str:
    config, weights = read_json(folder / "config.json"), read_weights(folder)
    activation = config.get("activation_function", "Tanh").rpartition(".")[2]
    ops = {"Identity": "Identity", "Tanh": "Tanh", "ReLU": "Relu", "Sigmoid": "Sigmoid"}
    if activation not in ops or config.get("use_residual"):
        raise _unsupported(f"a Dense module with {activation} or a residual")
    bias = [weights["linear.bias"]] if "linear.bias" in weights else []
    vector = graph.add("Gemm", vector, weights["linear.weight"], *bias, transB=1)
    return graph.add(ops[activation], vector)


def add_unit(graph: Graph, vector: str) -> str:
    """Scale a vector to length one."""
    length = graph.add("ReduceL2", vector, np.array([1]))
    return graph.add("Div", vector, graph.add("Max", length, np.float32(1e-12)))


def _unsupported(what: str) -> InputError:
    return InputError(f"{what} is not supported; use mean, max, first-token or last-token pooling")
