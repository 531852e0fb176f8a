"""Labelled pairs from groups of wordings: matches within a group, hard non-matches across them."""

import random
from collections.abc import Callable, Sequence

import numpy as np

from qmkit.errors import InputError
from qmkit.export.examples import Examples
from qmkit.export.weights import Floats
from qmkit.linking import components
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

Link = tuple[int, int]


class Wordings:
    """Distinct questions and what is known to match. Groups that share a wording are one group.

    Attributes:
        texts: The questions, as they were written.
        groups: The group of each.
        matches: Positions of a standard question and a variant.
    """

    def __init__(self, name: str, groups: Sequence[Sequence[str]]) -> None:
        keys = [[NORMALIZER.apply(text) for text in group] for group in groups]
        written: dict[str, str] = {}
        for group, own in zip(groups, keys, strict=True):
            for text, key in zip(group, own, strict=True):
                written.setdefault(key, text)
        positions = {key: position for position, key in enumerate(written)}
        roots = components(keys)
        self.texts = list(written.values())
        self.groups = np.array([positions[roots[key]] for key in written], np.int64)
        links = (
            (positions[own[0]], positions[key]) for own in keys for key in own if key != own[0]
        )
        self.matches = list({frozenset(link): link for link in links}.values())
        if not self.matches:
            raise InputError(f"{name} has no matches; give its questions other wordings")
        if len(self.matches) < _MIN_MATCHES:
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

    def mine(
        self, embed: Callable[[list[str]], Floats], held: list[int], seed: int
    ) -> list[Examples]:
        """Return the pairs without any ``held`` wording, and the pairs with one."""
        chance = np.random.default_rng(seed)
        keys = [NORMALIZER.apply(text) for text in self.texts]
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


def _between_variants(matches: list[Link]) -> list[Link]:
    """Link each variant to the one before it under the same standard question."""
    latest: dict[int, int] = {}
    links = []
    for standard, variant in matches:
        if standard in latest:
            links.append((latest[standard], variant))
        latest[standard] = variant
    return links
