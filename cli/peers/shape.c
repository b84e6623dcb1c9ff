/* Spells out a problem's defaults and layouts, which every peer wants as sizes and strides. */
#include <string.h>

#include "module.h"

static int64_t or_else(int64_t value, int64_t otherwise) { return value ? value : otherwise; }

/* The channels that lie side by side at a pixel. */
static int64_t count_lanes(const peer_tensor *tensor, int64_t groups) {
    switch (tensor->layout) {
    case CVK_NCHW_VECT_C4: return 4;
    case CVK_NCHW_VECT_C32: return 32;
    case CVK_GNHWC: return tensor->sizes[1] / groups;
    default: return 1;
    }
}

static void fill_strides(peer_tensor *tensor, int64_t rank) {
    const bool channels_last = tensor->layout == CVK_NHWC;
    int64_t step = channels_last ? tensor->sizes[1] : tensor->lanes;
    for (int64_t axis = rank + 1; axis >= 2; axis--) {
        tensor->strides[axis] = step;
        step *= tensor->sizes[axis];
    }
    if (channels_last || tensor->layout == CVK_GNHWC) {
        tensor->strides[0] = step;
        tensor->strides[1] = channels_last ? 1 : step * tensor->sizes[0];
    } else {
        tensor->strides[0] = step * ((tensor->sizes[1] + tensor->lanes - 1) / tensor->lanes);
        tensor->strides[1] = step;
    }
}

/* `groups` is 1 for the filter, whose channels are those of one group. */
static void fill_layout(peer_tensor *tensor, const cvk_tensor *stated, const cvk_problem *problem, int64_t groups) {
    tensor->layout = (int32_t)or_else(stated->layout, or_else(problem->x.layout, CVK_NHWC));
    if (tensor->layout == CVK_GNHWC && groups == 1) tensor->layout = CVK_NHWC;
    tensor->lanes = count_lanes(tensor, groups);
    if (tensor->layout == CVK_STRIDED)
        memcpy(tensor->strides, stated->strides, sizeof tensor->strides);
    else
        fill_strides(tensor, problem->rank);
}

static void fill_convolution(peer_shape *shape, const cvk_problem *problem) {
    shape->w.sizes[0] = shape->y.sizes[1] = problem->k;
    shape->w.type = (int32_t)or_else(problem->w.type, shape->x.type == CVK_U8 ? CVK_I8 : shape->x.type);
    shape->y.type = (int32_t)or_else(problem->y.type, shape->x.type);
    shape->bias_type = (int32_t)or_else(problem->bias_type, peer_is_integer(shape->x.type) ? CVK_I32 : shape->w.type);
    fill_layout(&shape->x, &problem->x, problem, shape->groups);
    fill_layout(&shape->w, &problem->w, problem, 1);
    fill_layout(&shape->y, &problem->y, problem, shape->groups);
}

/* As an inference engine would, since the peers' quickest kernels have no scale after the activation. */
static uint32_t fold_output_scale(const cvk_problem *problem) {
    const uint32_t features = problem->features;
    const bool commutes = problem->activation == CVK_IDENTITY || problem->activation == CVK_RELU;
    if (!commutes || !(features & CVK_OUTPUT_SCALE)) return features;
    return (features ^ CVK_OUTPUT_SCALE) | CVK_SCALE | (features & CVK_RESIDUAL ? CVK_RESIDUAL_SCALE : 0);
}

cvk_status peer_shape_of(const cvk_problem *problem, peer_shape *shape) {
    int64_t output[3];
    const cvk_status status = cvk_output_shape(problem, output);
    if (status != CVK_OK) return PEER_FAIL(status, "%s", cvk_last_error());
    if (problem->features & (CVK_BIAS_GRADIENT | CVK_ACCUMULATE))
        return PEER_FAIL(CVK_UNSUPPORTED, "no peer is driven with a bias gradient or accumulation");

    const int64_t groups = or_else(problem->groups, 1);
    *shape = (peer_shape){.operation = problem->operation,
                          .features = fold_output_scale(problem),
                          .stated_features = problem->features,
                          .activation = problem->activation,
                          .clamp = {problem->clamp[0], problem->clamp[1]},
                          .buffer_sets = 1,
                          .rank = problem->rank,
                          .groups = groups,
                          .x = {.type = (int32_t)or_else(problem->x.type, CVK_F32), .sizes = {problem->n, problem->c}},
                          .w.sizes[1] = problem->c / groups,
                          .y.sizes[0] = problem->n};
    for (int64_t axis = 0; axis < problem->rank; axis++) {
        shape->stride[axis] = or_else(problem->stride[axis], 1);
        shape->dilation[axis] = or_else(problem->dilation[axis], 1);
        shape->pad_begin[axis] = problem->pad_begin[axis];
        shape->pad_end[axis] = problem->pad_end[axis];
        shape->x.sizes[2 + axis] = problem->input[axis];
        shape->w.sizes[2 + axis] = problem->filter[axis];
        shape->y.sizes[2 + axis] = output[axis];
    }
    if (peer_is_convolution(problem->operation)) fill_convolution(shape, problem);
    return CVK_OK;
}
