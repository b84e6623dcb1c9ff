#include "check/draw.h"

#include <math.h>
#include <string.h>

#define PICK(dice, choices) ((choices)[check_roll(dice, 0, sizeof(choices) / sizeof *(choices)-1)])

enum { SIZE_ATTEMPTS = 6, TAP_COST = 24 /* the reference's work to find a tap, counted in products */ };

/* ---- Shapes ---- */

/* Small, or else up to 2^largest_power: a multiple of 8, 16, 32, 64 or 128, or one beside it. */
static int64_t draw_size(check_dice *dice, int64_t largest_power) {
    if (check_one_in(dice, 4)) return check_roll(dice, 1, 9);
    int64_t power = check_roll(dice, 3, check_min(largest_power, 7));
    int64_t multiple = check_roll(dice, 1, 1 << check_roll(dice, 0, largest_power - power)) << power;
    return multiple + check_roll(dice, -1, 1);
}

static int64_t draw_whole_vectors(check_dice *dice) { return check_roll(dice, 1, 4) << check_roll(dice, 3, 6); }

typedef enum { ANY_CHANNELS, WHOLE_VECTORS, DEPTHWISE, THIN_GROUPS, STEM, FEW_OUTPUTS } channel_class;

static channel_class draw_channels(check_dice *dice, cvk_problem *problem) {
    static const channel_class classes[] = {ANY_CHANNELS,  ANY_CHANNELS,  ANY_CHANNELS, WHOLE_VECTORS,
                                            WHOLE_VECTORS, WHOLE_VECTORS, DEPTHWISE,    DEPTHWISE,
                                            DEPTHWISE,     THIN_GROUPS,   STEM,         FEW_OUTPUTS};
    static const int64_t thin[] = {2, 3, 4, 4, 8, 8, 12, 16, 24, 32};
    const channel_class class = PICK(dice, classes);
    const int64_t few = check_roll(dice, 1, check_one_in(dice, 3) ? 8 : 4);
    const int64_t many = check_one_in(dice, 3) ? draw_size(dice, 7) : draw_whole_vectors(dice);
    int64_t groups = check_one_in(dice, 5) ? check_roll(dice, 2, 5) : 1, c, k;
    if (class == ANY_CHANNELS) {
        c = draw_size(dice, check_one_in(dice, 8) ? 11 : 7);
        k = draw_size(dice, 8);
    } else if (class == WHOLE_VECTORS) {
        c = draw_whole_vectors(dice);
        k = draw_whole_vectors(dice);
    } else if (class == DEPTHWISE) {
        groups = check_one_in(dice, 4) ? few : many;
        c = 1;
        k = check_one_in(dice, 6) ? check_roll(dice, 2, 3) : 1;
    } else if (class == THIN_GROUPS) {
        groups = 2 * check_roll(dice, 1, 9) + check_one_in(dice, 4);
        c = PICK(dice, thin);
        k = check_one_in(dice, 4) ? PICK(dice, thin) : c;
    } else {
        groups = 1;
        c = class == STEM ? few : many;
        k = class == STEM ? many : few;
    }
    problem->groups = groups;
    problem->c = groups * c;
    problem->k = groups * k;
    return class;
}

typedef enum { ANY_WINDOW, POINTWISE, THREE_TAPS, SQUARE, LARGE, PATCHES } window_class;

static int64_t reach_of(const cvk_problem *problem, int64_t i) {
    return (problem->filter[i] - 1) * problem->dilation[i] + 1;
}

