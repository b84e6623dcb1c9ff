#include "draw.h"

#include <inttypes.h>
#include <math.h>

#include "check/shape.h"
#include "expect.h"

static bool one_in(uint64_t *state, int64_t count) { return test_draw(state, 1, count) == 1; }

/* Small, or at or beside a power of two up to 2^largest_power, or a multiple of 8. */
static int64_t draw_size(uint64_t *state, int64_t largest_power) {
    if (one_in(state, 3)) return test_draw(state, 1, 9);
    if (one_in(state, 3)) return 8 * test_draw(state, 1, 1 << (largest_power - 3));
    int64_t power = 1 << test_draw(state, 2, largest_power);
    return one_in(state, 2) ? power : power + test_draw(state, -1, 1);
}

static void draw_channels(uint64_t *state, cvk_problem *problem) {
    bool is_depthwise = one_in(state, 6);
    problem->groups = is_depthwise ? draw_size(state, 6) : one_in(state, 4) ? test_draw(state, 2, 5) : 1;
    problem->c = problem->groups * (is_depthwise ? 1 : draw_size(state, one_in(state, 8) ? 11 : 7));
    problem->k = problem->groups * (is_depthwise ? test_draw(state, 1, 2) : draw_size(state, 8));
}

typedef enum { ANY_WINDOW, POINTWISE, THREE_TAPS /* at stride 1, which suits every family */ } window_kind;

static void draw_axis(uint64_t *state, cvk_problem *problem, int64_t i, window_kind kind) {
    bool is_pointwise = kind == POINTWISE, is_dense = kind == THREE_TAPS;
    problem->filter[i] = is_pointwise ? 1 : is_dense ? 3 : test_draw(state, 1, one_in(state, 5) ? 7 : 3);
    problem->stride[i] = !is_dense && one_in(state, 3) ? test_draw(state, 2, one_in(state, 4) ? 12 : 4) : 1;
    problem->dilation[i] = !is_dense && one_in(state, 4) ? test_draw(state, 2, 4) : 1;
    int64_t reach = (problem->filter[i] - 1) * problem->dilation[i] + 1;
    bool is_even = is_pointwise || one_in(state, 2);
    problem->pad_begin[i] = is_even ? reach / 2 : test_draw(state, 0, reach);
    problem->pad_end[i] = is_even ? reach / 2 : test_draw(state, 0, reach);
    int64_t least = reach - problem->pad_begin[i] - problem->pad_end[i];
    problem->input[i] = check_max(least, draw_size(state, problem->rank == 1 ? 8 : 7 - problem->rank));
}

/* The axes in any order, most often with channels fastest, and with gaps after some of them. */
static void draw_strides(uint64_t *state, const check_view *dense, int64_t rank, int64_t *strides) {
    int64_t order[5], sizes[5] = {dense->size[AXIS_N], dense->size[AXIS_C]}, axes = rank + 2;
    for (int64_t i = 0; i < rank; i++) sizes[2 + i] = dense->size[AXIS_C - rank + i];
    for (int64_t i = 0; i < axes; i++) order[i] = i == 0 ? 1 : i == axes - 1 ? 0 : axes - i;
    for (int64_t i = one_in(state, 2) ? axes - 1 : 0; i > 0; i--) {
        int64_t other = test_draw(state, 0, i), axis = order[other];
        order[other] = order[i];
        order[i] = axis;
    }
    int64_t stride = one_in(state, 6) ? 2 : 1;
    for (int64_t i = 0; i < axes; i++) {
        strides[order[i]] = stride;
        stride *= sizes[order[i]];
        if (one_in(state, 2)) stride += one_in(state, 2) ? 8 : test_draw(state, 1, 3);
    }
}

static int32_t pick(uint64_t *state, const int32_t *choices, int64_t count) {
    return choices[test_draw(state, 0, count - 1)];
}

