import json
import shutil
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from qmkit import InputError, Matcher
from qmkit.model.manifest import FORMAT
from qmkit.scoring import batches, memo
from qmkit.scoring.session import Session, open_session
from qmkit.text.language import language_of
from support import BUILT_IN, LONG, PAIRS, edit_json, python


@pytest.fixture
def encoded(monkeypatch):
    """Counts the inputs that reach the network."""
    seen, run = Counter(), Session.run

    def counting(self, batch, segment):
        seen.update(tuple(tokens.ids) for tokens in batch)
        return run(self, batch, segment)

    monkeypatch.setattr(Session, "run", counting)
    return seen


def test_scores_are_float32_with_nan_for_empty_questions(small):
    matcher = Matcher.load(small)
    scores = matcher.score([PAIRS[0], ("", "x"), (LONG, " \u200b\n"), PAIRS[1]])
    assert scores.dtype == np.float32
    assert np.isnan(scores).tolist() == [False, True, True, False]
    np.testing.assert_allclose(scores[::3], matcher.score(np.array(PAIRS[:2])), atol=1e-5)
    assert matcher.score([]).shape == (0,)
    assert np.isnan(matcher.score(iter([("", "")]))).all()


@pytest.mark.parametrize(
    "bad",
    [
        "ab",
        ("a",),
        ("a", "b", "c"),
        ("a", None),
        (1, "b"),
        ("a", "\ud800"),
        {"a": 1, "b": 2},
        ("a", "x" * 100_001),
    ],
    ids=range(8),
)
def test_a_bad_pair_is_named(small, bad):
    with pytest.raises(InputError, match=r"pairs\[1\]"):
        Matcher.load(small).score([PAIRS[0], bad])


@pytest.mark.parametrize("threads", [1, 3])
def test_each_question_is_encoded_once_however_far_apart(small, encoded, monkeypatch, threads):
    matcher = Matcher.load(small, threads=threads)
    pairs = [("how " * (1 + n % 37), "what " * (1 + n % 11)) for n in range(300)]
    expected = matcher.score(pairs)
    encoded.clear()
    monkeypatch.setattr(batches, "_WINDOW_ITEMS", 8)
    np.testing.assert_allclose(matcher.score(pairs), expected, atol=1e-5)
    assert (len(encoded), max(encoded.values())) == (37 + 11, 1)


@pytest.mark.parametrize("fault", ["full", "no disk"])
def test_scores_do_not_need_the_memo(small, monkeypatch, fault):
    def no_disk(*_, **__):
        raise OSError

    matcher = Matcher.load(small)
    expected = matcher.score(BUILT_IN.pairs * 2)
    monkeypatch.setattr(batches, "_WINDOW_ITEMS", 8)
    if fault == "full":
        monkeypatch.setattr(memo, "_MAX_BYTES", 4000)
    else:
        monkeypatch.setattr(tempfile, "TemporaryFile", no_disk)
    np.testing.assert_allclose(matcher.score(BUILT_IN.pairs * 2), expected, atol=1e-5)


def test_texts_that_python_hashes_alike_keep_their_own_outputs():
    store, rows = memo.Memo(), np.ones((1, 3), np.float32)
    store.add(["ab"], rows)
    assert hash("ab") == hash("扡")
    assert store.get(["扡", "ab", ("a", "b")]) == (["ab"], rows.tobytes())
    store.close()


def test_no_side_thread_imports(small):
    # With a signal at the wrong moment, that would hang a command.
    code = """
import sys, threading
from qmkit import Matcher, deduplicate
names = []
class Watch:
    def find_spec(name, *_):
        if threading.current_thread() is not threading.main_thread():
            names.append(name)
sys.meta_path.insert(0, Watch)
deduplicate(Matcher.load(sys.argv[1], threads=2), [f"what {n}" for n in range(5100)], threshold=1)
print(names)
"""
    assert python(code, small) == "[]"


