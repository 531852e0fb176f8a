import json
import logging
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import load_file

from qmkit import InputError, Matcher, QmError
from qmkit.export.pipeline import export
from qmkit.scoring.metrics import auc
from qmkit.train import loop
from qmkit.train.pipeline import Files, train
from qmkit.train.settings import Choices
from qmkit.train.workspace import Workspace
from support import BUILT_IN, EXAMPLE, assert_refused, command, edit_json, topic_pairs, write_pairs

SOME, LABELS = topic_pairs(60, seed=2)
STATE = Path("qm-checkpoint.unfinished/state.safetensors")


def fit(pairs, base, target="qm-checkpoint", *, dev=None, resume=False, force=False, **choices):
    choices = Choices(base=str(base), **{"epochs": 1, **choices})
    train(
        Files(pairs, dev), choices, Path(target), resume=resume, force=force, threads=1, mixed=False
    )
    return json.loads(Path(target, "qmkit.json").read_bytes())


def succeeds(*arguments, **options):
    result = command(*arguments, **options)
    assert result.returncode == 0, result.stderr
    return result


def test_the_three_commands_chain_on_the_real_model_and_training_helps(default):
    # Each question has a paraphrase and then a near miss, so twos keep a question on one side.
    ours = np.arange(240) // 2 % 3 > 0
    known, new = BUILT_IN.select(ours), BUILT_IN.select(~ours)
    write_pairs(Path("pairs.tsv"), known.pairs, known.labels)
    trained = succeeds("qm-train", "pairs.tsv", "--epochs", 2)
    assert not trained.stdout
    assert "of which 0 share a question" in trained.stderr
    assert "from held-out pairs" in succeeds("qm-export", "--quantize").stderr
    assert Path("qm-model/sentencepiece.model").exists()
    assert "model: qm-model (siamese on" in succeeds("qm-score", EXAMPLE).stderr
    write_pairs(Path("all.tsv"), BUILT_IN.pairs, BUILT_IN.labels)
    figures = json.loads(succeeds("qm-eval", "all.tsv", "--json").stdout)
    assert figures["seen"] + figures["calibrated"] == 160
    assert figures["pairs"] == 240 - figures["seen"] > 80
    before, after = (m.score(new.pairs, raw=True) for m in (default, Matcher.load("qm-model")))
    assert auc(after, new.labels) > auc(before, new.labels) + 0.01
    assert not any(path.name.endswith(".unfinished") for path in Path().iterdir())


@pytest.mark.parametrize(
    ("pairs", "labels", "words"),
    [
        (SOME, None, "no labels"),
        (SOME, [0] * 60, "no matches"),
        (SOME[:8], [0, 1] * 4, "too few pairs"),
        (SOME[:2] * 50, [0, 1] * 50, "too few pairs"),
        (SOME, [1] * 2 + [0] * 58, "too few pairs"),
        (SOME[:5], [1] * 5, "too few pairs"),
        ([], [], "too few pairs"),
    ],
)
def test_bad_data_is_refused_before_the_base_is_looked_for(pairs, labels, words):
    write_pairs(Path("pairs.tsv"), pairs, labels)
    assert_refused(command("qm-train", "pairs.tsv", "--base", "./absent"), 2, words)
    assert [path.name for path in Path().iterdir()] == ["pairs.tsv"]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--base", "./absent"], "not a folder"),
        (["--no-tags"], "--arch imaf"),
        (["--encoder", "gru", "--arch", "imaf"], "--arch dssm"),
        (["--dictionary", EXAMPLE], "--arch imaf"),
        (["--learning-rate", "nan"], "--learning-rate"),
        (["--epochs", "0"], "--epochs"),
        (["--dev", "absent.tsv"], "absent.tsv"),
    ],
)
def test_bad_options_are_refused_and_leave_nothing(options, words, pairs):
    assert_refused(command("qm-train", pairs, *options), 2, words)
    assert not list(Path().iterdir())


