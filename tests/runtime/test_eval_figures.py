import json
import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn import metrics
from sklearn.calibration import calibration_curve

from qmkit.evaluation import plots
from qmkit.evaluation.report import render
from qmkit.evaluation.results import as_json, as_table, judge
from qmkit.evaluation.sample import Counts, Sample
from qmkit.scoring.estimates import area_under_roc, at_threshold, share
from qmkit.scoring.metrics import Confusion, auc
from qmkit.scoring.threshold import threshold_text

TIED = st.lists(st.tuples(st.integers(0, 8).map(lambda n: n / 8), st.booleans()), min_size=1)


def sample_of(scores, labels):
    return Sample(np.array(scores, np.float32), np.array(labels, np.bool_), [], [], Counts(), [])


def calibrated(size):
    chance = np.random.default_rng(0)
    scores = chance.random(size, np.float32)
    return scores, chance.random(size) < scores


def covers(estimate, truth):
    return estimate.low <= truth <= estimate.high


@given(TIED, st.sampled_from([0, 0.5, 1]))
def test_the_figures_are_scikit_learns(rows, threshold):
    sample = sample_of(*zip(*rows, strict=True))
    labels, predictions = sample.labels, sample.scores >= threshold
    expected = {"accuracy": metrics.accuracy_score(labels, predictions), "auc": np.nan}
    for name in "precision", "recall", "f1":
        figure = getattr(metrics, f"{name}_score")
        expected[name] = figure(labels, predictions, zero_division=np.nan)
    if len(set(labels)) == 2:
        expected["auc"] = metrics.roc_auc_score(labels, sample.scores)
        assert auc(sample.scores, labels) == pytest.approx(expected["auc"])
    found = json.loads(json.dumps(as_json(judge(sample, threshold, 0.6)), allow_nan=False))
    for name, value in expected.items():
        if np.isnan(value):
            assert found[name] is found["intervals"][name] is None
        else:
            low, high = found["intervals"][name]
            assert found[name] == pytest.approx(value)
            assert 0 <= low <= found[name] <= high <= 1
            assert low < high


@pytest.mark.parametrize(("part", "whole"), [(0, 1), (0, 20), (13, 20), (20, 20), (950, 1000)])
def test_a_share_has_scipys_corrected_wilson_interval(part, whole):
    expected = stats.binomtest(part, whole).proportion_ci(method="wilsoncc")
    assert share(part, whole)[1:] == pytest.approx(tuple(expected))


@pytest.mark.parametrize("size", [20, 500])
@pytest.mark.parametrize(
    "rates", [(0.35, 0.1, 0.15, 0.4), (0.49, 0.005, 0.005, 0.5), (0.06, 0.02, 0.04, 0.88)]
)
def test_intervals_at_a_threshold_cover_the_truth(size, rates):
    hit, false, missed, rest = rates
    truths = {
        "accuracy": hit + rest,
        "precision": hit / (hit + false),
        "recall": hit / (hit + missed),
        "f1": 2 * hit / (2 * hit + false + missed),
    }
    draws = np.random.default_rng(0).multinomial(size, rates, 2000).tolist()
    runs = [at_threshold(Confusion(size, h + m, h + f, h)) for h, f, m, _ in draws]
    for name, truth in truths.items():
        coverage = np.mean([covers(run[name], truth) for run in runs if run[name]])
        assert 0.94 <= coverage <= (1 if size == 20 else 0.995), name


@pytest.mark.parametrize(("matches", "others"), [(10, 10), (3, 17), (20, 180), (300, 300)])
@pytest.mark.parametrize(
    ("gap", "spread", "mislabelled"), [(0, 1, 0), (1.5, 1, 0), (3, 3, 0), (3, 1, 0), (9, 1, 0.01)]
)
def test_the_auc_interval_covers_the_truth(matches, others, gap, spread, mislabelled):
    chance = np.random.default_rng(0)
    truth = stats.norm.cdf(gap / np.hypot(1, spread)) * (1 - mislabelled)
    labels = np.arange(matches + others) < matches
    noise = chance.normal(size=(1000, len(labels)))
    wrong = chance.random(noise.shape) < mislabelled
    draws = np.where(labels, np.where(wrong, -99, gap + spread * noise), noise).astype(np.float32)
    assert np.mean([covers(area_under_roc(row, labels), truth) for row in draws]) >= 0.94


