"""Fitting the curves and the threshold to labelled pairs."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from qmkit.errors import InputError
from qmkit.model import conflict_weights
from qmkit.model.calibration import Calibration, Curve, sigmoid, stretch
from qmkit.model.conflict_weights import Findings, Weights
from qmkit.model.manifest import Kind
from qmkit.scoring.metrics import Confusion
from qmkit.scoring.threshold import fit_threshold
from qmkit.text.language import LANGUAGES, language_of

Floats = NDArray[np.float32]
Labels = NDArray[np.bool_]

MIN_OF_EACH_LABEL = 10
_FLATTEST = 0.05
_BENDS = [0.0, 0.9, 0.99]


class ReversedLabelsError(InputError):
    """The labels run against the model."""


def has_enough(labels: Labels) -> bool:
    """Tell whether there are enough matches and non-matches to fit a curve."""
    return min(int(labels.sum()), int((~labels).sum())) >= MIN_OF_EACH_LABEL


def fit_curve(raw: Floats, labels: Labels, kind: Kind) -> Curve:
    """Return the likeliest curve, trying a few bends for cosines."""
    fits = [_fit(raw, labels, bend) for bend in (_BENDS if kind == "sentence" else [0.0])]
    return min(fits, key=lambda fit: fit[0])[1]


def _fit(raw: Floats, labels: Labels, bend: float) -> tuple[float, Curve]:
    """Fit a logistic curve by Newton's method, and return its loss with it.

    The targets are softened as in Platt scaling, so separable data gives a finite slope.
    """
    matches, others = labels.sum(), (~labels).sum()
    targets = np.where(labels, (matches + 1) / (matches + 2), 1 / (others + 2))
    values = stretch(raw, bend)
    centre, spread = float(values.mean()), float(values.std()) or 1.0
    features = np.column_stack([(values - centre) / spread, np.ones(len(raw))])

    def loss(candidate: NDArray[np.float64]) -> float:
        logits = features @ candidate
        return float((np.logaddexp(0, logits) - targets * logits).sum())

    weights = np.zeros(2)
    for _ in range(100):
        predicted = sigmoid(features @ weights)
        curvature = (features.T * predicted * (1 - predicted)) @ features + 1e-9 * np.eye(2)
        step = np.linalg.solve(curvature, features.T @ (predicted - targets))
        while loss(weights - step) > loss(weights) and np.abs(step).max() > 1e-9:
            step /= 2
        weights = weights - step
        if np.abs(step).max() < 1e-8:
            break
    if weights[0] * np.sqrt(curvature[0, 0]) < -3:
        raise ReversedLabelsError(
            "the model rates the pairs labelled 1 clearly below those labelled 0; "
            "1 must mean a match"
        )
    # Even where the model tells nothing, scores keep the order of its outputs.
    slope = max(float(weights[0]), _FLATTEST) / spread
    return loss(weights), Curve(slope, float(weights[1]) - slope * centre, bend)


def refit(
    prior: Calibration | None,
    raw: Floats,
    pairs: Sequence[tuple[str, str]],
    labels: Labels,
    kind: Kind,
    precision: float | None,
    source: str = "your pairs",
    findings: Findings | None = None,
    conflicts: Weights | None = None,
) -> Calibration:
    """Fit the threshold, the conflicts' weights and the curve of each language with enough pairs.

    Any other language keeps the curve of ``prior``. A newly trained model has none: it takes the
    curve of all the pairs, a steady threshold, and ``conflicts`` as the weights to start from.
    """
    languages = np.array([language_of(pair) for pair in pairs])
    if findings is None:
        findings = np.zeros(len(raw), np.uint8)

    def fit(subset: Labels) -> Curve:
        """Leave out the pairs that a conflict may have decided, if enough others remain."""
        clear = subset & (conflict_weights.weights_of(findings, {}) == 1)
        subset = clear if has_enough(labels[clear]) else subset
        return fit_curve(raw[subset], labels[subset], kind)

    subsets = {name: languages == name for name in LANGUAGES}
    curves = {name: fit(own) for name, own in subsets.items() if has_enough(labels[own])}
    steady = prior is None
    if not (prior and curves):
        shared = fit(np.ones_like(labels))
        prior = Calibration(
            shared, shared, 0.5, source, prior.conflicts if prior else conflicts or {}
        )
    fitted = replace(prior, **curves)
    log_odds = fitted.of_pairs(raw, pairs)
    weights = conflict_weights.learn(sigmoid(log_odds), findings, labels, prior.conflicts)
    fitted = replace(fitted, conflicts=weights)
    scores = sigmoid(conflict_weights.corrected(log_odds, findings, weights)).astype(np.float32)
    threshold, aim = fit_threshold(scores, labels, precision, steady=steady)
    confusion = Confusion()
    confusion.add(labels, scores >= threshold)
    return replace(fitted, threshold=threshold, fitted_on=f"{source}, for {aim}: {confusion}")


def first_guess(cosines: Floats, pairs: Sequence[tuple[str, str]], labels: Labels) -> Calibration:
    """Calibrate an encoder on the built-in pairs, since no one cosine suits all encoders."""
    languages = np.array([language_of(pair) for pair in pairs])
    curves = []
    for name in LANGUAGES:
        raw, spread = cosines[languages == name], float(cosines[languages == name].std()) + 1e-4
        # For a model that cannot tell these pairs apart, spread its cosines around their middle.
        curve = Curve(1 / spread, -float(np.median(raw)) / spread)
        with suppress(ReversedLabelsError):
            curve = max(curve, _fit(raw, labels[languages == name], 0.0)[1], key=lambda c: c.slope)
        curves.append(curve)
    return Calibration(curves[0], curves[1], 0.5, "qmkit's built-in, model-labelled pairs")
