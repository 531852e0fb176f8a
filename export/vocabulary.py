"""Trimming a vocabulary to Chinese, English or both.

A kept token keeps its row and its score, so text that needs no other is split as before. Every
single character stays, so nothing that was known becomes the unknown token.
"""

import logging
from collections.abc import Iterable, Sequence
from importlib.metadata import distribution
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from qmkit.export.tokens import JsonTokens, PieceTokens, Token
from qmkit.text.arrays import Integers
from qmkit.text.foreign import write_word_lists
from qmkit.text.language import LanguageCode, count_words
from qmkit.text.rules import TextRules
from qmkit.text.tokenizer import Tokenizer

_COMMONEST_LATIN = 5000
"""These spell out the names and codes that turn up in any language."""
_RARE_IN_ENGLISH = 100
"""Of the million words that TextBlob's spelling list was counted from."""

_log = logging.getLogger("qmkit")


def trim(
    folder: Path,
    tokenizer: Tokenizer,
    languages: Sequence[LanguageCode],
    texts: Iterable[str],
) -> tuple[Tokenizer, Integers]:
    """Trim the tokenizer file in ``folder``, keeping what ``texts`` need as well.

    Returns:
        The new tokenizer, and the old id of each of its tokens.
    """
    rules = tokenizer.rules
    path = folder / rules.tokenizer
    stored = JsonTokens(path) if path.suffix == ".json" else PieceTokens(path)
    english, counts = [], {}
    if "en" in languages:
        counts = _word_list("en-spelling.txt")
        english = [*_word_list("en-lexicon.txt"), *counts]
    spellings = {form for word in english for form in (word, word.lower(), word.capitalize())}
    needed = set(map(rules.normalizer.apply, [*texts, *spellings]))
    kept = {number for ids in tokenizer.split(list(needed)) for number in ids}
    kept |= stored.special | _by_script(stored.tokens, languages, rules)
    rows = sorted(kept)
    new = {old: number for number, old in enumerate(rows)}
    lists = _word_lists(english, counts, stored.tokens, kept) if english else [[], []]
    write_word_lists(folder, *lists)
    stored.write(new)
    _log.info(f"kept {len(rows):,} of the {len(stored.tokens):,} tokens")
    marks = {
        name: [new[old] for old in getattr(rules.template, name)]
        for name in ("start", "middle", "end")
    }
    rules = replace(rules, template=replace(rules.template, **marks))
    return Tokenizer(folder, rules), np.array(rows)


def _by_script(
    tokens: list[Token], languages: Sequence[LanguageCode], rules: TextRules
) -> set[int]:
    """Return the tokens that are kept for their letters alone."""
    normalizer = replace(rules.normalizer, prefix="")
    kept, latin = set(), []
    for number, (text, _) in enumerate(tokens):
        if len(text) <= 1 or not any(map(str.isalpha, text)):
            kept.add(number)
        elif text.isascii() and normalizer.apply(text) == text:
            latin.append(number)
        elif "zh" in languages and count_words(text)[0] and normalizer.apply(text) == text:
            kept.add(number)
    return kept.union(latin[:_COMMONEST_LATIN])  # Vocabularies list their commonest first.


def _word_lists(
    lexicon: list[str], counts: dict[str, str], tokens: list[Token], kept: set[int]
) -> list[list[str]]:
    """Return English words, and foreign ones: other languages' stop words, and lost tokens."""
    from stopwordsiso import langs, stopwords

    common = {word for word, count in counts.items() if int(count) > _RARE_IN_ENGLISH}
    stops = stopwords(langs() - {"en"}) - common - {"s", "t", "m", "d", "re", "ve", "ll"}  # I'm
    english = {word.lower() for word in lexicon} - stops
    lost = {text.lower() for at, (text, starts) in enumerate(tokens) if starts and at not in kept}
    lists = english, (lost | stops) - english
    return [[word for word in own if word.isascii() and word.isalpha()] for own in lists]


def _word_list(name: str) -> dict[str, str]:
    """Return one of TextBlob's lists: each word, with its part of speech or its count."""
    # Importing it would take seconds.
    path = Path(str(distribution("textblob").locate_file(f"textblob/en/{name}")))
    lines = (line.split() for line in path.read_text("utf-8").splitlines())
    return {cells[0]: cells[1] for cells in lines if len(cells) > 1 and cells[0] != ";;;"}
