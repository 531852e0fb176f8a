"""``Index`` and ``deduplicate``, with real models."""

import hashlib
import json
import random
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

from qmkit import Index, InputError, Matcher, deduplicate
from support import BUILT_IN, FAQ, LONG, ROOT, edit_json, topic_pairs

QUESTIONS, PARAPHRASES = zip(*BUILT_IN.pairs[::2], strict=True)
NEAR_MISSES = [second for _, second in BUILT_IN.pairs[1::2]]
ENTRIES = [{"id": at, "question": text, "answer": f"A{at}"} for at, text in enumerate(QUESTIONS)]


@pytest.fixture(scope="module")
def index(default):
    return Index.build(default, ENTRIES)


@pytest.fixture(scope="module")
def tiny_model(small):
    return Matcher.load(small)


def made_up(count, seed=0, alphabet=None):
    chance, letters = random.Random(seed), sorted(set("".join(QUESTIONS[:60])))[::-1][:alphabet]
    return ["".join(chance.choices(letters, k=chance.randint(5, 12))) for _ in range(count)]


def test_paraphrases_find_their_entries_and_near_misses_are_rarely_answered(index):
    hits = index.search(PARAPHRASES)
    assert np.mean([own[0].row == at for at, own in enumerate(hits)]) > 0.95
    assert np.mean([own[0].match for own in hits]) > 0.8
    assert np.mean([own[0].match for own in index.search(NEAR_MISSES)]) < 0.17
    for own in hits:
        assert [hit.score for hit in own] == sorted((hit.score for hit in own), reverse=True)
        assert all(hit.match == (hit.score >= index.threshold) for hit in own)
        assert all(hit.entry == ENTRIES[hit.row] and hit.answer == f"A{hit.row}" for hit in own)


def test_another_spelling_always_matches_and_an_empty_query_finds_nothing(default):
    index = Index.build(default, FAQ, threshold=1)
    for query, key in ("怎麼查詢話費餘額", "balance"), (" ＨＯＷ can i  track my package", "track"):
        [hit] = index.search(query, 1)
        assert (hit.score, hit.match, hit.entry["id"]) == (1, True, key)
    assert [len(hits) for hits in index.search(["", " \u200b", "?", LONG], 20)] == [0, 0, 8, 8]
    assert index.search([]) == []


def test_a_query_in_the_other_language_can_match(default):
    index = Index.build(default, ["How do I reset my password?", "How long does a refund take?"])
    [hit] = index.search("退款需要多长时间？", 1)
    assert hit.row == 1 and hit.match


def test_a_code_is_found_by_keyword_among_thousands_of_like_entries(tiny_model):
    index = Index.build(tiny_model, [f"订单 a{number} 怎么退款" for number in range(6000)])
    queries = [f"怎么退款呢订单 a{number}" for number in range(0, 6000, 20)]
    found = [[hit.row for hit in hits] for hits in index.search(queries, 50)]
    assert all(20 * at in rows for at, rows in enumerate(found))


def test_an_answer_with_many_wordings_leaves_room_for_the_others(tiny_model):
    entries = [(f"怎么退款{text}", "refund") for text in made_up(700)]
    index = Index.build(tiny_model, [*entries, ("how do", "x"), ("what", "y")])
    for hits in index.search(["怎么退款", entries[5][0]], 5):
        assert sorted(hit.answer for hit in hits) == ["refund", "x", "y"]
    assert hits[0][2:4] == (5, entries[5][0])


def test_hits_do_not_depend_on_batch_or_thread(index):
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(index.search, PARAPHRASES)) == [
            [hit._replace(score=pytest.approx(hit.score, abs=1e-5)) for hit in hits]
            for hits in index.search(PARAPHRASES * 20)[-len(PARAPHRASES) :]
        ]


