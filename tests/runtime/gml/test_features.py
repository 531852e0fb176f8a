from collections import Counter
from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse.csgraph import connected_components
from sklearn.linear_model import Ridge

from gml_pairs import parted, ruled_pairs
from qmkit.gml import keywords, links, space, wording
from qmkit.gml.chains import Chains
from qmkit.gml.keywords import Vocabulary
from qmkit.gml_native import UNKNOWN
from qmkit.scoring.nearest import nearest_others, unit
from qmkit.text.spelling import fold

ALL_PAIRS = list(combinations(range(7), 2))
small_graphs = st.dictionaries(st.sampled_from(ALL_PAIRS), st.booleans(), min_size=1, max_size=14)


def implied_by(labels, pair):
    matches = np.zeros((7, 7))
    for ends, label in labels.items():
        matches[ends] = label
    _, family = connected_components(matches, directed=False)
    own = {family[end] for end in pair}
    apart = any({family[a], family[b]} == own for (a, b), label in labels.items() if not label)
    return 1 if len(own) == 1 else -apart


def hashes(pairs):
    return np.array(list(pairs), np.int64).reshape(-1, 2) + 10**12


@given(small_graphs)
def test_chains_imply_what_a_search_of_the_graph_does(labels):
    chains, without_itself = Chains.build(hashes(labels), np.array(list(labels.values())))
    others = [{ends: y for ends, y in labels.items() if ends != pair} for pair in labels]
    assert without_itself.tolist() == list(map(implied_by, others, labels, strict=True))
    known, implied, _ = chains.look_up(hashes(ALL_PAIRS))
    assert known.tolist() == [labels.get(pair, UNKNOWN) for pair in ALL_PAIRS]
    assert implied.tolist() == [implied_by(labels, pair) for pair in ALL_PAIRS]


@given(st.lists(st.integers(0, 2), min_size=7, max_size=7), small_graphs)
def test_no_triangle_forbids_a_consistent_labelling(meanings, chosen):
    truth = {(a, b): meanings[a] == meanings[b] for a, b in ALL_PAIRS}
    new = [pair for pair in ALL_PAIRS if pair not in chosen]
    chains, _ = Chains.build(hashes(chosen), np.array([truth[pair] for pair in chosen]))
    _, implied, families = chains.look_up(hashes(new))
    values = [*map(truth.get, new), False, True]
    assert all(sum(values[v] for v in three) != 2 for three in chains.triangles(families, implied))


def test_triangles_close_through_new_pairs_matches_and_non_matches():
    chains, _ = Chains.build(hashes([(0, 1), (2, 3)]), np.array([True, False]))
    new = [(0, 9), (1, 9), (2, 8), (3, 8), (4, 5), (5, 6), (4, 6), (6, 7)]
    _, implied, families = chains.look_up(hashes(new))
    assert sorted(chains.triangles(families, implied)) == [(0, 1, 9), (2, 3, 8), (4, 5, 6)]


def test_a_pair_is_in_few_triangles_even_if_all_questions_are_paired():
    chains, _ = Chains.build(hashes([(-1, -2)]), np.array([True]))
    _, implied, families = chains.look_up(hashes(combinations(range(60), 2)))
    load = Counter(pair for three in chains.triangles(families, implied) for pair in three)
    assert max(load.values()) == 6


def words_of(pairs):
    return [(wording.split(fold(a)), wording.split(fold(b))) for a, b in pairs]


def by_first_letter(words):
    return np.array([[word[0] == letter for letter in "pcor"] for word in words], np.float32)


def test_words_are_cut_in_both_scripts():
    found = wording.split(fold("ＶＩＰ12期怎麼退款，Café's?"))
    assert found.words == ["vip12", "期", "怎么", "退款", "café", "s"]
    assert found.units == ["vip12", *"期怎么退款", "café", "s"]


def test_rare_and_numeric_words_are_dropped_and_stop_words_have_no_cluster():
    pairs = [(f"the refund {n} 13812345678 a7 二十 一三八", f"zhangwei {n % 2}") for n in range(9)]
    vocabulary = Vocabulary.build(words_of([*pairs, ("once", "twice")]), by_first_letter)
    clusters = dict(zip(vocabulary.hashes.tolist(), vocabulary.clusters.tolist(), strict=True))
    assert clusters.pop(wording.digest("the")) == -1
    assert clusters.pop(wording.digest("refund")) == 0
    clusters.pop(wording.digest("二十"), None)
    assert not clusters


