import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from qmkit import InputError
from qmkit.model.calibration import UNCALIBRATED, Curve, sigmoid
from qmkit.model.fitting import fit_curve, refit
from qmkit.scoring.threshold import fit_threshold


def sample(curve, size, seed=0):
    chance = np.random.default_rng(seed)
    raw = chance.uniform(0.3, 1, size).astype(np.float32)
    return raw, chance.random(size) < sigmoid(curve.log_odds(raw))


@pytest.mark.parametrize("truth", [Curve(11, -8), Curve(3, -4, 0.99)])
def test_the_true_curve_is_recovered(truth):
    fitted = fit_curve(*sample(truth, 50_000), "sentence")
    assert fitted.bend == truth.bend
    assert (fitted.slope, fitted.intercept) == pytest.approx(
        (truth.slope, truth.intercept), rel=0.05
    )


def test_separable_and_reversed_labels():
    raw = np.linspace(-9, 9, 40, dtype=np.float32)
    assert 0.3 < fit_curve(raw, raw > 0, "cross").slope < 10
    with pytest.raises(InputError, match="1 must mean a match"):
        fit_curve(raw, raw < 0, "cross")


def test_each_language_gets_its_own_curve_or_keeps_the_one_it_had():
    chinese, english = sample(Curve(20, -18), 4000), sample(Curve(20, -12), 4000, 1)
    pairs = [("退款", "退钱")] * 4000 + [("refund", "money back")] * 4000
    raw, labels = map(np.concatenate, zip(chinese, english, strict=True))
    both = refit(UNCALIBRATED, raw, pairs, labels, "cross", None)
    middles = [-curve.intercept / curve.slope for curve in (both.chinese, both.other)]
    assert middles == pytest.approx([0.9, 0.6], abs=0.02)
    assert refit(both, chinese[0], pairs[:4000], chinese[1], "cross", None).other == both.other


@given(
    st.lists(st.tuples(st.integers(1, 12), st.booleans()), min_size=1),
    st.sampled_from([0.5, 0.8, 1]),
)
def test_a_wanted_precision_is_met_with_the_most_recall(rows, wanted):
    scores = np.array([score / 12 for score, _ in rows], np.float32)
    labels = np.array([label for _, label in rows])
    recalls = [labels[scores >= t].sum() for t in scores if labels[scores >= t].mean() >= wanted]
    if not recalls:
        with pytest.raises(InputError, match="lower --precision"):
            fit_threshold(scores, labels, wanted)
        return
    chosen = labels[scores >= fit_threshold(scores, labels, wanted)[0]]
    assert chosen.mean() >= wanted
    assert chosen.sum() == max(recalls)


def test_the_default_threshold_is_the_most_accurate():
    scores, labels = sample(Curve(11, -8), 500)
    best = max(np.mean((scores >= t) == labels) for t in scores)
    assert np.mean((scores >= fit_threshold(scores, labels, None)[0]) == labels) == best


def test_a_trained_model_leaves_even_odds_only_for_a_clear_gain():
    raw, labels = sample(Curve(11, -8), 200)
    fitted = refit(None, raw, [("a", "b")] * 200, labels, "cross", None)
    assert (fitted.threshold, fitted.chinese) == (0.5, fitted.other)
    few = np.array([0.9, 0.8, 0.6, 0.45, 0.4, 0.1], np.float32), np.array([1, 1, 0, 0, 1, 0]) == 1
    assert fit_threshold(*few, None, steady=True)[0] == 0.5 != fit_threshold(*few, None)[0]
    assert fit_threshold(raw, labels, None, steady=True)[0] == pytest.approx(8 / 11, abs=0.1)


def test_rare_matches_are_still_found():
    scores, labels = sample(Curve(6, -7.5), 5000)
    threshold, aim = fit_threshold(scores, labels, None)
    assert aim == "the best F1"
    assert (scores[labels] >= threshold).mean() > 0.3
