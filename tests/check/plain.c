#include "plain.h"

#include <math.h>
#include <stdlib.h>

#include "check/numbers.h"

typedef struct {
    cvk_tensor format;
    int64_t n, c, groups, size[3], pixels;
    char *memory;
} tensor;

typedef struct {
    const cvk_problem *problem;
    plain_fault fault;
    int64_t chosen;
    const check_buffers *given;
    int64_t groups, channels; /* of x in a group */
    tensor x, w, y;
} job;

typedef struct {
    int64_t n, c, pixel;
} place;

static int64_t or_else(int64_t value, int64_t otherwise) { return value ? value : otherwise; }

static int64_t strided_offset(const job *run, const tensor *of, place at) {
    int64_t offset = at.n * of->format.strides[0] + at.c * of->format.strides[1];
    for (int64_t i = run->problem->rank - 1; i >= 0; at.pixel /= of->size[i--])
        offset += at.pixel % of->size[i] * of->format.strides[2 + i];
    return offset;
}

static int64_t offset_of(const job *run, const tensor *of, place at) {
    int32_t layout = of->format.layout;
    if (layout == CVK_STRIDED) return strided_offset(run, of, at);
    if (layout == CVK_NCHW) return (at.n * of->c + at.c) * of->pixels + at.pixel;
    if (layout == CVK_NHWC || run->fault == GROUPS_INTERLEAVED) return (at.n * of->pixels + at.pixel) * of->c + at.c;
    int64_t lanes = layout == CVK_GNHWC ? of->c / of->groups : layout == CVK_NCHW_VECT_C4 ? 4 : 32;
    int64_t block =
        layout == CVK_GNHWC ? at.c / lanes * of->n + at.n : at.n * ((of->c + lanes - 1) / lanes) + at.c / lanes;
    return (block * of->pixels + at.pixel) * lanes + at.c % lanes;
}

static char *address_of(const job *run, const tensor *of, place at) {
    return of->memory + offset_of(run, of, at) * check_format_of(of->format.type)->bytes;
}

static double load(const job *run, const tensor *from, place at) {
    int32_t type = from->format.type;
    double value;
    check_decode(type == CVK_U8 && run->fault == U8_READ_AS_I8 ? CVK_I8 : type, address_of(run, from, at), 1, &value);
    if (run->fault == OPERANDS_IN_F32) return (float)value;
    return run->fault == OPERANDS_IN_BF16 ? check_round(CVK_BF16, value) : value;
}

static bool is_hit(const job *run, plain_fault fault, const tensor *to, place at) {
    return run->fault == fault && at.n == to->n / 2 && at.c == to->c / 2 + run->chosen && at.pixel == to->pixels / 2;
}

static void store(const job *run, const tensor *to, place at, double sum) {
    int32_t type = to->format.type;
    if (is_hit(run, ONE_WRONG, to, at)) sum += sum > 0 ? -1 : 1;
    if (run->fault == ZEROS_NEGATIVE && sum == 0) sum = -0.0;
    sum = check_round(run->fault == NOT_CLAMPED ? CVK_I32 : type, sum);
    if ((run->fault == MINUS_ONES_UNWRITTEN && sum == -1) || (run->fault == ZEROS_UNWRITTEN && sum == 0)) return;
    if (isinf(sum))
        *(uint16_t *)address_of(run, to, at) = sum > 0 ? 0x7C00 : 0xFC00; /* only f16 overflows here */
    else
        check_encode(type, &sum, 1, address_of(run, to, at));
}

/* The pixel of x that a tap reads for a pixel of y, or -1 in the padding. */
static int64_t pixel_read(const job *run, int64_t output, int64_t tap) {
    const cvk_problem *p = run->problem;
    int64_t pixel = 0, step = 1;
    for (int64_t i = p->rank - 1; i >= 0; output /= run->y.size[i], tap /= p->filter[i], step *= p->input[i--]) {
        int64_t position = output % run->y.size[i] * or_else(p->stride[i], 1) +
                           tap % p->filter[i] * or_else(p->dilation[i], 1) - p->pad_begin[i];
        if (position < 0 || position >= p->input[i]) return -1;
        pixel += position * step;
    }
    return pixel;
}

