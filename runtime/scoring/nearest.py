"""Finding near vectors: with faiss, and for matrix products with onnxruntime.

Its product is up to three times as fast as that of faiss. Both run on the calling thread: faiss's
own pool would follow the host's cores rather than the quota, and hang after a fork.
"""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

import faiss
import numpy as np
from numpy.random import default_rng
from numpy.typing import NDArray

from qmkit.scoring.session import load_graph

Vectors = NDArray[np.float32]

_EXACT = 5_000
_PROBED = 20
_POINTS_PER_MEAN = 48
_WORTH_A_PRODUCT = 4
"""Queries. For fewer, a plain scan is faster."""
_COSINES_AT_ONCE = 1 << 20


@contextmanager
def _on_this_thread() -> Iterator[None]:
    before = faiss.omp_get_max_threads()
    faiss.omp_set_num_threads(1)
    try:
        yield
    finally:
        faiss.omp_set_num_threads(before)


@cache
def _exact() -> Any:
    """Return a product and its top k. ``tests/runtime/test_nearest.py`` has the graph's source."""
    return load_graph(Path(__file__).with_name("nearest.onnx"))


def unit(vectors: Vectors) -> Vectors:
    """Scale each row to length one. A row of zeros stays."""
    lengths = np.sqrt(np.einsum("ij,ij->i", vectors, vectors))
    scaled: Vectors = vectors / np.maximum(lengths, np.float32(1e-9))[:, None]
    return scaled


def nearest(queries: Vectors, among: Vectors, count: int) -> tuple[Vectors, NDArray[np.int64]]:
    """Return the cosines and positions of each unit vector's nearest, or of all that there are."""
    shape = len(queries), min(count, len(among))
    cosines, positions = np.empty(shape, np.float32), np.empty(shape, np.int64)
    if cosines.size and len(queries) < _WORTH_A_PRODUCT:
        with _on_this_thread():
            cosines, positions = faiss.knn(queries, among, shape[1], faiss.METRIC_INNER_PRODUCT)
    elif cosines.size:
        fixed = {"among": np.ascontiguousarray(among), "count": np.array(shape[1:], np.int64)}
        step = max(_COSINES_AT_ONCE // len(among), 64)
        for some in (slice(start, start + step) for start in range(0, len(queries), step)):
            cosines[some], positions[some] = _exact().run(None, {"queries": queries[some], **fixed})
    return cosines, positions


def nearest_others(vectors: Vectors, count: int) -> tuple[Vectors, NDArray[np.int64]]:
    """Return the same within one set, where a vector is not its own neighbour."""
    cosines, positions = nearest(vectors, vectors, count + 1)
    # Among equal vectors, it need not come first, or at all.
    itself = positions == np.arange(len(vectors))[:, None]
    others = np.argsort(itself, axis=1, kind="stable")[:, :-1]
    return np.take_along_axis(cosines, others, 1), np.take_along_axis(positions, others, 1)


def cluster(vectors: Vectors, count: int) -> NDArray[np.int64]:
    """Return each vector's cluster, by k-means on directions from their mean."""
    points = unit(vectors - vectors.mean(axis=0))
    means = faiss.Kmeans(points.shape[1], count, niter=8, spherical=True, min_points_per_centroid=1)
    with _on_this_thread():
        means.train(points)
    return nearest(points, means.centroids, 1)[1][:, 0]


class VectorIndex:
    """Finds the nearest of many unit vectors: exactly if they are few, and else nearly.

    Many are divided into cells by k-means, and compared in four bits for each two dimensions.
    That is several times as fast to build as a graph, and no slower to search in batches.
    """

    def __init__(self, vectors: Vectors) -> None:
        self._vectors, (size, width) = vectors, vectors.shape
        self._cells = math.isqrt(size)
        self._index: faiss.Index | None = None
        if size > _EXACT:
            codes = "SQ8" if width % 2 else f"PQ{width // 2}x4fs"
            self._index = index = faiss.index_factory(width, f"IVF{self._cells},{codes}")
            for means in [index.cp] if width % 2 else [index.cp, index.pq.cp]:
                means.niter, means.max_points_per_centroid = 8, _POINTS_PER_MEAN
            sample = default_rng(0).permutation(size)[: _POINTS_PER_MEAN * self._cells]
            with _on_this_thread():
                index.train(vectors[sample])
                index.add(vectors)

    def find(self, queries: Vectors, count: int) -> NDArray[np.int64]:
        """Return the positions of each query's nearest. Where they run out, there is -1."""
        if self._index is None or 4 * count > len(self._vectors):
            return nearest(queries, self._vectors, count)[1]
        probed = faiss.SearchParametersIVF(nprobe=_PROBED + 4 * count // self._cells)
        with _on_this_thread():
            positions: NDArray[np.int64] = self._index.search(queries, count, params=probed)[1]
        return positions


class Projection:
    """Multiplies vectors by a matrix, and adds a vector."""

    def __init__(self, matrix: Vectors, shift: Vectors) -> None:
        self._transform = faiss.LinearTransform(*matrix.shape, True)
        faiss.copy_array_to_vector(matrix.T.ravel(), self._transform.A)
        faiss.copy_array_to_vector(shift, self._transform.b)
        self._transform.is_trained = True

    def __call__(self, vectors: Vectors) -> Vectors:
        """Return the projected vectors."""
        with _on_this_thread():
            projected: Vectors = self._transform.apply(vectors)
        return projected
