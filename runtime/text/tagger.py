"""Parts of speech, offline: for Chinese by jieba, and for English by TextBlob's lexicon."""

import warnings
from collections.abc import Callable
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from qmkit.text.language import count_words

DICTIONARY = "dictionary.txt"
"""A user's own words, in jieba's format and in UTF-8."""

_CHARACTERS_PER_WORD = 16
_UNTAGGED_WORD = "nz"


class Tagger:
    """Tags normalized text. Each language's tables take a second to load, on first use."""

    def __init__(self, dictionary: Path | None) -> None:
        self._own_words = []
        if dictionary and dictionary.exists():
            self._own_words = dictionary.read_text("utf-8").splitlines()

    def tag(self, text: str, limit: int) -> list[str]:
        """Return the tags of the first ``limit`` words."""
        return [tag for _, tag in self.words(text, limit)]

    def words(self, text: str, limit: int) -> list[tuple[str, str]]:
        """Return the first ``limit`` words, each with its tag."""
        text = text[: limit * _CHARACTERS_PER_WORD]
        if text.isascii() or not count_words(text)[0]:
            return _english()(text)[:limit]
        words = []
        # jieba's guessing of unknown words is a slow search in pure Python.
        for word, tag in self._chinese.cut(text, HMM=False):
            if tag == "eng" and word.isdigit():
                words.append((word, "m"))
            elif not word.isspace():
                words.append((word, _UNTAGGED_WORD if tag == "x" and word.isalnum() else tag))
        return words[:limit]

    @cached_property
    def _chinese(self) -> Any:
        with warnings.catch_warnings(action="ignore"):  # Of its old escapes and imports.
            from jieba import Tokenizer, posseg

        words = Tokenizer()
        # Its own start-up would keep a cache in the temporary folder that all users share.
        words.FREQ, words.total = words.gen_pfdict(words.get_dict_file())
        words.initialized = True
        words.load_userdict(self._own_words)
        tagger = posseg.POSTokenizer(words)
        tagger.makesure_userdict_loaded()
        return tagger


@cache
def _english() -> Callable[[str], list[tuple[str, str]]]:
    from textblob.en import lexicon, tag

    lexicon.load()  # Left to load itself, it could be read half-filled by another thread.
    tagger: Callable[[str], list[tuple[str, str]]] = tag
    return tagger
