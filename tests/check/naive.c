#include "naive.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "check/numbers.h"

enum { TILE = 64, SPLITS = 64 };

static int64_t output_size(const naive_axis *axis) {
    return (axis->input + axis->pad + axis->pad_end - axis->filter) / axis->stride + 1;
}

static int64_t pixel_count(const naive_shape *shape) {
    return shape->n * output_size(&shape->h) * output_size(&shape->w);
}

static int64_t input_count(const naive_shape *shape) { return shape->n * shape->h.input * shape->w.input * shape->c; }

static int64_t filter_count(const naive_shape *shape) {
    return shape->k * shape->h.filter * shape->w.filter * (shape->c / shape->groups);
}

static int64_t bytes_of(int32_t type, int64_t count) { return count * check_format_of(type)->bytes; }

static float element_at(int32_t type, const void *tensor, int64_t index) {
    double value;
    check_decode(type, (const char *)tensor + bytes_of(type, index), 1, &value);
    return (float)value;
}

static void set_element(int32_t type, void *tensor, int64_t index, double value) {
    check_encode(type, &value, 1, (char *)tensor + bytes_of(type, index));
}

static check_tensor tensor_of(const naive_conv *conv, check_role role) {
    return check_tensor_of(conv->shape.operation, role);
}

static int64_t count_of(const naive_conv *conv, check_role role) {
    const naive_shape *shape = &conv->shape;
    const int64_t counts[] = {input_count(shape), filter_count(shape), pixel_count(shape) * shape->k};
    return counts[tensor_of(conv, role)];
}

cvk_problem naive_problem(const naive_conv *conv) {
    const naive_shape *shape = &conv->shape;
    int64_t pixel = shape->k + shape->gap, row = pixel * output_size(&shape->w);
    int32_t types[] = {conv->type, conv->type, conv->type};
    types[tensor_of(conv, CHECK_OUT)] = conv->output_type;
    return (cvk_problem){.size = sizeof(cvk_problem),
                         .operation = shape->operation,
                         .features = shape->features,
                         .rank = 2,
                         .n = shape->n,
                         .c = shape->c,
                         .k = shape->k,
                         .groups = shape->groups,
                         .input = {shape->h.input, shape->w.input},
                         .filter = {shape->h.filter, shape->w.filter},
                         .stride = {shape->h.stride, shape->w.stride},
                         .pad_begin = {shape->h.pad, shape->w.pad},
                         .pad_end = {shape->h.pad_end, shape->w.pad_end},
                         .x.type = types[CHECK_X],
                         .w.type = types[CHECK_W],
                         .y = {types[CHECK_Y], CVK_STRIDED, {row * output_size(&shape->h), 1, row, pixel}}};
}

typedef struct {
    const naive_conv *conv;
    float *x, *w, *y; /* in a backward pass, the one that is written is the workspace */
} operands;

typedef struct {
    int64_t n, p, q, k;
} output;

static output output_at(const naive_shape *shape, int64_t pixel) {
    int64_t rows = output_size(&shape->h), columns = output_size(&shape->w);
    return (output){.n = pixel / columns / rows, .p = pixel / columns % rows, .q = pixel % columns};
}

/* NULL in the padding. */
static float *input_pixel(const operands *in, const output *at, int64_t r, int64_t s) {
    const naive_shape *shape = &in->conv->shape;
    const naive_axis *h = &shape->h, *w = &shape->w;
    naive_fault fault = in->conv->fault;
    int64_t row =
        at->p * (fault == STRIDES_SWAPPED ? w : h)->stride + r - (fault == PADS_SWAPPED ? h->pad_end : h->pad);
    int64_t column = at->q * (fault == STRIDES_SWAPPED ? h : w)->stride + s - w->pad;
    bool runs_on = fault == PADDING_FROM_NEXT_ROW && row + 1 < h->input;
    if (row < 0 || row >= h->input || column < 0 || (column >= w->input && !runs_on)) return NULL;
    int64_t n = fault == IMAGE_INDEX_OF_16_BITS ? (uint16_t)at->n : at->n;
    return in->x + ((n * h->input + row) * w->input + column) * shape->c;
}