def test_the_threshold_holds_false_answers_to_their_share_on_new_queries(tiny_model):
    def asked(count, seed):
        return [(text[:5], None) for text in made_up(count, seed, 40)]

    index = Index.build(tiny_model, [text for text, _ in asked(3000, 0)], false_answers=0.1)
    uncovered = asked(2000, 1)
    assert 0.03 < index.evaluate(uncovered)["uncovered_answered"] <= 0.1
    assert index.with_threshold(tiny_model.threshold).evaluate(uncovered)["false_answers"] > 0.3
    fitted = index.calibrated(asked(1000, 2), false_answers=0.02)
    assert 0.003 < fitted.evaluate(uncovered)["false_answers"] <= 0.025
    with pytest.raises(InputError, match="45 queries"):
        index.calibrated(uncovered[:44])


def test_figures_are_those_of_searching_with_the_answer_and_without(default, index):
    queries = [(text, float(at)) for at, text in enumerate(PARAPHRASES[:30])]
    figures = index.with_threshold(0.2).evaluate([*queries, ("", 1), ("Who won?", "gone")])
    hits = index.with_threshold(0.2).search(PARAPHRASES[:30])
    first = [own[0].row == at and own[0].match for at, own in enumerate(hits)]
    offered = [[hit.row for hit in own if hit.match or hit.suggest] for own in hits]
    assert figures["recall"] == np.mean(first)
    assert figures["recall_with_suggestions"] == np.mean([at in offered[at] for at in range(30)])
    without = [
        Index.build(default, ENTRIES[:at] + ENTRIES[at + 1 :], reuse=index, threshold=0.2)
        for at in range(30)
    ]
    false = [own.search(text)[0].match for own, text in zip(without, PARAPHRASES, strict=False)]
    # Without its entry, the mean and the terms' weights are slightly different.
    assert 0 < figures["false_answers"] == pytest.approx(sum(false) / 31, abs=0.07)
    counts = [figures[key] for key in ("queries", "covered", "unread", "not_in_faq", "column")]
    assert counts == [31, 30, 1, 1, "id"]


def test_a_cross_encoder_reorders_what_the_retriever_finds(cross, default):
    matcher, faq = Matcher.load(cross), ["甲", "乙", "丙", "丁", "how do", "what", "密码"]
    index = Index.build(matcher, faq)
    hits = index.search("退款", 7)  # It shares no keyword, so the model alone decides.
    scores = matcher.score(("退款", hit.question) for hit in hits)
    assert (np.diff(scores) < 1e-6).all() and scores[0] - scores[-1] > 0.01
    assert index.search("密码")[0][:3] == (1, True, 6)
    with pytest.raises(InputError, match="reads pairs"):
        Index.build(matcher, faq, retriever=matcher)
    with pytest.raises(InputError, match="leave the retriever out"):
        Index.build(default, faq, retriever=default)


def test_gml_takes_no_part(small, tiny_model):
    pairs, labels = topic_pairs(200, 0)
    evidence = [(*pair, label) for pair, label in zip(pairs, labels.tolist(), strict=True)]
    indexes = (Index.build(m, FAQ) for m in (tiny_model, Matcher.load(small, evidence=evidence)))
    first, second = (index.search("退款") for index in indexes)
    assert first == second


def test_a_saved_index_finds_the_same_and_only_changes_are_encoded(default, index):
    index.save("faq.qmi")
    loaded = Index.load(default, "faq.qmi")
    with pytest.raises(InputError, match=r"Index\.load"):
        Index.build(default, "faq.qmi")
    assert loaded.search(PARAPHRASES) == index.search(PARAPHRASES)
    changed = [*ENTRIES[:0:-1], {"id": 0, "question": "Is there a gym?", "answer": "No"}]
    updated = Index.build(default, changed, reuse=loaded)
    assert "encoded 1 texts, and reused 119" in updated.notes
    assert updated.search(PARAPHRASES) == Index.build(default, changed).search(PARAPHRASES)


def test_a_threshold_from_real_queries_outlasts_edits_but_not_the_model(default, tiny_model, index):
    fitted = index.calibrated([(text, None) for text in NEAR_MISSES])
    assert fitted.threshold != index.threshold
    assert Index.build(default, ENTRIES[1:], reuse=fitted).fitted == fitted.fitted
    other = Index.build(tiny_model, ENTRIES, reuse=fitted)
    assert "no longer applies" in other.notes[-1]
    assert other.fitted == other.calibrated([(text, None) for text in NEAR_MISSES]).fitted


