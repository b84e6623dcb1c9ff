/* Gets rid of channel blocks, which most primitives do not know: by a copy, or where the blocks are whole by index
 * arithmetic. The blocks of c then become taps along an unused D axis, and those of k become groups that share their
 * input. */
#include "core/types.h"
#include "solvers/solvers.h"

/* The two tensors that have one of the channel axes, and their strides along it. */
typedef struct {
    int64_t *count;
    cvk_blocking *blocks[2];
    int64_t strides[2];
} channel_axis;

static channel_axis axis_of(cvk_task *task, bool is_c, cvk_blocking *none) {
    cvk_conv *conv = &task->conv;
    cvk_blocking *filter = is_c == (task->operation != CVK_BACKWARD_DATA) ? &task->blocks[CVK_FILTER] : none;
    return is_c ? (channel_axis){&conv->c, {&task->blocks[CVK_IN], filter}, {conv->in.channel, conv->filter.channel}}
                : (channel_axis){&conv->k, {&task->blocks[CVK_OUT], filter}, {conv->out.channel, conv->filter.outer}};
}

/* Shortens the axis to one block, and returns their number and the strides between them; 0 if it cannot. */
static int64_t split(channel_axis axis, int64_t *image_stride, int64_t *filter_stride) {
    const int64_t lanes = axis.blocks[0]->lanes ? axis.blocks[0]->lanes : axis.blocks[1]->lanes, count = *axis.count;
    if (!lanes || count % lanes || (axis.blocks[1]->lanes && axis.blocks[1]->lanes != lanes)) return 0;
    for (int i = 0; i < 2; i++) {
        *(i ? filter_stride : image_stride) = axis.blocks[i]->lanes ? axis.blocks[i]->stride : lanes * axis.strides[i];
        *axis.blocks[i] = (cvk_blocking){0};
    }
    *axis.count = lanes;
    return count / lanes;
}

static bool split_c(cvk_task *task) {
    cvk_conv *conv = &task->conv;
    if (conv->input[CVK_D] != 1 || conv->output[CVK_D] != 1 || conv->taps[CVK_D] != 1 || conv->pad[CVK_D]) return false;
    const int64_t blocks =
        split(axis_of(task, true, &(cvk_blocking){0}), &conv->in.axis[CVK_D], &conv->filter.axis[CVK_D]);
    if (blocks) conv->input[CVK_D] = conv->taps[CVK_D] = blocks;
    return blocks;
}

static bool split_k(cvk_task *task) {
    cvk_conv *conv = &task->conv;
    /* Copying an operand that the groups share would copy it for each. */
    const bool filter_is_left = task->blocks[CVK_FILTER].lanes && task->operation != CVK_BACKWARD_DATA;
    if (conv->groups > 1 || task->blocks[CVK_IN].lanes || filter_is_left) return false;
    /* Each new group counts the input again. */
    const cvk_extents in = cvk_in_extents(conv);
    if (cvk_element_count(&in) > CVK_LARGEST_SIZE / conv->k) return false;
    const int64_t blocks = split(axis_of(task, false, &(cvk_blocking){0}), &conv->out.group, &conv->filter.group);
    if (blocks) conv->groups = blocks;
    return blocks;
}

static void copy_the_rest(cvk_draft draft, cvk_task task) {
    const bool accumulates = task.accumulates; /* which a copy of the filter takes over */
    char copied[CVK_OPERANDS + 1] = "", *next = copied;
    for (cvk_operand operand = CVK_IN; operand < CVK_OPERANDS; operand++) {
        if (!task.blocks[operand].lanes) continue;
        const int32_t type = cvk_view_of(&task.conv, operand)->place.type;
        cvk_stage(&draft, &task, operand, operand == CVK_FILTER && task.accumulates ? cvk_sum_type(type) : type,
                  task.conv.c);
        *next++ = "xwy"[operand];
    }
    if (*copied) cvk_note(&draft, "unblock_%s", copied);
    if (task.bias_type) cvk_add_bias_gradient(&draft, &task, accumulates);
    cvk_solve_zero_point(draft, &task);
}

/* Four 8-bit channels are what matrix units take in a word, so a kernel may want them just as they lie. */
static void offer_blocks_of_bytes(cvk_draft draft, const cvk_task *task) {
    enum { LANES = 4 };
    cvk_primitive product = {CVK_BLOCKED_CONTRACT, .conv = task->conv};
    if (cvk_product_type(&task->conv, false) != CVK_I8 || task->conv.has_zero_point ||
        (task->conv.c | task->conv.k) % LANES)
        return;
    for (cvk_operand operand = CVK_IN; operand < CVK_OPERANDS; operand++) {
        if (task->blocks[operand].lanes != LANES) return;
        cvk_view_of(&product.conv, operand)->channel = task->blocks[operand].stride;
    }
    /* A packed filter would be a plain copy, which knows no blocks. */
    if (draft.search->options.flags & CVK_PACKED_FILTER) return;
    cvk_note(&draft, "%s", draft.family_name);
    cvk_solve_primitive(draft, &product, false);
}

void cvk_solve_blocks(cvk_draft draft, const cvk_task *task) {
    copy_the_rest(draft, *task);
    if (draft.family->handling > CVK_MULTIPLIES || cvk_moves_windows(task->operation) ||
        (task->conv.groups > 1 && !task->groups_are_samples))
        return;
    if (draft.family->solve == cvk_solve_implicit_gemm) offer_blocks_of_bytes(draft, task);
    cvk_task in_place = *task;
    if (split_c(&in_place)) copy_the_rest(draft, in_place);
    if (split_k(&in_place)) copy_the_rest(draft, in_place);
}
