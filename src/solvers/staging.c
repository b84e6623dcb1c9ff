/* Copies of operands in the workspace. */
#include "core/arithmetic.h"
#include "core/types.h"
#include "solvers/solvers.h"

cvk_moment cvk_moment_of(const cvk_task *task, cvk_operand operand) {
    return operand == cvk_result_of(task) ? CVK_AFTER : operand == CVK_FILTER ? CVK_FOR_FILTER : CVK_BEFORE;
}

typedef struct {
    cvk_view theirs, ours;
    bool written;
    /* Of the way back. */
    bool accumulates;
    cvk_epilogue epilogue;
    int64_t group_channels;
} copy;

static void add_copy(cvk_draft *draft, cvk_moment moment, const copy *how, cvk_move move) {
    move.accumulates = how->accumulates;
    cvk_add_move(draft, moment, &move);
}

static cvk_move move_of(const copy *how, const cvk_extents *extents, int64_t channels_read) {
    return how->written ? cvk_finishing_move(&how->ours, &how->theirs, extents, &how->epilogue, how->group_channels)
                        : cvk_copy_move(&how->theirs, &how->ours, extents, channels_read);
}

static cvk_move_axis axis_of(const copy *how, int64_t extent, int64_t theirs, int64_t ours) {
    return (cvk_move_axis){extent, how->written ? ours : theirs, how->written ? theirs : ours, 0,
                           cvk_reads_channel(&how->epilogue) ? ours : 0};
}

/* The whole blocks, and then the last one if it has spare lanes. */
static void copy_blocks(cvk_draft *draft, const cvk_task *task, cvk_operand operand, copy how, cvk_extents extents) {
    const cvk_blocking blocks = task->blocks[operand];
    const bool along_outer = operand == CVK_FILTER && task->operation == CVK_BACKWARD_DATA;
    const bool spans_groups = operand != CVK_FILTER && !task->groups_are_samples;
    int64_t *along = along_outer ? &extents.outer : &extents.channels;
    const int64_t count = *along * (spans_groups ? extents.groups : 1), pitch = along_outer ? how.ours.outer : 1;
    *along = 1;
    if (spans_groups) extents.groups = 1;
    for (int is_last = 0; is_last < 2; is_last++) {
        cvk_move move = move_of(&how, &extents, extents.channels);
        move.axes[move.rank++] = axis_of(&how, is_last ? 1 : count / blocks.lanes, blocks.stride, blocks.lanes * pitch);
        move.axes[move.rank++] = axis_of(&how, is_last ? count % blocks.lanes : blocks.lanes, 1, pitch);
        move.first_channel = is_last ? count / blocks.lanes * blocks.lanes : 0;
        cvk_simplify_move(&move);
        add_copy(draft, cvk_moment_of(task, operand), &how, move);
        cvk_advance(&how.theirs.place, count / blocks.lanes * blocks.stride);
        cvk_advance(&how.ours.place, count / blocks.lanes * blocks.lanes * pitch);
    }
}

int64_t cvk_staged_pitch(const cvk_draft *draft, const cvk_task *task, int32_t type) {
    const int64_t k = task->conv.k, per_vector = draft->search->backend->vector_bytes / cvk_type_bytes(type);
    const bool helps = task->correlates && draft->family->handling == CVK_MULTIPLIES && cvk_type_bytes(type) == 2 &&
                       !task->blocks[CVK_OUT].lanes;
    return helps && per_vector && k > 2 * per_vector ? cvk_round_up(k, per_vector) : k;
}

void cvk_stage(cvk_draft *draft, cvk_task *task, cvk_operand operand, int32_t type, int64_t given_c) {
    cvk_conv *conv = &task->conv;
    cvk_view *view = cvk_view_of(conv, operand);
    const cvk_moment moment = cvk_moment_of(task, operand);
    cvk_extents extents = cvk_extents_of(conv, operand);
    const int64_t given = operand == CVK_OUT ? extents.channels : given_c;
    if (operand == CVK_OUT) extents.channels = cvk_staged_pitch(draft, task, type);
    /* An epilogue stays with the kernel if it can, since its results may be narrower than the sums. */
    const bool takes_epilogue = operand == CVK_OUT && cvk_has_epilogue(&conv->epilogue) &&
                                (type != view->place.type || conv->epilogue.features & CVK_RESIDUAL ||
                                 draft->family->handling == CVK_TRANSFORMS);
    if (takes_epilogue) type = cvk_sum_type(conv->in.place.type);
    const cvk_place place = cvk_reserve(draft, moment, type, cvk_element_count(&extents));
    copy how = {*view, operand == CVK_FILTER ? cvk_dense_filter(place, &extents) : cvk_dense_image(place, &extents),
                .written = moment == CVK_AFTER};
    if (how.written) {
        how.accumulates = task->accumulates;
        how.group_channels = extents.channels;
        task->accumulates = false;
        extents.channels = given;
    }
    if (takes_epilogue) {
        how.epilogue = conv->epilogue;
        conv->epilogue = (cvk_epilogue){0};
    }
    if (task->blocks[operand].lanes)
        copy_blocks(draft, task, operand, how, extents);
    else
        add_copy(draft, moment, &how, move_of(&how, &extents, given));
    task->blocks[operand] = (cvk_blocking){0};
    *view = how.ours;
}
