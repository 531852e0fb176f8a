"""What the report on a FAQ says. ``test_eval_report.py`` looks at the page."""

import json
import shutil
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

from qmkit import Index
from qmkit.evaluation import duplicates, faq, plots
from qmkit.evaluation.faq import FaqResults
from qmkit.evaluation.report import render_faq
from qmkit.evaluation.sample import WORST_KEPT
from qmkit.progress import no_progress
from qmkit.search.answers import Answers
from support import FAQ, ROOT, assert_refused, command

QUERIES = ROOT / "examples/queries.tsv"


@pytest.fixture(scope="module")
def shop(default):
    """An index, labelled queries, each one's hits by plain search, and the report's results."""
    index = Index.build(default, ROOT / "benchmarks/faqs/zh_dev_faq.tsv")
    lines = (ROOT / "benchmarks/faqs/zh_dev_queries.tsv").read_text("utf-8").splitlines()
    queries = [tuple(line.split("\t")[:2]) for line in lines[1:]]
    hits = index.search([query for query, _ in queries])
    return index, queries, hits, results_of(index, queries)


def results_of(index, queries):
    return FaqResults(index, index.trial(queries, None), 3)


def kind_of(label, hits):
    if hits[0].match:
        return "uncovered" if not label else None if hits[0].entry["id"] == label else "wrong"
    suggested = [hit.entry["id"] for hit in hits if hit.suggest]
    return None if not label else "suggested" if label in suggested else "missed"


def test_the_failures_are_those_of_plain_search_worst_first(shop):
    _, queries, hits, results = shop
    found = dict(zip(queries, hits, strict=True))

    def badness(query):
        own = [hit.score for hit in found[query] if hit.entry["id"] == query[1]]
        return own[0] if own and not found[query][0].match else -found[query][0].score

    for kind, listing in results.failures().items():
        failed = sorted((q for q in queries if kind_of(q[1], found[q]) == kind), key=badness)
        assert listing.total == len(failed) > 0
        assert listing.rest == len(failed[WORST_KEPT:])
        for case, query in zip(listing.shown, failed[:WORST_KEPT], strict=True):
            first, ids = found[query][0], [hit.entry["id"] for hit in found[query]]
            assert (case.query, case.expected.name if case.expected else "") == query
            assert case.found == (first.entry["id"], first.question, first.answer)
            assert case.score == pytest.approx(first.score, abs=1e-4)
            assert case.rank == (ids.index(query[1]) + 1 if query[1] in ids else None)


def test_confusions_count_the_first_hits_that_are_shown(shop):
    _, queries, hits, results = shop
    counts = Counter(
        (label, first.entry["id"])
        for (_, label), (first, *_) in zip(queries, hits, strict=True)
        if label and label != first.entry["id"] and (first.match or first.suggest)
    )
    both = Counter(map(frozenset, counts.elements()))
    shown, total, rest = results.confusions()
    assert total == len(both) == len(shown) + rest
    assert [sum(each.counts) for each in shown] == [n for _, n in both.most_common(WORST_KEPT)]
    for (first, second), directions, example in shown:
        assert directions == (counts[first.name, second.name], counts[second.name, first.name])
        assert directions[0] >= directions[1]
        assert (example.expected.name, example.found.name) == (first.name, second.name)


def test_each_threshold_keeps_its_limit_and_lies_on_the_curve(shop):
    _, queries, hits, results = shop
    covered = [(label, own[0]) for (_, label), own in zip(queries, hits, strict=True) if label]
    false, recall = np.transpose(results.curves()["false_answers"])
    choices = list(results.choices())
    assert [each.threshold for each in choices] == sorted({c.threshold for c in choices})[::-1]
    for share, _, threshold, figures in choices:
        right = [hit.entry["id"] == label and hit.score >= threshold for label, hit in covered]
        assert figures["recall"].value == pytest.approx(np.mean(right))
        assert figures["false_answers"].value <= share
        near = abs(false - figures["false_answers"].value) < 0.01
        assert abs(recall[near] - np.mean(right)).min() < 0.01


def test_a_curve_counts_equal_scores_together_and_stays_small():
    wrong, right = np.array([0.2, 0.5]), np.array([-1, 0.1, 0.5, 0.9])
    assert plots.trade_off(wrong, right) == [(0, 0), (0, 0.25), (0.5, 0.5), (1, 0.5), (1, 0.75)]
    assert len(plots.trade_off(*np.random.default_rng(0).random((2, 10_000)))) <= 501


