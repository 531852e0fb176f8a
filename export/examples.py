"""The labelled pairs that an export works with: the built-in ones, and the user's."""

import random
from dataclasses import dataclass
from itertools import compress
from pathlib import Path

import numpy as np

from qmkit.errors import InputError
from qmkit.export.checkpoint import Checkpoint
from qmkit.export.record import HELD_OUT
from qmkit.files.pairs import PairFile, open_pairs
from qmkit.model.fitting import MIN_OF_EACH_LABEL, Labels, has_enough
from qmkit.scoring.scorer import Pair
from qmkit.text.rules import Normalizer

MAX_PAIRS = 50_000


@dataclass(frozen=True, slots=True)
class Examples:
    """Pairs and their labels."""

    pairs: list[Pair]
    labels: Labels

    def select(self, chosen: Labels) -> Examples:
        """Return the pairs for which ``chosen`` is true."""
        return Examples(list(compress(self.pairs, chosen)), self.labels[chosen])


def built_in() -> Examples:
    """Return the Chinese and English pairs that were written, and model-labelled, for qmkit.

    Each question comes twice: with a paraphrase, and then with a near miss.
    """
    with open_pairs(Path(__file__).with_name("check_pairs.tsv")) as file:
        return from_file(file)


def held_out(checkpoint: Checkpoint) -> Examples:
    """Return the pairs that ``qm-train`` held out, if it made the checkpoint."""
    if not checkpoint.record:
        return Examples([], np.empty(0, np.bool_))
    with open_pairs(
        checkpoint.root / HELD_OUT, columns="text_a,text_b,label", encoding="utf-8"
    ) as file:
        rows = list(file)
    return Examples([row.pair for row in rows], np.array([row.label for row in rows], np.bool_))


def check_pairs(known: Examples) -> list[Pair]:
    """Return the built-in pairs, then each question's paraphrase beside its near miss."""
    seconds = [second for _, second in known.pairs]
    return known.pairs + list(zip(seconds[::2], seconds[1::2], strict=True))


def unusual_pairs(pairs: list[Pair]) -> list[Pair]:
    """Return inputs unlike short questions: long ones joined from ``pairs``, and other scripts."""
    odd = [
        ("Как вернуть деньги за заказ?", "¿Cómo cambio mi contraseña?"),
        ("注文をキャンセルできますか", "배송은 얼마나 걸리나요?"),
        ("0 1 2 3 4567 89.00% #42 ???", "كيف أغير كلمة المرور؟"),
        ("👍👍 !!! ……", "https://example.com/a?b=1&c=2 x += y[0];"),
    ]
    halves = pairs[: len(pairs) // 2], pairs[len(pairs) // 2 :]
    long = [(" ".join(a for a, _ in half), " ".join(b for _, b in half)) for half in halves]
    return odd + long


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
