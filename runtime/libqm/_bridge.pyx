# cython: language_level=3, boundscheck=False, wraparound=False
"""Turns C's arguments into Python's, and Python's exceptions into statuses."""

from cpython.exc cimport PyErr_SetObject
from cpython.pycapsule cimport PyCapsule_New
from cpython.ref cimport Py_DECREF, Py_INCREF
from libc.math cimport NAN
from libc.stdint cimport int32_t, int64_t
from libc.stdlib cimport malloc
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
    ctypedef struct qm_index_options:
        text columns
        double threshold, false_answers
    ctypedef struct qm_hit:
        int64_t row
        float score
        int32_t match
        text question, answer, id, entry
    struct bridge:
        qm_status (*load)(text, const qm_options *, void **, qm_info *, char *) noexcept nogil
        qm_status (*score)(
            void *, int, const text *, const text *, size_t, float *, char *
        ) noexcept nogil
        qm_status (*load_index)(
            void *, void *, text, const qm_index_options *, void **, char *
        ) noexcept nogil
        qm_status (*reload_index)(void *, text, char *) noexcept nogil
        qm_status (*search)(
            void *, const text *, size_t, size_t, const text *, size_t, qm_hit **, char *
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


cdef str decoded(str side, size_t position, text start, str remedy='"" for a missing question'):
    if start == NULL:
        raise InputError(f"{side}[{position}] is NULL; pass {remedy}")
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
        return decoded("a", i, self.a[i]), decoded("b", i, self.b[i])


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


cdef qm_status load_index(
    void *model, void *retriever, text path, const qm_index_options *options, void **out,
    char *error
) noexcept with gil:
    try:
        handle = (<object>model).open_index(
            os.fsdecode(path),
            <object>retriever if retriever else None,
            columns=options.columns.decode(errors="replace") if options.columns else None,
            threshold=options.threshold or None,
            false_answers=options.false_answers or None,
        )
    except BaseException as failure:
        return report(failure, error)
    Py_INCREF(handle)
    out[0] = <void *>handle
    return QM_OK


cdef qm_status reload_index(void *handle, text path, char *error) noexcept with gil:
    try:
        (<object>handle).reload(os.fsdecode(path))
    except BaseException as failure:
        return report(failure, error)
    return QM_OK


cdef qm_hit *pack(list found, size_t top_k) except NULL:
    """Return one block that holds top_k hits for each query, and then their strings.

    Each hit's strings follow a byte for its ``suggest``, where bridge.h's SUGGEST looks for it.
    """
    cdef size_t i, j, count = len(found) * top_k, size = 2
    cdef list own
    cdef bytes string
    cdef text[4] strings
    for own in found:
        for hit in own:
            size += 1
            for string in hit[4:]:
                size += len(string) + 1
    cdef qm_hit *hits = <qm_hit *>malloc(count * sizeof(qm_hit) + size)
    if hits == NULL:
        raise MemoryError
    cdef char *room = <char *>(hits + count)
    room[0] = room[1] = 0
    room += 1
    for i in range(count):
        hits[i] = qm_hit(-1, NAN, 0, room, room, room, room)
    room += 1
    for i, own in enumerate(found):
        for j, hit in enumerate(own):
            room[0] = hit[3]
            room += 1
            for size, string in enumerate(hit[4:]):
                strings[size] = <text>memcpy(room, <text>string, len(string) + 1)
                room += len(string) + 1
            hits[i * top_k + j] = qm_hit(
                hit[0], hit[1], hit[2], strings[0], strings[1], strings[2], strings[3]
            )
    return hits


cdef qm_status search(
    void *handle, const text *queries, size_t count, size_t top_k, const text *where,
    size_t where_count, qm_hit **out, char *error
) noexcept with gil:
    cdef size_t i
    try:
        asked = [decoded("queries", i, queries[i]) for i in range(count)]
        conditions = [decoded("where", i, where[i], "COLUMN=VALUE") for i in range(where_count)]
        out[0] = pack((<object>handle).search(asked, top_k, conditions), top_k)
    except BaseException as failure:
        return report(failure, error)
    return QM_OK


cdef void release(void *handle) noexcept with gil:
    Py_DECREF(<object>handle)


cdef bridge table = bridge(load, score, load_index, reload_index, search, release)
capsule = PyCapsule_New(&table, BRIDGE_NAME, NULL)
