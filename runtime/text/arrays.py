"""The arrays that a graph reads, in scoring and in training alike."""

from collections.abc import Collection, Sequence
from itertools import chain, groupby

import numpy as np
from numpy.typing import NDArray

from qmkit.text.tokenizer import Tokens

Integers = NDArray[np.int64]

SIDES = "/a", "/b"
"""The endings of the inputs' names, in a graph that reads two questions of unlike lengths."""
SHAPES = "shapes"
"""An input of a graph that reads several batches end to end: the size and length of each."""


def padded(rows: Sequence[Sequence[int]]) -> Integers:
    """Return the rows as one array, filled out with zeros."""
    width = max(map(len, rows))
    if min(map(len, rows)) < width:
        rows = [[*row, *[0] * (width - len(row))] for row in rows]
    size = len(rows) * width
    return np.fromiter(chain.from_iterable(rows), np.int64, size).reshape(len(rows), width)


def input_arrays(
    batch: Sequence[Tokens], second_segment: int, names: Collection[str]
) -> dict[str, Integers]:
    """Return the named inputs for a batch."""
    arrays = {"input_ids": padded([tokens.ids for tokens in batch])}
    if "token_type_ids" in names:
        starts = np.array([[tokens.second_from] for tokens in batch])
        second = np.arange(arrays["input_ids"].shape[1]) >= starts
        arrays["token_type_ids"] = second * np.int64(second_segment)
    if "attention_mask" in names:
        arrays["attention_mask"] = padded([[1] * len(tokens.ids) for tokens in batch])
    if "tag_ids" in names:  # Two rows for each pair.
        arrays["tag_ids"] = padded([tags for tokens in batch for tags in tokens.tags])
    return arrays


def sided_arrays(
    pair: Sequence[Tokens], second_segment: int, names: Collection[str]
) -> dict[str, Integers]:
    """Return the same for a graph that has inputs of its own for each of two questions."""
    return {
        name + side: array
        for side, tokens in zip(SIDES, pair, strict=True)
        for name, array in input_arrays([tokens], second_segment, names).items()
    }


def mixed_arrays(
    inputs: Sequence[Tokens], second_segment: int, names: Collection[str]
) -> dict[str, Integers]:
    """Return the same in one row. Neighbours of one length make a batch."""
    batches = [list(own) for _, own in groupby(inputs, lambda tokens: len(tokens.ids))]
    parts = [input_arrays(batch, second_segment, names) for batch in batches]
    rows = {name: np.concatenate([part[name] for part in parts], None)[None] for name in parts[0]}
    return rows | {SHAPES: np.array([part["input_ids"].shape for part in parts], np.int64)}
