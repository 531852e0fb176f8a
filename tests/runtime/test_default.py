"""The real default model."""

import platform
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from sentence_transformers import SentenceTransformer

from qmkit import Matcher
from qmkit.export import pipeline
from qmkit.model.default import NAME, REVISION, default_folder
from support import (
    BUILT_IN,
    EXAMPLE,
    LONG,
    PAIRS,
    assert_refused,
    command,
    python,
    sentence_cosines,
)


def test_it_is_small_int8_and_tracks_sentence_transformers(default):
    assert default.manifest.parity["cpu"].recipe.precision == "int8"
    assert default.manifest.source.licence == "apache-2.0"
    assert sum(path.stat().st_size for path in default.folder.iterdir()) < 130e6
    unseen = [
        *PAIRS,
        (LONG, "怎么退"),
        ("Wie storniere ich?", "Πώς ακυρώνω;"),
        ("ส่งของเมื่อไร", "कब आएगा"),
    ]
    model = SentenceTransformer(NAME, revision=REVISION, device="cpu")
    errors = np.abs(default.score(unseen, raw=True) - sentence_cosines(model, unseen))
    assert errors.mean() < 0.006
    assert errors.max() < 0.03


def test_it_tells_matches_from_others_in_both_languages(default):
    scores = default.score(PAIRS[index] for index in (0, 4, 6, 1, 5, 9))
    assert (scores >= default.threshold).tolist() == [True] * 3 + [False] * 3
    assert (default.score([("怎么退款", "怎么退款"), ("Refund?", "Refund?")]) > 0.9).all()


def test_a_score_depends_on_neither_batch_nor_order(default):
    pairs = [*BUILT_IN.pairs[::4], ("Can I get a refund?", "How do refunds work?")]
    alone = np.concatenate([default.score([pair]) for pair in pairs])
    crowded = default.score([(LONG, "a"), *BUILT_IN.pairs, *(pair[::-1] for pair in pairs)])
    np.testing.assert_allclose(crowded[-len(pairs) :], alone, atol=1e-5)


@pytest.mark.parametrize(
    ("typed", "clean"),
    [
        ("Why won’t “sync” work – ever?", 'Why won\'t "sync" work - ever?'),
        ("\ufeff How\xa0do I pay?\0", "How do I pay?"),
        ("cafe\u0301 hours", "café hours"),
        ("ＶＩＰ１２期", "VIP12期"),
    ],
)
def test_typing_habits_change_nothing(default, typed, clean):
    first, second = default.score([(typed, "a question"), (clean, "a question")], raw=True)
    assert first == pytest.approx(second, abs=1e-6)


def test_it_needs_no_network_once_built(default):
    code = """
import sys
sys.addaudithook(lambda event, _: event.startswith("socket.") and sys.exit(event))
from qmkit import Matcher
print(Matcher.load("default").score([("怎么退款", "如何退款")])[0] > 0.5)
"""
    assert python(code) == "True"


def test_two_racing_processes_build_it_once(default, tmp_path):
    def score(_):
        return command("qm-score", EXAMPLE, env={"QM_CACHE": str(tmp_path / "cache")})

    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(score, range(2))
    assert (first.returncode, second.returncode) == (0, 0)
    assert first.stdout == second.stdout
    assert (first.stderr + second.stderr).count("building the default model") == 1
    assert {path.name for path in Path("cache").iterdir()} - {"build.lock"} == {default.folder.name}


def test_a_damaged_cache_is_built_again(small, monkeypatch):
    monkeypatch.setenv("QM_CACHE", "cache")
    monkeypatch.setattr(pipeline, "export", lambda _, folder, **__: shutil.copytree(small, folder))
    (shutil.copytree(small, default_folder()) / "weights.bin").write_bytes(b"cut")
    assert np.isfinite(Matcher.load("default").score(PAIRS)).all()


def test_a_first_use_that_cannot_work_says_why(tmp_path):
    offline = {"QM_CACHE": "cache", "HF_HUB_CACHE": str(tmp_path / "hub"), "HF_HUB_OFFLINE": "1"}
    assert_refused(command("qm-score", EXAMPLE, env=offline), 1, "cannot download", "HF_ENDPOINT")
    Path("file").touch()
    assert_refused(command("qm-score", EXAMPLE, env={"QM_CACHE": "file/cache"}), 1, "QM_CACHE")


@pytest.mark.skipif(
    platform.machine() != "x86_64" or not shutil.which("qemu-x86_64"), reason="needs qemu-user"
)
def test_int8_is_right_on_a_cpu_without_vnni(default):
    code = """
import sys
from qmkit import Matcher
import numpy as np, onnxruntime
from onnx import parser
model = parser.parse_model('''<ir_version: 8, opset_import: ["": 13]>
    sums (uint8[2, 2] a) => (int32[2, 1] y) <int8[2, 1] b = {127, 127}>
    { y = MatMulInteger(a, b) }''')
session = onnxruntime.InferenceSession(model.SerializeToString())
print(session.run(None, {"a": np.full((2, 2), 255, np.uint8)})[0][0, 0])
print(*Matcher.load("default").score(zip(sys.argv[1::2], sys.argv[2::2]), raw=True))
"""
    pairs = PAIRS[1::4]
    emulated = ["qemu-x86_64", "-cpu", "Haswell", sys.executable, "-c", code]
    output = subprocess.check_output([*emulated, *(text for pair in pairs for text in pair)])
    saturated, *cosines = map(float, output.split())
    assert saturated == 32767  # This CPU has the fault: the true sum is 64770.
    np.testing.assert_allclose(cosines, default.score(pairs, raw=True), atol=0.01)
