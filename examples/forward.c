/* Sums each pixel's 3x3 neighbourhood in a 4x4 image, on the best device present. */
#include <stdio.h>
#include <stdlib.h>

#include "convkit.h"

static void check(cvk_status status) {
    if (status == CVK_OK) return;
    fprintf(stderr, "convkit: %s\n", cvk_last_error());
    exit(EXIT_FAILURE);
}

int main(void) {
    const float image[16] = {1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16};
    const float filter[9] = {1, 1, 1, 1, 1, 1, 1, 1, 1};
    float sums[16];

    const cvk_problem problem = {
        .size = sizeof problem,
        .rank = 2,
        .n = 1,
        .c = 1,
        .k = 1,
        .input = {4, 4},
        .filter = {3, 3},
        .pad_begin = {1, 1},
        .pad_end = {1, 1},
        .x = {.type = CVK_F32, .layout = CVK_NHWC},
    };
    cvk_context *context;
    cvk_plan *plan;
    cvk_plan_info info = {.size = sizeof info};
    check(cvk_context_create(NULL, &context));
    check(cvk_plan_create(context, &problem, NULL, &plan));
    check(cvk_plan_describe(plan, &info));

    /* Any memory of the device will do. These helpers spare the example a CUDA runtime. */
    void *x, *w, *y, *workspace;
    check(cvk_alloc(context, sizeof image, &x));
    check(cvk_alloc(context, sizeof filter, &w));
    check(cvk_alloc(context, sizeof sums, &y));
    check(cvk_alloc(context, info.workspace_bytes, &workspace));
    check(cvk_copy(context, x, image, sizeof image, NULL));
    check(cvk_copy(context, w, filter, sizeof filter, NULL));

    const cvk_args args = {
        .size = sizeof args, .a = x, .b = w, .out = y, .workspace = workspace, .workspace_bytes = info.workspace_bytes};
    check(cvk_run(plan, &args));
    check(cvk_copy(context, sums, y, sizeof sums, NULL));
    check(cvk_wait(context, NULL));

    printf("%s\n", info.recipe);
    for (int i = 0; i < 16; i++) printf("%g%c", sums[i], i % 4 == 3 ? '\n' : ' ');

    cvk_free(context, x);
    cvk_free(context, w);
    cvk_free(context, y);
    cvk_free(context, workspace);
    cvk_plan_destroy(plan);
    cvk_context_destroy(context);
    return EXIT_SUCCESS;
}
