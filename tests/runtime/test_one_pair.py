"""A call with one pair takes another way through the network, to the same score."""

import shutil
import threading
from itertools import groupby
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from qmkit import Matcher
from qmkit.export.pipeline import export
from qmkit.model.manifest import PAIR_GRAPH
from qmkit.scoring import lone, spare
from qmkit.scoring.session import Session
from support import BUILT_IN, LONG, PAIRS, edit_json, python, tiny

ODD = [(LONG, "退"), ("a", LONG), ("退款", "退款"), ("退款", "密码"), ("", "a")]


@pytest.fixture
def runs(monkeypatch):
    """The cores of each run of a session for one pair."""
    found = []

    class Counting(Session):
        def __init__(self, *arguments, cores, **options):
            super().__init__(*arguments, cores=cores, **options)
            self.cores = cores

        def run(self, *arguments):
            found.append(self.cores)
            return super().run(*arguments)

    monkeypatch.setattr(spare, "Session", Counting)
    monkeypatch.setattr(lone, "_FAIR_SHARE", 0)  # However busy this machine is.
    return found


def assert_alike(matcher, pairs):
    alone = [matcher.score([pair], raw=True)[0] for pair in pairs]
    np.testing.assert_allclose(alone, matcher.score(pairs, raw=True), atol=2e-6)


@pytest.mark.parametrize("threads", [1, 3])
def test_the_default_model(default, runs, threads):
    assert_alike(Matcher.load(default.folder, threads=threads), [*BUILT_IN.pairs, *ODD])
    assert runs == [threads] * (len(BUILT_IN.pairs) + 2)


@pytest.mark.parametrize("quantize", [False, True])
@pytest.mark.parametrize("pooling", ["cls", "max", None])
def test_other_models(runs, pooling, quantize):
    source = Path("source")
    tiny(source, "BertModel" if pooling else "BertForSequenceClassification")
    if pooling:
        (source / "pool").mkdir()
        (source / "pool/config.json").write_text(f'{{"pooling_mode": "{pooling}"}}')
        (source / "modules.json").write_text(
            '[{"type": "m.Transformer", "path": ""}, {"type": "m.Pooling", "path": "pool"}]'
        )
    export("source", Path("model"), quantize=quantize)
    matcher = Matcher.load("model", threads=2)
    for _ in range(2):  # The second batch mixes lengths.
        assert_alike(matcher, [*PAIRS, *ODD])
    assert len(runs) > len(PAIRS)


def test_a_folder_without_that_graph_scores_alike(small, runs):
    folder, manifest = shutil.copytree(small, Path("old")), Matcher.load(small).manifest
    (folder / PAIR_GRAPH).unlink()
    del manifest.checksums[PAIR_GRAPH]
    edit_json(folder / "manifest.json", format=2, checksums=manifest.checksums)
    assert_alike(Matcher.load(folder), PAIRS)
    assert not runs


@pytest.mark.parametrize("mapped", [False, True])
def test_it_needs_no_file_after_loading(small, runs, mapped):
    matcher = Matcher.load(shutil.copytree(small, "model"), mapped=mapped)
    shutil.rmtree("model")
    assert_alike(matcher, PAIRS)
    assert runs


def test_it_keeps_to_one_core_while_another_call_runs(small, runs):
    matcher, started, release = Matcher.load(small, threads=2), threading.Event(), threading.Event()

    def slowly():
        started.set()
        release.wait(60)
        yield from PAIRS

    other = threading.Thread(target=matcher.score, args=[slowly()])
    other.start()
    started.wait(60)
    for pair in PAIRS[3:6]:
        matcher.score([pair])
    release.set()
    other.join()
    matcher.score(PAIRS[:1])
    assert runs == [1, 1, 2]


def test_it_keeps_to_one_core_for_a_while_if_it_does_not_get_more(small, runs, monkeypatch):
    matcher, clock = Matcher.load(small, threads=2), SimpleNamespace(wall=0.0, cpu=0.0, cores=2)

    def monotonic():
        clock.wall += 0.004
        clock.cpu += 0.004 * clock.cores
        return clock.wall

    def cores_used(calls):
        runs.clear()
        for _ in range(calls):
            matcher.score(PAIRS[:1])
        return [cores for cores, _ in groupby(runs)]

    monkeypatch.setattr(lone, "_FAIR_SHARE", 0.7)
    fake = SimpleNamespace(monotonic=monotonic, process_time=lambda: clock.cpu)
    monkeypatch.setattr(lone, "time", fake)
    assert cores_used(50) == [2]
    clock.cores = 1
    assert cores_used(50) == [2, 1]
    clock.cores = 2
    assert cores_used(400) == [1, 2]


@pytest.mark.parametrize("ending", ["del matcher", "pass"])
def test_a_child_scores_and_ends_without_its_parents_threads(small, ending):
    code = """
import os, signal, sys
from qmkit import Matcher
matcher = Matcher.load(sys.argv[1], threads=2)
def scores():
    return [round(float(matcher.score([("how " * n, "what")])[0]), 5) for n in range(1, 5)]
before = scores()
if os.fork() == 0:
    signal.alarm(30)
    same = scores() == before
    exec(sys.argv[2])
    sys.exit(not same)
print(os.wait()[1])
"""
    assert python(code, small, ending) == "0"
