import csv
import io
import json
from pathlib import Path

import openpyxl
import pytest

from qmkit import InputError
from qmkit.files.questions import read_questions

QUESTIONS = ["怎么退款", "Hello, where is my order?", '"Pro" plan; what is it?', "多久，能到账吗"]


def as_csv(rows):
    stream = io.StringIO()
    csv.writer(stream).writerows(rows)
    return stream.getvalue()


FILES = {
    "lines": "\n".join(QUESTIONS),
    "spaced": "\ufeff" + "\r\n\r\n".join(QUESTIONS) + "\r\n",
    "fenced": "\n".join(["```text", *QUESTIONS, "```"]),
    "titled": "\n".join(["Export of March", "问题", *QUESTIONS]),
    "one column": as_csv([["question"], *([text] for text in QUESTIONS)]),
    "table": as_csv([["id", "question"], *enumerate(QUESTIONS)]),
    "bare table": as_csv(enumerate(QUESTIONS, 100)),
    "faq": as_csv([["问题", "答案"], *([text, "Please call us, any time."] for text in QUESTIONS)]),
    "pairs": "\t".join([*QUESTIONS[:2], "1"]) + "\n" + "\t".join([*QUESTIONS[2:], "0"]),
    "array": json.dumps(QUESTIONS, indent=1),
    "records": "\n".join(json.dumps({"id": 7, "text": text}) for text in QUESTIONS),
}


@pytest.mark.parametrize("name", FILES)
def test_every_layout_gives_the_same_questions(name):
    Path("file").write_text(FILES[name], "utf-8", newline="")
    assert read_questions(Path("file"))[0] == QUESTIONS


def test_a_workbook():
    book = openpyxl.Workbook()
    for text in "Question", *QUESTIONS:
        book.active.append([text])
    book.save("file.xlsx")
    assert read_questions(Path("file.xlsx"))[0] == QUESTIONS


@pytest.mark.parametrize("content", ["", "question\n", "1\n2\n3\n"])
def test_a_file_without_questions(content):
    Path("file").write_text(content)
    with pytest.raises(InputError, match="question"):
        read_questions(Path("file"))
