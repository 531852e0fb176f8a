# Learning from evidence: θ by regression, then τ and α by Newton's method.

cimport cython
from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport fabs, isnan, log, sqrt
from libc.stdint cimport int8_t, int32_t

import numpy as np

cdef enum:  # The columns of the table of priors.
    PRIOR_SLOPE, SLOPE_SPREAD, MIDPOINT, MIDPOINT_SPREAD


@cython.final
cdef class Learner:
    """A logistic regression with two unknowns for each group of factors.

    The unknowns are the slope's and the offset's distances from the prior, in the prior's standard
    deviations. So each has a standard normal prior, and a spread of 0 needs no special case.
    """

    cdef const double[:, ::1] features, priors
    cdef const double[::1] link_features, expected
    cdef const int32_t[:, ::1] links
    cdef const int32_t[::1] link_kinds, groups
    cdef const int8_t[::1] labels
    cdef double[:, ::1] table, sums, design, curvature
    cdef double[::1] typical, known, log_odds, unknowns, step
    cdef Py_ssize_t size

    def __init__(self, graph, priors, groups):
        self.features, self.labels, self.expected = graph.features, graph.labels, graph.expected
        self.links, self.link_kinds = graph.links, graph.link_kinds
        self.link_features = graph.link_features
        self.priors, self.groups = priors, groups
        self.size = 2 * len(priors)
        self.table = np.zeros((len(priors), COLUMNS))
        self.sums = np.zeros((len(priors), 2))
        self.typical = np.zeros(len(priors))
        self.design = np.zeros((len(graph.features), self.size))
        self.curvature = np.zeros((self.size, self.size))
        self.known, self.log_odds = np.zeros((2, len(graph.features)))
        self.unknowns, self.step = np.zeros((2, self.size))

    cdef void visit(self, bint regress) noexcept nogil:
        """Pass every factor to the regression, or else to the design matrix."""
        cdef Py_ssize_t v, f, link, other, unary = self.features.shape[1]
        cdef double x
        for v in range(self.features.shape[0]):
            for f in range(unary):
                x = self.features[v, f]
                if isnan(x):
                    continue
                if regress:
                    self.observe(self.groups[f], x, self.labels[v])
                else:
                    self.enter(self.groups[f], x, v, 1)
        for link in range(self.links.shape[0]):
            v, other, x = self.links[link, 0], self.links[link, 1], self.link_features[link]
            f = self.groups[unary + self.link_kinds[link]]
            if regress:
                self.observe(f, x, self.labels[v] == self.labels[other])
            else:
                self.enter(f, x, v, 2 * self.labels[other] - 1 - self.expected[other])

    cdef void observe(self, Py_ssize_t group, double x, bint outcome) noexcept nogil:
        """Add a case by Welford's method. `sums` has the mean label and the sum of products."""
        cdef double *row = &self.table[group, 0]
        cdef double y = LABEL_CODE if outcome else -LABEL_CODE
        cdef double dx = x - row[MEAN], dy = y - self.sums[group, 0]
        row[COUNT] += 1
        row[MEAN] += dx / row[COUNT]
        self.sums[group, 0] += dy / row[COUNT]
        row[SQUARES] += dx * (x - row[MEAN])
        row[DEVIATION] += dy * (y - self.sums[group, 0])
        self.sums[group, 1] += dx * (y - self.sums[group, 0])

    cdef void regress(self) noexcept nogil:
        cdef Py_ssize_t group
        cdef double *row
        self.visit(True)
        for group in range(self.table.shape[0]):
            row = &self.table[group, 0]
            if row[SQUARES] > 0:
                row[DEVIATION] -= self.sums[group, 1] ** 2 / row[SQUARES]
            row[DEVIATION] = sqrt(max(row[DEVIATION], 0.0) / max(row[COUNT] - 2, 1.0))
            self.typical[group] = confidence(row, row[MEAN])

    cdef void enter(self, Py_ssize_t group, double x, Py_ssize_t v, double pull) noexcept nogil:
        cdef const double *prior = &self.priors[group, 0]
        pull *= confidence(&self.table[group, 0], x) / self.typical[group]
        self.known[v] += pull * prior[PRIOR_SLOPE] * (x - prior[MIDPOINT])
        self.design[v, 2 * group] += pull * prior[SLOPE_SPREAD] * (x - prior[MIDPOINT])
        self.design[v, 2 * group + 1] += pull * prior[MIDPOINT_SPREAD]

    cdef double move(self, double length) noexcept nogil:
        """Go this far along the step, and return the negative log-posterior there."""
        cdef Py_ssize_t v, i
        cdef double z, loss = 0
        for i in range(self.size):
            self.unknowns[i] += length * self.step[i]
            loss += self.unknowns[i] ** 2 / 2
        for v in range(self.design.shape[0]):
            z = self.known[v]
            for i in range(self.size):
                z += self.design[v, i] * self.unknowns[i]
            self.log_odds[v] = z
            loss += softplus(-z if self.labels[v] else z)
        return loss

    cdef double aim(self) noexcept nogil:
        """Work out Newton's step, and return half the log-determinant of the curvature."""
        cdef Py_ssize_t v, i, j
        cdef double p, scaled
        self.curvature[:, :] = 0
        for i in range(self.size):
            self.step[i], self.curvature[i, i] = -self.unknowns[i], 1
        for v in range(self.design.shape[0]):
            p = sigmoid(self.log_odds[v])
            for i in range(self.size):
                if self.design[v, i] != 0:
                    self.step[i] += (self.labels[v] - p) * self.design[v, i]
                    scaled = p * (1 - p) * self.design[v, i]
                    for j in range(i + 1):
                        self.curvature[i, j] += scaled * self.design[v, j]
        return solve(self.curvature, self.step)

    cdef double fit(self, int rounds) except? -1 nogil:
        """Return the log-evidence."""
        cdef Py_ssize_t group
        cdef double loss, before, length, volume
        cdef double *row
        cdef const double *prior
        self.regress()
        self.visit(False)
        loss, volume = self.move(0), self.aim()
        while rounds:
            with gil:
                PyErr_CheckSignals()
            before, length = loss, 1
            loss = self.move(length)
            while loss > before and length > 1e-9:
                length /= 2
                loss = self.move(-length)
            volume = self.aim()
            rounds = rounds - 1 if fabs(before - loss) > 1e-6 else 0
        for group in range(self.table.shape[0]):
            row, prior = &self.table[group, 0], &self.priors[group, 0]
            row[SLOPE] = prior[PRIOR_SLOPE] + prior[SLOPE_SPREAD] * self.unknowns[2 * group]
            row[OFFSET] = row[SLOPE] * prior[MIDPOINT]
            row[OFFSET] -= prior[MIDPOINT_SPREAD] * self.unknowns[2 * group + 1]
            row[SLOPE] /= self.typical[group]
            row[OFFSET] /= self.typical[group]
        return -loss - volume


