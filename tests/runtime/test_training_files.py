import gzip
import io
import json
import sys
from itertools import zip_longest
from pathlib import Path
from random import Random

import pytest

from qmkit import InputError
from qmkit.files.faq import read_faq
from qmkit.files.training import read_training

from .test_reading import HEADER, REFUSED, ROWS, SAME, book, quoted, tsv

GROUPS = [
    ["怎么查询话费余额？", "话费余额如何查询", "我还剩多少话费"],
    ["Is parking free, or not?", "Do I pay to park?"],
    ["宽带怎么办理迁移", "搬家了宽带怎么办", "宽带可以移机吗", "How do I move my broadband?"],
]
MATCHES = [[standard, variant] for standard, *variants in GROUPS for variant in variants]
KEYED = [(n, text) for n, group in enumerate(GROUPS) for text in group]
INTENTS = [(["balance", "parking", "moving"][n], text) for n, text in KEYED]
ANSWER = "请联系客服处理这个问题"


def read(content, **options):
    Path("train.dat").write_bytes(content.encode() if isinstance(content, str) else content)
    return read_training(Path("train.dat"), **options)


def groups_of(content, **options):
    file = read(content, **options)
    assert file.pairs == file.labels == []
    return file.groups


def rows_of(content, **options):
    file = read(content, **options)
    assert file.groups == []
    return [(*pair, label) for pair, label in zip(file.pairs, file.labels, strict=True)]


def joined(groups, mark):
    return [(standard, mark.join(variants)) for standard, *variants in groups]


def merged(groups):
    return [row for s, *more in groups for row in zip_longest([s], more, fillvalue="")]


@pytest.mark.parametrize("groups", [False, True])
@pytest.mark.parametrize("name", SAME)
def test_labelled_pairs_are_read_as_for_scoring_whatever_the_flag(name, groups):
    assert rows_of(SAME[name], groups=groups) == ROWS


@pytest.mark.parametrize("name", sorted(REFUSED.keys() - {"long value"}))
def test_what_scoring_refuses_is_refused(name):
    with pytest.raises(InputError, match=r"^train\.dat: "):
        read(REFUSED[name][0])


@pytest.mark.parametrize(
    "header", [("question", "paraphrase", "label"), ("s1", "s2", "paraphrase"), ("a", "b", "ok")]
)
def test_labels_count_under_any_names(header):
    assert rows_of(tsv([header, *ROWS]), groups=True) == ROWS
    assert rows_of(tsv([header, *ROWS]), groups=True, columns=",".join(header)) == ROWS


def test_a_trailing_separator_is_no_column_of_variants():
    rows = [("label", "标准问", "相似问"), *((y, a, b) for a, b, y in ROWS)]
    assert rows_of(tsv(rows, "\t\n")) == ROWS


def test_rows_left_out_are_counted():
    file = read(tsv([HEADER, *ROWS, ("\u200b", "b", 1), ("a", " ", 0), ("a", "b", "")]))
    assert file.labels == [True, False, False]
    assert file.notes[1:] == [
        "left out 1 of the rows, which had a blank label",
        "left out 2 of the rows, which had an empty question",
    ]


def test_pairs_with_one_label():
    assert groups_of(tsv((*pair, 1) for pair in MATCHES)) == MATCHES
    assert rows_of(tsv(ROWS[1:])) == ROWS[1:]


@pytest.mark.parametrize(
    "header",
    [
        ("标准问", "相似问"),
        ("标准问题（必填）", "扩展问"),
        ("Standard", "Variant"),
        ("question", "paraphrase"),
        ("question", "Similar question"),
        ("anchor", "positive"),
    ],
)
def test_names_that_say_the_pairs_match(header):
    assert groups_of(tsv([header, *MATCHES])) == MATCHES
    assert groups_of(tsv(row[::-1] for row in [header, *MATCHES])) == MATCHES


