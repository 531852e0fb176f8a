"""The labelled pairs that an export works with: the built-in ones, and the user's."""

import random
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from qmkit.errors import InputError
from qmkit.export.calibrate import MIN_OF_EACH_LABEL, Labels, has_enough
from qmkit.files.pairs import PairFile, open_pairs
from qmkit.scoring.matcher import Pair
from qmkit.text.rules import Normalizer

MAX_PAIRS = 50_000


@dataclass(frozen=True, slots=True)
class Examples:
    """Pairs and their labels."""

    pairs: list[Pair]
    labels: Labels


def built_in() -> Examples:
    """Return the Chinese and English pairs that were written, and model-labelled, for qmkit."""
    with open_pairs(Path(__file__).with_name("check_pairs.tsv")) as file:
        return from_file(file)


def from_file(file: PairFile) -> Examples:
    """Return a file's labelled pairs; of a very large file, a random sample."""
    if file.columns.label is None:
        raise InputError("--calibrate needs labels; add a label column, or use --columns A,B,LABEL")
    chance = random.Random(0)
    rows = [
        (row.pair, row.label == 1)
        for row in file
        if chance.random() * len(file) < MAX_PAIRS
        and row.label is not None
        and all(map(Normalizer().apply, row.pair))
    ]
    labels = np.array([label for _, label in rows], np.bool_)
    if not has_enough(labels):
        raise InputError(
            f"--calibrate needs at least {MIN_OF_EACH_LABEL} matches and as many non-matches, "
            f"but found {labels.sum()} and {(~labels).sum()}; label more pairs"
        )
    return Examples([pair for pair, _ in rows], labels)
