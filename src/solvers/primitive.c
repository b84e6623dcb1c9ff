/* The innermost solver: asks the back end for kernels, and gives each the filter and the output that it asks for. */
#include "core/arithmetic.h"
#include "core/types.h"
#include "core/views.h"
#include "solvers/solvers.h"

/* Copies the filter to [group][k / block][d][h][w][c][block]. */
static void pack_filter(cvk_draft *draft, cvk_conv *conv, int32_t type, int64_t block) {
    cvk_extents blocks = cvk_filter_extents(conv);
    blocks.outer = cvk_ceil_div(conv->k, block);
    blocks.channels *= block;
    const cvk_view from = conv->filter;
    cvk_view to = cvk_dense_filter(cvk_reserve(draft, CVK_FOR_FILTER, type, cvk_element_count(&blocks)), &blocks);
    to.channel = block;

    const int64_t pads = conv->k % block != 0;
    cvk_move move = {
        .from = from.place,
        .to = to.place,
        .axes = {{conv->groups, from.group, to.group, 0},
                 {blocks.outer, from.outer * block, to.outer, pads * block},
                 {conv->c, from.channel, to.channel, 0},
                 {block, from.outer, 1, pads}},
        .rank = 4,
        .limit = pads ? conv->k : 1,
        .terms = 1,
    };
    for (int axis = 0; axis < CVK_AXES; axis++)
        move.axes[move.rank++] = (cvk_move_axis){conv->taps[axis], from.axis[axis], to.axis[axis], 0};
    cvk_simplify_move(&move);
    cvk_add_move(draft, CVK_FOR_FILTER, &move);
    conv->filter = to;
}

cvk_move cvk_redirect_to_partials(cvk_draft *draft, cvk_step *step, bool accumulates) {
    cvk_conv *conv = &step->primitive.conv;
    const bool correlates = cvk_correlates(step->primitive.kind);
    cvk_view *result = correlates ? &conv->filter : &conv->out;
    const cvk_extents extents = correlates ? cvk_filter_extents(conv) : cvk_out_extents(conv);
    step->partial_stride = cvk_round_up(cvk_element_count(&extents), 16 / cvk_type_bytes(CVK_F32));
    const cvk_place place = cvk_reserve(draft, CVK_AFTER, CVK_F32, step->kernel.partials * step->partial_stride);
    const cvk_view partial = correlates ? cvk_dense_filter(place, &extents) : cvk_dense_image(place, &extents);

    cvk_move sum = cvk_copy_move(&partial, result, &extents, extents.channels);
    sum.terms = step->kernel.partials;
    sum.term_stride = step->partial_stride;
    sum.accumulates = accumulates;
    *result = partial;
    step->primitive.accumulates = false;
    return sum;
}

typedef struct {
    cvk_draft draft;
    const cvk_primitive *primitive;
    bool accumulates;
    bool packing_kernels, other_kernels; /* which to offer */
} request;

static void offer_kernel(void *user, const cvk_kernel *kernel) {
    const request *asked = user;
    cvk_draft draft = asked->draft;
    if (!(kernel->filter_block ? asked->packing_kernels : asked->other_kernels)) return;
    if (asked->accumulates && !asked->primitive->accumulates && kernel->partials <= 1) return;
    if (!cvk_wants_kernel(&draft, kernel)) return;
    cvk_step step = {.primitive = *asked->primitive, .kernel = *kernel};
    if (kernel->filter_block) pack_filter(&draft, &step.primitive.conv, CVK_F32, kernel->filter_block);
    if (kernel->partials > 1) {
        const cvk_move sum = cvk_redirect_to_partials(&draft, &step, asked->accumulates);
        cvk_add_move(&draft, CVK_AFTER, &sum);
    }
    cvk_offer(draft, &step);
}

void cvk_solve_primitive(cvk_draft draft, const cvk_primitive *primitive, bool accumulates) {
    const cvk_backend *backend = draft.search->backend;
    const cvk_place filter = primitive->conv.filter.place;
    const bool gone_at_run = draft.search->options.flags & CVK_PACKED_FILTER && filter.buffer == CVK_BUFFER_B;
    backend->ops->list_kernels(backend, primitive, offer_kernel,
                               &(request){draft, primitive, accumulates, true, !gone_at_run});
    if (!gone_at_run) return;

    /* A run gets the packed filter alone, so even the kernels that could read the caller's need a copy. */
    cvk_primitive copied = *primitive;
    pack_filter(&draft, &copied.conv, filter.type, 1);
    backend->ops->list_kernels(backend, &copied, offer_kernel, &(request){draft, &copied, accumulates, false, true});
}
