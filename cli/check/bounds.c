/* With L products in a sum, S = sqrt(L) rms(a) rms(b) is its typical size, and u = 2^-24:
 *
 *     multiply-add    E = fma_factor u sqrt(L) S
 *     matrix units    E = matrix_factor u (sqrt(L) + matrix_drift steps) S
 *
 * Rounding to nearest makes errors that cancel. A matrix unit truncates after each step of 16 products, so its errors
 * also pile up. Where every step is full, steps = L / 16. */
#include "check/bounds.h"

#include <math.h>

static const double fma_factor = 10;
static const double matrix_factor = 8;
static const double matrix_drift = 0.5;
static const int64_t matrix_step_products = 16;

/* A wrong call is off by about S; Winograd's method on f16 operands, by up to a tenth of it. */
static const double peer_share = 0.25;

static const double unit_roundoff = 0x1p-24;

/* A step takes channels of one tap, or in backward-filter any adjacent pixels. One of padding alone loses nothing. */
static int64_t matrix_steps(const check_shape *shape, int64_t products) {
    if (check_sums_pixels(shape)) return check_min(products, check_divide_up(shape->pixels, matrix_step_products));
    int64_t channels = check_group_channels(shape, shape->tensors[CHECK_A]);
    return products / channels * check_divide_up(channels, matrix_step_products);
}

double check_bound(const check_shape *shape, const check_data *data, int64_t products, bool uses_matrix_units) {
    /* An output without products gets the bound of one; on integers it must be exactly zero. */
    int64_t terms = check_max(products, 1);
    double walk = sqrt((double)terms), unit = unit_roundoff * check_typical_sum(data, terms);
    int32_t type = check_view_of(shape, CHECK_A)->type;
    bool has_16_bit_products = type != CVK_F32 && type == check_view_of(shape, CHECK_B)->type;
    if (!uses_matrix_units || !has_16_bit_products) return fma_factor * walk * unit;
    return matrix_factor * (walk + matrix_drift * (double)matrix_steps(shape, products)) * unit;
}

double check_peer_bound(const check_shape *shape, const check_data *data) {
    return peer_share * check_typical_sum(data, shape->products);
}
