"""Cleaning, holding out, batching and mining."""

import logging
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from qmkit import InputError
from qmkit.export.examples import Examples
from qmkit.files.training import TrainingFile
from qmkit.linking import components
from qmkit.train import data
from qmkit.train.batches import epoch_members, plan_epoch
from qmkit.train.holdout import hold_out
from qmkit.train.mining import Wordings
from qmkit.train.near_misses import NearMisses
from qmkit.train.sources import Sources

LINKS = st.lists(st.tuples(*[st.integers(0, 30).map(str)] * 2), min_size=1, max_size=60)


def numbered(count, every=2, name="q"):
    pairs = [(f"{name}{n}a", f"{name}{n}b") for n in range(count)]
    return Examples(pairs, np.arange(count) % every == 0)


def as_file(examples):
    return TrainingFile(examples.pairs, examples.labels.tolist(), [], [])


def by_number(texts):
    """Put groups on a circle, so that the nearest to g7 are g6 and g8."""
    angles = np.array([int(text[1:].split()[0]) / 100 for text in texts])
    return np.column_stack([np.cos(angles), np.sin(angles)]).astype(np.float32)


def test_repeats_are_merged_and_conflicts_counted(caplog):
    caplog.set_level(logging.INFO, "qmkit")
    pairs = [("A", "b"), ("b", "a"), ("ａ", "B"), ("c", "d"), ("d", "c"), ("e", "f"), ("e", "f")]
    kept = data.without_repeats("f", pairs, [False, True, True, True, False, False, False])
    assert (kept.pairs, kept.labels.tolist()) == ([("A", "b"), ("e", "f")], [True, False])
    assert "4 duplicate pairs" in caplog.text
    assert "2 pairs have conflicting labels" in caplog.text


def test_a_pair_in_both_files_is_held_out_only(caplog):
    caplog.set_level(logging.INFO, "qmkit")
    whole, dev = numbered(100), numbered(20)
    swapped = Examples([(b.upper(), a) for a, b in dev.pairs], dev.labels)
    train, held, _ = Sources([("t", as_file(whole)), ("d", as_file(swapped))]).split(None, 0)
    assert (train.pairs, held.pairs) == (whole.pairs[20:], swapped.pairs)
    assert "20 pairs are in both" in caplog.text
    with pytest.raises(InputError, match="also in the dev file"):
        Sources([("t", as_file(whole)), ("d", as_file(whole))])


@given(LINKS)
def test_components_are_those_of_the_transitive_closure(links):
    reach = np.eye(31, dtype=int)
    for a, b in links:
        reach[int(a), int(b)] = reach[int(b), int(a)] = 1
    for _ in range(5):
        reach = (reach @ reach > 0).astype(int)
    roots = components(links)
    assert all((roots[a] == roots[b]) == reach[int(a), int(b)] for a in roots for b in roots)


@pytest.mark.parametrize(
    ("count", "every", "held"),
    [(500, 2, 100), (10_000, 2, 1000), (10_000, 50, 2000), (100_000, 2, 5000)],
)
def test_the_held_out_share_follows_the_size_and_the_skew(count, every, held):
    train, out = hold_out(numbered(count, every), 0)
    assert (len(train.pairs), len(out.pairs)) == (count - held, held)
    assert out.labels.mean() == 1 / every


@pytest.mark.parametrize("seed", range(5))
def test_no_question_is_on_both_sides_where_clusters_are_small(seed):
    pairs = [(f"Q{n // 5}" if n % 2 else f"q{n // 5}", f"v{n}") for n in range(1000)]
    whole = Examples(pairs, np.arange(1000) % 3 == 0)
    train, held = hold_out(whole, seed)
    assert data.count_shared_questions(train, held) == 0
    assert sorted(train.pairs + held.pairs) == sorted(pairs)
    assert 150 <= len(held.pairs) <= 200
    assert hold_out(whole, seed)[1].pairs == held.pairs != hold_out(whole, seed + 1)[1].pairs


