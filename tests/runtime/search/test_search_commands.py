"""qm-search, qm-eval --faq and qm-dedup."""

import csv
import json
import re
import shutil
from itertools import batched
from pathlib import Path

import openpyxl
import pytest

from qmkit import Index, Matcher
from support import BUILT_IN, FAQ, ROOT, assert_refused, command, records

QUERIES = ROOT / "examples/queries.tsv"
JSONL = "--format", "jsonl"


def test_each_query_gets_its_rows_as_from_python(default):
    result = command("qm-search", FAQ, QUERIES, "--top-k", 2, *JSONL)
    rows = records(result)
    assert list(rows[0]) == [
        "query",
        "rank",
        "score",
        "match",
        "id",
        "question",
        "variants",
        "answer",
        "suggest",
    ]
    assert [row["rank"] for row in rows] == [1, 2] * 6
    matches = [row["id"] for row in rows if row["match"]]
    assert matches == ["balance", "invoice", "track", "password"]
    hits = Index.build(default, FAQ).search([row["query"] for row in rows[::2]], 2)
    assert [row["score"] for row in rows] == [hit.score for own in hits for hit in own]
    assert "4 of 6 queries have a match" in result.stderr and "model: default" in result.stderr


def test_an_index_is_saved_brought_up_to_date_and_tied_to_its_model(default, small):
    faq = Path(shutil.copy(FAQ, "faq.tsv"))
    assert command("qm-search", faq, "--index", "faq.qmi", check=True).stdout == ""
    faq.write_text(faq.read_text("utf-8") + "gym\tIs there a gym?\t\tYes\n", "utf-8")
    typed = "-q", "Do you have a gym?", "--top-k", 1, *JSONL
    updated = command("qm-search", faq, "--index", "faq.qmi", "--threshold", 1, *typed)
    assert "1 entry came and 0 went; encoded 1 texts, and reused 24" in updated.stderr
    faq.unlink()
    [row] = records(command("qm-search", "faq.qmi", *typed))
    assert (row["answer"], row["match"]) == ("Yes", 1)
    assert records(updated) == [{**row, "match": 0, "suggest": 1}]
    assert_refused(command("qm-search", "faq.qmi", "-m", small, *typed), 2, "another model")
    command("qm-search", "faq.qmi", "--index", "faq.qmi", "-m", small, check=True)
    assert records(command("qm-search", "faq.qmi", "-m", small, *typed))


def test_a_filter_gives_the_same_from_a_faq_and_from_its_index_which_stays_whole(small):
    asked = QUERIES, "--where", "id=track", "--where", "ID=refund", "-m", small, *JSONL
    rows = records(command("qm-search", FAQ, *asked))
    assert [sorted(row["id"] for row in own) for own in batched(rows, 2, strict=True)] == [
        ["refund", "track"]
    ] * 6
    assert records(command("qm-search", FAQ, *asked, "--index", "faq.qmi")) == rows
    assert records(command("qm-search", "faq.qmi", *asked)) == rows
    assert len(Index.load(Matcher.load(small), "faq.qmi").faq.rows) == 8


