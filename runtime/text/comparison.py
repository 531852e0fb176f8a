"""What a model should read of a pair, and what is known of the pair without the model."""

import re
from collections.abc import Callable
from itertools import product
from typing import NamedTuple

from qmkit.text.conflicts import KINDS, find_conflicts, numbers_differ
from qmkit.text.opposites import Places, find_opposites
from qmkit.text.question import Contrast, Question
from qmkit.text.spelling import are_same, fold
from qmkit.text.templates import differing_parts, without_courtesy

SAME = 1 << len(KINDS)
"""In place of any conflicts: the two are spellings of one question."""

_PARTICLE = re.compile(r"吗\??\Z")
_A_NOT_A = re.compile(r"(\w\w?)[不没]\1|[不没]有?\Z|是否")
_PARTICLES = frozenset("的了呢啊呀吧,?。!")
_NOT = "not", "不"


class Comparison(NamedTuple):
    """A pair as the model is to read it, its conflicts or else ``SAME``, and its word overlap."""

    texts: tuple[str, str]
    findings: int
    overlap: float


def compare(pair: tuple[str, str], is_unknown: Callable[[str], bool]) -> Comparison:
    """Compare two questions as they were typed. ``is_unknown`` knows the model's characters."""
    first, second = fold(pair[0]), fold(pair[1])
    if not (first and second):
        return Comparison((first, second), 0, 0.0)
    if are_same(first, second):
        return Comparison((first, second), SAME, 1.0)
    return compare_folded(without_courtesy(first), without_courtesy(second), is_unknown)


def compare_folded(
    first: str,
    second: str,
    is_unknown: Callable[[str], bool],
    analyse: Callable[[str], Question] = Question,
) -> Comparison:
    """Do the same for two folded questions that are not spellings of one."""
    first, second = differing_parts(first, second)
    if ("吗" in first) != ("吗" in second):
        first, second = _with_particle(first, second), _with_particle(second, first)
    pair = Contrast(analyse(first), analyse(second))
    opposites = find_opposites(pair)
    values_differ = numbers_differ(pair)  # Rewriting may join two numbers into a third.
    if equivalents := _equivalents(pair, opposites):
        first, second = _unified(first, second, equivalents)
        pair = Contrast(analyse(first), analyse(second))
        opposites = find_opposites(pair)
    findings = find_conflicts(pair, opposites, values_differ, is_unknown)
    is_chinese = not (pair.first.is_ascii or pair.second.is_ascii)
    if is_chinese and not findings and pair.own | pair.other <= _PARTICLES:
        # Chinese may put the topic first or last, as in 发票怎么开 and 怎么开发票.
        first = second = min(first, second)
    return Comparison((first, second), findings, pair.overlap)


def _with_particle(text: str, other: str) -> str:
    """Ask with 吗, as the other question does, in place of a form such as 能不能 or a final 不."""
    if not (
        ("不" in text or "没" in text or "是否" in text) and (ending := _PARTICLE.search(other))
    ):
        return text
    plain, changes = _A_NOT_A.subn(r"\1", text.rstrip("?。 "), count=1)
    return plain + ending[0] if changes else text


def _equivalents(pair: Contrast, opposites: list[Places]) -> list[tuple[slice, slice]]:
    """Return where the two have one value, name or meaning in different words."""
    a, b, found = pair.first, pair.second, []
    if a.may_have_quantities and b.may_have_quantities:
        for x, y in product(a.quantities, b.quantities):
            if x.span and y.span and x.is_exactly(y) and a.text[x.span] != b.text[y.span]:
                found.append((x.span, y.span))
    if a.names and b.names:
        for thing in a.names.keys() & b.names.keys():
            (own, *here), (other, *there) = a.names[thing], b.names[thing]
            if own != other:
                found.append((a.span(*here), b.span(*there)))
    for at, size, to, other_size in opposites if a.has_negator != b.has_negator else ():
        # "Not valid" stands for "invalid".
        if at and a.words[at - 1] in _NOT:
            found.append((a.span(at - 1, size + 1), b.span(to, other_size)))
        elif to and b.words[to - 1] in _NOT:
            found.append((a.span(at, size), b.span(to - 1, other_size + 1)))
    return found


def _unified(first: str, second: str, equivalents: list[tuple[slice, slice]]) -> tuple[str, str]:
    """Write each equivalent alike in both: a model does not know that 15:00 is 3pm.

    The longer spelling serves for both, so that the order of the pair does not matter.
    """
    edits: tuple[list[tuple[slice, str]], ...] = [], []
    for own, other in equivalents:
        x, y = first[own], second[other]
        if (len(x), x) < (len(y), y):
            edits[0].append((own, y))
        else:
            edits[1].append((other, x))
    return _edited(first, edits[0]), _edited(second, edits[1])


def _edited(text: str, edits: list[tuple[slice, str]]) -> str:
    end = len(text)
    for span, new in sorted(edits, key=lambda edit: (-edit[0].start, edit[0].stop, edit[1])):
        if span.stop <= end:
            text, end = text[: span.start] + new + text[span.stop :], span.start
    return text
