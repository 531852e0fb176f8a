"""Default decisions with the default model, and conflicts' weights that are learned from labels."""

from pathlib import Path

import numpy as np
import pytest

from qmkit import Index, Matcher
from qmkit.export.examples import Examples
from qmkit.export.pipeline import export
from support import ROOT, command, records, topic_pairs

NEAR_MISSES = ROOT / "tests/near_misses"
ORDERS = "Where is my order 48213977?", "Where is my order 48213978?"


def test_the_command_gets_every_pair_right_and_names_the_conflicts(default):
    rows = records(command("qm-score", NEAR_MISSES / "pairs.tsv", "--explain", "--format", "jsonl"))
    assert [row["match"] for row in rows] == [int(row["label"]) for row in rows]
    named = {row["kind"]: row["conflict"] for row in rows}
    assert (named["numbers"], named["direction"], named["harmless_order"]) == ("number", "role", "")


@pytest.mark.parametrize("name", ["enumerated.txt", "opposites.txt", "preamble.tsv"])
def test_dedup_keeps_near_misses_apart(default, name):
    rows = records(command("qm-dedup", NEAR_MISSES / name, "--format", "jsonl"))
    assert [row["group"] for row in rows] == list(range(1, len(rows) + 1))


def test_spelling_never_decides(default, cross):
    spellings = [
        ("How do I reset my VPN?", "宽带怎么续费?"),
        ("HOW DO I RESET MY VPN?", "寬帶怎麼續費？"),
        ("ｈｏｗ do i reset my ＶＰＮ？", "宽带怎麼续費?"),
    ]
    for matcher in default, Matcher.load(cross):
        for texts in zip(*spellings, strict=True):
            assert len(set(matcher.score([(text, "如何续费 VPN") for text in texts]))) == 1
            assert matcher.score([(text, texts[0]) for text in texts]).tolist() == [1, 1, 1]


def test_raw_is_the_models_own_output_on_the_text_as_given(default):
    pair = "WHERE IS MY REFUND", "where is my refund"
    Path("in.tsv").write_text("\n".join(map("\t".join, [("text_a", "text_b"), pair, ORDERS])))
    rows = records(command("qm-score", "in.tsv", "--raw", "--format", "jsonl"))
    raw = default.score([pair, ORDERS], raw=True)
    assert [row["raw"] for row in rows] == pytest.approx(raw, abs=2e-6)
    assert raw[0] < 0.9 < raw[1]
    assert [row["match"] for row in rows] == [1, 0]


def test_python_explains_without_gml(default):
    explanation = default.explain([ORDERS, ("How do I pay?", "How can I pay?"), ("", "a")])
    scores, known, shares = explanation
    assert explanation.conflicts == ["number", "", ""]
    assert (scores[0] < 0.5 < scores[1], known.any(), shares) == (True, False, {})


def test_search_does_not_answer_a_near_miss(default):
    faq = [f"What does error E10{n} mean?" for n in (1, 3)] + ["Where is my order?"]
    faq += ["How do I enable roaming?", "Turn off roaming"]
    index = Index.build(default, faq, threshold=0.5)
    assert not index.search("What does error E102 mean?")[0].match
    assert index.search("Where is my order 48213977?")[0][1:3] == (True, 2)
    assert index.search("How do I disable roaming?", 1)[0].row == 4


def with_order_numbers(matter):
    """Return labelled pairs, in some of which only an order's number differs."""
    pairs, labels = topic_pairs(200, 0)
    numbered = [(f"订单{1000 + n}退款吗", f"订单{2000 + n}退款吗") for n in range(40)]
    return pairs + numbered, np.append(labels, [not matter] * 40)


@pytest.mark.parametrize("matter", [True, False])
def test_labels_decide_whether_a_number_matters(matter):
    checkpoint, new = (
        str(ROOT / "tests/stored/checkpoint-1"),
        [("订单3344退款吗", "订单5566退款吗")],
    )
    pairs, labels = with_order_numbers(matter)
    export(checkpoint, Path("plain"))
    assert Matcher.load("plain").score(new)[0] < 0.25
    export(checkpoint, Path("calibrated"), labelled=Examples(pairs, labels))
    evidence = [(*pair, int(label)) for pair, label in zip(pairs, labels, strict=True)]
    for matcher in Matcher.load("calibrated"), Matcher.load("plain", evidence=evidence):
        explanation = matcher.explain(new)
        assert explanation.conflicts == ["number"]
        assert (explanation.scores[0] >= matcher.threshold) != matter
        assert matcher.conflict_weights["name"] <= 0.25  # These pairs say nothing of it.
