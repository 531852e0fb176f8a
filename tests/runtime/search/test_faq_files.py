"""Reading FAQs and lists of questions as people keep them."""

import json
from datetime import date
from pathlib import Path

import openpyxl
import pandas
import pytest

from qmkit import InputError
from qmkit.files.asked import open_questions
from qmkit.files.faq import faq_of, read_faq

PAY, FEE, CARD = "How do I pay?", "What is the fee?", "Can I pay by card?"
ONLINE, FREE = "You can pay online or in any shop.", "There is no fee at all, for anyone."
PLAIN = {ONLINE: [PAY], FREE: [FEE]}
SHARED = {ONLINE: [PAY, CARD], FREE: [FEE]}


def by_answer(faq):
    found = {}
    for text, row in zip(faq.wordings, faq.owners, strict=True):
        found.setdefault(faq.answers[row], (faq.rows[row][faq.answer_column], []))[1].append(text)
    assert len(found) == len(dict(found.values()))
    return dict(found.values())


def read(text, encoding="utf-8", columns=None):
    Path("faq").write_text(text, encoding, newline="")
    return read_faq(Path("faq"), columns)[0]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (f"question\tanswer\n{PAY}\t{ONLINE}\n{FEE}\t{FREE}\n", PLAIN),
        (f"{PAY}\t{ONLINE}\n{FEE}\t{FREE}\n", PLAIN),
        (f"{ONLINE}\t{PAY}\n{FREE}\t{FEE}\n", PLAIN),
        (f'Our FAQ\r\n\r\nA;Q\r\n{ONLINE};{PAY}\r\n"{FREE}";{FEE}\r\n', PLAIN),
        (f"title\tbody\n{PAY}\t{ONLINE}\n{FEE}\t{FREE}\n", PLAIN),
        (f"title\ttext\n{PAY}\t{ONLINE}\n{FEE}\t{FREE}\n", PLAIN),
        (f"序号\t分类\t问题\t答案\n1\t支付\t{PAY}\t{ONLINE}\n2\t支付\t{FEE}\t{FREE}\n", PLAIN),
        (json.dumps({PAY: ONLINE, FEE: FREE}), PLAIN),
        (f"question\tanswer\n{PAY}\t{ONLINE}\n{FEE}\t{FREE}\n{CARD}\t{ONLINE} \n", None),
        (f"id\tquestion\tanswer\n7\t{PAY}\t\n8\t{FEE}\t{FREE}\n7\t{CARD}\t{ONLINE}\n", SHARED),
        (f"标准问\t相似问\t答案\n{PAY}\t{CARD}||{PAY}\t{ONLINE}\n{FEE}\t\t{FREE}\n", SHARED),
        (f"标准问\t相似问\t答案\n{PAY}\t\t{ONLINE}\n\t{CARD}\t\n{FEE}\t\t{FREE}\n", SHARED),
        (f"answer\tquestion\tvariant 1\n{ONLINE}\t{PAY}\t\t{CARD}\n{FREE}\t{FEE}\n", SHARED),
        (
            json.dumps(
                [{"q": PAY, "answer": ONLINE, "variants": [CARD]}, {"q": FEE, "answer": FREE}]
            ),
            SHARED,
        ),
        (
            json.dumps([{"questions": [PAY, CARD], "a": ONLINE}, {"questions": [FEE], "a": FREE}]),
            SHARED,
        ),
    ],
)
def test_layouts(text, expected):
    faq = read(text)
    if expected:
        assert by_answer(faq) == expected
    else:
        assert faq.answers == [0, 1, 0]


def test_only_a_shared_answer_or_key_joins_rows():
    assert read(f"id\tquestion\tanswer\n1\t{PAY}\t{ONLINE}\n1\t{FEE}\t{FREE}\n").answers == [0, 1]
    unanswered = read(f"question\tanswer\n{PAY}\t{ONLINE}\n{FEE}\t\n{CARD}\t\n")
    assert unanswered.answers == unanswered.owners == [0, 1, 2]
    assert read(f"intent\ttext\npay\t{PAY}\nfee\t{FEE}\npay\t{CARD}\n").answers == [0, 1, 0]
    assert read(f"{PAY}\nWell, what is the fee?\n").wordings == [PAY, "Well, what is the fee?"]


