"""What earlier versions stored still opens, and scores as it did. See stored/README.md."""

import json
import re
from pathlib import Path

import pytest

from qmkit import Index, Matcher
from qmkit.export import record
from qmkit.export.pipeline import export
from qmkit.model import manifest
from qmkit.search import stored
from qmkit.train.pipeline import Files, train
from qmkit.train.settings import Choices
from support import STORED, topic_pairs, write_pairs

RECORDED = json.loads((STORED / "recorded.json").read_bytes())
PAIRS = RECORDED["pairs"]


def recorded(name):
    # On another kind of CPU, the last bit of a sum may tip an int8 rounding.
    return pytest.approx(RECORDED[name], abs=2e-3)


def test_every_version_of_every_format_has_its_fixture():
    names = " ".join(path.name for path in STORED.iterdir())
    for kind, module in ("model", manifest), ("checkpoint", record), ("index", stored):
        assert set(map(int, re.findall(rf"{kind}-(\d+)", names))) == {*range(1, module.FORMAT + 1)}


@pytest.mark.parametrize("version", range(1, manifest.FORMAT + 1))
def test_a_model_folder(version):
    matcher = Matcher.load(STORED / f"model-{version}", device="cpu")
    assert matcher.manifest.format == version
    for _ in range(2):  # The second call mixes lengths, if the folder can.
        assert matcher.score(PAIRS) == recorded(f"model-{version}")
    assert [matcher.score([pair])[0] for pair in PAIRS] == recorded(f"model-{version}")


@pytest.mark.parametrize(("folder", "name"), [("model-3", "gml"), ("model-4", "gml-4")])
def test_evidence(folder, name):
    assert Matcher.load(STORED / folder, device="cpu", gml=True).score(PAIRS) == recorded(name)
    assert RECORDED[name] != recorded(folder)


@pytest.mark.parametrize("name", ["checkpoint-1", "checkpoint-1-dssm"])
def test_a_checkpoint_exports(name):
    export(str(STORED / name), Path("model"))
    assert Matcher.load("model", device="cpu").score(PAIRS) == recorded(name)


def test_a_checkpoint_trains_on():
    pairs = write_pairs(Path("pairs.tsv"), *topic_pairs(100, 5))
    choices = Choices(base=str(STORED / "checkpoint-1"), epochs=1)
    train(Files(pairs), choices, Path("checkpoint"), threads=1, mixed=False)
    assert record.read_record(Path("checkpoint")).architecture == "siamese"


def test_an_index():
    index = Index.load(Matcher.load(STORED / "model-3", device="cpu"), STORED / "index-1.qmi")
    hits = [hit for own in index.search([a for a, _ in PAIRS], 2) for hit in own]
    assert "encoded 0 wordings" in index.notes[0]
    assert [index.threshold, *(hit.score for hit in hits)] == recorded("index-1")
    assert [hit.entry for hit in hits] == RECORDED["index-1-entries"]
