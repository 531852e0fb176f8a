/* What the library's own files share. */
#ifndef QM_INTERNAL_H
#define QM_INTERNAL_H

/* Python.h gives only types. The library is not linked to Python, and finds it when it runs. */
#include <Python.h>

#include <fenv.h>
#include <stdbool.h>

#include "bridge.h"

#define PYTHON_VERSION Py_STRINGIFY(PY_MAJOR_VERSION) "." Py_STRINGIFY(PY_MINOR_VERSION)
#define PYTHON "python" PYTHON_VERSION
#define LIBPYTHON "lib" PYTHON ".so.1.0"

/* api.c */

/* Sets this thread's message, and returns the status. */
qm_status fail(qm_status status, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* layout.c */

typedef char path[PATH_MAX];

struct layout {
    path start;     /* start.py */
    path python;    /* The interpreter whose environment holds qmkit */
    path libpython; /* That interpreter's shared library; "" if it has none */
    path home;      /* The Python of a deployable folder; otherwise "" */
};

/* Finds where the library is installed, and whether it could start Python from there. */
qm_status find_layout(bool needs_libpython, const struct layout **out);

/* Loads those of a deployable folder's system libraries that this machine lacks. */
void load_spares(const struct layout *layout);

/* python.c */

#define PYTHON_FUNCTIONS(X) \
    X(PyBytes_AsString) X(PyCapsule_GetPointer) X(PyConfig_Clear) X(PyConfig_InitIsolatedConfig) \
    X(PyConfig_SetBytesString) X(PyDict_GetItemString) X(PyDict_New) X(PyErr_Clear) \
    X(PyEval_SaveThread) X(PyGILState_Check) X(PyGILState_Ensure) X(PyGILState_Release) \
    X(PyImport_ImportModule) X(PyOS_AfterFork_Child) X(PyOS_AfterFork_Parent) X(PyOS_BeforeFork) \
    X(PyObject_CallFunction) X(PyPreConfig_InitIsolatedConfig) X(PyRun_FileExFlags) \
    X(PyStatus_Exception) X(Py_AtExit) X(Py_DecRef) X(Py_InitializeFromConfig) \
    X(Py_IsInitialized) X(Py_PreInitialize)

#define DECLARE(name) __typeof__(name) *name;
extern struct python {
    PYTHON_FUNCTIONS(DECLARE)
} py;

/* Returns whether Python has been started or joined, and has not been shut down. */
bool python_is_running(void);

/* Starts Python, or joins the host's, unless that is done. */
qm_status open_bridge(const struct bridge **out);

/* In a child, drops a lock that a thread of the parent may have held. */
void reset_start_lock(void);

/* guest.c */

/* What a call puts back on its way out. */
struct call {
    const struct bridge *bridge;
    int cancel_state;
    fenv_t floats;
};

/* Counts the forks between this process and the one that first used the library. */
extern unsigned generation;

/* Brackets every use of the bridge. After a failure, do not call leave. */
qm_status enter(struct call *call);
void leave(const struct call *call);

/* Makes exit wait for running calls, ahead of the destructors of all that is loaded so far. */
void watch_exit(void);

#endif