static void draw_axis(check_dice *dice, cvk_problem *problem, int64_t i, window_class class) {
    int64_t filter = class == THREE_TAPS ? 3 : 1, stride = 1, dilation = 1;
    if (class == ANY_WINDOW) {
        filter = check_roll(dice, 1, check_one_in(dice, 5) ? 7 : 3);
        if (check_one_in(dice, 3)) stride = check_roll(dice, 2, check_one_in(dice, 4) ? 12 : 4);
        if (check_one_in(dice, 4)) dilation = check_roll(dice, 2, 4);
    } else if (class == POINTWISE) {
        stride = 1 + check_one_in(dice, 6);
    } else if (class == LARGE) {
        filter = check_roll(dice, 5, problem->rank == 3 ? 7 : check_one_in(dice, 2) ? 13 : 31);
    } else if (class != THREE_TAPS && i) {
        filter = problem->filter[0];
        stride = problem->stride[0];
    } else if (class == SQUARE) {
        filter = check_one_in(dice, 2) ? 3 : check_roll(dice, 2, 7);
        stride = check_roll(dice, 1, 2);
    } else if (class == PATCHES) {
        filter = stride = check_roll(dice, 2, 8);
    }
    problem->filter[i] = filter;
    problem->stride[i] = stride;
    problem->dilation[i] = dilation;
    const int64_t reach = reach_of(problem, i), half = class == PATCHES ? 0 : reach / 2;
    const bool is_uneven = check_one_in(dice, class == ANY_WINDOW ? 2 : class == POINTWISE ? 16 : 6);
    problem->pad_begin[i] = is_uneven ? check_roll(dice, 0, reach) : half;
    problem->pad_end[i] = is_uneven ? check_roll(dice, 0, reach) : half;
}

static void draw_window(check_dice *dice, cvk_problem *problem, channel_class channels) {
    static const window_class classes[] = {ANY_WINDOW, ANY_WINDOW, ANY_WINDOW, ANY_WINDOW, POINTWISE,
                                           POINTWISE,  THREE_TAPS, THREE_TAPS, THREE_TAPS, SQUARE,
                                           SQUARE,     SQUARE,     LARGE,      PATCHES};
    const window_class class = channels == DEPTHWISE && check_one_in(dice, 4) ? LARGE : PICK(dice, classes);
    for (int64_t i = 0; i < problem->rank; i++) draw_axis(dice, problem, i, class);
}

static bool fits(const cvk_problem *problem, int64_t most_products) {
    const check_shape shape = check_shape_of(problem);
    const int64_t x = shape.views[CHECK_X].count, y = shape.views[CHECK_Y].count;
    if (x + y + shape.views[CHECK_W].count > most_products / 32) return false;
    if (!shape.has_filter) return true;
    const int64_t searches = problem->operation == CVK_BACKWARD_DATA ? x : check_sums_pixels(&shape) ? y / 4 : y;
    return (y * shape.group_c + searches * TAP_COST) * shape.taps <= most_products;
}

/* The last axis is the longest, as kernels tile it most coarsely. */
static bool draw_image(check_dice *dice, const check_draw_limits *limits, cvk_problem *problem) {
    static const int64_t largest_powers[][3] = {{11}, {6, 7}, {3, 4, 6}};
    for (int32_t attempt = 0; attempt < SIZE_ATTEMPTS; attempt++) {
        problem->n = check_one_in(dice, 8) ? draw_size(dice, 7) : check_roll(dice, 1, 3);
        for (int64_t i = 0; i < problem->rank; i++)
            problem->input[i] = check_max(reach_of(problem, i) - problem->pad_begin[i] - problem->pad_end[i],
                                          draw_size(dice, largest_powers[problem->rank - 1][i]));
        if (!fits(problem, limits->most_products)) continue;
        if (limits->batch) problem->n = limits->batch;
        return true;
    }
    return false;
}

/* ---- Types and layouts ---- */

