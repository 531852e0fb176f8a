"""What a cascade would gain: a small model answers where it is sure, and a large one elsewhere."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from qmkit import Matcher
from qmkit.files.pairs import PairRow

_SHARES = 0, 0.02, 0.05, 0.1, 0.2, 0.4


class Stage(NamedTuple):
    """A model, with its pairs per second and its scores on the test pairs."""

    folder: Path
    speed: float
    scores: np.ndarray


def table(small: Stage, large: Stage, dev: list[PairRow], labels: np.ndarray) -> Iterator[str]:
    """Yield a row for each band of doubt, set on dev pairs. Speeds assume no cost of handing on."""
    first, second = Matcher.load(small.folder), Matcher.load(large.folder)
    doubts = np.abs(first.score(row.pair for row in dev) - first.threshold)
    yield "\n| Sent on, of dev | Of test | Accuracy | Pairs/s, at best |\n|---|---|---|---|"
    for share in _SHARES:
        sent = np.abs(small.scores - first.threshold) < np.quantile(doubts, share) * bool(share)
        matches = np.where(sent, large.scores >= second.threshold, small.scores >= first.threshold)
        speed = 1 / (1 / small.speed + sent.mean() / large.speed)
        accuracy = 100 * np.mean(matches == labels)
        yield f"| {share:.0%} | {sent.mean():.1%} | {accuracy:.2f} | {speed:,.0f} |"