/* ---- Forward ---- */

static float add_products(const naive_conv *conv, float sum, const float *x, const float *w, int64_t count) {
    if (conv->fault == NARROW_ACCUMULATOR)
        for (int64_t c = 0; c < count; c++) sum = (float)check_round(conv->type, sum + x[c] * w[c]);
    else
        for (int64_t c = 0; c < count; c++) sum += x[c] * w[c];
    return conv->fault == CHANNEL_TAIL_TIMES_ZERO ? sum + x[count] * 0 : sum;
}

static float sum_terms(const operands *in, const output *at) {
    const naive_shape *shape = &in->conv->shape;
    naive_fault fault = in->conv->fault;
    int64_t channels = shape->c / shape->groups, taps = shape->h.filter * shape->w.filter, tap = 0;
    int64_t group = fault == WRONG_GROUP ? at->k % shape->groups : at->k / (shape->k / shape->groups);
    float sum = 0;
    for (int64_t r = 0; r < shape->h.filter; r++)
        for (int64_t s = 0; s < shape->w.filter; s++, tap++) {
            const float *x = input_pixel(in, at, r, s);
            const float *w = in->w + (at->k * taps + (fault == FILTER_FLIPPED ? taps - 1 - tap : tap)) * channels;
            if (!x || (fault == TAP_LOST && tap == taps / 2)) continue;
            bool loses_one = fault == LAST_CHANNEL_LOST || (fault == PRODUCT_LOST && tap == taps / 2);
            sum = add_products(in->conv, sum, x + group * channels, w, channels - loses_one);
        }
    return sum;
}

static float to_output(const naive_conv *conv, float sum) {
    int exponent;
    double fraction = frexpf(sum, &exponent);
    int32_t digits = check_format_of(conv->output_type)->digits;
    if (conv->fault == OUTPUT_TRUNCATED) sum = (float)ldexp(trunc(ldexp(fraction, digits)), exponent - digits);
    return (float)check_round(conv->output_type, sum);
}

static bool is_skipped(const naive_conv *conv, const output *at) {
    return (conv->fault == IMAGES_PAST_65535_SKIPPED && at->n > 65535) ||
           (conv->fault == LAST_ROW_UNWRITTEN && at->p == output_size(&conv->shape.h) - 1);
}

/* The workspace holds one pixel's sums, as a split reduction's would. */
static void compute_pixel(const operands *in, int64_t pixel, const check_buffers *buffers) {
    const naive_conv *conv = in->conv;
    const naive_shape *shape = &conv->shape;
    output at = output_at(shape, pixel);
    if (is_skipped(conv, &at)) return;
    int64_t pixels = pixel_count(shape), tile = pixel / TILE - pixels / TILE / 2, place = pixel;
    if (conv->fault == TILES_SWAPPED && (tile == 0 || tile == 1)) place += tile ? -TILE : TILE;
    char *y = (char *)buffers->out + bytes_of(conv->output_type, place * (shape->k + shape->gap));

    float *sums = buffers->workspace;
    if (conv->fault == OLD_OUTPUT_TIMES_ZERO) {
        for (int64_t k = 0; k < shape->k; k++) sums[k] = element_at(conv->output_type, y, k) * 0;
    } else if (conv->fault != SCRATCH_NOT_CLEARED || pixel > 0) {
        memset(sums, 0, shape->k * sizeof *sums);
    }
    if (pixel == pixels / 3) sums[1] += conv->fault == ONE_OFF_BY_ONE ? 1 : conv->fault == ONE_OFF_BY_HALF ? 0.5F : 0;
    for (; at.k < shape->k; at.k++)
        set_element(conv->output_type, y, at.k, to_output(conv, sums[at.k] + sum_terms(in, &at)));
}

/* ---- Backward: each pixel of dy is scattered into sums in the workspace ---- */

