"""The arithmetic under search and dedup, against plain versions of it."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binom

from qmkit.scoring.nearest import VectorIndex, unit
from qmkit.search._kernel import cosines
from qmkit.search.keywords import KeywordIndex, terms_of
from qmkit.search.threshold import above_false_answers, fewest_trials

TEXTS = st.lists(st.text("退款密码怎么办 ?", max_size=8), min_size=1, max_size=12)


@given(TEXTS, TEXTS)
def test_keywords_are_the_cosine_of_tf_idf_and_find_the_best(own, asked):
    def vector(text):
        counts = np.array([sum(term in each for each in own) for term in "退款密码怎么办"])
        weights = (1 + np.log((len(own) + 1) / (counts + 1))) * [
            t in text for t in "退款密码怎么办"
        ]
        return weights / (np.linalg.norm(weights) or 1)

    expected = np.array(list(map(vector, asked))) @ np.array(list(map(vector, own))).T
    index, queries, which = KeywordIndex(terms_of(own)), terms_of(asked), np.arange(len(asked))
    everything = np.tile(np.arange(len(own)), (len(asked), 1))
    np.testing.assert_allclose(index.overlaps(queries, which, everything), expected, atol=1e-6)
    for row, found in zip(expected, index.find(queries, which, 3), strict=True):
        best = np.sort(row[row > 0])[::-1][:3]
        np.testing.assert_allclose(row[found[found >= 0]], best, atol=1e-6)


def test_words_are_stemmed_and_codes_are_not():
    def same(a, b):
        return list(terms_of([a]).hashes) == list(terms_of([b]).hashes)

    assert same("refunds, tracking", "tracked refund")
    assert not same("error e10021", "error e10022")


def test_a_rare_term_is_found_among_more_holders_than_are_read():
    own = [f"退款 {number}" for number in range(10_000)]
    found = KeywordIndex(terms_of(own)).find(terms_of(["退款 9876"]), np.arange(1), 2)
    assert found.tolist() == [[9876, -1]]


@pytest.mark.parametrize("width", [7, 16, 50])
def test_many_vectors_find_their_neighbours(width):
    chance = np.random.default_rng(0)
    vectors = unit(chance.normal(size=(6000, width)).astype(np.float32))
    queries = unit(vectors[:200] + chance.normal(0, 0.03, (200, width)).astype(np.float32))
    found, exact = VectorIndex(vectors).find(queries, 32), queries @ vectors.T
    assert (found == exact.argmax(axis=1)[:, None]).any(axis=1).mean() > 0.98
    out = np.zeros(found.shape, np.float32)
    cosines(queries, np.arange(200), vectors, found, out)
    np.testing.assert_allclose(out, np.take_along_axis(exact, found, 1), atol=1e-6)


@given(st.integers(1, 3000), st.sampled_from([0.01, 0.05, 0.3]))
def test_the_threshold_lets_through_as_many_as_chance_allows(trials, share):
    scores = np.random.default_rng(trials).permutation(trials) / 4000
    passed = (scores >= above_false_answers(scores, share)).sum()
    if trials < fewest_trials(share):
        assert passed == 0 and binom.cdf(0, trials, share) > 0.1
    else:
        assert binom.cdf(passed, trials, share) <= 0.1 < binom.cdf(passed + 1, trials, share)