@pytest.mark.parametrize(
    "content",
    [
        tsv(MATCHES),
        tsv([HEADER[:2], *MATCHES]),
        tsv([("was_asked", "is_stored"), *MATCHES]),
        tsv([("标准问", "用户问"), *MATCHES]),
        tsv([HEADER, *((*pair, "") for pair in MATCHES)]),
    ],
)
def test_other_pairs_without_labels_take_the_flag(content):
    with pytest.raises(InputError, match=r"no labels.*label column.*--columns A,B,LABEL.*--groups"):
        read(content)
    assert groups_of(content, groups=True) == MATCHES


NAMED = {
    "intent": tsv([("intent", "text"), *INTENTS]),
    "意图": tsv([("id", "问题", "意图"), *((n, t, k) for n, (k, t) in enumerate(INTENTS))]),
    "faq_id": tsv([("faq_id", "question", "answer"), *((n, t, f"{ANSWER}{n}") for n, t in KEYED)]),
    "class names": tsv([("label", "text"), *INTENTS]),
    "class numbers": tsv([("label", "text"), *KEYED]),
    "number and name": tsv([("label", "text", "label_text"), *((n, t, f"c{n}") for n, t in KEYED)]),
    "key written once": book(s=[("意图", "语料"), *merged([k, *g] for k, g in enumerate(GROUPS))]),
    "one name for many columns": tsv([("标准问", "相似问"), *GROUPS]),
    "with other columns": tsv(
        [
            ("编号", "分类", "答案", "标准问", "相似问1", "相似问2", "相似问3"),
            *((n, "业务", f"{ANSWER}{n}", *group) for n, group in enumerate(GROUPS)),
        ]
    ),
    "title": "Support FAQ\n\n" + tsv([("standard", "variant 1", "variant 2"), *GROUPS]),
    "pasted together": "".join(tsv([("standard", "variants"), group]) for group in GROUPS),
    "spaced bars": tsv([("question", "variants"), *joined(GROUPS, " | ")]),
    "among sheets": book(notes=[["Read me"]], faq=[("标准问", "相似问"), *merged(GROUPS)]),
    "gzipped gbk": gzip.compress(tsv([("标准问", "相似问"), *GROUPS]).encode("gbk")),
    "json list": json.dumps([{"question": s, "variants": v, "answer": s * 2} for s, *v in GROUPS]),
    "json intents": json.dumps(
        {"intents": [{"intent": f"i{n}", "examples": g} for n, g in enumerate(GROUPS)]}
    ),
}
UNNAMED = {
    "remarks": f"```tsv\n# Exported today\n{tsv(GROUPS)}```\n",
    "tags": json.dumps([{"tag": f"topic {n}", "patterns": g} for n, g in enumerate(GROUPS)]),
    "unfamiliar standard": tsv([("headline", "variant1", "variant2"), *GROUPS]),
    "ragged": tsv(GROUPS),
    "numbered": tsv((f"faq_{n}", *group) for n, group in enumerate(GROUPS)),
    "key first": tsv(INTENTS),
    "key last": tsv(row[::-1] for row in KEYED),
    "one cell": tsv(joined(GROUPS, "||")),
    "one column": quoted(["##".join(group)] for group in GROUPS),
    "merged": book(s=merged(GROUPS)),
    "json": json.dumps([{"questions": group} for group in GROUPS]),
}


@pytest.mark.parametrize("name", NAMED)
def test_groups_are_recognized_by_their_header(name):
    assert groups_of(NAMED[name]) == groups_of(NAMED[name], groups=True) == GROUPS


@pytest.mark.parametrize("name", UNNAMED)
def test_groups_without_a_telling_header_take_the_flag(name):
    with pytest.raises(InputError, match=r"no labels.*--groups"):
        read(UNNAMED[name])
    assert groups_of(UNNAMED[name], groups=True) == GROUPS


