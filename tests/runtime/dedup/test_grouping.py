"""Average linkage, on made-up scores."""

from itertools import combinations, pairwise

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from qmkit.dedup.grouping import group


class Scored:
    """Items with a table of scores. Two conflict if they have different kinds, other than 0."""

    def __init__(self, scores, kinds=None):
        self.scores, self.questions = scores, 0
        self.kinds = np.zeros(len(scores), int) if kinds is None else kinds

    def margins(self, pairs):
        self.questions += len(pairs)
        return [self.scores[pair] - 0.5 for pair in pairs]

    def conflict(self, first, second):
        self.questions += 1
        return 0 != self.kinds[first] != self.kinds[second] != 0

    def signature(self, item):
        return self.kinds[item]

    def grouped(self, links):
        return group(len(self.scores), dict(zip(links, self.margins(links), strict=True)), self)


def grouped(scores, links):
    return Scored(scores).grouped(links)


@given(st.lists(st.integers(3, 8), min_size=2, max_size=5), st.randoms())
def test_one_wrong_link_joins_nothing_even_if_it_scores_highest(sizes, chance):
    labels = np.repeat(np.arange(len(sizes)), sizes)
    scores = np.where(labels[:, None] == labels, 0.9, 0.05)
    wrong = chance.randrange(sizes[0]), chance.randrange(sizes[0], len(labels))
    scores[wrong] = 0.99
    links = [pair for pair in combinations(range(len(labels)), 2) if scores[pair] > 0.5]
    assert grouped(scores, links) == [list(np.flatnonzero(labels == n)) for n in range(len(sizes))]


def test_a_drifting_chain_breaks_and_a_large_group_with_few_links_holds():
    places = np.arange(300)
    chain = list(pairwise(places))
    assert max(map(len, grouped(0.8 ** abs(places[:, None] - places), chain))) <= 8
    assert grouped(np.full((300, 300), 0.9), chain) == [list(places)]


@given(st.lists(st.sampled_from([0] * 20 + [1, 2, 3]), min_size=2, max_size=200), st.randoms())
def test_no_group_holds_a_conflict(kinds, chance):
    links = [(chance.randrange(item), item) for item in range(1, len(kinds))]
    for members in Scored(np.full((len(kinds),) * 2, 0.9), kinds).grouped(links):
        assert len({kinds[item] for item in members} - {0}) <= 1


def test_the_work_is_linear_where_all_link_to_one():
    def work(size):
        items = Scored(np.broadcast_to(0.9, (size, size)))
        assert len(items.grouped([(0, item) for item in range(1, size)])) == 1
        return items.questions

    assert work(4000) <= 4.1 * work(1000)
