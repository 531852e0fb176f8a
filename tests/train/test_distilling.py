"""From a teacher to a student's model folder."""

import logging
import random
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from sentence_transformers import SentenceTransformer

from qmkit import InputError, Matcher, QmError
from qmkit.export.checkpoint import open_checkpoint
from qmkit.export.examples import held_out
from qmkit.export.pipeline import export
from qmkit.model.manifest import checksum
from qmkit.train.data import NORMALIZER
from qmkit.train.distill import grades, school
from qmkit.train.distill.lessons import more_pairs
from qmkit.train.distill.plan import Teaching, make_plan
from qmkit.train.distill.shapes import DEFAULT_SHAPE, Shape, ladder, shape_of
from qmkit.train.distill.shrink import shrink
from qmkit.train.distill.teacher import Asker
from qmkit.train.models.build import build_model
from qmkit.train.pipeline import Files, train
from qmkit.train.saving import load_model
from qmkit.train.settings import Choices, settle
from support import (
    BUILT_IN,
    assert_refused,
    command,
    edit_json,
    sentence_cosines,
    tiny,
    topic_pairs,
    write_pairs,
)

UNSEEN, TRUTH = topic_pairs(200, seed=1)
QUICK = {"epochs": 1, "learning_rate": 2e-3}


@pytest.fixture(scope="module")
def few(tmp_path_factory):
    return write_pairs(tmp_path_factory.mktemp("few") / "pairs.tsv", *topic_pairs(200, seed=0))


@pytest.fixture(scope="module")
def teachers(few, tmp_path_factory):
    folder = tmp_path_factory.mktemp("teachers")
    tiny(folder / "base", "BertModel", initializer_range=0.05, num_hidden_layers=3)

    def get(name):
        if not (folder / name).exists():
            settings = {"epochs": 24 if name == "cross" else 6, "learning_rate": 2e-3}
            choices = Choices(name, str(folder / "base"), patience=0, **settings)
            train(Files(few), choices, folder / name, threads=1, mixed=False)
        return folder / name

    return get


def distill(pairs, teacher, target="student", *, resume=False, seed=0, **teaching):
    teaching = Teaching(str(teacher), **teaching)
    options = {"resume": resume, "threads": 1, "mixed": False}
    train(Files(pairs), Choices(seed=seed, **QUICK), Path(target), teaching=teaching, **options)
    return open_checkpoint(target)


def falling_behind(monkeypatch, *points):
    """Make the students seem so many points behind, in the order in which they are tried."""
    left = iter(points)
    monkeypatch.setattr(grades, "loss", lambda *_: next(left))


@pytest.mark.parametrize(
    ("teacher", "architecture"), [("siamese", "siamese"), ("cross", "cross"), ("imaf", "siamese")]
)
def test_a_student_is_smaller_and_has_learnt(teacher, architecture, teachers, few):
    student = distill(few, teachers(teacher))
    record = student.record
    assert record.architecture == architecture
    assert shape_of(student.config) == Shape(1, 32, 32)
    assert record.distilled.student.accuracy >= record.distilled.teacher.accuracy - 0.5
    assert not Path("student.unfinished").exists()
    export("student", Path("model"), quantize=True)
    matcher = Matcher.load("model")
    assert f"distilled from {teacher} on base" in matcher.manifest.source.name
    assert np.mean((matcher.score(UNSEEN) >= matcher.threshold) == TRUTH) > 0.9


def test_the_command_takes_unlabelled_questions_and_its_student_loads_elsewhere(teachers, few):
    extra = [text for pair in topic_pairs(100, seed=5)[0] for text in pair]
    Path("more.txt").write_text("\n".join([*extra, "退款, 密码?"]), "gbk")
    options = "--unlabelled", "more.txt", "--allowance", 5, "--epochs", 1, "--float32"
    result = command("qm-train", few, "--distill", teachers("siamese"), *options)
    assert result.returncode == 0, result.stderr
    assert "more.txt: 201 questions" in result.stderr
    assert "keeping the student with 1 layer of 32 units" in result.stderr
    export("qm-checkpoint", Path("model"))
    theirs = sentence_cosines(SentenceTransformer("qm-checkpoint"), UNSEEN)
    assert Matcher.load("model").score(UNSEEN, raw=True) == pytest.approx(theirs, abs=1e-4)


def test_the_search_stops_at_the_first_student_that_is_too_poor(teachers, few, monkeypatch):
    falling_behind(monkeypatch, 0.5, 0.51)
    assert shape_of(distill(few, teachers("siamese")).config) == Shape(2, 32, 32)


