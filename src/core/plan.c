#include "core/plan.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/error.h"
#include "core/sized.h"

cvk_plan *cvk_fixed_copy(const cvk_plan *plan) {
    const size_t bytes = sizeof *plan + plan->step_count * sizeof *plan->steps, length = strlen(plan->recipe);
    cvk_plan *copy = malloc(bytes);
    if (!copy) return NULL;
    memcpy(copy, plan, bytes);
    snprintf(copy->recipe + length, sizeof copy->recipe - length, CVK_FIXED_SUFFIX);
    for (cvk_step *step = copy->steps; step < copy->steps + copy->step_count; step++) {
        step->prepared = NULL;
        step->fixed_shape = true;
    }
    return copy;
}

cvk_status cvk_compile_plans(int64_t count, cvk_plan *const *plans) {
    if (count < 1 || !plans[0]->backend->ops->compile) return CVK_OK;
    int64_t step_count = 0;
    for (int64_t i = 0; i < count; i++) step_count += plans[i]->step_count;
    cvk_step *steps = malloc(step_count * sizeof *steps), *next = steps;
    if (!steps) return CVK_OUT_OF_MEMORY();
    for (int64_t i = 0; i < count; next += plans[i++]->step_count)
        memcpy(next, plans[i]->steps, plans[i]->step_count * sizeof *steps);
    const cvk_status status = plans[0]->backend->ops->compile(plans[0]->backend, step_count, steps);
    free(steps);
    return status;
}

cvk_status cvk_prepare_plans(int64_t count, cvk_plan *const *plans) {
    CVK_TRY(cvk_compile_plans(count, plans));
    for (int64_t i = 0; i < count; i++) {
        cvk_backend *backend = plans[i]->backend;
        for (int step = 0; backend->ops->prepare && step < plans[i]->step_count; step++)
            CVK_TRY(backend->ops->prepare(backend, &plans[i]->steps[step]));
    }
    return CVK_OK;
}

cvk_status cvk_plan_describe(const cvk_plan *plan, cvk_plan_info *info) {
    CVK_TRY(cvk_require(plan, "plan"));
    const cvk_step *step = &plan->steps[plan->main_step];
    const cvk_kernel *kernel = &step->kernel;
    const bool uses_atomics = step->primitive.kind == CVK_CORRELATE && step->primitive.accumulates;
    cvk_plan_info ours = {
        .traits = (uses_atomics ? 0 : CVK_DETERMINISTIC) | (kernel->uses_matrix_units ? CVK_USES_MATRIX_UNITS : 0) |
                  plan->transform.trait,
        .workspace_bytes = plan->workspace_bytes,
        .packed_filter_bytes = plan->packed_bytes,
        .algorithm = plan->family,
        .kernel = kernel->name,
        .recipe = plan->recipe,
        .estimated_seconds = plan->seconds,
    };
    for (int i = 0; i < plan->rank; i++) ours.transform_length[i] = plan->transform.length[CVK_AXES - plan->rank + i];
    return cvk_write_sized("info", info, &ours, sizeof ours);
}

void cvk_plan_destroy(cvk_plan *plan) {
    for (int i = 0; plan && i < plan->step_count; i++) free(plan->steps[i].prepared);
    free(plan);
}

/* The memory of one call, by cvk_buffer. */
typedef struct {
    char *base[CVK_BUFFERS];
    float scale;
} buffers;

static cvk_status bind(const cvk_plan *plan, buffers *bound, cvk_buffer buffer, const void *memory, const char *name) {
    if (!plan->alignments[buffer]) return CVK_OK;
    CVK_TRY(cvk_require(memory, name));
    if ((uintptr_t)memory % plan->alignments[buffer])
        return CVK_FAIL(CVK_INVALID, "%s (%p) has to be aligned to %d bytes%s", name, memory, plan->alignments[buffer],
                        buffer <= CVK_BUFFER_OUT && plan->alignments[buffer] == plan->backend->alignment
                            ? "; a plan made with CVK_UNALIGNED asks less"
                            : "");
    bound->base[buffer] = (char *)memory;
    return CVK_OK;
}

static void *address(const buffers *bound, const cvk_place *place) {
    return place ? bound->base[place->buffer] + place->offset : NULL;
}

static cvk_operands at_places(const buffers *bound, const cvk_place *a, const cvk_place *b, const cvk_place *result) {
    return (cvk_operands){address(bound, a), address(bound, b), address(bound, result), .scale = bound->scale};
}