ANSWERS = ["Tap Balance in the app.", "Parking is free all day.", ANSWER]
ANSWERED = [(text, ANSWERS[n]) for n, text in KEYED]
FAQS = {
    "shared answers": tsv([("question", "answer"), *ANSWERED]),
    "q and a": tsv(row[::-1] for row in [("Q", "A"), *ANSWERED]),
    "title and body": tsv([("title", "body"), *ANSWERED]),
    "no header": tsv((text, answer * 3) for text, answer in ANSWERED),
    "json object": json.dumps(dict(ANSWERED)),
    "a switch": tsv([("问题", "答案", "启用"), *((*row, "否") for row in ANSWERED)]),
    "variants": tsv(
        [
            ("id", "question", "variants", "answer"),
            *((n, *row, ANSWERS[n]) for n, row in enumerate(joined(GROUPS, "||"))),
        ]
    ),
    "merged cells": book(
        s=[
            ("标准问", "相似问", "解决方法"),
            *(
                row
                for (standard, *more), answer in zip(GROUPS, ANSWERS, strict=True)
                for row in zip_longest([standard], more, [answer], fillvalue="")
            ),
        ]
    ),
    "answer written once": tsv(
        [
            ("id", "question", "answer"),
            *((n, text, ANSWERS[n] * (text == GROUPS[n][-1])) for n, text in KEYED),
        ]
    ),
    "only ids": tsv([("id", "question"), *KEYED]),
    "an intent joins rows": tsv(
        [
            ("intent", "question", "variants"),
            *((f"i{n}", g[0], "") for n, g in enumerate(GROUPS)),
            *((f"i{n}", g[1], "||".join(g[2:])) for n, g in enumerate(GROUPS)),
        ]
    ),
}


@pytest.mark.parametrize("name", FAQS)
def test_a_faq_has_the_groups_that_search_finds(name):
    file = read(FAQS[name])
    faq, notes = read_faq(Path("train.dat"))
    assert file.groups == GROUPS
    assert (file.faq, file.notes) == (faq, notes)


def test_columns_name_a_faqs_answer_unless_the_flag_makes_it_a_wording():
    content = tsv([("question", "answer"), *ANSWERED])
    assert (
        groups_of(content, columns="question,answer") == groups_of(content, groups=True) == GROUPS
    )
    assert groups_of(content, columns="question,answer", groups=True) == [*map(list, ANSWERED)]


def test_unlabelled_pairs_that_repeat_a_question_are_not_a_faq():
    candidates = [(text, "Do I have to pay to park my car here at night?") for _, text in KEYED]
    for rows in candidates, [*MATCHES, ("停车", MATCHES[0][1])]:
        with pytest.raises(InputError, match="no labels"):
            read(tsv(rows))


def as_records(rows):
    return [
        {name: cell for name, cell in zip(rows[0], row, strict=False) if cell} for row in rows[1:]
    ]


FORMATS = {
    "tsv": lambda rows: quoted(rows, delimiter="\t"),
    "csv": quoted,
    "semicolons in utf-16": lambda rows: quoted(rows, delimiter=";").encode("utf-16"),
    "xlsx": lambda rows: book(s=rows),
    "json": lambda rows: json.dumps(as_records(rows)),
    "json lines": lambda rows: "\n".join(map(json.dumps, rows)),
}
LAYOUTS = {
    "keyed": lambda gs: [("group", "text"), *((f"g{n}", t) for n, g in enumerate(gs) for t in g)],
    "wide": lambda gs: [("标准问", *(f"相似问{n}" for n in range(1, 6))), *gs],
    "merged": lambda gs: [("standard", "variant"), *merged(gs)],
    **{
        mark: lambda gs, mark=mark: [("question", "variants"), *joined(gs, mark)]
        for mark in ("\n", "|", "||", "##")
    },
}


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("layout", LAYOUTS)
def test_the_same_groups_read_back_from_every_layout_and_format(layout, seed):
    random = Random(seed)
    words = ["花呗", "怎么还款", "refund", "my order", "C#", "a/b", "yes,", '5"', "；", "2024", "?"]
    sizes = [3, *random.choices(range(1, 7), k=random.randint(1, 12))]
    groups = [
        [" ".join(["How do I", *random.choices(words, k=3), f"{n}-{m}"]) for m in range(size)]
        for n, size in enumerate(sizes)
    ]
    for name, save in FORMATS.items():
        if (layout, name) != ("merged", "json"):
            assert groups_of(save(LAYOUTS[layout](groups))) == groups, name


