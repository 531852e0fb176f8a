"""Whether two questions give the same things opposite roles, as "A to B" and "B to A" do."""

import re
from collections.abc import Iterator, Sequence
from itertools import product

from qmkit.text._words import in_same_order
from qmkit.text.lexicon import is_content, stems
from qmkit.text.question import Contrast

_FORWARD = stems("to into onto than over instead before > for with") | set(
    "到至去飞转换成给比往寄发回兑变译→"
)
_BACKWARD = stems("from after")
_MARKERS = _FORWARD | _BACKWARD
_NOT_MARKERS = {
    marker + rest
    for marker, rests in {
        "比": "较赛例",
        "到": "底账",
        "去": "除掉",
        "发": "票现展生",
        "成": "绩功",
    }.items()
    for rest in rests
} | {"飞机", "回事"}
_STOPS = _MARKERS | {*",.?!;。\n", "and", "or", "but", "和", "或"}
_REACH = 6
"""How many words before a marker may be the one that it relates."""
_EXCHANGES = stems("exchange swap trade change replace substitute")
"""Only after these do "for" and "with" give a direction."""

_PREVENTS = stems("stop prevent keep block ban save protect")
"""After these, "from" gives none."""
_PASSIVE = re.compile(
    r"被|\bby\b|\b(?:is|are|was|were|be|been|being|got|gets?) (?:not )?\w{2,}ed\b"
)
_SYMMETRIC = stems("and or vs versus between with plus nor , / & + 、") | set("和与跟或及同加还")
_LINKS = stems("for in on of to")
_IDLE = stems("a an the my your ? . !") | set("的了。")
_PEOPLE = stems("i you he she we they") | set("我你他她")
_VERBS = set("把欠告撞骂借租卖付帮追杀咬吃染诉评举替控继养购赔管招送救打伤陪派拒删赢胜输是")
"""Chinese reorders nouns freely, so an exchange counts only around these, or of a person."""
_LONGEST = 6


def are_swapped(pair: Contrast) -> bool:
    """Tell whether a source in one question is a target in the other, or two parties exchange."""
    one, two = pair.first, pair.second
    is_reversed = not (_BACKWARD.isdisjoint(pair.own) and _BACKWARD.isdisjoint(pair.other))
    if ("把" in pair.own and "被" in pair.other) or ("被" in pair.own and "把" in pair.other):
        return in_same_order(one.stems, two.stems, pair.shared) and len(pair.own | pair.other) == 2
    if not is_reversed and in_same_order(one.stems, two.stems, pair.shared):
        return False
    first, second = one.participants(), two.participants()
    shared = set(first).intersection(second)
    if not (_MARKERS.isdisjoint(first) or _MARKERS.isdisjoint(second)):
        own, other = (set(_directions(words, shared)) for words in (first, second))
        if any((b, a) in other and (b, a) not in own for a, b in own - other):
            return True
        if own & other:
            return False
    kept = (shared - _IDLE) | _SYMMETRIC | _LINKS
    if not _is_transposed([w for w in first if w in kept], [w for w in second if w in kept]):
        return False
    return bool(_PASSIVE.search(one.text)) == bool(_PASSIVE.search(two.text))


def targets(words: Sequence[str]) -> frozenset[tuple[bool, str]]:
    """Return the word after each marker, with whether it is a target or a source."""
    return frozenset(
        (word in _FORWARD, thing)
        for at, word in enumerate(words)
        if word in _MARKERS
        for thing in _things(words[at + 1 : at + _REACH], set(words))[:1]
    )


def _directions(words: Sequence[str], shared: set[str]) -> Iterator[tuple[str, str]]:
    """Yield each source with its target."""
    for at, word in enumerate(words):
        if word not in _MARKERS or "".join(words[at : at + 2]) in _NOT_MARKERS:
            continue
        if word in ("for", "with") and _EXCHANGES.isdisjoint(words[:at]):
            continue
        if word == "from" and not _PREVENTS.isdisjoint(words[:at]):
            continue
        if following := _things(words[at + 1 : at + _REACH], shared)[:1]:
            start = at - (at > 0 and words[at - 1] in _MARKERS)  # 转到 is one marker.
            preceding = _things(words[max(start - _REACH - 2, 0) : start][::-1], shared)
            for a, b in product(preceding, following):
                yield (a, b) if word in _FORWARD else (b, a)


def _things(words: Sequence[str], shared: set[str]) -> list[str]:
    found = []
    for word in words:
        if word in _STOPS:
            break
        if word in shared and is_content(word):
            found.append(word)
    return found


def _is_transposed(first: list[str], second: list[str]) -> bool:
    """Tell whether they are "… A m B …" and "… B m A …", where m is no word such as "and"."""
    if len(first) != len(second) or first == second:
        return False
    unlike = [at for at, (a, b) in enumerate(zip(first, second, strict=True)) if a != b]
    first, second = (words[unlike[0] : unlike[-1] + 1] for words in (first, second))
    for left, right in product(range(1, min(_LONGEST + 1, len(first) - 1)), repeat=2):
        a, middle, b = first[:left], first[left:-right], first[-right:]
        if middle and second == b + middle + a:
            return _relates(a, middle, b)
    return False


def _relates(a: list[str], middle: list[str], b: list[str]) -> bool:
    if a[0][0].isdigit() and b[0][0].isdigit():  # 2 adults and 3 children.
        return middle == ["/"] or any(map(is_content, set(middle) - _SYMMETRIC))
    if not _SYMMETRIC.isdisjoint(a + middle + b):
        return False
    if not all(any(is_content(word) or word in _PEOPLE for word in side) for side in (a, b)):
        return False
    if middle[0].isascii():
        return any(is_content(word) or word in _LINKS or word == "get" for word in middle)
    is_person = not _PEOPLE.isdisjoint(a + b) and any(map(is_content, middle))
    return is_person or (len(middle) < 7 and not _VERBS.isdisjoint(middle) and "什" not in middle)
