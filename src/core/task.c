#include "core/task.h"

#include "core/arithmetic.h"
#include "core/types.h"

/* Of x, w and y. */
static const cvk_buffer buffers[][CVK_OPERANDS] = {
    [CVK_FORWARD] = {CVK_BUFFER_A, CVK_BUFFER_B, CVK_BUFFER_OUT},
    [CVK_BACKWARD_DATA] = {CVK_BUFFER_OUT, CVK_BUFFER_B, CVK_BUFFER_A},
    [CVK_BACKWARD_FILTER] = {CVK_BUFFER_A, CVK_BUFFER_OUT, CVK_BUFFER_B},
    [CVK_IM2COL] = {CVK_BUFFER_A, CVK_BUFFER_B, CVK_BUFFER_OUT},
    [CVK_COL2IM] = {CVK_BUFFER_OUT, CVK_BUFFER_B, CVK_BUFFER_A},
};

static const cvk_tensor *tensor_of(const cvk_problem *p, cvk_operand operand) {
    return operand == CVK_IN ? &p->x : operand == CVK_FILTER ? &p->w : &p->y;
}

static cvk_place place_of(const cvk_problem *p, cvk_operand operand, int32_t alignment) {
    const cvk_type_row *type = cvk_type(tensor_of(p, operand)->type);
    return (cvk_place){type->stored, (int32_t)cvk_max(alignment, type->bytes), buffers[p->operation][operand], 0};
}

/* Of one element in a buffer that has one for each output channel; 0 if it is not used, or not of that kind. */
static int64_t vector_bytes(const cvk_problem *p, cvk_buffer buffer) {
    if (buffer == CVK_BUFFER_CHANNEL_SCALES)
        return p->features & CVK_CHANNEL_SCALES ? cvk_type_bytes(cvk_sum_type(p->x.type)) : 0;
    const uint32_t feature = buffer == CVK_BUFFER_BIAS            ? CVK_BIAS
                             : buffer == CVK_BUFFER_BIAS_GRADIENT ? CVK_BIAS_GRADIENT
                                                                  : 0;
    return p->features & feature ? cvk_type_bytes(p->bias_type) : 0;
}

void cvk_buffer_alignments(const cvk_checked_problem *problem, int32_t alignment, int32_t bytes[CVK_BUFFERS]) {
    const cvk_problem *p = &problem->given;
    for (cvk_operand operand = CVK_IN; operand < CVK_OPERANDS; operand++) {
        const cvk_place place = place_of(p, operand, alignment);
        bytes[place.buffer] = cvk_buffer_bytes(problem, place.buffer) ? place.alignment : 0;
    }
    bytes[CVK_BUFFER_BIAS_GRADIENT] = (int32_t)vector_bytes(p, CVK_BUFFER_BIAS_GRADIENT);
    for (cvk_buffer vector = CVK_BUFFER_BIAS; vector <= CVK_BUFFER_CHANNEL_SCALES; vector++)
        bytes[vector] = vector_bytes(p, vector) ? (int32_t)cvk_max(alignment, vector_bytes(p, vector)) : 0;
    bytes[CVK_BUFFER_RESIDUAL] = p->features & CVK_RESIDUAL ? bytes[CVK_BUFFER_OUT] : 0;
    bytes[CVK_BUFFER_PACKED] = bytes[CVK_BUFFER_WORKSPACE] = 16;
}

int64_t cvk_buffer_bytes(const cvk_checked_problem *problem, cvk_buffer buffer) {
    const cvk_problem *p = &problem->given;
    const int64_t bytes[] = {problem->x_bytes, problem->w_bytes, problem->y_bytes};
    for (cvk_operand operand = CVK_IN; operand < CVK_OPERANDS; operand++)
        if (buffers[p->operation][operand] == buffer) return bytes[operand];
    return buffer == CVK_BUFFER_RESIDUAL && p->features & CVK_RESIDUAL ? problem->y_bytes
                                                                       : p->k * vector_bytes(p, buffer);
}

static void add_view(cvk_task *task, const cvk_problem *p, cvk_operand operand, int32_t alignment) {
    const cvk_tensor *tensor = tensor_of(p, operand);
    const cvk_conv *conv = &task->conv;
    const int64_t lanes = cvk_layout_lanes(tensor->layout), per_group = operand == CVK_OUT ? conv->k : conv->c;
    cvk_view *view = cvk_view_of(&task->conv, operand);
    *view = (cvk_view){
        .place = place_of(p, operand, alignment),
        .outer = tensor->strides[0],
        .channel = lanes > 1 ? 1 : tensor->strides[1],
    };
    for (int i = 0; i < p->rank; i++) view->axis[CVK_AXES - p->rank + i] = tensor->strides[2 + i];
    /* One block alone is channels last, with gaps. */
    if (lanes > 1 && per_group * (operand == CVK_FILTER ? 1 : conv->groups) > lanes)
        task->blocks[operand] = (cvk_blocking){lanes, tensor->strides[1]};
    if (conv->groups == 1) return;
    view->group = operand == CVK_FILTER         ? conv->k * view->outer
                  : tensor->layout == CVK_GNHWC ? conv->n * view->outer
                                                : per_group * view->channel;
}

static void add_window_matrix(cvk_conv *conv, int32_t layout) {
    cvk_array matrix = cvk_window_array(conv);
    matrix.view.place = conv->out.place;
    cvk_lay_out(&matrix, layout == CVK_NHWC ? "cpgwhdn" : layout == CVK_GNHWC ? "cpwhdng" : "whdpcgn", 1);
    cvk_use_window_matrix(conv, &matrix);
}

