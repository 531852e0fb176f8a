"""Finding the small differences that make two alike questions ask different things.

An encoder puts such questions close together. Every conflict needs evidence from both of them: a
number or a name that only one has is a detail, not a contradiction.
"""

import re
import unicodedata
from collections.abc import Callable, Hashable
from difflib import SequenceMatcher
from itertools import product

from qmkit.text import numerals, quantities, roles
from qmkit.text.lexicon import is_content, lexicon, stems
from qmkit.text.negation import contradicts
from qmkit.text.opposites import MOST_DIFFERENCES, PREFIXES, Places, correspond, is_denied
from qmkit.text.question import Contrast, Question

KINDS = "number", "negation", "opposite", "role", "name", "character", "word"
NUMBER, NEGATION, OPPOSITE, ROLE, NAME, CHARACTER, WORD = (1 << bit for bit in range(len(KINDS)))
"""A pair's conflicts are the bits of an integer. WORD is one word in the place of another, and
nothing more; they may well be synonyms."""

_EXCEPT = stems("except excluding")
_COMPARES = frozenset(("than", "比", "before", "after"))
_MENTIONS = re.compile(
    r"\b(?:mean|emoji|symbol|icon|show|sign|type)|意思|表情|符号|图标|显示|代表|含义"
)
_TONE = re.compile("FACE|HEART|FOLDED HANDS|ROSE|SPARKLES")


def numbers_differ(pair: Contrast) -> bool:
    """Tell whether two questions differ in a number, an amount, a date or a code."""
    first, second = pair.first, pair.second
    both_may = first.may_have_quantities and second.may_have_quantities
    return both_may and quantities.differ(first.quantities, second.quantities)


def find_conflicts(
    pair: Contrast, opposites: list[Places], values_differ: bool, is_unknown: Callable[[str], bool]
) -> int:
    """Return the conflicts of two questions. ``is_unknown`` knows the model's characters."""
    first, second, found = pair.first, pair.second, NUMBER * values_differ
    if pair.own and pair.other:
        if first.names and second.names:
            found |= NAME * _names_differ(pair)
        if not (first.is_ascii and second.is_ascii):
            found |= CHARACTER * _characters_differ(pair, is_unknown)
    # "Not online" is "offline", and so neither a negation nor an opposite of it.
    alike = [is_denied(first, at) == is_denied(second, to) for at, _, to, _ in opposites]
    if (first.has_negator or second.has_negator) and all(alike) and pair.is_close:
        found |= NEGATION * (_denies(first, second) or _denies(second, first))
    if (
        not (_EXCEPT.isdisjoint(pair.own) and _EXCEPT.isdisjoint(pair.other))
        and min(pair.content[1:]) == 0
    ):
        found |= NEGATION  # One asks for all, and the other for all but some.
    opposed, swapped = any(alike), roles.are_swapped(pair)
    # "A is cheaper than B" is "B is dearer than A".
    if not (swapped and opposed and _COMPARES & pair.shared):
        found |= ROLE * swapped | OPPOSITE * opposed
    return found or WORD * (not opposites and _is_substitution(pair))


def signature(folded: str, is_unknown: Callable[[str], bool]) -> Hashable:
    """Return the parts of a question that conflicts come from."""
    own = Question(folded)
    return (
        frozenset(each[:3] for each in own.quantities),
        frozenset(own.names),
        frozenset(own.senses()),
        frozenset(own.polarity.denied),
        frozenset(word for word in own.bag if word in lexicon().parts or word.startswith(PREFIXES)),
        frozenset(char for char in set(folded) if is_unknown(char) or _is_picture(char)),
        roles.targets(own.participants()),
    )


def _denies(question: Question, other: Question) -> bool:
    """Read the other's polarity only if it has a word that the question denies."""
    if not question.has_negator or question.polarity.denied.isdisjoint(other.bag):
        return False
    return contradicts(question.polarity, other.polarity)


def _is_substitution(pair: Contrast) -> bool:
    (shared, own, other), first, second = pair.content, pair.first, pair.second
    size = 1 if first.is_ascii or second.is_ascii else 2  # Most Chinese words are two characters.
    if not (0 < own <= size and 0 < other <= size and shared >= size):
        return False
    if len(pair.own) + len(pair.other) > 2 * size + 1:
        return False
    is_numeric = any(word[0].isdigit() or word in numerals.WORDS for word in pair.own | pair.other)
    if is_numeric and first.may_have_quantities and second.may_have_quantities:
        return False  # Their values were found equal.
    senses, x, y = lexicon().senses, first.opposable.keys(), second.opposable.keys()
    if any(senses[p] & senses[q] for p, q in product(x - y, y - x)):
        return False  # The lists have them as synonyms.
    return not any(
        word.isascii() and is_content(word) and _is_in(word, question)
        for words, question in ((pair.own, second), (pair.other, first))
        for word in words
    )


def _names_differ(pair: Contrast) -> bool:
    first, second = pair.first.names, pair.second.names
    own, other = first.keys() - second.keys(), second.keys() - first.keys()
    if len(own) + len(other) > MOST_DIFFERENCES:
        return False
    for x, y in product(own, other):
        (a, *here), (b, *there) = first[x], second[y]
        # A name in Latin letters may be the translation of one in Chinese.
        if a.isascii() == b.isascii() and correspond(pair, Places(*here, *there)):
            are_listed = isinstance(x, int) and isinstance(y, int)
            if are_listed or not (_is_in(a, pair.second) or _is_in(b, pair.first)):
                return True
    return False


def _is_in(name: str, other: Question) -> bool:
    """Tell whether a question has a name in another form: apart, in initials or mistyped."""
    if name in "".join(other.words) and (len(name) > 3 or not name.isascii()):
        return True
    if not name.isascii() or len(name) > 40:
        return False
    alike = (word for word in other.words if word[0] == name[0] and len(word) < 2 * len(name))
    return name in "".join(word[0] for word in other.words) or any(
        SequenceMatcher(None, name, word).ratio() >= 0.8 for word in alike
    )


def _is_picture(char: str) -> bool:
    return unicodedata.category(char) == "So"


def _characters_differ(pair: Contrast, is_unknown: Callable[[str], bool]) -> bool:
    """Tell whether they differ in characters that a model cannot tell apart."""
    first, second, own, other = pair.first, pair.second, "".join(pair.own), "".join(pair.other)
    for char in filter(is_unknown, own + other):
        if char.isalpha() and (char in first.text) != (char in second.text):
            return True
    if own.isalnum() or other.isalnum():
        return False
    pictures = [list(filter(_is_picture, side)) for side in (own, other)]
    if not all(pictures):
        return False
    if not all(_TONE.search(unicodedata.name(char, "")) for side in pictures for char in side):
        return True
    # At the end of a whole question, a face or a heart only sets the tone.
    return any(
        _MENTIONS.search(each.text)
        or not any(map(is_content, each.bag))
        or any(map(is_content, each.stems[min(map(each.stems.index, marks)) :]))
        for each, marks in zip((first, second), pictures, strict=True)
    )