static bool loses_term(const naive_conv *conv, int64_t pixel, int64_t tap) {
    int64_t pixels = pixel_count(&conv->shape);
    switch (conv->fault) {
    case PHASE_TAP_LOST: return tap == conv->shape.h.filter * conv->shape.w.filter - 1; /* a tap serves one phase */
    case PIXEL_LOST: return pixel == pixels / 3;
    case SPLIT_LOST: return pixel * SPLITS / pixels == SPLITS - 1;
    default: return false;
    }
}

static void scatter_pixel(const operands *in, int64_t pixel) {
    const naive_conv *conv = in->conv;
    const naive_shape *shape = &conv->shape;
    int64_t channels = shape->c / shape->groups, taps = shape->h.filter * shape->w.filter;
    output at = output_at(shape, pixel);
    for (int64_t tap = 0; tap < taps; tap++) {
        float *input = input_pixel(in, &at, tap / shape->w.filter, tap % shape->w.filter);
        if (!input || loses_term(conv, pixel, tap)) continue;
        for (int64_t k = 0; k < shape->k; k++) {
            float *x = input + k / (shape->k / shape->groups) * channels, dy = in->y[pixel * shape->k + k];
            float *w = in->w + (k * taps + (conv->fault == FILTER_FLIPPED ? taps - 1 - tap : tap)) * channels;
            bool is_data = shape->operation == CVK_BACKWARD_DATA;
            float *sums = is_data ? x : w, *other = is_data ? w : x;
            for (int64_t c = 0; c < channels; c++) sums[c] += dy * other[c];
            for (int64_t c = 0; conv->fault == NARROW_ACCUMULATOR && c < channels; c++)
                sums[c] = (float)check_round(conv->type, sums[c]);
        }
    }
}

static void store(const naive_conv *conv, float sum, void *gradient, int64_t index, bool accumulates) {
    float old = accumulates ? element_at(conv->output_type, gradient, index) : 0;
    if (conv->fault == ROUNDED_BEFORE_ACCUMULATING) sum = to_output(conv, sum);
    sum = to_output(conv, sum + (conv->fault == ACCUMULATED_TWICE ? 2 * old : old));
    set_element(conv->output_type, gradient, index, sum);
}

static void compute_bias_gradient(const operands *in, void *gradient) {
    const naive_conv *conv = in->conv;
    const naive_shape *shape = &conv->shape;
    int64_t pixels = pixel_count(shape) - (conv->fault == BIAS_IMAGE_LOST ? pixel_count(shape) / shape->n : 0);
    for (int64_t k = 0; k < shape->k; k++) {
        float sum = 0;
        for (int64_t pixel = 0; pixel < pixels; pixel++) sum += in->y[pixel * shape->k + k];
        store(conv, sum, gradient, k, (shape->features & CVK_ACCUMULATE) && conv->fault != BIAS_ACCUMULATION_IGNORED);
    }
}

static void compute_gradient(const operands *in, const check_buffers *buffers) {
    const naive_conv *conv = in->conv;
    int64_t count = count_of(conv, CHECK_OUT);
    /* Any term, or any sum of them that cancels, leaves something other than -0. */
    float *sums = buffers->workspace;
    for (int64_t i = conv->fault == SCRATCH_NOT_CLEARED; i < count; i++) sums[i] = -0.0F;
    for (int64_t pixel = 0; pixel < pixel_count(&conv->shape); pixel++) scatter_pixel(in, pixel);
    if (conv->fault == ONE_OFF_BY_ONE) sums[count / 3] += 1;
    for (int64_t i = 0; i < count; i++) {
        bool is_unreached = sums[i] == 0 && signbit(sums[i]);
        if (is_unreached && conv->fault == UNREACHED_UNWRITTEN) continue;
        store(conv, is_unreached && conv->fault == ZEROS_NOT_EXACT ? 0x1p-24F : sums[i], buffers->out, i,
              (conv->shape.features & CVK_ACCUMULATE) && conv->fault != ACCUMULATION_IGNORED);
    }
    if (buffers->bias_gradient) compute_bias_gradient(in, buffers->bias_gradient);
}

