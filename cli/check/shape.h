/* The checker's own reading of a problem. It shares no code with the library's, so that they cannot share a fault. */
#ifndef CVK_CHECK_SHAPE_H
#define CVK_CHECK_SHAPE_H

#include "check/check.h"
#include "check/numbers.h"
#include "check/view.h"

enum { CHECK_ROLES = CHECK_ALL_TENSORS, CHECK_NONE = -1 };

typedef struct {
    int64_t input, filter, output, stride, dilation, pad;
} check_axis;

/* Two operands and one result. im2col and col2im are a forward and a backward-data pass without a filter: their matrix
 * is a y with a channel for each tap of each channel of x, and the view of w is empty. */
typedef struct {
    int64_t rank;
    check_axis d, h, w; /* a lower rank leaves the first at size 1 */
    int64_t n, groups;
    int64_t group_c, group_k;            /* channels in one group */
    int64_t taps, pixels;                /* of a filter, and of y in all its images */
    int64_t products;                    /* the most that one output can have, padding left out */
    check_view views[CHECK_ALL_TENSORS]; /* empty for a tensor that the problem lacks */
    check_tensor tensors[CHECK_ROLES];
    bool has_filter;
    bool taps_last; /* a matrix's channels count through [group][c][tap], or else [group][tap][c] */
    bool accumulates;
    uint32_t features;
    int32_t activation;
    double clamp[2];   /* in the precision of the epilogue */
    int32_t bias_type; /* 0 without a bias gradient */
    bool is_bias;
} check_shape;

/* The problem must be valid. */
check_shape check_shape_of(const cvk_problem *problem);

/* The bias gradient is the gradient of a one-tap filter over an image of ones, and is checked as such. */
check_shape check_bias_shape(const check_shape *shape);

static inline const check_view *check_view_of(const check_shape *shape, check_role role) {
    return &shape->views[shape->tensors[role]];
}

static inline const check_axis *check_axis_of(const check_shape *shape, int32_t axis) {
    return axis == AXIS_D ? &shape->d : axis == AXIS_H ? &shape->h : &shape->w;
}

static inline int64_t check_group_channels(const check_shape *shape, check_tensor tensor) {
    return tensor == CHECK_Y ? shape->group_k : shape->group_c;
}

/* Whether an output sums over images and pixels, as in backward-filter, or else over taps and channels. */
static inline bool check_sums_pixels(const check_shape *shape) { return shape->tensors[CHECK_OUT] == CHECK_W; }

static inline check_role check_last_input(const check_shape *shape) { return shape->has_filter ? CHECK_B : CHECK_A; }

static inline bool check_only_copies(const check_shape *shape) {
    return !shape->has_filter && shape->tensors[CHECK_OUT] == CHECK_Y;
}

static inline bool check_operands_are(const check_shape *shape, int32_t type) {
    return check_view_of(shape, CHECK_A)->type == type && check_view_of(shape, CHECK_B)->type == type;
}

static inline bool check_has_integers(const check_shape *shape) {
    return check_format_of(check_view_of(shape, CHECK_A)->type)->is_integer;
}

/* The features that scale a sum, and all that make up an epilogue. */
enum {
    CHECK_SUM_SCALES = CVK_SCALE | CVK_CHANNEL_SCALES,
    CHECK_ALL_SCALES = CHECK_SUM_SCALES | CVK_RESIDUAL_SCALE | CVK_OUTPUT_SCALE,
    CHECK_EPILOGUE = CHECK_ALL_SCALES | CVK_BIAS | CVK_RESIDUAL | CVK_Y_ZERO_POINT
};

static inline bool check_has(const check_shape *shape, uint32_t any_feature) { return shape->features & any_feature; }

static inline bool check_has_epilogue(const check_shape *shape) {
    return check_has(shape, CHECK_EPILOGUE) || shape->activation != CVK_IDENTITY;
}

/* The output channel of w at which a sample's filter starts. */
static inline int64_t check_first_filter(const check_shape *shape, int64_t sample) {
    return check_has(shape, CVK_FILTER_PER_SAMPLE) ? sample * shape->groups * shape->group_k : 0;
}

static inline bool check_has_curve(const check_shape *shape) { return shape->activation >= CVK_HSWISH; }

static inline bool check_is_input(const check_shape *shape, check_role role) {
    return role != CHECK_OUT && check_view_of(shape, role)->count;
}

static inline const check_format *check_format_for(const check_shape *shape, check_role role) {
    return check_format_of(check_view_of(shape, role)->type);
}

/* Whether nothing in the epilogue needs a fraction, so that it stays in wrapping i32. */
static inline bool check_epilogue_wraps(const check_shape *shape) {
    return check_format_for(shape, CHECK_OUT)->is_integer && !check_has(shape, CHECK_ALL_SCALES) &&
           (!check_has(shape, CVK_BIAS) || shape->views[CHECK_BIAS].type == CVK_I32) && shape->activation <= CVK_RELU;
}

/* Whether each output is linear in the inputs modulo 2^32, however large they are. */
static inline bool check_result_wraps(const check_shape *shape) {
    return check_view_of(shape, CHECK_OUT)->type == CVK_I32 && check_epilogue_wraps(shape) &&
           shape->activation == CVK_IDENTITY;
}

/* The most terms along one axis that a position in `out` can have. */
int64_t check_most_terms(const check_axis *axis, check_tensor out);

/* The forward definition, from which the rest follows: the position in x that a position in y reads with a tap. It is
 * in the padding unless it is in [0, input). */
static inline int64_t check_input_position(const check_axis *axis, int64_t output, int64_t tap) {
    return output * axis->stride - axis->pad + tap * axis->dilation;
}

typedef struct {
    int64_t first, end;
} check_range;

/* The first position in y whose tap reads at or after `input`; the size of y if there is none. */
static inline int64_t check_first_reader(const check_axis *axis, int64_t tap, int64_t input) {
    int64_t ahead = check_max(input - check_input_position(axis, 0, tap), 0);
    return check_min(check_divide_up(ahead, axis->stride), axis->output);
}

static inline check_range check_readers(const check_axis *axis, int64_t tap, check_range inputs) {
    return (check_range){check_first_reader(axis, tap, inputs.first), check_first_reader(axis, tap, inputs.end)};
}

/* The position in `wanted`, x or y, that a tap joins to a position in the other of the two; or CHECK_NONE. */
static inline int64_t check_partner(const check_axis *axis, check_tensor wanted, int64_t position, int64_t tap) {
    if (wanted == CHECK_X) {
        int64_t input = check_input_position(axis, position, tap);
        return input >= 0 && input < axis->input ? input : CHECK_NONE;
    }
    int64_t output = check_first_reader(axis, tap, position);
    return output < axis->output && check_input_position(axis, output, tap) == position ? output : CHECK_NONE;
}

/* Such as "x", or "dx" where the pass has its gradient. */
const char *check_name_of(const check_shape *shape, check_role role);

typedef struct {
    char text[160];
} check_place;

/* Names what lies at an offset of a tensor's buffer, such as "y[0,3,5,5]" or "memory at +2 from y[0,3,5,5]". */
check_place check_place_at(const check_shape *shape, check_role role, int64_t offset);

#endif
