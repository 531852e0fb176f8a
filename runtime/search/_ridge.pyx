# cython: language_level=3, boundscheck=False, wraparound=False, cdivision=True
"""Kernel ridge regression over each query's neighbours. ridge.py allocates and checks indices.

Embeddings are 16-bit integers, whose products are exact, and every float is summed in one order.
So a result does not depend on its batch.
"""

from libc.math cimport exp, sqrt
from libc.stdint cimport int16_t, int32_t, int64_t

cpdef enum:
    NEIGHBOURS = 36
    UNIT = 32000  # The length of an embedding. Its square fits in 32 bits, rounding included.

cdef enum:
    SIDE = NEIGHBOURS + 1  # The query comes after its neighbours.

# The kernel is exp(SHARPNESS * (similarity - 1)) - exp(-SHARPNESS) + LINEAR * overlap, in which
# the similarity is the embeddings' cosine with a share IN_KERNEL of the terms' overlap.
cdef double SHARPNESS = 3, IN_KERNEL = 0.15, LINEAR = 0.15, PENALTY = 0.1
cdef double IN_MIX = 0.3  # That share in choosing neighbours, and in the cosine to a centroid.
cdef double USUAL_TIGHTNESS = 0.45, PRIOR_PAIRS = 4  # For an answer with few texts.


cdef inline float cosine(const int16_t *a, const int16_t *b, Py_ssize_t width) noexcept nogil:
    cdef int32_t total = 0
    cdef Py_ssize_t i
    for i in range(width):
        total += a[i] * b[i]
    return total / (<float>UNIT * UNIT)


cdef void solve(double[SIDE][SIDE] kernel, Py_ssize_t size, double *weights) noexcept nogil:
    """Set weights to solve(kernel[:size, :size], kernel[size, :size]), by Cholesky in place."""
    cdef Py_ssize_t i, j, k
    cdef double total
    for j in range(size):
        kernel[j][j] = sqrt(kernel[j][j])
        for i in range(j + 1, size + 1):
            kernel[i][j] /= kernel[j][j]
            weights[i] = kernel[i][j]
        for i in range(j + 1, size + 1):
            for k in range(j + 1, i + 1):
                kernel[i][k] -= weights[i] * weights[k]
    for i in range(size - 1, -1, -1):
        total = kernel[size][i]
        for j in range(i + 1, size):
            total -= kernel[j][i] * weights[j]
        weights[i] = total / kernel[i][i]


cdef struct Point:
    const int16_t *embedding
    const int32_t *terms
    const float *values
    Py_ssize_t count


cdef class Points:
    """Texts as embeddings, and as unit TF-IDF vectors in compressed rows."""

    cdef const int16_t[:, ::1] embeddings
    cdef const int64_t[::1] starts
    cdef const int32_t[::1] terms
    cdef const float[::1] values

    def __init__(self, embeddings, starts, terms, values):
        self.embeddings, self.starts, self.terms, self.values = embeddings, starts, terms, values

    cdef inline Point get(self, Py_ssize_t at) noexcept nogil:
        cdef Point point
        cdef Py_ssize_t start = self.starts[at]
        point.embedding, point.count = &self.embeddings[at, 0], self.starts[at + 1] - start
        point.terms, point.values = &self.terms[start], &self.values[start]
        return point


cdef Py_ssize_t choose(
    Points own, Point query, const int64_t[::1] candidates, int32_t *marks, double *overlaps,
    int64_t *chosen,
) noexcept nogil:
    """Fill in the candidates' overlaps, and those most like the query. Return how many they are."""
    cdef double[NEIGHBOURS] kept
    cdef double overlap, similarity
    cdef Py_ssize_t column, k, at, size = 0
    cdef Point point
    for k in range(query.count):
        marks[query.terms[k]] = k + 1
    for column in range(candidates.shape[0]):
        if candidates[column] < 0:
            continue
        point, overlap = own.get(candidates[column]), 0
        for k in range(point.count):
            if marks[point.terms[k]]:
                overlap += point.values[k] * query.values[marks[point.terms[k]] - 1]
        overlaps[column] = overlap
        similarity = cosine(query.embedding, point.embedding, own.embeddings.shape[1])
        similarity += IN_MIX * (overlap - similarity)
        if size < NEIGHBOURS or similarity > kept[NEIGHBOURS - 1]:
            size = min(size + 1, NEIGHBOURS)
            at = size - 1
            while at and kept[at - 1] < similarity:
                kept[at], chosen[at] = kept[at - 1], chosen[at - 1]
                at -= 1
            kept[at], chosen[at] = similarity, candidates[column]
    for k in range(query.count):
        marks[query.terms[k]] = 0
    return size


