/* Spells out a problem's defaults and layouts, which every peer wants as sizes and strides. */
#include <string.h>

#include "module.h"

static int64_t or_else(int64_t value, int64_t otherwise) { return value ? value : otherwise; }

static void fill_strides(peer_tensor *tensor, int64_t rank) {
    const bool channels_last = tensor->layout == CVK_NHWC;
    int64_t step = channels_last ? tensor->sizes[1] : 1;
    for (int64_t axis = rank + 1; axis >= 2; axis--) {
        tensor->strides[axis] = step;
        step *= tensor->sizes[axis];
    }
    tensor->strides[1] = channels_last ? 1 : step;
    tensor->strides[0] = channels_last ? step : step * tensor->sizes[1];
}

static void fill_storage(peer_tensor *tensor, const cvk_tensor *stated, const cvk_problem *problem) {
    tensor->type = (int32_t)or_else(stated->type, or_else(problem->x.type, CVK_F32));
    tensor->layout = (int32_t)or_else(stated->layout, or_else(problem->x.layout, CVK_NHWC));
    if (tensor->layout == CVK_STRIDED)
        memcpy(tensor->strides, stated->strides, sizeof tensor->strides);
    else
        fill_strides(tensor, problem->rank);
}

cvk_status peer_shape_of(const cvk_problem *problem, peer_shape *shape) {
    int64_t output[3];
    const cvk_status status = cvk_output_shape(problem, output);
    if (status != CVK_OK) return PEER_FAIL(status, "%s", cvk_last_error());

    const int64_t groups = or_else(problem->groups, 1);
    *shape = (peer_shape){.operation = problem->operation,
                          .rank = problem->rank,
                          .groups = groups,
                          .x.sizes = {problem->n, problem->c},
                          .w.sizes = {problem->k, problem->c / groups},
                          .y.sizes = {problem->n, problem->k}};
    for (int64_t axis = 0; axis < problem->rank; axis++) {
        shape->stride[axis] = or_else(problem->stride[axis], 1);
        shape->dilation[axis] = or_else(problem->dilation[axis], 1);
        shape->pad_begin[axis] = problem->pad_begin[axis];
        shape->pad_end[axis] = problem->pad_end[axis];
        shape->x.sizes[2 + axis] = problem->input[axis];
        shape->w.sizes[2 + axis] = problem->filter[axis];
        shape->y.sizes[2 + axis] = output[axis];
    }
    fill_storage(&shape->x, &problem->x, problem);
    fill_storage(&shape->w, &problem->w, problem);
    fill_storage(&shape->y, &problem->y, problem);
    return CVK_OK;
}
