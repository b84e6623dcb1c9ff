/* Running a plan: from a call's arguments to each step's operands. */
#include <inttypes.h>
#include <stddef.h>

#include "core/error.h"
#include "core/plan.h"
#include "core/sized.h"
#include "core/types.h"

/* The memory of one call, by cvk_buffer. */
typedef struct {
    char *base[CVK_BUFFERS];
    cvk_epilogue_args epilogue;
} buffers;

static cvk_status bind(const cvk_plan *plan, buffers *bound, cvk_buffer buffer, const void *memory, const char *name) {
    if (!plan->alignments[buffer]) return CVK_OK;
    CVK_TRY(cvk_require(memory, name));
    if ((uintptr_t)memory % plan->alignments[buffer])
        return CVK_FAIL(CVK_INVALID, "%s (%p) has to be aligned to %d bytes%s", name, memory, plan->alignments[buffer],
                        buffer < CVK_BUFFER_PACKED && plan->alignments[buffer] == plan->backend->alignment
                            ? "; a plan made with CVK_UNALIGNED asks less"
                            : "");
    bound->base[buffer] = (char *)memory;
    return CVK_OK;
}

static void *address(const buffers *bound, const cvk_place *place) {
    return place ? bound->base[place->buffer] + place->offset : NULL;
}

static cvk_operands at_places(const buffers *bound, const cvk_place *a, const cvk_place *b, const cvk_place *result) {
    cvk_operands operands = {address(bound, a), address(bound, b), address(bound, result), .epilogue = bound->epilogue};
    if (result->buffer == CVK_BUFFER_OUT && bound->base[CVK_BUFFER_RESIDUAL])
        operands.epilogue.residual = bound->base[CVK_BUFFER_RESIDUAL] + result->offset;
    return operands;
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

/* A plan may divide its epilogue between two steps. */
static void keep_own_terms(const cvk_epilogue *epilogue, const buffers *bound, cvk_epilogue_args *args) {
    if (!(epilogue->features & CVK_SCALE)) args->scale = 1;
    if (!(epilogue->features & CVK_RESIDUAL_SCALE)) args->residual_scale = 1;
    if (!(epilogue->features & CVK_OUTPUT_SCALE)) args->output_scale = 1;
    if (!(epilogue->features & CVK_Y_ZERO_POINT)) args->y_zero_point = 0;
    if (epilogue->features & CVK_X_ZERO_POINT) args->filter_sums = address(bound, &epilogue->filter_sums);
}

typedef enum { PACKING, FIRST_ROUND, LATER_ROUND } occasion;

static cvk_status run_steps(const cvk_plan *plan, occasion now, const buffers *bound, void *stream) {
    for (const cvk_step *step = plan->steps; step < plan->steps + plan->step_count; step++) {
        if (step->filter_only != (now == PACKING) || (step->once && now == LATER_ROUND)) continue;
        cvk_operands operands = operands_of(&step->primitive, bound);
        if (step->kernel.scratch_bytes) operands.scratch = bound->base[CVK_BUFFER_WORKSPACE] + step->scratch_offset;
        if (step->kernel.table_bytes) operands.table = address(bound, &step->primitive.table);
        const cvk_epilogue *epilogue = cvk_epilogue_of(&step->primitive);
        if (epilogue) keep_own_terms(epilogue, bound, &operands.epilogue);
        CVK_TRY(plan->backend->ops->run(plan->backend, step, &operands, stream));
    }
    return CVK_OK;
}

static cvk_status run_rounds(const cvk_plan *plan, bool packs, buffers bound, void *stream) {
    const cvk_rounds *rounds = &plan->rounds;
    const int64_t strides[CVK_BUFFERS] = {[CVK_BUFFER_A] = rounds->a_bytes,
                                          [CVK_BUFFER_B] = rounds->b_bytes,
                                          [CVK_BUFFER_OUT] = rounds->out_bytes,
                                          [CVK_BUFFER_RESIDUAL] = rounds->out_bytes,
                                          [CVK_BUFFER_PACKED] = rounds->packed_bytes};
    CVK_TRY(run_steps(plan, packs ? PACKING : FIRST_ROUND, &bound, stream));
    for (int64_t round = 1; round < rounds->count && (!packs || rounds->b_bytes); round++) {
        for (int buffer = 0; buffer < CVK_BUFFERS; buffer++)
            if (bound.base[buffer]) bound.base[buffer] += strides[buffer];
        CVK_TRY(run_steps(plan, packs ? PACKING : LATER_ROUND, &bound, stream));
    }
    return CVK_OK;
}

typedef struct {
    const cvk_plan *plan;
    bool packs;
    const buffers *bound;
} call;

static void run_call(const void *job) {
    const call *self = job;
    run_rounds(self->plan, self->packs, *self->bound, NULL);
}

static cvk_status start(const cvk_plan *plan, bool packs, const buffers *bound, void *stream) {
    cvk_backend *backend = plan->backend;
    if (!backend->ops->run_together) return run_rounds(plan, packs, *bound, stream);
    backend->ops->run_together(backend, plan->seconds, run_call, &(call){plan, packs, bound});
    return CVK_OK;
}

static cvk_status check_zero_point(int32_t value, int32_t type, const char *name) {
    const int32_t least = type == CVK_I8 ? INT8_MIN : 0;
    if (cvk_type_bytes(type) > 1 || (value >= least && value <= least + UINT8_MAX)) return CVK_OK;
    return CVK_FAIL(CVK_INVALID, "args.%s is %d, outside the range of %s", name, value, cvk_type(type)->name);
}

static cvk_status bind_epilogue(const cvk_plan *plan, buffers *bound, const cvk_args *args) {
    CVK_TRY(bind(plan, bound, CVK_BUFFER_BIAS, args->bias, "args.bias"));
    CVK_TRY(bind(plan, bound, CVK_BUFFER_CHANNEL_SCALES, args->channel_scales, "args.channel_scales"));
    CVK_TRY(bind(plan, bound, CVK_BUFFER_RESIDUAL, args->residual, "args.residual"));
    bound->epilogue = (cvk_epilogue_args){
        .scale = args->scale,
        .residual_scale = args->residual_scale,
        .output_scale = args->output_scale,
        .bias = bound->base[CVK_BUFFER_BIAS],
        .channel_scales = bound->base[CVK_BUFFER_CHANNEL_SCALES],
        .x_zero_point = plan->features & CVK_X_ZERO_POINT ? args->x_zero_point : 0,
        .y_zero_point = plan->features & CVK_Y_ZERO_POINT ? args->y_zero_point : 0,
    };
    CVK_TRY(check_zero_point(bound->epilogue.x_zero_point, plan->x_type, "x_zero_point"));
    return check_zero_point(bound->epilogue.y_zero_point, plan->y_type, "y_zero_point");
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
    CVK_TRY(bind_epilogue(plan, &bound, &args));
    return start(plan, false, &bound, args.stream);
}

cvk_status cvk_pack_filter(const cvk_plan *plan, const void *filter, void *packed, void *stream) {
    buffers bound = {0};
    CVK_TRY(cvk_require(plan, "plan"));
    if (!plan->takes_packed_filter) return CVK_FAIL(CVK_INVALID, "the plan was made without CVK_PACKED_FILTER");
    CVK_TRY(bind(plan, &bound, CVK_BUFFER_B, filter, "filter"));
    CVK_TRY(bind(plan, &bound, CVK_BUFFER_PACKED, packed, "packed"));
    return start(plan, true, &bound, stream);
}