static double add_product(const job *run, const tensor *result, double sum, double a, double b) {
    if (run->fault == SUMS_OVERWRITTEN) return a * b;
    if (run->fault == SUMS_IN_F32) return (float)(sum + a * b);
    if (run->fault == SUMS_SATURATED) return check_round(result->format.type, sum + a * b);
    if (!check_format_of(run->x.format.type)->is_integer) return sum + a * b;
    return (int32_t)((uint32_t)(int64_t)sum + (uint32_t)((int64_t)a * (int64_t)b));
}

/* ---- The epilogue ---- */

static bool has(const job *run, uint32_t features) { return run->problem->features & features; }
static bool holds_integers(const tensor *of) { return check_format_of(of->format.type)->is_integer; }
static double narrow(const job *run, double value) { return run->x.format.type == CVK_F64 ? value : (float)value; }

static int32_t bias_type(const job *run) {
    return (int32_t)or_else(run->problem->bias_type, holds_integers(&run->x) ? CVK_I32 : run->w.format.type);
}

static double load_channel(int32_t type, const void *vector, int64_t k) {
    double value;
    check_decode(type, (const char *)vector + k * check_format_of(type)->bytes, 1, &value);
    return value;
}

static double bias_at(const job *run, place y) {
    if (!has(run, CVK_BIAS)) return 0;
    int64_t k = run->fault == BIAS_OF_FIRST_GROUP ? y.c % (run->y.c / run->groups) : y.c;
    return load_channel(bias_type(run), run->given->bias, k) * (run->fault == BIAS_PER_SPLIT ? 2 : 1);
}

static double scale_at(const job *run, place y) {
    double scale = has(run, CVK_SCALE) && !is_hit(run, ONE_NOT_SCALED, &run->y, y) ? run->given->scale : 1;
    if (!has(run, CVK_CHANNEL_SCALES)) return scale;
    int64_t k = run->fault == SCALES_OF_FIRST_GROUP ? y.c % (run->y.c / run->groups) : y.c;
    int32_t type = run->x.format.type == CVK_F64 ? CVK_F64 : CVK_F32;
    return narrow(run, scale * load_channel(type, run->given->channel_scales, k));
}

static double residual_at(const job *run, place y) {
    if (!has(run, CVK_RESIDUAL)) return 0;
    tensor residual = run->y;
    if (run->fault != RESIDUAL_READ_FROM_OUTPUT) residual.memory = (char *)run->given->residual;
    return load(run, &residual, y) - (run->fault == RESIDUAL_KEEPS_ZERO_POINT ? 0 : run->given->y_zero_point);
}

static double activate(const job *run, place y, double v) {
    const cvk_problem *p = run->problem;
    if (run->fault == GELU_BY_TANH) return v * (1 + tanh(0.7978845608 * (v + 0.044715 * v * v * v))) / 2;
    switch (is_hit(run, ONE_NOT_ACTIVATED, &run->y, y) ? CVK_IDENTITY : p->activation) {
    case CVK_RELU: return fmax(v, 0);
    case CVK_CLAMP: return narrow(run, v < p->clamp[0] ? p->clamp[0] : v > p->clamp[1] ? p->clamp[1] : v);
    case CVK_HSWISH: return narrow(run, narrow(run, v * fmin(fmax(narrow(run, v + 3), 0), 6)) / 6);
    case CVK_SILU: return narrow(run, v / narrow(run, 1 + narrow(run, exp(-v))));
    case CVK_GELU: return narrow(run, v * narrow(run, 1 + narrow(run, erf(v / sqrt(2)))) / 2);
    default: return v;
    }
}

static double multiply_add(const job *run, double a, double b, double c) {
    if (run->fault == SCALED_IN_F64 || run->x.format.type == CVK_F64) return a * b + c;
    return run->fault == NOT_FUSED ? (float)(narrow(run, a * b) + c) : fmaf((float)a, (float)b, (float)c);
}

