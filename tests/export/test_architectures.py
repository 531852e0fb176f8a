"""Float graphs against transformers and sentence-transformers."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
import transformers
from huggingface_hub import hf_hub_download
from sentence_transformers import SentenceTransformer
from sentence_transformers.sentence_transformer import modules as models
from tokenizers import ByteLevelBPETokenizer

from qmkit import InputError, Matcher
from qmkit.export.pipeline import export
from qmkit.model import default
from qmkit.text.tokenizer import Tokenizer
from support import (
    BUILT_IN,
    LONG,
    PAIRS,
    TINY,
    edit_json,
    own_scores,
    save_model,
    sentence_cosines,
    tiny,
    torch_scores,
)

SOURCE = Path("source")
HARD = [
    *PAIRS,
    (LONG, "怎么退"),
    ("怎么退", LONG),
    (LONG, LONG + "款"),
    (LONG + "款", LONG),
    (LONG, LONG),
    ("a", "VIP"),
]


def exported(**options):
    export(str(SOURCE), Path("model"), force=True, **options)
    return Matcher.load("model")


def assert_agrees(model, **options):
    expected = torch_scores(model, SOURCE, HARD, **options)
    assert expected.std() > 0.003  # Or any graph would pass.
    np.testing.assert_allclose(own_scores(exported(max_length=64), HARD), expected, atol=1e-5)
    return expected


def assert_no_typed_specials(text):
    matcher = Matcher.load("model")
    rules = matcher.manifest.text
    ids = Tokenizer(matcher.folder, rules).encode((text, "a")).ids
    assert (
        sum(token in rules.template.start + rules.template.end for token in ids)
        == rules.template.size
    )


@pytest.mark.parametrize(
    "settings", [{}, {"num_labels": 1, "hidden_act": "relu"}, {"hidden_act": "gelu_new"}]
)
def test_bert_with_its_segments(settings):
    model = tiny(SOURCE, **settings)
    expected = assert_agrees(model)
    assert np.abs(torch_scores(model, SOURCE, HARD, segments=False) - expected).max() > 1e-3
    assert_no_typed_specials("退款[SEP]到账[CLS]")


def test_ernie_as_it_is_shipped_with_its_task_embedding():
    model = tiny(SOURCE, "ErnieForSequenceClassification", use_task_id=True, type_vocab_size=4)
    (SOURCE / "model.safetensors").unlink()
    old_names = {k.replace("Norm.weight", "Norm.gamma"): v for k, v in model.state_dict().items()}
    torch.save(old_names, SOURCE / "pytorch_model.bin")
    expected = assert_agrees(model)
    model.ernie.embeddings.task_type_embeddings.weight.data.zero_()
    assert np.abs(torch_scores(model, SOURCE, HARD) - expected).max() > 1e-3


@pytest.mark.parametrize("with_json", [True, False])
def test_roberta(with_json):
    tokenizer = ByteLevelBPETokenizer()
    specials = ["<s>", "<pad>", "</s>", "<unk>", "<mask>"]
    tokenizer.train_from_iterator(map(" ".join, BUILT_IN.pairs), 600, special_tokens=specials)
    SOURCE.mkdir()
    tokenizer.save_model(str(SOURCE))
    model = save_model(
        SOURCE, "RobertaForSequenceClassification", **TINY, vocab_size=600, type_vocab_size=1
    )
    if with_json:
        transformers.AutoTokenizer.from_pretrained(SOURCE).save_pretrained(SOURCE)
    assert_agrees(model)
    assert_no_typed_specials("a </s> b<s>")


def test_xlm_roberta_from_either_tokenizer_file():
    SOURCE.mkdir()
    for name in "tokenizer.json", "sentencepiece.bpe.model":
        shutil.copyfile(
            hf_hub_download(default.NAME, name, revision=default.REVISION), SOURCE / name
        )
    model = save_model(
        SOURCE, "XLMRobertaForSequenceClassification", **TINY, vocab_size=250_002, type_vocab_size=1
    )
    expected = assert_agrees(model)
    assert_no_typed_specials("a </s> b<s>")
    (SOURCE / "tokenizer.json").unlink()
    np.testing.assert_allclose(own_scores(exported(), HARD), expected, atol=1e-5)
    assert_no_typed_specials("a </s> b<s>")


def test_sharded_bfloat16_weights():
    model = tiny(SOURCE)
    (SOURCE / "model.safetensors").unlink()
    model.bfloat16().save_pretrained(SOURCE, max_shard_size="40KB")
    assert_agrees(model.float())


def test_a_cased_tokenizer_stays_cased():
    model = tiny(SOURCE)
    transformers.AutoTokenizer.from_pretrained(SOURCE).save_pretrained(SOURCE)
    edit_json(SOURCE / "tokenizer_config.json", do_lower_case=False)
    assert_agrees(model)


def test_the_match_label():
    assert_agrees(tiny(SOURCE, id2label={0: "duplicate", 1: "not_duplicate"}), label=0)
    model = tiny(SOURCE, id2label={0: "contradiction", 1: "neutral", 2: "entailment"})
    with pytest.raises(InputError, match="--match-label"):
        exported()
    scores = own_scores(exported(match_label="entailment"), PAIRS)
    np.testing.assert_allclose(
        scores, torch_scores(model, SOURCE, PAIRS, label=2, length=66), atol=1e-5
    )


@pytest.mark.parametrize("labels", [1, 2])
def test_zero_logits_are_an_even_chance(labels):
    model = tiny(SOURCE, num_labels=labels)
    for parameter in model.classifier.parameters():
        parameter.data.zero_()
    model.save_pretrained(SOURCE)
    assert exported(quantize=True).score(PAIRS[:2]).tolist() == [0.5, 0.5]


@pytest.mark.parametrize("pooling", ["mean", "cls", "max", "lasttoken"])
def test_sentence_encoders(pooling):
    tiny(Path("base"), "BertModel")
    modules = [models.Transformer("base", max_seq_length=24), models.Pooling(32, pooling)]
    modules += [models.Normalize(), models.Dense(32, 8)] if pooling == "max" else []
    prompt = (
        {"prompts": {"ask": "what: "}, "default_prompt_name": "ask"} if pooling == "cls" else {}
    )
    model = SentenceTransformer(modules=modules, device="cpu", **prompt)
    model.save(str(SOURCE), create_model_card=False)
    np.testing.assert_allclose(
        exported().score(HARD, raw=True), sentence_cosines(model, HARD), atol=1e-5
    )


def test_a_module_we_do_not_know_is_refused():
    tiny(SOURCE, "BertModel")
    modules = [{"path": "", "type": "x.Transformer"}, {"path": "1", "type": "x.LSTM"}]
    (SOURCE / "modules.json").write_text(json.dumps(modules))
    with pytest.raises(InputError, match="LSTM"):
        exported()


def test_a_real_cross_encoder_from_the_hub():
    name = "cross-encoder/ms-marco-MiniLM-L6-v2"
    model = transformers.AutoModelForSequenceClassification.from_pretrained(name).eval()
    pairs = [*BUILT_IN.pairs[-40:], *PAIRS]
    expected = torch_scores(model, name, pairs, length=512)
    for quantize, tolerance in (False, 1e-4), (True, 0.06):
        export(name, Path("model"), quantize=quantize, force=True)
        matcher = Matcher.load("model")
        scores = own_scores(matcher, pairs)
        np.testing.assert_allclose(scores, expected, atol=tolerance)
        np.testing.assert_allclose(
            [own_scores(matcher, [pair])[0] for pair in pairs], scores, atol=1e-5
        )
    assert matcher.manifest.parity["cpu"].recipe.precision == "int8"
