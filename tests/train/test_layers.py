"""Our quicker arrangements of standard layers, against the standard ones."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn

from qmkit.text.tagger import Tagger
from qmkit.text.tokenizer import Tokens
from qmkit.train.models import glyphs, imaf
from qmkit.train.models.encoder import Encoder, pack
from qmkit.train.models.layers import Dropout
from qmkit.train.models.recurrent import Recurrent
from qmkit.train.settings import Choices, settle
from support import tiny

TAGGER = Tagger(None)


@given(st.lists(st.integers(1, 200), min_size=1, max_size=60))
def test_packed_inputs_neither_overlap_nor_cross_a_row(lengths):
    starts, (rows, width) = pack(lengths)
    places = [p for start, n in zip(starts, lengths, strict=True) for p in range(start, start + n)]
    assert len(set(places)) == len(places)
    assert max(places) < rows * width
    assert all(start % width + n <= width for start, n in zip(starts, lengths, strict=True))
    assert (rows - 1) * width < 2 * sum(lengths)


@pytest.mark.parametrize("class_name", ["BertModel", "RobertaModel", "ErnieModel"])
def test_packed_states_and_gradients_are_those_of_transformers(class_name, tmp_path):
    model = tiny(tmp_path, class_name, use_task_id=True)
    chance = np.random.default_rng(0)
    batch = [Tokens(chance.integers(5, 900, n).tolist(), n // 2, False) for n in (3, 40, 7, 7, 21)]
    encoder = Encoder(model, 1).eval()
    ours, present = encoder(batch)
    theirs = model(**encoder.padded_inputs(batch))[0]
    torch.testing.assert_close(ours[present], theirs[present], atol=1e-4, rtol=0)
    torch.testing.assert_close(encoder(batch, first_only=True)[0], theirs[:, :1], atol=1e-4, rtol=0)
    table = model.get_input_embeddings().weight
    gradients = [torch.autograd.grad(s[present].sin().sum(), table)[0] for s in (ours, theirs)]
    torch.testing.assert_close(*gradients, atol=1e-3, rtol=1e-3)


def test_dropout_drops_its_share_anew_each_time_and_keeps_the_mean():
    torch.manual_seed(0)
    dropout, ones = Dropout(0.1), torch.ones(300, 300)
    first, second = dropout(ones), dropout(ones)
    assert (first == 0).float().mean() == pytest.approx(0.1, abs=0.005)
    assert first.mean() == pytest.approx(1, abs=0.005)
    assert ((first == 0) & (second == 0)).float().mean() == pytest.approx(0.01, abs=0.002)
    assert torch.equal(dropout.eval()(ones), ones)


@pytest.mark.parametrize("cell", [nn.LSTM, nn.GRU])
def test_both_directions_are_those_of_a_packed_sequence(cell):
    torch.manual_seed(0)
    ours, theirs = (
        Recurrent(cell, 4, 6, both=True),
        cell(4, 3, batch_first=True, bidirectional=True),
    )
    suffixed = zip(ours.ways, ["", "_reverse"], strict=True)
    theirs.load_state_dict(
        {k + end: v for way, end in suffixed for k, v in way.state_dict().items()}
    )
    states, lengths = torch.randn(4, 7, 4), torch.tensor([2, 7, 1, 5])
    present = torch.arange(7) < lengths[:, None]
    packed = nn.utils.rnn.pack_padded_sequence(states, lengths, True, enforce_sorted=False)
    expected, _ = nn.utils.rnn.pad_packed_sequence(theirs(packed)[0], batch_first=True)
    torch.testing.assert_close(ours(states, present)[present], expected[present])


def test_imaf_rounds_make_each_question_depend_on_the_other():
    torch.manual_seed(0)
    stream = imaf.ImafLayers(settle(Choices("imaf"), 1000, 32, 64), 32, 5).words.eval()
    for weight in stream.stack.parameters():
        weight.data += 0.1 * torch.randn_like(weight)
    states, segments = torch.randn(1, 6, 32), torch.tensor([[0, 0, 0, 1, 1, 2]])
    other, padding = states.clone(), states.clone()
    other[0, 3], padding[0, 5] = states[0, 0], states[0, 0]
    first, with_other, with_padding = (stream(s, segments)[0] for s in (states, other, padding))
    assert (first - with_other).abs().max() > 0.05
    torch.testing.assert_close(first, with_padding)


def test_glyphs_are_whole_and_like_characters_look_alike():
    bitmaps = glyphs.draw([*"未末国", " "]).astype(float)
    assert not bitmaps[3].any()
    rows = np.flatnonzero(bitmaps[2].max(axis=1) > 128)
    assert 0 < rows[0] <= 4 and 20 <= rows[-1] < 24
    assert np.abs(bitmaps[0] - bitmaps[1]).sum() < np.abs(bitmaps[0] - bitmaps[2]).sum() / 2


def test_the_glyph_table_gives_what_the_cnn_does():
    reader = glyphs.Glyphs({"the": 0, "退": 1, "##退": 2, "▁退款": 3, "款": 5})
    vectors = reader(torch.arange(6))
    torch.testing.assert_close(glyphs.GlyphTable(reader)(torch.arange(6)), vectors)
    torch.testing.assert_close(vectors[3], (vectors[2] + vectors[5]) / 2)
    assert not vectors[[0, 4]].any()


def test_english_and_chinese_get_real_tags():
    assert TAGGER.tag("how can we find the password?", 99) == [
        "WRB",
        "MD",
        "PRP",
        "VB",
        "DT",
        "NN",
        ".",
    ]
    assert TAGGER.tag("我喜欢 vip 12", 99) == ["r", "v", "eng", "m"]
    assert len(TAGGER.tag("好" * 100_000, 9)) == len(TAGGER.tag("a " * 50_000, 9)) == 9


@given(
    st.lists(st.sampled_from([*"a/&; \n\t'.?退款\0😀é", "&slash;", "n't"]), min_size=1).map("".join)
)
def test_any_text_can_be_tagged(text):
    assert all(tag and isinstance(tag, str) for tag in TAGGER.tag(text, 20))
