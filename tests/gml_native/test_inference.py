import os
import signal
import threading

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gml_graphs import random_graph
from gml_oracle import Oracle, confidence, sigmoid
from qmkit.gml_native import UNKNOWN, Graph, Parameters, Schedule, infer, unary_log_odds

seeds = st.integers(0, 10**6)
PLAIN = [2.0, 0, 0, 0, 0, 0]
"""With no cases θ is a half, so the weight is x."""


def complete_graph(seed, size):
    """Every variable's subgraph is the whole graph."""
    graph, parameters = random_graph(seed, size, triangles=1)
    links = np.vstack([graph.links, np.transpose(np.triu_indices(size, 1))])
    chance = np.random.default_rng(seed)
    whole = Graph(
        graph.features,
        graph.labels,
        links=links,
        link_features=chance.random(len(links)) / 2,
        link_kinds=chance.integers(2, size=len(links)),
        kinds=2,
        expected=graph.expected,
        triangles=graph.triangles,
        triangle_weight=graph.triangle_weight,
    )
    return whole, parameters


@given(seeds, st.integers(1, 6))
def test_marginals_are_those_of_brute_force_enumeration(seed, size):
    graph, parameters = complete_graph(seed, size)
    found, oracle = infer(graph, parameters, Schedule()), Oracle(graph, parameters)
    for v in found.order.tolist():
        everything = [v, *(u for u in oracle.unknown if u != v)]
        assert found.log_odds[v] == pytest.approx(oracle.exact(everything), abs=1e-9)
        oracle.settle(v, found.log_odds[v])
    assert not oracle.unknown


@pytest.mark.parametrize("graph_seed", range(3))
def test_gibbs_sampling_averages_to_the_exact_marginal(graph_seed):
    graph, parameters = complete_graph(graph_seed, 12)
    parameters = Parameters(parameters.table * [0.3, 0.3, 1, 1, 1, 1])  # To leave some doubt.
    # With k = 1 the first variable does not depend on the sampling. 2 ** 12 > 300 * 12.
    runs = [infer(graph, parameters, Schedule(top_k=1, sweeps=300, seed=s)) for s in range(60)]
    [first] = {int(run.order[0]) for run in runs}
    exact = Oracle(graph, parameters).exact([first, *(v for v in range(12) if v != first)])
    sampled = [sigmoid(run.log_odds[first]) for run in runs]
    assert len(set(sampled)) == len(runs)
    assert abs(sigmoid(exact) - sigmoid(Oracle(graph, parameters).exact([first]))) > 0.015
    assert np.mean(sampled) == pytest.approx(sigmoid(exact), abs=0.005)


@given(seeds, st.integers(1, 14), st.integers(1, 9), st.integers(1, 4), st.sampled_from([1, 6]))
def test_the_loop_chooses_as_the_plain_one_does(seed, size, top_m, top_k, sweeps):
    graph, parameters = random_graph(seed, size)
    schedule, oracle = Schedule(top_m, top_k, sweeps, seed), Oracle(graph, parameters)
    order, log_odds = zip(*(oracle.step(schedule) for _ in range(size)), strict=True)
    found = infer(graph, parameters, schedule)
    assert found.order.tolist() == list(order)
    assert found.log_odds[found.order] == pytest.approx(log_odds, abs=1e-8)


@given(st.integers(0, 400) | st.integers(0, 10**6), st.floats(0, 12), st.floats(-5, 5))
def test_confidence_follows_students_distribution(count, deviation, x):
    row = [1, 0.5, count, 0.3, count / 2, deviation]
    [weight] = unary_log_odds(Graph([[x]], [0]), Parameters([row]))
    assert weight == pytest.approx(confidence(row, x) * (x - 0.5), abs=1e-4)


def test_a_new_label_is_evidence_for_the_next():
    chain = {"links": [[0, 1], [1, 2]], "link_features": [4, 4], "link_kinds": [0, 0], "kinds": 1}
    graph = Graph([[-0.5], [-0.5], [9]], [UNKNOWN] * 3, **chain)
    found = infer(graph, Parameters([PLAIN] * 2), Schedule())
    assert found.order.tolist() == [2, 1, 0]
    assert found.log_odds[0] == 3.5


def test_two_matches_pull_the_third_side_of_a_triangle():
    graph = Graph([[-1], [9], [0]], [UNKNOWN, UNKNOWN, 1], triangles=[[0, 1, 2]], triangle_weight=3)
    found = infer(graph, Parameters([PLAIN]), Schedule())
    assert found.log_odds[[0, 2]].tolist() == [2, np.inf]


