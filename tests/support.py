"""What the tests share: sample text, tiny checkpoints, and running the commands."""

import json
import os
import random
import subprocess
import sys
from pathlib import Path

import numpy as np
import torch
import transformers

from qmkit.export import examples

ROOT = Path(__file__).parent.parent
EXAMPLE = ROOT / "examples/pairs.tsv"
STORED = ROOT / "tests/stored"
FAQ = ROOT / "examples/faq.tsv"
BUILT_IN = examples.built_in()
CHECKED = examples.check_pairs(BUILT_IN)
PAIRS = [tuple(line.split("\t")[:2]) for line in EXAMPLE.read_text("utf-8").splitlines()[1:]]
LONG = "退" * 600
TINY = {
    "hidden_size": 32,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "intermediate_size": 64,
    "max_position_embeddings": 66,
    "initializer_range": 0.15,
}


def command(name, *arguments, env=None, **options):
    """Run an installed command and return its result, with text output by default."""
    options = {"capture_output": "stdout" not in options, "encoding": "utf-8", **options}
    return subprocess.run(
        [Path(sys.executable).with_name(name), *map(str, arguments)],
        env={**os.environ, **(env or {})},
        timeout=300,
        **options,
    )


def python(code, *arguments, env=None):
    result = command("python", "-c", code, *arguments, env=env)
    assert result.returncode == 0, result.stderr
    return result.stdout.strip()


def assert_refused(result, status, *words):
    assert result.returncode == status, result.stderr
    assert "Traceback" not in result.stderr
    message = result.stderr.splitlines()[-1]
    assert message.startswith("error: "), result.stderr
    assert all(word in message for word in words), message


def edit_json(path, **changes):
    path.write_text(json.dumps({**json.loads(path.read_text("utf-8")), **changes}), "utf-8")


def write_pairs(path, pairs, labels=None):
    rows = [("text_a", "text_b"), *pairs]
    if labels is not None:
        rows = [
            (*row, label) for row, label in zip(rows, ["label", *map(int, labels)], strict=True)
        ]
    path.write_text("".join("\t".join(map(str, row)) + "\n" for row in rows), "utf-8")
    return path


def records(result):
    """Return the rows that a command which succeeded wrote as JSON Lines."""
    assert result.returncode == 0, result.stderr
    return [json.loads(line) for line in result.stdout.splitlines()]


def write_wordpiece(folder):
    """Write a vocab.txt, with no tokenizer.json, as ERNIE is shipped. Return its size."""
    text = "".join(a + b for a, b in [*BUILT_IN.pairs, *PAIRS]).lower() + "[]"
    letters = sorted(set(text) - {" "})
    unused = [f"[unused{n}]" for n in range(600)]
    words = ["[PAD]", "[CLS]", "[SEP]", "[MASK]", "[UNK]", *unused, *letters, "how", "do", "what"]
    words += [f"##{letter}" for letter in letters if letter.isascii()]
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "vocab.txt").write_text("\n".join(words) + "\n", "utf-8")
    (folder / "tokenizer_config.json").write_text('{"tokenizer_class": "BertTokenizer"}')
    return len(words)


def save_model(folder, class_name, **settings):
    """Save a random model in which no bias is zero and no norm is the identity."""
    model_class = getattr(transformers, class_name)
    torch.manual_seed(0)
    model = model_class(model_class.config_class(**settings))
    for parameter in model.parameters():
        if parameter.ndim == 1:
            parameter.data += 0.1 * torch.randn_like(parameter)
    model.save_pretrained(folder)
    return model.eval()


def tiny(folder, class_name="BertForSequenceClassification", **settings):
    return save_model(
        folder, class_name, **{**TINY, "vocab_size": write_wordpiece(folder), **settings}
    )


@torch.no_grad()
def torch_scores(model, folder, pairs, *, label=1, length=64, segments=True):
    """Return what transformers makes of the pairs, padded into one batch."""
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    inputs = tokenizer(
        *map(list, zip(*pairs, strict=True)),
        padding=True,
        truncation=True,
        max_length=length,
        return_tensors="pt",
    )
    if not segments:
        inputs.pop("token_type_ids", None)
    logits = model(**inputs).logits
    return np.asarray(
        logits[:, 0].sigmoid() if logits.shape[1] == 1 else logits.softmax(1)[:, label]
    )


def own_scores(matcher, pairs):
    """Return a model's probabilities on the text as given, with no corrections."""
    return matcher.manifest.calibration.apply(matcher.score(pairs, raw=True), pairs)


def sentence_cosines(model, pairs):
    first, second = (
        model.encode(list(side), normalize_embeddings=True) for side in zip(*pairs, strict=True)
    )
    return (first * second).sum(axis=1)


def topic_pairs(count, seed, matches=0.5):
    """Return pairs and labels that a tiny model can learn: a match shares its topic word."""
    chance = random.Random(seed)

    def question(topic):
        words = [*chance.choices("的我吗么怎是不在能", k=chance.randint(2, 7)), topic]
        return "".join(chance.sample(words, len(words)))

    labels = [chance.random() < matches for _ in range(count)]
    # Were the topics equally common, no single word would give a random model a start.
    topics = [["退款", "密码"][:: 1 if chance.random() < 0.7 else -1] for _ in labels]
    pairs = [
        (question(t[0]), question(t[not same])) for t, same in zip(topics, labels, strict=True)
    ]
    return pairs, np.array(labels)
