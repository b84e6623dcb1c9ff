/* Preloaded into the command on a CPU, to show how it meets trouble. FAULT chooses which:
 * "wrong" spoils one output after each run, "failed" makes runs fail, "no_peer" hides the peers' modules, and
 * "namesakes" loads namesakes.c in their place. "gpu_namesakes" also calls the device a GPU, which has several peers.
 * "flipped" changes the byte before the output, and "reads_before" reads the one before the first input.
 * "show_problem" prints the epilogue of each problem that is planned, and "no_nvrtc" hides NVRTC. */
#include "convkit.h"

#include <dlfcn.h>
#include <stdbool.h>
#include <stdio.h>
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
    if (fault_is("flipped")) ((unsigned char *)args->out)[-1] ^= 1;
    if (fault_is("reads_before")) (void)((const volatile char *)args->a)[-1];
    return status;
}

cvk_status cvk_context_describe(const cvk_context *context, cvk_context_info *info) {
    cvk_status (*real_describe)(const cvk_context *, cvk_context_info *) = dlsym(RTLD_NEXT, "cvk_context_describe");
    const cvk_status status = real_describe(context, info);
    if (fault_is("gpu_namesakes")) info->is_gpu = 1;
    return status;
}

cvk_status cvk_plan_create(cvk_context *context, const cvk_problem *problem, const cvk_plan_options *options,
                           cvk_plan **plan) {
    cvk_status (*real_create)(cvk_context *, const cvk_problem *, const cvk_plan_options *, cvk_plan **) =
        dlsym(RTLD_NEXT, "cvk_plan_create");
    if (fault_is("show_problem"))
        fprintf(stderr, "features %u activation %d clamp %g %g bias_type %d\n", problem->features, problem->activation,
                problem->clamp[0], problem->clamp[1], problem->bias_type);
    return real_create(context, problem, options, plan);
}

void *dlopen(const char *file, int mode) {
    void *(*real_dlopen)(const char *, int) = dlsym(RTLD_NEXT, "dlopen");
    if (file && strstr(file, "convkit_peer")) {
        if (fault_is("no_peer")) file = "libconvkit_absent.so";
        if (fault_is("namesakes") || fault_is("gpu_namesakes")) file = NAMESAKES_MODULE;
    }
    if (file && strstr(file, "libnvrtc") && fault_is("no_nvrtc")) file = "libconvkit_absent.so";
    return real_dlopen(file, mode);
}