/* ---- Every pass ---- */

static void write_astray(const naive_conv *conv, const check_buffers *buffers) {
    const naive_shape *shape = &conv->shape;
    char *y = buffers->out, *workspace = buffers->workspace;
    switch (conv->fault) {
    case WRITE_PAST_OUTPUT: y[bytes_of(conv->output_type, count_of(conv, CHECK_OUT))] = 0; break;
    case WRITE_PAST_BIAS: ((char *)buffers->bias_gradient)[bytes_of(conv->output_type, shape->k)] = 0; break;
    case WRITE_BEFORE_OUTPUT: y[-1] = 0; break;
    case WRITE_IN_GAP: y[bytes_of(conv->output_type, shape->k)] = 0; break;
    case WRITE_PAST_WORKSPACE: workspace[shape->k * sizeof(float)] = 0; break;
    case WRITE_BEFORE_WORKSPACE: workspace[-1] = 0; break;
    case INPUT_MODIFIED: ((char *)buffers->a)[bytes_of(conv->type, 1)] ^= 1; break;
    case FILTER_MODIFIED: ((char *)buffers->b)[bytes_of(conv->type, 1)] ^= 1; break;
    default: break;
    }
}

/* Reads one element too many, which only CHANNEL_TAIL_TIMES_ZERO goes on to use. */
static float *load(const naive_conv *conv, const void *tensor, int64_t count) {
    float *values = malloc((count + 1) * sizeof *values);
    if (!values) abort();
    for (int64_t first = 0; first <= count; first += TILE) {
        double wide[TILE];
        int64_t length = first + TILE <= count ? TILE : count + 1 - first;
        check_decode(conv->type, (const char *)tensor + bytes_of(conv->type, first), length, wide);
        for (int64_t i = 0; i < length; i++) values[first + i] = (float)wide[i];
    }
    /* In [0.5, 1), tf32 and f16 hold the same values. */
    for (int64_t i = 0; conv->fault == TF32_OPERANDS && i < count; i++)
        values[i] = (float)check_round(CVK_F16, values[i]);
    return values;
}

static const char *launch(void *user, const check_buffers *buffers) {
    naive_conv *conv = user;
    conv->launches++;
    if (conv->fault == LAUNCH_FAILS) return "planted failure";
    float *a = load(conv, buffers->a, count_of(conv, CHECK_A)), *b = load(conv, buffers->b, count_of(conv, CHECK_B));
    float *tensors[] = {buffers->workspace, buffers->workspace, buffers->workspace};
    tensors[tensor_of(conv, CHECK_A)] = a;
    tensors[tensor_of(conv, CHECK_B)] = b;
    operands in = {conv, tensors[CHECK_X], tensors[CHECK_W], tensors[CHECK_Y]};
    if (conv->shape.operation == CVK_FORWARD)
        for (int64_t pixel = 0; pixel < pixel_count(&conv->shape); pixel++) compute_pixel(&in, pixel, buffers);
    else
        compute_gradient(&in, buffers);
    write_astray(conv, buffers);
    free(a);
    free(b);
    return NULL;
}

static const char *pack(void *user, const void *w, void *packed) {
    const naive_conv *conv = user;
    int64_t bytes = bytes_of(conv->type, filter_count(&conv->shape));
    memcpy(packed, w, bytes);
    if (conv->fault == WRITE_PAST_PACKED_FILTER) ((char *)packed)[bytes] = 0;
    return NULL;
}

check_subject naive_subject(naive_conv *conv) {
    return (check_subject){
        .launch = launch,
        .prepare_filter = conv->packs_filter ? pack : NULL,
        .user = conv,
        .workspace_bytes =
            (conv->shape.operation == CVK_FORWARD ? conv->shape.k : count_of(conv, CHECK_OUT)) * sizeof(float),
        .packed_filter_bytes = conv->packs_filter * bytes_of(conv->type, filter_count(&conv->shape))};
}
