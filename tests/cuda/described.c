#include "described.h"

#include <search.h>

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
    void **listings; /* a tree: each plan is made by a search of its own, which asks for the same primitives again */
} visitor;

typedef struct {
    cvk_primitive primitive; /* first, so that a primitive serves for a search */
    char *kernels;
    size_t bytes;
} listing;

static int by_primitive(const void *a, const void *b) { return memcmp(a, b, sizeof(cvk_primitive)); }

static void write_kernel(void *file, const cvk_kernel *kernel) { fwrite(kernel, sizeof *kernel, 1, file); }

static const listing *listing_of(const visitor *self, const cvk_primitive *primitive) {
    listing *const *known = tfind(primitive, self->listings, by_primitive);
    if (known) return *known;
    listing *made = malloc(sizeof *made);
    FILE *file = made ? open_memstream(&made->kernels, &made->bytes) : NULL;
    if (!file) abort();
    memcpy(&made->primitive, primitive, sizeof *primitive);
    cvk_gpu_list_kernels(self->gpu, primitive, write_kernel, file);
    if (ferror(file) || fclose(file) || !tsearch(made, self->listings, by_primitive)) abort();
    return made;
}

static void free_listing(void *item) {
    free(((listing *)item)->kernels);
    free(item);
}

static void list_kernels(const cvk_backend *backend, const cvk_primitive *primitive, cvk_kernel_sink *sink,
                         void *user) {
    const listing *found = listing_of((const visitor *)backend, primitive);
    for (size_t at = 0; at < found->bytes; at += sizeof(cvk_kernel))
        sink(user, (const cvk_kernel *)(found->kernels + at));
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
    void *listings = NULL;
    visitor self = {cvk_gpu_backend(&ops), gpu, {.backend = &self.base}, problem, fixed_shape, visit, user, &listings};
    REQUIRE_OK(cvk_list_plans(&self.context, problem,
                              &(cvk_plan_options){sizeof(cvk_plan_options), .flags = CVK_ALLOW_ATOMICS | CVK_MEASURE},
                              visit_plan, &self));
    tdestroy(listings, free_listing);
}

bool described_launch_fits(const cvk_gpu *gpu, const cvk_launch *launch) {
    return launch->shared_bytes <= (unsigned)gpu->shared_per_block && launch->threads <= 1024 &&
           launch->blocks[0] >= 1 && launch->blocks[0] <= INT32_MAX && launch->blocks[1] >= 1 &&
           launch->blocks[1] <= 65535 && launch->cluster <= 8 &&
           (!launch->cluster || launch->blocks[1] % launch->cluster == 0);
}

cvk_nvrtc described_nvrtc(void) {
    enum { NEWEST_CUDA = 15 };
    cvk_nvrtc nvrtc;
    if (cvk_nvrtc_load(&nvrtc, NEWEST_CUDA) == CVK_OK) return nvrtc;
    printf("Skipped: NVRTC was not found\n");
    exit(TEST_SKIPPED);
}
