/* A host that is not linked to the library: plugin LIBRARY MODEL. Prints three scores. */
#include <dlfcn.h>
#include <stdio.h>
#include <unistd.h>

#include <qm.h>

#define CALL(name) ((__typeof__(name) *)dlsym(library, #name))

int main(int argc, char **argv) {
    const char *a = "怎么退款", *b = "如何申请退款";
    for (int round = 0; argc == 3 && round < 3; round++) {
        void *library = dlopen(argv[1], RTLD_NOW | RTLD_LOCAL);
        qm_model *model;
        float score;
        if (!library || chdir("/")) return puts(dlerror()), 1;
        if (CALL(qm_model_load)(argv[2], NULL, &model) || CALL(qm_score)(model, &a, &b, 1, &score))
            return puts(CALL(qm_last_error)()), 1;
        printf("%.9g\n", score);
        CALL(qm_model_free)(model);
        dlclose(library);
    }
    return 0;
}
