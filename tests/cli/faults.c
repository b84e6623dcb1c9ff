/* Preloaded into the command on a CPU, to show how it meets trouble. FAULT chooses which:
 * "wrong" spoils one output after each run, "failed" makes runs fail, "no_peer" hides the peers' modules, and
 * "namesakes" loads namesakes.c in their place. */
#include "convkit.h"

#include <dlfcn.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

static bool fault_is(const char *name) {
    const char *fault = getenv("FAULT");
    return fault && strcmp(fault, name) == 0;
}

cvk_status cvk_run(const cvk_plan *plan, const cvk_args *args) {
    cvk_status (*real_run)(const cvk_plan *, const cvk_args *) = dlsym(RTLD_NEXT, "cvk_run");
    cvk_status status = real_run(plan, fault_is("failed") ? NULL : args);
    if (fault_is("wrong")) *(float *)args->out += 1;
    return status;
}

void *dlopen(const char *file, int mode) {
    void *(*real_dlopen)(const char *, int) = dlsym(RTLD_NEXT, "dlopen");
    if (file && strstr(file, "convkit_peer")) {
        if (fault_is("no_peer")) file = "libconvkit_absent.so";
        if (fault_is("namesakes")) file = NAMESAKES_MODULE;
    }
    return real_dlopen(file, mode);
}
