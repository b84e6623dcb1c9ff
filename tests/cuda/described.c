#include "described.h"

#include "api/context.h"
#include "core/plan.h"
#include "expect.h"

const cvk_gpu described_h100 = {90, 132, 233472, 232448, 1.98e9, 3.0e12};
const cvk_gpu described_a100 = {80, 108, 167936, 166912, 1.41e9, 1.4e12};
const cvk_gpu described_rtx3090 = {86, 82, 102400, 101376, 1.70e9, 0.84e12};
const cvk_gpu described_rtx5090 = {120, 170, 102400, 101376, 2.41e9, 1.6e12};

cvk_problem described_problem(described_layer layer, int32_t type, int32_t layout) {
    const int64_t pad = layer.taps / 2;
    return (cvk_problem){
        .size = sizeof(cvk_problem),
        .operation = layer.operation,
        .rank = 2,
        .n = layer.n,
        .c = layer.c,
        .k = layer.k,
        .groups = layer.groups,
        .input = {layer.side, layer.side},
        .filter = {layer.taps, layer.taps},
        .stride = {layer.stride, layer.stride},
        .pad_begin = {pad, pad},
        .pad_end = {pad, pad},
        .x = {.type = type, .layout = layout},
    };
}

typedef struct {
    cvk_backend base;
    const cvk_gpu *gpu;
    cvk_context context;
    const cvk_problem *problem;
    bool fixed_shape;
    void (*visit)(void *user, const described_step *step);
    void *user;
} visitor;

static void list_kernels(const cvk_backend *backend, const cvk_primitive *primitive, cvk_kernel_sink *sink,
                         void *user) {
    cvk_gpu_list_kernels(((const visitor *)backend)->gpu, primitive, sink, user);
}

static void visit_plan(void *user, const cvk_plan_info *info) {
    visitor *self = user;
    /* The recipe is enough. The family and the kernel keep the search for it short. */
    const cvk_plan_options options = {
        .size = sizeof options, .algorithm = info->algorithm, .kernel = info->kernel, .recipe = info->recipe};
    cvk_plan *plan;
    REQUIRE_OK(cvk_plan_create(&self->context, self->problem, &options, &plan));
    for (cvk_step *step = plan->steps; step < plan->steps + plan->step_count; step++) {
        described_step seen = {.recipe = info->recipe, .step = step};
        step->fixed_shape = self->fixed_shape;
        cvk_gpu_configure(self->gpu, step, &seen.program, &seen.launch);
        self->visit(self->user, &seen);
    }
    cvk_plan_destroy(plan);
}

void described_visit(const cvk_gpu *gpu, const cvk_problem *problem, bool fixed_shape,
                     void (*visit)(void *user, const described_step *step), void *user) {
    static const cvk_backend_ops ops = {.list_kernels = list_kernels};
    visitor self = {cvk_gpu_backend(&ops), gpu, {.backend = &self.base}, problem, fixed_shape, visit, user};
    REQUIRE_OK(cvk_list_plans(&self.context, problem,
                              &(cvk_plan_options){sizeof(cvk_plan_options), .flags = CVK_ALLOW_ATOMICS | CVK_MEASURE},
                              visit_plan, &self));
}

cvk_nvrtc described_nvrtc(void) {
    enum { NEWEST_CUDA = 15 };
    cvk_nvrtc nvrtc;
    if (cvk_nvrtc_load(&nvrtc, NEWEST_CUDA) == CVK_OK) return nvrtc;
    printf("Skipped: NVRTC was not found\n");
    exit(TEST_SKIPPED);
}
