/* A host with a Python of its own: embedder MODEL. */
#include <Python.h>
#undef _GNU_SOURCE

#include "check.h"

int main(int argc, char **argv) {
    CHECK(argc == 2);
    folder = argv[1];
    Py_Initialize();
    qm_model *model = load(2), *other; /* This thread holds the GIL. */
    score_as_before(model);
    CHECK(!PyRun_SimpleString("print('the host still prints')"));
    PyThreadState *saved = PyEval_SaveThread();
    pthread_t thread = spawn(keep_scoring, model);
    wait_for_rounds(2);
    stop = 1;
    pthread_join(thread, NULL);
    PyEval_RestoreThread(saved);

    float scores[COUNT];
    Py_Finalize();
    REFUSED(qm_score(model, A, B, COUNT, scores), QM_ERR_RUNTIME, "shut Python down");
    Py_Initialize();
    REFUSED(qm_model_load(folder, NULL, &other), QM_ERR_RUNTIME, "shut Python down");
    qm_model_free(model);
    return 0;
}
