"""A call with a few pairs reads several lengths in one pass, to the same scores."""

from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from qmkit import Matcher
from qmkit.export.pipeline import export
from qmkit.scoring import batches, spare
from qmkit.scoring.session import Session
from support import BUILT_IN, LONG, PAIRS, tiny, topic_pairs

FEW = [*PAIRS, *BUILT_IN.pairs[::20], (LONG, "退"), ("", "a")]


@pytest.fixture
def passes(monkeypatch):
    """The lengths in each pass of a further session."""
    found = []

    class Counting(Session):
        def run(self, batch, segment):
            found.append({len(tokens.ids) for tokens in batch})
            return super().run(batch, segment)

    monkeypatch.setattr(spare, "Session", Counting)
    return found


def assert_mixes(matcher, passes):
    plain = matcher.score(FEW, raw=True)
    assert not passes  # A process that makes one call does not open the session.
    np.testing.assert_allclose(matcher.score(FEW, raw=True), plain, atol=2e-6)
    assert max(map(len, passes)) > 2


@pytest.mark.parametrize(("threads", "mapped"), [(1, True), (3, False)])
def test_the_default_model(default, passes, threads, mapped):
    assert_mixes(Matcher.load(default.folder, threads=threads, mapped=mapped), passes)


@pytest.mark.parametrize("quantize", [False, True])
@pytest.mark.parametrize("layers", [1, 2])
@pytest.mark.parametrize("name", ["BertModel", "BertForSequenceClassification"])
def test_other_models(passes, name, layers, quantize):
    tiny(Path("source"), name, num_hidden_layers=layers)
    export("source", Path("model"), quantize=quantize)
    assert_mixes(Matcher.load("model", threads=2), passes)


def test_full_batches_spare_the_memory_of_that_session(small, passes):
    matcher = Matcher.load(small)
    for _ in range(3):
        matcher.score(topic_pairs(2000, 0)[0])
    assert not passes


@given(st.lists(st.integers(1, 300)), st.integers(1, 5))
def test_every_input_is_in_one_pass_of_bounded_size(lengths, threads):
    plain = batches.equal_length_batches(lengths, 512)
    if (joined := batches.mixed_batches(plain, lengths, 512, threads)) is not None:
        assert sorted(at for own in joined for at in own) == list(range(len(lengths)))
        assert len(joined) < len(plain) and len(joined) % threads == 0
        assert all(0 < sum(lengths[at] for at in own) <= 768 for own in joined)
