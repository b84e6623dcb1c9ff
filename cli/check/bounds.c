/* With L products in a sum, S = sqrt(L) rms(x) rms(w) is its typical size, and u = 2^-24:
 *
 *     multiply-add    E = fma_factor u sqrt(L) S
 *     matrix units    E = matrix_factor u (sqrt(L) + matrix_drift steps) S
 *
 * Rounding to nearest makes errors that cancel. A matrix unit truncates after each step of 16 products, so its errors
 * also pile up. Where the channels are a multiple of 16, steps = L / 16. */
#include "check/bounds.h"

#include <math.h>

#include "check/data.h"

static const double fma_factor = 10;
static const double matrix_factor = 8;
static const double matrix_drift = 0.5;
static const int64_t matrix_step_channels = 16;

/* A wrong call is off by about S; Winograd's method on f16 operands, by up to a tenth of it. */
static const double peer_share = 0.25;

static const double unit_roundoff = 0x1p-24;

static double typical_sum(int64_t products) { return sqrt((double)products) * CHECK_MEAN_SQUARE; }

double check_bound(const check_shape *shape, int64_t taps, bool uses_matrix_units) {
    /* An output that sees only padding gets the bound of one product; exact mode demands that it be zero. */
    int64_t products = check_max(taps * shape->group_c, 1);
    double walk = sqrt((double)products), unit = unit_roundoff * typical_sum(products);
    int32_t type = shape->views[CHECK_X].type;
    bool has_16_bit_products = type != CVK_F32 && type == shape->views[CHECK_W].type;
    if (!uses_matrix_units || !has_16_bit_products) return fma_factor * walk * unit;
    int64_t steps = taps * check_divide_up(shape->group_c, matrix_step_channels);
    return matrix_factor * (walk + matrix_drift * (double)steps) * unit;
}

double check_peer_bound(const check_shape *shape) { return peer_share * typical_sum(shape->products); }