def test_a_variant_key_that_first_appears_late():
    records = [{"standard": "How do I pay?", "variant1": "Ways to pay?"}] * 300
    records.append({"standard": "Is it free?", "variant1": None, "variant2": "Any charge?"})
    assert groups_of(json.dumps(records))[-1] == ["Is it free?", "Any charge?"]


def test_marks_that_are_part_of_a_question():
    header = ("standard", "variant")
    lone = ["How do pipes work?", "What does ls | wc do?"]
    file = read(tsv([header, *MATCHES, lone]))
    assert file.groups == [*MATCHES, lone]
    assert "1 of the cells held a | or ;" in file.notes[-1]
    about = ["What is || in C?", "How does a || b work?"]
    assert groups_of(tsv([header, about, *joined(GROUPS, "||")])) == [about, *GROUPS]
    assert groups_of(tsv([header, (lone[0], f"{lone[1]}##Pipes?")])) == [[*lone, "Pipes?"]]
    wrapped = ["How do I pay?", "Which ways\nto pay?", "Can I pay || not?"]
    assert groups_of(quoted([("standard", "variant1", "variant2"), wrapped])) == [wrapped]
    assert groups_of(quoted([("anchor", "positive"), wrapped[:2]])) == [wrapped[:2]]


def test_a_blank_standard_question_joins_the_row_above_only_in_merged_cells():
    stray = ("", "Where is my order?")
    file = read(tsv([("标准问", "相似问"), *merged(GROUPS)]))
    assert file.notes[-1] == "3 of the rows left '标准问' blank, and joined the row above"
    for rows in (
        [("标准问", "相似问"), *MATCHES, stray],
        [("标准问", "相似问"), stray, *merged(GROUPS)],
        [("anchor", "positive"), *MATCHES[1:4], stray],
        [("intent", "text"), *INTENTS, stray],
        [("cluster", "text"), *KEYED, (-1, stray[1])],
    ):
        file = read(tsv(rows))
        assert file.groups
        assert not any(stray[1] in group for group in file.groups)
        assert file.notes[-1].startswith("left out 1 of the rows")


def test_triplets_are_labelled_pairs():
    (a, b, c), (d, e), _ = GROUPS
    content = tsv([("negative", "anchor", "positive"), (d, a, b), (a, d, e)])
    for options in {}, {"groups": True}, {"columns": "anchor,positive,negative"}:
        assert rows_of(content, **options) == [(a, b, 1), (a, d, 0), (d, e, 1), (d, a, 0)]
    record = json.dumps({"query": a, "pos": [b, c], "neg": [d]})
    assert rows_of(record) == [(a, b, 1), (a, c, 1), (a, d, 0)]


def beside(header, cells, rows=MATCHES):
    return tsv([*[header] * bool(header), *((*r, c) for r, c in zip(rows, cells, strict=False))])


