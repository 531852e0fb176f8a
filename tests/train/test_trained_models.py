"""Every architecture, from pairs to a model folder."""

import json
from pathlib import Path

import numpy as np
import pytest
import torch
import transformers
from safetensors.numpy import load_file
from sentence_transformers import SentenceTransformer

from cuda_kernels import without_kernels
from qmkit import InputError, Matcher
from qmkit.export.checkpoint import open_checkpoint
from qmkit.export.evidence import Wanted
from qmkit.export.examples import held_out
from qmkit.export.pipeline import export
from qmkit.gml.labelled import read_source
from qmkit.scoring.metrics import auc
from qmkit.train.pipeline import Files, train
from qmkit.train.saving import load_model
from qmkit.train.settings import Choices, settle
from support import (
    BUILT_IN,
    LONG,
    PAIRS,
    edit_json,
    python,
    save_model,
    sentence_cosines,
    tiny,
    topic_pairs,
    torch_scores,
    write_pairs,
    write_wordpiece,
)

VARIANTS = {
    "siamese": {},
    "cross": {"architecture": "cross"},
    "ernie": {"architecture": "ernie"},
    "glyce": {"architecture": "glyce"},
    "imaf": {"architecture": "imaf"},
    "imaf-frozen": {"architecture": "imaf", "freeze_base": True, "tags": False, "width": 48},
    **{
        name: {"architecture": "dssm", "encoder": name}
        for name in ("lstm", "gru", "bilstm", "bigru", "transformer")
    },
}
UNSEEN, TRUTH = topic_pairs(200, seed=1)
ODD = [*PAIRS, (LONG, "退"), ("a", LONG), (LONG, LONG + "吗"), ("?", "!"), ("退款[SEP]到账", "x")]


def fit(pairs, base, target, dictionary=None, **choices):
    choices = Choices(base=str(base), **{"epochs": 1, **choices})
    train(Files(pairs, dictionary=dictionary), choices, Path(target), threads=1, mixed=False)
    return Path(target)


def exported(checkpoint, **options):
    export(str(checkpoint), Path("model"), force=True, **options)
    return Matcher.load("model", device="cpu")


@torch.no_grad()
def in_torch(checkpoint, pairs):
    model = load_model(open_checkpoint(str(checkpoint)))
    return model([model.tokenizer.rules.prepare(pair) for pair in pairs]).raw.numpy()


@pytest.fixture(scope="module")
def trained(pairs, base, tmp_path_factory):
    folder = tmp_path_factory.mktemp("trained")

    def get(name):
        if not (folder / name).exists():
            epochs = 12 if name in ("cross", "ernie", "glyce") else 4
            settings = {"epochs": epochs, "learning_rate": 2e-3, "patience": 0, **VARIANTS[name]}
            fit(pairs, base, folder / name, **settings)
        return folder / name

    return get


@pytest.mark.parametrize("name", VARIANTS)
def test_the_float_model_agrees_with_torch_at_any_batch_size_and_length(name, trained):
    pairs = ODD + UNSEEN[:40]
    matcher, expected = exported(trained(name)), in_torch(trained(name), pairs)
    assert matcher.score(pairs, raw=True) == pytest.approx(expected, abs=2e-4)
    for size in 1, 7:
        assert matcher.score(pairs[-size:], raw=True) == pytest.approx(expected[-size:], abs=2e-4)
    assert b"MultiHeadAttention" in Path("model/gpu.onnx").read_bytes()
    assert not without_kernels(Path("model"))
    assert matcher.manifest.parity["cuda"].recipe.precision == "float16"


@pytest.mark.parametrize("name", VARIANTS)
def test_the_int8_model_has_learnt_and_minds_neither_order_nor_batch(name, trained):
    matcher = exported(trained(name), quantize=True)
    assert matcher.manifest.parity["cpu"].recipe.precision == "int8"
    assert not without_kernels(Path("model"))
    assert matcher.manifest.parity["cpu"].pairs > 400  # The held-out pairs joined the check.
    scores = matcher.score(UNSEEN + ODD)
    assert np.mean((scores[:200] >= matcher.threshold) == TRUTH) > 0.9
    assert matcher.score([(b, a) for a, b in UNSEEN + ODD]) == pytest.approx(scores, abs=1e-4)
    alone = [matcher.score([pair])[0] for pair in UNSEEN[:20] + ODD]
    assert alone == pytest.approx([*scores[:20], *scores[200:]], abs=1e-4)


