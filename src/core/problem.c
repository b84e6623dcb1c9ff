#include "core/problem.h"

#include <inttypes.h>
#include <stdbool.h>
#include <string.h>

#include "core/arithmetic.h"
#include "core/error.h"
#include "core/sized.h"
#include "core/types.h"

static bool product_fits(int64_t a, int64_t b, int64_t *product) {
    return !__builtin_mul_overflow(a, b, product) && *product <= CVK_LARGEST_SIZE;
}

static cvk_status check_operation(const cvk_problem *p) {
    if (p->operation < CVK_FORWARD || p->operation > CVK_COL2IM)
        return CVK_FAIL(CVK_INVALID, "operation %d is unknown", p->operation);
    const uint32_t allowed = p->operation == CVK_BACKWARD_FILTER ? CVK_BIAS_GRADIENT | CVK_ACCUMULATE
                             : p->operation == CVK_FORWARD
                                 ? CVK_EPILOGUE_FEATURES | CVK_X_ZERO_POINT | CVK_FILTER_PER_SAMPLE
                                 : 0;
    if (p->features & ~allowed)
        return CVK_FAIL(CVK_INVALID, "features has bits (%#x) that this operation does not take",
                        p->features & ~allowed);
    if (p->bias_type && !cvk_type(p->bias_type)) return CVK_FAIL(CVK_INVALID, "bias_type %d is unknown", p->bias_type);
    return CVK_OK;
}

static cvk_status check_epilogue(const cvk_problem *p) {
    if (p->reserved) return CVK_FAIL(CVK_INVALID, "problem.reserved has to be 0");
    if (p->activation < CVK_IDENTITY || p->activation > CVK_GELU)
        return CVK_FAIL(CVK_INVALID, "activation %d is unknown", p->activation);
    if (p->activation && p->operation != CVK_FORWARD)
        return CVK_FAIL(CVK_INVALID, "activation is for the forward pass only");
    if (p->activation == CVK_CLAMP && !(p->clamp[0] <= p->clamp[1]))
        return CVK_FAIL(CVK_INVALID, "clamp[0] (%g) has to be at most clamp[1] (%g)", p->clamp[0], p->clamp[1]);
    if (p->features & CVK_RESIDUAL_SCALE && !(p->features & CVK_RESIDUAL))
        return CVK_FAIL(CVK_INVALID, "features has CVK_RESIDUAL_SCALE without CVK_RESIDUAL");
    return CVK_OK;
}

static cvk_status check_counts(cvk_problem *p) {
    if (p->rank < 1 || p->rank > 3)
        return CVK_FAIL(CVK_INVALID, "rank is %" PRId64 ", and 1 to 3 axes are supported", p->rank);
    if (!p->groups) p->groups = 1;
    if (cvk_moves_windows(p->operation)) p->k = p->c;
    const struct {
        const char *name;
        int64_t value;
        bool grouped;
    } counts[] = {{"groups", p->groups, false}, {"n", p->n, false}, {"c", p->c, true}, {"k", p->k, true}};
    for (int i = 0; i < CVK_COUNT(counts); i++) {
        if (counts[i].value < 1)
            return CVK_FAIL(CVK_INVALID, "%s is %" PRId64 " and has to be at least 1", counts[i].name, counts[i].value);
        if (counts[i].grouped && counts[i].value % p->groups)
            return CVK_FAIL(CVK_INVALID, "%s (%" PRId64 ") is not divisible by groups (%" PRId64 ")", counts[i].name,
                            counts[i].value, p->groups);
    }
    return CVK_OK;
}