cdef double solve(double[:, ::1] lower, double[::1] vector) noexcept nogil:
    """Solve in place by Cholesky's method, and return half the matrix's log-determinant.

    The matrix is the identity plus a positive one, so only rounding can put a pivot below 1.
    """
    cdef Py_ssize_t i, j, k, size = vector.shape[0]
    cdef double total, volume = 0
    for i in range(size):
        for j in range(i + 1):
            total = lower[i, j]
            for k in range(j):
                total -= lower[i, k] * lower[j, k]
            lower[i, j] = sqrt(max(total, 1.0)) if i == j else total / lower[j, j]
        for k in range(i):
            vector[i] -= lower[i, k] * vector[k]
        vector[i] /= lower[i, i]
        volume += log(lower[i, i])
    for i in range(size - 1, -1, -1):
        for k in range(i + 1, size):
            vector[i] -= lower[k, i] * vector[k]
        vector[i] /= lower[i, i]
    return volume


def learn(graph, priors, groups, int rounds):
    """Return the table of parameters, the log-evidence and the subjects' log-odds."""
    cdef Learner learner = Learner(graph, priors, groups)
    cdef double log_evidence
    with nogil:
        log_evidence = learner.fit(rounds)
    return np.asarray(learner.table)[groups], log_evidence, np.asarray(learner.log_odds)
