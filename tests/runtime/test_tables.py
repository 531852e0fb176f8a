"""pandas and polars tables, and dicts of columns, from Python."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

from qmkit import Index, InputError, deduplicate

MAKERS = {
    "dict": dict,
    "pandas": pd.DataFrame,
    "pandas with NA": lambda columns: pd.DataFrame(columns).convert_dtypes().set_index([[7, 5, 3]]),
    "pandas' to_dict": lambda columns: pd.DataFrame(columns).to_dict(),
    "polars": pl.DataFrame,
}
QUESTIONS = ["How do I reset my password?", None, "HOW DO I RESET MY PASSWORD"]


@pytest.fixture(params=MAKERS.values(), ids=MAKERS)
def make(request):
    return request.param


def test_scoring(default, make):
    others = ["How can I reset my password?", "Who are you?", "Is parking free?"]
    expected = default.score(list(zip([q or "" for q in QUESTIONS], others, strict=True)))
    table = make({"id": [1, 2, 3], "question1": QUESTIONS, "question2": others})
    np.testing.assert_array_equal(default.score(table), expected)
    table = make({"x": QUESTIONS, "y": ["Where is it?"] * 3, "z": others})
    np.testing.assert_array_equal(default.score(table, columns="x,z"), expected)
    assert np.isnan(expected).tolist() == [False, True, False]


def test_deduplicating(default, make):
    table = make({"id": [1, 2, 3], "question": QUESTIONS, "team": ["a", "a", None]})
    assert deduplicate(default, table).group.tolist() == [1, 2, 1]
    assert deduplicate(default, table, within="team").group.tolist() == [1, 2, 3]


def test_indexing(default, make):
    table = make(
        {"question": [*QUESTIONS[:2], "Is parking free?"], "answer": ["Here", None, "Yes"]}
    )
    hit = Index.build(default, table).search("is parking free")[0]
    assert (hit.row, hit.answer) == (2, "Yes")


@pytest.mark.parametrize("series", [pd.Series, pl.Series])
def test_one_column(default, series):
    assert deduplicate(default, series(QUESTIONS)).group.tolist() == [1, 2, 1]


def test_a_dict_from_question_to_answer_is_still_a_faq(default):
    for answers in ("Here", "Yes"), (["Here", "or there"], ["Yes", "always"]):
        faq = dict(zip([QUESTIONS[0], "Is parking free?"], answers, strict=True))
        assert Index.build(default, faq).search("is parking free")[0].answer == answers[1]


def test_an_empty_table_gives_empty_results(default):
    assert not len(default.score(pd.DataFrame({"text_a": [], "text_b": []})))
    assert not len(deduplicate(default, pl.DataFrame({"question": []})).group)


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ({"question": ["a", "b"], "id": [1]}, "differ in length"),
        ({"question": "How?"}, "not a column"),
        (pd.DataFrame([["a", "b"]], columns=["q", "q"]), "one name"),
        (pl.DataFrame({"question": ["a"]}).lazy(), "collect"),
    ],
)
def test_what_is_no_table_is_refused(default, table, message):
    with pytest.raises(InputError, match=message):
        deduplicate(default, table)