def test_a_workbook_with_merged_cells_and_dates():
    book = openpyxl.Workbook()
    for row in (
        ["标准问", "相似问", "答案", "日期"],
        [PAY, CARD, ONLINE, date(2020, 1, 2)],
        [None, "怎么付款"],
    ):
        book.active.append(row)
    for cells in "A2:A3", "C2:C3":
        book.active.merge_cells(cells)
    book.save("faq.xlsx")
    faq = read_faq(Path("faq.xlsx"))[0]
    assert by_answer(faq) == {ONLINE: [PAY, CARD, "怎么付款"]}
    assert faq.rows[0][3] == "2020-01-02"


def test_columns_can_be_named():
    text = f"x\ty\tz\n{ONLINE}\t{PAY}\t{CARD}\n{FREE}\t{FEE}\t\n"
    assert by_answer(read(text, columns="y,x,z")) == SHARED
    assert read(text, columns="y,,z").answer_column is None


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "no rows"),
        ("question\tanswer\n", "no questions"),
        ("id\tcount\n1\t2\n2\t3\n", "no column of questions"),
        (f"question,answer\n{PAY},{ONLINE}\n{FEE},{FREE}\n", "line 3"),
        (f"{PAY}\t{FEE}\t{CARD}\n{FEE}\t{CARD}\t{PAY}\n", "--columns"),
    ],
)
def test_what_cannot_be_read_is_refused(text, words):
    with pytest.raises(InputError, match=words):
        read(text)


def test_a_program_gives_entries_in_any_usual_form():
    for entries in PLAIN_FORMS:
        assert by_answer(faq_of(entries)[0]) == PLAIN
    assert by_answer(faq_of([((PAY, CARD), ONLINE), (FEE, FREE)])[0]) == SHARED
    assert faq_of(iter([PAY, FEE]))[0].wordings == [PAY, FEE]
    for bad in [], [3], [(PAY, ONLINE, 1)], ["\ud800"], [""], ["退" * 100_001]:
        with pytest.raises(InputError):
            faq_of(bad)


PLAIN_FORMS = (
    [(PAY, ONLINE), (FEE, FREE)],
    {PAY: ONLINE, FEE: FREE},
    pandas.DataFrame({"question": [PAY, float("nan"), FEE], "answer": [ONLINE, None, FREE]}),
    [{"question": PAY, "answer": ONLINE}, {"answer": FREE, "question": FEE, "id": 2}],
)


@pytest.mark.parametrize(
    "text",
    [
        f"{PAY}\r\n\r\n{FEE}\r\n",
        f"\ufeffquery\n{PAY}\n{FEE}",
        json.dumps([PAY, FEE]),
        f"1\t{PAY}\n2\t{FEE}\n",
        f"id,author,text\n1,Support,{PAY}\n2,Sales,{FEE}\n",
        f"subject\tdescription\n{PAY}\t{ONLINE}\n{FEE}\t{FREE}\n",
        f"question\tquery\n{CARD}\t{PAY}\n{CARD}\t{FEE}\n",
        f"query\tanswer\n{PAY}\t{ONLINE}\n{FEE}\t{FREE}\n",
    ],
)
def test_lists_of_questions(text):
    Path("list").write_text(text, "utf-8", newline="")
    with open_questions(Path("list")) as file:
        assert [question for _, question in file] == [PAY, FEE]


def test_a_short_question_that_is_like_a_name_costs_no_rows():
    for texts in [PAY, "content", FEE], ["退款", "怎么开发票", "答案", "问题"]:
        Path("list").write_text("\n".join(texts), "utf-8")
        with open_questions(Path("list")) as file:
            assert [question for _, question in file] == texts


def test_a_file_of_pairs_needs_its_column_named():
    Path("list").write_text(f"text_a\ttext_b\n{PAY}\t{FEE}\n")
    with pytest.raises(InputError, match="--columns"), open_questions(Path("list")):
        pass
    with open_questions(Path("list"), "text_b") as file:
        assert list(file) == [([PAY, FEE], FEE)]
