"""Finding the entries of a FAQ that ask the same and are answered differently."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from qmkit.model.calibration import sigmoid
from qmkit.model.conflict_weights import SURE, corrected
from qmkit.progress import Progress, no_progress

if TYPE_CHECKING:
    from qmkit.search.answers import Answers
    from qmkit.search.keywords import Positions

_DUPLICATE = 1.0
"""In log-odds. Below this, more and more pairs share a topic but not a meaning."""
_WORTH_JUDGING = 0.0
"""A closer look, or a model that reads pairs, seldom makes a duplicate of a lower estimate."""
_RETRIEVED, _JUDGED = 32, 4
"""So many neighbours are looked at for each wording, which keeps the time linear."""
_AT_ONCE = 2000


class Duplicate(NamedTuple):
    """The positions of two wordings with different answers, and their score as a pair."""

    first: int
    second: int
    score: float


def find_duplicates(answers: Answers, progress: Progress = no_progress) -> list[Duplicate]:
    """Return the closest two wordings of each two answers that have duplicates, closest first.

    Where many answers have spellings of one wording, each is paired only with the first of them.
    """
    spellings = answers.catalogue.own.spellings[: len(answers.corpus.wordings)]
    _, firsts, inverse = np.unique(spellings, return_index=True, return_inverse=True)
    originals, certain = firsts[inverse], float(sigmoid(np.array(SURE)))
    found = [Duplicate(int(originals[at]), int(at), certain) for at in np.flatnonzero(spellings)]
    distinct = np.sort(firsts[spellings[firsts] != 0])
    with progress(len(distinct), "Finding duplicates") as advance:
        for start in range(0, len(distinct), _AT_ONCE):
            found += _paraphrases(answers, part := distinct[start : start + _AT_ONCE], originals)
            advance(len(part))
    owners = answers.corpus.answers.tolist()
    closest: dict[frozenset[int], Duplicate] = {}
    for each in sorted(found, key=lambda each: (-each.score, each.first, each.second)):
        if owners[each.first] != owners[each.second]:
            closest.setdefault(frozenset((owners[each.first], owners[each.second])), each)
    return list(closest.values())


def _paraphrases(
    answers: Answers, positions: Positions, originals: Positions
) -> Iterator[Duplicate]:
    """Return the duplicates of these wordings. ``originals`` has each wording's first spelling."""
    catalogue, owners, asked = (
        answers.catalogue,
        answers.corpus.answers,
        answers.wordings(positions),
    )
    near, estimates = catalogue.retrieve(asked, np.arange(len(positions)), _RETRIEVED)
    # The texts past the wordings only teach the ranking, and are no entry's question.
    chosen = (estimates > _WORTH_JUDGING) & (near < len(originals))
    near = originals[np.where(chosen, near, 0)]
    chosen &= owners[near] != owners[positions, None]
    chosen &= chosen.cumsum(axis=1) <= _JUDGED
    which, others = np.nonzero(chosen)[0], near[chosen]
    judged = catalogue.judge(asked, which, others, estimates[chosen])
    log_odds = corrected(*judged, catalogue.models.matcher.conflict_weights)
    pairs, kept = np.sort([positions[which], others], axis=0), log_odds >= _DUPLICATE
    return map(Duplicate, *pairs[:, kept].tolist(), sigmoid(log_odds[kept]).tolist(), strict=True)
