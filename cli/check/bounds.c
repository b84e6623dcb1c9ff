/* With L products in a sum, S = sqrt(L) rms(a) rms(b) is its typical size, and u is the unit roundoff of the sums:
 *
 *     multiply-add    E = fma_factor u sqrt(L) S
 *     matrix units    E = matrix_factor u (sqrt(L) + matrix_drift steps) S
 *     Winograd        E = winograd_factor u (sqrt(D) + winograd_extra) S
 *     FFT             E = u (fft_factor sqrt(D) + fft_level_factor log2 points + fft_extra) S
 *
 * Rounding to nearest makes errors that cancel. A matrix unit truncates after each step of 16 or 8 products, so its
 * errors also pile up. A transform adds D products at each of its points, and rounds on the way there and back. */
#include "check/bounds.h"

#include <math.h>

static const double fma_factor = 10;
static const double matrix_factor = 8;
static const double matrix_drift = 0.5;

/* For y or dx, and for dw; then by the number of axes with F(4,3), whose matrices magnify errors. */
static const double winograd_factor[2][3] = {{9, 22, 120}, {6, 22, 72}};
static const double winograd_extra = 16.0 / 3;
static const int64_t winograd_taps = 3, exact_winograd_length = 4;

static const double fft_factor = 6, fft_level_factor = 4, fft_extra = 8;

/* A wrong call is off by about S; Winograd's method on f16 operands, by up to a tenth of it. */
static const double peer_share = 0.25;

/* At an integer, each curve is within a third of ReLU. None is steeper than hard swish. */
static const double curve_from_relu = 0.35, curve_slope = 1.5;

static double unit_roundoff(const check_shape *shape) {
    return check_view_of(shape, CHECK_A)->type == CVK_F64 ? 0x1p-53 : 0x1p-24;
}

/* ---- Plain sums ---- */

/* 0 where matrix units, if there are any, round as a multiply-add does. */
static int64_t products_in_a_step(const check_shape *shape) {
    if (check_operands_are(shape, CVK_TF32)) return 8;
    return check_operands_are(shape, CVK_F16) || check_operands_are(shape, CVK_BF16) ? 16 : 0;
}

/* A step takes channels of one tap, or in backward-filter any adjacent pixels. One of padding alone loses nothing. */
static int64_t matrix_steps(const check_shape *shape, int64_t products, int64_t step) {
    if (check_sums_pixels(shape)) return check_min(products, check_divide_up(shape->pixels, step));
    int64_t channels = check_group_channels(shape, shape->tensors[CHECK_A]);
    return products / channels * check_divide_up(channels, step);
}

/* ---- Transforms ---- */

/* A transform mixes all of a tile, so every output has the error of the one with the most products. */
typedef struct {
    int64_t products, depth; /* L and D */
    double points;
    int32_t inexact_axes;
} tiling;

/* The bias gradient is summed plainly beside any transform. */
static uint32_t transform_of(const check_shape *shape, const check_subject *subject) {
    return shape->is_bias ? 0 : subject->transform;
}

static void add_axis(tiling *tiles, const check_shape *shape, const check_axis *axis, uint32_t transform,
                     int64_t length) {
    int64_t terms = check_most_terms(axis, shape->tensors[CHECK_OUT]), depth = terms;
    if (length > 1) {
        bool is_winograd = transform == CVK_USES_WINOGRAD;
        int64_t reach = is_winograd ? winograd_taps : (axis->filter - 1) * axis->dilation + 1;
        int64_t tile = check_max(1, length - reach + 1);
        depth = check_sums_pixels(shape) ? check_min(terms, check_divide_up(axis->output, tile)) : 1;
        /* Winograd's sums are as large for a tile that lies mostly in the padding. */
        if (is_winograd) terms = check_sums_pixels(shape) ? depth * tile : check_max(terms, winograd_taps);
        tiles->inexact_axes += !is_winograd || length > exact_winograd_length;
        tiles->points *= (double)length;
    }
    tiles->products *= terms;
    tiles->depth *= depth;
}

static tiling tiling_of(const check_shape *shape, const check_subject *subject) {
    int64_t outer = check_sums_pixels(shape) ? shape->n : check_group_channels(shape, shape->tensors[CHECK_A]);
    tiling tiles = {.products = outer, .depth = outer, .points = 1};
    for (int32_t i = 0; i < shape->rank; i++)
        add_axis(&tiles, shape, check_axis_of(shape, AXIS_C - (int32_t)shape->rank + i), subject->transform,
                 subject->transform_length[i]);
    return tiles;
}

static double transform_bound(const check_shape *shape, const check_data *data, const check_subject *subject) {
    tiling tiles = tiling_of(shape, subject);
    double walk = sqrt((double)tiles.depth), unit = unit_roundoff(shape) * check_typical_sum(data, tiles.products);
    if (subject->transform == CVK_USES_FFT)
        return (fft_factor * walk + fft_level_factor * log2(tiles.points) + fft_extra) * unit;
    return winograd_factor[check_sums_pixels(shape)][check_min(tiles.inexact_axes, 2)] * (walk + winograd_extra) * unit;
}

bool check_sums_exactly(const check_shape *shape, const check_subject *subject) {
    return !transform_of(shape, subject) || !tiling_of(shape, subject).inexact_axes;
}

/* ---- Any subject ---- */

double check_bound(const check_shape *shape, const check_data *data, const check_subject *subject, int64_t products) {
    if (transform_of(shape, subject) && tiling_of(shape, subject).points > 1)
        return transform_bound(shape, data, subject);
    /* An output without products gets the bound of one; on integers it must be exactly zero. */
    int64_t terms = check_max(products, 1), step = subject->uses_matrix_units ? products_in_a_step(shape) : 0;
    double walk = sqrt((double)terms), unit = unit_roundoff(shape) * check_typical_sum(data, terms);
    if (!step) return fma_factor * walk * unit;
    return matrix_factor * (walk + matrix_drift * (double)matrix_steps(shape, products, step)) * unit;
}

double check_projection_slack(const check_shape *shape, const check_data *data, const check_subject *subject) {
    double error = check_sums_exactly(shape, subject) ? 0 : check_bound(shape, data, subject, 0);
    if (check_has(shape, CVK_CHANNEL_SCALES)) error *= (double)data->of[CHECK_CHANNEL_SCALES].choices;
    error = 2 * ldexp(error, -data->of[CHECK_B].shift); /* rounding to the result's type can double it */
    return check_has_curve(shape) ? curve_slope * error + curve_from_relu : error;
}

double check_peer_bound(const check_shape *shape, const check_data *data) {
    return peer_share * check_typical_sum(data, shape->products);
}
