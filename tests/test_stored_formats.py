"""What earlier versions stored still opens, and scores as it did. See stored/README.md."""

import json
import re
from pathlib import Path

import pytest

from qmkit import Index, Matcher
from qmkit.export import examples, record
from qmkit.export.checkpoint import open_checkpoint
from qmkit.export.pipeline import export
from qmkit.model import manifest
from qmkit.model.seen import Seen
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


@pytest.mark.parametrize(
    ("folder", "name"), [("model-3", "gml"), ("model-4", "gml-4"), ("model-5", "gml-5")]
)
def test_evidence(folder, name):
    assert Matcher.load(STORED / folder, device="cpu", gml=True).score(PAIRS) == recorded(name)
    assert RECORDED[name] != recorded(folder)


@pytest.mark.parametrize("name", ["checkpoint-1", "checkpoint-1-dssm", "checkpoint-2"])
def test_a_checkpoint_exports(name):
    export(str(STORED / name), Path("model"))
    assert Matcher.load("model", device="cpu").score(PAIRS) == recorded(name)


def test_a_checkpoint_trains_on():
    pairs = write_pairs(Path("pairs.tsv"), *topic_pairs(100, 5))
    choices = Choices(base=str(STORED / "checkpoint-1"), epochs=1)
    train(Files(pairs), choices, Path("checkpoint"), threads=1, mixed=False)
    assert record.read_record(Path("checkpoint")).architecture == "siamese"


def test_an_index():
    index = Index.load(Matcher.load(STORED / "model-5", device="cpu"), STORED / "index-2.qmi")
    hits = [hit for own in index.search([a for a, _ in PAIRS], 2) for hit in own]
    assert index.notes == ["3 labelled queries teach the ranking", "encoded 0 texts, and reused 9"]
    assert [index.threshold, *(hit.score for hit in hits)] == pytest.approx(
        RECORDED["index-2"], abs=0.02
    )


def test_an_index_of_format_1_opens_whole_and_learns():
    matcher = Matcher.load(STORED / "model-3", device="cpu")
    index, queries = Index.load(matcher, STORED / "index-1.qmi"), [a for a, _ in PAIRS]
    assert index.notes == ["encoded 1 texts, and reused 5"]  # That is an answer's text.
    found = index.search(queries, 2)
    assert [hits[0].entry for hits in found] == RECORDED["index-1-entries"][::2]
    entries = [dict(zip(index.faq.names, row, strict=True)) for row in index.faq.rows]
    assert [entry["id"] for entry in entries] == [1, 2, 3, 4]
    for hits, anew in zip(found, Index.build(matcher, entries).search(queries, 2), strict=True):
        assert hits == [hit._replace(score=pytest.approx(hit.score, abs=0.02)) for hit in anew]


def test_an_index_of_format_1_gets_todays_keys_and_keeps_a_given_threshold():
    matcher = Matcher.load(STORED / "model-4", device="cpu")
    index = Index.load(matcher, STORED / "index-1-spellings.qmi")
    first, second = index.search("what is 10^2 in binary", 2)
    assert (first.answer, first.score, second.match) == ("1100100", 1, False)
    assert index.threshold == 0.8
    index.save("index.qmi")
    assert Path("index.qmi").read_bytes().startswith(b"qmkit index 2 ")
    assert Index.load(matcher, "index.qmi").search("what is 10^2 in binary", 2) == [first, second]


@pytest.mark.parametrize(("name", "found"), [("model-4-spellings", True), ("model-5", False)])
def test_hashes_are_looked_up_with_the_key_of_their_format(name, found):
    matcher = Matcher.load(STORED / name, device="cpu", gml=True)
    pairs = [(f"WHAT IS {number} IN BINARY?", "how do i pay it?") for number in ("10²", "102", "5")]
    assert matcher.explain(pairs).known.tolist() == [True, found, False]
    if found:
        _, calibrated = Seen.read(matcher.folder).find(pairs, matcher.manifest.text.normalizer)
        assert calibrated.tolist() == [True, True, False]


def test_the_pairs_that_a_checkpoint_of_format_1_saw_are_still_known_after_an_export():
    export(str(STORED / "checkpoint-1"), Path("model"))
    held_out = examples.held_out(open_checkpoint(str(STORED / "checkpoint-1"))).pairs
    normalizer = Matcher.load("model").manifest.text.normalizer
    assert Seen.read(Path("model")).find(held_out, normalizer)[1].all()
