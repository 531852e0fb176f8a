"""The peers: how each is built from the shared weights, and how it scores pairs.

This file runs in each peer's own environment, so with transformers 4 as well as 5. As a command it
builds one back end: ``python peers.py WORK BACKEND TRAIN_CHINESE TRAIN_ENGLISH MODEL...``. A model
is ``tiny``, ``sentence``, ``cross``, or the name of a run of accuracy.py in ``WORK``.
"""

import json
import random
import shutil
import sys
import tempfile
from collections.abc import Callable, Sequence
from importlib.metadata import version
from itertools import batched, chain
from pathlib import Path
from typing import Any

import torch
from sentence_transformers import CrossEncoder, SentenceTransformer

Pair = Sequence[str]
SENTENCE_MODEL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
CROSS_BASE = "google-bert/bert-base-chinese"
CROSS_TRAINING_PAIRS = 8000
CLASSES: dict[str, Any] = {"sentence": SentenceTransformer, "cross": CrossEncoder}
FILES = {"onnx": "onnx/model_int8.onnx", "openvino": "openvino/openvino_model_int8.xml"}
_CONVERTERS = {
    "onnx": ("onnxruntime", "optimum-onnx", "torch", "transformers"),
    "openvino": ("nncf", "openvino", "optimum-intel", "torch", "transformers"),
}


def open_model(folder: Path, kind: str, backend: str) -> Any:
    """Return a model on one of the back ends."""
    files = {"file_name": FILES[backend]} if backend in FILES else {}
    return CLASSES[kind](str(folder), backend=backend, device="cpu", model_kwargs=files)


def cosines_by(model: Any) -> Callable[[Sequence[Pair], int], Any]:
    """Return a function from pairs and a batch size to a sentence encoder's cosines."""

    def cosines(pairs: Sequence[Pair], batch: int) -> Any:
        # qmkit encodes a repeated question once, so the peer gets the same saving.
        places = {text: at for at, text in enumerate(dict.fromkeys(chain.from_iterable(pairs)))}
        options = {"normalize_embeddings": True, "convert_to_tensor": True}
        vectors = model.encode(list(places), batch_size=batch, **options)
        first, second = (vectors[[places[t] for t in side]] for side in zip(*pairs, strict=True))
        return (first * second).sum(dim=1).cpu().numpy()

    return cosines


def load(folder: Path, kind: str, backend: str) -> Callable[[Sequence[Pair], int], Any]:
    """Return a function from pairs and a batch size to cosines or logits."""
    model = open_model(folder, kind, backend)

    def logits(pairs: Sequence[Pair], batch: int) -> Any:
        return model.predict(
            [tuple(pair) for pair in pairs], batch_size=batch, activation_fn=torch.nn.Identity()
        )

    return cosines_by(model) if kind == "sentence" else logits


