import os
import shutil
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from threading import Thread

import pytest
import torch

from qmkit import InputError, Matcher
from qmkit.export.pipeline import export
from support import (
    BUILT_IN,
    CHECKED,
    EXAMPLE,
    PAIRS,
    assert_refused,
    command,
    edit_json,
    write_pairs,
)


def test_the_commands_chain_with_no_flags(checkpoint):
    assert_refused(command("qm-export"), 2, "qm-checkpoint", "default")
    shutil.copytree(checkpoint, "qm-checkpoint")
    result = command("qm-export", "--quantize")
    assert (result.returncode, result.stdout) == (0, "")
    assert "of labels are the same" in result.stderr
    assert "model: qm-model" in command("qm-score", EXAMPLE).stderr
    assert sorted(path.name for path in Path().iterdir()) == ["qm-checkpoint", "qm-model"]
    assert str(Path.cwd()) not in Path("qm-model/manifest.json").read_text("utf-8")


def test_calibration_meets_its_precision_and_stores_no_text():
    secret = "13800138000"
    pairs = [(f"{a} {secret}", b) for a, b in BUILT_IN.pairs[118:]]
    labelled = write_pairs(Path("labelled.tsv"), pairs, BUILT_IN.labels[118:])
    name = "sentence-transformers/all-MiniLM-L6-v2"
    result = command("qm-export", name, "--quantize", "--calibrate", labelled, "--precision", 0.95)
    assert result.returncode == 0, result.stderr
    matcher = Matcher.load("qm-model")
    chosen = BUILT_IN.labels[118:][matcher.score(pairs) >= matcher.threshold]
    assert chosen.mean() >= 0.95
    assert len(chosen) > 10
    assert matcher.manifest.parity["cpu"].pairs == len(CHECKED) + len(pairs) - len(pairs) // 10
    assert not any(secret.encode() in path.read_bytes() for path in matcher.folder.iterdir())


def test_bad_labels_are_refused_before_the_model_is_looked_for():
    def calibrate(*arguments):
        return command("qm-export", "./absent", *arguments)

    assert_refused(calibrate("--calibrate", write_pairs(Path("bare"), PAIRS)), 2, "needs labels")
    assert_refused(calibrate("--calibrate", EXAMPLE), 2, "at least 10", "6 and 6")
    assert_refused(calibrate("--precision", 0.9), 2, "--calibrate")
    assert_refused(calibrate(), 2, "not a folder")


def test_only_a_model_is_replaced_and_only_by_force(checkpoint, small):
    model = shutil.copytree(small, Path("model"))
    with pytest.raises(InputError, match="--force"):
        export(str(checkpoint), model)
    with pytest.raises(InputError, match="not a model"):
        export(str(checkpoint), checkpoint, force=True)
    with pytest.raises(InputError, match="--max-length"):
        export(str(checkpoint), model, force=True, max_length=999)
    (model / "notes.txt").touch()
    with pytest.raises(InputError, match=r"notes\.txt"):
        export(str(checkpoint), model, force=True)
    assert Matcher.load(model).manifest.kind == "sentence"
    (model / "notes.txt").unlink()
    export(str(checkpoint), model, force=True)
    assert Matcher.load(model).manifest.kind == "cross"


def test_a_name_that_the_hub_refuses_is_bad_input():
    class Refuse(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_error(403)

    with HTTPServer(("127.0.0.1", 0), Refuse) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        hub = {"HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}", "HF_HOME": "hub"}
        result = command("qm-export", "someone/private", env=hub)
        server.shutdown()
    assert_refused(result, 2, "someone/private", "check the name")


def test_a_timeout_that_stands_for_none_does_not_stop_a_download():
    hub = {"HF_HUB_ETAG_TIMEOUT": "1500000000", "HF_HUB_CACHE": "hub"}
    assert command("qm-export", "sentence-transformers/all-MiniLM-L6-v2", env=hub).returncode == 0


def cut(path):
    path.write_bytes(path.read_bytes()[:-40])


FAULTS = {
    "damaged": lambda source: cut(source / "model.safetensors"),
    "config.json is damaged": lambda source: cut(source / "config.json"),
    "Expected `object`": lambda source: (source / "tokenizer_config.json").write_text("[]"),
    "modules.json is damaged": lambda source: (source / "modules.json").write_text('[{"idx": 0}]'),
    "no whole model": lambda source: (source / "model.safetensors").unlink(),
    "no tokenizer": lambda source: (source / "vocab.txt").unlink(),
    "lacks encoder.layer.2": lambda source: edit_json(source / "config.json", num_hidden_layers=3),
    "own Python code": lambda source: edit_json(source / "config.json", auto_map={}),
    "more tokens": lambda source: (source / "added_tokens.json").write_text('{"newword": 99999}'),
}


@pytest.mark.parametrize("message", FAULTS)
def test_a_broken_checkpoint_is_named_and_nothing_is_left(checkpoint, message):
    FAULTS[message](shutil.copytree(checkpoint, Path("source")))
    with pytest.raises(InputError, match=message):
        export("source", Path("model"))
    assert [path.name for path in Path().iterdir()] == ["source"]


def test_code_in_a_bin_file_is_not_run(checkpoint):
    class Trap:
        def __reduce__(self):
            return os.mkdir, ("sprung",)

    (shutil.copytree(checkpoint, Path("source")) / "model.safetensors").unlink()
    torch.save({"weight": Trap()}, "source/pytorch_model.bin")
    with pytest.raises(InputError, match="more than tensors"):
        export("source", Path("model"))
    assert not Path("sprung").exists()
