/* What the library calls in _bridge.pyx. Each function takes the GIL for itself. */
#ifndef QM_BRIDGE_H
#define QM_BRIDGE_H

#include "qm.h"

/* The name of the capsule that holds a `struct bridge`. Only one version's parts fit together. */
#define BRIDGE_NAME "qmkit.libqm " QM_VERSION
#define ERROR_SIZE 2048
/* qm_hit cannot grow without breaking compiled programs, so the byte before a hit's question
 * holds its `suggest`. */
#define SUGGEST(hit) ((hit)->question[-1])

struct bridge {
    qm_status (*load)(const char *dir, const qm_options *options, void **handle, qm_info *info,
                      char *error);
    qm_status (*score)(void *handle, int gml, const char *const *a, const char *const *b, size_t n,
                       float *scores, char *error);
    qm_status (*load_index)(void *model, void *retriever, const char *path,
                            const qm_index_options *options, void **handle, char *error);
    qm_status (*reload_index)(void *handle, const char *path, char *error);
    qm_status (*search)(void *handle, const char *const *queries, size_t n, size_t top_k,
                        const char *const *where, size_t n_where, qm_hit **hits, char *error);
    void (*release)(void *handle);
};

#endif