static void draw_types(check_dice *dice, const check_draw_limits *limits, cvk_problem *problem) {
    static const int32_t floats[] = {CVK_F32, CVK_F16, CVK_BF16, CVK_TF32}, halves[] = {CVK_F16, CVK_BF16};
    static const int32_t integers[] = {CVK_I8, CVK_I8, CVK_U8, CVK_U8, CVK_I32};
    const bool has_filter = problem->operation <= CVK_BACKWARD_FILTER;
    const bool is_backward = has_filter && problem->operation != CVK_FORWARD;
    if (*limits->types) {
        problem->x.type = limits->types[CHECK_X];
        problem->w.type = limits->types[CHECK_W];
        problem->y.type = limits->types[CHECK_Y];
    } else if (limits->favours_16_bits && !check_one_in(dice, 3)) {
        problem->x.type = PICK(dice, halves);
    } else if (!is_backward && check_one_in(dice, 3)) {
        problem->x.type = PICK(dice, integers);
        if (!has_filter || check_one_in(dice, 2)) return;
        problem->w.type = PICK(dice, integers);
        problem->y.type = check_one_in(dice, 2) ? PICK(dice, integers) : PICK(dice, floats);
    } else if (has_filter && check_one_in(dice, 4)) {
        problem->x.type = PICK(dice, floats);
        problem->w.type = check_one_in(dice, 2) ? problem->x.type : PICK(dice, floats);
        problem->y.type = PICK(dice, floats);
        if (problem->features & CVK_BIAS_GRADIENT) problem->bias_type = PICK(dice, floats);
    } else {
        problem->x.type = check_one_in(dice, 6) ? CVK_F64 : PICK(dice, floats);
    }
}

static void draw_layouts(check_dice *dice, const check_draw_limits *limits, cvk_problem *problem) {
    static const int32_t of_matrices[] = {CVK_NHWC, CVK_NCHW, CVK_GNHWC};
    static const int32_t dense[] = {CVK_NHWC, CVK_NHWC, CVK_NHWC,  CVK_NHWC,         CVK_NHWC,         CVK_NCHW,
                                    CVK_NCHW, CVK_NCHW, CVK_GNHWC, CVK_NCHW_VECT_C4, CVK_NCHW_VECT_C32};
    cvk_tensor *tensors[] = {&problem->x, &problem->w, &problem->y};
    const bool has_filter = problem->operation <= CVK_BACKWARD_FILTER, mixes = check_one_in(dice, 4);
    problem->x.layout = has_filter ? PICK(dice, dense) : PICK(dice, of_matrices);
    if (has_filter && check_format_of(problem->x.type)->bytes == 1 && check_one_in(dice, 4))
        problem->x.layout = CVK_NCHW_VECT_C4; /* which has kernels for bytes */
    for (check_tensor i = 0; i < CHECK_TENSORS; i++) {
        if (limits->layouts[i])
            tensors[i]->layout = limits->layouts[i];
        else if (mixes && !has_filter && i != CHECK_X)
            tensors[i]->layout = PICK(dice, of_matrices);
        else if (mixes)
            tensors[i]->layout = check_one_in(dice, 3) ? CVK_STRIDED : PICK(dice, dense);
    }
}

/* The axes in any order, most often with channels fastest, and with gaps after some of them. */
static void draw_strides(check_dice *dice, const check_view *view, int64_t rank, int64_t *strides) {
    int64_t order[5], sizes[5] = {view->size[AXIS_N], view->size[AXIS_C]}, axes = rank + 2;
    for (int64_t i = 0; i < rank; i++) sizes[2 + i] = view->size[AXIS_C - rank + i];
    for (int64_t i = 0; i < axes; i++) order[i] = i == 0 ? 1 : i == axes - 1 ? 0 : axes - i;
    for (int64_t i = check_one_in(dice, 2) ? axes - 1 : 0; i > 0; i--) {
        int64_t other = check_roll(dice, 0, i), axis = order[other];
        order[other] = order[i];
        order[i] = axis;
    }
    int64_t stride = check_one_in(dice, 6) ? 2 : 1;
    for (int64_t i = 0; i < axes; i++) {
        strides[order[i]] = stride;
        stride *= sizes[order[i]];
        if (check_one_in(dice, 2)) stride += check_one_in(dice, 2) ? 8 : check_roll(dice, 1, 3);
    }
}

