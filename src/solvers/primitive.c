/* The innermost solver: asks the back end for kernels, and gives each the filter and the output that it asks for. */
#include "core/arithmetic.h"
#include "core/types.h"
#include "core/views.h"
#include "solvers/solvers.h"

/* Copies the filter to [phase][group][k / block][d][h][w][c][block]. The phases share one view, so each takes the room
 * of the largest. */
static void pack_filter(cvk_draft *draft, cvk_conv *conv, int32_t type, int64_t block) {
    cvk_extents blocks = {conv->groups, cvk_ceil_div(conv->k, block), conv->c * block, {0}};
    for (int i = 0; i < conv->phase_count; i++)
        for (int axis = 0; axis < CVK_AXES; axis++)
            blocks.axis[axis] = cvk_max(blocks.axis[axis], conv->phases[i].taps[axis]);
    const int64_t phase_elements = cvk_element_count(&blocks), pads = conv->k % block != 0;
    const cvk_view from = conv->filter;
    cvk_view to =
        cvk_dense_filter(cvk_reserve(draft, CVK_FOR_FILTER, type, conv->phase_count * phase_elements), &blocks);
    to.channel = block;

    for (int i = 0; i < conv->phase_count; i++) {
        cvk_phase *phase = &conv->phases[i];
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
            move.axes[move.rank++] = (cvk_move_axis){phase->taps[axis], from.axis[axis], to.axis[axis], 0};
        cvk_advance(&move.from, phase->filter_offset);
        phase->filter_offset = i * phase_elements;
        cvk_advance(&move.to, phase->filter_offset);
        cvk_simplify_move(&move);
        cvk_add_move(draft, CVK_FOR_FILTER, &move);
    }
    conv->filter = to;
}

static void add_up_partials(cvk_draft *draft, cvk_step *step) {
    cvk_conv *conv = &step->primitive.conv;
    const cvk_extents extents = cvk_out_extents(conv, conv->phases);
    step->partial_stride = cvk_round_up(cvk_element_count(&extents), 16 / cvk_type_bytes(CVK_F32));
    const cvk_place place = cvk_reserve(draft, CVK_AFTER, CVK_F32, step->kernel.partials * step->partial_stride);
    const cvk_view partial = cvk_dense_image(place, &extents);

    cvk_move sum = cvk_copy_move(&partial, &conv->out, &extents, conv->k);
    cvk_advance(&sum.to, conv->phases[0].out_offset);
    sum.terms = step->kernel.partials;
    sum.term_stride = step->partial_stride;
    cvk_add_move(draft, CVK_AFTER, &sum);
    conv->out = partial;
    conv->phases[0].out_offset = 0;
}

typedef struct {
    cvk_draft draft;
    const cvk_primitive *primitive;
    bool packing_kernels, other_kernels; /* which to offer */
} request;

static void offer_kernel(void *user, const cvk_kernel *kernel) {
    const request *asked = user;
    cvk_draft draft = asked->draft;
    if (!(kernel->filter_block ? asked->packing_kernels : asked->other_kernels)) return;
    if (!cvk_wants_kernel(&draft, kernel)) return;
    cvk_step step = {.primitive = *asked->primitive, .kernel = *kernel};
    if (kernel->filter_block) pack_filter(&draft, &step.primitive.conv, CVK_F32, kernel->filter_block);
    if (kernel->partials > 1) add_up_partials(&draft, &step);
    cvk_offer(draft, &step);
}

void cvk_solve_primitive(cvk_draft draft, const cvk_primitive *primitive) {
    const cvk_backend *backend = draft.search->backend;
    const cvk_place filter = primitive->conv.filter.place;
    const bool gone_at_run = draft.search->options.flags & CVK_PACKED_FILTER && filter.buffer == CVK_BUFFER_B;
    backend->ops->list_kernels(backend, primitive, offer_kernel, &(request){draft, primitive, true, !gone_at_run});
    if (!gone_at_run) return;

    /* A run gets the packed filter alone, so even the kernels that could read the caller's need a copy. */
    cvk_primitive copied = *primitive;
    pack_filter(&draft, &copied.conv, filter.type, 1);
    backend->ops->list_kernels(backend, &copied, offer_kernel, &(request){draft, &copied, false, true});
}
