import json
import os
import pty
import shutil
import subprocess
import sys
from compression import gzip, zstd
from contextlib import suppress
from pathlib import Path

import numpy as np
import openpyxl
import pytest

from qmkit import Matcher
from support import EXAMPLE, LONG, PAIRS, assert_refused, command, write_pairs


@pytest.fixture
def score(small):
    return lambda *arguments, **options: command("qm-score", "-m", small, *arguments, **options)


def test_rows_come_back_with_the_matchers_scores_and_true_metrics(score, small):
    expected = Matcher.load(small).score(PAIRS)
    threshold = float(np.median(expected))
    result = score(EXAMPLE, "--threshold", threshold)
    header, *rows = (line.split("\t") for line in result.stdout.splitlines())
    assert header == ["text_a", "text_b", "label", "score", "match"]
    assert ["\t".join(row[:3]) for row in rows] == EXAMPLE.read_text("utf-8").splitlines()[1:]
    labels, scores, matches = np.array([row[2:] for row in rows], float).T
    np.testing.assert_allclose(scores, expected, atol=1e-6)
    np.testing.assert_array_equal(matches, expected >= threshold)
    f1 = 2 * (labels * matches).sum() / (labels.sum() + matches.sum())
    assert f"accuracy {np.mean(labels == matches):.4f}, F1 {f1:.4f}" in result.stderr
    assert "device: cpu" in result.stderr


def test_empty_and_cut_rows_are_kept_and_counted(score):
    records = [
        {"id": 1, "q1": "", "q2": "x"},
        {"q1": LONG, "q2": "怎么退", "tags": ["a"], "score": 9},
    ]
    result = score("-", "--format", "jsonl", "--raw", input=json.dumps(records))
    first, second = map(json.loads, result.stdout.splitlines())
    assert first == {**records[0], "raw": None, "score": None, "match": None}
    assert (second["q1"], second["tags"], second["input_score"]) == (LONG, ["a"], 9)
    assert 0 <= second["score"] <= 1
    assert -1 < second["raw"] < 1
    assert "1 of the rows had an empty question" in result.stderr
    assert "1 of the pairs had text cut" in result.stderr
    assert "accuracy" not in result.stderr


def test_the_extension_picks_the_format(score):
    for name in "out.xlsx", "out.csv", "out.jsonl.gz", "out.jsonl.zst":
        assert score(EXAMPLE, "-o", name).stdout == ""
    sheet = list(openpyxl.load_workbook("out.xlsx").active.values)
    assert [row[:2] for row in sheet[1:]] == PAIRS
    assert Path("out.csv").read_text("utf-8").startswith("\ufefftext_a,text_b,")
    lines = gzip.decompress(Path("out.jsonl.gz").read_bytes()).splitlines()
    assert zstd.decompress(Path("out.jsonl.zst").read_bytes()).splitlines() == lines
    assert [json.loads(line)["score"] for line in lines] == [row[3] for row in sheet[1:]]


def test_output_is_utf8_in_any_locale(score):
    ascii_only = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    assert score(EXAMPLE, env=ascii_only).stdout == score(EXAMPLE).stdout


def test_the_model_is_chosen_in_order(small, default):
    def chosen(*arguments, **env):
        return command("qm-score", EXAMPLE, *arguments, env=env).stderr.split()[1]

    assert chosen() == "default"
    shutil.copytree(small, "qm-model")
    assert chosen() == "qm-model"
    assert chosen(QM_MODEL=str(small)) == str(small)
    assert chosen("-m", "qm-model", QM_MODEL=str(small)) == "qm-model"
    assert_refused(command("qm-score", EXAMPLE, env={"QM_MODEL": "gone"}), 2, "gone")


def test_a_late_bad_line_stops_before_any_output(score):
    path = write_pairs(Path("in.tsv"), [*PAIRS * 500, ("\x1b[2Jragged",)])
    Path("out.tsv").write_text("earlier")
    assert_refused(score(path, "-o", "out.tsv"), 2, "in.tsv: line 6002")
    assert Path("out.tsv").read_text() == "earlier"
    result = score(path)
    assert result.stdout == ""
    assert "\x1b" not in result.stderr


def test_the_input_is_never_overwritten(score, small):
    shutil.copy(EXAMPLE, "in.tsv")
    os.link("in.tsv", "link.tsv")
    assert_refused(score("in.tsv", "-o", "link.tsv"), 2, "is the input")
    with Path("in.tsv").open("r+") as stream:
        assert_refused(score("-", "-o", "in.tsv", stdin=stream), 2, "is the input")
        assert_refused(score("in.tsv", stdout=stream, stderr=subprocess.PIPE), 2, "is the input")
    assert_refused(score("in.tsv", "-o", small / "weights.bin"), 2, "is the input")
    assert Path("in.tsv").read_bytes() == EXAMPLE.read_bytes()


@pytest.mark.parametrize(
    ("arguments", "status", "word"),
    [
        (["missing.tsv"], 2, "missing.tsv"),
        (["."], 2, "has no pairs"),
        ([EXAMPLE, "--threshold", "nan"], 2, "--threshold"),
        ([EXAMPLE, "--format", "pdf"], 2, "--format"),
        ([EXAMPLE, "--nope"], 2, "--nope"),
        ([EXAMPLE, "-o", "no/folder.tsv"], 2, "cannot write"),
        ([EXAMPLE, "-o", "/dev/full"], 1, "No space"),
        ([EXAMPLE, "--device", "cuda"], 1, "CUDA"),
    ],
)
def test_failures_are_one_line(score, arguments, status, word):
    assert_refused(score(*arguments), status, word)


def test_a_closed_pipe_ends_it_quietly(score):
    reader, writer = os.pipe()
    os.close(reader)
    result = score(EXAMPLE, stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert result.returncode == 1
    assert "rror" not in result.stderr


def test_a_terminal_shows_progress(small):
    screen, terminal = pty.openpty()
    arguments = [Path(sys.executable).with_name("qm-score"), EXAMPLE, "-m", small, "-o", "out.tsv"]
    shown = b""
    with subprocess.Popen(arguments, stderr=terminal, env={**os.environ, "TERM": "xterm"}):
        os.close(terminal)
        with suppress(OSError):
            while more := os.read(screen, 4096):
                shown += more
    os.close(screen)
    assert b"12/12" in shown
