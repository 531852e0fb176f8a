"""Models whose vocabulary is trimmed."""

import json
from pathlib import Path

import numpy as np
import pytest

from qmkit import InputError, Matcher
from qmkit.export.evidence import Wanted
from qmkit.export.pipeline import export
from support import BUILT_IN, PAIRS, assert_refused, command, tiny, write_pairs

FOREIGN = [
    "Как вернуть деньги за заказ?",
    "注文をキャンセルできますか",
    "배송은 얼마나 걸리나요?",
    "كيف أغير كلمة المرور؟",
    "¿Cómo cambio mi contraseña?",
    "Wo ist mein Paket?",
    "Comment annuler ma commande ?",
    "Bagaimana cara mengubah kata sandi?",
]
OWN = [
    "iPhone 15 Pro Max 多少钱",
    "사랑해是什么意思",
    "這個怎麼退貨",
    "WhatsApp backup",
    "Is example-shop.com legit?",
    "Where's the café menu?",
    "email",
    "ＶＩＰ ｐｒｉｃｅ",
    "👍👍",
    "404",
]


def size(folder):
    return sum(path.stat().st_size for path in Path(folder).iterdir())


@pytest.fixture(scope="module")
def trimmed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("trimmed") / "model"
    result = command("qm-export", "default", "--quantize", "--languages", "en, zh-CN", "-o", folder)
    assert result.returncode == 0, result.stderr
    return Matcher.load(folder, device="cpu")


def test_the_default_model_shrinks_and_scores_new_text_as_before(trimmed, default):
    assert trimmed.manifest.text.languages == ("zh", "en")
    assert size(trimmed.folder) < 0.4 * size(default.folder)
    assert trimmed.score(PAIRS, raw=True) == pytest.approx(default.score(PAIRS, raw=True), abs=0.02)


def test_other_languages_get_no_score_and_names_and_symbols_do(trimmed):
    assert np.isnan(trimmed.score([(text, "退款") for text in FOREIGN])).all()
    assert np.isnan(trimmed.score([("refund", FOREIGN[0])])).all()
    assert np.isfinite(trimmed.score([(text, "refund") for text in OWN])).all()


def test_quoted_foreign_words_still_differ(trimmed):
    assert trimmed.score([("사랑해是什么意思", "고마워是什么意思")], raw=True)[0] < 0.97


def test_the_commands_count_foreign_rows_apart_from_empty_ones(trimmed):
    pairs = [*BUILT_IN.pairs, (FOREIGN[0], FOREIGN[4]), (FOREIGN[1], ""), ("退款", FOREIGN[2])]
    file = write_pairs(Path("pairs.tsv"), pairs, [*BUILT_IN.labels, 1, 0, 0])
    for extra in [], ["--evidence", file]:
        result = command("qm-score", file, "-m", trimmed.folder, "--format", "jsonl", *extra)
        scores = [json.loads(line)["score"] for line in result.stdout.splitlines()]
        assert [score is None for score in scores] == [False] * 240 + [True] * 3
        assert "2 of the rows had a question outside the model's languages (zh,en)" in result.stderr
        assert "1 of the rows had an empty question" in result.stderr
    found = json.loads(command("qm-eval", file, "-m", trimmed.folder, "--json").stdout)
    assert (found["pairs"], found["foreign"], found["empty"]) == (240, 2, 1)


@pytest.mark.parametrize(("language", "read"), [("zh", [True, False]), ("en", [False, True])])
def test_one_language_of_a_wordpiece_cross_encoder(language, read):
    tiny(Path("checkpoint"))
    words = Path("checkpoint/vocab.txt").read_text("utf-8").splitlines()
    # As in ERNIE, special tokens come after tokens that will go.
    words[1:605] = [*(f"слово{number}" for number in range(600)), *words[1:5]]
    Path("checkpoint/vocab.txt").write_text("\n".join(words), "utf-8")
    export("checkpoint", Path("whole"))
    export("checkpoint", Path("trimmed"), languages=[language])
    pairs = [("怎么退款", "vip如何退款"), ("how do i pay", "what is the fee")]
    expected = np.where(read, Matcher.load("whole").score(pairs), np.nan)
    assert Matcher.load("trimmed").score(pairs) == pytest.approx(expected, nan_ok=True)
    whole, less = (Path(name, "weights.bin").stat().st_size for name in ("whole", "trimmed"))
    assert whole - less > 7e4


def test_a_unigram_tokenizer_json_is_trimmed_too(default):
    from qmkit.export import text, vocabulary
    from qmkit.export.checkpoint import open_checkpoint
    from qmkit.text.tokenizer import Tokenizer

    whole = Tokenizer(Path(), text.write_rules(open_checkpoint("default"), Path(), None))
    less, rows = vocabulary.trim(Path(), whole, ["zh"], ["Kubernetes"])
    assert len(rows) < 40_000
    for question in "怎么查询话费余额？", "Kubernetes", "\U000e0100𓀀":
        assert tuple(rows.take(less.encode(question).ids)) == whole.encode(question).ids
    assert less.encode("</s>").ids.count(2) == 1


def test_refusals(checkpoint):
    assert_refused(command("qm-export", checkpoint, "--languages", "zh,fr"), 2, "'fr'")
    with pytest.raises(InputError, match="--encoder"):
        export("default", Path("m"), languages=["zh"], evidence=Wanted([], False, ["default"]))
