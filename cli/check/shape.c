#include "check/shape.h"

#include <inttypes.h>
#include <stdio.h>

#include "check/numbers.h"

check_tensor check_tensor_of(int32_t operation, check_role role) {
    static const check_tensor tensors[][CHECK_ROLES] = {[CVK_FORWARD] = {CHECK_X, CHECK_W, CHECK_Y},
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

static int64_t common_divisor(int64_t a, int64_t b) {
    while (b) {
        int64_t rest = a % b;
        a = b;
        b = rest;
    }
    return a;
}

/* The most terms along one axis that a position in `out` can have. */
static int64_t most_terms(const check_axis *axis, check_tensor out) {
    if (out == CHECK_Y) return check_min(axis->filter, check_divide_up(axis->input, axis->dilation));
    if (out == CHECK_W) return check_min(axis->output, check_divide_up(axis->input, axis->stride));
    int64_t common = common_divisor(axis->stride, axis->dilation);
    return check_min(check_divide_up(axis->filter, axis->stride / common),
                     check_divide_up(axis->output, axis->dilation / common));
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
    shape.pixels = shape.n * d.output * h.output * w.output;
    for (check_role role = CHECK_A; role <= CHECK_OUT; role++)
        shape.tensors[role] = check_tensor_of(problem->operation, role);
    check_tensor out = shape.tensors[CHECK_OUT];
    shape.products = most_terms(&d, out) * most_terms(&h, out) * most_terms(&w, out) *
                     (out == CHECK_W ? shape.n : check_group_channels(&shape, shape.tensors[CHECK_A]));
    shape.views[CHECK_X] = (check_view){.size = {1, problem->n, d.input, h.input, w.input, problem->c}};
    shape.views[CHECK_W] = (check_view){.size = {1, problem->k, d.filter, h.filter, w.filter, shape.group_c}};
    shape.views[CHECK_Y] = (check_view){.size = {1, problem->n, d.output, h.output, w.output, problem->k}};
    lay_out(&shape.views[CHECK_X], problem, &problem->x);
    lay_out(&shape.views[CHECK_W], problem, &problem->w);
    lay_out(&shape.views[CHECK_Y], problem, &problem->y);
    shape.accumulates = problem->features & CVK_ACCUMULATE;
    if (problem->features & CVK_BIAS_GRADIENT)
        shape.bias_type = problem->bias_type ? problem->bias_type : shape.views[CHECK_W].type;
    return shape;
}

check_shape check_bias_shape(const check_shape *shape) {
    cvk_problem problem = {.operation = CVK_BACKWARD_FILTER,
                           .rank = 1,
                           .n = 1,
                           .c = 1,
                           .k = shape->groups * shape->group_k,
                           .input = {shape->pixels},
                           .filter = {1},
                           .x.type = shape->views[CHECK_X].type,
                           .w.type = shape->bias_type,
                           .y.type = shape->views[CHECK_Y].type,
                           .features = shape->accumulates ? CVK_ACCUMULATE : 0};
    check_shape bias = check_shape_of(&problem);
    bias.is_bias = true;
    return bias;
}

uint64_t check_tensor_bytes(const cvk_problem *problem, check_tensor tensor) {
    check_shape shape = check_shape_of(problem);
    return check_view_bytes(&shape.views[tensor]);
}

uint64_t check_bias_gradient_bytes(const cvk_problem *problem) {
    int32_t type = check_shape_of(problem).bias_type;
    return type ? problem->k * check_format_of(type)->bytes : 0;
}

const char *check_name_of(const check_shape *shape, check_role role) {
    static const char *const values[] = {"x", "w", "y"}, *const gradients[] = {"dx", "dw", "dy"};
    check_tensor tensor = shape->tensors[role];
    bool is_gradient = shape->tensors[CHECK_OUT] != CHECK_Y && (role == CHECK_OUT || tensor == CHECK_Y);
    return shape->is_bias ? "db" : (is_gradient ? gradients : values)[tensor];
}

check_place check_place_at(const check_shape *shape, check_role role, int64_t offset) {
    const check_view *view = check_view_of(shape, role);
    /* A guard band between two rounds is named after the nearer of them. */
    check_point point = check_view_locate(view, offset);
    check_point ahead = check_view_locate(view, offset + view->origin / 2);
    if (ahead.at[AXIS_ROUND] > point.at[AXIS_ROUND]) point = (check_point){{[AXIS_ROUND] = ahead.at[AXIS_ROUND]}};

    check_place place;
    char *text = place.text, *end = text + sizeof place.text;
    int64_t beyond = offset - check_view_offset(view, &point);
    if (beyond) text += snprintf(text, end - text, "memory at %+" PRId64 " from ", beyond);
    text += snprintf(text, end - text, "%s[%" PRId64, check_name_of(shape, role), point.at[AXIS_N]);
    if (!shape->is_bias) text += snprintf(text, end - text, ",%" PRId64, point.at[AXIS_C]);
    for (int64_t axis = AXIS_C - shape->rank; !shape->is_bias && axis < AXIS_C; axis++)
        text += snprintf(text, end - text, ",%" PRId64, point.at[axis]);
    snprintf(text, end - text, view->size[AXIS_ROUND] > 1 ? "] of round %" PRId64 : "]", point.at[AXIS_ROUND]);
    return place;
}
