"""Links from pairs to their nearest pairs, in each encoder's space."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from qmkit.gml.nearest import Vectors, nearest, nearest_others


class Links(NamedTuple):
    """Links of one kind."""

    first: NDArray[np.int64]
    second: NDArray[np.int64]
    cosines: Vectors
    kind: int


def among_evidence(places: Vectors, count: int, kind: int) -> Links:
    """Link each pair of the evidence to the nearest others."""
    cosines, positions = nearest_others(places, count)
    rows = np.arange(len(places)).repeat(positions.shape[1])
    return Links(rows, positions.ravel(), cosines.ravel(), kind)


def of_new_pairs(
    places: Vectors,
    variables: NDArray[np.int64],
    evidence: Vectors,
    start: int,
    count: int,
    kind: int,
) -> list[Links]:
    """Link new pairs to their nearest evidence, whose variables begin at ``start``.

    Two new pairs are linked if each is among the other's nearest of all. So no pair has more links
    to unlabelled ones than ``count``, which keeps subgraphs small.
    """
    cosines, positions = nearest(places, evidence, count)
    found = [
        Links(variables.repeat(cosines.shape[1]), start + positions.ravel(), cosines.ravel(), kind)
    ]
    if len(places) > 1 and cosines.size:
        own, others = nearest_others(places, count)
        reach = -np.sort(-np.concatenate([cosines, own], axis=1))[:, :count][:, -1]
        rows, ranks = np.nonzero(own >= reach[:, None])
        others, own = others[rows, ranks], own[rows, ranks]
        mutual = (rows < others) & np.isin(others * len(places) + rows, rows * len(places) + others)
        found.append(Links(variables[rows[mutual]], variables[others[mutual]], own[mutual], kind))
    return found


def as_arguments(links: Sequence[Links]) -> dict[str, Any]:
    """Return links as ``Graph`` takes them."""
    if not links:
        return {}
    first, second, cosines, kinds = zip(*links, strict=True)
    return {
        "links": np.array([np.concatenate(first), np.concatenate(second)]).T,
        "link_features": np.concatenate(cosines),
        "link_kinds": np.array(kinds).repeat([len(own) for own in cosines]),
    }