def test_different_words_of_one_cluster_count_as_shared():
    pairs = [(f"payment {n}", f"purchase {n}") for n in range(9)]
    vocabulary = Vocabulary.build(words_of(pairs), by_first_letter)
    _, mentions = vocabulary.read(words_of([("payment", "purchase")]))
    assert mentions.factor.tolist() == [1, 1, 2]


def test_a_pairs_keyword_features_are_those_it_would_have_as_a_new_pair():
    pairs, labels = parted(ruled_pairs(80, 0, "english"))
    words, expected = words_of(pairs), np.random.default_rng(0).random(80)
    vocabulary = Vocabulary.build(words, by_first_letter)
    overlaps, mentions = vocabulary.read(words, own=True)
    _, left_out = keywords.learn_odds(mentions, vocabulary.cells, labels, expected)
    for pair in range(5):
        own = mentions.pair == pair
        rest, its = (keywords.Mentions(*(part[m] for part in mentions)) for m in (~own, own))
        odds, _ = keywords.learn_odds(rest, vocabulary.cells, labels, expected)
        assert keywords.sum_odds(its, odds[its.cell], 80)[pair] == pytest.approx(left_out[pair])
        without = Vocabulary.build(words[:pair] + words[pair + 1 :], by_first_letter)
        assert without.read([words[pair]])[0][0] == pytest.approx(overlaps[pair])


@given(st.text("ab 1退款吗", max_size=12), st.text("ab 1退款吗", max_size=12))
def test_wording_is_finite_and_alike_in_either_order(a, b):
    vocabulary = Vocabulary.build(
        words_of([("a 退款", f"b {n}") for n in range(5)]), by_first_letter
    )
    features, _ = vocabulary.read(words_of([(a, b), (b, a)]))
    assert np.isfinite(features).all()
    assert features[0] == pytest.approx(features[1])


def test_the_trend_is_a_ridge_regression_and_leaves_each_pair_out(monkeypatch):
    monkeypatch.setattr(space, "_PENALTIES", [3])
    chance = np.random.default_rng(0)
    vectors = chance.normal(1, 1, (60, 9)).astype(np.float32)
    surprises = vectors[:, 0] + chance.normal(size=60)
    built, left_out = space.Space.build(vectors, surprises)
    centred = vectors - vectors.mean(axis=0)
    ridge = Ridge(3 * centred.var(axis=0).sum(), fit_intercept=False)
    trend, places = built.locate(vectors)
    assert trend == pytest.approx(ridge.fit(centred, surprises).predict(centred), abs=1e-4)
    without = ridge.fit(centred[1:], surprises[1:]).predict(centred[:1])
    assert left_out[0] == pytest.approx(without[0], abs=1e-4)
    assert places @ built.evidence.T == pytest.approx(unit(centred) @ unit(centred).T, abs=2e-3)


@given(st.integers(0, 1000), st.integers(1, 40), st.integers(0, 8))
def test_links_go_to_the_nearest_and_few_join_new_pairs(seed, size, count):
    new, evidence = np.split(unit(np.random.default_rng(seed).random((size + 5, 4), "f")), [size])
    known, among = links.of_new_pairs(new, evidence, count)
    best = -np.sort(-new @ evidence.T)[:, :count]
    assert known.cosines == pytest.approx(best.ravel(), abs=1e-5)
    for found, others in (known, evidence), (among, new):
        cosines = (new[found.first] * others[found.second]).sum(axis=1)
        assert found.cosines == pytest.approx(cosines, abs=1e-5)
    assert (among.first < among.second).all()
    assert np.bincount(np.append(among.first, among.second), minlength=1).max() <= count


def test_a_vector_is_not_its_own_neighbour_even_among_its_copies():
    _, positions = nearest_others(np.full((20, 4), 0.5, np.float32), 3)
    assert positions.shape == (20, 3)
    assert not (positions == np.arange(20)[:, None]).any()
