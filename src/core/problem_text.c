#include "core/problem_text.h"

#include <inttypes.h>
#include <string.h>

#include "core/arithmetic.h"
#include "core/types.h"

enum { TENSORS = 3, ZERO_POINTS = CVK_X_ZERO_POINT | CVK_Y_ZERO_POINT };

static void append_axes(cvk_text *to, const char *name, const int64_t *values, int64_t count) {
    for (int64_t i = 0; i < count; i++) cvk_append(to, "%s%" PRId64, i ? "x" : name, values[i]);
}

/* One name if all three are the same, except that "u8" alone stands for a signed filter. */
static void append_triple(cvk_text *to, const char *name, const char *x, const char *w, const char *y) {
    if (!strcmp(x, w) && !strcmp(x, y) && strcmp(x, "u8") != 0)
        cvk_append(to, "%s%s", name, x);
    else
        cvk_append(to, "%s%s/%s/%s", name, x, w, y);
}

static const char *layout_name(const cvk_tensor *tensor) {
    static const char *const names[] = {[CVK_NHWC] = "nhwc",
                                        [CVK_NCHW] = "nchw",
                                        [CVK_NCHW_VECT_C4] = "nchw_vect_c4",
                                        [CVK_NCHW_VECT_C32] = "nchw_vect_c32",
                                        [CVK_GNHWC] = "gnhwc"};
    return names[tensor->layout != CVK_STRIDED ? tensor->layout : tensor->strides[1] == 1 ? CVK_NHWC : CVK_NCHW];
}

static bool has_usual_bias(const cvk_problem *p) {
    return p->bias_type == (cvk_is_integer(p->w.type) ? CVK_I32 : p->w.type);
}

static void append_fusion(cvk_text *to, const cvk_problem *p) {
    static const char *const activations[] = {NULL, "relu", "relu6", "hswish", "silu", "gelu"};
    const struct {
        bool applies;
        const char *name;
    } words[] = {
        {p->features & CVK_BIAS, has_usual_bias(p) ? "bias" : "float_bias"},
        {p->features & CVK_RESIDUAL, "residual"},
        {p->activation, activations[p->activation]},
        {p->features & CVK_SCALE, "scale"},
        {p->features & CVK_CHANNEL_SCALES, "channel_scales"},
        {p->features & CVK_RESIDUAL_SCALE, "residual_scale"},
        {p->features & CVK_OUTPUT_SCALE, "output_scale"},
        {p->features & ZERO_POINTS, "zero_points"},
        {p->features & CVK_FILTER_PER_SAMPLE, "per_sample_filter"},
    };
    for (int i = 0, written = 0; i < CVK_COUNT(words); i++)
        if (words[i].applies) cvk_append(to, "%s%s", written++ ? "+" : ",fuse=", words[i].name);
}

void cvk_append_case(cvk_text *to, const cvk_problem *p) {
    static const char *const operations[] = {"forward", "backward_data", "backward_filter", "im2col", "col2im"};
    cvk_append(to, "n=%" PRId64 ",c=%" PRId64 ",k=%" PRId64 ",groups=%" PRId64, p->n, p->c, p->k, p->groups);
    append_axes(to, ",input=", p->input, p->rank);
    append_axes(to, ",filter=", p->filter, p->rank);
    append_axes(to, ",stride=", p->stride, p->rank);
    append_axes(to, ",pad=", p->pad_begin, p->rank);
    append_axes(to, ",pad_end=", p->pad_end, p->rank);
    append_axes(to, ",dilation=", p->dilation, p->rank);
    cvk_append(to, ",op=%s", operations[p->operation]);
    append_triple(to, ",type=", cvk_type(p->x.type)->name, cvk_type(p->w.type)->name, cvk_type(p->y.type)->name);
    append_triple(to, ",layout=", layout_name(&p->x), layout_name(&p->w), layout_name(&p->y));
    append_fusion(to, p);
}

void cvk_append_remainder(cvk_text *to, const cvk_problem *p) {
    const cvk_tensor *tensors[TENSORS] = {&p->x, &p->w, &p->y};
    static const char *const names[TENSORS] = {" x_strides=", " w_strides=", " y_strides="};
    for (int i = 0; i < TENSORS; i++)
        if (tensors[i]->layout == CVK_STRIDED) append_axes(to, names[i], tensors[i]->strides, p->rank + 2);
    if (p->features & CVK_BIAS_GRADIENT) cvk_append(to, " bias_gradient");
    if (p->features & CVK_ACCUMULATE) cvk_append(to, " accumulate");
    if (p->features & (CVK_BIAS | CVK_BIAS_GRADIENT) && !has_usual_bias(p))
        cvk_append(to, " bias_type=%s", cvk_type(p->bias_type)->name);
    if ((p->features & ZERO_POINTS) == CVK_X_ZERO_POINT) cvk_append(to, " x_zero_point_only");
    if ((p->features & ZERO_POINTS) == CVK_Y_ZERO_POINT) cvk_append(to, " y_zero_point_only");
    if (p->activation == CVK_CLAMP && (p->clamp[0] != 0 || p->clamp[1] != 6))
        cvk_append(to, " clamp=%.17g:%.17g", p->clamp[0], p->clamp[1]);
}
