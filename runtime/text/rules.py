"""How a model wants its text prepared. These rules are stored in its manifest."""

import re
import unicodedata
from collections.abc import Callable
from functools import cache
from typing import Annotated, Literal

from msgspec import Meta, Struct

from qmkit.text.language import LanguageCode

TokenizerFile = Literal["tokenizer.json", "sentencepiece.model"]

PLAIN = str.maketrans("‘’“”‐‑–—", "''\"\"----")
_FANCY = re.compile(f"[{''.join(map(chr, PLAIN))}]")
PADDING = "".join(filter(str.isspace, map(chr, range(0x3001)))) + "\0\u200b\u2060\ufeff"


class Normalizer(Struct, frozen=True):
    """What is done to a question before the tokenizer sees it."""

    lowercase: bool = False
    plain_punctuation: bool = False
    """Undo a word processor's curly quotes and dashes."""
    prefix: str = ""
    fold: bool = False
    """Turn full-width forms into plain ones (NFKC), and traditional Chinese into simplified."""

    def apply(self, text: str) -> str:
        """Return the question trimmed and in NFC; empty if nothing in it is visible."""
        if not (text := text.strip(PADDING)):
            return ""
        text = self.prefix + unicodedata.normalize("NFC", text)
        if self.fold and not text.isascii():
            text = simplify(unicodedata.normalize("NFKC", text))
        if self.plain_punctuation and _FANCY.search(text):
            text = text.translate(PLAIN)
        return text.lower() if self.lowercase else text


FOLDING = Normalizer(lowercase=True, plain_punctuation=True, fold=True)
"""Lower case, plain forms and simplified characters."""


_simplified: set[str] = set()
"""Characters that were found to stay as they are. A text of only these needs no conversion."""


def simplify(text: str) -> str:
    """Turn traditional Chinese characters into simplified ones."""
    if _simplified.issuperset(text):
        return text
    convert = _simplifier()
    _simplified.update(char for char in set(text) - _simplified if convert(char) == char)
    return convert(text)


@cache
def _simplifier() -> Callable[[str], str]:
    from opencc import OpenCC

    convert: Callable[[str], str] = OpenCC("t2s").convert
    return convert


class Template(Struct, frozen=True):
    """The special tokens around one text, or around and between two."""

    start: list[int]
    middle: list[int]
    end: list[int]
    first_segment_extra: int = 0
    """How many of the middle tokens share the first text's segment."""
    second_segment: int = 0
    """The token type of the second text."""
    apart: bool = False
    """The two texts share a row but are encoded apart, so each has the whole length to itself."""

    @property
    def size(self) -> int:
        """The number of special tokens."""
        return len(self.start) + len(self.middle) + len(self.end)


class TextRules(Struct, frozen=True):
    """Everything between a question and the graph's input."""

    normalizer: Normalizer
    tokenizer: TokenizerFile
    template: Template
    max_length: Annotated[int, Meta(ge=1)]
    ordered: bool = False
    """A pair's texts are sorted, so that it scores the same either way round."""
    tags: tuple[str, ...] = ()
    """The parts of speech that the model knows, if it reads any."""
    languages: tuple[LanguageCode, ...] = ()
    """Those that its vocabulary was trimmed to, if it was."""

    def prepare(self, pair: tuple[str, str]) -> tuple[str, str]:
        """Return a pair normalized, and in the order in which the model reads it."""
        first, second = self.normalizer.apply(pair[0]), self.normalizer.apply(pair[1])
        return (second, first) if self.ordered and second < first else (first, second)