static void draw_types(uint64_t *state, cvk_problem *problem, const check_shape *shape) {
    static const int32_t types[] = {CVK_F32, CVK_F16, CVK_BF16, CVK_TF32, CVK_I8, CVK_U8, CVK_I32, CVK_F64};
    enum { FLOATS = 4, INTEGERS = 3 };
    bool is_backward = shape->has_filter && problem->operation != CVK_FORWARD;
    bool has_integers = !is_backward && one_in(state, 3),
         mixes = shape->has_filter && one_in(state, has_integers ? 2 : 4);
    const int32_t *line = has_integers ? types + FLOATS : types;
    int64_t length = has_integers ? INTEGERS : FLOATS;
    problem->x.type = !has_integers && !mixes && one_in(state, 6) ? CVK_F64 : pick(state, line, length);
    if (has_integers && shape->has_filter && !one_in(state, 3)) problem->features |= CVK_SCALE;
    if (!mixes) return;
    problem->w.type = pick(state, line, length);
    problem->y.type = pick(state, types, has_integers ? FLOATS + INTEGERS : FLOATS);
    if (problem->features & CVK_BIAS_GRADIENT) problem->bias_type = pick(state, types, FLOATS);
}

static void draw_layouts(uint64_t *state, cvk_problem *problem, const check_shape *dense) {
    static const int32_t layouts[] = {CVK_NHWC,          CVK_NCHW, CVK_GNHWC, CVK_NHWC,    CVK_NCHW_VECT_C4,
                                      CVK_NCHW_VECT_C32, CVK_NHWC, CVK_NCHW,  CVK_STRIDED, CVK_STRIDED};
    enum { OF_MATRICES = 3, DENSE = 8, ALL = 10 };
    cvk_tensor *tensors[] = {&problem->x, &problem->w, &problem->y};
    bool mixes = one_in(state, 3);
    problem->x.layout = pick(state, layouts, dense->has_filter ? DENSE : OF_MATRICES);
    for (check_tensor i = 0; mixes && i < CHECK_TENSORS; i++) {
        tensors[i]->layout = pick(state, layouts, dense->has_filter || i == CHECK_X ? ALL : OF_MATRICES);
        if (tensors[i]->layout == CVK_STRIDED)
            draw_strides(state, &dense->views[i], problem->rank, tensors[i]->strides);
    }
}

cvk_problem draw_operation(int32_t operation, uint64_t seed, int64_t most_products) {
    uint64_t state = seed * 0x9E3779B97F4A7C15U;
    for (;;) {
        cvk_problem problem = {.size = sizeof problem, .operation = operation, .rank = test_draw(&state, 1, 3)};
        problem.n = one_in(&state, 8) ? draw_size(&state, 7) : test_draw(&state, 1, 3);
        draw_channels(&state, &problem);
        window_kind kind = one_in(&state, 6) ? POINTWISE : one_in(&state, 5) ? THREE_TAPS : ANY_WINDOW;
        for (int64_t i = 0; i < problem.rank; i++) draw_axis(&state, &problem, i, kind);
        check_shape shape = check_shape_of(&problem);
        int64_t outputs = shape.views[CHECK_Y].count, values = outputs + shape.views[CHECK_X].count;
        if (values > most_products / 32 || (shape.has_filter && outputs * shape.taps * shape.group_c > most_products))
            continue;
        if (operation == CVK_BACKWARD_FILTER)
            problem.features = (one_in(&state, 2) ? CVK_BIAS_GRADIENT : 0) | (one_in(&state, 3) ? CVK_ACCUMULATE : 0);
        draw_types(&state, &problem, &shape);
        draw_layouts(&state, &problem, &shape);
        return problem;
    }
}

static void draw_activation(uint64_t *state, cvk_problem *problem) {
    static const double clamps[][2] = {{0, 6}, {-1, 1}, {-20.3, 100.7}, {0.1, 3}, {-INFINITY, 50}, {-7, -2}};
    problem->activation = one_in(state, 4) ? CVK_RELU : (int32_t)test_draw(state, CVK_IDENTITY, CVK_GELU);
    if (problem->activation == CVK_CLAMP)
        memcpy(problem->clamp, clamps[test_draw(state, 0, sizeof clamps / sizeof *clamps - 1)], sizeof *clamps);
}

