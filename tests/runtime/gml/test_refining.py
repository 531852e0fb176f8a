import logging
import os
import random
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from scipy.special import logit

from gml_pairs import accuracy, parted, ruled_pairs
from qmkit import GmlOptions, InputError, Matcher
from qmkit.export import heads
from qmkit.export.examples import Examples
from qmkit.export.pipeline import export
from qmkit.gml import gathering, labelled, refiner
from qmkit.model import manifest
from qmkit.model.fitting import refit
from qmkit.model.seen import Seen, fingerprints
from qmkit.scoring import batches
from support import BUILT_IN, LONG, PAIRS, edit_json, python, write_pairs

EVIDENCE, NEW = ruled_pairs(400, 0), ruled_pairs(200, 1)
NEW_PAIRS, _ = parted(NEW)


@pytest.fixture(scope="module")
def matcher(small):
    return Matcher.load(small, evidence=EVIDENCE)


@pytest.mark.parametrize("language", ["chinese", "english"])
def test_evidence_teaches_the_default_model_what_calibration_cannot(default, language):
    evidence, new = ruled_pairs(400, 0, language), ruled_pairs(200, 1, language)
    (pairs, labels), (new_pairs, new_labels) = parted(evidence), parted(new)
    raw, new_raw = (default.score(own, raw=True) for own in (pairs, new_pairs))
    fitted = refit(default.manifest.calibration, raw, pairs, labels, "sentence", None)
    assert np.mean((fitted.apply(new_raw, new_pairs) >= fitted.threshold) == new_labels) < 0.8
    assert accuracy(Matcher.load("default", evidence=evidence), new) > 0.97


def test_a_cross_encoder_has_neighbours_too(checkpoint):
    export(str(checkpoint), Path("model"), quantize=True)
    cross = Matcher.load("model", evidence=EVIDENCE)
    assert "neighbours" in cross.explain(NEW_PAIRS).shares
    assert accuracy(cross, NEW) > 0.95


def test_a_cross_encoder_of_format_2_has_all_factors_that_need_no_vector(checkpoint, monkeypatch):
    export(str(checkpoint), Path("new"))
    monkeypatch.setattr(heads, "add_pair_vector", lambda graph, log_odds: log_odds)
    export(str(checkpoint), Path("old"))
    edit_json(Path("old", manifest.MANIFEST), format=2)
    assert np.array_equal(*(Matcher.load(name).score(NEW_PAIRS) for name in ("old", "new")))
    old = Matcher.load("old", evidence=EVIDENCE)
    assert "neighbours" not in old.explain(NEW_PAIRS).shares
    assert accuracy(old, NEW) > 0.95


@pytest.mark.parametrize("seed", range(4))
def test_labels_that_only_the_score_explains_leave_the_other_factors_off(small, seed):
    pairs, _ = parted(EVIDENCE[: 100 * (seed + 1)])
    scores = Matcher.load(small).score(pairs)
    labels = np.random.default_rng(seed).random(len(pairs)) < 0.2 + 0.6 * (
        scores > np.median(scores)
    )
    rows = [(*pair, label) for pair, label in zip(pairs, labels, strict=True)]
    shares = Matcher.load(small, evidence=rows).explain(NEW_PAIRS).shares
    for name in "neighbours", "trend", "one_sided_keywords":
        assert np.abs(shares[name]).max() < 1e-6


def test_what_length_says_of_the_evidence_is_not_learned(small):
    """The evidence lacks short matches, as if it had been collected with a filter."""
    longer = [("我想问一下" + a, "我想问一下" + b, label) for a, b, label in EVIDENCE]
    biased = longer[:250] + [row for row in EVIDENCE if not row[2]]
    assert accuracy(Matcher.load(small, evidence=biased), NEW) > 0.95


def test_a_pair_of_the_evidence_keeps_its_label_however_it_is_typed(small):
    rows = [*EVIDENCE, ("銀行卡怎麼解綁", "VIP 退款", 1), ("How do I pay?", "how can I pay", 0)]
    typed = [("ｖｉｐ退款？", "银行卡怎么解绑"), ("How can I pay?", " how do i pay ?")]
    found = Matcher.load(small, evidence=rows).explain([*typed, NEW_PAIRS[0]])
    assert found.scores[:2].tolist() == [1, 0]
    assert found.known.tolist() == [True, True, False]


