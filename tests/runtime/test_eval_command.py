import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from sklearn import metrics

from qmkit import Matcher
from qmkit.evaluation.sample import WORST_KEPT, collect
from qmkit.files.pairs import PairRow
from qmkit.model.manifest import MANIFEST, checksum, read_manifest
from qmkit.model.seen import SEEN, Seen, fingerprints
from support import (
    BUILT_IN,
    EXAMPLE,
    LONG,
    PAIRS,
    assert_refused,
    command,
    edit_json,
    python,
    write_pairs,
)

PAIRED, LABELS = BUILT_IN.pairs, BUILT_IN.labels


@pytest.fixture
def evaluate(small):
    def run(*arguments, model=small, **options):
        return command("qm-eval", "-m", model, "--threads", 1, *arguments, **options)

    return run


@pytest.fixture
def labelled():
    return write_pairs(Path("in.tsv"), PAIRED, LABELS)


@pytest.fixture(scope="module")
def matcher(small):
    return Matcher.load(small, threads=1)


def having_seen(model, trained, calibrated=()):
    folder = shutil.copytree(model, Path("trained"))
    manifest = read_manifest(folder)
    Seen(fingerprints(trained), fingerprints(calibrated)).write(folder)
    edit_json(folder / MANIFEST, checksums={**manifest.checksums, SEEN: checksum(folder / SEEN)})
    return folder


def assert_figures(found, scores, labels):
    predictions = scores >= found["threshold"]
    assert found["pairs"] == len(labels)
    assert found["matches"] == labels.sum()
    assert found["false_matches"] == (predictions & ~labels).sum()
    assert found["missed_matches"] == (~predictions & labels).sum()
    assert found["auc"] == pytest.approx(metrics.roc_auc_score(labels, scores))
    for name in "accuracy", "precision", "recall", "f1":
        assert found[name] == pytest.approx(getattr(metrics, f"{name}_score")(labels, predictions))


def test_the_table_and_the_json_hold_the_true_figures(evaluate, labelled, matcher):
    found = json.loads(evaluate(labelled, "--json").stdout)
    assert found["threshold"] == matcher.threshold
    assert_figures(found, matcher.score(PAIRED), LABELS)
    assert "at_precision" not in found
    result = evaluate(labelled)
    assert "device: cpu" in result.stderr
    for name, (low, high) in found["intervals"].items():
        line = rf"^{name} +{found[name]:.4f}  {low:.4f} to {high:.4f}$"
        assert re.search(line, result.stdout, re.I | re.M), result.stdout


def test_reading_options_and_a_threshold_apply(evaluate, matcher):
    scores = matcher.score(PAIRED)
    threshold = float(np.median(scores))
    lines = [f"{int(y)}\t{int(not y)}\t{a}\t{b}" for (a, b), y in zip(PAIRED, LABELS, strict=True)]
    options = "--columns", "3,4,1", "--encoding", "gb18030", "--threshold", threshold
    data = "\n".join(lines).encode("gb18030")
    found = json.loads(evaluate("-", "--json", *options, input=data, encoding=None).stdout)
    assert found["threshold"] == threshold
    assert_figures(found, scores, LABELS)


def test_the_threshold_for_a_precision_gives_the_same_labels_in_qm_score(evaluate, matcher, small):
    scores = matcher.score(PAIRED)
    labels = np.random.default_rng(0).random(len(scores)) < scores.argsort().argsort() / len(scores)
    path = write_pairs(Path("in.tsv"), PAIRED, labels)
    found = json.loads(evaluate(path, "--precision", 0.8, "--json").stdout)
    target = found["at_precision"]
    [printed] = re.findall(r"--threshold ([^,]+),", evaluate(path, "--precision", 0.8).stdout)
    assert float(printed) == target["threshold"]
    rows = command("qm-score", path, "-m", small, "--threshold", printed).stdout.splitlines()
    matches = np.array([row.endswith("1") for row in rows[1:]])
    precision, recall, _ = metrics.precision_recall_curve(labels, scores)
    assert target["reached"] is True
    assert target["precision"] == labels[matches].mean() >= 0.8
    assert target["recall"] == matches[labels].mean()
    assert target["recall"] == pytest.approx(recall[precision >= 0.8].max())  # That is a float32.
    assert target["recall_cost"] == pytest.approx(found["recall"] - target["recall"])
    assert_figures(found, scores, labels)


def test_an_unreachable_precision_keeps_the_other_figures(evaluate):
    path = write_pairs(Path("in.tsv"), PAIRS * 2, [1] * 12 + [0] * 12)
    result = evaluate(path, "--precision", 0.9)
    assert result.returncode == 0
    assert "no threshold reaches a precision of 0.9; the best is 0.5000" in result.stdout
    assert "accuracy   0.5000" in result.stdout
    found = json.loads(evaluate(path, "--precision", 0.9, "--json").stdout)
    target = found["at_precision"]
    assert (found["auc"], target["reached"], target["best_precision"]) == (0.5, False, 0.5)
    assert target["threshold"] is target["recall"] is None


def test_undefined_figures_are_null(evaluate):
    path = write_pairs(Path("in.tsv"), PAIRS, [0] * 12)
    result = evaluate(path, "--json", "--threshold", 1)
    found = json.loads(result.stdout)
    assert [found[name] for name in found["intervals"]] == [1, None, None, None, None]
    assert "every pair is labelled 0" in result.stderr
    assert "AUC        undefined" in evaluate(path).stdout


