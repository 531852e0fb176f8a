"""The order in which an epoch meets its pairs. It follows from the seed alone."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Literal

import numpy as np

from qmkit.model.fitting import Labels
from qmkit.scoring.scorer import Pair
from qmkit.text.arrays import Integers

Grouping = Literal["length", "questions", "none"]
"""What makes a batch cheap: even lengths, questions that repeat, or nothing, as it is packed."""

_RARER_SHARE = 4
_MOST_REPEATS = 8
_SORTED_BATCHES = 50
_CLUMPS_IN_BATCH = 12


def epoch_members(labels: Labels) -> Integers:
    """Return the positions that an epoch visits. A rare label's come up several times."""
    rarer = np.flatnonzero(labels == (labels.mean() < 0.5))
    repeats = min((len(labels) - len(rarer)) // (_RARER_SHARE * len(rarer) or 1), _MOST_REPEATS)
    return np.concatenate([np.arange(len(labels)), *[rarer] * (repeats - 1)])


def plan_epoch(
    pairs: Sequence[Pair],
    members: Integers,
    size: int,
    grouping: Grouping,
    lengths: Integers,
    chance: np.random.Generator,
) -> list[Integers]:
    """Deal ``members`` into batches of ``size``. The last is filled up from the first."""
    order = chance.permutation(members)
    size = min(size, len(order))
    order = np.resize(order, -(-len(order) // size) * size)
    if grouping == "length":
        runs = np.split(order, range(0, len(order), size * _SORTED_BATCHES))
        order = np.concatenate([run[np.argsort(lengths[run], kind="stable")] for run in runs])
    elif grouping == "questions":
        clumps = _clumps([pairs[position] for position in order.tolist()], size // _CLUMPS_IN_BATCH)
        order = order[[at for number in chance.permutation(len(clumps)) for at in clumps[number]]]
    return list(chance.permutation(order.reshape(-1, size)))


def _clumps(pairs: list[Pair], size: int) -> list[list[int]]:
    """Gather up to ``size`` pairs that share questions, which a batch then encodes only once."""
    waiting = defaultdict(list)
    for position, pair in enumerate(pairs):
        for text in pair:
            waiting[text].append(position)
    taken, clumps = [False] * len(pairs), []
    for start in range(len(pairs)):
        if taken[start]:
            continue
        taken[start], clump = True, [start]
        for member in clump:  # It grows meanwhile.
            for text in pairs[member]:
                while waiting[text] and len(clump) < size:
                    if not taken[other := waiting[text].pop()]:
                        taken[other] = True
                        clump.append(other)
        clumps.append(clump)
    return clumps