def test_sixteen_threads_get_their_own_scores(small):
    matcher = Matcher.load(small)
    jobs = [BUILT_IN.pairs[n : n + 1 + n % 9] for n in range(200)]
    with ThreadPoolExecutor(16) as pool:
        for pairs, scores in zip(jobs, pool.map(matcher.score, jobs), strict=True):
            np.testing.assert_allclose(scores, matcher.score(pairs), atol=1e-6)


def test_scoring_after_a_fork(small):
    code = """
import os, signal, sys
from qmkit import Matcher
matcher = Matcher.load(sys.argv[1], threads=2)
pairs = [("how " * n, "what") for n in range(1, 20)]
before = matcher.score(pairs)
if os.fork() == 0:
    signal.alarm(30)
    os._exit(int((matcher.score(pairs) != before).any()))
print(os.wait()[1])
"""
    assert python(code, small) == "0"


@given(st.lists(st.integers(1, 40)), st.integers(1, 100))
def test_batches_have_no_padding_and_keep_to_the_budget(lengths, budget):
    groups = batches.equal_length_batches(lengths, budget)
    assert sorted(position for group in groups for position in group) == list(range(len(lengths)))
    for group in groups:
        [length] = {lengths[position] for position in group}
        assert len(group) == 1 or length * len(group) <= budget


def test_long_texts_make_short_windows():
    assert [len(w) for w in batches.in_windows(range(25), lambda _: 200_000)] == [10, 10, 5]


@pytest.mark.parametrize(
    ("pair", "language"),
    [
        (("iPhone 15怎么截图", "如何截屏"), "chinese"),
        (("What does 你好 mean in English?", "What is 你好 used for?"), "other"),
        (("How do I pay?", "怎么付款？"), "other"),
        (("¿Cómo pago?", "Как платить?"), "other"),
    ],
)
def test_language(pair, language):
    assert language_of(pair) == language_of(pair[::-1]) == language


def test_a_folder_can_be_moved(small):
    moved = shutil.copytree(small, Path("新 位置"))
    np.testing.assert_array_equal(
        Matcher.load(moved).score(PAIRS), Matcher.load(small).score(PAIRS)
    )


@pytest.mark.parametrize(
    "name",
    [
        "manifest.json",
        "weights.bin",
        "cpu.onnx",
        "gpu.onnx",
        "pair.onnx",
        "mixed.onnx",
        "tokenizer.json",
    ],
)
def test_a_damaged_folder_is_refused_by_name(small, name):
    path = shutil.copytree(small, Path("model")) / name
    path.write_bytes(path.read_bytes()[:-9])
    with pytest.raises(InputError, match=f"damaged: {name}"):
        Matcher.load("model")
    path.unlink()
    with pytest.raises(InputError, match=name):
        Matcher.load("model")


def test_a_folder_that_is_replaced_as_it_loads_is_refused(small, monkeypatch):
    def replaced_meanwhile(*arguments):
        edit_json(Path("model/manifest.json"), checksums={})
        return open_session(*arguments)

    shutil.copytree(small, "model")
    monkeypatch.setattr("qmkit.scoring.model.open_session", replaced_meanwhile)
    with pytest.raises(InputError, match="load it again"):
        Matcher.load("model")


def test_a_newer_or_missing_folder_is_refused(small):
    edit_json(
        shutil.copytree(small, Path("model")) / "manifest.json", format=FORMAT + 1, kind="new"
    )
    with pytest.raises(InputError, match="upgrade qmkit"):
        Matcher.load("model")
    with pytest.raises(InputError, match="nowhere does not exist"):
        Matcher.load("nowhere")


def test_a_folder_of_format_1_scores_as_it_did(small):
    shutil.copytree(small, "old")
    manifest = json.loads(Path("old/manifest.json").read_bytes())
    text = manifest["text"]
    del text["ordered"], text["tags"], text["normalizer"]["fold"], text["template"]["apart"]
    Path("old/manifest.json").write_text(json.dumps(manifest | {"format": 1}))
    assert Matcher.load("old").score(PAIRS).tolist() == Matcher.load(small).score(PAIRS).tolist()
