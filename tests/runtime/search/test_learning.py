"""What an index learns from a FAQ and from labelled queries, and its three outcomes."""

import pickle
import random
from pathlib import Path

import numpy as np
import pytest

from qmkit import Hit, Index, InputError, Matcher
from qmkit.scoring.nearest import unit
from qmkit.search._ridge import NEIGHBOURS
from qmkit.search.filters import Cache
from qmkit.search.threshold import from_wordings
from support import ROOT

SETS = ROOT / "benchmarks/faqs"


def table(name):
    return [line.split("\t") for line in (SETS / name).read_text("utf-8").splitlines()[1:]]


def entries(language):
    return [
        {"id": key, "question": text, "answer": answer}
        for key, question, variants, answer in table(f"{language}_dev_faq.tsv")
        for text in filter(None, [question, *variants.split("||")])
    ]


def queries(language, *kinds):
    rows = table(f"{language}_dev_queries.tsv")
    return [(text, key) for text, key, kind in rows if kind in kinds or not kinds]


@pytest.fixture(scope="module", params=["zh", "en"])
def language(request):
    return request.param


@pytest.fixture(scope="module")
def shop(default, language):
    return Index.build(default, entries(language))


@pytest.fixture(scope="module")
def tiny_model(small):
    return Matcher.load(small)


def test_rewordings_are_answered_and_other_topics_get_nothing(shop, language):
    figures = shop.evaluate(queries(language))
    assert figures["first_hit"] > 0.63 and figures["recall_with_suggestions"] > 0.6
    assert figures["wrong_answers"] < 0.05 and figures["uncovered_answered"] < 0.1
    assert shop.evaluate(queries(language, "plain"))["recall"] > 0.6
    found = shop.search([text for text, _ in queries(language, "off")])
    assert not any(hits[0].match for hits in found)
    assert np.mean([hits[0].suggest for hits in found]) < 0.15


def test_a_hit_is_one_of_three_kinds_and_unpacks_to_six(shop, language):
    found = shop.search([text for text, _ in queries(language)])
    assert {(hits[0].match, hits[0].suggest) for hits in found} == {(1, 0), (0, 1), (0, 0)}
    for hits in found:
        kinds = [2 * hit.match + hit.suggest for hit in hits]
        assert kinds == sorted(kinds, reverse=True)
        assert all(hit.question in shop.faq.wordings for hit in hits)
    hit = next(hits[0] for hits in found if hits[0].suggest)
    score, match, row, question, answer, entry = hit
    assert hit == Hit(score, match, row, question, answer, entry) and isinstance(hit, Hit)
    assert pickle.loads(pickle.dumps(hit)).suggest and hit._replace(row=0).suggest


def test_every_wording_finds_its_entry_and_a_score_does_not_depend_on_top_k(shop, language):
    for hits, entry in zip(shop.search(shop.faq.wordings, 1), entries(language), strict=True):
        assert (hits[0].score, hits[0].answer) == (1, entry["answer"])
    asked = [text for text, _ in queries(language)[:40]]
    for few, many in zip(shop.search(asked, 1), shop.search(asked, 40), strict=True):
        assert few == many[:1] and len({hit.answer for hit in many}) == 40


def test_more_wordings_raise_recall(default, shop, language):
    added, asked = queries(language)[::2], queries(language)[1::2]
    answers = {entry["id"]: entry["answer"] for entry in entries(language)}
    more = [{"id": key, "question": text, "answer": answers[key]} for text, key in added if key]
    grown = Index.build(default, entries(language) + more, reuse=shop)
    assert grown.evaluate(asked)["recall"] > shop.evaluate(asked)["recall"]


def test_labelled_queries_teach_the_ranking_but_are_never_shown(default, shop, language):
    known, asked = queries(language)[::2], queries(language)[1::2]
    taught = shop.calibrated(known)
    figures = taught.evaluate(asked)
    level = taught.with_threshold(shop.threshold)
    assert level.evaluate(asked)["recall"] > shop.evaluate(asked)["recall"]
    assert figures["uncovered_answered"] <= 0.05
    covered = [(text, key) for text, key in known if key]
    found = taught.search([text for text, _ in covered])
    assert all(hit.question in shop.faq.wordings for hits in found for hit in hits)
    recalled = np.mean(
        [h[0].entry["id"] == key for h, (_, key) in zip(found, covered, strict=True)]
    )
    assert recalled > 0.97 > 0.9 > taught.evaluate(covered)["first_hit"]  # Each is left out.
    taught.save("taught.qmi")
    assert Index.load(default, "taught.qmi").evaluate(asked) == figures
    shorter = Index.build(default, entries(language)[:100], reuse=taught)
    assert "labelled queries name no entry" in " ".join(shorter.notes)
    edited = Index.build(default, entries(language)[::-1], reuse=taught)
    assert edited.fitted == taught.fitted
    assert edited.evaluate(asked)["first_hit"] == pytest.approx(figures["first_hit"], abs=0.01)