WIDE = [GROUPS[0], GROUPS[2][:3], GROUPS[2][1:]]
TEXTS = [(text,) for _, text in KEYED]
AMBIGUOUS = {
    "labelled answers": (tsv([("问题", "答案", "label"), *ROWS]), "one question to a row"),
    "one text and labels": (beside(("text", "label"), "0110", TEXTS), "one question to a row"),
    "the same, unnamed": (beside((), "0110", TEXTS), "one question to a row"),
    "one text and a score": (beside(("text", "score"), "3355", TEXTS), "no groups"),
    "category": (beside(("text", "category"), "aabb", TEXTS), "--columns key=COLUMN,text"),
    "two keys": (
        beside(("intent", "text", "group"), "ababab", INTENTS),
        "'intent', 'group' could each.*--columns key=intent,text",
    ),
    "key and labels": (beside(("intent", "text", "label"), "1011", INTENTS), "could hold labels"),
    "a switch": (beside(("标准问", "相似问", "启用"), "是否是是"), "'启用' could hold labels"),
    "wide and a switch": (
        beside(("标准问", "相似问1", "相似问2", "启用"), "是否是", WIDE),
        "'启用' could hold labels",
    ),
    "our own output": (beside(("standard", "variant", "match"), "1011"), "could hold labels"),
    "grades": (beside((), "352453"), "column 3 could be a grade"),
    "scores": (beside(("s1", "s2", "score"), [0.5, 4.2, 3.1]), "'score' could hold labels"),
    "other labels": (beside(HEADER, ["neutral", "entailment"]), "line 2: unknown label"),
    "three unknown names": (tsv([("query", "good_one", "bad_one"), *WIDE]), "could all be"),
    "negatives only": (tsv([("anchor", "negative"), *MATCHES]), "negatives need"),
    "a list of questions": (tsv(TEXTS), "no groups"),
    "a list as text": (tsv([("question", "variants"), ("a b", ["c", "d"])]), "line 2: a list"),
    "objects": ('[{"question": "a b", "variants": [{"text": "c"}]}]', "line 1: a wording is not"),
    "commas or bars": (
        quoted(joined([GROUPS[2]] * 3, "|")),
        "what separates the wordings; add a header",
    ),
    "questions as keys": (json.dumps({s: v for s, *v in GROUPS}), "questions as its keys"),
    "a stray comma": ("intent,text\na,Is it free?\na,If so, why?\n", "line 3: expected 2 cells"),
}


@pytest.mark.parametrize("name", AMBIGUOUS)
def test_a_doubtful_file_is_refused_even_with_the_flag(name):
    content, message = AMBIGUOUS[name]
    with pytest.raises(InputError, match=f"^train.dat: .*{message}"):
        read(content, groups=True)
    with pytest.raises(InputError):
        read(content)


def test_columns_settle_a_doubtful_file():
    def settled(name, columns):
        return groups_of(AMBIGUOUS[name][0], groups=True, columns=columns)

    assert settled("grades", "1,2") == MATCHES
    assert settled("a switch", "相似问,标准问") == [pair[::-1] for pair in MATCHES[:4]]
    assert settled("three unknown names", "1,2,3") == WIDE
    assert settled("two keys", "key=intent,text") == [*GROUPS[:2], GROUPS[2][:1]]
    by_category = [GROUPS[0][:2], [GROUPS[0][2], GROUPS[1][0]]]
    assert settled("category", "key=category,text") == by_category
    assert settled("category", "text,category") == by_category
    assert len(settled("one text and labels", "key=label,text")) == 2
    assert [y for *_, y in rows_of(AMBIGUOUS["a switch"][0], columns="1,2,3")] == [1, 0, 1, 1]
    assert groups_of(UNNAMED["key last"], groups=True, columns="1,2") == GROUPS
    with pytest.raises(InputError, match="column 3 does not hold wordings"):
        settled("grades", "1,2,3")
    for columns in "1,1", "key=1", "key=1,key=2", "nope,2":
        with pytest.raises(InputError, match="--columns"):
            settled("negatives only", columns)


def test_columns_cannot_hide_non_matches():
    with pytest.raises(InputError, match="'label' could hold labels"):
        read(tsv([("标准问", "相似问", "label"), *ROWS]), columns="标准问,相似问")


def test_notes_say_how_the_file_was_read():
    rows = [("旧问法", "标准问", "相似问"), *((f"{ANSWER}{n}吗", *g) for n, g in enumerate(GROUPS))]
    assert read(tsv(rows).encode("gbk"), encoding="gbk").notes == [
        "9 wordings in 3 groups, from columns '标准问', '相似问', 4, 5",
        "did not read '旧问法' (--columns can add it)",
        "read as gbk (--encoding sets another)",
    ]


def test_sheets():
    content = book(pairs=ROWS, faq=[("标准问", "相似问"), *GROUPS])
    with pytest.raises(InputError, match=r"'pairs', 'faq'.*--sheet"):
        read(content)
    assert groups_of(content, sheet="faq") == GROUPS


def test_standard_input(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(NAMED["intent"].encode())))
    assert read_training(Path("-")).groups == GROUPS
