/* A transposed convolution, on the CPU: PyTorch's conv_transpose1d(input, weight, stride=2, padding=1,
 * output_padding=1). It is the backward-data pass of the convolution that maps its output to its input. */
#include <stdio.h>
#include <stdlib.h>

#include "convkit.h"

enum { LENGTH = 3, TAPS = 3, STRIDE = 2, PAD = 1, OUTPUT_PADDING = 1 };
enum { OUTPUT_LENGTH = (LENGTH - 1) * STRIDE - 2 * PAD + TAPS + OUTPUT_PADDING };

int main(void) {
    const float input[LENGTH] = {1, 2, 3}, weight[TAPS] = {1, 10, 100};
    float output[OUTPUT_LENGTH];
    const cvk_problem problem = {
        .size = sizeof problem,
        .operation = CVK_BACKWARD_DATA,
        .rank = 1,
        .n = 1,
        .c = 1, /* the transposed convolution's output channels */
        .k = 1, /* and its input channels, so the weight keeps PyTorch's shape */
        .input = {OUTPUT_LENGTH},
        .filter = {TAPS},
        .stride = {STRIDE},
        .pad_begin = {PAD},
        .pad_end = {PAD},
    };
    const cvk_context_options on_cpu = {.size = sizeof on_cpu, .device = "cpu"};
    const cvk_plan_options no_workspace = {.size = sizeof no_workspace, .flags = CVK_NO_WORKSPACE};
    cvk_context *context = NULL;
    cvk_plan *plan = NULL;
    const int failed = cvk_context_create(&on_cpu, &context) ||
                       cvk_plan_create(context, &problem, &no_workspace, &plan) ||
                       cvk_run(plan, &(cvk_args){.size = sizeof(cvk_args), .a = input, .b = weight, .out = output});
    if (failed) fprintf(stderr, "convkit: %s\n", cvk_last_error());
    for (int i = 0; !failed && i < OUTPUT_LENGTH; i++) printf("%g%c", output[i], i + 1 < OUTPUT_LENGTH ? ' ' : '\n');
    cvk_plan_destroy(plan);
    cvk_context_destroy(context);
    return failed ? EXIT_FAILURE : EXIT_SUCCESS;
}