def test_one_giant_cluster_is_still_split():
    whole = Examples([(f"q{n}", f"q{n + 1}") for n in range(500)], np.arange(500) % 5 == 0)
    _, held = hold_out(whole, 0)
    assert (len(held.pairs), held.labels.sum()) == (100, 20)


@given(LINKS, st.integers(2, 40), st.sampled_from(["length", "questions", "none"]))
def test_an_epoch_meets_every_pair_in_batches_of_one_size(pairs, size, grouping):
    members, chance = np.arange(len(pairs)), np.random.default_rng(0)
    plan = plan_epoch(pairs, members, size, grouping, members % 7, chance)
    assert len(plan) == -(-len(pairs) // size)
    assert {len(batch) for batch in plan} == {min(size, len(pairs))}
    assert set(np.concatenate(plan)) == set(members)


def test_batches_gather_equal_lengths_or_shared_questions():
    pairs, members = [(f"q{n // 4}", f"v{n}") for n in range(3200)], np.arange(3200)

    def plan(grouping):
        return plan_epoch(pairs, members, 64, grouping, members % 20, np.random.default_rng(0))

    assert max(np.ptp(batch % 20) for batch in plan("length")) <= 1
    assert max(len(set(batch // 4)) for batch in plan("questions")) <= 17


def test_a_rare_label_is_repeated_whichever_it_is():
    labels = np.arange(1000) % 50 == 0
    for each in labels, ~labels:
        assert Counter(Counter(epoch_members(each)).values()) == {1: 980, 8: 20}
    assert len(epoch_members(np.arange(1000) % 3 == 0)) == 1000


@pytest.mark.parametrize("size", [2, 6])
def test_mined_pairs_are_right_hard_and_keep_held_out_wordings_out_of_training(size):
    groups = [[f"g{g:02} w{w}" for w in range(size)] for g in range(100)]
    train, held, _ = Sources([("f", TrainingFile([], [], groups, []))]).split(by_number, 0)
    for side in train, held:
        gaps = np.array([abs(int(a[1:-3]) - int(b[1:-3])) for a, b in side.pairs])
        assert ((gaps == 0) == side.labels).all()
        assert np.median(gaps[~side.labels]) <= 3
        assert 0.35 < side.labels.mean() < 0.6
    trained = {text for pair in train.pairs for text in pair}
    assert not any(set(pair) <= trained for pair in held.pairs)
    assert size == 2 or {group[0] for group in groups} <= trained


def test_matches_that_share_a_question_are_never_mined_as_non_matches():
    chains = [[f"g{g} w{w}", f"g{g} w{w + 1}"] for g in range(10) for w in range(5)]
    mined, _ = Wordings("f", chains).mine(by_number, [], 0)
    assert [a[:2] == b[:2] for a, b in mined.pairs] == mined.labels.tolist()
    with pytest.raises(InputError, match="one group"):
        Wordings("f", [["hub", f"w{n}"] for n in range(50)])


def test_a_near_miss_swaps_the_rarest_shared_word_for_a_strangers():
    texts = [
        *("how do i cancel my insurance", "can i cancel my insurance", "how do i cancel my order"),
        *("怎么办理信用卡", "信用卡如何办理", "怎么办理护照"),
    ]
    misses = NearMisses(texts)
    assert misses.rewrite(0, 1, 2) == "how do i cancel my order"
    assert misses.rewrite(4, 3, 5) == "护照如何办理"
    assert misses.rewrite(0, 3, 2) is None  # They share no word.
    assert misses.rewrite(0, 2, 2) is None  # The stranger has no word of its own.


def test_mining_adds_near_misses_that_are_not_known_wordings():
    groups = [[f"g{g:02} price", f"g{g:02} cost{g:02}"] for g in range(30)]
    wordings = Wordings("f", groups)
    mined, _ = wordings.mine(by_number, [], 0)
    made = [
        label
        for (_, b), label in zip(mined.pairs, mined.labels, strict=True)
        if b not in wordings.texts
    ]
    assert made == [False] * 30
