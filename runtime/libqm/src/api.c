/* The functions of qm.h: they check pointers and handles, and leave the rest to the bridge. */
#include "internal.h"

struct held {
    void *handle;
    unsigned generation;
};

struct qm_model {
    struct held held;
    qm_info info;
};

struct qm_index {
    struct held held;
};

static _Thread_local char message[ERROR_SIZE];

qm_status fail(qm_status status, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    return status;
}

static qm_status check_process(const struct held *held, const char *name) {
    if (held->generation == generation) return QM_OK;
    return fail(QM_ERR_FORK, "this %s was loaded before a fork; load it in each worker", name);
}

static qm_status check_model(const qm_model *model) {
    message[0] = '\0';
    if (!model) return fail(QM_ERR_ARGUMENT, "model is NULL; get one from qm_model_load");
    return check_process(&model->held, "model");
}

static qm_status check_index(const qm_index *index) {
    message[0] = '\0';
    if (!index) return fail(QM_ERR_ARGUMENT, "index is NULL; get one from qm_index_load");
    return check_process(&index->held, "index");
}

static qm_status check_count(const char *name, size_t n) {
    if (n <= PTRDIFF_MAX / sizeof(char *)) return QM_OK;
    return fail(QM_ERR_ARGUMENT, "%s is %zu, more than any array holds; was it negative?", name, n);
}

static qm_status check_reserved(const uint64_t *reserved, size_t bytes) {
    for (size_t i = 0; i < bytes / sizeof *reserved; i++)
        if (reserved[i])
            return fail(QM_ERR_ARGUMENT, "options has a field that libqm " QM_VERSION " does not "
                                         "know; start from {0} or qm_options_init, or upgrade qmkit");
    return QM_OK;
}

static qm_status check_path(const char *path) {
    if (path && *path) return QM_OK;
    return fail(QM_ERR_ARGUMENT, "path is NULL or empty; name a FAQ or a saved index");
}

static void release(const struct held *held) {
    struct call call;
    /* A parent's handle is left as it is: its destructors could wait for threads that are gone. */
    if (held->generation == generation && python_is_running() && enter(&call) == QM_OK) {
        call.bridge->release(held->handle);
        leave(&call);
    }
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
    qm_status status = check_reserved(options->reserved, sizeof options->reserved);
    if (status != QM_OK) return status;
    qm_model *model = calloc(1, sizeof *model);
    if (!model) return fail(QM_ERR_MEMORY, "out of memory");
    struct call call;
    if ((status = enter(&call)) == QM_OK) {
        model->held.generation = generation;
        status = call.bridge->load(dir, options, &model->held.handle, &model->info, message);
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
    struct call call;
    if ((status = check_count("n", n)) || (status = enter(&call))) return status;
    status = call.bridge->score(model->held.handle, gml, a, b, n, scores, message);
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
    if (model) release(&model->held);
    free(model);
}

qm_status qm_index_load(const qm_model *model, const char *path, const qm_index_options *options,
                        qm_index **out) {
    static const qm_index_options defaults;
    if (!out) return fail(QM_ERR_ARGUMENT, "out is NULL; pass the address of a qm_index pointer");
    *out = NULL;
    if (!options) options = &defaults;
    const qm_model *retriever = options->retriever;
    qm_status status;
    if ((status = check_model(model)) || (status = check_path(path)) ||
        (status = check_reserved(options->reserved, sizeof options->reserved)) ||
        (retriever && (status = check_model(retriever))))
        return status;
    qm_index *index = calloc(1, sizeof *index);
    if (!index) return fail(QM_ERR_MEMORY, "out of memory");
    struct call call;
    if ((status = enter(&call)) == QM_OK) {
        index->held.generation = generation;
        status = call.bridge->load_index(model->held.handle, retriever ? retriever->held.handle : NULL,
                                         path, options, &index->held.handle, message);
        watch_exit();
        leave(&call);
    }
    if (status == QM_OK)
        *out = index;
    else
        free(index);
    return status;
}

qm_status qm_index_reload(qm_index *index, const char *path) {
    struct call call;
    qm_status status;
    if ((status = check_index(index)) || (status = check_path(path)) || (status = enter(&call)))
        return status;
    status = call.bridge->reload_index(index->held.handle, path, message);
    leave(&call);
    return status;
}

qm_status qm_search(const qm_index *index, const char *const *queries, size_t n, size_t top_k,
                    qm_hit **hits) {
    return qm_search_where(index, queries, n, top_k, NULL, 0, hits);
}

qm_status qm_search_where(const qm_index *index, const char *const *queries, size_t n, size_t top_k,
                          const char *const *where, size_t n_where, qm_hit **hits) {
    if (!hits) return fail(QM_ERR_ARGUMENT, "hits is NULL; pass the address of a qm_hit pointer");
    *hits = NULL;
    qm_status status = check_index(index);
    if (status != QM_OK) return status;
    if (n && !queries) return fail(QM_ERR_ARGUMENT, "queries is NULL; pass an array of n items");
    if (n_where && !where)
        return fail(QM_ERR_ARGUMENT, "where is NULL; pass an array of n_where items");
    struct call call;
    if ((status = check_count("n", n)) || (status = check_count("n_where", n_where)) ||
        (status = enter(&call)))
        return status;
    status =
        call.bridge->search(index->held.handle, queries, n, top_k, where, n_where, hits, message);
    leave(&call);
    return status;
}

int32_t qm_hit_suggest(const qm_hit *hit) { return hit && hit->question && SUGGEST(hit); }

void qm_hits_free(qm_hit *hits) { free(hits); }

void qm_index_free(qm_index *index) {
    if (index) release(&index->held);
    free(index);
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
