"""The base's token states for single questions, computed only once if the base is frozen."""

import tempfile
from collections.abc import Collection
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from qmkit.progress import Advance
from qmkit.text.tokenizer import Tokenizer
from qmkit.train.models.common import Layers, PairModel
from qmkit.train.models.encoder import Encoder

_BATCH = 128


class QuestionModel(PairModel):
    """A model whose own layers read what the base made of each question alone."""

    layers: Layers

    def __init__(self, encoder: Encoder, tokenizer: Tokenizer, layers: Layers) -> None:
        super().__init__(encoder, tokenizer, layers)
        self._spans: dict[str, slice] = {}
        self._cache: NDArray[np.float16] = np.empty(0, np.float16)

    @torch.no_grad()
    def cache(self, texts: Collection[str], folder: Path, advance: Advance) -> None:
        """Keep the states of these texts in a nameless file: they can outgrow memory."""
        self.eval()
        ordered, end = sorted(texts, key=lambda text: (len(text), text)), 0
        with tempfile.TemporaryFile(dir=folder if folder.exists() else None) as file:
            for start in range(0, len(ordered), _BATCH):
                batch = ordered[start : start + _BATCH]
                states, present = self.encoder([self.tokens(text) for text in batch])
                file.write(states[present].half().cpu().numpy().data)
                for text, length in zip(batch, present.sum(1).tolist(), strict=True):
                    self._spans[text], end = slice(end, end + length), end + length
                advance(len(batch))
            file.flush()
            self._cache = np.asarray(
                np.memmap(file, np.float16, "r", shape=(end, self.encoder.width))
            )

    def states(self, texts: list[str]) -> tuple[Tensor, Tensor]:
        """Return the texts' token states, padded, and which of them are present."""
        if not all(text in self._spans for text in texts):
            found: tuple[Tensor, Tensor] = self.encoder([self.tokens(t) for t in texts])
            return found
        rows = [torch.tensor(self._cache[self._spans[text]]) for text in texts]
        states = nn.utils.rnn.pad_sequence(rows, batch_first=True).to(self.encoder.model.device)
        present = torch.arange(states.shape[1]) < torch.tensor([[len(row)] for row in rows])
        return states.float(), present.to(states.device)