@given(seeds)
def test_shares_add_up_and_change_nothing(seed):
    graph, parameters = random_graph(seed, 60)
    plain, told = (infer(graph, parameters, Schedule(), explain=e) for e in (False, True))
    assert np.array_equal(plain.log_odds, told.log_odds)
    assert told.shares.sum(axis=1) == pytest.approx(told.log_odds)
    assert told.shares[:, :3].sum(axis=1) == pytest.approx(unary_log_odds(graph, parameters))


def test_the_seed_decides_the_result():
    graph, parameters = random_graph(0, 500, links=6)
    first, again, other = (infer(graph, parameters, Schedule(seed=s)).log_odds for s in (1, 1, 2))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


def test_huge_weights_stay_finite():
    graph, parameters = random_graph(0, 200, links=6)
    found = infer(graph, Parameters(parameters.table * [1e6, 1e6, 1, 1, 1, 1]), Schedule())
    assert np.isfinite(found.log_odds).all()


def test_an_empty_graph_has_an_empty_result():
    found = infer(Graph(np.empty((0, 0)), []), Parameters([]), Schedule(), explain=True)
    assert [len(part) for part in found] == [0, 0, 0]


def test_another_thread_runs_meanwhile_and_can_interrupt():
    """The inference would take hours, so it ends only if the timer's thread gets the GIL."""
    graph, parameters = random_graph(0, 200, links=40)
    timer = threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGINT))
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            timer.start()
            infer(graph, parameters, Schedule(sweeps=10**9))
    finally:
        signal.signal(signal.SIGINT, before)


def test_arrays_may_be_strided_read_only_or_narrow_and_are_copied():
    graph, parameters = random_graph(0, 30, triangles=0)
    links = np.asfortranarray(graph.links, np.uint16)
    features = graph.features.repeat(2, axis=1)[:, ::2]
    features.flags.writeable = False
    same = Graph(
        features,
        graph.labels.astype(np.int64),
        links=links,
        link_features=graph.link_features.tolist(),
        link_kinds=graph.link_kinds,
        kinds=2,
        expected=graph.expected,
    )
    links[:] = 60_000
    first, second = (infer(each, parameters, Schedule()).log_odds for each in (graph, same))
    assert np.array_equal(first, second)


@pytest.mark.parametrize(
    ("change", "word"),
    [
        ({"features": [1.0, 2.0]}, "features"),
        ({"features": [[np.inf], [0]]}, "features"),
        ({"labels": [UNKNOWN]}, "labels"),
        ({"labels": [0, 0, 2]}, "labels"),
        ({"labels": [0, 0, 257]}, "labels"),
        ({"labels": [0, 0, UNKNOWN]}, "label"),
        ({"labels": [0, 0, 0.5]}, "labels"),
        ({"links": [[0, 3]]}, "links"),
        ({"links": [[0, -1]]}, "links"),
        ({"links": [[0, 2**32 + 1]]}, "links"),
        ({"links": [[2, 0]]}, "subject"),
        ({"links": [[1, 1]]}, "another"),
        ({"links": [[0, 1, 2]]}, "shape"),
        ({"link_features": []}, "link_features"),
        ({"link_features": [np.nan]}, "link_features"),
        ({"link_kinds": [1]}, "link_kinds"),
        ({"expected": [0, 0]}, "expected"),
        ({"expected": [0, 0, 2]}, "expected"),
        ({"triangles": [[0, 1, 0]]}, "different"),
        ({"triangles": [[0, 1, 3]]}, "triangles"),
        ({"triangle_weight": np.nan}, "triangle_weight"),
    ],
)
def test_a_bad_array_is_refused(change, word):
    good = {"features": [[0], [1]], "labels": [UNKNOWN, 0, 1], "links": [[0, 2]], "kinds": 1}
    good |= {"link_features": [1], "link_kinds": [0]}
    assert Graph(**good).factors == 2
    with pytest.raises(ValueError, match=word):
        Graph(**good | change)


def test_bad_parameters_and_schedules_are_refused():
    with pytest.raises(ValueError, match="factors"):
        infer(Graph([[0, 0]], [0]), Parameters([PLAIN]), Schedule())
    for table in [[np.nan, *PLAIN[1:]]], [PLAIN[1:]], [[0, 0, -1, 0, 0, 0]]:
        with pytest.raises(ValueError, match="parameters"):
            Parameters(table)
    for name, value in ("top_m", 0), ("top_k", 1.5), ("sweeps", 2**31), ("seed", -1):
        with pytest.raises(ValueError, match=name):
            Schedule(**{name: value})
