"""GML's accuracy beside its baselines, without each factor, and for other n, m and k."""

import argparse
import random
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import NamedTuple

from accuracy import build
from gml_trial import Figures, Remembering, Trial
from platformdirs import user_cache_path

from qmkit import Matcher
from qmkit.export.record import HELD_OUT
from qmkit.gml.labelled import Labelled, read_file
from qmkit.gml.options import Settings
from qmkit.scoring.cores import allowed_cores


class Setup(NamedTuple):
    """Encoders by their runs in accuracy.py, files of evidence, and the test split."""

    models: str
    evidence: str
    """Each is ``held-out``, a split, or a split and the size of a sample from it."""
    test: str


SETUPS = {
    "untrained-lcqmc": Setup("default", "lcqmc/train:6000", "lcqmc/test"),
    "untrained-lcqmc-dev": Setup("default", "lcqmc/dev:6000", "lcqmc/test"),
    "untrained-afqmc": Setup("default", "afqmc/train:6000", "afqmc/dev"),
    "untrained-qqp": Setup("default", "qqp/train:6000", "qqp/test"),
    "lcqmc": Setup("lcqmc", "held-out", "lcqmc/test"),
    "lcqmc+train": Setup("lcqmc", "held-out lcqmc/train", "lcqmc/test"),
    "lcqmc-10": Setup("siamese-tenth", "held-out", "lcqmc/test"),
    "ernie+glyce-10": Setup("ernie-tenth glyce-tenth", "held-out", "lcqmc/test"),
    "afqmc": Setup("afqmc", "held-out", "afqmc/dev"),
    "afqmc-10": Setup("afqmc-10", "afqmc/train:3800", "afqmc/dev"),
    "qqp": Setup("qqp", "held-out", "qqp/test"),
    "qqp-100": Setup("qqp", "qqp/dev:3000", "qqp/test"),
    **{f"qqp-{share}": Setup(f"qqp-{share}", "qqp/dev:3000", "qqp/test") for share in (50, 20, 10)},
}
_IN_DETAIL = "untrained-lcqmc untrained-afqmc untrained-qqp lcqmc afqmc qqp ernie+glyce-10"
_REMOVED = {
    "similarity": ("similarity",),
    "keywords": ("shared_keywords", "one_sided_keywords"),
    "neighbours": ("neighbours",),
    "stop words": ("stop_words",),
    "wording": ("wording",),
    "trend": ("trend",),
    "chains": ("chains",),
    "length": ("length",),
}
_VARIED = {
    "n = 4": Settings(neighbours=4),
    "n = 8": Settings(neighbours=8),
    "m = 1000": Settings(top_m=1000),
    "m = 3000": Settings(top_m=3000),
    "k = 10": Settings(top_k=10),
    "k = 30": Settings(top_k=30),
}


def _line(cells: Iterable[str]) -> str:
    return f"| {' | '.join(cells)} |"


def _table(title: str, header: list[str], rows: list[list[str]]) -> None:
    print(f"\n### {title}\n", _line(header), "|---" * len(header) + "|", sep="\n")
    print(*map(_line, rows), sep="\n")


def _both(figures: Figures) -> str:
    return f"{figures.accuracy:.2f} / {figures.f1:.2f}"


def main() -> None:
    """Print the three tables."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="holds lcqmc/, qqp/ and afqmc/")
    parser.add_argument("--work", type=Path, default=user_cache_path("qmkit-benchmarks"))
    parser.add_argument("--only", nargs="+", choices=list(SETUPS), metavar="SETUP")
    parser.add_argument("--threads", type=int)
    options = parser.parse_args()
    options.work.mkdir(parents=True, exist_ok=True)

    @cache
    def model(name: str) -> Remembering:
        folder = Matcher.load(name).folder if name == "default" else build(name, options)
        return Remembering(folder, "cpu", options.threads or allowed_cores())

    def read(source: str, run: str) -> list[Labelled]:
        split, _, size = source.partition(":")
        held_out = options.work / run / "checkpoint" / HELD_OUT
        pairs, _ = read_file(held_out if split == "held-out" else options.data / f"{split}.tsv")
        return random.Random(1).sample(pairs, int(size)) if size else pairs

    results, removed, varied = [], [], []
    for name in options.only or SETUPS:
        runs, sources, test = (part.split() for part in SETUPS[name])
        evidence = [pair for source in sources for pair in read(source, runs[0])]
        trial = Trial(list(map(model, runs)), evidence, read(*test, ""))
        before, after = trial.recalibrated(), trial.gml()
        figures = trial.as_exported(), before, *trial.vote_and_regression(), after
        areas = f"{before.auc:.1f} to {after.auc:.1f}"
        results.append([f"`{name}`", f"{len(trial.pairs):,}", *map(_both, figures), areas])
        if name in _IN_DETAIL.split():
            without = (trial.build(Settings(without=factors)) for factors in _REMOVED.values())
            changed = (trial.build(settings, gather_anew=False) for settings in _VARIED.values())
            for table, refiners in (removed, without), (varied, changed):
                changes = (trial.gml(refiner).accuracy - after.accuracy for refiner in refiners)
                table.append([f"`{name}`", *(f"{change:+.2f}" for change in changes)])
    methods = ["As exported", "Recalibrated", "Neighbour vote", "Regression", "GML"]
    _table("Accuracy / F1", ["Setup", "Pairs", *methods, "AUC"], results)
    _table("Change in accuracy without a factor", ["Setup", *_REMOVED], removed)
    _table("Change in accuracy with n, m and k", ["Setup", *_VARIED], varied)


if __name__ == "__main__":
    main()
