"""``qm-score`` as a whole command: start-up beside the peers', and memory on long files."""

import json
import re
import subprocess
import sys
import time
from itertools import cycle, islice
from pathlib import Path
from statistics import median

from contestants import ENVIRONMENT, Contestant

from qmkit.files.output import Format, write_table
from qmkit.files.pairs import PairRow

_START_ROUNDS = 5


def _score_command(work: Path, rows: list[PairRow]) -> list[str | Path]:
    with (work / "pairs.tsv").open("wb") as stream:
        write_table(stream, Format.TSV, ["text_a", "text_b"], (row.pair for row in rows))
    command = Path(sys.executable).with_name("qm-score")
    return [command, work / "pairs.tsv", "-m", work / "sentence-int8", "-o", work / "scores.tsv"]


def start_up(work: Path, peers: list[Contestant], rows: list[PairRow]) -> None:
    """Print the time from start to exit on ten pairs."""
    commands = {"qm-score": _score_command(work, rows[:10])} | {p.name: p.command for p in peers}
    request = json.dumps({"calls": [[row.pair for row in rows[:10]]], "batch": 32}).encode()
    seconds = {name: [] for name in commands}
    for _ in range(_START_ROUNDS):
        for name, command in commands.items():
            start = time.perf_counter()
            subprocess.run(command, input=request, capture_output=True, check=True, env=ENVIRONMENT)
            seconds[name].append(time.perf_counter() - start)
    print("| | Seconds | qm-score's lead |\n|---|---|---|")
    for name, times in seconds.items():
        lead = median(t / ours for t, ours in zip(times, seconds["qm-score"], strict=True))
        print(f"| {name} | {median(times):.2f} | {lead:.1f}x |", flush=True)


def time_command(command: list[str | Path]) -> tuple[float, float]:
    """Return a command's seconds and peak megabytes."""
    start, peak = time.perf_counter(), 0
    # A child's rusage starts from its parent's peak, so ask the kernel for its own.
    with subprocess.Popen(command, stderr=subprocess.DEVNULL, env=ENVIRONMENT) as process:
        while process.poll() is None:
            status = Path(f"/proc/{process.pid}/status").read_text()
            peak = max([peak, *map(int, re.findall(r"VmHWM:\s*(\d+)", status))])
            time.sleep(0.01)
    if process.returncode:
        sys.exit(f"this command failed: {command}")
    return time.perf_counter() - start, peak * 1024 / 1e6


def long_files(work: Path, rows: list[PairRow], sizes: list[int]) -> None:
    """Print the time and peak memory of the command on files of these lengths."""
    print("| Pairs | Seconds | Pairs/s | Peak MB |\n|---|---|---|---|")
    for size in sizes:
        command = _score_command(work, list(islice(cycle(rows), size)))
        seconds, megabytes = time_command(command)
        print(
            f"| {size:,} | {seconds:.1f} | {size / seconds:,.0f} | {megabytes:.0f} |",
            flush=True,
        )
