/* Searching from C: search SCENARIO MODEL FAQ [OTHER]. */
#include "check.h"

#include <sys/wait.h>

static char **files;

static qm_index *open_index(const qm_index_options *options) {
    qm_model *model = load(0);
    qm_index *index;
    OK(qm_index_load(model, files[0], options, &index));
    qm_model_free(model);
    return index;
}

/* Prints ten hits for each line of the input, after the index is gone. */
static void table(void) {
    const char *queries[64];
    size_t n = 0, size;
    for (char *line = NULL; getline(&line, &size, stdin) > 0; line = NULL)
        queries[n++] = strsep(&line, "\n");
    qm_index_options options = {.threshold = 0.25};
    qm_model *retriever = NULL;
    if (files[1]) OK(qm_model_load(files[1], NULL, &retriever));
    options.retriever = retriever;
    qm_index *index = open_index(&options);
    qm_hit *hits;
    OK(qm_search(index, queries, n, 10, &hits));
    qm_index_free(index);
    for (qm_hit *hit = hits; hit < hits + 10 * n; hit++)
        printf("%lld\t%.6f\t%d\t%s\t%s\t%s\t%s\n", (long long)hit->row, hit->score, hit->match,
               hit->question, hit->answer, hit->id, hit->entry);
    qm_hits_free(hits);
}

static void arguments(void) {
    qm_model *model = load(1);
    qm_index *index = open_index(NULL), *none = index;
    qm_hit *hits;
    const char *bad[] = {"fine", "\xff"}, *missing[] = {NULL};
    REFUSED(qm_index_load(NULL, files[0], NULL, &none), QM_ERR_ARGUMENT, "model is NULL");
    CHECK(!none);
    REFUSED(qm_index_load(model, NULL, NULL, &none), QM_ERR_ARGUMENT, "path");
    REFUSED(qm_index_load(model, files[0], NULL, NULL), QM_ERR_ARGUMENT, "out is NULL");
    REFUSED(qm_index_load(model, "absent", NULL, &none), QM_ERR_ARGUMENT, "absent");
    REFUSED(qm_index_load(model, files[1], NULL, &none), QM_ERR_MODEL, "another model");
    qm_index_options odd[] = {{.threshold = 2}, {.columns = "nope"}, {.reserved[11] = 1}};
    for (int i = 0; i < 3; i++) CHECK(qm_index_load(model, files[0], odd + i, &none) == QM_ERR_ARGUMENT);
    REFUSED(qm_search(NULL, A, 1, 1, &hits), QM_ERR_ARGUMENT, "index is NULL");
    REFUSED(qm_search(index, NULL, 1, 1, &hits), QM_ERR_ARGUMENT, "queries is NULL");
    REFUSED(qm_search(index, A, 1, 1, NULL), QM_ERR_ARGUMENT, "hits is NULL");
    REFUSED(qm_search(index, A, -1, 1, &hits), QM_ERR_ARGUMENT, "negative");
    REFUSED(qm_search(index, A, 1, 0, &hits), QM_ERR_ARGUMENT, "top_k");
    REFUSED(qm_search(index, A, 1, -1, &hits), QM_ERR_ARGUMENT, "top_k");
    REFUSED(qm_search(index, bad, 2, 1, &hits), QM_ERR_ARGUMENT, "queries[1] is not UTF-8");
    REFUSED(qm_search(index, missing, 1, 1, &hits), QM_ERR_ARGUMENT, "queries[0] is NULL");
    CHECK(!hits);
    OK(qm_search(index, NULL, 0, 1, &hits));
    qm_hits_free(hits);
    int status;
    if (!fork()) {
        REFUSED(qm_search(index, A, 1, 1, &hits), QM_ERR_FORK, "index");
        qm_index_free(index);
        OK(qm_search(open_index(NULL), A, 1, 1, &hits));
        _exit(0);
    }
    CHECK(wait(&status) > 0 && status == 0);
    qm_hits_free(NULL);
    qm_index_free(NULL);
    qm_index_free(index);
}

static atomic_int seen[2];

/* Every answer of the first file starts with 0, and of the second with 1. */
static void *keep_searching(void *index) {
    for (qm_hit *hits; !stop; rounds++) {
        OK(qm_search(index, A, COUNT, 2, &hits));
        for (int i = 0; i < 2 * COUNT; i++) CHECK(hits[i].answer[0] == hits[0].answer[0]);
        CHECK(hits[0].match && !strcmp(hits[0].question, A[0]));
        seen[hits[0].answer[0] - '0']++;
        qm_hits_free(hits);
    }
    return NULL;
}

static void swap(void) {
    qm_index *index = open_index(NULL);
    pthread_t threads[4];
    for (int i = 0; i < 4; i++) threads[i] = spawn(keep_searching, index);
    for (int turn = 1; turn <= 10; turn++) {
        OK(qm_index_reload(index, files[turn % 2]));
        REFUSED(qm_index_reload(index, "absent"), QM_ERR_ARGUMENT, "absent");
        int before = seen[turn % 2];
        wait_for_rounds(20);
        CHECK(seen[turn % 2] > before + 10);
    }
    stop = 1;
    for (int i = 0; i < 4; i++) pthread_join(threads[i], NULL);
    qm_index_free(index);
}

int main(int argc, char **argv) {
    CHECK(argc > 3);
    folder = argv[2];
    files = argv + 3;
    SCENARIO(table);
    SCENARIO(arguments);
    SCENARIO(swap);
    return 2;
}