static void draw_all_strides(check_dice *dice, cvk_problem *problem) {
    cvk_tensor *tensors[] = {&problem->x, &problem->w, &problem->y};
    const check_shape shape = check_shape_of(problem);
    for (check_tensor i = 0; i < CHECK_TENSORS; i++)
        if (tensors[i]->layout == CVK_STRIDED) draw_strides(dice, &shape.views[i], problem->rank, tensors[i]->strides);
}

/* ---- Problems ---- */

enum { DICE_OF_PROBLEMS, DICE_OF_SIZES, DICE_OF_EPILOGUES };

cvk_problem check_draw_problem(const check_draw_limits *limits, uint64_t seed) {
    static const int64_t ranks[] = {1, 2, 2, 2, 3};
    check_dice dice = {.key = check_key(~seed, DICE_OF_PROBLEMS)};
    cvk_problem problem = {.size = sizeof problem, .operation = limits->operation};
    problem.rank = limits->rank ? limits->rank : PICK(&dice, ranks);
    do draw_window(&dice, &problem, draw_channels(&dice, &problem));
    while (!draw_image(&dice, limits, &problem));
    if (problem.operation == CVK_BACKWARD_FILTER) {
        if (check_one_in(&dice, 3)) problem.features |= CVK_BIAS_GRADIENT;
        if (check_one_in(&dice, 4)) problem.features |= CVK_ACCUMULATE;
    }
    draw_types(&dice, limits, &problem);
    if (problem.operation == CVK_FORWARD && check_format_of(problem.x.type)->is_integer && !check_one_in(&dice, 3))
        problem.features |= CVK_SCALE;
    draw_layouts(&dice, limits, &problem);
    draw_all_strides(&dice, &problem);
    return problem;
}

bool check_draw_sizes(const check_draw_limits *limits, uint64_t seed, cvk_problem *problem) {
    check_dice dice = {.key = check_key(~seed, DICE_OF_SIZES)};
    if (!draw_image(&dice, limits, problem)) return false;
    draw_all_strides(&dice, problem);
    return true;
}

static void draw_activation(check_dice *dice, cvk_problem *problem) {
    static const double clamps[][2] = {{0, 6}, {-1, 1}, {-20.3, 100.7}, {0.1, 3}, {-INFINITY, 50}, {-7, -2}};
    problem->activation = check_one_in(dice, 4) ? CVK_RELU : (int32_t)check_roll(dice, CVK_IDENTITY, CVK_GELU);
    if (problem->activation == CVK_CLAMP) memcpy(problem->clamp, PICK(dice, clamps), sizeof *clamps);
}

void check_draw_epilogue(uint64_t seed, cvk_problem *problem) {
    static const int32_t bias_types[] = {CVK_F32, CVK_F16, CVK_BF16, CVK_I32};
    check_dice dice = {.key = check_key(~seed, DICE_OF_EPILOGUES)};
    const check_shape shape = check_shape_of(problem);
    const bool has_integers = check_has_integers(&shape);
    uint32_t features = 0;
    for (uint32_t feature = CVK_SCALE; feature <= CVK_Y_ZERO_POINT; feature *= 2)
        if (check_one_in(&dice, 2)) features |= feature;
    if (check_one_in(&dice, 4)) features &= ~CHECK_ALL_SCALES;
    if (!(features & CVK_RESIDUAL)) features &= ~CVK_RESIDUAL_SCALE;
    if (!has_integers) features &= ~CVK_X_ZERO_POINT;
    if (!check_format_for(&shape, CHECK_OUT)->is_integer) features &= ~CVK_Y_ZERO_POINT;
    if (check_one_in(&dice, 6)) features |= CVK_FILTER_PER_SAMPLE;
    if ((features & CVK_BIAS) && problem->x.type != CVK_F64 && check_one_in(&dice, 2))
        problem->bias_type = bias_types[check_roll(&dice, 0, 2 + has_integers)];
    problem->features = features;
    draw_activation(&dice, problem);
    if (features & CVK_FILTER_PER_SAMPLE) draw_all_strides(&dice, problem); /* to make room for more filters */
}
