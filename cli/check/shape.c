#include "check/shape.h"

#include <inttypes.h>
#include <stdio.h>

#include "check/numbers.h"

check_tensor check_tensor_of(int32_t operation, check_role role) {
    static const check_tensor tensors[][3] = {[CVK_FORWARD] = {CHECK_X, CHECK_W, CHECK_Y},
                                              [CVK_BACKWARD_DATA] = {CHECK_Y, CHECK_W, CHECK_X},
                                              [CVK_BACKWARD_FILTER] = {CHECK_X, CHECK_Y, CHECK_W}};
    return tensors[operation][role];
}

static int64_t or_one(int64_t value) { return value ? value : 1; }

static check_axis axis_of(const cvk_problem *problem, int64_t i) {
    if (i < 0) return (check_axis){.input = 1, .filter = 1, .output = 1, .stride = 1, .dilation = 1};
    check_axis axis = {.input = problem->input[i],
                       .filter = problem->filter[i],
                       .stride = or_one(problem->stride[i]),
                       .dilation = or_one(problem->dilation[i]),
                       .pad = problem->pad_begin[i]};
    /* An output for each multiple of the stride at which the last tap is still before the end of the padding. */
    int64_t room = axis.input + problem->pad_end[i] - check_input_position(&axis, 0, axis.filter - 1);
    axis.output = check_divide_up(room, axis.stride);
    return axis;
}

static int64_t most_taps_inside(const check_axis *axis) {
    return check_min(axis->filter, check_divide_up(axis->input, axis->dilation));
}

static void set_dense_strides(check_view *view, int32_t layout) {
    static const int32_t fastest_first[][5] = {
        [CVK_NHWC] = {AXIS_C, AXIS_W, AXIS_H, AXIS_D, AXIS_N}, [CVK_NCHW] = {AXIS_W, AXIS_H, AXIS_D, AXIS_C, AXIS_N}};
    int64_t stride = 1;
    for (int32_t i = 0; i < 5; i++) {
        int32_t axis = fastest_first[layout][i];
        view->stride[axis] = stride;
        stride *= view->size[axis];
    }
}

static void lay_out(check_view *view, const cvk_problem *problem, const cvk_tensor *tensor) {
    int32_t x_type = problem->x.type ? problem->x.type : CVK_F32;
    int32_t x_layout = problem->x.layout ? problem->x.layout : CVK_NHWC;
    int32_t layout = tensor->layout ? tensor->layout : x_layout;
    view->type = tensor->type ? tensor->type : x_type;
    if (layout == CVK_STRIDED) {
        view->stride[AXIS_N] = tensor->strides[0];
        view->stride[AXIS_C] = tensor->strides[1];
        for (int64_t i = 0; i < problem->rank; i++) view->stride[AXIS_C - problem->rank + i] = tensor->strides[2 + i];
    } else {
        set_dense_strides(view, layout);
    }
    check_view_finish(view);
}

check_shape check_shape_of(const cvk_problem *problem) {
    check_axis d = axis_of(problem, problem->rank - 3);
    check_axis h = axis_of(problem, problem->rank - 2);
    check_axis w = axis_of(problem, problem->rank - 1);
    check_shape shape = {.rank = problem->rank, .d = d, .h = h, .w = w, .n = problem->n};
    shape.groups = or_one(problem->groups);
    shape.group_c = problem->c / shape.groups;
    shape.group_k = problem->k / shape.groups;
    shape.taps = d.filter * h.filter * w.filter;
    shape.products = most_taps_inside(&d) * most_taps_inside(&h) * most_taps_inside(&w) * shape.group_c;
    shape.views[CHECK_X] = (check_view){.size = {1, problem->n, d.input, h.input, w.input, problem->c}};
    shape.views[CHECK_W] = (check_view){.size = {1, problem->k, d.filter, h.filter, w.filter, shape.group_c}};
    shape.views[CHECK_Y] = (check_view){.size = {1, problem->n, d.output, h.output, w.output, problem->k}};
    lay_out(&shape.views[CHECK_X], problem, &problem->x);
    lay_out(&shape.views[CHECK_W], problem, &problem->w);
    lay_out(&shape.views[CHECK_Y], problem, &problem->y);
    return shape;
}

uint64_t check_tensor_bytes(const cvk_problem *problem, check_tensor tensor) {
    check_shape shape = check_shape_of(problem);
    return check_view_bytes(&shape.views[tensor]);
}

uint64_t check_bias_gradient_bytes(const cvk_problem *problem) {
    int32_t type = problem->bias_type ? problem->bias_type : check_shape_of(problem).views[CHECK_W].type;
    return problem->features & CVK_BIAS_GRADIENT ? problem->k * check_format_of(type)->bytes : 0;
}

check_place check_place_at(const check_shape *shape, check_tensor tensor, int64_t offset) {
    const check_view *view = &shape->views[tensor];
    /* A guard band between two rounds is named after the nearer of them. */
    check_point point = check_view_locate(view, offset);
    check_point ahead = check_view_locate(view, offset + view->origin / 2);
    if (ahead.at[AXIS_ROUND] > point.at[AXIS_ROUND]) point = (check_point){{[AXIS_ROUND] = ahead.at[AXIS_ROUND]}};

    check_place place;
    char *text = place.text, *end = text + sizeof place.text;
    int64_t beyond = offset - check_view_offset(view, &point);
    if (beyond) text += snprintf(text, end - text, "memory at %+" PRId64 " from ", beyond);
    text += snprintf(text, end - text, "%c[%" PRId64 ",%" PRId64, "xwy"[tensor], point.at[AXIS_N], point.at[AXIS_C]);
    for (int64_t axis = AXIS_C - shape->rank; axis < AXIS_C; axis++)
        text += snprintf(text, end - text, ",%" PRId64, point.at[axis]);
    snprintf(text, end - text, view->size[AXIS_ROUND] > 1 ? "] of round %" PRId64 : "]", point.at[AXIS_ROUND]);
    return place;
}
