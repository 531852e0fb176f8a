"""libqm beside the Python API and the peers, across threads, and over a million calls."""

import shlex
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from statistics import median
from typing import NamedTuple

import numpy as np
from contestants import HERE, Contestant

from qmkit.export.pipeline import export
from qmkit.libqm.bundle import bundle
from qmkit.scoring.scorer import Pair

_BATCH, _SINGLES, _ROUNDS = 1000, 100, 8


class Reply(NamedTuple):
    """What c_host.c says of a request."""

    megabytes: float
    seconds: float
    calls: list[float]


class Host:
    """A running c_host.c."""

    def __init__(
        self,
        model: Path,
        threads: int = 0,
        callers: int = 1,
        per_call: int = 1,
        index: Path | None = None,
    ) -> None:
        line = map(
            str,
            (model.with_name("c_host"), model, threads, callers, per_call, *filter(None, [index])),
        )
        pipe = subprocess.PIPE
        self._process = subprocess.Popen(list(line), stdin=pipe, stdout=pipe, encoding="utf-8")

    def ask(self, pairs: Sequence[Pair], repeats: int = 1) -> Reply:
        """Score the pairs."""
        texts = (text for pair in pairs for text in pair)
        print(f"{len(pairs)} {repeats}", *texts, sep="\n", file=self._process.stdin, flush=True)
        kilobytes, seconds, *calls = map(float, self._process.stdout.readline().split())
        return Reply(kilobytes * 1024 / 1e6, seconds, calls)

    def __del__(self) -> None:
        self._process.communicate()


def compile_host(work: Path) -> None:
    """Build c_host.c as a user would."""
    config = Path(sys.executable).with_name("qm-config")
    flags = shlex.split(subprocess.check_output([config, "--cflags", "--libs"], text=True))
    line = ["cc", "-O2", "-pthread", HERE / "c_host.c", *flags, "-o", work / "c_host"]
    subprocess.run(line, check=True)


def _take_turns(
    timers: dict[str, Callable[[list[Pair]], list[float]]], pairs: list[Pair], size: int
) -> dict[str, list[list[float]]]:
    """Return each timer's seconds in each round, after one to warm up."""
    found, names = {name: [] for name in timers}, list(timers)
    for number in range(_ROUNDS + 1):
        start = number * size % (len(pairs) - size)
        for name in names[number % len(names) :] + names[: number % len(names)]:
            time.sleep(0.2)  # The last one's threads may still be spinning.
            found[name].append(timers[name](pairs[start : start + size]))
    return {name: rounds[1:] for name, rounds in found.items()}


def _lead(ours: list[list[float]], theirs: list[list[float]]) -> str:
    leads = [median(other) / median(own) for own, other in zip(ours, theirs, strict=True)]
    return f"{median(leads):.2f}x ({min(leads):.2f} to {max(leads):.2f})"


def _in_calls(contestant: Contestant, size: int, pairs: list[Pair]) -> list[float]:
    return contestant.ask([pairs[at : at + size] for at in range(0, len(pairs), size)])["seconds"]


def speed(model: Path, contestants: list[Contestant], pairs: list[Pair]) -> Iterator[str]:
    """Yield the lines of three tables. The first contestant is the Python API."""
    python = contestants[0]
    for size in 1, 10:
        host = Host(model, per_call=size)
        for peer in (each for each in contestants if each.is_peer and size > 1):
            tried = {}
            for peer.batch in (5, 10, 20) * 2:  # The second try is warm.
                tried[peer.batch] = sum(_in_calls(peer, size, pairs[-_SINGLES:]))
            peer.batch = min(tried, key=tried.get)
        timers = {"libqm": lambda some, host=host: host.ask(some).calls} | {
            each.name: partial(_in_calls, each, size) for each in contestants
        }
        found = _take_turns(timers, pairs, _SINGLES * min(size, 3))
        yield f"\n| Calls of {size} | Median, ms | p99, ms | libqm's lead (range) |\n{'|---' * 4}|"
        for name, rounds in found.items():
            middle, tail = 1000 * np.percentile(rounds, [50, 99])
            yield f"| {name} | {middle:.2f} | {tail:.2f} | {_lead(found['libqm'], rounds)} |"

    yield "\n| | Pairs/s | Against | Pairs/s | Ratio (range) |\n|---|---|---|---|---|"
    batch = Host(model, per_call=_BATCH)
    one, two, apart = (Host(model, threads=1, callers=callers) for callers in (1, 2, 1))

    def in_processes(some: list[Pair]) -> list[float]:
        with ThreadPoolExecutor(2) as pool:
            replies = pool.map(Host.ask, (one, apart), (some[::2], some[1::2]))
            return [max(reply.seconds for reply in replies)]

    batches = {
        "Batches in C": lambda some: batch.ask(some).calls,
        "Python": lambda some: python.ask([some])["seconds"],
    }
    singles = {
        "Two threads": lambda some: [two.ask(some).seconds],
        "Two processes": in_processes,
        "One thread": lambda some: [one.ask(some).seconds],
    }
    for timers, size in (batches, _BATCH), (singles, 2 * _SINGLES):
        *others, (base, yardstick) = _take_turns(timers, pairs, size).items()
        for name, rounds in others:
            own, theirs = (size / np.median(each) for each in (rounds, yardstick))
            yield f"| {name} | {own:,.0f} | {base} | {theirs:,.0f} | {_lead(rounds, yardstick)} |"


def endurance(work: Path, pairs: list[Pair]) -> Iterator[str]:
    """Yield the memory of two threads that score one pair per call on a tiny model."""
    export(str(work / "tiny"), work / "tiny-int8", quantize=True, force=True)
    host, done = Host(work / "tiny-int8", threads=1, callers=2), 0
    yield "| Calls | Resident MB |\n|---|---|"
    for goal in 10_000, 100_000, 500_000, 1_000_000:
        yield f"| {goal:,} | {host.ask(pairs[:5000], (goal - done) // 5000).megabytes:.1f} |"
        done = goal
    sizes = bundle(work / "sentence-int8", work / "bundle", force=True)
    yield "\nThe default model's bundle: " + ", ".join(
        f"{name} {size / 1e6:.0f} MB" for name, size in sizes.items()
    )
