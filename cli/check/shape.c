#include "check/shape.h"

#include <inttypes.h>
#include <stdio.h>

check_tensor check_tensor_of(int32_t operation, check_role role) {
    static const check_tensor tensors[][CHECK_TENSORS] = {[CVK_FORWARD] = {CHECK_X, CHECK_W, CHECK_Y},
                                                          [CVK_BACKWARD_DATA] = {CHECK_Y, CHECK_W, CHECK_X},
                                                          [CVK_BACKWARD_FILTER] = {CHECK_X, CHECK_Y, CHECK_W},
                                                          [CVK_IM2COL] = {CHECK_X, CHECK_W, CHECK_Y},
                                                          [CVK_COL2IM] = {CHECK_Y, CHECK_W, CHECK_X}};
    return role > CHECK_OUT ? (check_tensor)role : tensors[operation][role];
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

int64_t check_most_terms(const check_axis *axis, check_tensor out) {
    if (out == CHECK_Y) return check_min(axis->filter, check_divide_up(axis->input, axis->dilation));
    if (out == CHECK_W) return check_min(axis->output, check_divide_up(axis->input, axis->stride));
    int64_t common = common_divisor(axis->stride, axis->dilation);
    return check_min(check_divide_up(axis->filter, axis->stride / common),
                     check_divide_up(axis->output, axis->dilation / common));
}

/* Every dense layout is channels last within a block of channels, and differs only in the block. */
static void set_dense_strides(check_view *view, int64_t block, bool blocks_hold_images) {
    /* The whole blocks of a single pixel are adjacent, and as one they make far longer runs. */
    bool is_one_pixel = view->size[AXIS_D] * view->size[AXIS_H] * view->size[AXIS_W] == 1;
    if (is_one_pixel && !blocks_hold_images && view->size[AXIS_C] % block == 0) block = view->size[AXIS_C];
    int64_t stride = block;
    view->stride[AXIS_C] = 1;
    for (int32_t axis = AXIS_W; axis >= AXIS_D; axis--) {
        view->stride[axis] = stride;
        stride *= view->size[axis];
    }
    view->block = block;
    view->block_stride = blocks_hold_images ? stride * view->size[AXIS_N] : stride;
    view->stride[AXIS_N] = blocks_hold_images ? stride : stride * check_divide_up(view->size[AXIS_C], block);
}

static void lay_out(check_view *view, const cvk_problem *problem, cvk_tensor tensor, int64_t groups) {
    const int64_t blocks[] = {[CVK_NHWC] = view->size[AXIS_C],
                              [CVK_NCHW] = 1,
                              [CVK_NCHW_VECT_C4] = 4,
                              [CVK_NCHW_VECT_C32] = 32,
                              [CVK_GNHWC] = view->size[AXIS_C] / groups};
    view->type = tensor.type;
    if (tensor.layout == CVK_STRIDED) {
        view->stride[AXIS_N] = tensor.strides[0];
        view->stride[AXIS_C] = tensor.strides[1];
        for (int64_t i = 0; i < problem->rank; i++) view->stride[AXIS_C - problem->rank + i] = tensor.strides[2 + i];
    } else {
        set_dense_strides(view, blocks[tensor.layout], tensor.layout == CVK_GNHWC);
    }
    check_view_finish(view);
}

static cvk_tensor with_defaults(cvk_tensor tensor, int32_t type, int32_t layout) {
    if (!tensor.type) tensor.type = type;
    if (!tensor.layout) tensor.layout = layout;
    return tensor;
}

static void lay_out_tensors(check_shape *shape, const cvk_problem *problem) {
    const check_axis *d = &shape->d, *h = &shape->h, *w = &shape->w;
    cvk_tensor x = with_defaults(problem->x, CVK_F32, CVK_NHWC), y = with_defaults(problem->y, x.type, x.layout);
    int64_t k = shape->groups * shape->group_k;
    check_view *views = shape->views;
    views[CHECK_X] = (check_view){.size = {1, shape->n, d->input, h->input, w->input, problem->c}};
    views[CHECK_Y] = (check_view){.size = {1, shape->n, d->output, h->output, w->output, k}};
    lay_out(&views[CHECK_X], problem, x, shape->groups);
    lay_out(&views[CHECK_Y], problem, y, shape->groups);
    shape->taps_last = y.layout == CVK_NCHW;
    if (!shape->has_filter) return;
    int64_t filters = check_has(shape, CVK_FILTER_PER_SAMPLE) ? shape->n * k : k;
    views[CHECK_W] = (check_view){.size = {1, filters, d->filter, h->filter, w->filter, shape->group_c}};
    lay_out(&views[CHECK_W], problem, with_defaults(problem->w, x.type == CVK_U8 ? CVK_I8 : x.type, x.layout), 1);
}

static check_view channel_vector(const check_shape *shape, int32_t type) {
    check_view view = {.type = type, .size = {1, 1, 1, 1, 1, shape->groups * shape->group_k}, .stride[AXIS_C] = 1};
    check_view_finish(&view);
    return view;
}

static void read_epilogue(check_shape *shape, const cvk_problem *problem) {
    check_view *views = shape->views;
    bool is_f64 = views[CHECK_X].type == CVK_F64;
    int32_t usual_bias = check_has_integers(shape) ? CVK_I32 : views[CHECK_W].type;
    if (check_has(shape, CVK_BIAS))
        views[CHECK_BIAS] = channel_vector(shape, problem->bias_type ? problem->bias_type : usual_bias);
    if (check_has(shape, CVK_CHANNEL_SCALES))
        views[CHECK_CHANNEL_SCALES] = channel_vector(shape, is_f64 ? CVK_F64 : CVK_F32);
    if (check_has(shape, CVK_RESIDUAL)) views[CHECK_RESIDUAL] = views[CHECK_Y];
    shape->activation = problem->activation;
    for (int32_t i = 0; i < 2; i++)
        shape->clamp[i] = is_f64 ? problem->clamp[i] : check_round(CVK_F32, problem->clamp[i]);
}

static int64_t most_products(const check_shape *shape) {
    check_tensor out = shape->tensors[CHECK_OUT];
    int64_t terms =
        check_most_terms(&shape->d, out) * check_most_terms(&shape->h, out) * check_most_terms(&shape->w, out);
    if (!shape->has_filter) return out == CHECK_X ? terms : 1;
    return terms * (out == CHECK_W ? shape->n : check_group_channels(shape, shape->tensors[CHECK_A]));
}

check_shape check_shape_of(const cvk_problem *problem) {
    check_axis d = axis_of(problem, problem->rank - 3);
    check_axis h = axis_of(problem, problem->rank - 2);
    check_axis w = axis_of(problem, problem->rank - 1);
    check_shape shape = {.rank = problem->rank, .d = d, .h = h, .w = w, .n = problem->n, .features = problem->features};
    shape.has_filter = problem->operation != CVK_IM2COL && problem->operation != CVK_COL2IM;
    shape.taps = d.filter * h.filter * w.filter;
    shape.pixels = shape.n * d.output * h.output * w.output;
    shape.groups = or_one(problem->groups);
    shape.group_c = problem->c / shape.groups;
    shape.group_k = shape.has_filter ? problem->k / shape.groups : shape.taps * shape.group_c;
    for (check_role role = CHECK_A; role < CHECK_ROLES; role++)
        shape.tensors[role] = check_tensor_of(problem->operation, role);
    shape.products = most_products(&shape);
    lay_out_tensors(&shape, problem);
    read_epilogue(&shape, problem);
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
    static const char *const values[] = {"x", "w", "y", "bias", "channel_scales", "residual"};
    static const char *const gradients[] = {"dx", "dw", "dy"};
    check_tensor tensor = shape->tensors[role];
    bool is_gradient =
        shape->has_filter && shape->tensors[CHECK_OUT] != CHECK_Y && (role == CHECK_OUT || tensor == CHECK_Y);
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
    bool is_vector = shape->is_bias || role == CHECK_BIAS || role == CHECK_CHANNEL_SCALES;
    text += snprintf(text, end - text, "%s[%" PRId64, check_name_of(shape, role),
                     point.at[AXIS_N] + (is_vector ? point.at[AXIS_C] : 0));
    if (!is_vector) text += snprintf(text, end - text, ",%" PRId64, point.at[AXIS_C]);
    for (int64_t axis = AXIS_C - shape->rank; !is_vector && axis < AXIS_C; axis++)
        text += snprintf(text, end - text, ",%" PRId64, point.at[axis]);
    snprintf(text, end - text, view->size[AXIS_ROUND] > 1 ? "] of round %" PRId64 : "]", point.at[AXIS_ROUND]);
    return place;
}
