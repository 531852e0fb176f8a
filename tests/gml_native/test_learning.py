import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, stats
from scipy.special import expit, log_expit

from gml_oracle import Oracle, confidence
from qmkit.gml_native import UNKNOWN, Graph, Parameters, Prior, learn, unary_log_odds

WIDE = Prior(slope_spread=10, midpoint_spread=10)


def sample(seed, count, slopes=(2.0, -1.0), midpoint=0.5):
    chance = np.random.default_rng(seed)
    features = chance.normal(size=(count, len(slopes)))
    return features, chance.random(count) < expit((features - midpoint) @ slopes)


def test_the_weights_that_made_the_labels_are_recovered():
    features, labels = sample(0, 20_000)
    fit = learn(Graph(features, labels), [WIDE, WIDE])
    probes = Graph([[0.5, 0.5], [1.5, 0.5], [0.5, 1.5]], [0, 0, 0])
    assert unary_log_odds(probes, fit.parameters) == pytest.approx([0, 2, -1], abs=0.07)


@given(st.integers(0, 1000), st.integers(3, 200))
def test_confidence_comes_from_a_regression_of_labels_coded_as_ten(seed, count):
    features, labels = sample(seed, count, [1.0])
    [row] = learn(Graph(features, labels), [WIDE]).parameters.table
    x, y = features[:, 0], 20 * labels - 10
    errors = y - np.polyval(np.polyfit(x, y, 1), x)
    expected = count, x.mean(), count * x.var(), np.sqrt(np.square(errors).sum() / (count - 2))
    assert row[2:] == pytest.approx(expected, abs=1e-5)


@given(st.integers(0, 1000))
def test_no_nearby_parameters_are_likelier_by_the_plain_rendering(seed):
    chance = np.random.default_rng(seed)
    features, labels = sample(seed, 40, [1.0])
    links = {
        "links": np.column_stack([np.arange(40), chance.integers(40, 50, 40)]),
        "link_features": chance.random(40),
        "link_kinds": np.zeros(40, int),
        "kinds": 1,
        "expected": chance.uniform(-1, 1, 50),
    }
    others = chance.integers(2, size=10)
    flat = Prior(slope_spread=1e4, midpoint_spread=1e4)
    fit = learn(Graph(features, np.append(labels, others), **links), [flat, flat])
    hidden = Graph(features, np.append(np.full(40, UNKNOWN), others), **links)

    def log_odds(table):
        oracle = Oracle(hidden, Parameters(table))
        return np.array([oracle.exact([v]) for v in range(40)])

    def likelihood(table):
        return log_expit(np.where(labels, 1, -1) * log_odds(table)).sum()

    table = fit.parameters.table
    assert fit.log_odds == pytest.approx(log_odds(table))
    nudge = np.pad(chance.normal(0, 0.05, (2, 2)), ((0, 0), (0, 4)))
    assert likelihood(table) > max(likelihood(table + nudge), likelihood(table - nudge))


def test_the_log_evidence_is_near_the_integral():
    features, labels = sample(0, 100, [1.0], midpoint=0)
    fit = learn(Graph(features, labels), [Prior(0.5, 0.7, 0, 0)])
    [row] = fit.parameters.table
    x = features[:, 0] * [confidence(row, x) / confidence(row, row[3]) for x in features[:, 0]]

    def density(slope):
        likelihood = expit(np.where(labels, 1, -1) * slope * x).prod()
        return stats.norm.pdf(slope, 0.5, 0.7) * likelihood

    integral = integrate.quad(density, -2, 4, epsabs=0)[0]
    assert fit.log_evidence == pytest.approx(np.log(integral), abs=0.02)


def test_with_no_evidence_or_no_spread_the_prior_holds():
    features, labels = sample(0, 500, [3.0])
    for graph, spread in (Graph(np.empty((0, 1)), []), 5), (Graph(features, labels), 0):
        fit = learn(graph, [Prior(1.5, spread, 0.2, spread)])
        assert unary_log_odds(Graph([[1.2]], [0]), fit.parameters) == pytest.approx(1.5, abs=0.01)


def test_labels_that_a_feature_separates_give_finite_weights():
    features = np.linspace(-1, 1, 50)[:, None]
    fit = learn(Graph(features, features[:, 0] > 0), [WIDE])
    assert np.array_equal(fit.log_odds > 0, features[:, 0] > 0)
    assert np.abs(fit.log_odds).max() < 100


def test_a_group_shares_its_parameters():
    graph = Graph(*sample(0, 500))
    apart = learn(graph, [WIDE, WIDE]).parameters.table
    shared = learn(graph, [WIDE._replace(group=7)] * 2).parameters.table
    assert apart[0, 0] > 0 > apart[1, 0]
    assert np.array_equal(*shared)
    assert shared[0, 2] == 1000


def test_fewer_rounds_stop_earlier():
    graph = Graph(*sample(0, 500))
    assert learn(graph, [WIDE] * 2, 1).log_evidence < learn(graph, [WIDE] * 2).log_evidence


def test_unknown_labels_and_bad_priors_are_refused():
    for labels, priors, rounds in (
        ([UNKNOWN], [WIDE], 1),
        ([0], [], 1),
        ([0], [Prior(slope_spread=-1)], 1),
        ([0], [Prior(np.nan)], 1),
        ([0], [WIDE], 0),
    ):
        with pytest.raises(ValueError, match=r"prior|rounds"):
            learn(Graph([[0]], labels), priors, rounds)
