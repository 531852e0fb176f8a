"""Random factor graphs, for the tests and the benchmark."""

import numpy as np

from qmkit.gml_native import UNKNOWN, Graph, Parameters


def random_graph(seed, subjects, *, evidence=3, links=2, triangles=0.5, unary=3, reach=None):
    """Return a graph and its parameters. ``links`` and ``triangles`` are counts per subject."""
    chance = np.random.default_rng(seed)
    variables = subjects + evidence
    features = chance.normal(size=(subjects, unary))
    features[:, 1:][chance.random((subjects, unary - 1)) < 0.2] = np.nan
    first = chance.integers(subjects, size=int(links * subjects))
    second = (first + chance.integers(1, variables, len(first))) % variables
    corner = chance.integers(subjects, size=(int(triangles * subjects), 1))
    steps = chance.integers(1, (reach or variables) // 2, (len(corner), 2)).cumsum(axis=1)
    graph = Graph(
        features,
        np.append(np.full(subjects, UNKNOWN), chance.integers(2, size=evidence)),
        links=np.column_stack([first, second]),
        link_features=chance.random(len(first)),
        link_kinds=chance.integers(2, size=len(first)),
        kinds=2,
        expected=chance.uniform(-1, 1, variables),
        triangles=np.hstack([corner, (corner + steps) % variables]),
        triangle_weight=1.5,
    )
    counts = chance.integers(3, 90, unary + 2)
    columns = chance.normal(size=(2, unary + 2)), counts, chance.normal(size=unary + 2), counts
    return graph, Parameters(np.vstack([*columns, chance.uniform(1, 9, unary + 2)]).T)
