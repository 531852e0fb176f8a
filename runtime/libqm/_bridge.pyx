# cython: language_level=3, boundscheck=False, wraparound=False
"""Turns C's arguments into Python's, and Python's exceptions into statuses."""

from cpython.exc cimport PyErr_SetObject
from cpython.pycapsule cimport PyCapsule_New
from cpython.ref cimport Py_DECREF, Py_INCREF
from libc.stdint cimport int32_t
from libc.string cimport memcpy, strcpy

import os

from qmkit.errors import InputError, ModelError, QmError
from qmkit.files.rows import MAX_CELL
from qmkit.libqm.handle import Handle

ctypedef const char *text

cdef extern from "Python.h":
    int Py_AddPendingCall(int (*)(void *) except -1, void *)

cdef extern from "<string.h>":
    size_t strnlen(text, size_t)

cdef extern from "bridge.h":
    const char *BRIDGE_NAME
    enum: ERROR_SIZE
    ctypedef enum qm_status:
        QM_OK, QM_ERR_ARGUMENT, QM_ERR_MODEL, QM_ERR_MEMORY, QM_ERR_RUNTIME
    ctypedef struct qm_options:
        int32_t threads, skip_evidence, mapped, neighbours, top_m, top_k, rounds, sweeps, seed
        text device, evidence
    ctypedef struct qm_info:
        float threshold, gml_threshold
        int32_t max_length, threads
        text name, kind, precision, device
    struct bridge:
        qm_status (*load)(text, const qm_options *, void **, qm_info *, char *) noexcept nogil
        qm_status (*score)(
            void *, int, const text *, const text *, size_t, float *, char *
        ) noexcept nogil
        void (*release)(void *) noexcept nogil

cdef size_t MAX_BYTES = 4 * MAX_CELL


cdef int raise_in_host(void *pending) except -1:
    error = <object>pending
    Py_DECREF(error)
    PyErr_SetObject(type(error), error)
    return -1


cdef qm_status report(error, char *out) noexcept:
    """Write an exception's message, and return its status."""
    cdef qm_status status = QM_ERR_RUNTIME
    if isinstance(error, MemoryError):
        strcpy(out, "out of memory")
        return QM_ERR_MEMORY
    if isinstance(error, InputError):
        status = QM_ERR_MODEL if isinstance(error, ModelError) else QM_ERR_ARGUMENT
    message = str(error) if isinstance(error, QmError) else f"{type(error).__name__}: {error}"
    # It is cut between characters.
    cut = message.encode(errors="replace")[:ERROR_SIZE - 1].decode(errors="ignore").encode()
    strcpy(out, cut)
    if not isinstance(error, Exception):  # From a Python host's signal handler, as on Ctrl-C.
        Py_INCREF(error)
        Py_AddPendingCall(raise_in_host, <void *>error)
    return status


cdef str question(str side, size_t position, text start):
    if start == NULL:
        raise InputError(f'{side}[{position}] is NULL; pass "" for a missing question')
    cdef size_t size = strnlen(start, MAX_BYTES + 1)
    if size > MAX_BYTES:
        raise InputError(f"{side}[{position}] is over the limit of {MAX_CELL:,} characters")
    try:
        return start[:size].decode("utf-8")
    except UnicodeDecodeError as error:
        raise InputError(
            f"{side}[{position}] is not UTF-8 at byte {error.start}; convert it, as with iconv"
        ) from None


cdef class Pairs:
    """The caller's arrays, decoded as they are read."""

    cdef const text *a
    cdef const text *b
    cdef size_t count, position

    def __iter__(self):
        return self

    def __next__(self):
        cdef size_t i = self.position
        if i == self.count:
            raise StopIteration
        self.position += 1
        return question("a", i, self.a[i]), question("b", i, self.b[i])


cdef qm_status load(
    text folder, const qm_options *options, void **out, qm_info *info, char *error
) noexcept with gil:
    try:
        handle = Handle(
            os.fsdecode(folder),
            device=os.fsdecode(options.device) if options.device else "auto",
            threads=options.threads,
            mapped=options.mapped != 0,
            evidence=os.fsdecode(options.evidence) if options.evidence else None,
            skip_evidence=options.skip_evidence != 0,
            gml={
                "neighbours": options.neighbours,
                "top_m": options.top_m,
                "top_k": options.top_k,
                "rounds": options.rounds,
                "sweeps": options.sweeps,
                "seed": options.seed,
            },
        )
        info.threshold, info.gml_threshold = handle.thresholds
        info.max_length, info.threads = handle.sizes
        name, kind, precision, device = handle.words  # The handle keeps these alive.
        info.name, info.kind, info.precision, info.device = name, kind, precision, device
    except BaseException as failure:
        return report(failure, error)
    Py_INCREF(handle)
    out[0] = <void *>handle
    return QM_OK


cdef qm_status score(
    void *handle, int gml, const text *a, const text *b, size_t count, float *out, char *error
) noexcept with gil:
    cdef const float[::1] scores
    cdef Pairs pairs
    try:
        pairs = Pairs()
        pairs.a, pairs.b, pairs.count = a, b, count
        scores = (<object>handle).score(pairs, gml != 0)
    except BaseException as failure:
        return report(failure, error)
    if count:
        memcpy(out, &scores[0], count * sizeof(float))
    return QM_OK


cdef void release(void *handle) noexcept with gil:
    Py_DECREF(<object>handle)


cdef bridge table = bridge(load, score, release)
capsule = PyCapsule_New(&table, BRIDGE_NAME, NULL)
