"""The default model on a GPU, beside sentence-transformers in fp16. See docs/benchmarks.md.

It needs the gpu extra, and sentence-transformers on a CUDA build of torch.
"""

import argparse
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median

import numpy as np
import peers
from contestants import read
from sentence_transformers import SentenceTransformer

from qmkit import Matcher
from qmkit.scoring.scorer import Pair

_ROUNDS, _SINGLES = 5, 100


def _seconds(call: Callable[[list[Pair]], object], pairs: list[Pair]) -> float:
    start = time.perf_counter()
    call(pairs)
    return time.perf_counter() - start


def main() -> None:
    """Print a table."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="holds lcqmc/ and qqp/")
    parser.add_argument("--peer", default=peers.SENTENCE_MODEL, help="a model of the same shape")
    parser.add_argument("--split", choices=["dev", "test"], default="test")
    options = parser.parse_args()
    gpu, cpu = (Matcher.load("default", device=device) for device in ("cuda", "cpu"))
    peer = peers.cosines_by(SentenceTransformer(options.peer, device="cuda").half())
    print(
        "| Set | Pairs/s | Peer's | Lead (range) | One pair, ms | Peer's | Accuracy | On the CPU "
        f"| Same labels | Alone against batched |\n{'|---' * 10}|"
    )
    for name in "lcqmc", "qqp":
        rows, dev = (read(options.data / name / f"{split}.tsv") for split in (options.split, "dev"))
        pairs, labels = [row.pair for row in rows], np.array([row.label for row in rows])
        tried = {
            size: _seconds(partial(peer, batch=size), [row.pair for row in dev])
            for size in (128, 256, 512, 1024, 2048) * 2
        }
        both = gpu.score, partial(peer, batch=min(tried, key=tried.get))
        scores, on_cpu = gpu.score(pairs), cpu.score(pairs)
        whole = np.array([[_seconds(call, pairs) for call in both] for _ in range(_ROUNDS)])
        lone = np.median([[_seconds(call, [p]) for call in both] for p in pairs[:_SINGLES]], axis=0)
        alone = np.concatenate([gpu.score([pair]) for pair in pairs[:_SINGLES]])
        leads = whole[:, 1] / whole[:, 0]
        cells = [
            *(f"{len(pairs) / median(side):,.0f}" for side in whole.T),
            f"{median(leads):.2f}x ({min(leads):.2f} to {max(leads):.2f})",
            *(f"{1000 * side:.2f}" for side in lone),
            *(f"{100 * np.mean((own >= gpu.threshold) == labels):.2f}" for own in (scores, on_cpu)),
            f"{np.mean((scores >= gpu.threshold) == (on_cpu >= gpu.threshold)):.2%}",
            f"{np.abs(alone - scores[:_SINGLES]).max():.1e}",
        ]
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
