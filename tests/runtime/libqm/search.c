/* Searching from C: search SCENARIO MODEL FAQ [OTHER]. */
#include "check.h"

#include <sys/wait.h>

/* Programs that are already compiled step through arrays of hits. */
_Static_assert(sizeof(qm_hit) == 16 + 4 * sizeof(char *) && offsetof(qm_hit, question) == 16,
               "qm_hit must not change");

static char **files;

static qm_index *open_index(const qm_index_options *options) {
    qm_model *model = load(0);
    qm_index *index;
    OK(qm_index_load(model, files[0], options, &index));
    qm_model_free(model);
    return index;
}

/* Prints ten hits for each line of the input, after the index is gone. A line with an equals sign
 * is a condition for them all. */
static void table(void) {
    const char *queries[64], *where[64];
    size_t n = 0, n_where = 0, size;
    for (char *line = NULL; getline(&line, &size, stdin) > 0; line = NULL) {
        const char **place = strchr(line, '=') ? where + n_where++ : queries + n++;
        *place = strsep(&line, "\n");
    }
    qm_index_options options = {.threshold = 0.9999};
    qm_model *retriever = NULL;
    if (files[1]) OK(qm_model_load(files[1], NULL, &retriever));
    options.retriever = retriever;
    qm_index *index = open_index(&options);
    qm_hit *hits;
    OK(n_where ? qm_search_where(index, queries, n, 10, where, n_where, &hits)
               : qm_search(index, queries, n, 10, &hits));
    qm_index_free(index);
    for (qm_hit *hit = hits; hit < hits + 10 * n; hit++) {
        qm_hit copy = *hit;
        CHECK(qm_hit_suggest(&copy) == qm_hit_suggest(hit));
        printf("%lld\t%.6f\t%d\t%d\t%s\t%s\t%s\t%s\n", (long long)hit->row, hit->score, hit->match,
               qm_hit_suggest(hit), hit->question, hit->answer, hit->id, hit->entry);
    }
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
    const char *unknown[] = {"id=track", "region=north"}, *nothing[] = {"id=absent"};
    REFUSED(qm_search_where(index, A, 1, 1, NULL, 1, &hits), QM_ERR_ARGUMENT, "where is NULL");
    REFUSED(qm_search_where(index, A, 1, 1, unknown, -1, &hits), QM_ERR_ARGUMENT, "n_where is");
    REFUSED(qm_search_where(index, A, 1, 1, missing, 1, &hits), QM_ERR_ARGUMENT, "where[0] is NULL");
    REFUSED(qm_search_where(index, A, 1, 1, bad, 2, &hits), QM_ERR_ARGUMENT, "where[1] is not UTF");
    REFUSED(qm_search_where(index, A, 1, 1, bad, 1, &hits), QM_ERR_ARGUMENT, "COLUMN=VALUE");
    REFUSED(qm_search_where(index, A, 1, 1, unknown, 2, &hits), QM_ERR_ARGUMENT, "'region'");
    CHECK(!hits && !qm_hit_suggest(NULL) && !qm_hit_suggest(&(qm_hit){0}));
    OK(qm_search_where(index, A, 1, 1, nothing, 1, &hits));
    CHECK(hits->row == -1);
    qm_hits_free(hits);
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
