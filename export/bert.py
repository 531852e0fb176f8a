"""The graph of BERT, ERNIE, RoBERTa and XLM-R, written straight from their weights.

It takes no attention mask, since every batch holds inputs of one length.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from qmkit.export.channels import Channels
from qmkit.export.graph import MICROSOFT, Graph
from qmkit.export.weights import Floats, Weights

MASKED = -1e4
"""Low enough to vanish in a softmax or a maximum, and within the range of fp16."""

_ROBERTAS = ("roberta", "xlm-roberta", "camembert")
_ACTIVATIONS = {
    "gelu": ("Gelu", MICROSOFT),
    "relu": ("Relu", ""),
    **dict.fromkeys(("gelu_new", "gelu_fast", "gelu_pytorch_tanh"), ("FastGelu", MICROSOFT)),
}
_WORDS = "embeddings.word_embeddings.weight"


def supports(config: dict[str, Any]) -> bool:
    """Tell whether this builder knows the architecture."""
    return (
        config["model_type"] in ("bert", "ernie", *_ROBERTAS)
        and config.get("hidden_act", "gelu") in _ACTIVATIONS
        and config.get("position_embedding_type") in (None, "absolute")
        and not config.get("is_decoder")
    )


def first_position(config: dict[str, Any]) -> int:
    """Return the row of the position table that the first token takes."""
    offset = config["model_type"] in (*_ROBERTAS, "mpnet")
    return int(config.get("pad_token_id", 1)) + 1 if offset else 0


def width_of(config: dict[str, Any]) -> int | None:
    """Return the size of the token states, if the configuration names it as the family does."""
    return config.get("hidden_size") or config.get("dim")


class _States(NamedTuple):
    """A balanced tensor. The model's own states are ``tensor * scale + shift``."""

    tensor: str
    scale: Floats
    shift: Floats


