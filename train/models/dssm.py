"""DSSM: an encoder over the base's token states, and a cosine."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from qmkit.scoring.scorer import Pair
from qmkit.train.models.common import Layers, Output, by_cosines, encode_once
from qmkit.train.models.layers import mean_pool, new_layer, resize, run_layer, within
from qmkit.train.models.questions import QuestionModel
from qmkit.train.models.recurrent import Recurrent
from qmkit.train.settings import Settings


class DssmLayers(Layers):
    """One recurrent layer, or Transformer layers, and the mean of their states."""

    def __init__(self, settings: Settings, reads: int) -> None:
        super().__init__()
        name, width = settings.encoder, settings.width
        self.recurrent = None
        if name == "transformer":
            self.resize = resize(reads, width)
            self.stack = nn.ModuleList(
                new_layer(width, settings.heads) for _ in range(settings.layers)
            )
        else:
            cell = nn.LSTM if name.endswith("lstm") else nn.GRU
            self.recurrent = Recurrent(cell, reads, width, both=name.startswith("bi"))

    def forward(self, states: Tensor, present: Tensor | None = None) -> Tensor:
        """Return a vector for each question."""
        bias = None if present is None else within(present)
        if present is None:
            present = torch.ones_like(states[:, :, 0]) > 0
        if self.recurrent:
            return mean_pool(self.recurrent(states, present), present)
        states = self.resize(states)
        for layer in self.stack:
            states = run_layer(layer, states, bias)
        return mean_pool(states, present)


class Dssm(QuestionModel):
    """Both questions go through the same layers, and never meet before the cosine."""

    def forward(self, pairs: Sequence[Pair], labels: Tensor | None = None) -> Output:
        """Return each pair's cosine."""
        vectors = encode_once(pairs, lambda texts: self.layers(*self.states(texts)))
        return by_cosines(*vectors, labels)
