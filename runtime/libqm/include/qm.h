/* libqm decides whether two questions mean the same. Build with `qm-config --cflags --libs`.
 *
 * There is no init call. Text is UTF-8 and ends with a NUL. No function keeps a pointer that it
 * is given, and none may be called from a signal handler. */
#ifndef QM_H
#define QM_H

#include <stddef.h>
#include <stdint.h>

#define QM_VERSION "0.1.0"

#define QM_API __attribute__((visibility("default")))

#ifdef __cplusplus
extern "C" {
#endif

typedef struct qm_model qm_model;
typedef struct qm_index qm_index;

/* After any status but QM_OK, qm_last_error names the cause. Later versions may add statuses. */
typedef enum qm_status {
    QM_OK = 0,
    QM_ERR_ARGUMENT = 1, /* NULL, a bad option, evidence, FAQ, index or filter, or invalid text */
    QM_ERR_MODEL = 2,    /* Missing, damaged or too new; no evidence; not the index's own */
    QM_ERR_FORK = 3,     /* The handle, or the runtime, belongs to the process before a fork */
    QM_ERR_MEMORY = 4,
    QM_ERR_RUNTIME = 5 /* Anything else, such as an incomplete installation, or no CUDA */
} qm_status;

/* Zero is the default of every field, so start from `= {0}`, or from qm_options_init. */
typedef struct qm_options {
    /* Cores for each call. 1 keeps the work on the caller's thread. 0: all that are allowed. */
    int32_t threads;
    /* Not 0: do not load the folder's evidence and further encoders, which only GML uses. */
    int32_t skip_evidence;
    /* Not 0: map the weights' file rather than read it. Processes then share that memory, but
     * writing over the file kills them. */
    int32_t mapped;
    /* "cpu", "cuda" or "auto". NULL: "auto". */
    const char *device;
    /* A file of labelled pairs for qm_score_gml, in place of the folder's evidence. */
    const char *evidence;
    /* GML's n, m and k, and its rounds, sweeps and seed. 0: as the folder has them. */
    int32_t neighbours, top_m, top_k, rounds, sweeps, seed;
    /* Later options take their places here, so the size never changes. It must be zero: a
     * library refuses an option that it does not know. */
    uint64_t reserved[16];
} qm_options;

/* Later versions may add fields at the end. */
typedef struct qm_info {
    float threshold;       /* A score from qm_score of this or more is a match */
    float gml_threshold;   /* The same for qm_score_gml; NaN if no evidence is loaded */
    int32_t max_length;    /* The tokens that the model reads; it cuts longer text */
    int32_t threads;       /* The most cores that one call uses */
    const char *name;      /* Where the weights came from */
    const char *kind;      /* "sentence" encodes each question alone, and "cross" both at once */
    const char *precision; /* "int8", "float16" or "float32" */
    const char *device;    /* "cpu" or "cuda" */
} qm_info;

/* Zero is the default of every field, so start from `= {0}`. */
typedef struct qm_index_options {
    /* The sentence encoder that finds a cross-encoder's candidates. NULL: the default model. */
    const qm_model *retriever;
    /* A FAQ's "QUESTION[,ANSWER[,VARIANT...]]". NULL: found by their names or content. */
    const char *columns;
    /* The lowest score of a match. 0: the saved one, or else fitted to the FAQ. */
    double threshold;
    /* The share of uncovered queries that a fitted threshold may answer. 0: as saved, or 0.05. */
    double false_answers;
    /* As in qm_options. */
    uint64_t reserved[12];
} qm_index_options;

/* Where a query has no more hits, row is -1, score is NaN, match is 0 and the strings are "". */
typedef struct qm_hit {
    int64_t row; /* The entry's position in the FAQ, from 0 */
    float score;
    int32_t match;        /* 1 if the score reaches the threshold, else 0; see qm_hit_suggest */
    const char *question; /* The wording that was found */
    const char *answer;   /* "" if the FAQ has no such column, and the same for id */
    const char *id;
    const char *entry; /* All of the row's cells, as a JSON object */
} qm_hit;

/* Sets every option to its default; NULL is allowed. Borrows options. Thread-safe. */
QM_API void qm_options_init(qm_options *options);

/* Opens a model folder, or the word "default". The first call in a process also starts the
 * runtime. Borrows dir and options, which may be NULL. The caller owns *out, which is NULL on
 * failure. Thread-safe, also while other models are scoring. */
QM_API qm_status qm_model_load(const char *dir, const qm_options *options, qm_model **out);

/* Sets scores[i] to the probability that a[i] and b[i] mean the same, or to NaN if either is
 * empty, or outside the languages of a model exported with --languages. A question may have
 * 100,000 characters. Borrows all three arrays, of n items each, and writes scores only on QM_OK.
 * Threads may share one model, and run in parallel. */
QM_API qm_status qm_score(const qm_model *model, const char *const *a, const char *const *b,
                          size_t n, float *scores);

/* As qm_score, with the same ownership and thread safety, refined by gradual machine learning.
 * The pairs of one call inform each other; nothing is kept for the next. */
QM_API qm_status qm_score_gml(const qm_model *model, const char *const *a, const char *const *b,
                              size_t n, float *scores);

/* Describes a model. The model owns *out and its strings, which last until it is freed. *out is
 * NULL on failure. Thread-safe. */
QM_API qm_status qm_model_info(const qm_model *model, const qm_info **out);

/* Releases a model; NULL is allowed. No other thread may be using it. */
QM_API void qm_model_free(qm_model *model);

/* Opens a saved index, or reads and encodes a FAQ. Borrows its arguments; options may be NULL. The
 * index keeps what it needs of the models, so they may be freed first. The caller owns *out,
 * which is NULL on failure. Thread-safe. */
QM_API qm_status qm_index_load(const qm_model *model, const char *path,
                               const qm_index_options *options, qm_index **out);

/* Replaces an index's content with another file's, under the same models and options, and encodes
 * only new wordings. A threshold that was given or calibrated stays, unless the file has such a
 * one and options.threshold was 0. Borrows path. Thread-safe, also during searches: each sees the
 * whole old content or the whole new. On failure the old stays. */
QM_API qm_status qm_index_reload(qm_index *index, const char *path);

/* Finds the top_k best answers, from 1 to 1,000, to each of n queries. Those of queries[i] are
 * (*hits)[i * top_k] onwards, best first. An empty query has none. Borrows queries. The caller
 * owns *hits and its strings, which outlast the index; it is NULL on failure. Threads may share
 * one index, and run in parallel. */
QM_API qm_status qm_search(const qm_index *index, const char *const *queries, size_t n,
                           size_t top_k, qm_hit **hits);

/* As qm_search, with the same ownership and thread safety, among only the entries that meet
 * n_where conditions of the form "COLUMN=VALUE". An entry must have one of the values given for
 * each column; if none does, there are no hits. Those entries are learned, and given a threshold,
 * as if they were alone, so a filter's first use may take seconds. Borrows where, which may be
 * NULL if n_where is 0. */
QM_API qm_status qm_search_where(const qm_index *index, const char *const *queries, size_t n,
                                 size_t top_k, const char *const *where, size_t n_where,
                                 qm_hit **hits);

/* 1 if a hit is no match, but worth a "did you mean"; else 0, also for NULL and where row is -1.
 * Borrows hit, which is one that a search gave, or a copy of one, until qm_hits_free.
 * Thread-safe. */
QM_API int32_t qm_hit_suggest(const qm_hit *hit);

/* Releases what a search gave; NULL is allowed. Thread-safe. */
QM_API void qm_hits_free(qm_hit *hits);

/* Releases an index; NULL is allowed. No other thread may be using it. */
QM_API void qm_index_free(qm_index *index);

/* Why this thread's last call that returns a status failed; "" if it did not. The library owns
 * the text, which lasts until the thread's next such call. Thread-safe: each has its own. */
QM_API const char *qm_last_error(void);

/* The library's version, as QM_VERSION is the header's. Static text. Thread-safe. */
QM_API const char *qm_version(void);

/* Checks the installation without starting the runtime, and names the libpython that a program
 * with no Python of its own would load. *path is static text, or NULL on failure. Thread-safe. */
QM_API qm_status qm_python_library(const char **path);

#ifdef __cplusplus
}
#endif

#endif
