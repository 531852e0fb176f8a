"""The graph of BERT, ERNIE, RoBERTa and XLM-R, written straight from their weights.

It takes no attention mask, since every batch holds inputs of one length.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from qmkit.export.graph import MICROSOFT, Graph
from qmkit.export.moments import Moments
from qmkit.export.weights import Floats, Weights

_ROBERTAS = ("roberta", "xlm-roberta", "camembert")
_TANH_GELUS = ("gelu_new", "gelu_fast", "gelu_pytorch_tanh")
_WORDS = "embeddings.word_embeddings.weight"


def supports(config: dict[str, Any]) -> bool:
    """Tell whether this builder knows the architecture."""
    return (
        config["model_type"] in ("bert", "ernie", *_ROBERTAS)
        and config.get("hidden_act", "gelu") in ("gelu", "relu", *_TANH_GELUS)
        and config.get("position_embedding_type") in (None, "absolute")
        and not config.get("is_decoder")
    )


def first_position(config: dict[str, Any]) -> int:
    """Return the row of the position table that the first token takes."""
    offset = config["model_type"] in (*_ROBERTAS, "mpnet")
    return int(config.get("pad_token_id", 1)) + 1 if offset else 0


class _States(NamedTuple):
    """A layer norm's output. The model's own states are ``tensor * scale + shift``."""

    tensor: str
    scale: Floats
    shift: Floats


class Builder:
    """Builds the encoder and, on request, its classifier.

    A few channels of every layer norm are far larger than the rest, and would use up int8's
    range. Given the ``moments`` of the linear layers' inputs, each norm centres and shrinks its
    channels and the weights that follow make up for it, so the function is unchanged.
    """

    def __init__(
        self,
        config: dict[str, Any],
        weights: Weights,
        moments: Mapping[str, Moments],
        *,
        segments: bool,
    ) -> None:
        prefix = next((key.removesuffix(_WORDS) for key in weights if key.endswith(_WORDS)), "")
        self._weights = Weights({key.removeprefix(prefix): w for key, w in weights.items()})
        self._config = config
        self._moments = moments
        self._segments = segments
        self.graph = Graph(["input_ids", "token_type_ids"][: 1 + segments])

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

    def _embed(self) -> str:
        add, weights = self.graph.add, self._weights
        # Whatever is the same for every input is added to the position table once, here.
        positions = weights["embeddings.position_embeddings.weight"][first_position(self._config) :]
        segments = weights["embeddings.token_type_embeddings.weight"]
        if self._config.get("use_task_id"):
            positions = positions + weights["embeddings.task_type_embeddings.weight"][0]
        total = add("Gather", self.graph.constant(weights[_WORDS], _WORDS), "input_ids")
        if self._segments:
            total = add("Add", total, add("Gather", segments, "token_type_ids"))
        else:
            positions = positions + segments[0]
        length = add("Shape", "input_ids", start=1)
        return add("Add", total, add("Slice", positions, np.array([0]), length))

    def _attend(self, name: str, queries: _States, states: _States) -> str:
        heads = self._config.get("num_attention_heads", 12)
        query = self.graph.add("Add", *self._linear(f"{name}.self.query", queries))
        # The key's bias moves all of a query's scores alike, which softmax ignores.
        key, _ = self._linear(f"{name}.self.key", states)
        value, value_bias = self._linear(f"{name}.self.value", states)
        context = self.graph.add(
            "Attention", query, key, value, q_num_heads=heads, kv_num_heads=heads
        )
        # Attention weights sum to one, so the value's bias can wait for the next product.
        shifted = _States(context, np.ones_like(value_bias), value_bias)
        return self._add_residual(*self._linear(f"{name}.output.dense", shifted), queries)

    def _feed_forward(self, name: str, states: _States) -> str:
        inner, bias = self._linear(f"{name}.intermediate.dense", states)
        activation = self._config.get("hidden_act", "gelu")
        if activation == "relu":
            inner = self.graph.add("Relu", self.graph.add("Add", inner, bias))
        else:
            op = "FastGelu" if activation in _TANH_GELUS else "BiasGelu"
            inner = self.graph.add(op, inner, bias, domain=MICROSOFT)
        plain = _States(inner, np.ones_like(bias), np.zeros_like(bias))
        return self._add_residual(*self._linear(f"{name}.output.dense", plain), states)

    def _linear(self, name: str, states: _States) -> tuple[str, Floats]:
        """Add a layer's product, and return it with the bias that is still to be added."""
        matrix, bias = self._layer(name)
        folded = matrix if (states.scale == 1).all() else matrix * states.scale
        product = self.graph.add("MatMul", states.tensor, self.graph.constant(folded.T, name))
        return product, bias + matrix @ states.shift

    def _add_residual(self, product: str, bias: Floats, states: _States) -> str:
        residual = states.tensor
        if (states.scale != 1).any():
            residual = self.graph.add("Mul", residual, states.scale)
        return self.graph.add("Add", self.graph.add("Add", product, bias + states.shift), residual)

    def _normalize(self, name: str, total: str, reader: str) -> _States:
        """Add a layer norm, balanced for the linear layer that reads it."""
        gain, bias = self._layer(f"{name}.LayerNorm")
        scale, shift = np.ones_like(gain), np.zeros_like(bias)
        if reader in self._moments:
            shift, spread = self._moments[reader]
            # The square root shares the burden with the weights. The floor allows for a channel
            # that happened to be quiet on the text that was measured.
            scale = np.sqrt(np.maximum(spread / np.median(spread), 0.25)).astype(np.float32)
        epsilon = float(self._config.get("layer_norm_eps", 1e-12))
        tensor = self.graph.add(
            "LayerNormalization", total, gain / scale, (bias - shift) / scale, epsilon=epsilon
        )
        return _States(tensor, scale, shift)
