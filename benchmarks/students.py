"""Students beside their teachers, each run by qmkit and by the fastest peer."""

import argparse
from pathlib import Path
from typing import NamedTuple

import cascade
import numpy as np
from accuracy import build
from chart import Point, draw
from contestants import MODEL_ALONE, build_peers, ours, peer, read
from platformdirs import user_cache_path
from race import in_rounds, lead, outputs, take_turns, tune

from qmkit import Matcher
from qmkit.model.manifest import read_manifest
from qmkit.model.seen import Seen
from qmkit.train.data import NORMALIZER

_PEER = "OpenVINO int8"
# Each model, and the one with which the peer sets the pace for it.
_PACED_BY = {
    "lcqmc": {
        "default": "default",
        "lcqmc": "lcqmc",
        "lcqmc-student": "lcqmc",
        "lcqmc-student+trimmed": "default",
        "ernie-tenth": "ernie-tenth",
        "ernie-student": "ernie-tenth",
        "ernie-3": "ernie-tenth",
    },
    "qqp": {"default": "default", "qqp": "qqp", "qqp-8": "qqp"},
}


class Result(NamedTuple):
    """One runtime with one model."""

    point: Point
    scores: np.ndarray
    cells: list[str]


def _race(name: str, folders: dict[str, Path], options: argparse.Namespace) -> list[Result]:
    rows, dev = (read(options.data / name / f"{split}.tsv") for split in (options.split, "dev"))
    pairs, labels = [row.pair for row in rows], np.array([row.label for row in rows])
    manifests = {model: read_manifest(folders[model]) for model in _PACED_BY[name]}
    entries = []
    for model, manifest in manifests.items():
        built = "sentence" if model == "default" else f"{model}/peer"
        both = (
            ours("qmkit", folders[model], manifest.kind),
            peer(_PEER, options.work, built, manifest.kind),
        )
        for contestant in both[: 1 if "+" in model else 2]:  # A peer cannot trim a vocabulary.
            entries.append((model, contestant.name, contestant))
            contestant.name += f" {model}"
            tune(contestant, dev)
            contestant.ask([])
    rounds = in_rounds(pairs)
    replies = take_turns([contestant for *_, contestant in entries], rounds)
    # Every model is judged on the same pairs: those that none was trained on.
    fair = ~np.any([Seen.read(folders[m]).find(pairs, NORMALIZER)[0] for m in manifests], axis=0)
    results = []
    for model, runtime, contestant in entries:
        contestant.stop()
        own, calibration = replies[contestant.name], manifests[model].calibration
        scores = outputs(own, rounds)
        if contestant.is_peer:
            calibration = MODEL_ALONE if model == "default" else calibration
            scores = calibration.apply(scores, pairs)
        # A pair that a trimmed model leaves unscored counts as answered with no.
        accuracy = 100 * np.mean(((scores >= calibration.threshold) == labels)[fair])
        speed = len(pairs) / sum(reply["seconds"][0] for reply in own)
        cells = [
            f"`{model}`",
            runtime,
            f"{accuracy:.2f}",
            f"{speed:,.0f}",
            lead(own, replies[f"{_PEER} {_PACED_BY[name][model]}"]),
            f"{1000 * np.median([reply['seconds'][1:] for reply in own]):.2f}",
            f"{max(reply['megabytes'] for reply in own):,.0f}",
            f"{sum(path.stat().st_size for path in contestant.files) / 1e6:,.1f}",
        ]
        results.append(Result(Point(model, runtime, speed, accuracy), scores, cells))
    print(f"\n### {name}: {fair.sum():,} {options.split} pairs\n")
    print(
        "| Model | Runtime | Accuracy | Pairs/s | Lead (range) | One pair, ms | Peak MB | Disk MB |"
    )
    print("|---" * 8 + "|", *(f"| {' | '.join(each.cells)} |" for each in results), sep="\n")
    if name == "lcqmc":
        found = {each.point.model: each for each in results if each.point.runtime == "qmkit"}
        stages = [
            cascade.Stage(folders[m], found[m].point.speed, found[m].scores[fair])
            for m in ("ernie-3", "ernie-tenth")
        ]
        print(*cascade.table(*stages, dev, labels[fair]), sep="\n", flush=True)
    return results


def main() -> None:
    """Train what is missing, print the tables and draw the chart."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="holds lcqmc/ and qqp/")
    parser.add_argument("--work", type=Path, default=user_cache_path("qmkit-benchmarks"))
    parser.add_argument("--split", choices=["dev", "test"], default="test")
    parser.add_argument("--chart", type=Path, default=Path("students.svg"))
    parser.add_argument("--threads", type=int, help="for training")
    options = parser.parse_args()
    options.work.mkdir(parents=True, exist_ok=True)
    runs = [model for models in _PACED_BY.values() for model in models if model != "default"]
    folders = {"default": Matcher.load("default").folder} | {r: build(r, options) for r in runs}
    whole = [run for run in runs if "+" not in run]
    build_peers(options.data, options.work, "sentence", *whole, peers=[_PEER])
    found = {name: [each.point for each in _race(name, folders, options)] for name in _PACED_BY}
    # A trimmed model would lie on top of the whole one.
    found["lcqmc"] = [point for point in found["lcqmc"] if "+" not in point.model]
    draw({"LCQMC": found["lcqmc"], "Quora Question Pairs": found["qqp"]}, options.chart)


if __name__ == "__main__":
    main()
