#include "core/normalise.h"

#include <stdbool.h>

#include "core/arithmetic.h"
#include "core/views.h"

/* For an axis with one tap and no padding. */
static void absorb_stride(cvk_conv *conv, int axis) {
    conv->in.axis[axis] *= conv->stride[axis];
    conv->input[axis] = conv->output[axis];
    conv->stride[axis] = conv->dilation[axis] = 1;
}

static bool is_pointwise(const cvk_conv *conv, int axis) {
    return conv->taps[axis] == 1 && conv->upsample[axis] == 1 && !cvk_axis_is_padded(conv, axis);
}

static void crop_taps(cvk_conv *conv, int axis) {
    const int64_t dilation = conv->dilation[axis], travel = (conv->output[axis] - 1) * conv->stride[axis];
    const int64_t first = cvk_ceil_div(cvk_max(0, conv->pad[axis] - travel), dilation);
    const int64_t end = cvk_ceil_div(cvk_max(0, conv->input[axis] + conv->pad[axis]), dilation);
    conv->taps[axis] = cvk_max(0, cvk_min(conv->taps[axis], end) - first);
    if (!conv->taps[axis]) return;
    cvk_advance(&conv->filter.place, first * conv->filter.axis[axis]);
    conv->pad[axis] -= first * dilation;
}

static void crop_input(cvk_conv *conv, int axis) {
    const int64_t skipped = cvk_max(0, -conv->pad[axis]);
    cvk_advance(&conv->in.place, skipped * conv->in.axis[axis]);
    conv->pad[axis] += skipped;
    conv->input[axis] = cvk_max(1, cvk_min(conv->input[axis] - skipped, cvk_axis_reach(conv, axis)));
}

void cvk_crop(cvk_task *task) {
    cvk_conv *conv = &task->conv;
    for (int axis = 0; axis < CVK_AXES; axis++) {
        if (conv->upsample[axis] == 1 && !task->correlates) crop_taps(conv, axis);
        if (conv->taps[axis] <= 1) conv->dilation[axis] = 1;
        if (conv->upsample[axis] == 1 && conv->taps[axis]) crop_input(conv, axis);
        if (is_pointwise(conv, axis)) absorb_stride(conv, axis);
    }
    cvk_tidy_views(conv);
}

static void fold_taps(cvk_conv *conv, int axis) {
    if (conv->taps[axis] <= 1 || conv->upsample[axis] > 1 || cvk_axis_is_padded(conv, axis)) return;
    if (conv->in.axis[axis] * conv->dilation[axis] != conv->c * conv->in.channel ||
        conv->filter.axis[axis] != conv->c * conv->filter.channel)
        return;
    conv->c *= conv->taps[axis];
    conv->taps[axis] = 1;
    absorb_stride(conv, axis);
}

/* A patch embedding on planes has long runs along W, so those taps become the channels, and the channels taps of D. */
static void fold_rows_of_patches(cvk_conv *conv) {
    enum { SHORTEST_ROW = 8 };
    const int64_t taps = conv->taps[CVK_W];
    if (taps < SHORTEST_ROW || conv->stride[CVK_W] != taps || conv->dilation[CVK_W] != 1 ||
        cvk_axis_is_padded(conv, CVK_W) || conv->pad[CVK_W] || conv->in.axis[CVK_W] != 1 ||
        conv->filter.axis[CVK_W] != 1 || conv->output[CVK_D] != 1 || !is_pointwise(conv, CVK_D))
        return;
    conv->input[CVK_D] = conv->taps[CVK_D] = conv->c;
    conv->in.axis[CVK_D] = conv->in.channel;
    conv->filter.axis[CVK_D] = conv->filter.channel;
    conv->c = taps;
    conv->in.channel = conv->filter.channel = conv->taps[CVK_W] = 1;
    absorb_stride(conv, CVK_W);
}

/* One axis of the output with all that belongs to it. The batch is such an axis too. */
typedef struct {
    int64_t input, output, taps, pad, stride, dilation, upsample;
    int64_t in_stride, filter_stride, out_stride;
    bool pointwise;
} axis_record;

static axis_record pointwise_axis(int64_t extent, int64_t in_stride, int64_t out_stride) {
    return (axis_record){extent, extent, 1, 0, 1, 1, 1, in_stride, 0, out_stride, true};
}

static axis_record read_axis(const cvk_conv *conv, int axis) {
    return (axis_record){
        .input = conv->input[axis],
        .output = conv->output[axis],
        .taps = conv->taps[axis],
        .pad = conv->pad[axis],
        .stride = conv->stride[axis],
        .dilation = conv->dilation[axis],
        .upsample = conv->upsample[axis],
        .in_stride = conv->in.axis[axis],
        .filter_stride = conv->filter.axis[axis],
        .out_stride = conv->out.axis[axis],
        .pointwise = is_pointwise(conv, axis),
    };
}

static void write_axis(cvk_conv *conv, int axis, axis_record record) {
    conv->input[axis] = record.input;
    conv->output[axis] = record.output;
    conv->taps[axis] = record.taps;
    conv->pad[axis] = record.pad;
    conv->stride[axis] = record.stride;
    conv->dilation[axis] = record.dilation;
    conv->upsample[axis] = record.upsample;
    conv->in.axis[axis] = record.in_stride;
    conv->filter.axis[axis] = record.filter_stride;
    conv->out.axis[axis] = record.out_stride;
}

static bool can_merge(const axis_record *outer, const axis_record *inner) {
    return outer->pointwise && inner->pointwise && outer->in_stride == inner->in_stride * inner->output &&
           outer->out_stride == inner->out_stride * inner->output;
}

static void merge_axes(cvk_conv *conv) {
    const axis_record unit = pointwise_axis(1, 0, 0);
    axis_record axes[1 + CVK_AXES];
    int count = 0;
    for (int axis = -1; axis < CVK_AXES; axis++) {
        axis_record next = axis < 0 ? pointwise_axis(conv->n, conv->in.outer, conv->out.outer) : read_axis(conv, axis);
        if (next.pointwise && next.output == 1) continue;
        if (count && can_merge(&axes[count - 1], &next))
            next = pointwise_axis(axes[--count].output * next.output, next.in_stride, next.out_stride);
        axes[count++] = next;
    }
    const int first = count > 1 && axes[0].pointwise;
    const axis_record batch = first ? axes[0] : unit;
    conv->n = batch.output;
    conv->in.outer = batch.in_stride;
    conv->out.outer = batch.out_stride;
    for (int axis = CVK_W; axis >= CVK_D; axis--) write_axis(conv, axis, count > first ? axes[--count] : unit);
}

void cvk_fold(cvk_conv *conv) {
    for (int axis = CVK_W; axis >= CVK_D; axis--) {
        /* A solver may have taken the padding away since the axis was cropped, and merging knows no strides. */
        if (is_pointwise(conv, axis)) absorb_stride(conv, axis);
        fold_taps(conv, axis);
    }
    fold_rows_of_patches(conv);
    merge_axes(conv);
    cvk_tidy_views(conv);
}
