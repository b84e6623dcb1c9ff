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
    double scale;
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

static void store(const job *run, const tensor *to, place at, double sum) {
    int32_t type = to->format.type;
    bool is_chosen = at.n == to->n / 2 && at.c == to->c / 2 && at.pixel == to->pixels / 2;
    if ((run->problem->features & CVK_SCALE) && !(run->fault == ONE_NOT_SCALED && is_chosen))
        sum = run->fault == SCALED_IN_F64 ? sum * run->scale : (float)sum * (float)run->scale;
    if (run->fault == TRUNCATED) sum = trunc(sum);
    if (run->fault == TIES_AWAY_FROM_ZERO) sum = round(sum);
    if (run->fault == ONE_WRONG && is_chosen) sum += sum > 0 ? -1 : 1;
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

/* ---- Forward ---- */

static double add_tap(const job *run, place x, place w, double sum) {
    int64_t channels = run->channels + (run->fault == SPARE_LANE_READ);
    for (double pair = 0; w.c < channels; x.c++, w.c++) {
        double a = load(run, &run->x, x), b = load(run, &run->w, w);
        sum = add_product(run, &run->y, sum, a, b);
        pair = w.c % 2 ? pair + a * b : a * b;
        if (run->fault == PAIRS_SATURATED) sum += fmax(INT16_MIN, fmin(pair, INT16_MAX)) - pair;
    }
    return sum;
}

static void convolve(const job *run, place y) {
    double sum = 0;
    for (int64_t tap = 0; tap < run->w.pixels; tap++) {
        place x = {y.n, y.c / (run->y.c / run->groups) * run->channels, pixel_read(run, y.pixel, tap)};
        if (x.pixel >= 0) sum = add_tap(run, x, (place){y.c, 0, tap}, sum);
    }
    store(run, &run->y, y, sum);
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
    job run = {p, conv->fault, .groups = or_else(p->groups, 1)};
    run.channels = p->c / run.groups;
    run.x = (tensor){p->x, p->n, p->c, .groups = run.groups};
    run.w = (tensor){p->w, p->k, run.channels, .groups = 1};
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
    run.scale = buffers->scale;

    if (folds) fold(&run);
    for (int64_t i = 0; !folds && i < count_of(out); i++)
        (conv->problem.operation == CVK_FORWARD ? convolve : unfold)(&run, place_of(out, i));
    if (run.fault == SPARE_LANE_WRITTEN) store(&run, out, (place){0, out->c, 1}, 0);
    if (run.fault == POISON_WRITTEN_PAST_END) *address_of(&run, out, (place){.n = out->n}) = -1;
    return NULL;
}

check_subject plain_subject(plain_conv *conv) { return (check_subject){.launch = launch, .user = conv}; }
