"""Speed, accuracy, memory and size of the contestants, in interleaved rounds."""

import time
from statistics import median
from typing import Any

import numpy as np
from contestants import Contestant

from qmkit.files.pairs import PairRow
from qmkit.model.calibration import Calibration
from qmkit.scoring.scorer import Pair

_ROUND_PAIRS = 1250
_TUNING_PAIRS = 600
_BATCH_SIZES = 16, 32, 64, 128, 256
_SINGLE_CALLS = 20


def tune(contestant: Contestant, dev: list[PairRow]) -> None:
    """Warm a contestant up and, if it is a peer, give it its fastest batch size."""
    pairs = [row.pair for row in dev[:_TUNING_PAIRS]]
    contestant.ask([pairs[:100]])
    if contestant.is_peer:
        best = dict.fromkeys(_BATCH_SIZES, float("inf"))
        for size in _BATCH_SIZES * (1 if contestant.name == "torch" else 2):
            contestant.batch = size
            best[size] = min(best[size], *contestant.ask([pairs])["seconds"])
        contestant.batch = min(best, key=best.get)


def take_turns(contestants: list[Contestant], rounds: list[list[Pair]]) -> dict[str, list[Any]]:
    """Return each contestant's replies: to a round in one call, then to its first pairs alone."""
    replies = {contestant.name: [] for contestant in contestants}
    for number, chunk in enumerate(rounds):
        shift = number % len(contestants)
        for contestant in contestants[shift:] + contestants[:shift]:
            time.sleep(0.3)  # The last contestant's threads may still be spinning.
            singles = [[pair] for pair in chunk[:_SINGLE_CALLS]]
            replies[contestant.name].append(contestant.ask([chunk, *singles]))
    return replies


def in_rounds(pairs: list[Pair]) -> list[list[Pair]]:
    """Divide pairs into rounds."""
    return [pairs[start : start + _ROUND_PAIRS] for start in range(0, len(pairs), _ROUND_PAIRS)]


def lead(own: list[Any], other: list[Any]) -> str:
    """Return how many times as fast the first replies came, with the range over the rounds."""
    leads = [b["seconds"][0] / a["seconds"][0] for a, b in zip(own, other, strict=True)]
    return f"{median(leads):.2f}x ({min(leads):.2f} to {max(leads):.2f})"


def outputs(replies: list[Any], rounds: list[list[Pair]], *, alone: bool = False) -> np.ndarray:
    """Return a contestant's outputs for the rounds, or for the pairs that it was sent alone."""
    both = zip((reply["outputs"] for reply in replies), map(len, rounds), strict=True)
    return np.concatenate([own[size:] if alone else own[:size] for own, size in both])


def race(
    contestants: list[Contestant], rows: list[PairRow], threshold: float, plain: Calibration
) -> None:
    """Print a table. The first contestant is the yardstick of speed, and the last of outputs.

    qmkit is timed and judged on its scores, at its ``threshold``. Agreement is about the network
    alone, so there ``plain`` turns everyone's raw outputs into scores, as it does a peer's always.
    """
    pairs = [row.pair for row in rows]
    rounds = in_rounds(pairs)
    replies = take_turns(contestants, rounds)
    singles = [pair for chunk in rounds for pair in chunk[:_SINGLE_CALLS]]

    def uncorrected(contestant: Contestant) -> np.ndarray:
        if contestant.is_peer:
            return plain.apply(outputs(replies[contestant.name], rounds), pairs)
        return plain.apply(np.array(contestant.ask(rounds, raw=True)["outputs"]), pairs)

    labels = np.array([row.label for row in rows])
    reference = uncorrected(contestants[-1])
    repeated = np.arange(len(pairs)) % _ROUND_PAIRS < _SINGLE_CALLS
    print(
        "| | Pairs/s | qmkit int8's lead (range) | Accuracy | Same labels "
        "| Largest difference | Alone against batched | Peak MB | Disk MB |"
    )
    print("|---" * 9 + "|")
    for contestant in contestants:
        answers, found = replies[contestant.name], uncorrected(contestant)
        seconds = [reply["seconds"][0] for reply in answers]
        scores, alone = outputs(answers, rounds), outputs(answers, rounds, alone=True)
        if contestant.is_peer:
            scores, alone = found, plain.apply(alone, singles)
        matches = scores >= (plain.threshold if contestant.is_peer else threshold)
        cells = [
            contestant.name + (f", batch {contestant.batch}" if contestant.is_peer else ""),
            f"{len(pairs) / sum(seconds):,.0f}",
            lead(replies[contestants[0].name], answers),
            f"{100 * np.mean(matches == labels):.2f}",
            f"{np.mean((found >= plain.threshold) == (reference >= plain.threshold)):.2%}",
            f"{np.abs(found - reference).max():.1e}",
            f"{np.abs(scores[repeated] - alone).max():.1e}",
            f"{max(reply['megabytes'] for reply in answers):,.0f}",
            f"{sum(path.stat().st_size for path in contestant.files) / 1e6:,.0f}",
        ]
        print("| " + " | ".join(cells) + " |", flush=True)
