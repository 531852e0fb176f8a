"""What scores cost beside raw outputs, which skip spelling, templates and conflicts."""

import argparse
import json
import re
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from itertools import batched, islice
from pathlib import Path
from statistics import median, quantiles

from contestants import ENVIRONMENT, default_model, read
from platformdirs import user_cache_path

from qmkit import Matcher
from qmkit.scoring.scorer import Pair

_BULK, _SINGLES, _WARM_UP, _FIRST_CALL = 250, 20, 200, 10
_SETS = {"lcqmc": "LCQMC", "qqp": "Quora"}
_IMPORT = re.compile(r"import time: +\d+ \| +(\d+) \|( +)(\S+)")
_COMPARING = re.compile(r"qmkit\.(text\.(comparison|conflicts|spelling)|model\.conflict_weights)")
"""These modules, with those that they import, do all that raw outputs have no need of."""
_START = """
import json, sys, time
from qmkit import Matcher
folder, pairs, raw = json.load(sys.stdin)
matcher = Matcher.load(folder, device="cpu", mapped=True)
start = time.perf_counter()
matcher.score(pairs, raw=raw)
print(time.perf_counter() - start)
"""


def _seconds(matcher: Matcher, pairs: Sequence[Pair], per_call: int, *, raw: bool) -> float:
    start = time.perf_counter()
    for at in range(0, len(pairs), per_call):
        matcher.score(pairs[at : at + per_call], raw=raw)
    return time.perf_counter() - start


def _round(matcher: Matcher, pairs: Sequence[Pair], per_call: int) -> tuple[float, float]:
    """Return the seconds for raw outputs and for scores.

    Whichever reads some pairs second finds the caches warm, so each goes first on half of them.
    """
    seconds, half = {True: 0.0, False: 0.0}, len(pairs) // 2
    for some, order in (pairs[:half], (True, False)), (pairs[half:], (False, True)):
        for raw in order:
            seconds[raw] += _seconds(matcher, some, per_call, raw=raw)
    return seconds[True], seconds[False]


def scoring(model: Path, sets: dict[str, list[Pair]], rounds: int) -> Iterator[str]:
    """Yield a table of calls in bulk and with one pair. No two rounds of a row share a pair."""
    yield (
        "| Set | Pairs per call | Rounds | Raw, ms per pair | Score, ms per pair "
        "| Ratio (quartiles) |\n" + "|---" * 6 + "|"
    )
    matcher = Matcher.load(model, device="cpu", mapped=True)
    matcher.warm_up()
    for name, pairs in sets.items():
        for per_call, size in (_BULK, 2 * _BULK), (1, 2 * _SINGLES):
            _round(matcher, pairs[:_WARM_UP], per_call)
            whole = (
                own for own in batched(pairs[_WARM_UP:], size, strict=False) if len(own) == size
            )
            found = [_round(matcher, own, per_call) for own in islice(whole, rounds)]
            low, middle, high = quantiles((b / a for a, b in found), method="inclusive")
            raw, scored = (1000 * median(side) / size for side in zip(*found, strict=True))
            yield (
                f"| {name} | {per_call} | {len(found)} | {raw:.3f} | {scored:.3f} "
                f"| {middle:.3f}x ({low:.3f} to {high:.3f}) |"
            )


def _import_seconds() -> float:
    """Return what importing qmkit spends on the modules that compare questions."""
    line = [sys.executable, "-X", "importtime", "-c", "import qmkit"]
    report = subprocess.run(line, capture_output=True, text=True, check=True).stderr
    total, counted = 0, None
    # Backwards, a module comes before those that it imports, whose time its own includes.
    for microseconds, indent, name in reversed(_IMPORT.findall(report)):
        if counted is None or len(indent) <= counted:
            counted = len(indent) if _COMPARING.fullmatch(name) else None
            total += int(microseconds) * (counted is not None)
    return total / 1e6


def _first_call(model: Path, pairs: list[Pair], *, raw: bool) -> float:
    """Return the seconds of a new process's first call, which loads what it needs."""
    request, line = json.dumps([str(model), pairs, raw]), [sys.executable, "-c", _START]
    return float(subprocess.check_output(line, input=request, text=True, env=ENVIRONMENT))


def starting(model: Path, sets: dict[str, list[Pair]], rounds: int) -> Iterator[str]:
    """Yield a table of the medians over new processes."""
    yield (
        "| Set | Imports, s | First call, raw, s | First call, score, s | Added in all, s |\n"
        + "|---" * 5
        + "|"
    )
    imports = median(_import_seconds() for _ in range(rounds))
    for name, pairs in sets.items():
        found = [
            [_first_call(model, pairs[:_FIRST_CALL], raw=raw) for raw in (True, False)]
            for _ in range(rounds)
        ]
        raw, scored = (median(side) for side in zip(*found, strict=True))
        added = imports + median(after - before for before, after in found)
        yield f"| {name} | {imports:.3f} | {raw:.3f} | {scored:.3f} | {added:.3f} |"


def main() -> None:
    """Print the tables."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="holds lcqmc/ and qqp/")
    parser.add_argument("--work", type=Path, default=user_cache_path("qmkit-benchmarks"))
    parser.add_argument("--split", choices=["dev", "test"], default="test")
    parser.add_argument("--rounds", type=int, default=40, help="at most; a quarter at the start")
    options = parser.parse_args()
    if options.rounds < 4:
        parser.error("--rounds must be 4 or more")
    model = default_model(options.work.resolve() / "sentence-int8")
    sets = {
        title: [row.pair for row in read(options.data / name / f"{options.split}.tsv")]
        for name, title in _SETS.items()
    }
    tables = {
        "Scoring": scoring(model, sets, options.rounds),
        "At the start": starting(model, sets, options.rounds // 4),
    }
    for title, lines in tables.items():
        print(f"\n### {title}\n")
        for line in lines:
            print(line, flush=True)


if __name__ == "__main__":
    main()
