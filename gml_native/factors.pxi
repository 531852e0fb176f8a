# The graph as labelling changes it. A factor with one unlabelled variable left is folded into
# that variable's log-odds, and is not read again.

cimport cython
from libc.math cimport isnan, log
from libc.stdint cimport int8_t, int32_t

import numpy as np

cdef enum:
    NOBODY = -1  # A link's third variable.

cdef struct Factor:
    int32_t ends[3]
    int32_t column
    int32_t unlabelled
    double weight
    double support


cdef inline double support_of(double theta) noexcept nogil:
    # Dempster's rule gives 1 − Π(1 − θ). This sum ranks alike, and does not round to 1.
    return -log(max(1 - theta, 1e-9))


@cython.final
cdef class Factors:
    """Links and triangles, and what is known of each subject.

    `around[starts[v]:starts[v + 1]]` lists the factors that v shared with an unlabelled variable
    at the start.
    """

    cdef const double[::1] expected
    cdef int8_t[::1] labels
    cdef double[::1] log_odds, support
    cdef double[:, ::1] shares
    cdef int32_t[::1] starts, around
    cdef unsigned char[::1] memory
    cdef Factor *items
    cdef Py_ssize_t count

    def __init__(self, graph, const double[:, ::1] table, bint explain):
        cdef const double[:, ::1] features = graph.features
        cdef const int32_t[:, ::1] links = graph.links, triangles = graph.triangles
        cdef const int32_t[::1] kinds = graph.link_kinds
        cdef const double[::1] link_features = graph.link_features
        cdef double triangle_weight = graph.triangle_weight, x, theta
        cdef Py_ssize_t v, f, n, subjects = features.shape[0]
        self.expected, self.labels = graph.expected, graph.labels.copy()
        self.log_odds, self.support = np.zeros((2, subjects))
        self.shares = np.zeros((subjects, explain * (table.shape[0] + 1)))
        self.starts = np.zeros(subjects + 2, np.int32)
        self.around = np.empty(2 * links.shape[0] + 3 * triangles.shape[0], np.int32)
        self.memory = np.empty((links.shape[0] + triangles.shape[0] + 1) * sizeof(Factor), np.uint8)
        self.items = <Factor *>&self.memory[0]
        with nogil:
            for v in range(subjects):
                for f in range(features.shape[1]):
                    x = features[v, f]
                    if self.labels[v] < 0 and not isnan(x):
                        theta = confidence(&table[f, 0], x)
                        self.add(v, f, weight_of(&table[f, 0], x, theta), support_of(theta))
            for n in range(links.shape[0]):
                f, x = features.shape[1] + kinds[n], link_features[n]
                theta = confidence(&table[f, 0], x)
                self.join(&links[n, 0], 2, f, weight_of(&table[f, 0], x, theta), theta)
            theta = sigmoid(triangle_weight)
            for n in range(triangles.shape[0]):
                self.join(&triangles[n, 0], 3, table.shape[0], triangle_weight, theta)
            self.index()

    cdef inline bint is_open(self, int32_t v) noexcept nogil:
        return v != NOBODY and self.labels[v] < 0

    cdef inline void add(self, Py_ssize_t v, Py_ssize_t f, double w, double support) noexcept nogil:
        self.log_odds[v] += w
        self.support[v] += support
        if self.shares.shape[1]:
            self.shares[v, f] += w

    cdef void join(
        self, const int32_t *ends, int size, int32_t column, double weight, double theta
    ) noexcept nogil:
        cdef Factor *factor = &self.items[self.count]
        cdef int end
        factor.column, factor.weight, factor.support = column, weight, support_of(theta)
        factor.unlabelled = 0
        for end in range(3):
            factor.ends[end] = ends[end] if end < size else NOBODY
            factor.unlabelled += self.is_open(factor.ends[end])
        if factor.unlabelled == 1:
            self.fold(factor)
        self.count += factor.unlabelled > 1

    cdef void index(self) noexcept nogil:
        """Sort the factors by variable, by counting."""
        cdef Py_ssize_t n, end, v
        for n in range(self.count):
            for end in range(3):
                if self.is_open(self.items[n].ends[end]):
                    self.starts[self.items[n].ends[end] + 2] += 1
        for v in range(2, self.starts.shape[0]):
            self.starts[v] += self.starts[v - 1]
        for n in range(self.count):
            for end in range(3):
                v = self.items[n].ends[end]
                if self.is_open(v):
                    self.around[self.starts[v + 1]] = n
                    self.starts[v + 1] += 1

    cdef inline double pull(self, Factor *factor, int32_t v, const int8_t *state) noexcept nogil:
        """Return what a factor adds to v's log-odds when the other variables have this state."""
        cdef int32_t *ends = factor.ends
        cdef int32_t other
        if ends[2] == NOBODY:
            other = ends[1] if ends[0] == v else ends[0]
            return factor.weight * (2 * state[other] - 1 - self.expected[other])
        other = state[ends[0]] + state[ends[1]] + state[ends[2]] - state[v]
        return factor.weight * ((other == 2) - (other == 1))

    cdef int32_t fold(self, Factor *factor) noexcept nogil:
        """Give a factor to its last unlabelled variable, and return that."""
        cdef int end = 0
        while not self.is_open(factor.ends[end]):
            end += 1
        cdef int32_t v = factor.ends[end]
        self.add(v, factor.column, self.pull(factor, v, &self.labels[0]), factor.support)
        return v
