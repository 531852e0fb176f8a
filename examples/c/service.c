/* A threaded service in which all workers share one model.
 *
 *     cc service.c $(qm-config --cflags --libs) -pthread -o service
 *     printf 'Is parking free?\tDo I have to pay for parking?\n' | ./service default 4
 *
 * A request is a line with two questions and a tab between them. Its reply is the line's number,
 * then the score and 0 or 1, or else "error" and the cause. Replies come as they are ready. */
#define _POSIX_C_SOURCE 200809L
#include <math.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <qm.h>

enum { MAX_WORKERS = 256 };

static qm_model *model;
static const qm_info *info;
static pthread_mutex_t input = PTHREAD_MUTEX_INITIALIZER;
static unsigned long requests;

static void reply(unsigned long number, char *line) {
    line[strcspn(line, "\r\n")] = '\0';
    char *tab = strchr(line, '\t');
    if (!tab || strchr(tab + 1, '\t')) {
        printf("%lu\terror\tsend two questions with one tab between them\n", number);
        return;
    }
    *tab = '\0';
    const char *a = line, *b = tab + 1;
    float score;
    if (qm_score(model, &a, &b, 1, &score) != QM_OK)
        printf("%lu\terror\t%s\n", number, qm_last_error());
    else if (isnan(score))
        printf("%lu\terror\ta question is empty\n", number);
    else
        printf("%lu\t%f\t%d\n", number, score, score >= info->threshold);
}

static void *serve(void *unused) {
    char *line = NULL;
    size_t capacity = 0;
    for (;;) {
        pthread_mutex_lock(&input);
        ssize_t size = getline(&line, &capacity, stdin);
        unsigned long number = ++requests;
        pthread_mutex_unlock(&input);
        if (size < 0) break;
        reply(number, line);
        fflush(stdout);
    }
    free(line);
    return unused;
}

int main(int argc, char **argv) {
    int workers = argc == 3 ? atoi(argv[2]) : 0;
    if (workers < 1 || workers > MAX_WORKERS) {
        fprintf(stderr, "usage: %s MODEL WORKERS, with 1 to %d workers\n", argv[0], MAX_WORKERS);
        return 2;
    }
    qm_options options = {.threads = 1}; /* The workers already fill the cores. */
    if (qm_model_load(argv[1], &options, &model) != QM_OK || qm_model_info(model, &info) != QM_OK) {
        fprintf(stderr, "error: %s\n", qm_last_error());
        return 1;
    }
    pthread_t threads[MAX_WORKERS];
    int started = 0;
    while (started < workers - 1 && !pthread_create(&threads[started], NULL, serve, NULL))
        started++;
    serve(NULL);
    while (started) pthread_join(threads[--started], NULL);
    qm_model_free(model);
    return 0;
}