class Builder:
    """Builds the encoder and, on request, its classifier.

    A few channels of every layer norm are far larger than the rest, and would use up int8's
    range. Given measurements of the ``channels``, the norms and the attention centre and even out
    their outputs, and the weights that follow make up for it, so the function is unchanged.
    """

    def __init__(
        self,
        config: dict[str, Any],
        weights: Weights,
        channels: Mapping[str, Channels],
        *,
        segments: bool,
        apart: bool,
    ) -> None:
        """With ``apart``, the two segments of a row are encoded as if each were alone."""
        prefix = next((key.removesuffix(_WORDS) for key in weights if key.endswith(_WORDS)), "")
        self._weights = Weights({key.removeprefix(prefix): w for key, w in weights.items()})
        self._config = config
        self._channels = channels
        self._segments = segments
        self.graph = Graph(["input_ids", "token_type_ids"][: 1 + segments])
        self._bias = [self._keep_apart()] if apart else []

    def encode(self, *, first_token_only: bool) -> str:
        """Add the encoder and return its states, of shape (batch, length or 1, width)."""
        total, norm = self._embed(), "embeddings"
        layers = self._config.get("num_hidden_layers", 12)
        for number in range(layers):
            layer = f"encoder.layer.{number}"
            queries = states = self._normalize(norm, total, f"{layer}.attention.self.key")
            if first_token_only and number == layers - 1:
                first = self.graph.add("Gather", states.tensor, np.array([0]), axis=1)
                queries = states._replace(tensor=first)
            total = self._attend(f"{layer}.attention", queries, states)
            states = self._normalize(
                f"{layer}.attention.output", total, f"{layer}.intermediate.dense"
            )
            total, norm = self._feed_forward(layer, states), f"{layer}.output"
        return self._normalize(norm, total, "").tensor

    def classify(self, states: str) -> str:
        """Add the classifier and return its logits."""
        hidden, last = "pooler.dense", "classifier"
        if self._config["model_type"] in _ROBERTAS:
            hidden, last = "classifier.dense", "classifier.out_proj"
        first = self.graph.add("Gather", states, np.array(0), axis=1)
        first = self.graph.add("Gemm", first, *self._layer(hidden), transB=1)
        return self.graph.add("Gemm", self.graph.add("Tanh", first), *self._layer(last), transB=1)

    def _layer(self, name: str) -> tuple[Floats, Floats]:
        return self._weights[f"{name}.weight"], self._weights[f"{name}.bias"]

    def _keep_apart(self) -> str:
        """Return the bias under which a token attends to its own segment only."""
        add = self.graph.add
        rows, columns = (add("Unsqueeze", "token_type_ids", np.array([1, at])) for at in (3, 2))
        return add("Where", add("Equal", rows, columns), np.float32(0), np.float32(MASKED))

    def _embed(self) -> str:
        add, weights = self.graph.add, self._weights
        # Whatever is the same for every input is added to the position table once, here.
        positions = weights["embeddings.position_embeddings.weight"][first_position(self._config) :]
        segments = weights["embeddings.token_type_embeddings.weight"]
        if self._config.get("use_task_id"):
            positions = positions + weights["embeddings.task_type_embeddings.weight"][0]
        total = add("Gather", self.graph.constant(weights[_WORDS], _WORDS), "input_ids")
        if self._bias:
            # The second text starts again from position 0, and is of the first type as well.
            second = "token_type_ids"
            first = add("Sub", np.array(1), second)
            counts = [
                add("Mul", s, add("CumSum", s, np.array(1), exclusive=1)) for s in (first, second)
            ]
            rows = add("Gather", positions + segments[0], add("Add", *counts))
            return add("Add", total, rows)
        if self._segments:
            total = add("Add", total, add("Gather", segments, "token_type_ids"))
        else:
            positions = positions + segments[0]
        length = add("Shape", "input_ids", start=1)
        return add("Add", total, add("Slice", positions, np.array([0]), length))

    def _attend(self, name: str, queries: _States, states: _States) -> str:
        add, heads = self.graph.add, self._config.get("num_attention_heads", 12)
        query = add("Add", *self._linear(f"{name}.self.query", queries))
        # The key's bias moves all of a query's scores alike, which softmax ignores.
        key, _ = self._linear(f"{name}.self.key", states)
        # Attention averages the values, so balancing them balances its output.
        matrix, bias = self._layer(f"{name}.self.value")
        scale, shift = self._balance(f"{name}.output.dense", len(bias))
        layer = matrix / scale[:, None], (bias - shift) / scale
        value = add("Add", *self._linear(f"{name}.self.value", states, layer))
        context = add(
            "Attention", query, key, value, *self._bias, q_num_heads=heads, kv_num_heads=heads
        )
        output = self._linear(f"{name}.output.dense", _States(context, scale, shift))
        return self._add_residual(*output, queries)

    def _feed_forward(self, name: str, states: _States) -> str:
        product, bias = self._linear(f"{name}.intermediate.dense", states)
        op, domain = _ACTIVATIONS[self._config.get("hidden_act", "gelu")]
        inner = self.graph.add(op, self.graph.add("Add", product, bias), domain=domain)
        plain = _States(inner, np.ones_like(bias), np.zeros_like(bias))
        return self._add_residual(*self._linear(f"{name}.output.dense", plain), states)

    def _linear(
        self, name: str, states: _States, layer: tuple[Floats, Floats] | None = None
    ) -> tuple[str, Floats]:
        """Add a layer's product, and return it with the bias that is still to be added."""
        matrix, bias = layer or self._layer(name)
        folded = matrix if (states.scale == 1).all() else matrix * states.scale
        product = self.graph.add("MatMul", states.tensor, self.graph.constant(folded.T, name))
        return product, bias + matrix @ states.shift

    def _add_residual(self, product: str, bias: Floats, states: _States) -> str:
        residual = states.tensor
        if (states.scale != 1).any():
            residual = self.graph.add("Mul", residual, states.scale)
        return self.graph.add("Add", self.graph.add("Add", product, bias + states.shift), residual)

    def _normalize(self, name: str, total: str, reader: str) -> _States:
        gain, bias = self._layer(f"{name}.LayerNorm")
        scale, shift = self._balance(reader, len(bias))
        epsilon = float(self._config.get("layer_norm_eps", 1e-12))
        tensor = self.graph.add(
            "LayerNormalization", total, gain / scale, (bias - shift) / scale, epsilon=epsilon
        )
        return _States(tensor, scale, shift)

    def _balance(self, reader: str, width: int) -> tuple[Floats, Floats]:
        """Return the scale and shift that even out the input of a linear layer."""
        if reader not in self._channels:
            return np.ones(width, np.float32), np.zeros(width, np.float32)
        _, mean, reach = self._channels[reader]
        # The power leaves part of the unevenness here, to spare the weights. The floor allows for
        # a channel that happened to be quiet on the text that was measured.
        scale = np.maximum(reach / np.median(reach), 0.25) ** 0.75
        return scale.astype(np.float32), mean
