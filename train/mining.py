"""Labelled pairs from groups of wordings: matches within a group, hard non-matches across them."""

import logging
import random
from collections.abc import Callable, Sequence
from itertools import compress
from typing import NamedTuple

import numpy as np

from qmkit.errors import InputError
from qmkit.export.examples import Examples
from qmkit.export.weights import Floats
from qmkit.linking import components
from qmkit.scoring.scorer import Pair
from qmkit.text.arrays import Integers
from qmkit.train.data import MIN_OF_EACH, NORMALIZER
from qmkit.train.holdout import share_to_hold
from qmkit.train.near_misses import NearMisses

_MIN_MATCHES = 3 * MIN_OF_EACH
_NEAREST = 10
"""A hard non-match is drawn from this many. The very nearest is too often an unlisted match."""
_RANDOM_SHARE = 0.25
_POOL = 20_000
"""Each search looks through at most this many wordings, so that time grows linearly."""
_BLOCK = 512
_LEAST_GROUP_SIZE = 3
"""On average. Smaller groups are matching pairs, whose user will score pairs."""
_MOST_GROUPS = 20_000
"""A step of the group loss updates a vector for every group, so more would not be linear."""
_ANSWER_BYTES = 200
"""About 45 tokens in Chinese or English. Whole answers would take most of the training time."""

_log = logging.getLogger("qmkit")

Link = tuple[int, int]


class Groups(NamedTuple):
    """Normalized texts for the group loss, and the number of each one's group, from 0."""

    texts: list[str]
    numbers: Integers


