"""Scoring the rows that can judge a model, and keeping only what the figures need of them."""

import heapq
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import compress
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from qmkit.errors import InputError
from qmkit.files.pairs import PairRow
from qmkit.model.seen import Seen
from qmkit.progress import Advance
from qmkit.scoring.matcher import Matcher
from qmkit.scoring.rows import row_windows, score_rows, text_notes
from qmkit.scoring.scorer import Pair

WORST_KEPT = 20


@dataclass(slots=True)
class Counts:
    """What became of a file's rows. One that is left out counts under its first reason."""

    rows: int = 0
    unlabelled: int = 0
    empty: int = 0
    foreign: int = 0
    seen: int = 0
    in_evidence: int = 0
    calibrated: int = 0
    """Pairs that stay in, though they helped to choose the model's threshold."""
    cut: int = 0


class Case(NamedTuple):
    """A pair and its score."""

    score: float
    pair: Pair


@dataclass(frozen=True, slots=True)
class Sample:
    """The score and label of every pair that counts, and the text of the worst few."""

    scores: NDArray[np.float32]
    labels: NDArray[np.bool_]
    highest_others: list[Case]
    lowest_matches: list[Case]
    counts: Counts
    notes: list[str]


class _Sieve:
    """Leaves out the rows that cannot judge a model, and counts them."""

    def __init__(self, matcher: Matcher) -> None:
        self._refiner, self._is_foreign = matcher.refiner, matcher.is_foreign
        models = matcher.refiner.panel.models if matcher.refiner else [matcher]
        self._normalizer = matcher.manifest.text.normalizer
        self._seen = [(Seen.read(m.folder), m.manifest.text.normalizer) for m in models]
        self.counts = Counts()

    def sift(self, window: list[PairRow]) -> list[PairRow]:
        labelled = [row for row in window if row.label is not None]
        filled = [row for row in labelled if all(map(self._normalizer.apply, row.pair))]
        rows = [row for row in filled if not self._is_foreign(row.pair)]
        self.counts.rows += len(window)
        self.counts.unlabelled += len(window) - len(labelled)
        self.counts.empty += len(labelled) - len(filled)
        self.counts.foreign += len(filled) - len(rows)
        pairs = [row.pair for row in rows]
        trained, calibrated, known = np.zeros((3, len(rows)), np.bool_)
        for seen, normalizer in self._seen:
            flags = seen.find(pairs, normalizer)
            trained, calibrated = trained | flags[0], calibrated | flags[1]
        if self._refiner:
            known = self._refiner.is_evidence(pairs) & ~trained
        kept = ~trained & ~known
        self.counts.seen += int(trained.sum())
        self.counts.in_evidence += int(known.sum())
        self.counts.calibrated += int(calibrated[kept].sum())
        return list(compress(rows, kept))


def collect(matcher: Matcher, rows: Iterable[PairRow], advance: Advance) -> Sample:
    """Score the labelled pairs that the model was not trained on.

    Raises:
        InputError: There is no such pair.
    """
    sieve = _Sieve(matcher)
    counts, reported = sieve.counts, 0
    scores, labels = [], []
    highest: list[Case] = []
    lowest: list[Case] = []
    for window, scored in score_rows(matcher, map(sieve.sift, row_windows(rows))):
        scores.append(scored.scores)
        labels.append(np.array([row.label for row in window], np.bool_))
        counts.cut += scored.cut
        # Keyed by text, so that a pair which the file repeats does not crowd out other errors.
        others, matches = ({case.pair: case for case in kept} for kept in (highest, lowest))
        for row, score in zip(window, scored.scores.tolist(), strict=True):
            (matches if row.label else others)[row.pair] = Case(score, row.pair)
        highest = heapq.nlargest(WORST_KEPT, others.values())
        lowest = heapq.nsmallest(WORST_KEPT, matches.values())
        advance(counts.rows - reported)
        reported = counts.rows
    if not any(map(len, scores)):
        if counts.foreign:
            raise InputError(
                f"no pair is left to judge by: {counts.foreign:,} are outside the model's "
                "languages; export it again without --languages"
            )
        if counts.in_evidence:
            raise InputError(
                f"no pair is left to judge by: {counts.in_evidence:,} are in GML's evidence; "
                "evaluate on pairs that were kept out of it"
            )
        raise InputError(
            f"no pair is left to judge by: the model was trained on all {counts.seen:,} usable "
            "pairs of this file; evaluate on pairs that were kept out of its training"
            if counts.seen
            else "no row has both a label and two questions; fill them in, or check --columns"
        )
    notes = [
        *_notes(counts),
        *text_notes(matcher, empty=counts.empty, foreign=counts.foreign, cut=counts.cut),
    ]
    return Sample(np.concatenate(scores), np.concatenate(labels), highest, lowest, counts, notes)


def _notes(counts: Counts) -> Iterable[str]:
    if counts.seen:
        yield f"{counts.seen:,} of the pairs were in the model's training data, and are left out"
    if counts.in_evidence:
        yield f"{counts.in_evidence:,} of the pairs are in GML's evidence, and are left out"
    if counts.calibrated:
        yield (
            f"{counts.calibrated:,} of the pairs helped to choose the model's threshold; "
            "they stay in, so the figures lean high"
        )
    if counts.unlabelled:
        yield f"{counts.unlabelled:,} of the rows had no label, and are left out"