static cvk_operands operands_of(const cvk_primitive *primitive, const buffers *bound) {
    const cvk_conv *conv = &primitive->conv;
    switch (primitive->kind) {
    case CVK_CORRELATE:
    case CVK_STENCIL_CORRELATE:
        return at_places(bound, primitive->sums_only ? NULL : &conv->in.place, &conv->out.place, &conv->filter.place);
    case CVK_UNFOLD: return at_places(bound, &conv->in.place, NULL, &conv->out.place);
    case CVK_FOLD: return at_places(bound, &conv->out.place, NULL, &conv->in.place);
    case CVK_TABULATE_CONTRACT:
    case CVK_TABULATE_CORRELATE: return at_places(bound, NULL, NULL, &primitive->table);
    case CVK_REARRANGE:
    case CVK_TRANSFORM: /* these two start with their lines */
    case CVK_FOURIER: return at_places(bound, &primitive->move.from, NULL, &primitive->move.to);
    default: return at_places(bound, &conv->in.place, &conv->filter.place, &conv->out.place);
    }
}

typedef enum { PACKING, FIRST_ROUND, LATER_ROUND } occasion;

static cvk_status run_steps(const cvk_plan *plan, occasion now, const buffers *bound, void *stream) {
    for (const cvk_step *step = plan->steps; step < plan->steps + plan->step_count; step++) {
        if (step->filter_only != (now == PACKING) || (step->once && now == LATER_ROUND)) continue;
        cvk_operands operands = operands_of(&step->primitive, bound);
        if (step->kernel.scratch_bytes) operands.scratch = bound->base[CVK_BUFFER_WORKSPACE] + step->scratch_offset;
        if (step->kernel.table_bytes) operands.table = address(bound, &step->primitive.table);
        CVK_TRY(plan->backend->ops->run(plan->backend, step, &operands, stream));
    }
    return CVK_OK;
}

cvk_status cvk_run(const cvk_plan *plan, const cvk_args *given) {
    cvk_args args;
    buffers bound = {0};
    CVK_TRY(cvk_require(plan, "plan"));
    CVK_TRY(cvk_read_sized("args", given, &args, sizeof args));
    if (args.reserved) return CVK_FAIL(CVK_INVALID, "args.reserved has to be 0");
    CVK_TRY(bind(plan, &bound, CVK_BUFFER_A, args.a, "args.a"));
    CVK_TRY(bind(plan, &bound, plan->takes_packed_filter ? CVK_BUFFER_PACKED : CVK_BUFFER_B, args.b, "args.b"));
    CVK_TRY(bind(plan, &bound, CVK_BUFFER_OUT, args.out, "args.out"));
    CVK_TRY(bind(plan, &bound, CVK_BUFFER_BIAS_GRADIENT, args.bias_gradient, "args.bias_gradient"));
    if (args.workspace_bytes < (uint64_t)plan->workspace_bytes)
        return CVK_FAIL(CVK_INVALID, "args.workspace_bytes is %" PRIu64 ", and the plan needs %" PRId64,
                        args.workspace_bytes, plan->workspace_bytes);
    if (plan->workspace_bytes) CVK_TRY(bind(plan, &bound, CVK_BUFFER_WORKSPACE, args.workspace, "args.workspace"));
    bound.scale = (float)args.scale;
    CVK_TRY(run_steps(plan, FIRST_ROUND, &bound, args.stream));
    for (int64_t round = 1; round < plan->rounds.count; round++) {
        bound.base[CVK_BUFFER_A] += plan->rounds.a_bytes;
        bound.base[CVK_BUFFER_OUT] += plan->rounds.out_bytes;
        CVK_TRY(run_steps(plan, LATER_ROUND, &bound, args.stream));
    }
    return CVK_OK;
}

cvk_status cvk_pack_filter(const cvk_plan *plan, const void *filter, void *packed, void *stream) {
    buffers bound = {0};
    CVK_TRY(cvk_require(plan, "plan"));
    if (!plan->takes_packed_filter) return CVK_FAIL(CVK_INVALID, "the plan was made without CVK_PACKED_FILTER");
    CVK_TRY(bind(plan, &bound, CVK_BUFFER_B, filter, "filter"));
    CVK_TRY(bind(plan, &bound, CVK_BUFFER_PACKED, packed, "packed"));
    return run_steps(plan, PACKING, &bound, stream);
}
