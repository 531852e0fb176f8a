"""A question as GML reads it, whatever the model: its hash and its words."""

import hashlib
import re
from collections.abc import Callable, Iterable
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from qmkit.model.manifest import FORMAT
from qmkit.scoring.scorer import Pair
from qmkit.text.language import HAN
from qmkit.text.spelling import fold, format_4_key, key

_RUN = re.compile(rf"([{HAN}]+)|[^\W_{HAN}]+")
_LONGEST = 1000
"""Words are taken from this many characters, which is more than any model reads."""


class Words(NamedTuple):
    """One question's words in order, and its units: Chinese characters and other words."""

    words: list[str]
    units: list[str]


def digest(text: str) -> int:
    """Return the 64 bits that are stored in place of a word or a question."""
    return int.from_bytes(hashlib.blake2b(text.encode(), digest_size=8).digest(), signed=True)


def question_hashes(pairs: Iterable[Pair], version: int = FORMAT) -> NDArray[np.int64]:
    """Return each pair's two hashes, the lower first, as evidence of this format has them."""
    key_of = format_4_key if version <= 4 else lambda text: key(fold(text))
    hashes = [sorted(digest(key_of(text)) for text in pair) for pair in pairs]
    return np.array(hashes, np.int64).reshape(-1, 2)


def split(folded: str) -> Words:
    """Cut Chinese with jieba, and other text at whatever is not a letter or a digit."""
    words: list[str] = []
    units: list[str] = []
    for run in _RUN.finditer(folded, 0, _LONGEST):
        words += _jieba()(run[0], False) if run[1] else [run[0]]
        units += run[1] or [run[0]]
    return Words(words, units)


@cache
def _jieba() -> Callable[[str, bool], list[str]]:
    """Return the cut of jieba's Rust port, which loads in a fifth of the original's time."""
    from rjieba import cut

    function: Callable[[str, bool], list[str]] = cut
    return function
