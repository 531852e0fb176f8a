"""Training against sentence-transformers' trainer, and scoring against our own torch code."""

import argparse
import json
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median

from contestants import read
from platformdirs import user_cache_path

_BATCH, _STEPS = 64, 8
_SCORED_PAIRS = {"imaf-tenth": 640, "glyce-tenth": 256}


def _interleave(
    title: str, pairs: int, rounds: int, ask: dict[str, Callable[[int], float]]
) -> None:
    """Print a table of contestants that each return the seconds of a round. Ours is first."""
    seconds = {name: [] for name in ask}
    for number in range(rounds + 1):
        for name in list(ask)[:: -1 if number % 2 else 1]:
            time.sleep(0.3)  # The last contestant's threads may still be spinning.
            seconds[name].append(ask[name](number))
    print(f"\n### {title}\n\n| | Pairs/s | qmkit's lead (range) |\n|---|---|---|")
    ours = next(iter(seconds.values()))[1:]  # The first round warms up.
    for name, (_, *times) in seconds.items():
        leads = [theirs / mine for theirs, mine in zip(times, ours, strict=True)]
        lead = f"{median(leads):.2f}x ({min(leads):.2f} to {max(leads):.2f})"
        print(f"| {name} | {pairs / median(times):,.0f} | {lead} |", flush=True)


def train(data: Path, name: str, rounds: int) -> None:
    """Race the trainers on one random sample. Each waits while the other takes its steps."""
    rows = random.Random(0).sample(read(data / name / "train.tsv"), _BATCH * _STEPS * (rounds + 2))
    with tempfile.TemporaryDirectory() as folder:
        sample = Path(folder, "sample.json")
        sample.write_text(
            json.dumps([{"a": r.pair[0], "b": r.pair[1], "label": r.label} for r in rows])
        )
        script = Path(__file__).with_name("trainers.py")
        workers = {
            trainer: subprocess.Popen(
                [sys.executable, script, trainer, sample, str(_BATCH), str(_STEPS)],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                text=True,
            )
            for trainer in ("qmkit", "sentence-transformers")
        }

        def turn(worker: subprocess.Popen[str]) -> Callable[[int], float]:
            def take(_: int) -> float:
                print(file=worker.stdin, flush=True)
                return float(worker.stdout.readline())

            worker.stdout.readline()  # It has loaded.
            return take

        try:
            turns = {trainer: turn(worker) for trainer, worker in workers.items()}
            _interleave(f"Training on {name}", _BATCH * _STEPS, rounds, turns)
        finally:
            for worker in workers.values():
                worker.kill()


def score(data: Path, run: Path, rounds: int) -> None:
    """Race a run's int8 model against its checkpoint, from text to log-odds."""
    import torch

    from qmkit import Matcher
    from qmkit.export.checkpoint import open_checkpoint
    from qmkit.train.saving import load_model

    size, pairs = _SCORED_PAIRS[run.name], [row.pair for row in read(data / "lcqmc/test.tsv")]
    matcher = Matcher.load(run / "model", device="cpu")
    model = load_model(open_checkpoint(str(run / "checkpoint")))

    def in_torch(chunk: list[tuple[str, str]], *, half: bool) -> None:
        prepared = sorted(map(model.tokenizer.rules.prepare, chunk), key=lambda p: len(p[0] + p[1]))
        with torch.no_grad(), torch.autocast("cpu", enabled=half):
            for start in range(0, len(prepared), _BATCH):
                model(prepared[start : start + _BATCH])

    def timed(call: Callable[[list[tuple[str, str]]], object]) -> Callable[[int], float]:
        def take(number: int) -> float:
            start = time.perf_counter()
            call(pairs[number * size :][:size])
            return time.perf_counter() - start

        return take

    contestants = {
        "qmkit int8": timed(matcher.score),
        "torch fp32": timed(lambda chunk: in_torch(chunk, half=False)),
        "torch bf16": timed(lambda chunk: in_torch(chunk, half=True)),
    }
    _interleave(f"Scoring {run.name}", size, rounds, contestants)


def main() -> None:
    """Run the races that were asked for."""
    parts = ["lcqmc", *_SCORED_PAIRS]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="holds lcqmc/")
    parser.add_argument("--work", type=Path, default=user_cache_path("qmkit-benchmarks"))
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    for part in options.only:
        if part not in _SCORED_PAIRS:
            train(options.data, part, options.rounds)
        elif (options.work / part / "model").exists():
            score(options.data, options.work / part, options.rounds)
        else:
            parser.error(f"train {part} first, with the accuracy benchmark")


if __name__ == "__main__":
    main()