static double round_to_integer(const job *run, double value, double zero_point) {
    if (run->fault == ZERO_POINT_BEFORE_ROUNDING) return rint(value + zero_point);
    return (run->fault == TIES_AWAY_FROM_ZERO ? round(value) : rint(value)) + zero_point;
}

static bool stays_in_i32(const job *run) {
    return holds_integers(&run->y) && bias_type(run) == CVK_I32 && run->problem->activation <= CVK_RELU &&
           !has(run, CVK_SCALE | CVK_CHANNEL_SCALES | CVK_RESIDUAL_SCALE | CVK_OUTPUT_SCALE);
}

static double apply_epilogue(const job *run, place y, double sum) {
    const check_buffers *given = run->given;
    double bias = bias_at(run, y), residual = residual_at(run, y);
    if (stays_in_i32(run)) return check_wrap(activate(run, y, check_wrap(sum + bias + residual)) + given->y_zero_point);
    if (bias_type(run) == CVK_I32 && run->fault != BIAS_AFTER_SCALE) {
        sum = check_wrap(sum + bias);
        bias = 0;
    }
    if (run->fault == ROUNDED_BEFORE_BIAS) sum = check_round(run->y.format.type, sum);
    bool is_late = run->fault == RESIDUAL_AFTER_ACTIVATION;
    double v = multiply_add(run, sum, scale_at(run, y), bias);
    v = activate(run, y, multiply_add(run, is_late ? 0 : residual, given->residual_scale, v));
    v = multiply_add(run, v + (is_late ? residual * given->residual_scale : 0), given->output_scale, 0);
    if (run->fault == TRUNCATED) v = trunc(v);
    return holds_integers(&run->y) ? round_to_integer(run, v, given->y_zero_point) : v;
}

/* ---- Forward ---- */

static double load_input(const job *run, place x) {
    double zero_point = run->given->x_zero_point;
    if (x.pixel < 0) return -zero_point;
    double value = load(run, &run->x, x) - zero_point;
    return run->fault == DIFFERENCE_CLAMPED ? fmax(-128, fmin(value, 254)) : value;
}

static double add_tap(const job *run, place x, place w, double sum) {
    int64_t channels = run->channels + (run->fault == SPARE_LANE_READ);
    for (double pair = 0; w.c < channels; x.c++, w.c++) {
        double a = load_input(run, x), b = load(run, &run->w, w);
        sum = add_product(run, &run->y, sum, a, b);
        pair = w.c % 2 ? pair + a * b : a * b;
        if (run->fault == PAIRS_SATURATED) sum += fmax(INT16_MIN, fmin(pair, INT16_MAX)) - pair;
    }
    return sum;
}

static void convolve(const job *run, place y) {
    double sum = 0;
    int64_t k = has(run, CVK_FILTER_PER_SAMPLE) && run->fault != FIRST_FILTER_FOR_ALL ? y.n * run->y.c + y.c : y.c;
    for (int64_t tap = 0; tap < run->w.pixels; tap++) {
        place x = {y.n, y.c / (run->y.c / run->groups) * run->channels, pixel_read(run, y.pixel, tap)};
        if (x.pixel >= 0 || run->fault == PADDING_IS_ZERO) sum = add_tap(run, x, (place){k, 0, tap}, sum);
    }
    if (is_hit(run, ONE_SUM_NEGATIVE, &run->y, y)) sum = -1e4;
    if (run->fault == RESIDUAL_READ_LATE) store(run, &run->y, y, sum);
    store(run, &run->y, y, apply_epilogue(run, y, sum));
}

/* ---- im2col and col2im ---- */

/* The element of x that belongs to an entry of the matrix. */
static place element_for(const job *run, place entry) {
    int64_t taps = run->w.pixels, group = entry.c / (taps * run->channels), column = entry.c % (taps * run->channels);
    bool taps_last = (run->y.format.layout == CVK_NCHW) != (run->fault == TAPS_AND_CHANNELS_SWAPPED);
    return (place){entry.n, group * run->channels + (taps_last ? column / taps : column % run->channels),
                   pixel_read(run, entry.pixel, taps_last ? column % taps : column / run->channels)};
}