def test_a_number_of_layers_overrules_the_allowance(teachers, few, monkeypatch):
    falling_behind(monkeypatch, 30)
    assert shape_of(distill(few, teachers("siamese"), layers=2).config) == Shape(2, 32, 32)


def test_two_processes_distil_one_student(teachers, few):
    launch = "launch", "--multi_gpu", "--num_processes", 2, "--main_process_port", 0
    options = "--distill", teachers("siamese"), "--layers", 1, "--epochs", 1, "--device", "cpu"
    result = command("accelerate", *launch, "-m", "qmkit.train", few, *options)
    assert result.returncode == 0, result.stderr
    assert open_checkpoint("qm-checkpoint").record.distilled.student.auc > 95


def test_if_no_student_will_do_none_is_written_and_no_work_is_lost(teachers, few, monkeypatch):
    falling_behind(monkeypatch, 3, 0.7, 0.9)
    with pytest.raises(QmError, match=r"3 layers of 32 units.*--resume --allowance 0\.7$"):
        distill(few, teachers("siamese"))
    assert not Path("student").exists()
    with pytest.raises(InputError, match="unfinished run"):
        distill(few, teachers("siamese"))
    with pytest.raises(InputError, match="differs in its teacher"):
        distill(few, teachers("imaf"), resume=True)
    with pytest.raises(InputError, match="differs in its"):
        train(Files(few), Choices(**QUICK), Path("student"), resume=True)
    falling_behind(monkeypatch, 3, 0.7)
    monkeypatch.delattr(school.School, "_train_student")
    monkeypatch.delattr(school.Asker, "_ask")
    student = distill(few, teachers("siamese"), resume=True, allowance=0.7)
    assert shape_of(student.config) == Shape(3, 32, 32)
    assert distill(few, teachers("siamese"), resume=True, allowance=0.7) == student
    with pytest.raises(InputError, match="already holds a checkpoint"):
        distill(few, teachers("siamese"), resume=True, allowance=2)


def test_a_stopped_run_ends_as_an_unbroken_one_would(teachers, few, monkeypatch, caplog):
    from qmkit.train import loop

    whole = distill(few, teachers("siamese"), "whole", allowance=100)
    step, left = loop.Loop._step, iter(range(130))
    with monkeypatch.context() as patch:
        patch.setattr(loop, "_SAVE_SECONDS", 0)
        patch.setattr(loop, "_SAVE_SHARE", 1e9)
        patch.setattr(
            loop.Loop, "_step", lambda *a: exit() if next(left, None) is None else step(*a)
        )
        with pytest.raises(SystemExit), caplog.at_level(logging.INFO, "qmkit"):
            distill(few, teachers("siamese"), allowance=100)
    assert "--resume" in caplog.messages[-1]
    assert Path("student.unfinished/steps/1x32.state").exists()
    resumed = distill(few, teachers("siamese"), resume=True, allowance=100)
    assert checksum(resumed.root / "model.safetensors") == checksum(
        whole.root / "model.safetensors"
    )


def test_stored_outputs_serve_only_the_pairs_that_they_are_of(teachers):
    def ask(pairs, source):
        return Asker(pairs, UNSEEN[:5], "cpu", 1).outputs(source, Path("teacher")).lessons

    pairs, source = UNSEEN[:20], str(teachers("siamese"))
    first = ask(pairs, source)
    np.testing.assert_array_equal(ask(pairs, "./not-needed"), first)
    np.testing.assert_allclose(ask(pairs[::-1], source), first[::-1], atol=1e-5)


def test_the_teacher_is_not_judged_on_pairs_it_was_trained_on(teachers, few, caplog):
    teacher = open_checkpoint(str(teachers("siamese")))
    with caplog.at_level(logging.INFO, "qmkit"):
        student = distill(few, teacher.root, seed=7, allowance=100)
    assert "the pairs that it held out take their place" in caplog.text
    pairs = held_out(student).pairs
    assert len(pairs) >= 40
    assert not student.seen().find(pairs, NORMALIZER)[0].any()
    assert np.isin(teacher.seen().trained, student.seen().trained).all()