def test_entries_that_mean_the_same_leave_the_threshold_alone(default, shop, language):
    own = entries(language)
    twins = [
        {"id": f"twin{at}", "question": entry["question"] + end, "answer": f"{at}"}
        for at, entry in enumerate(own[::12])
        for end in [" please" if language == "en" else "呢"]
    ]
    doubled = Index.build(default, own + twins, reuse=shop)
    assert doubled.threshold < shop.threshold + 0.08
    start = "hi, " if language == "en" else "请问"
    assert all(hits[0].match for hits in doubled.search([start + e["question"] for e in own[::12]]))


@pytest.mark.parametrize("answers", [3, 40, 600, 5000])
def test_duplicates_raise_a_threshold_only_so_far(answers):
    chance = np.random.default_rng(answers)
    log_odds, nearest = chance.normal(-1, 1, 2000), chance.normal(-2, 1, 2000)
    distinct = np.ones(2000, bool)
    clean = from_wordings(log_odds, nearest, distinct, answers, 0.05)
    assert from_wordings(log_odds, nearest, distinct, answers, 0.2) < clean
    assert from_wordings(log_odds, nearest, distinct, answers, 0.01) > clean
    assert from_wordings(log_odds, nearest, distinct, answers, 0.05, in_sample=True) > clean
    log_odds[:200], nearest[:200], distinct[:200] = 30, 30, False
    assert from_wordings(log_odds, nearest, distinct, answers, 0.05) < (
        clean + 0.03 if answers < 50 else 0.95
    )


@pytest.mark.parametrize("size", [1, 3])
def test_a_tiny_faq_answers_rewordings_and_nothing_else(default, size):
    faq = ["How do I reset my password?", "退款多久到账？", "Do you ship abroad?"][:size]
    asked = ["I forgot my password, how can I get a new one", "tell me a joke", "今天天气怎么样"]
    found = Index.build(default, faq).search(asked)
    assert [(own[0].match, own[0].suggest) for own in found] == [(1, 0), (0, 0), (0, 0)]


CODES = [
    ("What does error E101 mean?", "E101"),
    ("I get error E101 on order 5531", "E101"),
    ("I get error E101 on order 7702", "E101"),
    ("What does error E205 mean?", "E205"),
    ("Where is my order?", "track"),
    ("Where is my order 88231?", "track"),
    ("Where is my order 10442?", "track"),
    ("我的订单到哪了？", "物流"),
    ("怎么开通自动续费？", "开通"),
    ("怎么关闭自动续费？", "关闭"),
]


@pytest.mark.parametrize(
    ("query", "answer"),
    [
        ("What does error E102 mean?", None),
        ("I get error E102 on order 5531", None),
        ("what is the meaning of error E205", "E205"),
        ("I get error E101 on order 9034", "E101"),
        ("where is my order 55017", "track"),
        ("我的订单202703150042到哪了", "物流"),
        ("自动续费如何关闭", "关闭"),
        ("自动续费如何开通", "开通"),
    ],
)
def test_a_code_must_agree_but_an_order_number_need_not(default, query, answer):
    hits = Index.build(default, CODES).search(query)
    assert [hit.answer for hit in hits if hit.match] == ([answer] if answer else [])


def test_a_code_leads_to_its_entry_and_a_query_without_one_gets_suggestions(default):
    faq = [f"What does error {code} mean?" for code in ("E101", "E102")]
    faq += [f"I get error {code} at checkout" for code in (40013, 40014)]
    index = Index.build(default, faq)
    asked = ["What does error 40013 mean?", "I get error E101 at checkout", "E102"]
    found = [hits[0] for hits in index.search(asked)]
    assert [hit.row for hit in found] == [2, 0, 1] and all(h.match or h.suggest for h in found)
    assert {hit.row for hit in index.search("I get an error at checkout") if hit.suggest} == {2, 3}


def test_a_reply_of_yes_is_no_question(default):
    faq = [("Do you ship to Canada?", "Yes"), ("停车免费吗", "是的"), ("可以带狗吗", "不可以。")]
    found = Index.build(default, faq).search(["yes", "yes please", "是的", "不可以"])
    assert not any(hits[0].match for hits in found)


def test_one_question_with_two_answers_is_still_answered(default):
    faq = [("How do I reset my password?", answer) for answer in ("Use the link.", "Call us.")]
    assert all(
        hit.match for hit in Index.build(default, faq).search("how can I reset the password")
    )


