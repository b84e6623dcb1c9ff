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
    bool accumulates, scales; /* the way back */
} copy;

static void add_copy(cvk_draft *draft, cvk_moment moment, const copy *how, cvk_move move) {
    move.accumulates = how->accumulates;
    move.scales = how->scales;
    cvk_add_move(draft, moment, &move);
}

static cvk_move move_of(const copy *how, const cvk_extents *extents, int64_t channels_read) {
    return cvk_copy_move(how->written ? &how->ours : &how->theirs, how->written ? &how->theirs : &how->ours, extents,
                         channels_read);
}

static cvk_move_axis axis_of(const copy *how, int64_t extent, int64_t theirs, int64_t ours) {
    return (cvk_move_axis){extent, how->written ? ours : theirs, how->written ? theirs : ours, 0, 0};
}

/* The whole blocks, and then the last one if it has spare lanes. */
static void copy_blocks(cvk_draft *draft, const cvk_task *task, cvk_operand operand, copy how, cvk_extents extents) {
    const cvk_blocking blocks = task->blocks[operand];
    const bool along_outer = operand == CVK_FILTER && task->operation == CVK_BACKWARD_DATA;
    int64_t *along = along_outer ? &extents.outer : &extents.channels;
    const int64_t count = *along * (operand == CVK_FILTER ? 1 : extents.groups),
                  pitch = along_outer ? how.ours.outer : 1;
    *along = 1;
    if (operand != CVK_FILTER) extents.groups = 1;
    for (int is_last = 0; is_last < 2; is_last++) {
        cvk_move move = move_of(&how, &extents, extents.channels);
        move.axes[move.rank++] = axis_of(&how, is_last ? 1 : count / blocks.lanes, blocks.stride, blocks.lanes * pitch);
        move.axes[move.rank++] = axis_of(&how, is_last ? count % blocks.lanes : blocks.lanes, 1, pitch);
        cvk_simplify_move(&move);
        add_copy(draft, cvk_moment_of(task, operand), &how, move);
        cvk_advance(&how.theirs.place, count / blocks.lanes * blocks.stride);
        cvk_advance(&how.ours.place, count / blocks.lanes * blocks.lanes * pitch);
    }
}

void cvk_stage(cvk_draft *draft, cvk_task *task, cvk_operand operand, int32_t type, int64_t given_c) {
    cvk_conv *conv = &task->conv;
    cvk_view *view = cvk_view_of(conv, operand);
    const cvk_moment moment = cvk_moment_of(task, operand);
    cvk_extents extents = cvk_extents_of(conv, operand);
    const int64_t given = operand == CVK_OUT ? extents.channels : given_c;
    const cvk_place place = cvk_reserve(draft, moment, type, cvk_element_count(&extents));
    copy how = {*view, operand == CVK_FILTER ? cvk_dense_filter(place, &extents) : cvk_dense_image(place, &extents),
                .written = moment == CVK_AFTER};
    if (how.written) {
        how.accumulates = task->accumulates;
        how.scales = conv->scales && type != view->place.type;
        task->accumulates = false;
        conv->scales &= !how.scales;
        extents.channels = given;
    }
    if (task->blocks[operand].lanes)
        copy_blocks(draft, task, operand, how, extents);
    else
        add_copy(draft, moment, &how, move_of(&how, &extents, given));
    task->blocks[operand] = (cvk_blocking){0};
    *view = how.ours;
}