static void give_samples_filters(cvk_task *task, int64_t stride) {
    cvk_conv *conv = &task->conv;
    const bool has_blocks = task->blocks[CVK_IN].lanes || task->blocks[CVK_OUT].lanes;
    if (conv->groups == 1) {
        conv->in.group = conv->in.outer;
        conv->filter.group = stride;
        conv->out.group = conv->out.outer;
    } else if (has_blocks || conv->in.outer != conv->groups * conv->in.group ||
               conv->out.outer != conv->groups * conv->out.group) {
        task->filter_per_sample = stride;
        return;
    }
    task->groups_are_samples = conv->groups == 1;
    conv->groups *= conv->n;
    conv->n = 1;
    cvk_tidy_views(conv);
}

static cvk_conv geometry_of(const cvk_checked_problem *problem) {
    const cvk_problem *p = &problem->given;
    cvk_conv conv = {.groups = p->groups, .n = p->n, .c = p->c / p->groups, .k = p->k / p->groups};
    for (int axis = 0; axis < CVK_AXES; axis++) {
        const int64_t i = axis - CVK_AXES + p->rank;
        conv.input[axis] = i < 0 ? 1 : p->input[i];
        conv.output[axis] = i < 0 ? 1 : problem->output[i];
        conv.taps[axis] = i < 0 ? 1 : p->filter[i];
        conv.pad[axis] = i < 0 ? 0 : p->pad_begin[i];
        conv.stride[axis] = conv.output[axis] == 1 ? 1 : p->stride[i];
        conv.dilation[axis] = conv.taps[axis] == 1 ? 1 : p->dilation[i];
        conv.upsample[axis] = 1;
    }
    return conv;
}

/* dx[h] = sum over r of dy[(h + pad - r * dilation) / stride] * w[r]: a convolution of the upsampled dy with the filter
 * read backwards, and with its two channel axes swapped. */
cvk_conv cvk_transposed(const cvk_conv *conv) {
    cvk_conv turned = *conv;
    turned.c = conv->k;
    turned.k = conv->c;
    turned.in = conv->out;
    turned.out = conv->in;
    turned.filter.outer = conv->filter.channel;
    turned.filter.channel = conv->filter.outer;
    int64_t last_tap = 0;
    for (int axis = 0; axis < CVK_AXES; axis++) {
        turned.input[axis] = conv->output[axis];
        turned.output[axis] = conv->input[axis];
        turned.pad[axis] = (conv->taps[axis] - 1) * conv->dilation[axis] - conv->pad[axis];
        turned.upsample[axis] = conv->stride[axis];
        turned.stride[axis] = conv->upsample[axis];
        last_tap += (conv->taps[axis] - 1) * conv->filter.axis[axis];
        turned.filter.axis[axis] *= -1;
    }
    cvk_advance(&turned.filter.place, last_tap); /* in one step, which keeps what alignment there is */
    cvk_tidy_views(&turned);
    return turned;
}

cvk_task cvk_problem_task(const cvk_checked_problem *problem, int32_t alignment) {
    const cvk_problem *p = &problem->given;
    cvk_task task = {
        .operation = p->operation,
        .conv = geometry_of(problem),
        .correlates = p->operation == CVK_BACKWARD_FILTER,
        .accumulates = p->features & CVK_ACCUMULATE,
        .bias_type = p->features & CVK_BIAS_GRADIENT ? cvk_type(p->bias_type)->stored : 0,
    };
    task.conv.has_zero_point = p->features & CVK_X_ZERO_POINT;
    task.conv.epilogue =
        (cvk_epilogue){p->features & CVK_EPILOGUE_FEATURES, p->activation,    cvk_type(p->bias_type)->stored,
                       {p->clamp[0], p->clamp[1]},          .channels = p->k, .alignment = alignment};
    task.conv.allows_tf32 = true;
    for (cvk_operand operand = CVK_IN; operand < CVK_OPERANDS; operand++) {
        add_view(&task, p, operand, alignment);
        if (buffers[p->operation][operand] != CVK_BUFFER_OUT)
            task.conv.allows_tf32 &= tensor_of(p, operand)->type == CVK_TF32;
    }
    cvk_tidy_views(&task.conv);
    if (p->features & CVK_FILTER_PER_SAMPLE && p->n > 1) give_samples_filters(&task, p->k * p->w.strides[0]);
    if (cvk_moves_windows(p->operation)) add_window_matrix(&task.conv, p->y.layout);
    if (p->operation == CVK_BACKWARD_DATA) {
        const cvk_blocking x = task.blocks[CVK_IN];
        task.conv = cvk_transposed(&task.conv);
        task.blocks[CVK_IN] = task.blocks[CVK_OUT];
        task.blocks[CVK_OUT] = x;
    }
    return task;
}

double cvk_task_bytes(const cvk_task *task) {
    cvk_conv all_filters = task->conv;
    if (task->filter_per_sample) {
        all_filters.groups *= all_filters.n;
        all_filters.n = 1;
    }
    if (!cvk_moves_windows(task->operation)) return cvk_conv_bytes(&all_filters);
    const cvk_extents image = cvk_in_extents(&task->conv);
    const double entries = cvk_window_entries(&task->conv), pixels = (double)cvk_element_count(&image);
    const bool skips_input = task->operation == CVK_IM2COL && entries < pixels;
    return (entries + (skips_input ? entries : pixels)) * (double)cvk_type_bytes(task->conv.in.place.type);
}

int32_t cvk_product_type(const cvk_conv *conv, bool correlates) {
    const int32_t first = conv->in.place.type, second = (correlates ? &conv->out : &conv->filter)->place.type;
    if (cvk_type_bytes(first) == 1 && cvk_type_bytes(second) == 1) return CVK_I8;
    return conv->allows_tf32 ? CVK_TF32 : first == second ? first : cvk_sum_type(first);
}
