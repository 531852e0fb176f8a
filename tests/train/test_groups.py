"""Training on a FAQ with the group loss."""

import logging
import random
from pathlib import Path

import numpy as np
import pytest

from qmkit import InputError
from qmkit.export import examples
from qmkit.export.checkpoint import open_checkpoint
from qmkit.text.rules import Template
from qmkit.text.tokenizer import Tokens
from qmkit.train import loop, mining
from qmkit.train.mining import Wordings
from qmkit.train.objectives import GroupObjective, drop_tokens
from qmkit.train.saving import load_model
from support import ROOT, write_pairs

from .test_train_command import fit

TOPICS = "退款密码"
QUICK = {"epochs": 5, "batch_size": 8, "learning_rate": 3e-3}


def wordings(topic, count, seed):
    """Return questions in which one character among the fillers tells the topic."""
    chance = random.Random(f"{topic}{seed}")
    words = ([topic, *chance.choices("的我吗么怎是不在能", k=6)] for _ in range(count))
    return ["".join(chance.sample(own, len(own))) for own in words]


@pytest.fixture
def faq():
    rows = "".join(f"{text}\t{t * 2}\n" for t in TOPICS for text in wordings(t, 10, seed=0))
    Path("faq.tsv").write_text("question\tanswer\n" + rows, "utf-8")
    return Path("faq.tsv")


def numbered(count, size):
    return [[f"g{g} w{w}" for w in range(size)] for g in range(count)]


def test_a_faq_and_its_answers_are_learned_but_no_held_out_pair_is(faq, base, monkeypatch):
    trained, forward = set(), GroupObjective.forward

    def watched(self, batch, chance):
        trained.update(self.inputs[position][0] for position in batch)
        return forward(self, batch, chance)

    monkeypatch.setattr(GroupObjective, "forward", watched)
    settings = fit(faq, base, **QUICK)["job"]["settings"]
    assert settings.items() >= {"loss": "groups", "keep_best": False, "patience": 0}.items()
    checkpoint = open_checkpoint("qm-checkpoint")
    assert not any(set(pair) <= trained for pair in examples.held_out(checkpoint).pairs)
    assert len(trained) > 32 and {topic * 2 for topic in TOPICS} < trained
    model = load_model(checkpoint)
    pairs = [(text, topic * 2) for t in TOPICS for text in wordings(t, 10, 1) for topic in TOPICS]
    first = model(pairs).raw.view(-1, len(TOPICS)).argmax(1).numpy()
    assert np.mean(first == np.arange(40) // 10) > 0.6  # Chance is a quarter.


def test_a_stopped_run_resumes_to_the_same_weights(faq, base, monkeypatch, caplog):
    caplog.set_level(logging.INFO, "qmkit")
    step, options = loop.Loop._step, QUICK | {"epochs": 2}
    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(loop.Loop, "_step", lambda *a: exit() if a[-1] == 7 else step(*a))
        fit(faq, base, **options)
    assert fit(faq, base, resume=True, **options) == fit(faq, base, "whole", **options)
    assert "resuming at step 5 of 10" in caplog.text


def test_a_dev_file_chooses_the_weights_and_is_never_learned(faq, base):
    pairs = [(wordings(a, 1, n)[0], b * 2) for n in (1, 2) for a in TOPICS for b in TOPICS]
    dev = write_pairs(Path("dev.tsv"), pairs, [b[0] in a for a, b in pairs])
    record = fit(faq, base, dev=dev)
    assert record["job"]["settings"].items() >= {"loss": "groups", "keep_best": True}.items()
    groups = Wordings("f", numbered(10, 4)).for_group_loss([], [("G1 w2", "g1 w0"), ("g2 w1", "x")])
    assert {text for group in numbered(10, 4) for text in group} - {*groups.texts} == {"g1 w2"}


def test_a_cross_encoder_trains_on_the_mined_pairs_of_a_small_faq(base):
    faq = ROOT / "examples/faq.tsv"
    assert fit(faq, base, architecture="cross")["job"]["settings"]["loss"] == "pairs"


def test_matching_pairs_and_very_many_groups_keep_the_pair_loss(monkeypatch):
    assert not Wordings("f", [*numbered(20, 2), ["a", "b", "c"]]).for_group_loss([], [])
    answered = Wordings("f", numbered(20, 2), [f"Answer {n}" for n in range(20)])
    groups = answered.for_group_loss([], [])
    assert [*np.array(groups.texts)[groups.numbers == 7]] == ["g7 w0", "g7 w1", "answer 7"]
    monkeypatch.setattr(mining, "_MOST_GROUPS", 19)
    assert not answered.for_group_loss([], [])


def test_a_wording_under_two_answers_joins_them_only_if_it_is_their_standard_question():
    entries = [*numbered(10, 3), ["other", "G0 w1"], ["g1 w0", "more"]]
    found = Wordings("f", entries, [""] * 12)
    group = dict(zip(found.texts, found.groups, strict=True))
    assert group["other"] != group["g0 w1"] == group["g0 w0"]
    assert group["more"] == group["g1 w2"]


def test_a_faq_with_one_wording_for_each_answer_is_refused():
    rows = "".join(f"What is {n}?,It is {n}.\n" for n in range(50))
    Path("faq.csv").write_text("question,answer\n" + rows)
    with pytest.raises(InputError, match=r"too little to learn from: 0 wordings.*qm-search"):
        fit(Path("faq.csv"), "./absent")


def test_token_dropout_keeps_the_special_tokens_and_at_least_one_word():
    template, chance = Template([1], [2], [2], 1, second_segment=0), np.random.default_rng(0)
    ids = drop_tokens(Tokens((1, *range(10, 1010), 2), 0, False), template, chance).ids
    assert (ids[0], ids[-1]) == (1, 2) and 750 < len(ids) < 850
    word = Tokens((1, 10, 2), 0, False)
    assert {drop_tokens(word, template, chance) for _ in range(100)} == {word}
