"""Labelled pairs made ready for training: counted, without repeats, and enough of them."""

import hashlib
import logging
from collections import defaultdict

import numpy as np

from qmkit.errors import InputError
from qmkit.export.examples import Examples
from qmkit.scoring.scorer import Pair
from qmkit.text.rules import FOLDING
from qmkit.text.spelling import fold

NORMALIZER = FOLDING
"""That of every model we train."""

MIN_PAIRS = 30
MIN_OF_EACH = 5

_log = logging.getLogger("qmkit")


def key_of(pair: Pair) -> Pair:
    """Return what a pair shares with its repeats: its normalized texts, sorted."""
    first, second = sorted(map(fold, pair))
    return first, second


def without_repeats(name: str, pairs: list[Pair], labels: list[bool]) -> Examples:
    """Keep each pair once, with the label that most of its copies have. Drop it if they tie."""
    copies: defaultdict[Pair, list[int]] = defaultdict(list)
    for position, pair in enumerate(pairs):
        copies[key_of(pair)].append(position)
    kept, conflicts = [], []
    for positions in copies.values():
        matches = sum(labels[position] for position in positions)
        if 0 < matches < len(positions):
            conflicts.append(pairs[positions[0]])
        if 2 * matches != len(positions):
            kept.append((pairs[positions[0]], 2 * matches > len(positions)))
    if repeats := len(pairs) - len(copies):
        _log.info(f"{name}: {repeats:,} duplicate pairs were merged")
    if conflicts:
        first, second = conflicts[0]
        _log.info(
            f"{name}: {len(conflicts):,} pairs have conflicting labels, such as {first[:40]!r} and "
            f"{second[:40]!r}; the majority decides, and {len(copies) - len(kept):,} ties are "
            "left out"
        )
    return Examples([pair for pair, _ in kept], np.array([label for _, label in kept], np.bool_))


def require_enough(name: str, examples: Examples, least: int, each: int = MIN_OF_EACH) -> None:
    """Refuse pairs that are too few, or nearly all of one label."""
    total, matches = len(examples.pairs), int(examples.labels.sum())
    if total and not matches:
        raise InputError(f"{name} has no matches; label the pairs that mean the same with 1")
    if total < least or min(matches, total - matches) < each:
        raise InputError(
            f"{name} has too few pairs: {matches:,} distinct matches and {total - matches:,} "
            f"non-matches; it takes {least} pairs, with {each} of each, so add more"
        )


def without_overlap(train: Examples, dev: Examples, *, quietly: bool = False) -> Examples:
    """Return the training pairs that are not also dev pairs."""
    held = set(map(key_of, dev.pairs))
    shared = np.array([key_of(pair) in held for pair in train.pairs], np.bool_)
    if shared.any() and not quietly:
        _log.info(f"overlap: {shared.sum():,} pairs are in both train and dev; they are dev only")
    return train.select(~shared)


def count_shared_questions(train: Examples, held_out: Examples) -> int:
    """Count the held-out pairs that have a question in common with a training pair."""
    known = {text for pair in train.pairs for text in key_of(pair)}
    return sum(not known.isdisjoint(key_of(pair)) for pair in held_out.pairs)


def digest(*contents: object) -> str:
    """Return a hash by which a resumed run knows its data."""
    return hashlib.sha256(repr(contents).encode()).hexdigest()
