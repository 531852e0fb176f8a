import csv
import io
import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from gml_pairs import accuracy, parted, ruled_pairs
from qmkit import GmlOptions, InputError, Matcher
from qmkit.export.evidence import Wanted
from qmkit.export.pipeline import export
from qmkit.gml import wording
from qmkit.gml.labelled import read_source
from support import assert_refused, command, write_pairs

PHONE, NAME = "13812345678", "zhangweiming"
PLANTED = [(f"{a}电话{PHONE}", b, label) for a, b, label in ruled_pairs(20, 2)]
EVIDENCE = [*ruled_pairs(400, 0), *PLANTED, (f"我叫{NAME}", f"{NAME}是谁", 0)]
NEW = ruled_pairs(200, 1)
NEW_PAIRS, NEW_LABELS = parted(NEW)


def table(result):
    assert result.returncode == 0, result.stderr
    return list(csv.DictReader(io.StringIO(result.stdout), delimiter="\t"))


def scores(result):
    return [float(row["score"]) for row in table(result)]


@pytest.fixture(scope="module")
def evidence(tmp_path_factory):
    return write_pairs(tmp_path_factory.mktemp("evidence") / "evidence.tsv", *parted(EVIDENCE))


@pytest.fixture(scope="module")
def stored(small, checkpoint, evidence):
    """A sentence encoder with evidence, and a cross-encoder beside it."""
    model, own = evidence.parent / "model", small.parent / "checkpoint"
    flags = "--quantize", "--evidence", evidence, "--encoder", checkpoint, "--top-k", 7
    result = command("qm-export", own, *flags, "-o", model)
    assert result.returncode == 0, result.stderr
    return model


@pytest.fixture
def new():
    return write_pairs(Path("new.tsv"), NEW_PAIRS, NEW_LABELS)


def test_stored_evidence_scores_as_the_file_does_and_only_when_asked(small, stored, evidence, new):
    moved = shutil.copytree(stored, Path("elsewhere"))
    found = scores(command("qm-score", new, "-m", moved, "--gml"))
    from_file = Matcher.load(stored, evidence=evidence, gml=GmlOptions(top_k=7))
    assert found == pytest.approx(from_file.score(NEW_PAIRS), abs=1e-6)
    assert np.mean((np.array(found) >= 0.5) == NEW_LABELS) > 0.95
    plain = Matcher.load(small).score(NEW_PAIRS)
    assert Matcher.load(stored).score(NEW_PAIRS) == pytest.approx(plain, abs=1e-6)


def test_the_folder_holds_no_text_and_no_hash_of_a_number_or_a_rare_word(stored):
    def everything(*names):
        return b"".join(p.read_bytes() for name in names for p in stored.rglob(name) if p.is_file())

    whole, own = everything("*"), everything("evidence.*")
    assert wording.digest("发票").to_bytes(8, "little", signed=True) in own
    for secret in PHONE, NAME:
        forms = [secret.encode(code) for code in ("utf-8", "utf-16-le", "utf-32-le")]
        forms.append(wording.digest(secret).to_bytes(8, "little", signed=True))
        assert not any(form in whole for form in forms)
    assert int(PHONE).to_bytes(8, "little") not in whole
    assert not any(word.encode() in own for word in ("发票", "查询", *NEW_PAIRS[0]))


def test_labels_in_the_scored_file_never_reach_the_inference(stored, new):
    flipped = write_pairs(Path("flipped.tsv"), NEW_PAIRS, ~NEW_LABELS)
    bare = write_pairs(Path("bare.tsv"), NEW_PAIRS)
    found = [scores(command("qm-score", f, "-m", stored, "--gml")) for f in (new, flipped, bare)]
    assert found[0] == found[1] == found[2]
    right, wrong = (
        json.loads(command("qm-eval", f, "-m", stored, "--gml", "--json").stdout)["accuracy"]
        for f in (new, flipped)
    )
    assert right > 0.95
    assert right + wrong == pytest.approx(1)


def test_evaluation_leaves_out_the_evidence(small, stored, evidence):
    mixed = write_pairs(Path("mixed.tsv"), *parted(NEW + [(b, a, y) for a, b, y in EVIDENCE[:30]]))
    for flags in ["-m", stored, "--gml"], ["-m", small, "--evidence", evidence]:
        result = command("qm-eval", mixed, *flags, "--json")
        figures = json.loads(result.stdout)
        assert (figures["pairs"], figures["in_evidence"]) == (200, 30)
        assert "30 of the pairs are in GML's evidence" in result.stderr
    assert_refused(command("qm-eval", evidence, "-m", stored, "--gml"), 2, "no pair is left")


def test_a_partly_labelled_file_can_be_its_own_evidence(small):
    path = write_pairs(Path("some.tsv"), *parted(EVIDENCE))
    with path.open("a", encoding="utf-8") as stream:
        stream.writelines(f"{a}\t{b}\t\n" for a, b in NEW_PAIRS)
    result = command("qm-score", path, "-m", small, "--evidence", path, "--threshold", 0)
    rows = table(result)
    assert all(row["match"] == row["label"] for row in rows[: len(EVIDENCE)])
    assert np.mean((np.array(scores(result)[-200:]) >= 0.5) == NEW_LABELS) > 0.95
    assert f"{len(EVIDENCE)} of the pairs are in the evidence" in result.stderr
    assert "accuracy" not in result.stderr