@pytest.mark.parametrize("name", ["glyce", "imaf"])
def test_layers_of_our_own_survive_a_trimmed_vocabulary(name, trained):
    expected = exported(trained(name)).score(UNSEEN)
    assert exported(trained(name), languages=["zh"]).score(UNSEEN) == pytest.approx(expected)


def test_the_untrained_base_does_not_know_the_task(base):
    assert auc(exported(base).score(UNSEEN), TRUTH) < 0.9


@pytest.mark.parametrize("name", ["cross", "ernie"])
def test_a_cross_encoder_loads_in_transformers(name, trained):
    model = transformers.AutoModelForSequenceClassification.from_pretrained(trained(name))
    assert (
        type(model).__name__ == f"{'Bert' if name == 'cross' else 'Ernie'}ForSequenceClassification"
    )
    pairs = [tuple(sorted(pair, key=str.lower)) for pair in [*PAIRS, ("“ＶＩＰ”退款？", "退款")]]
    ours = 1 / (1 + np.exp(-exported(trained(name)).score(pairs, raw=True)))
    assert torch_scores(model, trained(name), pairs, length=66) == pytest.approx(ours, abs=1e-4)


def test_a_siamese_model_loads_in_sentence_transformers(trained):
    pairs = [*PAIRS, ("“ＶＩＰ”退款？", "退款"), (LONG, "退")]
    theirs = sentence_cosines(SentenceTransformer(str(trained("siamese"))), pairs)
    assert exported(trained("siamese")).score(pairs, raw=True) == pytest.approx(theirs, abs=1e-4)


def test_imaf_scores_both_languages_without_torch_or_a_temporary_folder(trained, tmp_path):
    expected = exported(trained("imaf")).score(PAIRS)
    (tmp_path / "temp").mkdir()
    code = (
        "import json, sys, qmkit; assert 'jieba' not in sys.modules;"
        "print(qmkit.Matcher.load('model').score(json.loads(sys.argv[1])).tolist());"
        "assert 'jieba' in sys.modules and not {'torch', 'transformers'} & set(sys.modules)"
    )
    found = python(code, json.dumps(PAIRS), env={"TMPDIR": str(tmp_path / "temp")})
    assert json.loads(found) == pytest.approx(expected, abs=1e-5)
    assert not list((tmp_path / "temp").iterdir())


def test_a_dictionary_travels_with_the_model(pairs, base, tmp_path):
    words = tmp_path / "words.txt"
    words.write_bytes("的我\t99999\tv\r\n\r\n密碼嗎 99999\r\n退款怎么办理呢\r\n".encode("gb18030"))
    checkpoint = fit(pairs, base, "checkpoint", words, architecture="imaf")
    words.unlink()
    asked = [("的我退款", "密码吗")]
    with_words = in_torch(checkpoint, asked)
    assert exported(checkpoint).score(asked, raw=True) == pytest.approx(with_words, abs=1e-4)
    stored = Path("model/dictionary.txt")
    assert stored.read_text("utf-8") == "的我 99999 v\n密码吗 99999\n退款怎么办理呢\n"
    tokenizer = load_model(open_checkpoint("checkpoint")).tokenizer
    assert [len(tags) for tags in tokenizer.encode(asked[0]).tags] == [2, 1]
    stored.unlink()
    with pytest.raises(InputError, match=r"dictionary\.txt is missing"):
        Matcher.load("model")


@pytest.mark.parametrize("name", ["siamese", "cross", "imaf"])
def test_width_case_quotes_and_traditional_characters_change_nothing(name, trained):
    matcher = exported(trained(name))
    twins = [
        ("ＶＩＰ１２期", "vip12期"),
        ("“花呗”", '"花呗"'),
        ("銀行卡怎麼解綁", "银行卡怎么解绑"),
    ]
    for odd, plain in twins:
        assert matcher.score([(odd, "退款")], raw=True) == matcher.score(
            [(plain, "退款")], raw=True
        )
    assert len(set(matcher.score([("VIP怎么退", "退款"), ("ETC怎么退", "退款")], raw=True))) == 2


