"""Links from pairs to their nearest pairs, in each encoder's space."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from qmkit.scoring.nearest import Vectors, nearest, nearest_others

Positions = NDArray[np.int64]


class Links(NamedTuple):
    """The two ends of each link, and its cosine."""

    first: Positions
    second: Positions
    cosines: Vectors


def _listed(cosines: Vectors, positions: Positions) -> Links:
    rows = np.arange(len(positions)).repeat(positions.shape[1])
    return Links(rows, positions.ravel(), cosines.ravel())


def among_evidence(places: Vectors, count: int) -> Links:
    """Link each pair of the evidence to the nearest others."""
    return _listed(*nearest_others(places, count))


def of_new_pairs(places: Vectors, evidence: Vectors, count: int) -> tuple[Links, Links]:
    """Link new pairs to their nearest evidence, and to each other.

    Two new pairs are linked if each is among the other's nearest of all. So no pair has more links
    to unlabelled ones than ``count``, which keeps subgraphs small.
    """
    cosines, positions = nearest(places, evidence, count)
    if len(places) < 2 or not cosines.size:
        return _listed(cosines, positions), _listed(cosines[:0], positions[:0])
    own, others = nearest_others(places, count)
    reach = np.sort(np.hstack([cosines, own]))[:, -count:][:, 0]
    rows, ranks = np.nonzero(own >= reach[:, None])
    others, own = others[rows, ranks], own[rows, ranks]
    mutual = (rows < others) & np.isin(others * len(places) + rows, rows * len(places) + others)
    return _listed(cosines, positions), Links(rows[mutual], others[mutual], own[mutual])


def as_arguments(links: Sequence[tuple[Positions, Positions, Vectors, int]]) -> dict[str, Any]:
    """Return the links of each kind as ``Graph`` takes them."""
    if not links:
        return {}
    first, second, cosines, kinds = zip(*links, strict=True)
    return {
        "links": np.array([np.concatenate(first), np.concatenate(second)]).T,
        "link_features": np.concatenate(cosines),
        "link_kinds": np.array(kinds).repeat([len(own) for own in cosines]),
    }
