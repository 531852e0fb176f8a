/* A host that forks: forks SCENARIO MODEL. */
#include "check.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/wait.h>

static qm_model *inherited;

static void in_a_child(void (*work)(void)) {
    int status;
    pid_t child = fork();
    if (!child) {
        alarm(100);
        work();
        exit(0);
    }
    CHECK(waitpid(child, &status, 0) == child && status == 0);
}

static void worker(void) {
    if (inherited) {
        float scores[COUNT];
        const qm_info *info;
        REFUSED(qm_score(inherited, A, B, COUNT, scores), QM_ERR_FORK, "before a fork");
        REFUSED(qm_score_gml(inherited, A, B, COUNT, scores), QM_ERR_FORK, "before a fork");
        REFUSED(qm_model_info(inherited, &info), QM_ERR_FORK, "before a fork");
        qm_model_free(inherited);
    }
    inherited = load(2);
    score_as_before(inherited);
    stop = 0;
    pthread_t thread = spawn(keep_scoring, inherited);
    wait_for_rounds(2);
    stop = 1;
    pthread_join(thread, NULL);
}

static void worker_that_forks(void) {
    worker();
    in_a_child(worker);
    score_as_before(inherited);
}

static void prefork(void) {
    in_a_child(worker);
    in_a_child(worker);
}

static void after_loading(void) {
    inherited = load(2);
    score_as_before(inherited);
    in_a_child(worker_that_forks);
    score_as_before(inherited);
}

static void *fork_workers(void *unused) {
    for (int i = 0; i < 5; i++) in_a_child(worker);
    return unused;
}

static void under_traffic(void) {
    inherited = load(2);
    score_as_before(inherited);
    pthread_t servers[] = {spawn(keep_scoring, inherited), spawn(keep_scoring, inherited)};
    pthread_t other = spawn(fork_workers, NULL);
    fork_workers(NULL);
    pthread_join(other, NULL);
    wait_for_rounds(2);
    stop = 1;
    for (int i = 0; i < 2; i++) pthread_join(servers[i], NULL);
}

static void refused(void) {
    qm_model *model;
    REFUSED(qm_model_load(folder, NULL, &model), QM_ERR_FORK, "during a long");
}

static void during_a_long_call(void) {
    CHECK(!mkfifo("pipe", 0600));
    pthread_t waiting = spawn(load_from_pipe, NULL);
    int pipe = open("pipe", O_WRONLY);
    in_a_child(refused);
    close(pipe);
    pthread_join(waiting, NULL);
    in_a_child(worker);
}

int main(int argc, char **argv) {
    CHECK(argc == 3);
    folder = argv[2];
    SCENARIO(prefork);
    SCENARIO(after_loading);
    SCENARIO(under_traffic);
    SCENARIO(during_a_long_call);
    return 2;
}
