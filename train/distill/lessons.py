"""The pairs that a student learns from: the labelled ones, mined ones and reworded ones."""

import random
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice, pairwise
from zlib import crc32

from qmkit.scoring.scorer import Pair
from qmkit.text.language import HAN

ENOUGH_PAIRS = 120_000
MAX_UNLABELLED = 1_000_000

_MOST_PER_LABELLED = 10
_WORD = re.compile(rf"[{HAN}]|[^\W{HAN}]+")
_KEY_SIZES = 2, 3, 3, 4, 4, 5
_READ = 200
"""Characters of a question by which its neighbours are found."""
_LONGEST_EDIT = 3


def more_pairs(
    labelled: Sequence[Pair], unlabelled: Iterable[str], held_out: Iterable[Pair], seed: int
) -> list[Pair]:
    """Return further pairs for the teacher to judge. All text is normalized.

    Each unlabelled question is paired with a like one. If there are still few pairs, so are the
    labelled questions, and the rest is made up by rewording pairs.
    """
    chance = random.Random(seed)
    taken = set(map(frozenset, [*labelled, *held_out]))
    known = dict.fromkeys(text for pair in labelled for text in pair)
    new = [text for text in dict.fromkeys(unlabelled) if text not in known]
    new = chance.sample(new, min(len(new), MAX_UNLABELLED))
    wanted = min(ENOUGH_PAIRS, _MOST_PER_LABELLED * len(labelled)) - len(labelled)
    if wanted <= 0 and not new:
        return []
    nearest = _nearest([*new, *known], taken, chance)

    def fresh(pairs: Iterable[Pair]) -> Iterator[Pair]:
        for pair in pairs:
            if pair[0] != pair[1] and frozenset(pair) not in taken:
                taken.add(frozenset(pair))
                yield pair

    def mined(texts: list[str]) -> Iterator[Pair]:
        paired = set()
        for text in texts:
            if text not in paired:
                paired.add(nearest[text])
                yield text, nearest[text]

    found = list(fresh(mined(new)))
    own = mined(chance.sample(list(known), len(known)))
    found += islice(fresh(own), max(wanted - len(found), 0) // 4)
    sources, missing = [*labelled, *found], max(wanted - len(found), 0)
    # Very short questions run out of new wordings, so the tries are limited.
    tries = (_reword(chance.choice(sources), nearest, chance) for _ in range(3 * missing))
    return found + list(islice(fresh(tries), missing))


def _nearest(texts: list[str], taken: set[frozenset[str]], chance: random.Random) -> dict[str, str]:
    """Give each text another with much the same words, in time that is nearly linear.

    Sorted by a few of their words' smallest hashes, like texts tend to end up side by side.
    """
    words = [tuple({crc32(w.encode()) for w in _WORD.findall(text[:_READ])}) for text in texts]
    best = [(-1.0, (at + 1) % len(texts)) for at in range(len(texts))]
    for size in _KEY_SIZES:
        factor = chance.getrandbits(32) | 1
        keys = [sorted(word * factor & 0xFFFFFFFF for word in own)[:size] for own in words]
        for a, b in pairwise(sorted(range(len(texts)), key=keys.__getitem__)):
            if frozenset((texts[a], texts[b])) not in taken:
                either = len({*words[a], *words[b]})
                shared = (len(words[a]) + len(words[b]) - either) / max(either, 1)
                best[a], best[b] = max(best[a], (shared, b)), max(best[b], (shared, a))
    return {text: texts[other] for text, (_, other) in zip(texts, best, strict=True)}


def _reword(pair: Pair, nearest: dict[str, str], chance: random.Random) -> Pair:
    """In each question, drop a few words or put some of a like question's in their place."""

    def span(text: str) -> tuple[int, int]:
        words = list(_WORD.finditer(text[:_READ]))
        if not words:
            return 0, 0
        first = chance.randrange(len(words))
        last = min(first + chance.randrange(_LONGEST_EDIT), len(words) - 1)
        return words[first].start(), words[last].end()

    def edit(text: str) -> str:
        donor, (start, end) = nearest[text], span(text)
        put = donor[slice(*span(donor))] if chance.random() < 2 / 3 else ""
        return " ".join((text[:start] + put + text[end:]).split()) or text

    return edit(pair[0]), edit(pair[1])
