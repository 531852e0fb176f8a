import csv
import io
import json
import os
from pathlib import Path

import openpyxl
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from qmkit import InputError
from qmkit.atomic import whole_file, whole_folder
from qmkit.files.output import Format, Score, check_fits, result_header, write_table
from qmkit.files.pairs import open_pairs

HEADER = ["text_a", "text_b", "score", "match"]
FORMULAS = ["=1+1", "+A1", "-2+3", "@SUM(A1)", " =cmd()", "{=A1}", "<r><t>x</t></r>", "http://a.b"]
in_one_directory = settings(
    suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=300
)


def written(kind, rows):
    stream = io.BytesIO()
    write_table(stream, kind, HEADER, rows)
    return stream.getvalue()


@in_one_directory
@given(
    kind=st.sampled_from([Format.TSV, Format.CSV, Format.JSONL]),
    pairs=st.lists(
        st.tuples(*[st.text('ab退"\n,;\\ \u2028\t\r', max_size=8)] * 2), min_size=1, max_size=6
    ),
)
def test_what_is_written_reads_back_the_same(kind, pairs):
    if kind is Format.CSV:  # There, a leading control character gets a guard.
        pairs = [tuple(text.lstrip("\t\r") for text in pair) for pair in pairs]
    Path("out").write_bytes(written(kind, [[*pair, Score(0.5), 1] for pair in pairs]))
    with open_pairs(Path("out")) as file:
        assert [tuple(row.cells[:2]) for row in file] == pairs
        assert file.columns.label is None


@in_one_directory
@given(
    st.lists(
        st.sampled_from(
            [
                '"',
                "\t",
                ",",
                "\n",
                "[",
                "]",
                "{",
                "}",
                ":",
                "1",
                "q1",
                "q2",
                "a b c?",
                "退",
                " ",
                "label",
                "null",
            ]
        )
    )
)
def test_any_text_is_read_or_refused(parts):
    Path("in").write_text("".join(parts), "utf-8")
    try:
        with open_pairs(Path("in")) as file:
            assert [len(row.cells) for row in file] == [len(file.names)] * len(file)
    except InputError as error:
        assert str(error).startswith("in: ")


def test_formulas_stay_text_in_a_sheet():
    content = written(
        Format.XLSX, [[text, 12345678901234567890, Score(0.25), 0] for text in FORMULAS]
    )
    rows = list(openpyxl.load_workbook(io.BytesIO(content)).active.iter_rows(min_row=2))
    assert [(row[0].value, row[0].data_type) for row in rows] == [(text, "s") for text in FORMULAS]
    assert [cell.value for cell in rows[0][1:]] == ["12345678901234567890", 0.25, 0]


def test_formulas_are_guarded_in_csv_and_untouched_for_programs():
    rows = [[text, "-1.5", None, None] for text in FORMULAS[:5]]
    cells = list(csv.reader(io.StringIO(written(Format.CSV, rows).decode("utf-8-sig"))))[1:]
    assert cells == [["'" + text, "-1.5", "", ""] for text in FORMULAS[:5]]
    assert written(Format.TSV, rows).splitlines()[1] == b"=1+1\t-1.5\t\t"
    record = json.loads(written(Format.JSONL, rows).splitlines()[0])
    assert record == {"text_a": "=1+1", "text_b": "-1.5", "score": None, "match": None}


def test_clashing_columns_are_kept_under_other_names():
    header = result_header(["q", "q", "score", "input_score", "Match"], ["score", "match"])
    assert header == ["q", "q_2", "input_score_2", "input_score", "input_Match", "score", "match"]


def test_a_sheet_is_refused_what_it_would_cut():
    check_fits(Format.XLSX, 1_048_575, 32_767)
    for rows, cell in (1_048_576, 1), (1, 32_768):
        with pytest.raises(InputError, match="--format tsv"):
            check_fits(Format.XLSX, rows, cell)


def test_a_failed_write_leaves_what_was_there():
    Path("out").write_text("old")
    Path("model").mkdir()
    Path("model/file").write_text("old")
    with (
        pytest.raises(KeyboardInterrupt),
        whole_file(Path("out")) as stream,
        whole_folder(Path("model"), replace=True) as folder,
    ):
        stream.write(b"new")
        (folder / "file").write_text("new")
        raise KeyboardInterrupt
    assert sorted(path.name for path in Path().iterdir()) == ["model", "out"]
    assert Path("out").read_text() == Path("model/file").read_text() == "old"


def test_a_replaced_file_keeps_its_link_and_privacy():
    Path("real").touch(0o600)
    Path("link").symlink_to("real")
    with whole_file(Path("link")) as stream:
        stream.write(b"new")
    assert Path("link").is_symlink()
    assert (Path("real").read_text(), Path("real").stat().st_mode & 0o777) == ("new", 0o600)


def test_a_pipe_is_written_to_and_not_replaced():
    os.mkfifo("pipe")
    reader = os.open("pipe", os.O_RDONLY | os.O_NONBLOCK)
    with whole_file(Path("pipe")) as stream:
        stream.write(b"new")
    assert os.read(reader, 9) == b"new"
    os.close(reader)
