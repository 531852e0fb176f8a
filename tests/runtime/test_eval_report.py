import json
import os
from pathlib import Path

import numpy as np
import pytest

from qmkit import Index, Matcher
from qmkit.evaluation.faq import FaqResults
from qmkit.evaluation.report import render, render_faq
from qmkit.evaluation.results import judge
from qmkit.evaluation.sample import WORST_KEPT, Case, Counts, Sample
from support import BUILT_IN, FAQ, command, write_pairs

MARKUP = '</p><script>document.title = "ran"</script><img src="missing.png"> &amp; {{ 7 * 7 }}'
# Where each shape is drawn: the left, bottom, right and top, as shares of its plot's area.
BOXES = """shapes => shapes.map(shape => {
    const box = shape.getBoundingClientRect();
    const area = shape.closest(".plot > svg").getBoundingClientRect();
    const x = at => (at - area.left) / area.width, y = at => (area.bottom - at) / area.height;
    return [x(box.left), y(box.bottom), x(box.right), y(box.top)];
})"""


@pytest.fixture
def show(browser):
    """Open report.html, and require that it fetches nothing and logs no error."""
    page = browser.new_page(offline=True)
    address, requests, errors = Path("report.html").resolve().as_uri(), [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("console", lambda message: errors.append(message.text))
    page.on("pageerror", lambda error: errors.append(error))

    def opened(width=1280):
        page.set_viewport_size({"width": width, "height": 800})
        page.goto(address)
        return page

    yield opened
    page.close()
    assert set(requests) == {address}
    assert errors == []


def write_report(scores, labels, threshold=0.5, precision=None, others=(), matches=()):
    arrays = np.array(scores, np.float32), np.array(labels, np.bool_)
    results = judge(Sample(*arrays, others, matches, Counts(), []), threshold, precision)
    Path("report.html").write_text(render(results, source="pairs.tsv", model="model"), "utf-8")


def boxes(page, selector):
    return np.array(page.locator(selector).evaluate_all(BOXES))


def centres(page, selector):
    return boxes(page, selector).reshape(-1, 2, 2).mean(axis=1)


def texts(page, selector):
    return page.locator(selector).all_text_contents()


def test_the_commands_report_has_its_figures_and_worst_errors(show, small):
    pairs, labels = BUILT_IN.pairs, BUILT_IN.labels
    path = write_pairs(Path("客服.tsv"), pairs, labels)
    scores = Matcher.load(small, threads=1).score(pairs)
    threshold = float(np.median(scores))
    options = "--threshold", threshold, "--precision", 0.5, "--report", "report.html"
    result = command("qm-eval", path, "-m", small, "--threads", 1, "--json", *options)
    found = json.loads(result.stdout)
    page = show()
    assert page.title() == "Evaluation of 客服.tsv"
    for section, figures in ("#figures", found), ("#target", found["at_precision"]):
        for name, (low, high) in figures["intervals"].items():
            expected = [f"{figures[name]:.4f}", f"{low:.4f} to {high:.4f}"]
            assert texts(page, f"{section} .{name} dd") == expected
    assert "chosen on these pairs" in page.inner_text("#notes")
    ranked = sorted(zip(scores.tolist(), pairs, labels, strict=True))
    errors = {
        "#false-matches": [pair for s, pair, label in ranked[::-1] if s >= threshold and not label],
        "#missed-matches": [pair for s, pair, label in ranked if s < threshold and label],
    }
    for section, wrong in errors.items():
        assert len(wrong) > WORST_KEPT
        assert texts(page, f"{section} .count") == [str(len(wrong))]
        assert texts(page, f"{section} .question") == [q for p in wrong[:WORST_KEPT] for q in p]


@pytest.mark.parametrize("width", [360, 1280])
def test_the_plots_draw_the_data(show, width):
    scores = [0.02, 0.02, 0.02, 0.62, 0.42, 0.62, 0.92, 0.92]
    write_report(scores, [0, 0, 0, 0, 1, 1, 1, 1], precision=1)
    page = show(width)
    top = float(texts(page, "#histogram text[text-anchor=end]")[-1])
    for label, expected in {
        "other": {0: 3 / 4, 12: 1 / 4},
        "match": {8: 1 / 4, 12: 1 / 4, 18: 2 / 4},
    }.items():
        left, bottom, right, height = boxes(page, f"#histogram rect.{label}").T
        assert np.floor(20 * left).tolist() == np.floor(20 * right).tolist() == list(expected)
        assert (right - left > 0.01).all()
        np.testing.assert_allclose(bottom, 0, atol=0.01)
        np.testing.assert_allclose(height * top, list(expected.values()), atol=0.01)
    for selector, expected in {
        "#histogram line.in-use": [(0.5, 0.5)],
        "#histogram line.wanted": [(0.77, 0.5)],
        "#precision-recall circle.in-use": [(0.75, 0.75)],
        "#precision-recall circle.wanted": [(0.5, 1)],
        "#calibration circle": [(0.02, 0), (0.42, 1), (0.62, 0.5), (0.92, 1)],
    }.items():
        np.testing.assert_allclose(centres(page, selector), expected, atol=0.01, err_msg=selector)
    np.testing.assert_allclose(boxes(page, "#precision-recall path"), [[0, 0.5, 1, 1]], atol=0.01)


def test_a_users_text_stays_text_and_within_the_page(show, small):
    pairs = [(MARKUP, "怎么\u202e退款\x1b[2J"), ("x" * 90_000, "a" + "\u0301" * 200)]
    path = write_pairs(Path(os.fsdecode(b"<b>\xff.tsv")), pairs, [0, 0])
    result = command("qm-eval", path, "-m", small, "--threshold", 0, "--report", "report.html")
    assert result.returncode == 0, result.stderr
    page = show(320)
    assert set(texts(page, ".question")) == {
        MARKUP,
        "怎么\\u202e退款\\u001b[2J",
        "x" * 300 + "…",
        pairs[1][1],
    }
    assert page.title() == page.inner_text("h1") == "Evaluation of <b>\\udcff.tsv"
    assert page.locator("script, img, b").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth") == 320
    assert Path("report.html").stat().st_size < 30_000


def test_a_score_on_the_threshold_is_a_match_and_chinese_is_marked_as_such(show):
    score = float(np.float32(0.7))  # A little under 0.7.
    cases = [Case(score, ("怎么退款", "如何退货"))], [Case(score, ("refund?", "money back?"))]
    write_report([score, score], [0, 1], 0.7, None, *cases)
    page = show()
    assert texts(page, "#false-matches .question:lang(zh)") == ["怎么退款", "如何退货"]
    assert "None at this threshold" in page.inner_text("#missed-matches")


@pytest.mark.parametrize(
    ("label", "undefined", "words"),
    [
        (0, ["Precision", "Recall", "F1", "AUC"], "No threshold reaches a precision of 0.9"),
        (1, ["Precision", "AUC"], "which gains 1.0000 of recall"),
    ],
)
def test_one_pair_still_makes_a_page(show, label, undefined, words):
    write_report([0], [label], precision=0.9)
    page = show()
    assert texts(page, "#figures .card:has(.undefined) dt") == undefined
    assert page.locator("#precision-recall path").count() == label
    assert page.locator("#histogram rect").count() == 1
    assert words in page.inner_text("#target")


def test_the_usual_precisions_need_no_flag(show):
    # From the top: 60 matches, 5 others, 20 matches, and then only others.
    labels = np.repeat([1, 0, 1, 0], [60, 5, 20, 115])
    scores = np.linspace(1, 0, len(labels), dtype=np.float32)
    write_report(scores, labels)
    page = show()
    assert texts(page, "#thresholds tbody th") == [f"{p}% precision" for p in (90, 95, 99)]
    flags = [text.split() for text in texts(page, "#thresholds code")]
    accepted = [(flag, (scores >= float(value)).sum()) for flag, value in flags]
    assert accepted == [("--threshold", count) for count in (85, 60, 60)]
    assert texts(page, "#thresholds .recall .share") == ["1.0000", "0.7500", "0.7500"]
    assert texts(page, "#thresholds tr:has(.caution) th") == ["95% precision", "99% precision"]
    write_report([0.9, 0.8], [0, 1])
    assert show().inner_text("#thresholds").count("Not reached: the best precision is 0.5") == 3


def write_faq_report(matcher, entries, queries):
    index = Index.build(matcher, entries, threshold=0.99)
    results = FaqResults(index, index.trial(queries, None), 3)
    page = render_faq(results, source="queries.tsv", faq="faq.tsv", model="model")
    Path("report.html").write_text(page, "utf-8")


def test_the_commands_report_on_a_faq_says_what_to_change(show, default):
    faq = FAQ.read_text("utf-8") + "again\tI forgot my password\t\tCall us.\n"
    Path("faq.tsv").write_text(faq, "utf-8")
    # An entry's own wording scores 1 and nothing else does, so no row depends on the model.
    rows = [("还剩多少话费", "move")] * 2 + [("如何开具电子发票？", "invoice")] * 20
    rows += [("Where is my parcel right now?", ""), ("How do I track my package?", "track")]
    rows += [(f"Who won the cup in {year}?", "refund") for year in range(1990, 2013)]
    lines = ["query\tid", *map("\t".join, rows)]
    Path("queries.tsv").write_text("\n".join(lines), "utf-8")
    options = "--faq", "faq.tsv", "--threshold", 1, "--json", "--report", "report.html"
    found = json.loads(command("qm-eval", "queries.tsv", *options, check=True).stdout)
    page = show()
    for name, (low, high) in found["intervals"].items():
        expected = [f"{found[name]:.4f}", f"{low:.4f} to {high:.4f}"]
        assert texts(page, f"#figures .{name} dd") == expected
    assert texts(page, "h2 .count") == ["2", "1", "1", "23", "1", "1"]
    assert texts(page, "#wrong :is(.score, .query:lang(zh), .times, .name)") == [
        "1.0000",
        "还剩多少话费",
        "asked 2 times",
        "move",
        "balance",
    ]
    assert page.inner_text("#uncovered .expected") == "No answer"
    assert texts(page, "#suggested .name") == ["track"]
    assert len(texts(page, "#missed li")) == WORST_KEPT
    assert texts(page, ".rest") == ["And 3 more."]
    assert texts(page, "#confused :is(.name, .query)") == ["move", "balance", "还剩多少话费"]
    assert page.inner_text("#confused .directions") == "2 for the first found the second"
    assert texts(page, "#duplicates .name") == ["password", "again"]
    assert page.locator("section:not(:has(.advice))").count() == 0
    assert ["Too few queries" in row for row in texts(page, ".choice")] == [True] * 2 + [False] * 3
    assert page.inner_text("#in-use code") == "--threshold 1"
    dots = [(found[name], found["recall"]) for name in ("false_answers", "uncovered_answered")]
    np.testing.assert_allclose(centres(page, "#recall circle"), dots, atol=0.01)
    np.testing.assert_allclose(boxes(page, "#recall path")[:, 3], found["first_hit"], atol=0.01)


def test_a_faqs_text_stays_text_and_within_the_page(show, default):
    long, unruly = "x" * 5000, "怎么\u202e退款\x1b[2J"
    entries = [
        {MARKUP: MARKUP, "question": MARKUP, "answer": MARKUP + "!"},
        {MARKUP: long, "question": MARKUP, "answer": long},
        {MARKUP: "<b>", "question": unruly, "answer": "<b>"},
    ]
    write_faq_report(default, entries, [(unruly, MARKUP), (MARKUP, "<b>"), (long, long)])
    page = show(320)
    assert set(texts(page, "#wrong .query")) == {MARKUP, "怎么\\u202e退款\\u001b[2J"}
    assert texts(page, "#duplicates .answer") == [MARKUP + "!", "x" * 120 + "…"]
    assert page.locator("script, img, b").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth") == 320
    assert Path("report.html").stat().st_size < 30_000


def test_one_entry_and_one_uncovered_query_still_make_a_page(show, default):
    write_faq_report(default, ["Do you sell gift cards?"], [("hello", None)])
    page = show()
    assert texts(page, "h2 .count") == ["0"] * 6
    assert "no curve" in page.inner_text("#recall")


@pytest.mark.parametrize("kind", ["pairs", "faq"])
def test_a_report_fits_any_screen_and_works_by_keyboard(show, default, kind):
    if kind == "pairs":
        write_report([0.9, 0.7, 0.2], [1, 0, 1], precision=0.9)
    else:
        queries = [("还剩多少话费", "move"), ("How do I track it?", "track"), ("hello", None)]
        write_faq_report(default, FAQ, queries * 20)
    page = show()
    for width in 1000, 768, 320:
        page.set_viewport_size({"width": width, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth") == width
        parts = page.locator(".card, td")
        assert not parts.evaluate_all("all => all.some(e => e.scrollWidth > e.clientWidth)")
    title = page.locator("td.recall").first.evaluate("e => getComputedStyle(e, '::before').content")
    assert title in ('"Recall"', '"Answered rightly"')
    links = page.locator("nav a").all()
    assert len(links) >= 4
    page.keyboard.press("Tab")
    for link in links:
        assert (
            link.evaluate("e => e.matches(':focus') && getComputedStyle(e).outlineWidth") == "2px"
        )
        page.keyboard.press("Enter")
        target = page.locator(link.get_attribute("href"))
        assert target.evaluate("e => e.matches(':target')")
        assert -1 <= target.bounding_box()["y"] < 800
        link.focus()
        page.keyboard.press("Tab")
