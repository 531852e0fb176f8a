# The gradual loop. It chooses as if it ranked and inferred everything anew at each step, but
# works out again only what the last label touched.

cimport cython
from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport INFINITY, fabs
from libc.stdint cimport int8_t, int32_t

import numpy as np


@cython.final
cdef class Loop:
    """Entropy falls as log-odds leave 0, so their size stands in for it throughout."""

    cdef Factors factors
    cdef Subgraph subgraph
    cdef Ranking by_support, by_entropy
    cdef double[::1] inferred
    cdef int8_t[::1] current
    cdef int32_t[::1] order

    def __init__(self, graph, table, schedule, bint explain):
        subjects = len(graph.features)
        self.factors = Factors(graph, table, explain)
        self.subgraph = Subgraph(self.factors, schedule.sweeps, schedule.seed)
        self.by_entropy = Ranking(subjects, schedule.top_k, None)
        self.by_support = Ranking(subjects, schedule.top_m, self.by_entropy)
        self.inferred = np.empty(subjects)
        self.current = np.zeros(subjects, np.int8)
        self.order = np.empty(subjects, np.int32)

    cdef Py_ssize_t run(self) except -1 nogil:
        """Return how many variables were labelled."""
        cdef Py_ssize_t step, v, unknown = 0
        for v in range(self.inferred.shape[0]):
            if self.factors.is_open(v):
                self.rate(v)
                self.by_support.rest.push(v)
                unknown += 1
            else:
                self.inferred[v] = INFINITY if self.factors.labels[v] else -INFINITY
        for step in range(unknown):
            if step % 1024 == 1023:
                with gil:
                    PyErr_CheckSignals()
            self.order[step] = self.easiest()
            self.label(self.order[step])
        return unknown

    cdef void rate(self, int32_t v) noexcept nogil:
        self.by_support.rate(v, self.factors.support[v])
        self.by_entropy.rate(v, fabs(self.factors.log_odds[v]))

    cdef int32_t easiest(self) except -1 nogil:
        cdef Py_ssize_t at
        cdef int32_t v, best = NOBODY
        cdef double size, largest = 0
        self.by_support.settle()
        for at in range(self.by_entropy.best.size):
            v = self.by_entropy.best.items[at]
            if not self.current[v]:
                self.inferred[v], self.current[v] = self.subgraph.infer(v), True
            size = fabs(self.inferred[v])
            if best == NOBODY or size > largest or (size == largest and v < best):
                best, largest = v, size
        return best

    cdef void label(self, int32_t v) noexcept nogil:
        cdef Py_ssize_t at, end
        cdef Factor *factor
        if self.factors.shares.shape[1]:
            self.subgraph.share_out(v, self.inferred[v])
        self.by_support.discard(v)
        self.factors.labels[v] = self.subgraph.state[v] = self.inferred[v] >= 0
        for at in range(self.factors.starts[v], self.factors.starts[v + 1]):
            factor = &self.factors.items[self.factors.around[at]]
            factor.unlabelled -= 1
            if factor.unlabelled == 1:
                self.rate(self.factors.fold(factor))
            for end in range(3):
                if self.factors.is_open(factor.ends[end]):
                    self.outdate(factor.ends[end])

    cdef void outdate(self, int32_t member) noexcept nogil:
        """Forget the result of each subgraph that holds this variable."""
        cdef Py_ssize_t at, end
        cdef int32_t v
        for at in range(self.factors.starts[member], self.factors.starts[member + 1]):
            for end in range(3):
                v = self.factors.items[self.factors.around[at]].ends[end]
                if self.factors.is_open(v):
                    self.current[v] = False


def infer(graph, table, schedule, explain):
    """Return the log-odds, the order of labelling and the factors' shares."""
    cdef Loop loop = Loop(graph, table, schedule, explain)
    cdef Py_ssize_t labelled
    with nogil:
        labelled = loop.run()
    return loop.inferred.base, loop.order.base[:labelled], loop.factors.shares.base
