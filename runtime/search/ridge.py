"""Learning from a FAQ which of its answers a query asks for.

The wordings of an answer are labelled examples. Kernel ridge regression from them to the answers
discounts what neighbouring answers have in common, which the nearest wording alone cannot do. It is
solved for each query over its nearest wordings. That is as accurate as one solve over the whole
FAQ, costs the same however large that is, and lets a trial leave any wordings out.
"""

import threading
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from qmkit.scoring.nearest import Vectors, unit
from qmkit.search._kernel import cosines
from qmkit.search._ridge import NEIGHBOURS, UNIT, Points, regress
from qmkit.search.catalogue import Catalogue, Questions
from qmkit.search.keywords import MOST_TERMS, Positions

_CENTRE_PRIOR = 10
"""The mean counts so many zeros, as that of a few texts is mostly their own topics."""
_SHRINKAGE = 6
"""So many times its mean variance is added to the covariance, which few wordings estimate."""
_ROWS_AT_ONCE = 4096
_BLAS = threading.Lock()
"""Its limit is the process's, so two threads that set it at once could leave it set."""


class Prediction(NamedTuple):
    """What a query's neighbours say of each candidate's answer: zeros, if it has none of them."""

    votes: NDArray[np.float64]
    """The regression's output, which is near 1 for one of the answer's own wordings."""
    centroids: NDArray[np.float64]
    """The query's cosine to the mean of the answer's texts."""
    tightness: NDArray[np.float64]
    """The mean cosine among those."""
    overlaps: NDArray[np.float64]
    """The TF-IDF cosine of the query and the candidate itself."""


class Ridge:
    """The texts of a catalogue, each with its answer, in a space that is fitted to them."""

    def __init__(self, catalogue: Catalogue, answers: Positions) -> None:
        self._keywords, self._answers = catalogue.keywords, answers
        vectors = catalogue.own.vectors
        self._centre = vectors.sum(axis=0) / np.float32(len(vectors) + _CENTRE_PRIOR)
        self._whitening = _whitening(vectors, answers)
        self._own = self.points(catalogue.own)

    def points(self, questions: Questions) -> Points:
        """Return some texts as the regression reads them."""
        embeddings = np.empty(questions.vectors.shape, np.int16)
        for start in range(0, len(embeddings), _ROWS_AT_ONCE):
            vectors = questions.vectors[start : start + _ROWS_AT_ONCE] - self._centre
            if self._whitening is not None:
                # BLAS would round a query's product differently from one batch to the next.
                rows, columns = map(np.arange, vectors.shape)
                centred, vectors = vectors, np.empty_like(vectors)
                cosines(centred, rows, self._whitening, np.tile(columns, (len(rows), 1)), vectors)
            embeddings[start : start + _ROWS_AT_ONCE] = np.rint(unit(vectors) * np.float32(UNIT))
        return Points(embeddings, *self._keywords.vectors(questions.terms))

    def predict(
        self, queries: Points, which: Positions, candidates: Positions, eligible: int
    ) -> Prediction:
        """Regress on each query's neighbours, from the first ``eligible`` in its row."""
        found = np.zeros((len(Prediction._fields), *candidates.shape))
        room = (NEIGHBOURS + 1) * MOST_TERMS + 1
        marks = np.zeros(self._keywords.size + 1, np.int32)
        scratch = marks, np.empty((room, 2), np.int32), np.empty(room, np.float32)
        regress(self._own, self._answers, queries, which, candidates, eligible, *scratch, found)
        return Prediction(*found)


def _whitening(vectors: Vectors, answers: Positions) -> Vectors | None:
    """Return a matrix that shrinks the directions in which one answer's texts differ."""
    _, owners, sizes = np.unique(answers, return_inverse=True, return_counts=True)
    shared = np.flatnonzero(sizes[owners] > 1)
    shared = shared[np.argsort(owners[shared], kind="stable")]
    if not len(shared):
        return None
    sizes, residuals = sizes[sizes > 1], vectors[shared]
    means = np.add.reduceat(residuals, sizes.cumsum() - sizes) / sizes[:, None].astype(np.float32)
    residuals -= np.repeat(means, sizes, axis=0)
    with _BLAS, threadpool_limits(1, "blas"):  # Its pool follows the host's cores, not the quota.
        scatter = (residuals.T @ residuals).astype(np.float64)
        width = len(scatter)
        scatter += (_SHRINKAGE * np.trace(scatter) + 1) / width * np.eye(width)
        whitening: Vectors = np.linalg.inv(np.linalg.cholesky(scatter)).astype(np.float32)
    return whitening
