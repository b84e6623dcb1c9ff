/* Times cvk_plan_create on the best device. Run it twice with CONVKIT_CACHE_DIR on an empty folder: on a GPU the first
 * run compiles its kernels, and the second finds them on disk. */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "convkit.h"

static double plan_milliseconds(cvk_context *context, const cvk_problem *problem) {
    struct timespec start, end;
    cvk_plan *plan;
    timespec_get(&start, TIME_UTC);
    if (cvk_plan_create(context, problem, NULL, &plan) != CVK_OK) {
        fprintf(stderr, "convkit: %s\n", cvk_last_error());
        exit(EXIT_FAILURE);
    }
    timespec_get(&end, TIME_UTC);
    cvk_plan_destroy(plan);
    return 1e3 * (double)(end.tv_sec - start.tv_sec) + 1e-6 * (double)(end.tv_nsec - start.tv_nsec);
}

int main(void) {
    const struct {
        int64_t c, k, side, taps, stride;
    } layers[] = {{3, 64, 224, 7, 2}, {64, 256, 56, 1, 1}, {256, 256, 14, 3, 1}, {512, 2048, 7, 1, 1}};
    cvk_context *context;
    if (cvk_context_create(NULL, &context) != CVK_OK) {
        fprintf(stderr, "convkit: %s\n", cvk_last_error());
        return EXIT_FAILURE;
    }
    printf("    c     k  layout  first ms  again ms\n");
    for (int32_t layout = CVK_NHWC; layout <= CVK_NCHW; layout++)
        for (size_t i = 0; i < sizeof layers / sizeof *layers; i++) {
            const int64_t side = layers[i].side, taps = layers[i].taps, stride = layers[i].stride;
            const cvk_problem problem = {
                .size = sizeof problem,
                .rank = 2,
                .n = 64,
                .c = layers[i].c,
                .k = layers[i].k,
                .input = {side, side},
                .filter = {taps, taps},
                .stride = {stride, stride},
                .pad_begin = {taps / 2, taps / 2},
                .pad_end = {taps / 2, taps / 2},
                .x = {.type = CVK_F16, .layout = layout},
            };
            const double first = plan_milliseconds(context, &problem), again = plan_milliseconds(context, &problem);
            printf("%5d %5d  %6s  %8.3f  %8.3f\n", (int)problem.c, (int)problem.k, layout == CVK_NHWC ? "nhwc" : "nchw",
                   first, again);
        }
    cvk_context_destroy(context);
    return EXIT_SUCCESS;
}
