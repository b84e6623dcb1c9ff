#include "naive.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "check/numbers.h"

enum { TILE = 64 };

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

cvk_problem naive_problem(const naive_conv *conv) {
    const naive_shape *shape = &conv->shape;
    int64_t pixel = shape->k + shape->gap, row = pixel * output_size(&shape->w);
    return (cvk_problem){.size = sizeof(cvk_problem),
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
                         .x.type = conv->type,
                         .y = {conv->output_type, CVK_STRIDED, {row * output_size(&shape->h), 1, row, pixel}}};
}

typedef struct {
    const naive_conv *conv;
    float *x, *w;
} operands;

typedef struct {
    int64_t n, p, q, k;
} output;

/* NULL in the padding. */
static const float *input_pixel(const operands *in, const output *at, int64_t r, int64_t s) {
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
    int64_t rows = output_size(&shape->h), columns = output_size(&shape->w);
    output at = {.n = pixel / columns / rows, .p = pixel / columns % rows, .q = pixel % columns};
    if (is_skipped(conv, &at)) return;
    int64_t pixels = pixel_count(shape), tile = pixel / TILE - pixels / TILE / 2, place = pixel;
    if (conv->fault == TILES_SWAPPED && (tile == 0 || tile == 1)) place += tile ? -TILE : TILE;
    char *y = (char *)buffers->out + bytes_of(conv->output_type, place * (shape->k + shape->gap));

    float *sums = buffers->workspace;
    if (conv->fault == OLD_OUTPUT_TIMES_ZERO) {
        check_decode(conv->output_type, y, shape->k, sums);
        for (int64_t k = 0; k < shape->k; k++) sums[k] *= 0;
    } else if (conv->fault != SCRATCH_NOT_CLEARED || pixel > 0) {
        memset(sums, 0, shape->k * sizeof *sums);
    }
    if (pixel == pixels / 3) sums[1] += conv->fault == ONE_OFF_BY_ONE ? 1 : conv->fault == ONE_OFF_BY_HALF ? 0.5F : 0;
    for (; at.k < shape->k; at.k++) sums[at.k] = to_output(conv, sums[at.k] + sum_terms(in, &at));
    check_encode(conv->output_type, sums, shape->k, y);
}

static void write_astray(const naive_conv *conv, const check_buffers *buffers) {
    const naive_shape *shape = &conv->shape;
    char *y = buffers->out, *workspace = buffers->workspace;
    switch (conv->fault) {
    case WRITE_PAST_OUTPUT: y[bytes_of(conv->output_type, pixel_count(shape) * shape->k)] = 0; break;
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
    check_decode(conv->type, tensor, count + 1, values);
    /* In [0.5, 1), tf32 and f16 hold the same values. */
    for (int64_t i = 0; conv->fault == TF32_OPERANDS && i < count; i++)
        values[i] = (float)check_round(CVK_F16, values[i]);
    return values;
}

static const char *launch(void *user, const check_buffers *buffers) {
    naive_conv *conv = user;
    conv->launches++;
    if (conv->fault == LAUNCH_FAILS) return "planted failure";
    operands in = {conv, load(conv, buffers->a, input_count(&conv->shape)),
                   load(conv, buffers->b, filter_count(&conv->shape))};
    for (int64_t pixel = 0; pixel < pixel_count(&conv->shape); pixel++) compute_pixel(&in, pixel, buffers);
    write_astray(conv, buffers);
    free(in.x);
    free(in.w);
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
    return (check_subject){.launch = launch,
                           .prepare_filter = conv->packs_filter ? pack : NULL,
                           .user = conv,
                           .workspace_bytes = conv->shape.k * sizeof(float),
                           .packed_filter_bytes =
                               conv->packs_filter * bytes_of(conv->type, filter_count(&conv->shape))};
}
