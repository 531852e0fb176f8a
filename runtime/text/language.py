"""Telling Chinese pairs from the rest: an encoder's cosines run higher on them."""

import re
from typing import Literal

Language = Literal["chinese", "other"]
LANGUAGES: tuple[Language, ...] = ("chinese", "other")
LanguageCode = Literal["zh", "en"]
"""What a vocabulary can be trimmed to."""

HAN = "\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\U00020000-\U0003ffff"
_RUN = re.compile(f"[{HAN}]+")
_WORD = re.compile(rf"[^\W\d_{HAN}]+")


def count_words(text: str) -> tuple[int, int]:
    """Return the number of Chinese characters, and of words in other scripts."""
    return sum(map(len, _RUN.findall(text))), len(_WORD.findall(text))


def is_chinese(text: str) -> bool:
    """Tell whether a text has at least one Chinese character for each other word."""
    if text.isascii():
        return False
    chinese, other = count_words(text)
    return chinese >= max(other, 1)


def language_of(pair: tuple[str, str]) -> Language:
    """Call a pair Chinese if both of its texts are."""
    return "chinese" if is_chinese(pair[0]) and is_chinese(pair[1]) else "other"