def test_refusals(teachers, few):
    teacher = teachers("siamese")
    for arguments, words in [
        (["--unlabelled", few], "need --distill"),
        (["--distill", teacher, "--arch", "imaf"], "siamese or cross"),
        (["--distill", teacher, "--allowance", "nan"], "--allowance"),
        (["--distill", teacher, "-o", teacher, "--force"], "is an input"),
        (["--distill", teacher, "--layers", 4], "at most 3"),
        (["--distill", teacher, "--layers", 1, "--allowance", 1], "leave one out"),
        (["--distill", "./nowhere"], "not a folder"),
        (["--distill", teacher, "--unlabelled", "nothing.txt"], "nothing.txt"),
    ]:
        assert_refused(command("qm-train", few, *arguments), 2, words)
    assert not list(Path().iterdir())


def test_which_model_the_students_are_cut_from(default, tmp_path):
    tiny(tmp_path / "small", num_labels=2)
    plan = make_plan(Teaching("small"), Choices())
    assert (plan.base.name, plan.choices.architecture, plan.needs_guide) == ("small", "cross", True)
    with pytest.raises(InputError, match="smaller --base"):
        make_plan(Teaching("small"), Choices(base="default"))
    edit_json(tmp_path / "small/config.json", hidden_size=768, num_hidden_layers=12)
    plan = make_plan(Teaching("small"), Choices())
    assert (plan.base.is_default, plan.choices.architecture) == (True, "siamese")
    plan = make_plan(Teaching("default"), Choices())
    assert shape_of(plan.base.config) == DEFAULT_SHAPE
    assert [shape.layers for shape in plan.down] == [8, 5, 3, 2]
    assert not plan.needs_guide


@torch.no_grad()
def test_the_default_model_cut_down_is_far_closer_than_with_layers_dropped(default):
    settings, base = settle(Choices(), 1, 384, 512), open_checkpoint("default")
    model = build_model(settings, base, default._encoder.tokenizer).eval()
    texts = list(dict.fromkeys(text for pair in BUILT_IN.pairs for text in pair))
    unseen, stack = texts[::9], model.encoder.model.encoder
    wanted, layers = model.embed(unseen), stack.layer
    stack.layer = layers[1::2]
    dropped = torch.cosine_similarity(model.embed(unseen), wanted).mean()
    stack.layer = layers
    sample = [model.tokenizer.encode(text) for text in texts if text not in unseen]
    shrink(model.encoder, Shape(6, 384, 768), sample)
    assert sum(weight.numel() for weight in stack.parameters()) < 7.2e6
    assert 1 - torch.cosine_similarity(model.embed(unseen), wanted).mean() < (1 - dropped) * 0.7


@torch.no_grad()
def test_cutting_nothing_changes_nothing(teachers):
    model = load_model(open_checkpoint(str(teachers("siamese"))))
    before = model(UNSEEN).raw
    shrink(model.encoder, Shape(3, 32, 64), [model.tokenizer.encode(a) for a, _ in UNSEEN[:50]])
    assert model(UNSEEN).raw.numpy() == pytest.approx(before.numpy(), abs=1e-3)


@given(st.integers(1, 48), st.integers(4, 4096))
def test_each_step_of_the_ladder_can_be_cut_from_the_one_before(layers, units):
    whole = Shape(layers, 64, units)
    down, up = ladder(whole)
    for parent, shape in [*zip([whole, *down], down, strict=False), *((whole, s) for s in up)]:
        assert 0 < shape.layers <= parent.layers
        assert 0 < shape.units <= parent.units
        assert shape.work < parent.work


TEXTS = st.text("ab 退款密码?", min_size=1, max_size=8).filter(str.strip)
PAIRS = st.lists(st.tuples(TEXTS, TEXTS), min_size=1, max_size=20)


@given(PAIRS, st.lists(TEXTS, max_size=20), PAIRS)
def test_mined_pairs_are_new_and_never_held_out(labelled, unlabelled, held):
    mined = more_pairs(labelled, unlabelled, held, seed=0)
    assert mined == more_pairs(labelled, unlabelled, held, seed=0)
    distinct = set(map(frozenset, mined))
    assert len(distinct) == len(mined)
    assert distinct.isdisjoint(map(frozenset, labelled + held))
    assert all(a.strip() and b.strip() and a != b for a, b in mined)


def test_an_unlabelled_question_is_paired_with_its_like():
    chance = random.Random(0)
    words = [f"w{number}" for number in range(3000)]
    firsts = [chance.sample(words, 8) for _ in range(2000)]
    twins = [(" ".join(own), " ".join([*own[1:], "other"])) for own in firsts]
    mined = more_pairs([("a", "b")], [text for pair in twins for text in pair], [], seed=0)
    assert len(set(map(frozenset, mined)) & set(map(frozenset, twins))) > 0.95 * len(twins)
