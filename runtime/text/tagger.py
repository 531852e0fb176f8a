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

    def __init__(self, dictionary: Path) -> None:
        self._own_words = dictionary.read_text("utf-8").splitlines() if dictionary.exists() else []

    def tag(self, text: str, limit: int) -> list[str]:
        """Return the tags of the first ``limit`` words."""
        text = text[: limit * _CHARACTERS_PER_WORD]
        if text.isascii() or not count_words(text)[0]:
            return [tag for _, tag in _english()(text)][:limit]
        tags = []
        # jieba's guessing of unknown words takes longer than the whole network does.
        for word, tag in self._chinese.cut(text, HMM=False):
            if tag == "eng" and word.isdigit():
                tags.append("m")
            elif not word.isspace():
                tags.append(_UNTAGGED_WORD if tag == "x" and word.isalnum() else tag)
        return tags[:limit]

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