void draw_epilogue(uint64_t seed, cvk_problem *problem) {
    static const int32_t bias_types[] = {CVK_F32, CVK_F16, CVK_BF16, CVK_I32};
    uint64_t state = seed * 0xBF58476D1CE4E5B9U;
    check_shape shape = check_shape_of(problem);
    bool has_integers = check_has_integers(&shape);
    uint32_t features = 0;
    for (uint32_t feature = CVK_SCALE; feature <= CVK_Y_ZERO_POINT; feature *= 2)
        if (one_in(&state, 2)) features |= feature;
    if (one_in(&state, 4)) features &= ~CHECK_ALL_SCALES;
    if (!(features & CVK_RESIDUAL)) features &= ~CVK_RESIDUAL_SCALE;
    if (!has_integers) features &= ~CVK_X_ZERO_POINT;
    if (!check_format_for(&shape, CHECK_OUT)->is_integer) features &= ~CVK_Y_ZERO_POINT;
    if (one_in(&state, 4)) features |= CVK_FILTER_PER_SAMPLE;
    /* Strides that were drawn for one filter may have no room for more. */
    if ((features & CVK_FILTER_PER_SAMPLE) && problem->w.layout == CVK_STRIDED) problem->w.layout = CVK_NHWC;
    if ((features & CVK_BIAS) && problem->x.type != CVK_F64 && one_in(&state, 2))
        problem->bias_type = pick(&state, bias_types, 3 + has_integers);
    problem->features = features;
    draw_activation(&state, problem);
}

cvk_problem draw_problem(uint64_t seed, int64_t most_products) {
    static const int32_t operations[] = {CVK_FORWARD,         CVK_BACKWARD_DATA, CVK_BACKWARD_FILTER,
                                         CVK_IM2COL,          CVK_FORWARD,       CVK_BACKWARD_DATA,
                                         CVK_BACKWARD_FILTER, CVK_COL2IM,        CVK_FORWARD};
    uint64_t state = seed * 0xD1342543DE82EF95U;
    int32_t operation = pick(&state, operations, sizeof operations / sizeof *operations);
    cvk_problem problem = draw_operation(operation, seed, most_products);
    if (operation == CVK_FORWARD && !one_in(&state, 3)) draw_epilogue(seed, &problem);
    return problem;
}

static void print_list(FILE *file, const char *name, const int64_t *values, int64_t count) {
    fprintf(file, ",%s", name);
    for (int64_t i = 0; i < count; i++) fprintf(file, "%c%" PRId64, i ? 'x' : '=', values[i]);
}

static void print_features(FILE *file, const cvk_problem *problem) {
    static const char *const features[] = {
        "bias gradient", "accumulates",  "scale",        "channel scales",   "bias", "residual", "residual scale",
        "output scale",  "x zero point", "y zero point", "filter per sample"};
    static const char *const activations[] = {"identity", "relu", "clamp", "hswish", "silu", "gelu"};
    for (size_t i = 0; i < sizeof features / sizeof *features; i++)
        if (problem->features >> i & 1) fprintf(file, "; %s", features[i]);
    if (problem->activation) fprintf(file, "; %s", activations[problem->activation]);
    if (problem->activation == CVK_CLAMP) fprintf(file, " to [%g, %g]", problem->clamp[0], problem->clamp[1]);
    fputc('\n', file);
}

void print_problem(FILE *file, uint64_t seed, const cvk_problem *problem) {
    static const char *const types[] = {"default", "f32", "f16", "bf16", "f64", "tf32", "i8", "u8", "i32"};
    static const char *const layouts[] = {"as x", "nhwc", "nchw", "", "nchw_vect_c4", "nchw_vect_c32", "gnhwc"};
    static const char *const passes[] = {"forward", "backward-data", "backward-filter", "im2col", "col2im"};
    fprintf(file, "seed %" PRIu64 ", %s: n=%" PRId64 ",c=%" PRId64 ",k=%" PRId64 ",groups=%" PRId64, seed,
            passes[problem->operation], problem->n, problem->c, problem->k, problem->groups);
    print_list(file, "input", problem->input, problem->rank);
    print_list(file, "filter", problem->filter, problem->rank);
    print_list(file, "stride", problem->stride, problem->rank);
    print_list(file, "pad", problem->pad_begin, problem->rank);
    print_list(file, "pad_end", problem->pad_end, problem->rank);
    print_list(file, "dilation", problem->dilation, problem->rank);
    const cvk_tensor *tensors[] = {&problem->x, &problem->w, &problem->y};
    for (check_tensor i = 0; i < CHECK_TENSORS; i++) {
        fprintf(file, "; %c: %s", "xwy"[i], types[tensors[i]->type]);
        if (tensors[i]->layout == CVK_STRIDED)
            print_list(file, " strides", tensors[i]->strides, problem->rank + 2);
        else
            fprintf(file, ", %s", layouts[tensors[i]->layout]);
    }
    if (problem->bias_type) fprintf(file, "; bias: %s", types[problem->bias_type]);
    print_features(file, problem);
}
