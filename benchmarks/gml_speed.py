"""GML's inference beside plain Python, and scoring with it beside scoring without."""

import argparse
import random
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median

from command import time_command

from qmkit import Matcher
from qmkit.export.evidence import Wanted
from qmkit.export.pipeline import export
from qmkit.files.output import Format, write_table
from qmkit.gml.labelled import read_file
from qmkit.gml.refiner import join
from qmkit.gml_native import Schedule, infer
from qmkit.scoring.batches import pair_windows
from qmkit.scoring.scorer import Pair

sys.path.append(str(Path(__file__).parent.parent / "tests"))
from gml_graphs import random_graph
from gml_oracle import Oracle

_EVIDENCE = 6000
_SAMPLED_STAGES = 10


def _seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def inference(matcher: Matcher, pairs: list[Pair]) -> None:
    """Print the core's time on a file's graph, and the plain loop's from a sample of its steps."""
    refiner = matcher.refiner
    graph = refiner.graph(
        join(list(map(refiner.describe, refiner.panel.read(pair_windows(pairs)))))
    )
    run = partial(infer, graph, refiner.parameters, Schedule())
    found, oracle = run(), Oracle(graph, refiner.parameters)
    ours, steps = [], []
    for position, v in enumerate(found.order.tolist()):
        if position % (len(pairs) // _SAMPLED_STAGES) == len(pairs) // _SAMPLED_STAGES // 2:
            ours.append(_seconds(run))
            steps.append(_seconds(partial(oracle.step, Schedule())))
        if v not in oracle.labels:
            oracle.settle(v, found.log_odds[v])
    theirs = sum(steps) / len(steps) * len(pairs)
    print(f"\n{len(pairs):,} variables: {median(ours):.3f} s against {theirs:,.0f} s", end=", ")
    print(f"{theirs / median(ours):,.0f}x\n\n| Variables | Seconds | µs each |\n|---|---|---|")
    for size in 10_000, 100_000, 1_000_000:
        graph, parameters = random_graph(
            0, size, evidence=2 * size, links=6, triangles=0.2, unary=18
        )
        seconds = min(_seconds(partial(infer, graph, parameters, Schedule())) for _ in range(2))
        print(f"| {size:,} | {seconds:.2f} | {1e6 * seconds / size:.1f} |", flush=True)


def _row(name: str, rounds: list[tuple[float, float]], memory: str = "") -> None:
    plain, refined = (median(own) for own in zip(*rounds, strict=True))
    ratio = median(after / before for before, after in rounds)
    print(f"| {name} | {plain:.3g} | {refined:.3g} | {ratio:.2f}x | {memory} |", flush=True)


def scoring(name: str, folder: Path, pairs: list[Pair], sizes: list[int]) -> None:
    """Print the seconds without GML and with it, taking turns."""
    matchers = Matcher.load(folder), Matcher.load(folder, gml=True)

    def one_by_one(matcher: Matcher, some: list[Pair]) -> float:
        return median(_seconds(partial(matcher.score, [pair])) for pair in some)

    samples = [pairs[start : start + 40] for start in range(0, 600, 40)]
    _row(f"{name}: Python, one pair", [[one_by_one(m, some) for m in matchers] for some in samples])
    path = folder.parent / "pairs.tsv"
    for size in sizes:
        with path.open("wb") as stream:
            write_table(stream, Format.TSV, ["text_a", "text_b"], pairs[:size])
        line = [Path(sys.executable).with_name("qm-score"), path, "-m", folder, "-o", f"{path}.out"]
        rounds = [
            [time_command(line + flags) for flags in ([], ["--gml"])]
            for _ in range(7 if size < 1000 else 2 if size < 50_000 else 1)
        ]
        memory = " and ".join(f"{megabytes:.0f}" for _, megabytes in rounds[0])
        _row(f"{name}: `qm-score`, {size:,}", [(a[0], b[0]) for a, b in rounds], memory)


def main() -> None:
    """Print the tables for the default model."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="holds lcqmc/ and qqp/")
    data = parser.parse_args().data
    with tempfile.TemporaryDirectory() as work:
        tests = {}
        for name in "lcqmc", "qqp":
            evidence = random.Random(1).sample(read_file(data / name / "train.tsv")[0], _EVIDENCE)
            export("default", Path(work, name), quantize=True, evidence=Wanted(evidence))
            tests[name] = [each.pair for each in read_file(data / name / "test.tsv")[0]]
        seconds = _seconds(
            partial(Matcher.load, "default", evidence=[(*e.pair, e.label) for e in evidence])
        )
        print(f"Loading with {_EVIDENCE:,} Quora pairs as evidence: {seconds:.1f} s")
        inference(Matcher.load(Path(work, "lcqmc"), gml=True), tests["lcqmc"])
        print("\n| Pairs | Plain, s | GML, s | Ratio | Peak MB |\n|---|---|---|---|---|")
        more = [each.pair for each in read_file(data / "lcqmc/train.tsv")[0]]
        scoring("LCQMC", Path(work, "lcqmc"), tests["lcqmc"] + more, [1, 12_500, 100_000])
        scoring("Quora", Path(work, "qqp"), tests["qqp"], [1, 10_000])


if __name__ == "__main__":
    main()