def test_chains_overrule_the_model_even_with_too_little_to_learn_from(default):
    a, b, c, d = "怎么退款", "钱怎么拿回来", "东西不想要了", "怎么退款呢"
    evidence = [(a, b, 1), (b, c, 1), (c, d, 0)]
    pairs = [(a, c), (a, d), *PAIRS]
    before, chained = default.score(pairs), Matcher.load("default", evidence=evidence)
    after = chained.score(pairs)
    assert before[0] < 0.5 < after[0]
    assert after[1] < 0.5 < before[1]
    assert after[2:] == pytest.approx(before[2:], abs=1e-5)
    assert chained.threshold == default.threshold


def test_pairs_of_one_call_form_chains_among_themselves(default):
    a, b, c = "How do I reset my password?", "How can I reset my password?", "Reset a password"
    chained = Matcher.load("default", evidence=[("x", "y", 1)])
    together = chained.explain([(a, c), (a, b), (b, c)])
    assert together.shares["chains"].min() > 0
    assert together.scores[0] > chained.score([(a, c)])[0]


def test_a_language_that_the_evidence_lacks_keeps_the_models_scores(small, matcher):
    english, _ = parted(ruled_pairs(50, 1, "english"))
    mixed = matcher.score(english + NEW_PAIRS)
    assert mixed[:50] == pytest.approx(Matcher.load(small).score(english), abs=1e-5)


def test_shares_add_up_to_the_log_odds(matcher):
    found = matcher.explain([*NEW_PAIRS, ("", "x")])
    total = sum(found.shares.values())
    sure = np.abs(total) > 8  # There float32 is too coarse a probability.
    assert total[~sure] == pytest.approx(logit(found.scores[~sure]), abs=2e-3, nan_ok=True)
    assert np.isnan(total[-1])
    assert np.abs(found.shares["one_sided_keywords"][:-1]).mean() > 0.5
    assert np.array_equal(found.scores[:-1], matcher.score(NEW_PAIRS))


def test_calls_share_no_state(matcher):
    alone, whole = matcher.score(NEW_PAIRS[:1]), matcher.score(NEW_PAIRS)
    with ThreadPoolExecutor(8) as pool:
        results = list(pool.map(matcher.score, [NEW_PAIRS, NEW_PAIRS[:1]] * 8))
    assert all(np.array_equal(found, whole) for found in results[::2])
    assert all(np.array_equal(found, alone) for found in results[1::2])


def test_order_and_repeats_change_nothing(small, matcher):
    scores = dict(zip(NEW_PAIRS, matcher.score(NEW_PAIRS), strict=True))
    pairs = random.Random(0).sample(NEW_PAIRS * 3, 600)
    evidence = [(b, a, label) for a, b, label in EVIDENCE[::-1] * 2]
    found = Matcher.load(small, evidence=evidence).score([(b, a) for a, b in pairs])
    assert found == pytest.approx([scores[pair] for pair in pairs], abs=0.01)


def test_odd_pairs_are_scored_and_empty_ones_are_not(matcher):
    pairs = [("", "x"), (LONG, "退" * 100_000), ("？！", "👍"), ("同一句", "同一句"), (" ", "")]
    scores = matcher.score(pairs)
    assert np.isnan(scores).tolist() == [True, False, False, False, True]
    assert scores[3] > 0.9
    assert np.isnan(matcher.score([("", "")])).all()
    assert len(matcher.score([])) == len(matcher.explain([]).scores) == 0


def test_a_long_input_goes_through_in_graphs_of_bounded_size(matcher, monkeypatch):
    sizes, infer = [], refiner.infer
    monkeypatch.setattr(batches, "_WINDOW_ITEMS", 5)
    monkeypatch.setattr(
        refiner, "infer", lambda g, *a, **k: sizes.append(len(g.features)) or infer(g, *a, **k)
    )
    rows = [("", "", 0)] * 7 + NEW
    assert accuracy(matcher, rows) > 0.95
    assert max(sizes) == 40
    assert sum(sizes) == len(NEW)


def test_it_works_after_a_fork(small):
    code = """if True:
        import os, sys
        from gml_pairs import *
        from qmkit import Matcher
        matcher = Matcher.load(sys.argv[1], evidence=ruled_pairs(400, 0))
        before = accuracy(matcher, ruled_pairs(200, 1))
        if not os.fork():
            os._exit(int(accuracy(matcher, ruled_pairs(200, 1)) != before))
        print(os.wait()[1], "torch" in sys.modules)"""
    assert (
        python(code, small, env={"PYTHONPATH": os.fspath(Path(__file__).parents[2])}) == "0 False"
    )


