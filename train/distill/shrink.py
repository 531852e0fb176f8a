"""Cutting an encoder down so that, before any training, it still does most of what it did.

Of each run of layers only the last stays. Its feed-forward output is fitted by least squares to
what the whole run computed, and the units that this fit can best do without are removed.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from qmkit.text.tokenizer import Tokens
from qmkit.train.distill.shapes import Shape
from qmkit.train.models.encoder import Encoder
from qmkit.train.models.layers import attend

TOKENS_PER_UNIT = 16
"""How much text the fit needs."""

_BATCH = 128
_RIDGE = 0.01
"""Holds the fit near the old weights where the text says little."""
_ROUNDS = 16


@torch.no_grad()
def shrink(encoder: Encoder, shape: Shape, sample: Sequence[Tokens]) -> None:
    """Give a BERT-family encoder fewer layers or units."""
    encoder.eval()
    stack = encoder.model.base_model.encoder
    batches = [encoder.embed(sample[at : at + _BATCH]) for at in range(0, len(sample), _BATCH)]

    def attended(layer: Any, states: list[Tensor]) -> list[Tensor]:
        return [attend(layer, own, rows.bias) for own, rows in zip(states, batches, strict=True)]

    def flat(states: list[Tensor]) -> Tensor:
        both = zip(states, batches, strict=True)
        return torch.cat([own.flatten(0, 1)[rows.places[rows.present]] for own, rows in both])

    old = new = [rows.states for rows in batches]
    kept = []
    for run in np.array_split(np.arange(len(stack.layer)), shape.layers):
        for layer in (stack.layer[number] for number in run.tolist()):
            sums = [_feed_forward(layer, own) for own in attended(layer, old)]
            old = list(map(layer.output.LayerNorm, sums))
        new = attended(layer, new)
        inputs = flat(new)
        _refit(layer, inputs, flat(sums) - inputs, shape.units)
        new = [layer.output.LayerNorm(_feed_forward(layer, own)) for own in new]
        kept.append(layer)
    stack.layer = nn.ModuleList(kept)
    config = encoder.model.config
    config.num_hidden_layers, config.intermediate_size = shape.layers, shape.units


def _feed_forward(layer: Any, states: Tensor) -> Tensor:
    total: Tensor = layer.output.dense(layer.intermediate(states)) + states
    return total


def _refit(layer: Any, inputs: Tensor, wanted: Tensor, units: int) -> None:
    """Make a layer's feed-forward block turn ``inputs`` into ``wanted``, with this many units."""
    first, second = layer.intermediate.dense, layer.output.dense
    active = layer.intermediate(inputs)
    centre = active.mean(0)
    active -= centre
    gram = (active.T @ active).double()
    ridge = _RIDGE * gram.diagonal().mean() + 1e-9
    gram.diagonal().add_(ridge)
    inverse = torch.linalg.inv(gram)
    weights = inverse @ ((active.T @ wanted).double() + ridge * second.weight.T)
    kept, step = torch.arange(len(gram), device=gram.device), -(-len(gram) // _ROUNDS)
    while len(kept) > units:
        # Removing a unit costs its squared weights over its entry of the inverse, once the
        # others have made up for it (Hassibi and Stork's Optimal Brain Surgeon).
        order = (weights.square().sum(1) / inverse.diagonal()).argsort()
        gone, rest = order.tensor_split([min(step, len(kept) - units)])
        share = torch.linalg.solve(inverse[gone][:, gone], inverse[gone][:, rest]).T
        weights = weights[rest] - share @ weights[gone]
        inverse = inverse[rest][:, rest] - share @ inverse[gone][:, rest]
        kept = kept[rest]
    weights = weights.float()
    first.weight, first.bias = nn.Parameter(first.weight[kept]), nn.Parameter(first.bias[kept])
    second.weight = nn.Parameter(weights.T.contiguous())
    second.bias = nn.Parameter(wanted.mean(0) - centre[kept] @ weights)
    first.out_features = second.in_features = units
