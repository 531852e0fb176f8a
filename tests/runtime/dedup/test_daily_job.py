"""Boilerplate, the score column, ``within`` and ``against``. The tickets are model-labelled."""

from pathlib import Path

import numpy as np
import pytest

from qmkit import Index, InputError, deduplicate
from support import assert_refused, command, records

DISCLAIMER = (
    "This message is confidential and meant only for its addressee. If it reached you by mistake, "
    "tell the sender and destroy every copy. We accept no liability for any virus that it carries. "
)
TICKETS = [
    "How do I reset my password?",
    "I was charged twice for one order.",
    "Do you sell gift cards?",
    "The app crashes when I open the camera.",
    "Please close my account.",
    "What are your opening hours?",
]
FORM = "Web form. Browser: {}. Message: {} Privacy policy accepted: yes."
WRAPPERS = {
    "before": lambda at, text: DISCLAIMER * 4 + text,
    "after, with no mark between": lambda at, text: (
        f"{text[: -1 if at else None]} {DISCLAIMER}" if at < 2 else f"{text} {DISCLAIMER}"
    ),
    "signature": lambda at, text: f"{text}\n\nSent from my iPhone",
    "form": lambda at, text: FORM.format(["Safari 18", "Firefox 133"][at % 2], text),
    "tags": lambda at, text: f"[External][Needs triage] {text}",
}


@pytest.mark.parametrize("wrap", WRAPPERS.values(), ids=WRAPPERS)
def test_boilerplate_neither_joins_rows_nor_hides_a_duplicate(default, wrap):
    wrapped = [wrap(at, text) for at, text in enumerate(TICKETS)]
    bare = ["How can I reset my password?", "i got charged twice for the same order"]
    assert deduplicate(default, wrapped + bare).group.tolist() == [1, 2, 3, 4, 5, 6, 1, 2]
    index = Index.build(default, wrapped, threshold=0.5)
    assert [hits[0][1:3] for hits in index.search(bare)] == [(True, 0), (True, 1)]
    assert not index.search(wrap(2, "Is there parking at the store?"))[0].match


def test_two_rows_under_one_disclaimer_stay_apart(default):
    assert deduplicate(default, [DISCLAIMER * 3 + t for t in TICKETS[:2]]).group.tolist() == [1, 2]


def test_a_tag_that_names_a_product_is_no_boilerplate(default):
    rows = [f"[{system}] {text}" for system in ("iOS", "Android") for text in TICKETS]
    assert len(set(deduplicate(default, rows).group)) == len(rows)


def test_an_order_that_several_tickets_name_is_no_boilerplate(default):
    rows = [
        f"Order: {number}. Message: {text}" for number in (5512873, 7731045) for text in TICKETS
    ]
    rows += [f"Order: 5512873. Message: {text}" for text in ("Is parking free?", "Who are you?")]
    assert len(set(deduplicate(default, rows).group)) == len(rows)


def test_no_group_holds_a_conflict_however_large_it_is(default):
    endings = "", " please", " now", " today", " again", " exactly", " right now", " at the moment"
    starts = "where is", "where's", "tell me where is", "so where is", "and where is"
    rows = [
        f"{a} my order{n}{b}" for n in ("", " 5512873", " 7731045") for a in starts for b in endings
    ]
    groups = deduplicate(default, rows).group
    assert np.bincount(groups).max() > 30
    assert set(groups[40:80]).isdisjoint(groups[80:])


def write(name, *rows):
    Path(name).write_text("".join("\t".join(row) + "\n" for row in rows), "utf-8")
    return name


def run(*arguments):
    return records(command("qm-dedup", *arguments, "--format", "jsonl"))


def test_the_score_is_against_the_representative(default):
    rows = ("id", "question"), ("1", "怎么查询话费余额？"), ("2", ""), ("3", "话费余额如何查询")
    first, empty, second = run(write("in.tsv", *rows))
    assert list(first) == ["id", "question", "group", "representative", "score"]
    assert (first["score"], empty["score"]) == (1, None)
    assert 0.5 < second["score"] < 1


def test_a_day_is_grouped_against_earlier_days_within_each_customer(default):
    header = "customer", "subject"
    write("monday.tsv", header, ("a", TICKETS[0]), ("b", TICKETS[0]), ("a", TICKETS[2]))
    command("qm-dedup", "monday.tsv", "--within", "customer", "-o", "done.xlsx")
    reworded = "How can I reset my password?"
    write(
        "tuesday.tsv",
        header,
        ("b", reworded),
        ("c", reworded),
        ("a", TICKETS[4]),
        ("c", TICKETS[0]),
    )
    line = "--within", "customer", "--against", "done.xlsx"
    rows = run("tuesday.tsv", *line)
    assert [(r["group"], r["representative"]) for r in rows] == [(2, 0), (4, 1), (5, 1), (4, 0)]
    command("qm-dedup", "tuesday.tsv", *line, "-o", "done2.csv")
    write("wednesday.tsv", header, ("a", TICKETS[4].upper()), ("a", TICKETS[2]), ("b", TICKETS[2]))
    rows = run("wednesday.tsv", *line, "--against", "done2.csv")
    assert [row["group"] for row in rows] == [5, 3, 6]


def test_a_new_row_never_joins_two_earlier_groups(default):
    done = {
        "question": ["How do I reset my password?", "How can I reset my password?"],
        " Group": [7.0, 9.0],
    }
    found = deduplicate(
        default, ["how to reset my password", "Do you sell gift cards?"], against=done
    )
    assert found.group[0] in (7, 9)
    assert (found.group[1], found.representative.tolist()) == (10, [-1, 1])


def test_bad_options_are_refused(default):
    write("in.tsv", ("id", "question"), ("1", TICKETS[0]))
    assert_refused(command("qm-dedup", "in.tsv", "--within", "team"), 2, "--within", "'team'")
    assert_refused(command("qm-dedup", "in.tsv", "--against", "in.tsv"), 2, "no column 'group'")
    write("done.tsv", ("question", "group"), (TICKETS[0], "first"))
    assert_refused(command("qm-dedup", "in.tsv", "--against", "done.tsv"), 2, "row 1", "'first'")
    assert_refused(command("qm-dedup", "in.tsv", "--against", "done.tsv", "-o", "done.tsv"), 2)
    with pytest.raises(InputError, match="2 values for 1"):
        deduplicate(default, TICKETS[:1], within=["a", "b"])
