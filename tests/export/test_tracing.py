"""Architectures that our builder does not know, through transformers' exporter and optimum's."""

import site
import subprocess
import sys
import tomllib
from pathlib import Path

import numpy as np
import onnx
import pytest
import torch
from safetensors.torch import load_file, save_file
from sentence_transformers import SentenceTransformer
from transformers import AutoTokenizer

from cuda_kernels import without_kernels
from qmkit import InputError, Matcher
from qmkit.export.pipeline import export
from support import (
    LONG,
    PAIRS,
    ROOT,
    TINY,
    assert_refused,
    edit_json,
    save_model,
    sentence_cosines,
    torch_scores,
    write_wordpiece,
)

SOURCE, MODEL = Path("source"), Path("model")
ANY_LENGTH = [*PAIRS, (LONG, "怎么退"), ("a", "VIP")]
MARKS = {"pad_token_id": 0, "bos_token_id": 1, "eos_token_id": 2}
SETTINGS = {
    "DistilBertForSequenceClassification": {},
    # A matrix this large shows whether the exporter leaves it in a form that can be quantized.
    "ElectraModel": {"embedding_size": 16, "intermediate_size": 9000, "initializer_range": 0.05},
    "ModernBertModel": {**MARKS, "cls_token_id": 1, "sep_token_id": 2, "local_attention": 16},
    "Qwen3Model": {**MARKS, "num_key_value_heads": 2, "head_dim": 8},
    "MPNetModel": {},
}


def save(name):
    settings = {**TINY, **SETTINGS[name], "vocab_size": write_wordpiece(SOURCE)}
    AutoTokenizer.from_pretrained(SOURCE).save_pretrained(SOURCE)
    if name != "ElectraModel":
        edit_json(
            SOURCE / "tokenizer_config.json", model_input_names=["input_ids", "attention_mask"]
        )
    if name.startswith("Distil"):
        settings["hidden_dim"] = settings.pop("intermediate_size")
    return save_model(SOURCE, name, **settings)


def expected(model):
    if hasattr(model, "classifier"):
        return torch_scores(model, SOURCE, ANY_LENGTH, segments=False)
    reference = SentenceTransformer(str(SOURCE), device="cpu")
    reference.max_seq_length, reference[1].pooling_mode = 64, "mean"
    return sentence_cosines(reference, ANY_LENGTH)


def outputs():
    matcher = Matcher.load(MODEL)
    raw = matcher.score(ANY_LENGTH, raw=True)
    return 1 / (1 + np.exp(-raw)) if matcher.manifest.kind == "cross" else raw


@pytest.mark.parametrize("name", SETTINGS)
def test_a_traced_graph_agrees_with_torch_at_any_length(name):
    wanted = expected(save(name))
    assert wanted.std() > 0.003  # Or any graph would pass.
    export(str(SOURCE), MODEL, max_length=64)
    np.testing.assert_allclose(outputs(), wanted, atol=1e-5)
    assert sys.prefix.encode() not in (MODEL / "cpu.onnx").read_bytes()


@pytest.mark.parametrize("name", ["DistilBertForSequenceClassification", "ElectraModel"])
def test_a_traced_graph_is_quantized(name):
    wanted = expected(save(name))
    manifest = export(str(SOURCE), MODEL, max_length=64, quantize=True)
    assert manifest.parity["cpu"].recipe.precision == "int8"
    nodes = onnx.load(MODEL / "cpu.onnx", load_external_data=False).graph.node
    in_int8 = sum(node.op_type == "MatMulIntegerToFloat" for node in nodes)
    assert in_int8 + len(manifest.parity["cpu"].recipe.kept_in_float) >= 12  # Six in each layer.
    np.testing.assert_allclose(outputs(), wanted, atol=0.05)
    assert not without_kernels(MODEL)


def test_a_classifier_without_its_weights_is_refused():
    save("DistilBertForSequenceClassification")
    weights = load_file(SOURCE / "model.safetensors")
    del weights["classifier.weight"]
    save_file(weights, SOURCE / "model.safetensors")
    with pytest.raises(InputError, match=r"lacks classifier\.weight"):
        export(str(SOURCE), MODEL)


def test_relative_positions_are_refused_as_transformers_5_ignores_them():
    save("ElectraModel")
    edit_json(SOURCE / "config.json", position_embedding_type="relative_key")
    weights = load_file(SOURCE / "model.safetensors")
    weights["encoder.layer.0.attention.self.distance_embedding.weight"] = torch.ones(131, 8)
    save_file(weights, SOURCE / "model.safetensors")
    with pytest.raises(InputError, match=r"relative position.*\[optimum\]"):
        export(str(SOURCE), MODEL)


@pytest.fixture(scope="module")
def with_optimum(tmp_path_factory):
    """Runs qm-export in an overlay of this environment that has the optimum extra."""
    overlay = tmp_path_factory.mktemp("optimum")
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", overlay], check=True)
    packages = next(overlay.glob("lib/*/site-packages"))
    (packages / "base.pth").write_text(
        f"import site; site.addsitedir({site.getsitepackages()[0]!r})"
    )
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    wanted = *project["dependencies"], *project["optional-dependencies"]["optimum"]
    python = overlay / "bin/python"
    subprocess.run([python, "-m", "pip", "install", "--quiet", "--no-compile", *wanted], check=True)
    # transformers 4 would import the release of kernels that came with transformers 5.
    (packages / "kernels.py").write_text("raise ImportError")
    line = python, "-c", "from qmkit.export.command import main; main()", SOURCE, "-o", MODEL
    return lambda *flags: subprocess.run([*line, *flags], capture_output=True, encoding="utf-8")


@pytest.mark.parametrize("name", ["DistilBertForSequenceClassification", "ElectraModel"])
def test_the_optimum_extra(with_optimum, name):
    wanted = expected(save(name))
    result = with_optimum("--max-length", "64")
    assert result.returncode == 0, result.stderr
    np.testing.assert_allclose(outputs(), wanted, atol=1e-5)


def test_optimum_refuses_settings_that_its_transformers_would_ignore(with_optimum):
    save("Qwen3Model")
    assert_refused(with_optimum(), 2, "rope_parameters", "[train]")
    assert not MODEL.exists()
