/* Which part of a window lies inside the input. */
#ifndef CVK_CPU_WINDOW_H
#define CVK_CPU_WINDOW_H

#include "core/arithmetic.h"
#include "core/primitives.h"

/* The i in [0, count) with 0 <= start + i * step < size, or {0, 0} if there is none. `step` is positive. */
static inline cvk_range cvk_inside(int64_t start, int64_t step, int64_t count, int64_t size) {
    if (start >= size) return (cvk_range){0, 0};
    cvk_range range = {0, count};
    if (start < 0) range.begin = step == 1 ? -start : cvk_ceil_div(-start, step);
    if (start + (count - 1) * step >= size) range.end = step == 1 ? size - start : cvk_ceil_div(size - start, step);
    return range.begin < range.end ? range : (cvk_range){0, 0};
}

/* The outputs along an axis whose windows hold no padding. */
static inline cvk_range cvk_whole_windows(const cvk_conv *conv, int axis) {
    const int64_t reach = cvk_max(conv->taps[axis] - 1, 0) * conv->dilation[axis];
    return cvk_inside(-conv->pad[axis], conv->stride[axis], conv->output[axis], conv->input[axis] - reach);
}

/* About how many classes of pixels an axis has: those with whole windows, and one for each that padding cuts. */
static inline double cvk_axis_classes(const cvk_conv *conv, int axis) {
    const int64_t pad = cvk_max(conv->pad[axis], 0) / conv->upsample[axis];
    return 1 + 2 * (double)cvk_min(cvk_ceil_div(pad, conv->stride[axis]), conv->taps[axis]);
}

/* About what share of an axis's terms lie inside the input. */
static inline double cvk_filled_share(const cvk_conv *conv, int axis) {
    const int64_t last = (conv->taps[axis] - 1) * conv->dilation[axis];
    double inside = 0;
    for (int i = 0; i <= 2; i++) {
        const cvk_range range =
            cvk_inside(last * i / 2 - conv->pad[axis], conv->stride[axis], conv->output[axis], conv->input[axis]);
        inside += (double)(range.end - range.begin) / 3;
    }
    return inside / (double)conv->output[axis];
}

/* A filter's elements for one output channel. */
static inline int64_t cvk_filter_columns(const cvk_conv *conv) { return cvk_volume(conv->taps) * conv->c; }

/* The input's stride for `distance` positions. Two so far apart that the product might overflow are never both read. */
static inline int64_t cvk_input_step(const cvk_conv *conv, int axis, int64_t distance) {
    return distance < conv->input[axis] ? distance * conv->in.axis[axis] : 0;
}

#endif