def test_the_regression_is_that_of_numpy(tiny_model):
    chance = random.Random(0)
    texts = list({"".join(chance.choices("我你退款密码怎么是不在的", k=6)): 0 for _ in range(300)})
    faq = [(text, str(chance.randrange(40))) for text in texts[20:]]
    answers = Index.build(tiny_model, faq, threshold=1).answers
    catalogue, ridge, which = answers.catalogue, answers._ridge, np.arange(20)
    vectors = unit(np.random.default_rng(0).normal(size=(20, catalogue.models.width())))
    asked = catalogue.questions(texts[:20], vectors.astype(np.float32), ())
    near = np.array([chance.sample(range(len(faq)), NEIGHBOURS) for _ in which])
    found = ridge.predict(ridge.points(asked), which, near, NEIGHBOURS)

    def kernel(some, rows, columns):
        left, right = (
            unit((v - ridge._centre) @ ridge._whitening.T)
            for v in (some.vectors[rows], catalogue.own.vectors[columns])
        )
        overlaps = catalogue.keywords.overlaps(some.terms, rows, np.tile(columns, (len(rows), 1)))
        mixed = 0.85 * left @ right.T + 0.15 * overlaps
        return np.exp(3 * (mixed - 1)) - np.exp(-3) + 0.15 * overlaps

    for at, own in enumerate(near):
        gram = kernel(catalogue.own, own, own) + 0.1 * np.eye(NEIGHBOURS)
        weights = np.linalg.solve(gram, kernel(asked, which[at : at + 1], own)[0])
        owners = answers.corpus.answers[own]
        assert found.votes[at] == pytest.approx((owners[:, None] == owners) @ weights, abs=1e-3)


def test_a_tenant_is_answered_as_if_it_were_alone(default, shop, language):
    own = [{**entry, "tenant": "north"} for entry in entries(language)]
    others = [
        {**entry, "answer": f"Ask the {tenant} desk about {entry['id']}", "tenant": tenant}
        for tenant in ("North", "south")
        for entry in own[::2]
    ]
    whole = Index.build(default, others + own, reuse=shop)
    asked = [text for text, _ in queries(language)]
    found, alone = whole.search(asked, where={"Tenant": "north"}), shop.search(asked)
    for hits, expected in zip(found, alone, strict=True):
        assert [(h.score, h.match, h.suggest, h.row - len(others), h.answer) for h in hits] == [
            (h.score, h.match, h.suggest, h.row, h.answer) for h in expected
        ]
    assert whole.evaluate(queries(language), where={"tenant": "north"}) == shop.evaluate(
        queries(language)
    )


def test_no_hit_comes_from_outside_a_filter(tiny_model):
    chance = random.Random(1)
    faq = [
        {
            "question": "".join(chance.choices("退款密码", k=3)),
            "answer": chance.choice("abcdef"),
            "shop": chance.choice([1, 2.0, "3", None]),
            "tags": chance.sample("xyz", chance.randrange(3)),
        }
        for _ in range(80)
    ]
    index = Index.build(tiny_model, faq)
    for _ in range(25):
        shops, tag = chance.sample([1, "2", 3, None, 9], 2), chance.choice("xyz")
        wanted = {shop and int(shop) for shop in shops}
        rows = [e for e in faq if (e["shop"] and int(e["shop"])) in wanted and tag in e["tags"]]
        hits = index.search(chance.choice(faq)["question"], 9, where={"shop": shops, "tags": tag})
        assert all(faq[hit.row] == hit.entry and hit.entry in rows for hit in hits)
        assert all(hit.question == hit.entry["question"] for hit in hits)
        assert sorted(hit.answer for hit in hits) == sorted({entry["answer"] for entry in rows})
    assert index.search(["退款"], where={"shop": []}) == [[]]
    assert index.with_threshold(0.123).filtered({"shop": 1}).threshold == 0.123
    for where in {"tenant": 1}, "shop=1", "":
        with pytest.raises(InputError, match=r"tenant"):
            index.search("退款", where=where)


def test_a_wording_with_no_answer_stays_with_its_tenant(tiny_model):
    rows = ["a,1,pay,A", "b,1,pay,B", "a,1,how do,", "b,1,what,", ",1,怎么退款,"]
    Path("faq.csv").write_text("\n".join(["tenant,id,question,answer", *rows]), "utf-8")
    index = Index.build(tiny_model, "faq.csv")
    assert index.filtered({"tenant": "a"}).faq.wordings == ["pay", "how do"]
    assert index.filtered({"tenant": "b"}).faq.wordings == ["pay", "what", "怎么退款"]


def test_the_filters_that_were_used_last_are_kept():
    cache = Cache(10)
    for name in "abc":
        cache.put(name, name, 4)
        cache.get("a")
    assert [cache.get(name) for name in "abc"] == ["a", None, "c"]