static cvk_status check_axis(cvk_problem *p, int axis, int64_t *output) {
    if (!p->stride[axis]) p->stride[axis] = 1;
    if (!p->dilation[axis]) p->dilation[axis] = 1;
    const struct {
        const char *name;
        int64_t value, least;
    } fields[] = {{"input", p->input[axis], 1},         {"filter", p->filter[axis], 1},
                  {"stride", p->stride[axis], 1},       {"dilation", p->dilation[axis], 1},
                  {"pad_begin", p->pad_begin[axis], 0}, {"pad_end", p->pad_end[axis], 0}};
    for (int i = 0; i < CVK_COUNT(fields); i++) {
        if (fields[i].value < fields[i].least)
            return CVK_FAIL(CVK_INVALID, "%s is %" PRId64 " and %s", fields[i].name, fields[i].value,
                            fields[i].least ? "has to be at least 1" : "cannot be negative");
        if (fields[i].value > CVK_LARGEST_SIZE)
            return CVK_FAIL(CVK_INVALID, "%s (%" PRId64 ") is too large: the limit is 2^56", fields[i].name,
                            fields[i].value);
    }
    const int64_t padded = p->pad_begin[axis] + p->input[axis] + p->pad_end[axis];
    int64_t span;
    if (padded > CVK_LARGEST_SIZE) return CVK_FAIL(CVK_INVALID, "the padded input is too large: the limit is 2^56");
    if (!product_fits(p->filter[axis] - 1, p->dilation[axis], &span))
        return CVK_FAIL(CVK_INVALID, "the dilated filter extent is too large: the limit is 2^56");
    if (span >= padded)
        return CVK_FAIL(CVK_INVALID, "%sfilter extent (%" PRId64 ") exceeds padded input (%" PRId64 ")",
                        p->dilation[axis] > 1 ? "dilated " : "", span + 1, padded);
    *output = (padded - span - 1) / p->stride[axis] + 1;
    return CVK_OK;
}

typedef struct {
    const char *field, *role;
    int axes;
    int64_t sizes[5]; /* N, C, then the spatial axes */
    int64_t groups;   /* that share C */
} tensor_shape;

static void fill_dense_strides(const tensor_shape *shape, cvk_tensor *tensor) {
    const bool channels_last = tensor->layout == CVK_NHWC || tensor->layout == CVK_GNHWC;
    const int64_t channels = shape->sizes[1] / (tensor->layout == CVK_GNHWC ? shape->groups : 1);
    const int64_t lanes = cvk_layout_lanes(tensor->layout);
    int64_t step = channels_last ? channels : lanes;
    for (int i = shape->axes - 1; i >= 2; i--) {
        tensor->strides[i] = step;
        step *= shape->sizes[i];
    }
    tensor->strides[1] = channels_last ? 1 : step;
    tensor->strides[0] = channels_last ? step : step * cvk_ceil_div(channels, lanes);
}

static cvk_status too_large(const tensor_shape *shape) {
    return CVK_FAIL(CVK_INVALID, "the %s tensor's size is too large: the limit is 2^56 bytes", shape->role);
}

static cvk_status check_tensor(const tensor_shape *shape, const cvk_tensor *defaults, cvk_tensor *tensor,
                               int64_t *bytes) {
    if (!tensor->type) tensor->type = defaults->type;
    if (!tensor->layout) tensor->layout = defaults->layout;
    if (!cvk_type(tensor->type)) return CVK_FAIL(CVK_INVALID, "%s.type %d is unknown", shape->field, tensor->type);
    if (tensor->layout < CVK_NHWC || tensor->layout > CVK_GNHWC)
        return CVK_FAIL(CVK_INVALID, "%s.layout %d is unknown", shape->field, tensor->layout);

    const int64_t lanes = cvk_layout_lanes(tensor->layout);
    int64_t last = 0;
    *bytes = cvk_type_bytes(tensor->type);
    if (shape->sizes[1] > CVK_LARGEST_SIZE) return too_large(shape);
    for (int i = 0; i < shape->axes; i++)
        if (!product_fits(*bytes, cvk_round_up(shape->sizes[i], i == 1 ? lanes : 1), bytes)) return too_large(shape);
    if (tensor->layout != CVK_STRIDED) {
        fill_dense_strides(shape, tensor);
        return CVK_OK;
    }
    for (int i = 0; i < shape->axes; i++) {
        int64_t reach;
        if (tensor->strides[i] < 0) return CVK_FAIL(CVK_INVALID, "%s.strides[%d] cannot be negative", shape->field, i);
        if (!product_fits(shape->sizes[i] - 1, tensor->strides[i], &reach)) return too_large(shape);
        last += reach;
    }
    return product_fits(last + 1, cvk_type_bytes(tensor->type), bytes) ? CVK_OK : too_large(shape);
}

