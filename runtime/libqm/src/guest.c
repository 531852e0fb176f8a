/* Living in the host's threads: through forks, cancellations, floating-point modes and exit. */
#include "internal.h"

/* Calls share the gate, and a fork or exit closes it. A thread that was inside would leave its
 * locks held in the child for ever, or run on while the libraries under it are torn down. */
#define OPEN_GATE PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP
#define WAIT_SECONDS 5

unsigned generation;

static pthread_rwlock_t gate = OPEN_GATE;
static bool forked_in_mid_call;
static _Atomic bool exiting;
static _Thread_local bool inside;
static _Thread_local enum { BY_PYTHON, TIMED_OUT, WITH_GATE, WITH_GATE_AND_GIL } forking;
static _Thread_local PyGILState_STATE gil;

static bool close_gate(void) {
    struct timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_sec += WAIT_SECONDS;
    return !pthread_rwlock_timedwrlock(&gate, &deadline);
}

static void before_fork(void) {
    if (!forked_in_mid_call && python_is_running() && py.PyGILState_Check()) {
        forking = BY_PYTHON; /* os.fork does the rest, and no call could finish without the GIL. */
    } else if (forked_in_mid_call || !close_gate()) {
        forking = TIMED_OUT;
    } else if (python_is_running()) {
        gil = py.PyGILState_Ensure();
        py.PyOS_BeforeFork();
        forking = WITH_GATE_AND_GIL;
    } else {
        forking = WITH_GATE;
    }
}

static void in_parent(void) {
    if (forking == WITH_GATE_AND_GIL) {
        py.PyOS_AfterFork_Parent();
        py.PyGILState_Release(gil);
    }
    if (forking >= WITH_GATE) pthread_rwlock_unlock(&gate);
}

static void in_child(void) {
    generation++;
    gate = (pthread_rwlock_t)OPEN_GATE;
    reset_start_lock();
    forked_in_mid_call = forking == TIMED_OUT;
    if (forking == WITH_GATE_AND_GIL) {
        py.PyOS_AfterFork_Child();
        /* This is now the only thread state, and Python aborts if it has to make a first anew. */
        py.PyEval_SaveThread();
    }
}

static void watch_forks(void) { pthread_atfork(before_fork, in_parent, in_child); }

static void before_exit(void) {
    if (exiting) return;
    exiting = true;
    if (inside) pthread_rwlock_unlock(&gate); /* A signal handler has cut its call short. */
    if (!forked_in_mid_call && python_is_running() && !py.PyGILState_Check() && close_gate())
        pthread_rwlock_unlock(&gate); /* Later calls are refused, so the host can join threads. */
}

void watch_exit(void) { atexit(before_exit); }

qm_status enter(struct call *call) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_forks);
    if (forked_in_mid_call)
        return fail(QM_ERR_FORK, "this process was forked during a long libqm call; fork between "
                                 "calls, or before the first");
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &call->cancel_state);
    /* Another rounding mode would change scores, and a trap on NaN would kill the host. */
    fegetenv(&call->floats);
    fesetenv(FE_DFL_ENV);
    pthread_rwlock_rdlock(&gate);
    inside = true;
    qm_status status = exiting ? fail(QM_ERR_RUNTIME, "the process is exiting")
                               : open_bridge(&call->bridge);
    if (status != QM_OK) leave(call);
    return status;
}

void leave(const struct call *call) {
    inside = false;
    pthread_rwlock_unlock(&gate);
    fesetenv(&call->floats);
    pthread_setcancelstate(call->cancel_state, NULL);
}
