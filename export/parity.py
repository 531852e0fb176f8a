"""Comparing a graph with the float model, and finding the layers that int8 harms."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from qmkit.export.drafts import Drafts
from qmkit.export.int8 import Quantizer
from qmkit.export.weights import Floats
from qmkit.model.calibration import Calibration
from qmkit.model.manifest import Parity, Recipe
from qmkit.scoring.scorer import Pair

MIN_SAME_LABELS = 0.98
MAX_MEAN_DIFFERENCE = 0.01
MAX_RELATIVE_ERROR = 0.04
"""Of the raw outputs, against their spread. It shows harm that saturated probabilities hide."""

_ROUNDING = 1e-5
_SENSITIVITY_PAIRS = 10


@dataclass(frozen=True, slots=True)
class Reference:
    """The float model's raw outputs on the pairs that an export is checked with."""

    pairs: Sequence[Pair]
    raw: Floats

    def compare(self, raw: Floats, calibration: Calibration, recipe: Recipe) -> Parity | None:
        """Return the figures for a graph's raw outputs, or None if it strays too far."""
        expected, scores = (calibration.apply(each, self.pairs) for each in (self.raw, raw))
        same = float(
            np.mean((expected >= calibration.threshold) == (scores >= calibration.threshold))
        )
        differences, error = np.abs(expected - scores), np.abs(raw - self.raw).mean()
        if error > _ROUNDING and (
            same < MIN_SAME_LABELS
            or differences.mean() > MAX_MEAN_DIFFERENCE
            or error > MAX_RELATIVE_ERROR * self.raw.std()
        ):
            return None
        mean, largest = float(differences.mean()), float(differences.max())
        return Parity(recipe, len(raw), round(same, 4), round(mean, 6), round(largest, 6))


def int8_recipes(quantizer: Quantizer, drafts: Drafts, pairs: Sequence[Pair]) -> Iterator[Recipe]:
    """Yield ever slower and more exact recipes, the last with every layer in float."""
    if quantizer.balanced:
        yield Recipe("int8", "fixed")
    yield Recipe("int8", "per-token")
    names = list(quantizer.layers)
    sample = pairs[:: max(len(pairs) // _SENSITIVITY_PAIRS, 1)]
    outputs = drafts.outputs(quantizer.one_layer_per_row(), sample, copies=len(names) + 1)
    outputs = outputs.reshape(-1, len(names) + 1, outputs.shape[1])
    if drafts.kind == "cross":
        outputs = outputs[:, :, :1]  # The pair's vector follows its log-odds.
    harm = np.square(outputs[:, :-1] - outputs[:, -1:]).sum(axis=(0, 2))
    # A layer costs time and space by its size, so a large one must do more harm to rank first.
    sizes = np.array([values.size for values, _ in quantizer.layers.values()])
    ranked = [names[position] for position in np.argsort(-harm / np.sqrt(sizes), kind="stable")]
    count = 1
    while count < len(ranked):
        yield Recipe("int8", "per-token", tuple(ranked[:count]))
        count += max(count // 2, 1)
    yield Recipe("float32", None, tuple(ranked))
