/* The innermost solver: asks the back end for kernels, and gives each the filter and the output that it asks for. */
#include "core/arithmetic.h"
#include "core/types.h"

#include "solvers/solvers.h"

cvk_move cvk_reserve_packed_filter(cvk_draft *draft, cvk_conv *conv, int32_t type, int64_t block,
                                   const int64_t taps[CVK_AXES]) {
    const cvk_extents blocks = {
        conv->groups, cvk_ceil_div(conv->k, block), conv->c * block, {taps[0], taps[1], taps[2]}};
    const cvk_view from = conv->filter;
    cvk_view to = cvk_dense_filter(cvk_reserve(draft, CVK_FOR_FILTER, type, cvk_element_count(&blocks)), &blocks);
    to.channel = block;
    conv->filter = to;

    const int64_t pads = conv->k % block != 0;
    return (cvk_move){
        .from = from.place,
        .to = to.place,
        .axes = {{conv->groups, from.group, to.group, 0, 0},
                 {blocks.outer, from.outer * block, to.outer, pads * block, 0},
                 {conv->c, from.channel, to.channel, 0, 0},
                 {block, from.outer, 1, pads, 0}},
        .rank = 4,
        .limit = pads ? conv->k : 1,
        .terms = 1,
    };
}

/* Copies the filter to [group][k / block][d][h][w][c][block]. */
static void pack_filter(cvk_draft *draft, cvk_conv *conv, int32_t type, int64_t block) {
    const cvk_view from = conv->filter;
    cvk_move move = cvk_reserve_packed_filter(draft, conv, type, block, conv->taps);
    for (int axis = 0; axis < CVK_AXES; axis++)
        move.axes[move.rank++] = (cvk_move_axis){conv->taps[axis], from.axis[axis], conv->filter.axis[axis], 0, 0};
    cvk_simplify_move(&move);
    cvk_add_move(draft, CVK_FOR_FILTER, &move);
}

/* The filter as one of a single tap, whose channels are all its terms. */
static void join_taps(cvk_draft *draft, cvk_task *task) {
    cvk_conv *conv = &task->conv;
    if (!cvk_window_pitch(conv, false)) cvk_stage(draft, task, CVK_FILTER, conv->filter.place.type, conv->c);
    conv->filter.channel = cvk_window_pitch(conv, false);
    conv->c *= cvk_volume(conv->taps);
    for (int axis = 0; axis < CVK_AXES; axis++) {
        conv->taps[axis] = 1;
        conv->filter.axis[axis] = 0;
    }
}

/* Copies the filter to [group][k / block][d][h][w][c / depth][block][depth]. A move pads along one axis only, so ragged
 * channels are padded by a copy of their own. */
static void pack_deep_filter(cvk_draft *draft, cvk_conv *conv, const cvk_kernel *kernel) {
    const int64_t depth = kernel->filter_depth, block = kernel->filter_block;
    const int32_t type = conv->filter.place.type;
    cvk_task padded = {.conv = *conv};
    if (kernel->filter_terms) join_taps(draft, &padded);
    const int64_t given = padded.conv.c;
    const bool is_dense = cvk_window_pitch(&padded.conv, false);
    padded.conv.c = cvk_round_up(given, cvk_max(kernel->filter_terms, depth));
    if (padded.conv.c > given || !is_dense) cvk_stage(draft, &padded, CVK_FILTER, type, given);
    const int64_t pitch = cvk_window_pitch(&padded.conv, false), terms = padded.conv.c * cvk_volume(padded.conv.taps);

    cvk_move move = cvk_reserve_packed_filter(draft, &padded.conv, type, block, padded.conv.taps);
    move.axes[2] = (cvk_move_axis){terms / depth, depth * pitch, depth * block, 0, 0};
    move.axes[3].to = depth;
    move.axes[move.rank++] = (cvk_move_axis){depth, pitch, 1, 0, 0};
    cvk_simplify_move(&move);
    cvk_add_move(draft, CVK_FOR_FILTER, &move);
    conv->filter = padded.conv.filter;
    conv->filter.channel = depth * block;
}

cvk_move cvk_redirect_to_partials(cvk_draft *draft, cvk_step *step, bool accumulates) {
    cvk_conv *conv = &step->primitive.conv;
    const bool correlates = cvk_correlates(step->primitive.kind);
    const int32_t type = cvk_sum_type(conv->in.place.type);
    cvk_view *result = correlates ? &conv->filter : &conv->out;
    const cvk_extents extents = correlates ? cvk_filter_extents(conv) : cvk_out_extents(conv);
    step->partial_stride = cvk_round_up(cvk_element_count(&extents), 16 / cvk_type_bytes(type));
    const cvk_place place = cvk_reserve(draft, CVK_AFTER, type, step->kernel.partials * step->partial_stride);
    const cvk_view partial = step->kernel.keeps_order ? cvk_dense_like(place, &extents, result)
                             : correlates             ? cvk_dense_filter(place, &extents)
                                                      : cvk_dense_image(place, &extents);

    cvk_move sum = cvk_finishing_move(&partial, result, &extents, &conv->epilogue, conv->k);
    sum.terms = step->kernel.partials;
    sum.term_stride = step->partial_stride;
    sum.accumulates = accumulates;
    conv->epilogue = (cvk_epilogue){0};
    *result = partial;
    step->primitive.accumulates = false;
    return sum;
}

static void add_table(cvk_draft *draft, cvk_step *step) {
    step->primitive.table = cvk_reserve(draft, CVK_ONCE, CVK_U8, step->kernel.table_bytes);
    cvk_primitive tabulate = step->primitive;
    tabulate.kind = tabulate.kind == CVK_CONTRACT ? CVK_TABULATE_CONTRACT : CVK_TABULATE_CORRELATE;
    cvk_add_primitive(draft, CVK_ONCE, &tabulate);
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
    cvk_conv *conv = &step.primitive.conv;
    if (kernel->winograd_outputs)
        cvk_pack_winograd_filter(&draft, &step);
    else if (kernel->filter_block && kernel->filter_depth > 1)
        pack_deep_filter(&draft, conv, kernel);
    else if (kernel->filter_block)
        pack_filter(&draft, conv, cvk_sum_type(conv->filter.place.type), kernel->filter_block);
    if (kernel->partials > 1) {
        const cvk_move sum = cvk_redirect_to_partials(&draft, &step, asked->accumulates);
        cvk_add_move(&draft, CVK_AFTER, &sum);
    }
    if (kernel->table_bytes) add_table(&draft, &step);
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

void cvk_solve_points(cvk_draft draft, cvk_conv conv, bool correlates) {
    enum { WIDEST_THIN_GROUP = 8 };
    conv.allows_tf32 = false; /* a transform magnifies what its operands lose */
    cvk_task points = {.conv = conv, .correlates = correlates};
    cvk_crop(&points);
    cvk_fold(&points.conv);
    cvk_primitive product = {correlates ? CVK_CORRELATE : CVK_CONTRACT, .conv = points.conv};
    cvk_solve_primitive(draft, &product, false);
    product.kind = correlates ? CVK_STENCIL_CORRELATE : CVK_STENCIL;
    if (conv.k <= WIDEST_THIN_GROUP) cvk_solve_primitive(draft, &product, false);
}
