"""The Transformer layer that every architecture uses, arranged to train quickly on a CPU."""

from functools import cache
from typing import Any

import torch
from torch import Tensor, nn
from transformers import BertConfig
from transformers.models.bert.modeling_bert import BertLayer

from qmkit.export.bert import MASKED

_MASK_POOL = 1 << 23


class Dropout(nn.Dropout):
    """Dropout whose masks, on a CPU, are slices of one long mask.

    Drawing a number for each activation takes a quarter of a training step there.
    """

    def forward(self, states: Tensor) -> Tensor:
        """Zero a random share of the states."""
        if not (self.training and self.p and states.is_cpu and states.numel() < _MASK_POOL // 2):
            return super().forward(states)
        start = int(torch.randint(_MASK_POOL - states.numel(), ()))
        mask = _long_mask(self.p, states.dtype)[start : start + states.numel()]
        return states * mask.view(states.shape)


@cache
def _long_mask(share: float, dtype: torch.dtype) -> Tensor:
    kept = torch.rand(_MASK_POOL, generator=torch.Generator().manual_seed(0)) >= share
    return (kept / (1 - share)).to(dtype)


def quicken_dropout(model: nn.Module) -> None:
    """Replace each of torch's dropouts in a model with ours."""
    for module in list(model.modules()):
        for name, child in module.named_children():
            if type(child) is nn.Dropout:
                setattr(module, name, Dropout(child.p))


def new_layer(width: int, heads: int) -> Any:
    """Return a BERT layer with small random weights, which at first changes its input little."""
    sizes: dict[str, Any] = {"hidden_size": width, "intermediate_size": 4 * width}
    config = BertConfig(**sizes, num_attention_heads=heads, attn_implementation="eager")
    layer = BertLayer(config)
    for module in layer.modules():
        if isinstance(module, nn.Linear):
            nn.init.normal_(module.weight, std=0.02)
            nn.init.zeros_(module.bias)
    return layer


def resize(reads: int, width: int) -> nn.Module:
    """Return what brings the base's states to another width, keeping their angles at first."""
    if reads == width:
        return nn.Identity()
    linear = nn.Linear(reads, width, bias=False)
    nn.init.orthogonal_(linear.weight)
    return linear


def within(segments: Tensor) -> Tensor:
    """Return the attention bias that keeps each token to those of its own segment."""
    return (segments[:, None, :, None] != segments[:, None, None, :]).float() * MASKED


def run_layer(
    layer: Any, states: Tensor, bias: Tensor | None, only: Tensor | None = None
) -> Tensor:
    """Apply a BERT-family layer; with ``only``, just for those positions of the flat rows."""
    states = attend(layer, states, bias, only)
    output: Tensor = layer.output(layer.intermediate(states), states)
    return output


def attend(layer: Any, states: Tensor, bias: Tensor | None, only: Tensor | None = None) -> Tensor:
    """Apply the first half of such a layer.

    Attention is spelled out: in bf16 on a CPU, torch's fused kernel is seven times slower.
    """
    attention = layer.attention.self
    heads = attention.num_attention_heads, attention.attention_head_size
    query, key, value = (
        linear(states).reshape(states.shape[0], -1, *heads).transpose(1, 2)
        for linear in (attention.query, attention.key, attention.value)
    )
    scores = (query * heads[1] ** -0.5) @ key.transpose(2, 3)
    if bias is not None:
        scores = scores + bias.to(scores.dtype)
    context = (attention.dropout(scores.softmax(-1)) @ value).transpose(1, 2).flatten(2)
    if only is not None:
        context, states = (
            nn.functional.embedding(only, x.flatten(0, 1)) for x in (context, states)
        )
    output: Tensor = layer.attention.output(context, states)
    return output


def max_pool(states: Tensor, present: Tensor) -> Tensor:
    """Return each channel's maximum over the tokens that are present."""
    return states.masked_fill(~present[:, :, None], MASKED).amax(1)


def mean_pool(states: Tensor, present: Tensor) -> Tensor:
    """Return the mean of the tokens that are present, in fp32."""
    weights = present[:, :, None].float()
    return (states.float() * weights).sum(1) / weights.sum(1)
