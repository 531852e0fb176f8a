/* The interface itself: calls SCENARIO MODEL. */
#include "check.h"

static void arguments(void) {
    qm_model *model = (qm_model *)1;
    const qm_info *info;
    float scores[COUNT] = {7, 7, 7};
    CHECK(!*qm_last_error() && !strcmp(qm_version(), QM_VERSION));
    qm_model_free(NULL);
    qm_options_init(NULL);
    REFUSED(qm_model_load(NULL, NULL, &model), QM_ERR_ARGUMENT, "dir is NULL");
    CHECK(!model);
    REFUSED(qm_model_load("", NULL, &model), QM_ERR_ARGUMENT, "empty");
    REFUSED(qm_model_load(folder, NULL, NULL), QM_ERR_ARGUMENT, "out is NULL");
    REFUSED(qm_model_load("no\xff such", NULL, &model), QM_ERR_MODEL, "does not exist");
    REFUSED(qm_score(NULL, A, B, COUNT, scores), QM_ERR_ARGUMENT, "model is NULL");
    REFUSED(qm_score_gml(NULL, A, B, COUNT, scores), QM_ERR_ARGUMENT, "model is NULL");
    REFUSED(qm_model_info(NULL, &info), QM_ERR_ARGUMENT, "model is NULL");
    REFUSED(qm_python_library(NULL), QM_ERR_ARGUMENT, "NULL");

    const struct { qm_options options; qm_status status; const char *words; } bad[] = {
        {{.threads = -1}, QM_ERR_ARGUMENT, "threads"},
        {{.device = "tpu"}, QM_ERR_ARGUMENT, "tpu"},
        {{.device = "cuda"}, QM_ERR_RUNTIME, "CUDA"},
        {{.neighbours = 65}, QM_ERR_ARGUMENT, "neighbours"},
        {{.evidence = "absent.tsv"}, QM_ERR_ARGUMENT, "absent.tsv"},
        {{.reserved[15] = 1}, QM_ERR_ARGUMENT, "does not know"},
    };
    for (size_t i = 0; i < sizeof bad / sizeof *bad; i++) {
        REFUSED(qm_model_load(folder, &bad[i].options, &model), bad[i].status, bad[i].words);
        CHECK(!model);
    }
    qm_options options;
    memset(&options, 0xab, sizeof options);
    qm_options_init(&options);
    OK(qm_model_load(folder, &options, &model));

    REFUSED(qm_model_info(model, NULL), QM_ERR_ARGUMENT, "out is NULL");
    REFUSED(qm_score(model, NULL, B, COUNT, scores), QM_ERR_ARGUMENT, "a is NULL");
    REFUSED(qm_score(model, A, NULL, COUNT, scores), QM_ERR_ARGUMENT, "b is NULL");
    REFUSED(qm_score(model, A, B, COUNT, NULL), QM_ERR_ARGUMENT, "scores is NULL");
    REFUSED(qm_score(model, A, B, -1, scores), QM_ERR_ARGUMENT, "negative");
    REFUSED(qm_score_gml(model, A, B, COUNT, scores), QM_ERR_MODEL, "options.evidence");
    const char *texts[] = {B[0], B[1], NULL};
    REFUSED(qm_score(model, A, texts, COUNT, scores), QM_ERR_ARGUMENT, "b[2] is NULL");
    /* GBK, a cut character, an overlong form, a surrogate, and a number past Unicode's last. */
    const char *broken[] = {"\xd4\xf5", "\xe9\x80", "\xc0\xaf", "\xed\xa0\x80", "\xf5\x80\x80\x80"};
    for (size_t i = 0; i < sizeof broken / sizeof *broken; i++) {
        texts[2] = broken[i];
        REFUSED(qm_score(model, texts, B, COUNT, scores), QM_ERR_ARGUMENT, "a[2] is not UTF-8");
    }
    char *huge = calloc(1000001, 1);
    texts[2] = memset(huge, 'x', 1000000);
    REFUSED(qm_score(model, A, texts, COUNT, scores), QM_ERR_ARGUMENT, "100,000");
    huge[100001] = '\0';
    REFUSED(qm_score(model, A, texts, COUNT, scores), QM_ERR_ARGUMENT, "100,000");
    CHECK(scores[0] == 7 && scores[1] == 7 && scores[2] == 7);

    for (int i = 0; i < 100000; i++) memcpy(huge + 4 * i, "😀", 5);
    texts[1] = " ";
    OK(qm_score(model, A, texts, COUNT, scores));
    CHECK(scores[0] <= 1 && isnan(scores[1]) && scores[2] <= 1);
    OK(qm_score(model, NULL, NULL, 0, NULL));
    qm_model_free(model);
    free(huge);
}

/* Prints the model's description, then both scores for each two lines of the input. */
static void table(void) {
    qm_options options = {.evidence = getenv("EVIDENCE"), .skip_evidence = !!getenv("SKIP")};
    options.neighbours = getenv("NEIGHBOURS") ? atoi(getenv("NEIGHBOURS")) : 0;
    qm_model *model;
    const qm_info *info;
    qm_status status = qm_model_load(folder, &options, &model);
    if (status != QM_OK) {
        printf("%d %s\n", status, qm_last_error());
        return;
    }
    OK(qm_model_info(model, &info));
    printf("%s\t%s\t%s\t%s\t%d\t%d\t%.9g\t%.9g\n", info->name, info->kind, info->precision,
           info->device, info->max_length, info->threads, info->threshold, info->gml_threshold);
    static const char *sides[2][5000];
    static float plain[5000], refined[5000];
    size_t lines = 0, capacity;
    for (char *line = NULL; getline(&line, &capacity, stdin) > 0; line = NULL, lines++)
        sides[lines % 2][lines / 2] = strsep(&line, "\n");
    OK(qm_score(model, sides[0], sides[1], lines / 2, plain));
    if (!isnan(info->gml_threshold))
        OK(qm_score_gml(model, sides[0], sides[1], lines / 2, refined));
    for (size_t i = 0; i < lines / 2; i++) printf("%.9g\t%.9g\n", plain[i], refined[i]);
    qm_model_free(model);
}

int main(int argc, char **argv) {
    CHECK(argc == 3);
    folder = argv[2];
    SCENARIO(arguments);
    SCENARIO(table);
    return 2;
}