def test_a_large_samples_auc_interval_is_no_wider_than_the_bootstraps():
    scores, labels = calibrated(2000)
    picks = np.random.default_rng(1).integers(2000, size=(1000, 2000))
    expected = np.quantile([auc(scores[at], labels[at]) for at in picks], [0.025, 0.975])
    assert area_under_roc(scores, labels)[1:] == pytest.approx(expected, abs=0.003)


def test_twenty_perfect_answers_leave_room_for_doubt():
    results = judge(sample_of([0.1, 0.9] * 10, [0, 1] * 10), 0.5, None)
    for figure in results.figures.values():
        assert figure.value == figure.high == 1
        assert 0.6 < figure.low < 0.85


@given(st.floats(0, 1))
def test_a_printed_threshold_divides_scores_in_the_same_place(threshold):
    middle = np.float32(threshold)
    scores = np.array([np.nextafter(middle, -1), middle, np.nextafter(middle, 2)], np.float32)
    assert (scores >= float(threshold_text(threshold))).tolist() == [False, True, True]


def test_a_precision_that_is_met_exactly_counts():
    sample = sample_of([0.9] * 100 + [0.1] * 50, [1] * 55 + [0] * 95)
    assert judge(sample, 0.5, 0.55).target.outcome.figures["precision"].value == 0.55


def test_the_best_precision_can_be_asked_for():
    sample = sample_of([0.9, 0.9, 0.9, 0.1], [1, 1, 0, 0])
    best = judge(sample, 0.5, 0.9).target.best_precision
    assert best == pytest.approx(2 / 3, abs=1e-4)
    assert judge(sample, 0.5, best).target.outcome.confusion.found == 2


@pytest.mark.parametrize(
    ("threshold", "words"), [(0.3, "costs 0.5000 of"), (0.85, "costs no"), (1, "gains 0.5000 of")]
)
def test_the_cost_in_recall_is_against_the_threshold_in_use(threshold, words):
    sample = sample_of([0.9, 0.7, 0.5, 0.1], [1, 0, 1, 0])
    assert f"which {words} recall" in as_table(judge(sample, threshold, 1))


@pytest.mark.parametrize(
    ("scores", "labels", "words"),
    [
        ([0.9, 0.1], [1, 1], "every pair is labelled 1"),
        ([0.1, 0.9] * 10, [1, 0] * 10, "1 must mean a match"),
        ([0, 0], [1, 0], "no pair reaches the threshold"),
    ],
)
def test_odd_samples_get_a_note(scores, labels, words):
    [note] = judge(sample_of(scores, labels), 0.5, None).notes
    assert words in note


def test_the_curves_are_scikit_learns():
    scores, labels = calibrated(200)
    precision, recall, _ = metrics.precision_recall_curve(labels, scores)
    expected = np.column_stack([recall, precision])[-2::-1]
    np.testing.assert_allclose(plots.precision_recall(scores, labels), expected)
    drawn = [(g.matching.value, g.mean_score) for g in plots.calibration(scores, labels)]
    np.testing.assert_allclose(np.transpose(drawn), calibration_curve(labels, scores, n_bins=10))


def test_a_million_pairs_take_little_memory_and_make_a_small_page():
    sample = sample_of(*calibrated(1_000_000))
    tracemalloc.start()
    try:
        page = render(judge(sample, 0.5, 0.9), source="pairs.tsv", model="model")
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < 80 * len(sample.scores)
    assert len(page) < 50_000