def _train_cross_encoder(folder: Path, rows: list[list[Any]]) -> None:
    """Fine-tune briefly: the base has no pair head, and accuracy needs one."""
    from transformers import (
        AutoModelForSequenceClassification,
        AutoTokenizer,
        get_linear_schedule_with_warmup,
    )

    torch.manual_seed(0)
    tokenizer = AutoTokenizer.from_pretrained(CROSS_BASE, model_max_length=128)
    model = AutoModelForSequenceClassification.from_pretrained(CROSS_BASE, num_labels=1).train()
    rows = sorted(rows[:CROSS_TRAINING_PAIRS], key=lambda row: len(row[0]) + len(row[1]))
    batches = list(batched(rows, 32, strict=False))
    random.Random(0).shuffle(batches)
    optimizer = torch.optim.AdamW(model.parameters(), lr=4e-5, fused=True)
    schedule = get_linear_schedule_with_warmup(optimizer, len(batches) // 10, len(batches))
    for batch in batches:
        first, second, labels = zip(*batch, strict=True)
        inputs = tokenizer(first, second, padding=True, truncation=True, return_tensors="pt")
        with torch.autocast("cpu", torch.bfloat16):
            logits = model(**inputs).logits[:, 0]
        targets = torch.tensor(labels, dtype=torch.float32)
        torch.nn.functional.binary_cross_entropy_with_logits(logits.float(), targets).backward()
        optimizer.step()
        schedule.step()
        optimizer.zero_grad()
    tokenizer.save_pretrained(folder)
    model.save_pretrained(folder)


def _download_sentence_encoder(folder: Path) -> None:
    """Fetch the published files, as transformers 4 cannot open the tokenizer that 5 would save."""
    from huggingface_hub import snapshot_download

    for files in ["*.json", "*.model"], ["model.safetensors"]:
        snapshot_download(SENTENCE_MODEL, local_dir=folder, allow_patterns=files)


def _add_onnx(folder: Path, kind: str) -> None:
    """Add an int8 back end to a folder, the way sentence-transformers documents."""
    from sentence_transformers import export_dynamic_quantized_onnx_model

    model = CLASSES[kind](str(folder), backend="onnx")
    export_dynamic_quantized_onnx_model(model, "avx512_vnni", str(folder), file_suffix="int8")


def _add_openvino(folder: Path, kind: str, rows: list[list[Any]]) -> None:
    """Add the other, calibrated on training text."""
    from sentence_transformers import export_static_quantized_openvino_model

    with tempfile.TemporaryDirectory() as dataset:
        lines = (json.dumps({"text": row[0]}) for row in rows)
        Path(dataset, "train.jsonl").write_text("\n".join(lines))
        export_static_quantized_openvino_model(
            CLASSES[kind](str(folder), backend="openvino"),
            None,
            str(folder),
            dataset_name=dataset,
            dataset_config_name="default",
            dataset_split="train",
            column_name="text",
            file_suffix="int8",
        )


def _save_tiny(folder: Path) -> None:
    """Save a random sentence encoder that is quick enough for a million calls."""
    from transformers import AutoConfig, AutoModel, AutoTokenizer

    sizes = {"hidden_size": 32, "intermediate_size": 64, "num_attention_heads": 4}
    config = AutoConfig.from_pretrained(
        CROSS_BASE, num_hidden_layers=1, initializer_range=0.15, **sizes
    )
    torch.manual_seed(0)
    AutoTokenizer.from_pretrained(CROSS_BASE).save_pretrained(folder)
    AutoModel.from_config(config).save_pretrained(folder)


def _copy_checkpoint(checkpoint: Path, folder: Path) -> str:
    """Copy one of qmkit's checkpoints, and return its kind."""
    from safetensors.torch import load_file, save_file

    shutil.copytree(checkpoint, folder, dirs_exist_ok=True)
    config = json.loads((folder / "config.json").read_text())
    if config["model_type"] == "ernie":  # optimum cannot export it. Without task ids, it is BERT.
        config |= {"model_type": "bert", "architectures": ["BertForSequenceClassification"]}
        (folder / "config.json").write_text(json.dumps(config))
        weights = load_file(checkpoint / "model.safetensors")
        renamed = {name.replace("ernie.", "bert."): tensor for name, tensor in weights.items()}
        save_file(renamed, folder / "model.safetensors", {"format": "pt"})
    return json.loads((folder / "qmkit.json").read_text())["kind"]


def build(
    work: Path, backend: str, chinese: list[list[Any]], english: list[list[Any]], model: str
) -> None:
    """Build a model for a back end under ``work``, unless these releases have built it."""
    makers = {
        "tiny": _save_tiny,
        "sentence": _download_sentence_encoder,
        "cross": lambda folder: _train_cross_encoder(folder, chinese),
    }
    folder, kind = work / model, model
    if model not in makers:
        folder /= "peer"
        kind = _copy_checkpoint(work / model / "checkpoint", folder)
    elif not (folder / "model.safetensors").exists():  # Each maker writes this file last.
        makers[model](folder)
    if model == "tiny" or backend == "torch":
        return
    # A graph from earlier releases could be slower than what the peer's users get.
    releases = "".join(f"{name}=={version(name)}\n" for name in _CONVERTERS[backend])
    record = folder / backend / "releases.txt"
    if record.exists() and record.read_text() == releases:
        return
    shutil.rmtree(folder / backend, ignore_errors=True)
    if backend == "onnx":
        _add_onnx(folder, kind)
    elif model == "sentence":
        _add_openvino(folder, kind, chinese[:150] + english[:150])
    else:
        _add_openvino(folder, kind, (english if "qqp" in model else chinese)[:300])
    record.write_text(releases)


if __name__ == "__main__":
    samples = [json.loads(Path(name).read_text()) for name in sys.argv[3:5]]
    for name in sys.argv[5:]:
        build(Path(sys.argv[1]), sys.argv[2], *samples, name)
