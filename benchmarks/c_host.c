/* Times libqm for c_library.py: c_host MODEL THREADS CALLERS PAIRS_PER_CALL [INDEX].
 * With an index, it searches for the first question of each pair. A model that holds evidence
 * scores by GML.
 *
 * A request is a line with a count of pairs and a count of repeats, then a line for each question.
 * The reply is a line: resident kilobytes, the seconds in all, and those of each call in the last
 * repeat. */
#define _GNU_SOURCE
#include <math.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include <qm.h>

static qm_model *model;
static qm_index *faq;
static __typeof__(qm_score) *score = qm_score;
static const char **a, **b;
static size_t count, per_call, calls, repeats;
static atomic_size_t next;
static double *seconds;

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + time.tv_nsec / 1e9;
}

static void check(qm_status status) {
    if (status == QM_OK) return;
    fprintf(stderr, "%s\n", qm_last_error());
    exit(1);
}

static void *call(void *unused) {
    float *scores = malloc(per_call * sizeof *scores);
    for (size_t turn; (turn = next++) < calls * repeats;) {
        size_t from = turn % calls * per_call, left = count - from;
        double start = now();
        size_t n = left < per_call ? left : per_call;
        qm_hit *hits = NULL;
        check(faq ? qm_search(faq, a + from, n, 3, &hits)
                  : score(model, a + from, b + from, n, scores));
        qm_hits_free(hits);
        seconds[turn % calls] = now() - start;
    }
    free(scores);
    return unused;
}

static char *read_line(void) {
    char *line = NULL;
    size_t capacity;
    if (getline(&line, &capacity, stdin) < 0) exit(0);
    return strsep(&line, "\n");
}

static long resident_kilobytes(void) {
    long pages;
    FILE *file = fopen("/proc/self/statm", "r");
    if (fscanf(file, "%*d %ld", &pages) != 1) exit(1);
    fclose(file);
    return pages * getpagesize() / 1024;
}

int main(int argc, char **argv) {
    if (argc < 5) return 2;
    check(qm_model_load(argv[1], &(qm_options){.threads = atoi(argv[2]), .device = "cpu"}, &model));
    const qm_info *info;
    check(qm_model_info(model, &info));
    if (!isnan(info->gml_threshold)) score = qm_score_gml;
    if (argc > 5) check(qm_index_load(model, argv[5], NULL, &faq));
    int callers = atoi(argv[3]);
    per_call = atoi(argv[4]);
    for (char *line; sscanf(line = read_line(), "%zu %zu", &count, &repeats) == 2; free(line)) {
        calls = (count + per_call - 1) / per_call;
        a = malloc(2 * count * sizeof *a);
        b = a + count;
        seconds = malloc(calls * sizeof *seconds);
        for (size_t i = 0; i < count; i++) a[i] = read_line(), b[i] = read_line();
        pthread_t threads[callers];
        next = 0;
        double start = now();
        for (int i = 1; i < callers; i++) pthread_create(&threads[i], NULL, call, NULL);
        call(NULL);
        for (int i = 1; i < callers; i++) pthread_join(threads[i], NULL);
        double total = now() - start;
        printf("%ld %.9f", resident_kilobytes(), total);
        for (size_t i = 0; i < calls; i++) printf(" %.9f", seconds[i]);
        puts("");
        fflush(stdout);
        for (size_t i = 0; i < 2 * count; i++) free((char *)a[i]);
        free(a);
        free(seconds);
    }
    return 2;
}