class Wordings:
    """Distinct questions and what is known to match.

    Groups that share a wording are one group. A FAQ's entries have different answers, so they are
    one only if they share their standard question; any other shared wording stays with the first.

    Attributes:
        texts: The questions, as they were written.
        groups: The group of each.
        matches: Positions of a standard question and a variant.
    """

    def __init__(
        self, name: str, groups: Sequence[Sequence[str]], answers: Sequence[str] = ()
    ) -> None:
        """Take groups of wordings and, if they are a FAQ's entries, the answer of each."""
        keys = [[NORMALIZER.apply(text) for text in group] for group in groups]
        written: dict[str, str] = {}
        for group, own in zip(groups, keys, strict=True):
            for text, key in zip(group, own, strict=True):
                written.setdefault(key, text)
        if answers:
            keys = _without_shared(name, keys)
        positions = {key: position for position, key in enumerate(written)}
        roots = components(filter(None, keys))
        self.texts, self._keys = list(written.values()), list(written)
        self.groups = np.array([positions[roots[key]] for key in written], np.int64)
        self._answers = {
            text: positions[roots[own[0]]]
            for own, answer in zip(keys, answers, strict=False)
            if own and (text := _start_of(answer)) and text not in positions
        }
        links = (
            (positions[own[0]], positions[key]) for own in keys for key in own if key != own[0]
        )
        self.matches = list({frozenset(link): link for link in links}.values())
        least = MIN_OF_EACH if answers else _MIN_MATCHES  # A FAQ has its answers to learn too.
        if answers and len(self.matches) < least:
            raise InputError(
                f"{name} has too little to learn from: {len(self.matches)} wordings beyond the "
                f"first of each answer, and it takes {least}; add other wordings as further "
                "rows or in a column of variants, or search it with qm-search untrained"
            )
        if not self.matches:
            raise InputError(f"{name} has no matches; give its questions other wordings")
        if len(self.matches) < least:
            raise InputError(
                f"{name} has too few pairs: {len(self.matches)} matches; "
                f"it takes {_MIN_MATCHES}, so add more wordings"
            )
        if len(np.unique(self.groups)) < 2:
            raise InputError(
                f"all questions of {name} are linked into one group, which leaves no non-matches; "
                "add other questions, or pairs labelled 0"
            )

    def choose_held_out(self, seed: int) -> list[int]:
        """Return variants to hold out. Every group still has its standard question in training."""
        variants = list(dict.fromkeys(variant for _, variant in self.matches))
        share = share_to_hold(2 * len(variants), len(variants))
        standards = {standard for standard, _ in self.matches}
        random.Random(seed).shuffle(variants)
        variants.sort(key=standards.__contains__)
        return variants[: max(round(share * len(variants)), 2)]

    def for_group_loss(self, held: list[int], dev: Sequence[Pair]) -> Groups | None:
        """Return the wordings to train on and the answers, or None if the pair loss suits better.

        The ``held`` wordings are left out, and so is the later question of a ``dev`` pair that
        would otherwise be trained on whole.
        """
        positions = {key: position for position, key in enumerate(self._keys)}
        for pair in dev:
            first, second = map(NORMALIZER.apply, pair)
            if first in positions and second in positions:
                del positions[max(first, second, key=positions.__getitem__)]
        groups = np.append(self.groups, np.array([*self._answers.values()], np.int64))
        kept = np.arange(len(groups)) >= len(self._keys)
        kept[list(positions.values())] = True
        _, sizes = np.unique(groups[kept], return_counts=True)
        several = sizes[sizes > 1]
        if len(sizes) > _MOST_GROUPS or several.sum() < _LEAST_GROUP_SIZE * max(len(several), 1):
            return None
        kept[held] = False
        texts = list(compress([*self._keys, *self._answers], kept))
        return Groups(texts, np.unique(groups[kept], return_inverse=True)[1])

    def mine(
        self, embed: Callable[[list[str]], Floats], held: list[int], seed: int
    ) -> list[Examples]:
        """Return the pairs without any ``held`` wording, and the pairs with one."""
        chance = np.random.default_rng(seed)
        keys = self._keys
        vectors, near_misses, real = embed(keys), NearMisses(keys), set(keys)
        is_held = np.isin(np.arange(len(self.texts)), held)
        pool = np.flatnonzero(~is_held)
        train = [(a, b) for a, b in self.matches if not (is_held[a] or is_held[b])]
        tests = [
            (a, b) if is_held[b] else (b, a) for a, b in self.matches if is_held[a] or is_held[b]
        ]
        sides = []
        for matches in train + _between_variants(train), tests:
            others = self._non_matches([b for _, b in matches], vectors, pool, chance)
            labelled = {
                frozenset(link): ((self.texts[link[0]], self.texts[link[1]]), label)
                for label, links in ((True, matches), (False, others))
                for link in links
            }
            found = list(labelled.values())
            strangers = {question: stranger for stranger, question in reversed(others)}
            for match, question in matches:
                miss = near_misses.rewrite(question, match, strangers.get(question, match))
                if miss and miss not in real:
                    found.append(((self.texts[match], miss), False))
            labels = np.array([label for _, label in found], np.bool_)
            sides.append(Examples([pair for pair, _ in found], labels))
        return sides

    def _non_matches(
        self, questions: list[int], vectors: Floats, pool: Integers, chance: np.random.Generator
    ) -> list[Link]:
        """Pair each question with a near wording of another group, and some with a random one."""
        links: list[Link] = []
        for start in range(0, len(questions), _BLOCK):
            block = questions[start : start + _BLOCK]
            some = chance.choice(pool, min(len(pool), _POOL), replace=False)
            for question, cosines in zip(block, vectors[block] @ vectors[some].T, strict=True):
                strangers = np.flatnonzero(self.groups[some] != self.groups[question])
                if len(strangers):
                    count = max(min(_NEAREST, len(strangers) // 4), 1)
                    nearest = strangers[np.argpartition(-cosines[strangers], count - 1)[:count]]
                    sources = [nearest, strangers][: 1 + (chance.random() < _RANDOM_SHARE)]
                    links += [(int(some[chance.choice(source)]), question) for source in sources]
        return links


def _without_shared(name: str, entries: list[list[str]]) -> list[list[str]]:
    """Leave each wording only in the entries with the standard question that it first came with."""
    standards: dict[str, str] = {}
    kept = [[key for key in own if standards.setdefault(key, own[0]) == own[0]] for own in entries]
    if shared := sum(map(len, entries)) - sum(map(len, kept)):
        _log.info(f"{name}: {shared:,} wordings come again with another answer; the first counts")
    return kept


def _start_of(answer: str) -> str:
    return NORMALIZER.apply(answer.encode()[:_ANSWER_BYTES].decode(errors="ignore"))


def _between_variants(matches: list[Link]) -> list[Link]:
    """Link each variant to the one before it under the same standard question."""
    latest: dict[int, int] = {}
    links = []
    for standard, variant in matches:
        if standard in latest:
            links.append((latest[standard], variant))
        latest[standard] = variant
    return links
