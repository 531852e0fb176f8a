# A variable's probability on its subgraph: itself, the unlabelled variables that share a factor
# with it, and all the factors among those and the labelled ones.

cimport cython
from libc.math cimport INFINITY, exp, fabs, log
from libc.stdint cimport int8_t, int32_t, uint64_t

import numpy as np

cdef enum:
    MOST_ENUMERATED = 24


cdef inline double uniform(uint64_t *state) noexcept nogil:
    """Return SplitMix64's next number, scaled to below 1."""
    state[0] += 0x9E3779B97F4A7C15ULL
    cdef uint64_t z = (state[0] ^ (state[0] >> 30)) * 0xBF58476D1CE4E5B9ULL
    z = (z ^ (z >> 27)) * 0x94D049BB133111EBULL
    return ((z ^ (z >> 31)) >> 11) / 9007199254740992.0


@cython.final
cdef class Subgraph:
    """Room for one subgraph at a time. Member 0 is its centre."""

    cdef Factors factors
    cdef int8_t[::1] state
    """Each labelled variable's label, and each member's value for the moment."""
    cdef int8_t[::1] inside
    cdef int32_t[::1] members, starts, around
    cdef Py_ssize_t size, sweeps
    cdef uint64_t seed

    def __init__(self, Factors factors, Py_ssize_t sweeps, uint64_t seed):
        subjects = factors.log_odds.shape[0]
        self.factors, self.sweeps, self.seed = factors, sweeps, seed
        self.state = np.array(factors.labels)
        self.inside = np.zeros(subjects, np.int8)
        self.members, self.starts = np.zeros((2, subjects + 1), np.int32)
        self.around = np.empty(factors.around.shape[0], np.int32)

    cdef double infer(self, int32_t centre) except? -1 nogil:
        """Return the centre's log-odds, by whichever way takes fewer steps."""
        self.gather(centre)
        if self.size == 1:
            return self.factors.log_odds[centre]
        if self.size <= MOST_ENUMERATED and (1 << self.size) <= self.sweeps * self.size:
            return self.exactly()
        return self.by_sampling()

    cdef void gather(self, int32_t centre) noexcept nogil:
        cdef Py_ssize_t at, end, member, within, used = 0
        cdef int32_t v
        cdef Factor *factor
        self.members[0], self.inside[centre], self.size = centre, True, 1
        for at in range(self.factors.starts[centre], self.factors.starts[centre + 1]):
            for end in range(3):
                v = self.factors.items[self.factors.around[at]].ends[end]
                if self.factors.is_open(v) and not self.inside[v]:
                    self.members[self.size], self.inside[v] = v, True
                    self.size += 1
        for member in range(self.size):
            v = self.members[member]
            for at in range(self.factors.starts[v], self.factors.starts[v + 1]):
                factor, within = &self.factors.items[self.factors.around[at]], 0
                for end in range(3):
                    if self.factors.is_open(factor.ends[end]):
                        within += self.inside[factor.ends[end]]
                if 1 < factor.unlabelled == within:
                    self.around[used] = self.factors.around[at]
                    used += 1
            self.starts[member + 1] = used
        for member in range(self.size):
            self.inside[self.members[member]] = False

    cdef inline double conditional(self, Py_ssize_t member) noexcept nogil:
        """Return a member's log-odds, given the values of the others."""
        cdef int32_t v = self.members[member]
        cdef double total = self.factors.log_odds[v]
        cdef Py_ssize_t at
        for at in range(self.starts[member], self.starts[member + 1]):
            total += self.factors.pull(&self.factors.items[self.around[at]], v, &self.state[0])
        return total

    cdef double exactly(self) noexcept nogil:
        """Visit every state in Gray's order, in which one member changes at a time."""
        cdef double energy = 0
        cdef double peak[2]
        cdef double total[2]
        cdef Py_ssize_t member, step, side
        for member in range(self.size):
            self.state[self.members[member]] = 0
        peak[0], total[0], peak[1], total[1] = 0, 1, -INFINITY, 0
        for step in range(1, 1 << self.size):
            member = 0
            while not step >> member & 1:
                member += 1
            self.state[self.members[member]] ^= 1
            energy += (2 * self.state[self.members[member]] - 1) * self.conditional(member)
            side = self.state[self.members[0]]
            if energy > peak[side]:
                total[side] = total[side] * exp(peak[side] - energy) + 1
                peak[side] = energy
            else:
                total[side] += exp(energy - peak[side])
        return peak[1] - peak[0] + log(total[1] / total[0])

    cdef double by_sampling(self) except? -1 nogil:
        """Average the centre's conditional probability over Gibbs sweeps, bar the first fifth.

        The numbers depend on the seed and the centre alone, so a result holds until its subgraph
        changes.
        """
        cdef uint64_t numbers = self.seed << 32 | <uint64_t>self.members[0]
        cdef double odds, one = 1e-300, zero = 1e-300
        cdef Py_ssize_t member, sweep
        for member in range(self.size):
            self.state[self.members[member]] = self.factors.log_odds[self.members[member]] >= 0
        for sweep in range(self.sweeps):
            if sweep % 1024 == 1023:
                with gil:
                    PyErr_CheckSignals()
            for member in range(self.size):
                odds = self.conditional(member)
                self.state[self.members[member]] = uniform(&numbers) < sigmoid(odds)
                if member == 0 and sweep >= self.sweeps // 5:
                    one += sigmoid(odds)
                    zero += sigmoid(-odds)
        return log(one) - log(zero)

    cdef void share_out(self, int32_t centre, double log_odds) noexcept nogil:
        """Credit what the unlabelled members did to the centre's factors, by their weights."""
        cdef double total = 1e-300, rest = log_odds - self.factors.log_odds[centre]
        cdef Factor *factor
        cdef Py_ssize_t at
        self.gather(centre)
        for at in range(self.starts[1]):
            total += fabs(self.factors.items[self.around[at]].weight) + 1e-12
        for at in range(self.starts[1]):
            factor = &self.factors.items[self.around[at]]
            self.factors.shares[centre, factor.column] += (
                rest * (fabs(factor.weight) + 1e-12) / total
            )