def test_a_killed_run_resumes_to_the_very_same_weights(pairs, base):
    options = {"epochs": 8, "patience": 0, "seed": 3}
    flags = [
        "--base",
        base,
        "--threads",
        1,
        "--float32",
        *(x for k, v in options.items() for x in (f"--{k}", v)),
    ]
    with subprocess.Popen(
        [Path(sys.executable).with_name("qm-train"), pairs, *map(str, flags)]
    ) as run:
        while not STATE.exists() and run.poll() is None:
            time.sleep(0.005)
        run.send_signal(signal.SIGKILL)
    assert not Path("qm-checkpoint").exists()
    saved = STATE.read_bytes()
    with pytest.raises(InputError, match="--resume"):
        fit(pairs, base, **options)
    with pytest.raises(InputError, match="differs in its seed"):
        fit(pairs, base, resume=True, **options | {"seed": 4})
    with pytest.raises(InputError, match="differs in its data"):
        fit(write_pairs(Path("other.tsv"), SOME, LABELS), base, resume=True, **options)
    with pytest.raises(InputError, match="not a folder"):
        fit(pairs, "./absent", force=True)
    assert STATE.read_bytes() == saved
    assert "resuming at step" in succeeds("qm-train", pairs, *flags, "--resume").stderr
    assert not STATE.parent.exists()
    resumed = fit(pairs, base, resume=True, **options)  # Nothing is left to do.
    assert fit(pairs, base, "whole", **options) == resumed
    other = fit(pairs, base, "reseeded", **options | {"seed": 4})
    assert other["checksums"]["model.safetensors"] != resumed["checksums"]["model.safetensors"]


def test_training_stops_early_and_keeps_the_best_weights(pairs, base):
    # What training learns, this dev file mostly contradicts.
    asked, truth = topic_pairs(60, seed=5)
    dev = write_pairs(Path("dev.tsv"), asked, truth ^ (np.arange(60) % 9 < 5))
    record = fit(pairs, base, dev=dev, epochs=30, learning_rate=1e-3, patience=2)
    aucs = list(record["held_out_auc"].values())
    assert len(aucs) < 30
    assert aucs[-3] == max(aucs) > aucs[-1]
    export("qm-checkpoint", Path("model"))
    found = auc(Matcher.load("model").score(asked, raw=True), truth ^ (np.arange(60) % 9 < 5))
    assert abs(found - max(aucs)) < abs(found - aucs[-1])


def test_skewed_labels_give_a_model_that_finds_the_matches(base):
    skewed = write_pairs(Path("skewed.tsv"), *topic_pairs(1000, seed=6, matches=0.03))
    fit(skewed, base, epochs=2, learning_rate=2e-3)
    export("qm-checkpoint", Path("model"))
    matcher, (asked, truth) = Matcher.load("model"), topic_pairs(200, seed=7)
    assert np.mean((matcher.score(asked) >= matcher.threshold) == truth) > 0.85


def test_a_batch_of_long_questions_goes_through_in_parts_to_the_same_end(pairs, base, monkeypatch):
    shutil.copytree(base, "steady")
    edit_json(Path("steady/config.json"), hidden_dropout_prob=0, attention_probs_dropout_prob=0)
    fit(pairs, "steady", "whole", architecture="cross")
    monkeypatch.setattr(loop, "_PASS_TOKENS", 100)
    fit(pairs, "steady", "parts", architecture="cross")
    name = "bert.encoder.layer.0.output.dense.weight"
    whole, parts = (load_file(f"{run}/model.safetensors")[name] for run in ("whole", "parts"))
    moved = np.abs(whole - load_file(base / "model.safetensors")[name.removeprefix("bert.")]).mean()
    assert 0 < np.abs(whole - parts).mean() < moved / 100


