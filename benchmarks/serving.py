"""The server: what batching across requests gains, and how it bears an overload."""

import json
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from statistics import median

import numpy as np
from clients import Server
from contestants import read

from qmkit import Matcher

_CLIENTS, _ROUND, _ROUNDS = 32, 640, 7
_OVERLOAD, _OVERLOAD_SECONDS, _OVERLOAD_CLIENTS = 10, 10, 900


def throughput(data: Path, model: Path, split: str) -> Iterator[str]:
    """Yield a table of single pairs from many clients."""
    yield "| Set | Pairs/s | One at a time | Lead (range) | Median wait, ms |\n" + "|---" * 5 + "|"
    with Server(model) as batching, Server(model, "--max-batch", 1) as plain:
        for name in "lcqmc", "qqp":
            bodies = [{"pairs": [row.pair]} for row in read(data / name / f"{split}.tsv")]
            rounds = [
                [s.ask("/score", bodies[at : at + _ROUND], _CLIENTS) for s in (batching, plain)]
                for at in range(0, _ROUND * _ROUNDS, _ROUND)
            ]
            assert {r.status for both in rounds for _, own in both for r in own} == {200}
            rates = [median(_ROUND / both[side][0] for both in rounds) for side in (0, 1)]
            leads = [theirs[0] / ours[0] for ours, theirs in rounds]
            wait = median(reply.seconds for (_, own), _ in rounds for reply in own)
            yield (
                f"| {name} | {rates[0]:,.0f} | {rates[1]:,.0f} | {median(leads):.2f}x "
                f"({min(leads):.2f} to {max(leads):.2f}) | {1000 * wait:.0f} |"
            )


def overload(data: Path, model: Path) -> Iterator[str]:
    """Yield what happens when ten times as many requests come as can be answered."""
    pairs = [row.pair for row in read(data / "lcqmc/train.tsv")]
    bodies = [{"pairs": [pair]} for pair in pairs]
    with Server(model) as server:
        capacity = 2000 / server.ask("/score", bodies[-2000:], _CLIENTS)[0]
        before, rate = server.peak_megabytes(), _OVERLOAD * capacity
        sent = bodies[: int(rate * _OVERLOAD_SECONDS)]
        seconds, replies = server.ask("/score", sent, _OVERLOAD_CLIENTS, rate)
        after = server.peak_megabytes()
    answered = [at for at, reply in enumerate(replies) if reply.status == 200]
    scores = [json.loads(replies[at].body)["results"][0]["score"] for at in answered]
    error = np.abs(Matcher.load(model).score(pairs[at] for at in answered) - scores).max()
    yield f"- Offered {len(sent) / seconds:,.0f} requests/s, against a capacity of {capacity:,.0f}."
    for status, count in sorted(Counter(reply.status for reply in replies).items()):
        wait = np.quantile([r.seconds for r in replies if r.status == status], 0.99)
        yield f"- {count:,} of {len(sent):,} got {status}, 99% of them within {1000 * wait:.0f} ms."
    yield f"- Scores were within {error:.1e} of Python's."
    yield f"- Peak memory was {before:.0f} MB before, and {after:.0f} MB after."
