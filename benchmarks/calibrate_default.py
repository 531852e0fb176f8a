"""Fit the default model's curves: ``python benchmarks/calibrate_default.py DATA``."""

import sys
from pathlib import Path

from qmkit import Matcher
from qmkit.export import examples
from qmkit.files.pairs import open_pairs
from qmkit.model import fitting


def main(data: Path) -> None:
    """Print the constants of ``runtime/model/default.py``."""
    matcher = Matcher.load("default", device="cpu")
    for language, name in ("chinese", "lcqmc"), ("other", "qqp"):
        with open_pairs(data / name / "dev.tsv") as file:
            dev = examples.from_file(file)
        curve = fitting.fit_curve(matcher.score(dev.pairs, raw=True), dev.labels, "sentence")
        print(f"{language}=Curve({curve.slope:.3f}, {curve.intercept:.3f}, {curve.bend}),")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