def test_the_columns_of_groups_do_not_hide_the_labels_of_a_dev_file(pairs):
    rows = "".join(f"where is order {n},how do I find order {n}\n" for n in range(20))
    Path("groups.csv").write_text("text_a,text_b\n" + rows)
    sources = Files(Path("groups.csv"), pairs, groups=True, columns="text_a,text_b").read()
    held_out = sources.split(lambda texts: np.eye(len(texts), dtype=np.float32), 0).held_out
    assert held_out.labels.tolist() == topic_pairs(400, seed=0)[1].tolist()


def test_groups_of_wordings_train(base, caplog):
    caplog.set_level(logging.INFO, "qmkit")
    asked = [text for pair in topic_pairs(60, seed=8)[0] for text in pair]
    rows = "".join(f"{text}\t{'refund' if '退款' in text else 'password'}\n" for text in asked)
    Path("faq.tsv").write_text("question\tintent\n" + rows, "utf-8")
    record = fit(Path("faq.tsv"), base, epochs=10, learning_rate=5e-3)
    assert "mining hard non-matches" in caplog.text
    assert record["job"]["settings"]["loss"] == "groups"
    assert max(record["held_out_auc"].values()) > 0.95
    result = command("qm-export", "--gml")
    assert "non-matches were mined" in result.stderr
    assert "weights learned from 0" in result.stderr


def test_two_processes_train_one_model(pairs, base):
    # On a CPU as on GPUs, --multi_gpu means one process for each device.
    launch = ["launch", "--multi_gpu", "--num_processes", 2, "--main_process_port", 0]
    options = [
        "--base",
        base,
        "--arch",
        "imaf",
        "--epochs",
        3,
        "--learning-rate",
        2e-3,
        "--device",
        "cpu",
    ]
    result = succeeds("accelerate", *launch, "-m", "qmkit.train", pairs, *options)
    assert result.stderr.count("2 processes") == result.stderr.count("wrote qm-checkpoint") == 1
    record = json.loads(Path("qm-checkpoint/qmkit.json").read_bytes())
    assert max(record["held_out_auc"].values()) > 0.95


def test_nothing_but_a_checkpoint_is_replaced_and_that_only_by_force(pairs, base):
    first = fit(pairs, base)
    with pytest.raises(InputError, match="--force"):
        fit(pairs, base, seed=1)
    with pytest.raises(QmError, match="--max-length"):
        fit(pairs, base, force=True, max_length=9999)
    assert fit(pairs, base, resume=True) == first
    assert fit(pairs, base, seed=1, force=True) != first
    shutil.copy(pairs, "qm-checkpoint/mine.tsv")
    with pytest.raises(InputError, match=r"also holds mine\.tsv"):
        fit(pairs, base, force=True)
    with pytest.raises(InputError, match="not a checkpoint"):
        fit(pairs, base, base, force=True)
    with (
        Workspace(Path("busy"), resume=False, force=False).claim(),
        pytest.raises(InputError, match="another run"),
    ):
        fit(pairs, base, "busy")


def test_a_run_never_replaces_its_own_input(pairs, base):
    fit(pairs, base)
    with pytest.raises(InputError, match="is an input"):
        fit(pairs, base, dev=Path("qm-checkpoint/held_out.jsonl"), force=True)
    with pytest.raises(InputError, match="is an input"):
        fit(pairs, "qm-checkpoint", force=True)


def test_a_damaged_or_newer_checkpoint_is_refused_by_name(pairs, base):
    fit(pairs, base, architecture="dssm")
    os.truncate("qm-checkpoint/layers.onnx", 100)
    with pytest.raises(InputError, match=r"layers\.onnx does not match"):
        export("qm-checkpoint", Path("model"))
    edit_json(Path("qm-checkpoint/qmkit.json"), format=99)
    with pytest.raises(InputError, match="upgrade qmkit"):
        export("qm-checkpoint", Path("model"))
    Path("qm-checkpoint/qmkit.json").unlink()
    with pytest.raises(InputError, match=r"qmkit\.json is missing"):
        export("qm-checkpoint", Path("model"))
