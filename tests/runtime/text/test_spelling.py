import pytest
from hypothesis import given
from hypothesis import strategies as st

from qmkit.text.rules import Normalizer
from qmkit.text.spelling import are_same, fold, key

TEXT = st.text(
    st.sampled_from("aZmW b19²½ \t\n？?.!。Ａ１後裡乾说說\u200b\xad\0’ΩÅﬁ¨"), max_size=12
)


@pytest.mark.parametrize(
    "spellings",
    [
        ["How do I pay?", "HOW DO I PAY", "ｈｏｗ  ｄｏ\u3000Ｉ ｐａｙ ？", "how do i\npay!!!"],
        [
            "怎么办理携号转网",
            "怎麼辦理攜號轉網？",
            "怎么 办理 携号转网。",
            "怎么办理\u200b携号转网",
        ],
        ["What’s 180 cm", "what's 180cm"],
        ["10²", "10^2"],
        ["1½ cups", "1 1/2 cups"],
        ["500 MB", "500 mb"],
    ],
)
def test_spellings_of_one_question_share_a_key(spellings):
    assert len({key(fold(text)) for text in spellings}) == 1


@pytest.mark.parametrize(
    "pair",
    [
        ("10²", "102"),
        ("1 1/2", "11/2"),
        ("1½", "11/2"),
        ("5 mW", "5 MW"),
        ("20 Mb/s", "20 MB/s"),
        ("a part", "apart"),
        ("what is 5!", "what is 5"),
        ("C++", "C"),
    ],
)
def test_what_carries_meaning_is_kept(pair):
    assert len({key(fold(text)) for text in pair}) == 2


@given(TEXT, TEXT)
def test_the_quick_comparison_is_that_of_the_keys(first, second):
    a, b = fold(first), fold(second)
    assert are_same(a, b) == (key(a) == key(b))


@given(TEXT)
def test_a_question_is_empty_when_folded_only_if_it_is_for_the_model(text):
    assert bool(fold(text)) == bool(Normalizer().apply(text))
