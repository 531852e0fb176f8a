/* A threaded host: threads SCENARIO MODEL. */
#include "check.h"

#include <dirent.h>
#include <fcntl.h>
#include <fenv.h>
#include <locale.h>
#include <signal.h>
#include <sys/stat.h>

static pthread_barrier_t together;

static void *load_and_score(void *unused) {
    pthread_barrier_wait(&together);
    qm_model *model = load(1);
    score_as_before(model);
    pthread_barrier_wait(&together);
    qm_model_free(model);
    return unused;
}

/* The thread that started Python has ended before the second wave. */
static void first_call(void) {
    for (int wave = 0; wave < 2; wave++) {
        pthread_t threads[8];
        pthread_barrier_init(&together, NULL, 8);
        for (int i = 0; i < 8; i++) threads[i] = spawn(load_and_score, NULL);
        for (int i = 0; i < 8; i++) pthread_join(threads[i], NULL);
    }
}

static void *score_own_pair(void *model) {
    static atomic_int next;
    int own = next++ % (COUNT + 1);
    float all[COUNT], score;
    OK(qm_score(model, A, B, COUNT, all));
    for (int round = 0; round < 30; round++) {
        const char *a = own < COUNT ? A[own] : NULL;
        qm_status status = qm_score(model, &a, B + own % COUNT, 1, &score);
        pthread_barrier_wait(&together); /* Every other thread has now set its own message. */
        if (own == COUNT) REFUSED(status, QM_ERR_ARGUMENT, "a[0] is NULL");
        else CHECK(status == QM_OK && !*qm_last_error() && fabsf(score - all[own]) < 1e-5f);
    }
    return NULL;
}

static void sharing(void) {
    for (int cores = 1; cores <= 2; cores++) {
        qm_model *model = load(cores);
        pthread_t threads[16];
        pthread_barrier_init(&together, NULL, 16);
        for (int i = 0; i < 16; i++) threads[i] = spawn(score_own_pair, model);
        for (int i = 0; i < 16; i++) pthread_join(threads[i], NULL);
        qm_model_free(model);
    }
}

/* One call is held up reading a pipe, and others must finish meanwhile. */
static void overlapping(void) {
    qm_model *model = load(1);
    CHECK(!mkfifo("pipe", 0600));
    pthread_t waiting = spawn(load_from_pipe, NULL);
    int pipe = open("pipe", O_WRONLY);
    score_as_before(model);
    qm_model_free(load(1));
    close(pipe);
    pthread_join(waiting, NULL);
}

static int entries(const char *name) {
    int count = 0;
    DIR *listing = opendir(name);
    while (readdir(listing)) count++;
    closedir(listing);
    return count;
}

static void reloading(void) {
    qm_model *old = load(2);
    pthread_t server = spawn(keep_scoring, old);
    wait_for_rounds(50);
    int threads = entries("/proc/self/task"), files = entries("/proc/self/fd");
    for (int i = 0; i < 15; i++) {
        qm_model *new = load(2);
        score_as_before(new);
        score_as_before(new);
        wait_for_rounds(1);
        qm_model_free(new);
    }
    stop = 1;
    pthread_join(server, NULL);
    qm_model_free(old);
    for (int i = 0; i < 2000 && entries("/proc/self/task") >= threads; i++) usleep(10000);
    CHECK(entries("/proc/self/task") < threads && entries("/proc/self/fd") <= files);
}

/* As `cp` does to the files of a model that is in use. */
static void overwritten(void) {
    qm_model *model = load(1);
    score_as_before(model);
    CHECK(!chdir(folder) && !system("for file in *; do : >$file; done"));
    score_as_before(model);
}

static void handler(int number) { (void)number; }

static void settings(void) {
    struct sigaction before[NSIG] = {0}, after[NSIG] = {0};
    sigset_t blocked;
    signal(SIGINT, SIG_DFL);
    signal(SIGPIPE, SIG_DFL);
    signal(SIGTERM, handler);
    for (int i = 1; i < NSIG; i++) sigaction(i, NULL, &before[i]);
    fesetround(FE_UPWARD);
    feenableexcept(FE_INVALID | FE_DIVBYZERO | FE_OVERFLOW);
    int traps = fegetexcept();

    qm_model *model;
    qm_options options = {.evidence = getenv("EVIDENCE")};
    const char *texts[] = {"", "x", "y"};
    float scores[COUNT];
    OK(qm_model_load(folder, &options, &model));
    OK(qm_score(model, A, texts, COUNT, scores));
    if (options.evidence) OK(qm_score_gml(model, A, texts, COUNT, scores));

    CHECK(fegetround() == FE_UPWARD && fegetexcept() == traps);
    for (int i = 1; i < NSIG; i++) {
        sigaction(i, NULL, &after[i]);
        CHECK(before[i].sa_handler == after[i].sa_handler);
    }
    pthread_sigmask(SIG_BLOCK, NULL, &blocked);
    CHECK(sigisemptyset(&blocked) && !strcmp(setlocale(LC_ALL, NULL), "C") && !getenv("LC_CTYPE"));
}

static void *until_cancelled(void *model) {
    for (;; rounds++) {
        score_as_before(model);
        pthread_testcancel();
    }
    return NULL;
}

static void cancelling(void) {
    qm_model *model = load(2);
    for (int i = 0; i < 10; i++) {
        pthread_t thread = spawn(until_cancelled, model);
        wait_for_rounds(3);
        CHECK(!pthread_cancel(thread) && !pthread_join(thread, NULL));
    }
    score_as_before(model);
}

static void small_stack(void) {
    pthread_attr_t small;
    pthread_t thread;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 256 * 1024);
    pthread_barrier_init(&together, NULL, 1);
    CHECK(!pthread_create(&thread, &small, load_and_score, NULL) && !pthread_join(thread, NULL));
}

static pthread_t servers[4];
static qm_model *served;

static void *serve_until_refused(void *unused) {
    float scores[COUNT];
    while (qm_score(served, A, B, 1 + rounds % COUNT, scores) == QM_OK) rounds++;
    CHECK(strstr(qm_last_error(), "exiting"));
    return unused;
}

/* As a C++ program's static destructors do, this runs after those of the libraries. */
static void clean_up(void) {
    for (int i = 0; i < 4; i++) pthread_join(servers[i], NULL);
    qm_model_free(served);
}

static void exiting(void) {
    atexit(clean_up);
    served = load(2);
    for (int i = 0; i < 4; i++) servers[i] = spawn(serve_until_refused, NULL);
    wait_for_rounds(20);
}

int main(int argc, char **argv) {
    CHECK(argc == 3);
    folder = argv[2];
    SCENARIO(first_call);
    SCENARIO(sharing);
    SCENARIO(overlapping);
    SCENARIO(reloading);
    SCENARIO(overwritten);
    SCENARIO(settings);
    SCENARIO(cancelling);
    SCENARIO(small_stack);
    SCENARIO(exiting);
    return 2;
}
