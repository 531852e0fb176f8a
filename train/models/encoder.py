"""Running the pretrained base on inputs of mixed lengths, with next to no padding."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from qmkit.export import bert
from qmkit.text.arrays import Integers, input_arrays
from qmkit.text.tokenizer import Tokens
from qmkit.train.models.layers import run_layer, within

_ROW_STEP = 32
"""Rows come in few widths, since the CPU's matrix kernels are compiled for each shape."""


def pack(lengths: Sequence[int]) -> tuple[Integers, tuple[int, int]]:
    """Fit inputs into rows, longest first. Return where each starts, and the rows' shape."""
    width = -(-max(*lengths, 2 * min(lengths)) // _ROW_STEP) * _ROW_STEP
    starts, used = np.empty(len(lengths), np.int64), np.zeros(len(lengths), np.int64)
    for position in np.argsort(lengths, kind="stable")[::-1].tolist():
        row = int(np.argmax(used + lengths[position] <= width))
        starts[position] = row * width + used[row]
        used[row] += lengths[position]
    return starts, (int(np.count_nonzero(used)), width)


class Rows(NamedTuple):
    """Token states, with several inputs to a row."""

    states: Tensor
    bias: Tensor
    places: Tensor
    """For each input, where its tokens are in the flattened rows."""
    present: Tensor


class Encoder(nn.Module):
    """A transformers model. Of the BERT family, several inputs share each row of a batch.

    Attributes:
        model: The model, with or without a classifier.
        packs: Whether it is of that family. Any other is padded.
    """

    def __init__(self, model: Any, second_segment: int) -> None:
        super().__init__()
        self.model = model
        self.width: int = model.config.hidden_size
        self.packs = bert.supports(model.config.to_dict())
        self._first_position = bert.first_position(model.config.to_dict())
        self._second_segment = second_segment

    def padded_inputs(self, batch: Sequence[Tokens]) -> dict[str, Tensor]:
        """Return a batch as transformers takes it."""
        names = ["attention_mask", "token_type_ids"][: 1 + bool(self._second_segment)]
        arrays = input_arrays(batch, self._second_segment, names)
        return {name: torch.from_numpy(a).to(self.model.device) for name, a in arrays.items()}

    def forward(
        self, batch: Sequence[Tokens], *, first_only: bool = False
    ) -> tuple[Tensor, Tensor]:
        """Return each input's token states, padded, and which of them are present."""
        if not self.packs:
            inputs = self.padded_inputs(batch)
            return self.model.base_model(**inputs)[0], inputs["attention_mask"].bool()
        states, bias, places, present = self.embed(batch)
        *layers, last = self.model.base_model.encoder.layer
        for layer in layers:
            states = run_layer(layer, states, bias)
        if first_only:
            return run_layer(last, states, bias, places[:, :1]), present[:, :1]
        return nn.functional.embedding(places, run_layer(last, states, bias).flatten(0, 1)), present

    def embed(self, batch: Sequence[Tokens]) -> Rows:
        """Return what the first layer of a BERT-family model reads."""
        inputs = self.padded_inputs(batch)
        present = inputs["attention_mask"].bool()
        starts, shape = pack([len(tokens.ids) for tokens in batch])
        positions = torch.arange(present.shape[1], device=present.device).expand_as(present)
        places = (torch.from_numpy(starts).to(present.device)[:, None] + positions) * present

        def packed(values: Tensor) -> Tensor:
            rows = values.new_zeros(shape[0] * shape[1])
            return rows.index_put_((places[present],), values[present]).view(shape)

        states = self.model.base_model.embeddings(
            input_ids=packed(inputs["input_ids"]),
            token_type_ids=packed(inputs.get("token_type_ids", positions * 0)),
            position_ids=packed(positions) + self._first_position,
        )
        return Rows(states, within(packed(places[:, :1].expand_as(present) + 1)), places, present)

    def freeze_lower_half(self) -> None:
        """Leave the embeddings and the first half of a BERT-family model's layers as they are."""
        if self.packs:
            layers = self.model.base_model.encoder.layer
            for module in self.model.base_model.embeddings, *layers[: len(layers) // 2]:
                module.requires_grad_(False)

    @contextmanager
    def only_words(self, ids: set[int]) -> Iterator[None]:
        """Swap the word table for the rows in use, and write them back afterwards.

        The default model's table is four fifths of its weights, and a step would update it all.
        """
        table = self.model.get_input_embeddings()
        used = _UsedRows(table.weight, torch.tensor(sorted({0, *ids}), device=table.weight.device))
        self.model.set_input_embeddings(used)
        try:
            yield
        finally:
            table.weight.data[used.ids.to(table.weight.device)] = used.weight.data.to(table.weight)
            self.model.set_input_embeddings(table.to(used.weight.device))


class _UsedRows(nn.Module):
    ids: Tensor

    def __init__(self, table: Tensor, ids: Tensor) -> None:
        super().__init__()
        self.weight = nn.Parameter(table.data[ids], table.requires_grad)
        self.register_buffer("ids", ids, persistent=False)

    def forward(self, ids: Tensor) -> Tensor:
        return nn.functional.embedding(torch.searchsorted(self.ids, ids), self.weight)
