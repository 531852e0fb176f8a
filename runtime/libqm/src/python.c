/* Starting Python once, or joining the host's. It is never shut down: numpy cannot start twice. */
#include "internal.h"

#include <dlfcn.h>
#include <signal.h>

struct python py;

static pthread_mutex_t start_lock = PTHREAD_MUTEX_INITIALIZER;
static _Atomic enum { NOT_STARTED, RUNNING, FAILED, SHUT_DOWN } state;
static bool is_ours;
static const char *start_failure;
static const struct bridge *_Atomic bridge;

bool python_is_running(void) { return state == RUNNING && py.Py_IsInitialized(); }

void reset_start_lock(void) { start_lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER; }

static void note_shutdown(void) { state = SHUT_DOWN; }

/* Fills `py` from the Python that is in the process, or else from the installation's. */
static qm_status bind_functions(void) {
    void *library = RTLD_DEFAULT;
    if (!dlsym(library, "Py_GetVersion")) {
        /* Extension modules look for Python's symbols in the global scope. */
        library = dlopen(LIBPYTHON, RTLD_NOW | RTLD_GLOBAL | RTLD_NOLOAD);
        const struct layout *layout;
        qm_status status = find_layout(!library, &layout);
        if (status != QM_OK) return status;
        load_spares(layout);
        if (!library && !(library = dlopen(layout->libpython, RTLD_NOW | RTLD_GLOBAL)))
            return fail(QM_ERR_RUNTIME, "cannot load Python: %s; install qmkit again", dlerror());
    }
    const char *(*get_version)(void) = dlsym(library, "Py_GetVersion");
    const char *version = get_version ? get_version() : "?";
    if (strncmp(version, PYTHON_VERSION ".", sizeof PYTHON_VERSION))
        return fail(QM_ERR_RUNTIME, "this process has Python %.*s, and libqm was built for "
                    PYTHON_VERSION "; install qmkit with the host's Python",
                    (int)strcspn(version, " "), version);
#define BIND(name)                          \
    if (!(py.name = dlsym(library, #name))) \
        return fail(QM_ERR_RUNTIME, "this process's Python does not export " #name);
    PYTHON_FUNCTIONS(BIND)
    return QM_OK;
}

/* An isolated configuration leaves the locale, C's streams and signals alone, and ignores the
 * PYTHON variables, which are meant for other programs. */
static PyStatus initialize(const struct layout *layout) {
    PyPreConfig early;
    py.PyPreConfig_InitIsolatedConfig(&early);
    early.utf8_mode = 1;
    PyStatus status = py.Py_PreInitialize(&early);
    if (py.PyStatus_Exception(status)) return status;

    PyConfig config;
    py.PyConfig_InitIsolatedConfig(&config);
    status = py.PyConfig_SetBytesString(&config, &config.executable, layout->python);
    if (layout->home[0]) {
        config.site_import = config.write_bytecode = 0;
        if (!py.PyStatus_Exception(status))
            status = py.PyConfig_SetBytesString(&config, &config.home, layout->home);
        if (!py.PyStatus_Exception(status))
            status = py.PyConfig_SetBytesString(&config, &config.platlibdir, "lib");
    } else { /* Packages come from where qm-score finds them, also after pip install --user. */
        config.isolated = 0;
        config.user_site_directory = 1;
    }
    if (!py.PyStatus_Exception(status)) status = py.Py_InitializeFromConfig(&config);
    py.PyConfig_Clear(&config);
    return status;
}

/* Whatever the configuration, the first import of this module takes SIGINT if nobody has. */
static void give_back_sigint(void) {
    struct sigaction before;
    sigaction(SIGINT, NULL, &before);
    py.Py_DecRef(py.PyImport_ImportModule("_signal"));
    if (before.sa_handler == SIG_DFL) sigaction(SIGINT, &before, NULL);
}

/* This never waits for the GIL, which a thread that waits for start_lock may hold. */
static qm_status start(void) {
    qm_status status = bind_functions();
    if (status != QM_OK) return status;
    is_ours = !py.Py_IsInitialized();
    const struct layout *layout;
    if ((status = find_layout(is_ours, &layout)) != QM_OK) return status;
    if (is_ours) {
        PyStatus outcome = initialize(layout);
        if (py.PyStatus_Exception(outcome)) {
            start_failure = outcome.err_msg ? outcome.err_msg : "it asked to exit";
            state = FAILED;
            return QM_OK;
        }
        give_back_sigint();
        py.PyEval_SaveThread();
    }
    state = RUNNING;
    return QM_OK;
}

/* Runs start.py, which returns the bridge in a capsule, or the reason why not in bytes. */
static qm_status import_bridge(void) {
    const struct layout *layout;
    find_layout(false, &layout);
    qm_status status = QM_OK;
    PyGILState_STATE gil = py.PyGILState_Ensure();
    PyObject *names = py.PyDict_New(), *ran = NULL, *result = NULL;
    FILE *file = names ? fopen(layout->start, "re") : NULL;
    if (file) ran = py.PyRun_FileExFlags(file, "start.py", Py_file_input, names, names, 1, NULL);
    PyObject *function = ran ? py.PyDict_GetItemString(names, "start") : NULL;
    if (function) result = py.PyObject_CallFunction(function, "yi", layout->start, is_ours);
    const struct bridge *table = result ? py.PyCapsule_GetPointer(result, BRIDGE_NAME) : NULL;
    if (table) {
        if (!bridge) py.Py_AtExit(note_shutdown);
        bridge = table;
    } else {
        const char *reason = result ? py.PyBytes_AsString(result) : "start.py is damaged";
        status = fail(QM_ERR_RUNTIME, "cannot import qmkit: %s; install it again",
                      reason ? reason : "this Python has another version than " QM_VERSION);
        py.PyErr_Clear();
    }
    py.Py_DecRef(result);
    py.Py_DecRef(ran);
    py.Py_DecRef(names);
    py.PyGILState_Release(gil);
    return status;
}

qm_status open_bridge(const struct bridge **out) {
    qm_status status = QM_OK;
    if (state == NOT_STARTED) {
        pthread_mutex_lock(&start_lock);
        if (state == NOT_STARTED) status = start();
        pthread_mutex_unlock(&start_lock);
        if (status != QM_OK) return status;
    }
    if (state == FAILED)
        return fail(QM_ERR_RUNTIME, "cannot start Python: %s; install qmkit again", start_failure);
    if (!python_is_running())
        return fail(QM_ERR_RUNTIME, "the host has shut Python down, and libqm cannot start again; "
                                    "call Py_Finalize last");
    if (!bridge) status = import_bridge();
    *out = bridge;
    return status;
}