cdef void overlap_all(
    Point *points, Py_ssize_t size, int32_t *marks, int32_t[:, ::1] links, float *linked_values,
    double[SIDE][SIDE] out,
) noexcept nogil:
    """Set the lower triangle of out to the TF-IDF cosines.

    Each term links to the earlier texts that have it, so only shared terms cost time.
    """
    cdef Py_ssize_t i, k, link, used = 0
    for i in range(size):
        for k in range(i):
            out[i][k] = 0
        for k in range(points[i].count):
            used += 1
            link = links[used, 0] = marks[points[i].terms[k]]
            links[used, 1], linked_values[used] = i, points[i].values[k]
            marks[points[i].terms[k]] = used
            while link and points[i].values[k]:
                out[i][links[link, 1]] += points[i].values[k] * linked_values[link]
                link = links[link, 0]
    for i in range(size):
        for k in range(points[i].count):
            marks[points[i].terms[k]] = 0


def regress(
    Points own, const int64_t[::1] answers, Points queries, const int64_t[::1] which,
    const int64_t[:, ::1] candidates, Py_ssize_t eligible, int32_t[::1] marks,
    int32_t[:, ::1] links, float[::1] linked_values, double[:, :, ::1] out,
):
    """Fill out[:, row, column] with the fields of a ridge.Prediction for that candidate.

    The neighbours come from the first eligible columns. marks has a zero for each term, and is
    left so. links and linked_values have room for the terms of SIDE texts, and for one more.
    """
    cdef double[SIDE][SIDE] kernel, alike
    cdef double[SIDE] weights
    cdef Point[SIDE] points
    cdef int64_t[NEIGHBOURS] chosen, owners, members
    cdef Py_ssize_t row, column, size, i, j, k, found, answer, width = own.embeddings.shape[1]
    cdef double overlap, similarity, vote, near, spread, floor = exp(-SHARPNESS)
    cdef Point query
    with nogil:
        for row in range(which.shape[0]):
            query = queries.get(which[row])
            size = choose(
                own, query, candidates[row, :eligible], &marks[0], &out[3, row, 0], chosen
            )
            for i in range(size):
                points[i], owners[i] = own.get(chosen[i]), answers[chosen[i]]
            points[size] = query
            overlap_all(points, size + 1, &marks[0], links, &linked_values[0], kernel)
            for i in range(size + 1):
                for j in range(i):
                    overlap = kernel[i][j]
                    similarity = cosine(points[i].embedding, points[j].embedding, width)
                    alike[i][j] = alike[j][i] = similarity + IN_MIX * (overlap - similarity)
                    similarity += IN_KERNEL * (overlap - similarity)
                    kernel[i][j] = exp(SHARPNESS * (similarity - 1)) - floor + LINEAR * overlap
                alike[i][i], kernel[i][i] = 1, 1 - floor + LINEAR + PENALTY
            solve(kernel, size, weights)
            for i in range(size):
                if owners[i] < 0:
                    continue
                answer, found, vote, near, spread = owners[i], 0, 0, 0, 0
                for j in range(i, size):
                    if owners[j] == answer:
                        vote += weights[j]
                        near += alike[size][j]
                        spread += 1
                        for k in range(found):
                            spread += 2 * alike[j][members[k]]
                        members[found], owners[j] = j, -1
                        found += 1
                near /= sqrt(max(spread, 1))
                spread += PRIOR_PAIRS * USUAL_TIGHTNESS - found
                spread /= PRIOR_PAIRS + found * (found - 1)
                for column in range(candidates.shape[1]):
                    if candidates[row, column] >= 0 and answers[candidates[row, column]] == answer:
                        out[0, row, column], out[1, row, column] = vote, near
                        out[2, row, column] = spread