def test_trained_pairs_are_left_out_and_calibrated_ones_stay(evaluate, labelled, small, matcher):
    model = having_seen(small, [(f" {b}", a) for a, b in PAIRED[:50]], PAIRED[40:70])
    result = evaluate(labelled, "--json", model=model)
    found = json.loads(result.stdout)
    assert (found["rows"], found["seen"], found["calibrated"]) == (len(PAIRED), 50, 20)
    assert_figures(found, matcher.score(PAIRED[50:]), LABELS[50:])
    assert "50 of the pairs were in the model's training data" in result.stderr
    assert re.search("20 of the pairs helped .* lean high", result.stderr)


def test_a_file_of_trained_pairs_is_refused_and_the_old_report_kept(evaluate, small):
    Path("report.html").write_text("earlier")
    result = evaluate(EXAMPLE, "--report", "report.html", model=having_seen(small, PAIRS))
    assert_refused(result, 2, "trained on all 12", "kept out of its training")
    assert result.stdout == ""
    assert Path("report.html").read_text() == "earlier"
    assert not list(Path().glob(".qm-*"))


def test_unlabelled_empty_and_cut_rows_are_counted(evaluate, labelled, matcher):
    with labelled.open("a", encoding="utf-8") as stream:
        stream.write(f"{LONG}\t怎么退\t1\n{LONG}\t退\t\n\t退\t\n \t退\t1\n退\t\u200b\t0\n退\t\t0\n")
    result = evaluate(labelled, "--json")
    found = json.loads(result.stdout)
    window = next(matcher.stream([[*PAIRED, (LONG, "怎么退")]]))
    assert (found["unlabelled"], found["empty"], found["cut"]) == (2, 3, window.cut)
    assert found["rows"] == len(PAIRED) + 6
    assert_figures(found, window.scores, np.append(LABELS, True))
    for note in "2 of the rows had no label", "3 of the rows had an empty", "had text cut":
        assert note in result.stderr


def test_the_worst_pairs_are_gathered_across_windows_without_repeats(matcher):
    rows = [PairRow([], pair, int(label)) for pair, label in zip(PAIRED, LABELS, strict=True)]
    # The first window has nothing to score, and the repeats fill more than one.
    rows = [PairRow([], PAIRS[0], None)] * 2100 + rows[:120] * 20 + rows[120:]
    steps = []
    sample = collect(matcher, rows, steps.append)
    assert sum(steps) == len(rows)
    assert len(sample.scores) == len(rows) - 2100
    ranked = sorted(zip(matcher.score(PAIRED).tolist(), PAIRED, LABELS, strict=True))
    matches, others = ([pair for _, pair, y in ranked if y == label] for label in (1, 0))
    assert [case.pair for case in sample.lowest_matches] == matches[:WORST_KEPT]
    assert [case.pair for case in sample.highest_others] == others[::-1][:WORST_KEPT]


@pytest.mark.parametrize(
    ("arguments", "word"),
    [
        (["bare.tsv"], "no labels"),
        (["blank.tsv", "--columns", "1,2,3"], "no labels"),
        ([EXAMPLE, "--columns", "1,2"], "no labels"),
        (["missing.tsv"], "missing.tsv"),
        ([EXAMPLE, "--precision", "0"], "--precision"),
        ([EXAMPLE, "--precision", "nan"], "--precision"),
        ([EXAMPLE, "--threshold", "1.5"], "--threshold"),
        ([EXAMPLE, "--report", "no/report.html"], "cannot write"),
        ([EXAMPLE, "--report", "."], "is a folder"),
        ([EXAMPLE, "--report", "-"], "name a file"),
    ],
)
def test_bad_input_is_refused_before_a_model_is_loaded(evaluate, arguments, word):
    write_pairs(Path("bare.tsv"), PAIRS)
    Path("blank.tsv").write_text("text_a\ttext_b\tlabel\nrefund?\tmoney back?\t\n")
    assert_refused(evaluate(*arguments, model="absent"), 2, word)


def test_a_file_of_empty_questions_is_refused(evaluate):
    path = write_pairs(Path("in.tsv"), [("refund?", "")], [1])
    assert_refused(evaluate(path, "--columns", "1,2,3"), 2, "two questions")


def test_no_input_is_overwritten(evaluate, labelled, small):
    before = labelled.read_bytes()
    os.link(labelled, "link.html")
    assert_refused(evaluate(labelled, "--report", "link.html"), 2, "is the input")
    with labelled.open("a") as stream:
        assert_refused(evaluate(labelled, stdout=stream, stderr=subprocess.PIPE), 2, "is the input")
    assert labelled.read_bytes() == before
    model = shutil.copytree(small, Path("model"))
    assert_refused(evaluate(labelled, "--report", model / MANIFEST, model=model), 2, "is the input")
    assert read_manifest(model) == read_manifest(small)


def test_a_full_disk_does_not_cost_the_figures(evaluate):
    result = evaluate(EXAMPLE, "--json", "--report", "/dev/full")
    assert_refused(result, 1, "No space")
    assert json.loads(result.stdout)["pairs"] == len(PAIRS)


def test_it_imports_no_package_for_training_testing_or_search():
    code = "import sys, qmkit.commands.evaluate; print(*sys.modules)"
    assert not {"torch", "transformers", "scipy", "sklearn", "faiss"} & set(python(code).split())
