# Keeping the best few of a changing set, without sorting it again at each step.

cimport cython
from libc.stdint cimport int32_t

import numpy as np


@cython.final
cdef class Heap:
    """A binary heap that knows where each variable is. Ties go to the lower variable."""

    cdef double[::1] keys
    cdef int32_t[::1] items, places
    cdef Py_ssize_t size
    cdef bint worst_on_top

    def __init__(self, double[::1] keys, bint worst_on_top):
        self.keys, self.worst_on_top = keys, worst_on_top
        self.items = np.empty(keys.shape[0], np.int32)
        self.places = np.zeros(keys.shape[0], np.int32)  # Counted from 1; 0 is outside.

    cdef inline bint above(self, int32_t a, int32_t b) noexcept nogil:
        cdef bint better = self.keys[a] > self.keys[b] or (self.keys[a] == self.keys[b] and a < b)
        return better != self.worst_on_top

    cdef inline void put(self, int32_t v, Py_ssize_t at) noexcept nogil:
        self.items[at] = v
        self.places[v] = at + 1

    cdef void sift(self, int32_t v, Py_ssize_t at) noexcept nogil:
        cdef Py_ssize_t child
        while at and self.above(v, self.items[(at - 1) // 2]):
            self.put(self.items[(at - 1) // 2], at)
            at = (at - 1) // 2
        while 2 * at + 1 < self.size:
            child = 2 * at + 1
            if child + 1 < self.size and self.above(self.items[child + 1], self.items[child]):
                child += 1
            if not self.above(self.items[child], v):
                break
            self.put(self.items[child], at)
            at = child
        self.put(v, at)

    cdef void push(self, int32_t v) noexcept nogil:
        self.size += 1
        self.sift(v, self.size - 1)

    cdef void refresh(self, int32_t v) noexcept nogil:
        if self.places[v]:
            self.sift(v, self.places[v] - 1)

    cdef void discard(self, int32_t v) noexcept nogil:
        cdef Py_ssize_t at = self.places[v] - 1
        if at >= 0:
            self.places[v] = 0
            self.size -= 1
            if at < self.size:
                self.sift(self.items[self.size], at)


@cython.final
cdef class Ranking:
    """After `settle`, `best` holds the members with the highest keys.

    Those are in turn the members of `following`, if there is one.
    """

    cdef double[::1] keys
    cdef Heap best, rest
    cdef Py_ssize_t room
    cdef Ranking following

    def __init__(self, Py_ssize_t variables, Py_ssize_t room, Ranking following):
        self.keys = np.zeros(variables)
        self.best, self.rest = Heap(self.keys, True), Heap(self.keys, False)
        self.room, self.following = room, following

    cdef void rate(self, int32_t v, double key) noexcept nogil:
        self.keys[v] = key
        self.best.refresh(v)
        self.rest.refresh(v)

    cdef void discard(self, int32_t v) noexcept nogil:
        self.best.discard(v)
        self.rest.discard(v)
        if self.following is not None:
            self.following.discard(v)

    cdef void settle(self) noexcept nogil:
        cdef int32_t rising, falling
        while self.rest.size:
            rising = self.rest.items[0]
            if self.best.size == self.room:
                falling = self.best.items[0]
                if not self.rest.above(rising, falling):
                    break
                self.discard(falling)
                self.rest.push(falling)
            self.rest.discard(rising)
            self.best.push(rising)
            if self.following is not None:
                self.following.rest.push(rising)
        if self.following is not None:
            self.following.settle()
