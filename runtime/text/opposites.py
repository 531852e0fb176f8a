"""Finding a word in one question whose opposite the other has."""

from itertools import product
from typing import NamedTuple

from qmkit.text.lexicon import Sense, is_content, lexicon
from qmkit.text.negation import NEGATORS
from qmkit.text.question import Contrast, Question

PREFIXES = "un", "dis", "non", "in", "im", "ir", "il", "de", "anti"
MOST_DIFFERENCES = 64
"""Of more differing words than this, none stands in the place of another."""


class Places(NamedTuple):
    """Where a phrase is among the words of each of two questions."""

    at: int
    size: int
    other_at: int
    other_size: int


def find_opposites(pair: Contrast) -> list[Places]:
    """Return the opposites of which each question has one, and not the other."""
    first, second, own, other = pair.first, pair.second, pair.own, pair.other
    found: list[Places] = []
    if not (own or other) or len(own) + len(other) > MOST_DIFFERENCES:
        return found
    known, a, b = lexicon(), first.opposable, second.opposable
    if a and b and (only_a := a.keys() - b.keys()) and (only_b := b.keys() - a.keys()):
        a_all, b_all = first.senses(), second.senses()
        for p, q in product(sorted(only_a), sorted(only_b)):
            senses = known.senses[p], known.senses[q]
            if senses[0].isdisjoint(senses[1]) and _oppose(senses[0] - b_all, senses[1] - a_all):
                places = Places(a[p], len(p), b[q], len(q))
                found += [places] * correspond(pair, places)
    if not (known.parts.isdisjoint(own) or known.parts.isdisjoint(other)):
        for x, y in product(sorted(known.parts & own), sorted(known.parts & other)):
            if _oppose(known.neighbours[x], known.neighbours[y]):
                places = Places(first.stems.index(x), 1, second.stems.index(y), 1)
                found += [places] * (
                    _share_a_neighbour(pair, places) or _are_compounds(pair, places)
                )
    if first.is_ascii or second.is_ascii:
        for prefixed, plain, order in (own, other, 1), (other, own, -1):
            for word in prefixed:
                if word.startswith(PREFIXES) and (base := _unprefixed(word, plain)):
                    x, y = (word, base)[::order]
                    found.append(Places(first.stems.index(x), 1, second.stems.index(y), 1))
    return found


def is_denied(question: Question, at: int) -> bool:
    """Tell whether a negator stands just before a word."""
    return not NEGATORS.isdisjoint(question.stems[max(at - 3, 0) : at])


def correspond(pair: Contrast, places: Places) -> bool:
    """Tell whether two phrases may stand in each other's place."""
    return pair.is_close or _share_a_neighbour(pair, places)


def _share_a_neighbour(pair: Contrast, places: Places) -> bool:
    a, b, (at, size, to, other_size) = pair.first.stems, pair.second.stems, places
    if at and to and a[at - 1] == b[to - 1]:
        return True
    following = a[at + size : at + size + 1]
    return following == b[to + other_size : to + other_size + 1] and "".join(following).isalnum()


def _are_compounds(pair: Contrast, places: Places) -> bool:
    """Tell whether two characters join the same one, on either side, as in 低调 and 调高."""
    a, b, (at, _, to, _) = pair.first.stems, pair.second.stems, places
    around = set(a[max(at - 1, 0) : at + 2]).intersection(b[max(to - 1, 0) : to + 2])
    return not a[at].isascii() and any(map(is_content, around))


def _unprefixed(word: str, among: frozenset[str]) -> str:
    """Return "lock" for "unlock". Only a long word is trusted after "in" or "de"."""
    for number, prefix in enumerate(PREFIXES):
        base = word.removeprefix(prefix)
        if base in among and len(base) > (2 if number < 3 else 4):
            return base
    return ""


def _oppose(first: set[Sense], second: set[Sense]) -> bool:
    return any(a[0] == b[0] and a != b for a in first for b in second)
