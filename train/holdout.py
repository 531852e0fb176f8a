"""Choosing the pairs that training does not see."""

import random
from collections import defaultdict

import numpy as np

from qmkit.export.examples import Examples
from qmkit.linking import components
from qmkit.train.data import key_of

_USUAL_SHARE, _LARGEST_SHARE = 0.1, 0.2
_FEW_PAIRS, _ENOUGH_PAIRS, _ENOUGH_OF_RARER = 200, 5_000, 100


def share_to_hold(pairs: int, rarer: int) -> float:
    """Return a tenth; more of a small or skewed set, and less of a very large one."""
    usual = min(_USUAL_SHARE, _ENOUGH_PAIRS / pairs)
    return min(max(usual, _FEW_PAIRS / pairs, _ENOUGH_OF_RARER / rarer), _LARGEST_SHARE)


def hold_out(examples: Examples, seed: int) -> tuple[Examples, Examples]:
    """Split pairs into training and held-out ones, each with the same share of matches.

    Pairs that are linked by shared questions stay together, as far as there are clusters small
    enough to fit.
    """
    labels: list[int] = examples.labels.astype(int).tolist()
    counts = [labels.count(0), labels.count(1)]
    share = share_to_hold(len(labels), min(counts))
    wanted = [max(round(share * count), 2) for count in counts]
    keys = [key_of(pair) for pair in examples.pairs]
    roots = components(keys)
    by_root = defaultdict(list)
    for position, (first, _) in enumerate(keys):
        by_root[roots[first]].append(position)
    clusters, singles = list(by_root.values()), [[position] for position in range(len(keys))]
    chance = random.Random(seed)
    chance.shuffle(clusters)
    chance.shuffle(singles)
    held = np.zeros(len(labels), np.bool_)
    missing = wanted
    for candidates in clusters, singles:
        for cluster in candidates:
            matches = sum(labels[position] for position in cluster)
            after = [missing[0] - len(cluster) + matches, missing[1] - matches]
            if min(after) >= 0 and not held[cluster[0]]:
                held[cluster], missing = True, after
        # Being a little short is better than cutting into a cluster.
        if all(4 * short <= whole for short, whole in zip(missing, wanted, strict=True)):
            break
    return examples.select(~held), examples.select(held)