static void unfold(const job *run, place entry) {
    place x = element_for(run, entry);
    store(run, &run->y, entry, x.pixel < 0 ? 0 : load(run, &run->x, x));
}

static place place_of(const tensor *in, int64_t index) {
    return (place){index / in->pixels / in->c, index / in->pixels % in->c, index % in->pixels};
}

static int64_t count_of(const tensor *in) { return in->n * in->c * in->pixels; }

static void fold(const job *run) {
    int64_t count = count_of(&run->x);
    double *sums = count ? calloc(count, sizeof *sums) : NULL;
    if (!sums) abort();
    for (int64_t i = 0; i < count_of(&run->y); i++) {
        place entry = place_of(&run->y, i), x = element_for(run, entry);
        int64_t index = (x.n * run->x.c + x.c) * run->x.pixels + x.pixel;
        if (x.pixel >= 0) sums[index] = add_product(run, &run->x, sums[index], load(run, &run->y, entry), 1);
    }
    for (int64_t i = 0; i < count; i++) store(run, &run->x, place_of(&run->x, i), sums[i]);
    free(sums);
}

/* ---- The subject ---- */

static void finish_tensor(const job *run, tensor *made, const int64_t *size, int32_t type) {
    made->format.type = (int32_t)or_else(made->format.type, type);
    made->format.layout = (int32_t)or_else(made->format.layout, or_else(run->problem->x.layout, CVK_NHWC));
    made->pixels = 1;
    for (int64_t i = 0; i < run->problem->rank; i++) made->pixels *= made->size[i] = size[i];
}

static job job_for(const plain_conv *conv, const int64_t *output) {
    const cvk_problem *p = &conv->problem;
    job run = {p, conv->fault, conv->chosen, .groups = or_else(p->groups, 1)};
    run.channels = p->c / run.groups;
    run.x = (tensor){p->x, p->n, p->c, .groups = run.groups};
    run.w = (tensor){p->w, has(&run, CVK_FILTER_PER_SAMPLE) ? p->n * p->k : p->k, run.channels, .groups = 1};
    run.y = (tensor){p->y, p->n, p->k, .groups = run.groups};
    finish_tensor(&run, &run.x, p->input, CVK_F32);
    finish_tensor(&run, &run.w, p->filter, run.x.format.type == CVK_U8 ? CVK_I8 : run.x.format.type);
    finish_tensor(&run, &run.y, output, run.x.format.type);
    if (p->operation != CVK_FORWARD) run.y.c = p->c * run.w.pixels;
    return run;
}

static const char *launch(void *user, const check_buffers *buffers) {
    const plain_conv *conv = user;
    int64_t output[3];
    if (cvk_output_shape(&conv->problem, output) != CVK_OK) return cvk_last_error();
    job run = job_for(conv, output);
    bool folds = conv->problem.operation == CVK_COL2IM;
    tensor *out = folds ? &run.x : &run.y;
    (folds ? &run.y : &run.x)->memory = (char *)buffers->a;
    run.w.memory = (char *)buffers->b;
    out->memory = buffers->out;
    run.given = buffers;

    if (folds) fold(&run);
    for (int64_t i = 0; !folds && i < count_of(out); i++)
        (conv->problem.operation == CVK_FORWARD ? convolve : unfold)(&run, place_of(out, i));
    if (run.fault == SPARE_LANE_WRITTEN) store(&run, out, (place){0, out->c, 1}, 0);
    if (run.fault == POISON_WRITTEN_PAST_END) *address_of(&run, out, (place){.n = out->n}) = -1;
    if (run.fault == RESIDUAL_WRITTEN && buffers->residual != buffers->out) *(char *)buffers->residual ^= 1;
    if (run.fault == BIAS_WRITTEN) ((char *)buffers->bias)[-1] ^= 1;
    return NULL;
}

check_subject plain_subject(plain_conv *conv) { return (check_subject){.launch = launch, .user = conv}; }
