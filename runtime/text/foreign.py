"""Telling which questions a model with a trimmed vocabulary can no longer read."""

import re
import unicodedata
from collections.abc import Collection
from pathlib import Path

import msgspec

from qmkit.text.language import HAN, LanguageCode

WORD_LISTS = "word_lists.json"

_UNIT = re.compile(rf"([{HAN}])|([a-z\u00df-\u00f6\u00f8-\u024f\u1e00-\u1eff]+)|[^\W\d_]")
"""A Chinese character, a word in Latin letters, or one letter of another script."""
_ADDRESS = re.compile(r"\b[a-z\d-]+(?:[.@][a-z\d-]{2,})+", re.ASCII)
_READ = 1000
_DOUBTFUL = 0.5


class WordLists(msgspec.Struct, frozen=True):
    """What tells English from other languages in its alphabet. Both are empty without English."""

    english: frozenset[str] = frozenset()
    foreign: frozenset[str] = frozenset()


class ForeignText:
    """Weighs a question's words, so that a name or a short quotation passes."""

    def __init__(self, folder: Path, languages: Collection[LanguageCode]) -> None:
        self._chinese, self._english = "zh" in languages, "en" in languages
        self._lists = msgspec.json.decode((folder / WORD_LISTS).read_bytes(), type=WordLists)

    def __call__(self, text: str) -> bool:
        """Tell whether a question is mostly outside the model's languages."""
        own = latin = others = 0.0
        plain = unicodedata.normalize("NFKC", text[:_READ]).lower()
        for han, word in _UNIT.findall(_ADDRESS.sub(" ", plain)):
            if (han and self._chinese) or word in self._lists.english:
                own += 1
            elif word and self._english:
                latin += 1 if word in self._lists.foreign or not word.isascii() else _DOUBTFUL
            else:
                others += 1
        # One odd word, or two that are merely unknown, may be the names of products.
        return latin + others > own and (latin > 1 or others > 0)
