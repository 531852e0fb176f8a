"""Fit the default model's curves: ``python benchmarks/calibrate_default.py DATA``."""

import sys
from pathlib import Path

import numpy as np
from sklearn.linear_model import LogisticRegression

from qmkit import Matcher
from qmkit.export import examples
from qmkit.files.pairs import open_pairs
from qmkit.model import fitting
from qmkit.scoring.scorer import compare_all


def main(data: Path) -> None:
    """Print the constants of ``runtime/model/default.py``, from the pairs that have no conflict."""
    matcher = Matcher.load("default", device="cpu")
    for language, name in ("chinese", "lcqmc"), ("other", "qqp"):
        with open_pairs(data / name / "dev.tsv") as file:
            dev = examples.from_file(file)
        texts, findings, overlaps = compare_all(matcher.tokenizer, dev.pairs)
        raw = matcher.score(texts, raw=True)
        clear = (findings == 0) & [first != second for first, second in texts]
        if language == "chinese":  # There, the overlap gains nothing.
            curve = fitting.fit_curve(raw[clear], dev.labels[clear], "sentence")
            print(f"{language}=Curve({curve.slope:.3f}, {curve.intercept:.3f}, {curve.bend}),")
            continue
        features = np.column_stack([raw, np.subtract(overlaps, 0.5)])[clear]
        fit = LogisticRegression(alpha=1e-6).fit(features, dev.labels[clear])
        (slope, overlap), intercept = fit.coef_[0], fit.intercept_[0]
        print(f"{language}=Curve({slope:.3f}, {intercept:.3f}, 0.0, {overlap:.3f}),")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
