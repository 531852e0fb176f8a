/* The functions of qm.h: they check pointers and handles, and leave the rest to the bridge. */
#include "internal.h"

struct qm_model {
    void *handle;
    unsigned generation;
    qm_info info;
};

static _Thread_local char message[ERROR_SIZE];

qm_status fail(qm_status status, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    return status;
}

static qm_status check_model(const qm_model *model) {
    message[0] = '\0';
    if (!model) return fail(QM_ERR_ARGUMENT, "model is NULL; get one from qm_model_load");
    if (model->generation != generation)
        return fail(QM_ERR_FORK, "this model was loaded before a fork; load it in each worker");
    return QM_OK;
}

void qm_options_init(qm_options *options) {
    if (options) memset(options, 0, sizeof *options);
}

qm_status qm_model_load(const char *dir, const qm_options *options, qm_model **out) {
    static const qm_options defaults;
    message[0] = '\0';
    if (!out) return fail(QM_ERR_ARGUMENT, "out is NULL; pass the address of a qm_model pointer");
    *out = NULL;
    if (!dir || !*dir)
        return fail(QM_ERR_ARGUMENT, "dir is NULL or empty; name a model folder, or \"default\"");
    if (!options) options = &defaults;
    if (memcmp(options->reserved, defaults.reserved, sizeof defaults.reserved))
        return fail(QM_ERR_ARGUMENT, "options has a field that libqm " QM_VERSION " does not know; "
                                     "start from qm_options_init, or upgrade qmkit");
    qm_model *model = calloc(1, sizeof *model);
    if (!model) return fail(QM_ERR_MEMORY, "out of memory");
    struct call call;
    qm_status status = enter(&call);
    if (status == QM_OK) {
        model->generation = generation;
        status = call.bridge->load(dir, options, &model->handle, &model->info, message);
        watch_exit();
        leave(&call);
    }
    if (status == QM_OK)
        *out = model;
    else
        free(model);
    return status;
}

static qm_status score(const qm_model *model, bool gml, const char *const *a, const char *const *b,
                       size_t n, float *scores) {
    qm_status status = check_model(model);
    if (status != QM_OK) return status;
    if (n && !(a && b && scores))
        return fail(QM_ERR_ARGUMENT, "%s is NULL; pass an array of n items",
                    !a ? "a" : !b ? "b" : "scores");
    if (n > PTRDIFF_MAX / sizeof *a)
        return fail(QM_ERR_ARGUMENT, "n is %zu, more than any array holds; was it negative?", n);
    struct call call;
    if ((status = enter(&call)) != QM_OK) return status;
    status = call.bridge->score(model->handle, gml, a, b, n, scores, message);
    leave(&call);
    return status;
}

qm_status qm_score(const qm_model *model, const char *const *a, const char *const *b, size_t n,
                   float *scores) {
    return score(model, false, a, b, n, scores);
}

qm_status qm_score_gml(const qm_model *model, const char *const *a, const char *const *b, size_t n,
                       float *scores) {
    return score(model, true, a, b, n, scores);
}

qm_status qm_model_info(const qm_model *model, const qm_info **out) {
    if (!out) return fail(QM_ERR_ARGUMENT, "out is NULL; pass the address of a qm_info pointer");
    qm_status status = check_model(model);
    *out = status == QM_OK ? &model->info : NULL;
    return status;
}

void qm_model_free(qm_model *model) {
    struct call call;
    /* A parent's model is left as it is: its destructors could wait for threads that are gone. */
    if (model && model->generation == generation && python_is_running() && enter(&call) == QM_OK) {
        call.bridge->release(model->handle);
        leave(&call);
    }
    free(model);
}

const char *qm_last_error(void) { return message; }

const char *qm_version(void) { return QM_VERSION; }

qm_status qm_python_library(const char **out) {
    message[0] = '\0';
    if (!out) return fail(QM_ERR_ARGUMENT, "path is NULL; pass the address of a char pointer");
    const struct layout *layout;
    qm_status status = find_layout(true, &layout);
    *out = status == QM_OK ? layout->libpython : NULL;
    return status;
}
