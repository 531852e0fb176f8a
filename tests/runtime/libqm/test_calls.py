"""What a C program gets from each function."""

import json
import shutil

import numpy as np
import pytest

from c_programs import run_c, table
from qmkit import GmlOptions, Matcher
from support import BUILT_IN, LONG, PAIRS, command, edit_json, topic_pairs, write_pairs

ODD = [("", "退款"), (LONG, "退款"), ("\ufeff退款 ", "😀"), ("%s%n", "[SEP]")]


def test_bad_arguments_are_refused_by_name_and_leave_the_scores_alone(host, small):
    assert run_c(host("calls"), "arguments", small) == ""


def test_the_default_model_scores_as_the_command_does(host, default, tmp_path):
    pairs = [*PAIRS, *BUILT_IN.pairs, *ODD]
    info, scores, _ = table([host("calls")], "default", pairs, QM_CACHE=default.folder.parent)
    np.testing.assert_array_equal(scores, default.score(pairs))
    result = command("qm-score", write_pairs(tmp_path / "pairs.tsv", pairs), "--format", "jsonl")
    rows = list(map(json.loads, result.stdout.splitlines()))
    np.testing.assert_allclose(scores, np.array([r["score"] for r in rows], float), atol=1e-6)
    assert list(scores >= np.float32(info[6])) == [bool(row["match"]) for row in rows]
    name = default.manifest.source.name
    assert info == [name, "sentence", "int8", "cpu", "128", str(default.threads), "0.5", "nan"]


def test_gml_scores_as_python_does_with_stored_evidence_or_a_file(host, checkpoint, tmp_path):
    evidence = write_pairs(tmp_path / "证据.tsv", *topic_pairs(400, 0, matches=0.3))
    command("qm-export", checkpoint, "--evidence", evidence, "-o", "模型", check=True)
    pairs = [*topic_pairs(2500, 1)[0], *ODD]  # More than one window.
    other = write_pairs(tmp_path / "other.tsv", *topic_pairs(300, 2))
    plain = Matcher.load("模型")
    for env, options in [
        ({}, {"gml": True}),
        (
            {"EVIDENCE": other, "NEIGHBOURS": 2},
            {"evidence": other, "gml": GmlOptions(neighbours=2)},
        ),
    ]:
        matcher = Matcher.load("模型", **options)
        info, scores, refined = table([host("calls")], "模型", pairs, **env)
        np.testing.assert_array_equal(scores, plain.score(pairs))
        np.testing.assert_allclose(refined, matcher.score(pairs), atol=1e-6)
        assert np.nanmax(abs(refined - scores)) > 0.1
        assert info[1:3] == ["cross", "float32"]
        assert list(np.float32(info[6:])) == list(np.float32([plain.threshold, matcher.threshold]))
    assert table([host("calls")], "模型", PAIRS, SKIP=1)[0][-1] == "nan"


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (lambda folder: (folder / "weights.bin").write_bytes(b"cut"), "weights.bin"),
        (lambda folder: (folder / "cpu.onnx").unlink(), "cpu.onnx"),
        (lambda folder: (folder / "manifest.json").write_bytes(b"\xff{"), "manifest.json"),
        (lambda folder: edit_json(folder / "manifest.json", format=99), "upgrade"),
        (lambda folder: edit_json(folder / "manifest.json", parity={}), "manifest.json"),
    ],
)
def test_a_damaged_model_is_refused(host, small, tmp_path, damage, words):
    damage(shutil.copytree(small, tmp_path / "model"))
    said = run_c(host("calls"), "table", "model")
    assert said.startswith("2 ") and words in said


def test_a_long_message_is_cut_between_characters(host):
    for padding in "", "x", "xx":
        said = run_c(host("calls"), "table", padding + "/".join(["模型" * 30] * 15))
        assert 2040 < len(said.encode()) <= 2050
