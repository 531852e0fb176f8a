# A factor's weight, w = θ·τ·(x − α), and its confidence θ.

import numpy as np

from libc.math cimport M_PI, atan, cos, erf, exp, fabs, isnan, log1p, sin, sqrt

cdef enum:  # The columns of the table of parameters.
    SLOPE, OFFSET, COUNT, MEAN, SQUARES, DEVIATION, COLUMNS

cdef double LABEL_CODE = 10, ERROR_BOUND = 2


cdef inline double sigmoid(double x) noexcept nogil:
    return 1 / (1 + exp(-x))


cdef inline double softplus(double x) noexcept nogil:
    return max(x, 0.0) + log1p(exp(-fabs(x)))


cdef double student_within(double t, double freedom) noexcept nogil:
    """Return the probability that Student's t is between -t and t."""
    cdef double angle, term, total = 0
    cdef int power
    if freedom > 100:  # A normal deviate then serves, to within 1e-5.
        return erf(t * (1 - 1 / (4 * freedom)) / sqrt(2 + t * t / freedom))
    angle, power = atan(t / sqrt(freedom)), <int>freedom % 2
    term = cos(angle) if power else 1
    while power < freedom:
        total += term
        power += 2
        term *= cos(angle) ** 2 * (power - 1) / power
    total *= sin(angle)
    return (angle + total) * 2 / M_PI if power % 2 else total


cdef double confidence(const double *row, double x) noexcept nogil:
    """Return θ = (1 + c) / 2, where c is the chance that the regression errs by under 2 at x."""
    cdef double leverage, error
    if row[COUNT] < 3:
        return 0.5
    leverage = (x - row[MEAN]) ** 2 / row[SQUARES] if row[SQUARES] > 0 else 0
    error = row[DEVIATION] * sqrt(1 + 1 / row[COUNT] + leverage)
    return (1 + student_within(ERROR_BOUND / max(error, 1e-9), row[COUNT] - 2)) / 2


cdef inline double weight_of(const double *row, double x, double theta) noexcept nogil:
    return theta * (row[SLOPE] * x - row[OFFSET])


def unary_log_odds(const double[:, ::1] features, const double[:, ::1] table):
    """Return the sum of each row's weights."""
    cdef double[::1] sums = np.zeros(features.shape[0])
    cdef Py_ssize_t v, f
    cdef double x
    with nogil:
        for v in range(features.shape[0]):
            for f in range(features.shape[1]):
                x = features[v, f]
                if not isnan(x):
                    sums[v] += weight_of(&table[f, 0], x, confidence(&table[f, 0], x))
    return sums.base