def test_empty_queries_clashing_names_and_formulas_stay_as_text(small):
    Path("faq.csv").write_text("question,score,suggest\n=1+1,5,a\n", "utf-8")
    queries = "id\tquery\n1\t\n2\t@退款\n"
    result = command("qm-search", "faq.csv", "-", "-m", small, "-o", "out.csv", input=queries)
    assert "1 of the queries were empty" in result.stderr
    header, empty, hit = csv.reader(Path("out.csv").read_text("utf-8-sig").splitlines())
    assert (
        header[4:] == ["question", "input_score", "input_suggest", "suggest"] and empty == [""] * 8
    )
    assert [hit[0], *hit[4:7]] == ["'@退款", "'=1+1", "5", "a"]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["faq.tsv"], "-q"),
        (["-", "-"], "once"),
        (["faq.tsv", QUERIES, "-o", "faq.tsv"], "is the input"),
        (["faq.tsv", QUERIES, "--index", "faq.tsv"], "would be lost"),
        (["faq.tsv", QUERIES, "--index", "x", "-o", "x"], "its own"),
        (["faq.tsv", QUERIES, "--faq-columns", "nope"], "--faq-columns: 'nope'"),
        (["faq.tsv", QUERIES, "--false-answers", 5], "between 0 and 1"),
        (["faq.tsv", QUERIES, "--calibrate", QUERIES], "45 queries"),
        (["faq.tsv", "--index", "absent/faq.qmi"], "no folder"),
        (["faq.tsv", QUERIES, "--where", "id"], "COLUMN=VALUE"),
        (["faq.tsv", QUERIES, "--where", "tenant=a"], "cannot filter by 'tenant'"),
        (["faq.tsv", QUERIES, "--where", "id=gym", "--index", "x"], "has id=gym"),
        (["missing.tsv", QUERIES], "missing.tsv"),
    ],
)
def test_bad_usage_loses_nothing(small, arguments, words):
    shutil.copy(FAQ, "faq.tsv")
    assert_refused(command("qm-search", *arguments, "-m", small, input=""), 2, words)
    assert list(Path().iterdir()) == [Path("faq.tsv")]
    assert Path("faq.tsv").read_bytes() == FAQ.read_bytes()


def test_eval_reports_recall_and_false_answers(default):
    figures = json.loads(command("qm-eval", QUERIES, "--faq", FAQ, "--json", check=True).stdout)
    keys = "queries", "covered", "first_hit", "recall", "false_answers", "uncovered_answered"
    assert [figures[key] for key in keys] == [6, 4, 1, 1, 0, 0]
    table = command("qm-eval", QUERIES, "--faq", FAQ, "--threshold", 0, "--top-k", 5).stdout
    assert "right in the top 5" in table and re.search("its entry withheld +1.0000", table)
    assert_refused(command("qm-eval", QUERIES, "--faq", FAQ, "--gml"), 2, "--faq")
    plain = ROOT / "examples/questions.txt"
    assert_refused(command("qm-eval", plain, "--faq", FAQ), 2, "QUERY,ENTRY")


def test_a_threshold_is_fitted_to_labelled_queries_and_saved(default):
    Path("faq.json").write_text(json.dumps([a for a, _ in BUILT_IN.pairs[::2]]))
    labelled = zip(BUILT_IN.pairs, BUILT_IN.labels, strict=True)
    known = [{"query": b, "standard": a if same else None} for (a, b), same in labelled]
    Path("known.json").write_text(json.dumps(known))
    command("qm-search", "faq.json", "--calibrate", "known.json", "--index", "i", check=True)
    result = command("qm-eval", "known.json", "--faq", "i", "--json")
    assert "240 of your queries" in result.stderr
    assert 0.01 < json.loads(result.stdout)["uncovered_answered"] < 0.05


def test_dedup_keeps_every_row_and_cell(default):
    texts = (ROOT / "examples/questions.txt").read_text("utf-8").splitlines()
    rows = [{"id": at, "text": text, "group": "=x"} for at, text in enumerate([*texts, "", ""])]
    given = "\n".join(map(json.dumps, rows))
    found = records(command("qm-dedup", "-", *JSONL, input=given))
    assert [list(row.values())[:3] for row in found] == [list(row.values()) for row in rows]
    assert [row["group"] for row in found] == [1, 2, 3, 1, 2, 4, 2, 5, 6, 7]
    assert sorted(row["group"] for row in found if row["representative"]) == list(range(1, 8))
    command("qm-dedup", "-", "-o", "out.xlsx", input=given, check=True)
    sheet = openpyxl.load_workbook("out.xlsx").active
    assert [cell.value for cell in sheet[1]][2:] == [
        "input_group",
        "group",
        "representative",
        "score",
    ]
    assert sheet["C2"].data_type == "s" and sheet.max_row == 11
    assert_refused(command("qm-dedup", "out.xlsx", "-o", "out.xlsx"), 2, "is the input")