def test_a_model_folder_holds_none_of_the_text_and_a_checkpoint_no_pickle(trained):
    exported(trained("imaf"), quantize=True)
    held = (trained("imaf") / "held_out.jsonl").read_text("utf-8").splitlines()
    question = max((json.loads(line)["text_a"] for line in held), key=len).encode()
    assert not any(question in path.read_bytes() for path in Path("model").iterdir())
    suffixes = {path.suffix for path in trained("imaf").iterdir()}
    assert suffixes == {".json", ".jsonl", ".onnx", ".safetensors"}


def test_only_a_tuned_base_changes(trained, base):
    before = load_file(base / "model.safetensors")
    for name, tuned in ("imaf-frozen", False), ("lstm", False), ("imaf", True):
        after = load_file(trained(name) / "model.safetensors")
        for key in "embeddings.word_embeddings.weight", "encoder.layer.0.output.dense.weight":
            assert np.array_equal(after[key], before[key]) != tuned


def test_ernie_keeps_its_task_embedding_from_its_published_layout(pairs):
    model = tiny(Path("ernie"), "ErnieModel", use_task_id=True, type_vocab_size=4)
    Path("ernie/model.safetensors").unlink()
    torch.save({f"ernie.{k}": v for k, v in model.state_dict().items()}, "ernie/pytorch_model.bin")
    checkpoint = fit(pairs, "ernie", "checkpoint", architecture="ernie")
    assert "ernie.embeddings.task_type_embeddings.weight" in load_file(
        checkpoint / "model.safetensors"
    )
    assert exported(checkpoint).score(ODD, raw=True) == pytest.approx(
        in_torch(checkpoint, ODD), abs=1e-4
    )


@pytest.mark.parametrize("architecture", ["siamese", "cross"])
def test_a_base_outside_our_builder_trains_and_exports(architecture, pairs):
    sizes = {
        "dim": 32,
        "n_layers": 1,
        "n_heads": 4,
        "hidden_dim": 64,
        "max_position_embeddings": 64,
    }
    save_model(Path("other"), "DistilBertModel", vocab_size=write_wordpiece(Path("other")), **sizes)
    edit_json(Path("other/tokenizer_config.json"), tokenizer_class="DistilBertTokenizer")
    checkpoint = fit(pairs, "other", "checkpoint", architecture=architecture)
    assert exported(checkpoint).score(ODD, raw=True) == pytest.approx(
        in_torch(checkpoint, ODD), abs=1e-4
    )
    with pytest.raises(InputError, match="needs a BERT"):
        fit(pairs, "other", "refused", architecture="dssm")


def test_a_checkpoint_can_be_a_base_and_remembers_what_it_saw(trained, tmp_path):
    more = write_pairs(tmp_path / "more.tsv", BUILT_IN.pairs, BUILT_IN.labels)
    first = open_checkpoint(str(trained("siamese"))).seen()
    second = open_checkpoint(str(fit(more, trained("siamese"), "again"))).seen()
    assert len(first.trained_by_key) and np.isin(first.trained_by_key, second.trained_by_key).all()
    assert sum(map(len, second)) == sum(map(len, first)) + 240


def test_the_paper_preset_and_the_defaults():
    paper = settle(Choices("imaf", preset="paper", epochs=1), 20_000, 384, 512)
    assert (paper.layers, paper.heads, paper.width, paper.max_length) == (3, 8, 768, 32)
    assert (paper.batch_size, paper.epochs, paper.freeze_base) == (512, 1, True)
    small, large = (settle(Choices(), pairs, 384, 512) for pairs in (500, 500_000))
    assert small.epochs * 500 / small.batch_size > 150
    assert large.epochs == 1
    assert large.batch_size > small.batch_size
    assert settle(Choices("cross"), 500, 768, 512).max_length == 256


@pytest.mark.parametrize("name", ["siamese", "glyce", "imaf"])
def test_gml_learns_from_the_held_out_pairs_and_not_from_those_trained_on(trained, pairs, name):
    checkpoint = trained(name)
    held = held_out(open_checkpoint(str(checkpoint)))
    exported(checkpoint, quantize=True, evidence=Wanted(read_source(pairs), held_out=True))
    refined = Matcher.load("model", gml=True)
    summary = refined.refiner.evidence.summary
    assert (summary.spaces, summary.learned_from) == ((0,), len(held.pairs))
    assert summary.pairs > 3 * len(held.pairs)
    assert np.array_equal(refined.score(held.pairs), held.labels)
    assert auc(refined.score(UNSEEN), TRUTH) > 0.9