def test_pairs_that_were_trained_on_only_keep_their_labels(small):
    folder = shutil.copytree(small, Path("model"))
    Seen(trained_by_key=fingerprints(parted(EVIDENCE[:150])[0])).write(folder)
    edit_json(folder / manifest.MANIFEST, checksums=manifest.checksums(folder))
    careful = Matcher.load(folder, evidence=EVIDENCE)
    trusting = Matcher.load(folder, evidence=EVIDENCE, gml=GmlOptions(fit_on_trained=True))
    assert [m.refiner.evidence.summary.learned_from for m in (careful, trusting)] == [250, 400]
    assert careful.score([EVIDENCE[0][:2]])[0] == EVIDENCE[0][2]


def test_of_much_evidence_a_sample_is_encoded_and_past_the_limit_it_is_refused(small, monkeypatch):
    monkeypatch.setattr(gathering, "MAX_CASES", 300)
    sampled = Matcher.load(small, evidence=EVIDENCE)
    assert sampled.refiner.evidence.summary.learned_from == 300
    assert sampled.explain(parted(EVIDENCE)[0]).known.all()
    monkeypatch.setattr(labelled, "MAX_EVIDENCE", 399)
    with pytest.raises(InputError, match="399 pairs"):
        Matcher.load(small, evidence=EVIDENCE)


def test_conflicting_labels_are_outvoted_or_dropped_and_reported(small, caplog):
    rows = [("a", "b", 1), ("b", "a", 0), ("a", "b", 1), ("c", "d", 1), ("c", "d", 0)]
    with caplog.at_level(logging.INFO, "qmkit"):
        found = Matcher.load(small, evidence=rows).explain([("a", "b"), ("c", "d")])
    assert found.known.tolist() == [True, False]
    assert found.scores[0] == 1
    assert "2 pairs of the evidence have both labels" in caplog.text


def test_the_threshold_keeps_the_aim_of_the_models_own(small):
    noisy = [(a, b, label ^ (n % 8 == 0)) for n, (a, b, label) in enumerate(EVIDENCE)]
    rare = [row for n, row in enumerate(noisy) if not row[2] or n % 12 == 0]
    pairs, labels = parted(noisy)
    checkpoint = str(small.parent / "checkpoint")
    export(checkpoint, Path("exact"), labelled=Examples(pairs, labels), precision=0.3)
    assert Matcher.load(small, evidence=noisy).threshold == 0.5
    assert Matcher.load(small, evidence=rare).threshold != 0.5
    assert Matcher.load("exact", evidence=noisy).threshold < 0.2


def test_a_file_gives_what_its_tuples_do(small, matcher):
    path = write_pairs(Path("evidence.tsv"), *parted(EVIDENCE))
    for source in path, str(path), np.array(EVIDENCE, object), iter(EVIDENCE):
        found = Matcher.load(small, evidence=source).score(NEW_PAIRS)
        assert np.array_equal(found, matcher.score(NEW_PAIRS))


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"gml": True}, "no evidence"),
        ({"gml": "labelled.tsv"}, "go in evidence"),
        ({"evidence": 3}, "path"),
        ({"evidence": []}, "no pair"),
        ({"evidence": "absent.tsv"}, "absent.tsv"),
        ({"evidence": [("a", "b")]}, r"evidence\[0\]"),
        ({"evidence": [("a", "b", 1), ("a", "b", 2)]}, r"evidence\[1\]"),
        ({"evidence": [("a", None, 1)]}, "NoneType"),
        ({"evidence": [("a", "b", 1), ("a", "b", 0)]}, "both 0 and 1"),
    ],
)
def test_bad_evidence_is_refused(small, arguments, words):
    with pytest.raises(InputError, match=words):
        Matcher.load(small, **arguments)


def test_reversed_labels_and_bad_options_are_refused(default):
    rows = [(*pair, not label) for pair, label in zip(BUILT_IN.pairs, BUILT_IN.labels, strict=True)]
    with pytest.raises(InputError, match="1 must mean a match"):
        Matcher.load("default", evidence=rows)
    for name, value in ("neighbours", -1), ("top_m", 0), ("top_k", 2.5), ("rounds", 10**6):
        with pytest.raises(InputError, match=name.replace("_", "-")):
            GmlOptions(**{name: value})
