/* What the C hosts share. A host is silent and exits with 0 when all is well. */
#define _GNU_SOURCE
#include <math.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <qm.h>

#define CHECK(condition)                                                                       \
    do {                                                                                       \
        if (!(condition)) {                                                                    \
            fprintf(stderr, "%s:%d: %s (%s)\n", __FILE__, __LINE__, #condition, qm_last_error()); \
            _exit(1);                                                                          \
        }                                                                                      \
    } while (0)
#define OK(call) CHECK((call) == QM_OK && !*qm_last_error())
#define REFUSED(call, status, words) CHECK((call) == (status) && strstr(qm_last_error(), words))
#define SCENARIO(name) \
    if (!strcmp(argv[1], #name)) return name(), 0

enum { COUNT = 3 };
static const char *const A[COUNT] = {"怎么退款", "How do I pay?", "密码忘了怎么办"};
static const char *const B[COUNT] = {"如何申请退款", "What is the fee?", "怎么退款"};
static const char *folder;

static inline qm_model *load(int threads) {
    qm_model *model;
    qm_options options = {.threads = threads};
    OK(qm_model_load(folder, &options, &model));
    return model;
}

/* The first scores of a process are what all later ones must equal. */
static inline void score_as_before(const qm_model *model) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static float first[COUNT];
    static atomic_bool known;
    float scores[COUNT];
    OK(qm_score(model, A, B, COUNT, scores));
    if (!known) {
        pthread_mutex_lock(&lock);
        memcpy(first, scores, sizeof first);
        known = 1;
        pthread_mutex_unlock(&lock);
    }
    CHECK(scores[0] != scores[1]);
    OK(qm_score(model, A, B, 1, scores)); /* One pair takes another way, with its own threads. */
    for (int i = 0; i < COUNT; i++) CHECK(fabsf(scores[i] - first[i]) < 1e-6f);
}

static inline pthread_t spawn(void *(*work)(void *), void *argument) {
    pthread_t thread;
    CHECK(!pthread_create(&thread, NULL, work, argument));
    return thread;
}

static atomic_bool stop;
static atomic_int rounds;

static inline void *keep_scoring(void *model) {
    for (; !stop; rounds++) score_as_before(model);
    return NULL;
}

static inline void wait_for_rounds(int more) {
    for (int goal = rounds + more; rounds < goal;) usleep(1000);
}

/* A call that lasts until the writer of the named pipe closes it. */
static inline void *load_from_pipe(void *unused) {
    qm_model *model;
    qm_options options = {.evidence = "pipe"};
    CHECK(qm_model_load(folder, &options, &model) == QM_ERR_ARGUMENT);
    return unused;
}
