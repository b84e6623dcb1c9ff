#include "core/normalise.h"

#include <stdbool.h>

#include "core/arithmetic.h"
#include "core/types.h"
#include "core/views.h"

static cvk_view view_of(const cvk_tensor *tensor, int rank, cvk_buffer buffer, int32_t alignment) {
    cvk_view view = {
        .place = {tensor->type, (int32_t)cvk_max(alignment, cvk_type_bytes(tensor->type)), buffer, 0},
        .outer = tensor->strides[0],
        .channel = tensor->strides[1],
    };
    for (int i = 0; i < rank; i++) view.axis[CVK_AXES - rank + i] = tensor->strides[2 + i];
    return view;
}

static void tidy_views(cvk_conv *conv) {
    const cvk_extents in = cvk_in_extents(conv);
    const cvk_extents filter = cvk_filter_extents(conv, conv->phases), out = cvk_out_extents(conv, conv->phases);
    cvk_tidy_view(&conv->in, &in);
    cvk_tidy_view(&conv->filter, &filter);
    cvk_tidy_view(&conv->out, &out);
}

cvk_conv cvk_forward_conv(const cvk_checked_problem *problem, int32_t alignment) {
    const cvk_problem *p = &problem->given;
    const int rank = (int)p->rank;
    cvk_conv conv = {
        .groups = p->groups,
        .n = p->n,
        .c = p->c / p->groups,
        .k = p->k / p->groups,
        .input = {1, 1, 1},
        .stride = {1, 1, 1},
        .dilation = {1, 1, 1},
        .in = view_of(&p->x, rank, CVK_BUFFER_A, alignment),
        .filter = view_of(&p->w, rank, CVK_BUFFER_B, alignment),
        .out = view_of(&p->y, rank, CVK_BUFFER_OUT, alignment),
        .phase_count = 1,
        .phases = {{.output = {1, 1, 1}, .taps = {1, 1, 1}}},
    };
    if (conv.groups > 1) {
        conv.in.group = conv.c * conv.in.channel;
        conv.filter.group = conv.k * conv.filter.outer;
        conv.out.group = conv.k * conv.out.channel;
    }
    for (int i = 0; i < rank; i++) {
        const int axis = CVK_AXES - rank + i;
        conv.input[axis] = p->input[i];
        conv.stride[axis] = p->stride[i];
        conv.dilation[axis] = p->dilation[i];
        conv.phases[0].output[axis] = problem->output[i];
        conv.phases[0].taps[axis] = p->filter[i];
        conv.phases[0].pad[axis] = p->pad_begin[i];
    }
    tidy_views(&conv);
    return conv;
}

/* For an axis with one tap and no padding. */
static void absorb_stride(cvk_conv *conv, int axis) {
    conv->in.axis[axis] *= conv->stride[axis];
    conv->input[axis] = conv->phases[0].output[axis];
    conv->stride[axis] = conv->dilation[axis] = 1;
}

static void crop_axis(cvk_conv *conv, int axis) {
    cvk_phase *phase = conv->phases;
    if (phase->output[axis] == 1) conv->stride[axis] = 1;
    const int64_t dilation = conv->dilation[axis], travel = (phase->output[axis] - 1) * conv->stride[axis];
    const int64_t first = cvk_ceil_div(cvk_max(0, phase->pad[axis] - travel), dilation);
    const int64_t last = cvk_min(phase->taps[axis] - 1, (conv->input[axis] - 1 + phase->pad[axis]) / dilation);
    phase->taps[axis] = cvk_max(0, last - first + 1);
    if (phase->taps[axis] <= 1) conv->dilation[axis] = 1;
    if (!phase->taps[axis]) return;

    cvk_advance(&conv->filter.place, first * conv->filter.axis[axis]);
    phase->pad[axis] -= first * dilation;
    const int64_t skipped = cvk_max(0, -phase->pad[axis]);
    cvk_advance(&conv->in.place, skipped * conv->in.axis[axis]);
    phase->pad[axis] += skipped;
    conv->input[axis] = cvk_min(conv->input[axis] - skipped, cvk_axis_reach(conv, phase, axis));
    if (phase->taps[axis] == 1 && !cvk_axis_is_padded(conv, phase, axis)) absorb_stride(conv, axis);
}

void cvk_crop(cvk_conv *conv) {
    for (int axis = 0; axis < CVK_AXES; axis++) crop_axis(conv, axis);
    tidy_views(conv);
}

static void fold_taps(cvk_conv *conv, int axis) {
    cvk_phase *phase = conv->phases;
    if (phase->taps[axis] <= 1 || cvk_axis_is_padded(conv, phase, axis)) return;
    if (conv->in.axis[axis] * conv->dilation[axis] != conv->c * conv->in.channel ||
        conv->filter.axis[axis] != conv->c * conv->filter.channel)
        return;
    conv->c *= phase->taps[axis];
    phase->taps[axis] = 1;
    absorb_stride(conv, axis);
}

/* One axis of the output with all that belongs to it. The batch is such an axis too. */
typedef struct {
    int64_t input, output, taps, pad, stride, dilation;
    int64_t in_stride, filter_stride, out_stride;
    bool pointwise;
} axis_record;

static axis_record pointwise_axis(int64_t extent, int64_t in_stride, int64_t out_stride) {
    return (axis_record){extent, extent, 1, 0, 1, 1, in_stride, 0, out_stride, true};
}

static axis_record read_axis(const cvk_conv *conv, int axis) {
    const cvk_phase *phase = conv->phases;
    return (axis_record){
        .input = conv->input[axis],
        .output = phase->output[axis],
        .taps = phase->taps[axis],
        .pad = phase->pad[axis],
        .stride = conv->stride[axis],
        .dilation = conv->dilation[axis],
        .in_stride = conv->in.axis[axis],
        .filter_stride = conv->filter.axis[axis],
        .out_stride = conv->out.axis[axis],
        .pointwise = phase->taps[axis] == 1 && !cvk_axis_is_padded(conv, phase, axis),
    };
}

static void write_axis(cvk_conv *conv, int axis, axis_record record) {
    conv->input[axis] = record.input;
    conv->phases[0].output[axis] = record.output;
    conv->phases[0].taps[axis] = record.taps;
    conv->phases[0].pad[axis] = record.pad;
    conv->stride[axis] = record.stride;
    conv->dilation[axis] = record.dilation;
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
    for (int axis = CVK_W; axis >= CVK_D; axis--) fold_taps(conv, axis);
    merge_axes(conv);
    tidy_views(conv);
}