def test_an_index_is_tied_to_its_model_but_outlasts_a_new_build_of_the_default(
    default, tiny_model, index
):
    index.save("faq.qmi")
    with pytest.raises(InputError, match="another model"):
        Index.load(tiny_model, "faq.qmi")
    manifest = shutil.copytree(default.folder, Path("rebuilt")) / "manifest.json"
    edit_json(manifest, text={**json.loads(manifest.read_bytes())["text"], "max_length": 64})
    loaded = Index.load(Matcher.load("rebuilt"), "faq.qmi")
    assert loaded.search(PARAPHRASES[3])[0].row == 3 and "encoded 120" in loaded.notes[1]


def sealed(described, numbers):
    content = json.dumps(described).encode() + b"\n" + numbers
    return f"qmkit index 1 {hashlib.sha256(content).hexdigest()}\n".encode() + content


def test_a_damaged_or_newer_index_is_refused_and_no_other_file_is_replaced(tiny_model):
    index, path = Index.build(tiny_model, FAQ), Path("faq.qmi")
    index.save(path)
    whole, chance = path.read_bytes(), random.Random(0)
    _, line, numbers = whole.split(b"\n", 2)
    described = json.loads(line)
    broken = [whole[: chance.randrange(len(whole))] for _ in range(40)]
    broken += [whole[:-9] + b"x" + whole[-8:], sealed(described, numbers[:-2])]
    broken += [sealed(described, b"\xff" * len(numbers)), sealed(described, numbers * 2)]
    for name, value in (
        ("owners", [99] * 16),
        ("answers", []),
        ("id_column", -1),
        ("rows", [[]] * 8),
    ):
        broken.append(sealed({**described, "faq": {**described["faq"], name: value}}, numbers))
    for content in broken:
        path.write_bytes(content)
        with pytest.raises(InputError, match=r"damaged|not an index"):
            Index.load(tiny_model, path).search("退款")
    path.write_bytes(whole.replace(b"index 2", b"index 3"))
    for step in lambda: Index.load(tiny_model, path), lambda: index.save(path):
        with pytest.raises(InputError, match="upgrade"):
            step()
    path.write_text("notes")
    with pytest.raises(InputError, match="would be lost"):
        index.save(path)


@pytest.mark.parametrize("call", [[None], ["\ud800"], ["退" * 100_001]])
def test_bad_text_is_refused_by_position(default, index, call):
    for job in index.search, lambda texts: deduplicate(default, texts):
        with pytest.raises(InputError, match=r"\[1\]"):
            job(["fine", *call])


def test_bad_options_are_refused(default, index):
    for top_k in 0, 1001, 1.5:
        with pytest.raises(InputError, match="top_k"):
            index.search("退款", top_k)
    for options in {"threshold": 2}, {"threshold": np.nan}, {"false_answers": 0}:
        with pytest.raises(InputError):
            Index.build(default, FAQ, **options)


def test_duplicates_are_grouped_under_the_commonest_wording(default):
    texts = (ROOT / "examples/questions.txt").read_text("utf-8").splitlines()
    found = deduplicate(default, [*texts, "", "", texts[3]])
    assert found.group.tolist() == [1, 2, 3, 1, 2, 4, 2, 5, 6, 7, 1]
    assert found.representative.tolist() == [3, 1, 2, 3, 1, 5, 1, 7, 8, 9, 3]
    for few in [], [""], ["退款"], ["退款", "退款？"]:
        assert deduplicate(default, few).group.tolist() == [1] * len(few)


def test_near_misses_stay_out_of_the_groups(default):
    own, same, other = deduplicate(default, [*QUESTIONS, *PARAPHRASES, *NEAR_MISSES]).group.reshape(
        3, -1
    )
    assert (own == same).mean() > 0.45 and (own == other).mean() < 0.04


def test_a_cross_encoder_decides_the_groups(cross, default):
    matcher, texts = Matcher.load(cross), [*QUESTIONS[:8], *PARAPHRASES[:8]]
    counts = [deduplicate(matcher, texts, threshold=t).group.max() for t in (0.001, 1)]
    assert counts[0] <= 9 and counts[1] == 16