/* Each axis must step over everything that the axes of smaller stride cover, or two outputs could share an address. */
static cvk_status check_no_overlap(const tensor_shape *shape, const cvk_tensor *tensor) {
    for (int i = 0; i < shape->axes && tensor->layout == CVK_STRIDED; i++) {
        int64_t covered = 0;
        for (int j = 0; j < shape->axes; j++)
            if (j != i && tensor->strides[j] <= tensor->strides[i])
                covered += (shape->sizes[j] - 1) * tensor->strides[j];
        if (shape->sizes[i] > 1 && tensor->strides[i] <= covered)
            return CVK_FAIL(CVK_INVALID, "%s.strides[%d] (%" PRId64 ") lets outputs overlap", shape->field, i,
                            tensor->strides[i]);
    }
    return CVK_OK;
}

/* The matrix of windows is as large as an output with a channel for each tap and input channel. */
static cvk_status check_matrix(tensor_shape *matrix, cvk_checked_problem *checked) {
    cvk_problem *p = &checked->given;
    matrix->role = "matrix";
    for (int axis = 0; axis < p->rank; axis++)
        if (!product_fits(matrix->sizes[1], p->filter[axis], &matrix->sizes[1])) return too_large(matrix);
    p->w = (cvk_tensor){.type = p->x.type, .layout = CVK_NHWC};
    p->bias_type = p->x.type;
    checked->w_bytes = 0;
    return check_tensor(matrix, &p->x, &p->y, &checked->y_bytes);
}

cvk_status cvk_check_problem(const cvk_problem *problem, cvk_checked_problem *checked) {
    cvk_problem *p = &checked->given;
    CVK_TRY(cvk_read_sized("problem", problem, p, sizeof *p));
    CVK_TRY(check_operation(p));
    CVK_TRY(check_epilogue(p));
    CVK_TRY(check_counts(p));

    const int rank = (int)p->rank;
    tensor_shape x = {"x", "input", rank + 2, {p->n, p->c}, p->groups};
    tensor_shape w = {"w", "filter", rank + 2, {p->k, p->c / p->groups}, 1};
    tensor_shape y = {"y", "output", rank + 2, {p->n, p->k}, p->groups};
    for (int axis = 0; axis < rank; axis++) {
        if (check_axis(p, axis, &checked->output[axis]) != CVK_OK)
            return CVK_FAIL(CVK_INVALID, "%s (axis %d of %d)", cvk_last_error(), axis + 1, rank);
        x.sizes[2 + axis] = p->input[axis];
        w.sizes[2 + axis] = p->filter[axis];
        y.sizes[2 + axis] = checked->output[axis];
    }
    CVK_TRY(check_tensor(&x, &(cvk_tensor){.type = CVK_F32, .layout = CVK_NHWC}, &p->x, &checked->x_bytes));
    if (cvk_moves_windows(p->operation)) {
        CVK_TRY(check_matrix(&y, checked));
        return p->operation == CVK_COL2IM ? check_no_overlap(&x, &p->x) : CVK_OK;
    }
    const cvk_tensor usual_filter = {.type = p->x.type == CVK_U8 ? CVK_I8 : p->x.type, .layout = p->x.layout};
    if (p->features & CVK_FILTER_PER_SAMPLE && !product_fits(p->n, p->k, &w.sizes[0])) return too_large(&w);
    CVK_TRY(check_tensor(&w, &usual_filter, &p->w, &checked->w_bytes));
    CVK_TRY(check_tensor(&y, &p->x, &p->y, &checked->y_bytes));
    if (!p->bias_type) p->bias_type = cvk_is_integer(p->w.type) ? CVK_I32 : p->w.type;
    if (p->operation == CVK_FORWARD) return check_no_overlap(&y, &p->y);
    return p->operation == CVK_BACKWARD_DATA ? check_no_overlap(&x, &p->x) : check_no_overlap(&w, &p->w);
}

cvk_status cvk_output_shape(const cvk_problem *problem, int64_t output[3]) {
    cvk_checked_problem checked;
    CVK_TRY(cvk_require(output, "output"));
    CVK_TRY(cvk_check_problem(problem, &checked));
    for (int axis = 0; axis < checked.given.rank; axis++) output[axis] = checked.output[axis];
    return CVK_OK;
}

cvk_status cvk_tensor_bytes(const cvk_problem *problem, uint64_t bytes[3]) {
    cvk_checked_problem checked;
    CVK_TRY(cvk_require(bytes, "bytes"));
    CVK_TRY(cvk_check_problem(problem, &checked));
    memcpy(bytes, (uint64_t[]){checked.x_bytes, checked.w_bytes, checked.y_bytes}, 3 * sizeof *bytes);
    return CVK_OK;
}
