"""Telling which questions a model with a trimmed vocabulary can no longer read."""

import re
import unicodedata
from bisect import bisect_left
from collections.abc import Collection, Iterable
from pathlib import Path
from zlib import crc32

import numpy as np
from safetensors.numpy import load, save

from qmkit.text.language import HAN, LanguageCode

WORD_LISTS = "word_lists.safetensors"

_UNIT = re.compile(rf"([{HAN}])|([a-z\u00df-\u00f6\u00f8-\u024f\u1e00-\u1eff]+)|[^\W\d_]")
"""A Chinese character, a word in Latin letters, or one letter of another script."""
_ADDRESS = re.compile(r"\b[a-z\d-]+(?:[.@][a-z\d-]{2,})+", re.ASCII)
_READ = 1000
_DOUBTFUL = 0.5


def write_word_lists(folder: Path, english: Iterable[str], foreign: Iterable[str]) -> None:
    """Store what tells English from other languages in its alphabet.

    As sorted hashes, the words take a thirtieth of the memory that sets of them would.
    """
    lists = {"english": english, "foreign": foreign}
    hashes = {name: sorted({crc32(word.encode()) for word in own}) for name, own in lists.items()}
    (folder / WORD_LISTS).write_bytes(save({k: np.array(v, np.uint32) for k, v in hashes.items()}))


class ForeignText:
    """Weighs a question's words, so that a name or a short quotation passes."""

    def __init__(self, folder: Path, languages: Collection[LanguageCode]) -> None:
        self._chinese, self._english = "zh" in languages, "en" in languages
        lists = load((folder / WORD_LISTS).read_bytes())
        self._lists = {name: hashes.astype(np.uint32).data for name, hashes in lists.items()}

    def __call__(self, text: str) -> bool:
        """Tell whether a question is mostly outside the model's languages."""
        own = latin = others = 0.0
        plain = unicodedata.normalize("NFKC", text[:_READ]).lower()
        for han, word in _UNIT.findall(_ADDRESS.sub(" ", plain)):
            if (han and self._chinese) or (word and self._listed(word, "english")):
                own += 1
            elif word and self._english:
                latin += 1 if self._listed(word, "foreign") or not word.isascii() else _DOUBTFUL
            else:
                others += 1
        # One odd word, or two that are merely unknown, may be the names of products.
        return latin + others > own and (latin > 1 or others > 0)

    def _listed(self, word: str, name: str) -> bool:
        hashes, key = self._lists[name], crc32(word.encode())
        at = bisect_left(hashes, key)
        return at < len(hashes) and hashes[at] == key
