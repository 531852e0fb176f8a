# cython: language_level=3, boundscheck=False, wraparound=False, cdivision=True
"""The inner loops of search. keywords.py and catalogue.py allocate, and vouch for the indices."""

from libc.math cimport sqrt
from libc.stdint cimport int32_t, int64_t, uint32_t

cdef enum:
    SLOTS = 4096
    BUDGET = 2048  # Postings to read for one query. Common terms say little, and cost the most.
    LANES = 16


cdef class Postings:
    """An inverted index. Row i of any (starts, terms) is terms[starts[i] : starts[i + 1]]."""

    cdef const uint32_t[::1] vocabulary
    cdef const float[::1] weights, lengths
    cdef const int64_t[::1] first_holder, starts
    cdef const int32_t[::1] holders
    cdef const uint32_t[::1] terms

    def __init__(self, vocabulary, weights, first_holder, holders, starts, terms, lengths):
        """Take sorted terms, and their weights followed by that of an unknown term."""
        self.vocabulary, self.weights = vocabulary, weights
        self.first_holder, self.holders = first_holder, holders
        self.starts, self.terms, self.lengths = starts, terms, lengths

    cdef inline Py_ssize_t look_up(self, uint32_t term) noexcept nogil:
        cdef Py_ssize_t size = self.vocabulary.shape[0], low = 0, high = size, middle
        while low < high:
            middle = (low + high) >> 1
            if self.vocabulary[middle] < term:
                low = middle + 1
            else:
                high = middle
        return low if low < size and self.vocabulary[low] == term else size

    def best(
        self, const int64_t[::1] starts, const uint32_t[::1] terms, const int64_t[::1] which,
        int64_t[::1] scratch, int64_t[:, ::1] out,
    ):
        """Fill out, which is all -1, with the holders that share most of each query's rare terms.

        scratch has room for the terms of any one query.
        """
        cdef int32_t[SLOTS] owners
        cdef float[SLOTS] sums
        cdef int32_t[BUDGET] used
        cdef float[BUDGET] kept
        cdef Py_ssize_t row, i, j, known, left, count, slot, term, end
        cdef Py_ssize_t last = min(out.shape[1], <Py_ssize_t>BUDGET) - 1
        cdef float value
        with nogil:
            for slot in range(SLOTS):
                owners[slot] = -1
            for row in range(which.shape[0]):
                known = 0
                for i in range(starts[which[row]], starts[which[row] + 1]):
                    term = self.look_up(terms[i])
                    if term < self.vocabulary.shape[0]:  # Keep them sorted, the rarest first.
                        j = known
                        while j and self.weights[scratch[j - 1]] < self.weights[term]:
                            scratch[j] = scratch[j - 1]
                            j -= 1
                        scratch[j] = term
                        known += 1
                left, count = BUDGET, 0
                for i in range(known):
                    term = scratch[i]
                    end = self.first_holder[term + 1]
                    left -= end - self.first_holder[term]
                    if left < 0:
                        break
                    for j in range(self.first_holder[term], end):
                        slot = (<uint32_t>self.holders[j] * <uint32_t>2654435761U) >> 20
                        while owners[slot] >= 0 and owners[slot] != self.holders[j]:
                            slot = (slot + 1) & (SLOTS - 1)
                        if owners[slot] < 0:
                            owners[slot], sums[slot], used[count] = self.holders[j], 0, slot
                            count += 1
                        sums[slot] += self.weights[term]
                for i in range(count):
                    slot = used[i]
                    value = sums[slot] / self.lengths[owners[slot]]
                    if i <= last or value > kept[last]:
                        j = min(i, last)
                        while j and kept[j - 1] < value:
                            kept[j], out[row, j] = kept[j - 1], out[row, j - 1]
                            j -= 1
                        kept[j], out[row, j] = value, owners[slot]
                    owners[slot] = -1

    def weigh(
        self, const int64_t[::1] starts, const uint32_t[::1] terms, int32_t[::1] numbers,
        float[::1] values,
    ):
        """Fill in each term's number, and its value in a unit vector, or 0 if it is unknown."""
        cdef Py_ssize_t row, i
        cdef double total
        with nogil:
            for row in range(starts.shape[0] - 1):
                total = 0
                for i in range(starts[row], starts[row + 1]):
                    numbers[i] = self.look_up(terms[i])
                    total += self.weights[numbers[i]]
                for i in range(starts[row], starts[row + 1]):
                    values[i] = 0
                    if numbers[i] < self.vocabulary.shape[0]:
                        values[i] = sqrt(self.weights[numbers[i]] / total)

    def overlaps(
        self, const int64_t[::1] starts, const uint32_t[::1] terms, const int64_t[::1] which,
        const int64_t[:, ::1] positions, int64_t[::1] scratch, float[:, ::1] out,
    ):
        """Fill out with the cosines of the term weights, but where a position is -1."""
        cdef Py_ssize_t row, column, first, size, i, j, at
        cdef double length, shared
        with nogil:
            for row in range(which.shape[0]):
                first = starts[which[row]]
                size, length = starts[which[row] + 1] - first, 0
                for i in range(size):
                    scratch[i] = self.look_up(terms[first + i])
                    length += self.weights[scratch[i]]
                for column in range(positions.shape[1]):
                    at = positions[row, column]
                    if at < 0:
                        continue
                    i, j, shared = 0, self.starts[at], 0
                    while i < size and j < self.starts[at + 1]:
                        if terms[first + i] < self.terms[j]:
                            i += 1
                        elif terms[first + i] > self.terms[j]:
                            j += 1
                        else:
                            shared += self.weights[scratch[i]]
                            i, j = i + 1, j + 1
                    if shared:
                        out[row, column] = shared / (sqrt(length) * self.lengths[at])


def cosines(
    const float[:, ::1] queries, const int64_t[::1] which, const float[:, ::1] vectors,
    const int64_t[:, ::1] positions, float[:, ::1] out,
):
    """Fill out[i, j] with queries[which[i]] @ vectors[positions[i, j]], but where that is -1.

    The sums run in one order, so a result does not depend on its batch.
    """
    cdef Py_ssize_t row, column, block, lane, width = vectors.shape[1]
    cdef const float *a
    cdef const float *b
    cdef float[LANES] sums
    cdef float total
    with nogil:
        for row in range(which.shape[0]):
            a = &queries[which[row], 0]
            for column in range(positions.shape[1]):
                if positions[row, column] < 0:
                    continue
                b, total = &vectors[positions[row, column], 0], 0
                for lane in range(LANES):
                    sums[lane] = 0
                for block in range(width // LANES):
                    for lane in range(LANES):
                        sums[lane] += a[block * LANES + lane] * b[block * LANES + lane]
                for lane in range(LANES):
                    total += sums[lane]
                for lane in range(width - width % LANES, width):
                    total += a[lane] * b[lane]
                out[row, column] = total
