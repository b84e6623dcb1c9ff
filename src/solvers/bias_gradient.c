/* The bias gradient is the gradient of a one-tap filter over an input of ones. */
#include <math.h>

#include "core/types.h"
#include "core/views.h"
#include "solvers/solvers.h"

typedef struct {
    cvk_kernel best;
    int64_t most_partials;
} choice;

static void keep_fastest_that_fits(void *user, const cvk_kernel *kernel) {
    choice *so_far = user;
    const bool fits = kernel->partials <= 1 || kernel->partials <= so_far->most_partials;
    if (fits && kernel->seconds < so_far->best.seconds) so_far->best = *kernel;
}

static cvk_conv sum_of_dy(const cvk_conv *layer, int32_t type) {
    cvk_conv conv = *layer;
    conv.c = 1;
    for (int axis = 0; axis < CVK_AXES; axis++) {
        conv.input[axis] = conv.output[axis];
        conv.taps[axis] = conv.stride[axis] = conv.dilation[axis] = 1;
        conv.pad[axis] = 0;
    }
    const cvk_extents extents = cvk_filter_extents(&conv);
    conv.in = (cvk_view){.place = conv.out.place, .channel = 1};
    conv.filter =
        cvk_dense_filter((cvk_place){type, (int32_t)cvk_type_bytes(type), CVK_BUFFER_BIAS_GRADIENT, 0}, &extents);
    cvk_fold(&conv);
    return conv;
}

void cvk_add_bias_gradient(cvk_draft *draft, const cvk_task *task, bool accumulates) {
    const cvk_backend *backend = draft->search->backend;
    const int32_t type = task->bias_type;
    cvk_step step = {.primitive = {.kind = CVK_STENCIL_CORRELATE,
                                   .accumulates = accumulates,
                                   .sums_only = true,
                                   .conv = sum_of_dy(&task->conv, type)}};
    /* Under a limit, most of the workspace is left to the filter's gradient. */
    const int64_t room = cvk_workspace_limit(draft->search) / 8;
    choice chosen = {{.seconds = INFINITY},
                     room / (task->conv.groups * task->conv.k * cvk_type_bytes(cvk_sum_type(type)))};
    backend->ops->list_kernels(backend, &step.primitive, keep_fastest_that_fits, &chosen);
    step.kernel = chosen.best;
    if (step.kernel.partials > 1) {
        const cvk_move sum = cvk_redirect_to_partials(draft, &step, accumulates);
        cvk_add_move(draft, CVK_AFTER, &sum);
    }
    cvk_add_step(draft, CVK_AFTER, &step);
}