def test_a_repeated_query_is_shown_once_and_counted_each_time(default, monkeypatch):
    monkeypatch.setattr(faq, "WORST_KEPT", 1)
    queries = [("I forgot my password", "track")] * 3 + [("还剩多少话费", "move")] * 2
    [case], total, rest = results_of(Index.build(default, FAQ), queries).failures()["wrong"]
    assert (case.times, total, rest) == (3, 5, 2)
    assert (case.expected.question, case.found.name) == ("How can I track my package?", "password")


def test_duplicates_mean_the_same_and_have_different_answers(default, monkeypatch):
    monkeypatch.setattr(duplicates, "_AT_ONCE", 4)
    entries = [
        ("What does error E101 mean?", "The card was declined."),
        ("What does error E102 mean?", "The bank did not reply."),
        ("How do I cancel my order?", "Under Orders."),
        ("How can I cancel my order?", "Call us."),
        ("How do I cancel an order?", "Call us."),
        ("怎么申请退款？", "在订单里申请。"),
        ("如何申请退款", "请联系客服。"),
        ("Do you sell gift cards?", "Yes."),
        ("do you sell GIFT cards", "No."),
        ("Where is my parcel?", "See the tracking page."),
        ("Where is my parcel now?", "See the tracking page."),
        ("Vouchers", "Where is my parcel?"),  # An answer's text is no wording.
    ]
    results = results_of(Index.build(default, entries, threshold=0.5), [("hello", None)])
    shown, total, _ = results.duplicates(no_progress)
    assert total == 3 and (shown[0][0].answer, shown[0][1].answer, shown[0][2]) == (
        "Yes.",
        "No.",
        1,
    )
    assert {(a.answer, b.answer) for a, b, _ in shown[1:]} == {
        ("Under Orders.", "Call us."),
        ("在订单里申请。", "请联系客服。"),
    }


def test_copies_of_one_question_are_all_found_and_not_paired_every_way(default):
    entries = [("Do you sell gift cards?", str(at)) for at in range(100)]
    found = duplicates.find_duplicates(Index.build(default, entries, threshold=0.5).answers)
    assert found == [(0, at, 1) for at in range(1, 100)]


def test_the_report_searches_no_query_again(shop, monkeypatch):
    monkeypatch.delattr(Answers, "best")
    assert len(render_faq(shop[-1], source="queries", faq="faq", model="model")) < 100_000


def test_an_entry_with_no_question_or_named_by_its_question_is_shown(default):
    entries = [
        {"id": "gift", "question": "Do you sell gift cards?", "answer": "Yes."},
        {"id": "blank", "question": "", "answer": "No."},
        {"id": "open", "question": "When do you open?", "answer": "At nine."},
    ]
    index = Index.build(default, entries, threshold=0.5)
    for label, expected in (
        ("blank", ("blank", "")),
        ("When do you open?", ("open", "When do you open?")),
    ):
        [case] = results_of(index, [("Do you sell gift cards?", label)]).failures()["wrong"].shown
        assert case.expected[:2] == expected and case.found.name == "gift"


@pytest.mark.parametrize(
    ("report", "words"), [("faq.tsv", "is the input"), ("no/report.html", "cannot write")]
)
def test_a_bad_place_is_refused_before_a_model_is_loaded(report, words):
    shutil.copy(FAQ, "faq.tsv")
    result = command("qm-eval", QUERIES, "--faq", "faq.tsv", "--report", report, "-m", "absent")
    assert_refused(result, 2, words)
    assert Path("faq.tsv").read_bytes() == FAQ.read_bytes()


def test_a_failure_keeps_the_old_report_and_a_full_disk_does_not_cost_the_figures(small):
    Path("report.html").write_text("earlier")
    Path("unknown.tsv").write_text("query\tid\nrefund?\tnowhere\n")
    options = "--faq", FAQ, "-m", small, "--json", "--report"
    assert_refused(command("qm-eval", "unknown.tsv", *options, "report.html"), 2, "nowhere")
    assert Path("report.html").read_text() == "earlier"
    result = command("qm-eval", QUERIES, *options, "/dev/full")
    assert_refused(result, 1, "No space")
    assert json.loads(result.stdout)["queries"] == 6
