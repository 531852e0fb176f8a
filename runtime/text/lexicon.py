"""The words of a folded question, and what the lists in ``words/`` say of them.

Chinese is read a character at a time, and its listed words are found as phrases. A segmenter would
take longer to load than the model does, and cuts one word differently in two questions.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

from qmkit.text._words import split

Phrase = tuple[str, ...]
Sense = tuple[int, int]
"""A line of the opposites, and a side of that line."""

_NEGATED = (
    "isnt arent wasnt werent dont doesnt didnt hasnt havent hadnt cant couldnt wont wouldnt "
    "shouldnt aint cannot"
)
_INFLECTED = (
    "i me mine im myself; you u; your ur; he him; we us; they them; my his her our their;"
    "be am is are was were been being; do does did done; have has had having; get got gotten;"
    "go goes went gone; come came; pay paid; send sent; take took taken; give gave given;"
    "make made; find found; see saw seen; keep kept; buy bought; sell sold; lose lost;"
    f"eat ate eaten; hear heard; tell told; write wrote written; break broke broken; n't {_NEGATED}"
)
_IRREGULAR = {form: own[0] for own in map(str.split, _INFLECTED.split(";")) for form in own}
_ENDING = re.compile(r"(?<=..)(?:ie[sd]|y)$|(?<=...)(?:ing|ed|es|e|(?<![su])s)$")
_DOUBLED = re.compile(r"(?<=..)([b-df-hj-np-tv-z])\1$")

_ENGLISH_FUNCTION = (
    "i my you your he she we they it be do have get a an the this that these those there here some "
    "any of to in on at for from with by about as into onto and or but if so then than too very "
    "just also still yet can could will would should shall may might must how what which who whom "
    "whose when where why not no n't never please pls hi hello hey dear thanks thank cheers "
    "regards kind best want need like way ways possible able"
)
FUNCTION_WORDS = frozenset(_ENGLISH_FUNCTION.split()).union(
    "的了吗呢啊吧呀嘛么哦哈啦呗咋怎什啥哪谁几如何为是有在要想能可以会请问我你您他她它们这那个",
    "些下就都还也又很太把被给和与跟或及之得地着过里儿不没好谢样办",
)


@lru_cache(1 << 16)
def stem(word: str) -> str:
    """Return what the inflections of an English word share. Other words stay as they are."""
    if not (word.isascii() and word[0].isalpha()) or word in FUNCTION_WORDS:
        return word
    if word.endswith("n't"):
        return "n't"
    word = word.partition("'")[0]
    if word in FUNCTION_WORDS or (word := _IRREGULAR.get(word, word)) in FUNCTION_WORDS:
        return word
    word = _DOUBLED.sub(r"\1", _ENDING.sub("", word))
    return f"{word}e" if word in ("not", "non", "can") else word  # A note denies nothing.


def stems(words: str) -> frozenset[str]:
    """Return the stems of some words that spaces part."""
    return frozenset(map(stem, words.split()))


def is_content(word: str) -> bool:
    """Tell whether a stem says what a question is about."""
    return word not in FUNCTION_WORDS and word[0].isalnum()


class Lexicon:
    """Opposites and names, by their stems.

    Attributes:
        senses: For each phrase that has opposites, where it stands among them.
        neighbours: The same for characters and particles, which count only beside a shared word.
        parts: Those characters and particles.
        opposable: The phrases of ``senses`` as a trie.
        named: Those of ``names``.
        names: For each alias, a number that all of one thing's aliases share.
        english: Ordinary English words. Any other word in Latin letters may be a name.
    """

    def __init__(self) -> None:
        senses: defaultdict[Phrase, set[Sense]] = defaultdict(set)
        neighbours: defaultdict[str, set[Sense]] = defaultdict(set)
        for line, text in enumerate(_lines("opposites_en", "opposites_zh")):
            for side, synonyms in enumerate(text.split(" | ")):
                for phrase in map(_phrase, synonyms.split(", ")):
                    is_part = len(phrase) == 1 and (len(phrase[0]) == 1 or phrase[0] in _PARTICLES)
                    is_part = is_part and (synonyms.isascii() or len(synonyms.split(", ")[0]) == 1)
                    (neighbours[phrase[0]] if is_part else senses[phrase]).add((line, side))
        self.senses, self.neighbours = dict(senses), dict(neighbours)
        self.names: dict[Phrase, int] = {}
        for line, text in enumerate(_lines("names_en", "names_zh", "gazetteer_zh")):
            aliases = [_phrase(alias, stemmed=False) for alias in text.split(", ")]
            thing = next(filter(None, map(self.names.get, aliases)), line + 1)
            self.names |= dict.fromkeys(aliases, thing)
        self.english = frozenset((_read("english") + _RECENT).split())
        self.parts = frozenset(self.neighbours)
        self.opposable, self.named = _trie(self.senses), _trie(self.names)


_PARTICLES = {"on", "off", "in", "out", "up", "down", "over", "under"}
_RECENT = (
    "wifi app apps signup signin logout login logins esim sim faq url id ids ok tv pc atm pin otp "
    "sms spam info promo admin config setup plz pls thx asap whats hows wheres thats ive im "
) + _NEGATED
"""Ordinary words that the list of English is too old or too formal to have."""


@cache
def lexicon() -> Lexicon:
    """Load the lists, once."""
    return Lexicon()


def _read(name: str) -> str:
    return (Path(__file__).parent / "words" / f"{name}.txt").read_text("utf-8")


def _lines(*names: str) -> Iterator[str]:
    lines = (line for name in names for line in _read(name).splitlines())
    return (line for line in lines if line and not line.startswith("#"))


def _phrase(text: str, *, stemmed: bool = True) -> Phrase:
    return tuple(map(stem, split(text)) if stemmed else split(text))


def _trie(phrases: Iterable[Phrase]) -> dict[Any, Any]:
    root: dict[Any, Any] = {}
    for phrase in phrases:
        node = root
        for word in phrase:
            node = node.setdefault(word, {})
        node[None] = phrase
    return root