def test_explain_adds_a_column_for_each_factor(stored):
    path = write_pairs(Path("few.tsv"), [EVIDENCE[0][:2], ("", "x"), *NEW_PAIRS[:9]])
    known, empty, *rows = table(command("qm-score", path, "-m", stored, "--gml", "--explain"))
    factors = [name for name in known if name.startswith("gml_") and name != "gml_known"]
    assert {"gml_similarity", "gml_similarity_2", "gml_neighbours_2", "gml_chains"} < set(factors)
    assert (known["gml_known"], rows[0]["gml_known"], empty["gml_chains"]) == ("1", "0", "")
    for row in rows:
        log_odds = sum(float(row[name]) for name in factors)
        assert 1 / (1 + np.exp(-log_odds)) == pytest.approx(float(row["score"]), abs=1e-5)


def test_options_reach_the_inference(stored, evidence, new):
    usual = Matcher.load(stored, gml=True).explain(NEW_PAIRS)
    assert usual.shares["neighbours"].any() or usual.shares["neighbours_2"].any()
    flags = "--gml", "--explain", "--neighbours", 0, "--top-m", 5, "--rounds", 9, "--sweeps", 3
    rows = table(command("qm-score", new, "-m", stored, *flags))
    assert {row[name] for row in rows for name in ("gml_neighbours", "gml_neighbours_2")} == {
        "0.000000"
    }
    for options in GmlOptions(top_m=1), GmlOptions(rounds=1), GmlOptions(neighbours=12):
        changed = Matcher.load(stored, gml=options).score(NEW_PAIRS)
        assert not np.array_equal(changed, usual.scores)
    shared = Matcher.load(stored, evidence=evidence, gml=GmlOptions(share_weights=True))
    assert np.array_equal(*shared.refiner.weights.parameters[-2:])
    assert accuracy(shared, NEW) > 0.95
    with pytest.raises(InputError, match="share-weights"):
        Matcher.load(stored, gml=GmlOptions(share_weights=True))


def test_the_evidence_file_has_reading_options_of_its_own(small, evidence, new):
    rows = [(label, b, b + "呢", a) for a, b, label in EVIDENCE]
    text = "".join(",".join(map(str, row)) + "\r\n" for row in [("y", "p", "q", "r"), *rows])
    Path("odd.csv").write_bytes(text.encode("gbk"))
    base = "qm-score", new, "-m", small, "--evidence"
    assert_refused(command(*base, "odd.csv"), 2, "odd.csv", "--evidence-columns")
    found = command(*base, "odd.csv", "--evidence-columns", "r,p,y", "--evidence-encoding", "gbk")
    assert scores(found) == scores(command(*base, "-", input=evidence.read_text("utf-8")))


@pytest.mark.parametrize(
    ("name", "flags", "words"),
    [
        ("qm-score", ["--gml"], ["no evidence", "--evidence"]),
        ("qm-eval", ["--top-k", "3"], ["--top-k", "--gml"]),
        ("qm-score", ["--gml", "--top-m", "0"], ["top-m"]),
        ("qm-score", ["--evidence-sheet", "S"], ["--evidence F"]),
        ("qm-score", ["--evidence", "bare.tsv"], ["bare.tsv", "needs labels"]),
        ("qm-score", ["--evidence", "bare.tsv", "-o", "bare.tsv"], ["is the input"]),
        ("qm-eval", ["--evidence", "bare.tsv", "--report", "bare.tsv"], ["is the input"]),
    ],
)
def test_bad_usage_is_refused(small, new, name, flags, words):
    before = write_pairs(Path("bare.tsv"), NEW_PAIRS).read_bytes()
    assert_refused(command(name, new, "-m", small, *flags), 2, *words)
    assert Path("bare.tsv").read_bytes() == before


def test_export_refuses_what_it_cannot_store(checkpoint, evidence):
    for flags, word in (
        (["--gml"], "has none"),
        (["--encoder", checkpoint], "--encoder is for GML"),
        (["--evidence", evidence, "--encoder", "./absent"], "absent"),
    ):
        assert_refused(command("qm-export", checkpoint, *flags), 2, word)
    assert not list(Path().iterdir())


@pytest.mark.parametrize(
    "name",
    ["evidence.json", "evidence.safetensors", "encoders/2/manifest.json", "encoders/2/weights.bin"],
)
def test_damaged_evidence_is_refused_by_name(stored, name):
    path = shutil.copytree(stored, Path("model")) / name
    path.write_bytes(path.read_bytes() + b" ")
    with pytest.raises(InputError, match=f"damaged: .*{path.name}"):
        Matcher.load("model", gml=True)
    path.unlink()
    with pytest.raises(InputError, match=f"{path.name} is missing"):
        Matcher.load("model", gml=True)


def test_force_replaces_a_folder_with_evidence_but_no_folder_of_the_users(stored, checkpoint):
    model = shutil.copytree(stored, Path("model"))
    few = Wanted(read_source([("a", "b", 1)]))
    export(str(checkpoint), model, evidence=few, force=True)
    assert Matcher.load(model, gml=True).score([("b", "a")]).tolist() == [1]
    (model / "encoders").mkdir()
    (model / "encoders/mine.txt").write_text("notes")
    with pytest.raises(InputError, match="also holds"):
        export(str(checkpoint), model, force=True)
