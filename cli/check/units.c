#include "check/units.h"

#include <math.h>

#include "check/random.h"

enum {
    TIE_UNIT = -2,      /* puts a quarter of the outputs on a tie */
    FINEST_UNIT = -12,  /* keeps clear of f16's subnormals */
    FILTER_SHIFT = 3,   /* w is multiplied by 2^3, which the scales undo */
    RESIDUAL_SHIFT = 2, /* likewise */
    LARGEST_CHANNEL_SCALE = 2
};

/* Up to here a curve's error, which grows with v, is a small part of a unit. */
static const double curve_limit = 0x1p16;

bool check_is_unsigned(const check_shape *shape, check_role role) {
    uint32_t zero_point = role == CHECK_A ? CVK_X_ZERO_POINT : role == CHECK_B ? 0 : CVK_Y_ZERO_POINT;
    return check_view_of(shape, role)->type == CVK_U8 && !check_has(shape, zero_point);
}

bool check_hides_negatives(const check_shape *shape) {
    return shape->activation != CVK_IDENTITY || check_is_unsigned(shape, CHECK_OUT);
}

double check_integer_limit(int32_t type) {
    const check_format *format = check_format_of(type);
    return fmin(0x1p24, format->is_integer ? format->most : ldexp(1, format->digits));
}

/* A zero point is within 8 of the middle of an 8-bit type, or for outputs without signs, of its least value. */
static double output_limit(const check_shape *shape, bool has_signs) {
    const check_view *out = check_view_of(shape, CHECK_OUT);
    if (!check_has(shape, CVK_Y_ZERO_POINT) || out->element_bytes > 1) return check_integer_limit(out->type);
    return (has_signs ? INT8_MAX : UINT8_MAX) - CHECK_LARGEST_AMPLITUDE;
}

/* Whether every term of v can have a unit under 1, and y still has integers where it must. */
static bool has_fine_units(const check_shape *shape) {
    if (check_has_integers(shape) && !check_has(shape, CHECK_SUM_SCALES)) return false;
    return !check_format_for(shape, CHECK_OUT)->is_integer ||
           (check_has(shape, CVK_OUTPUT_SCALE) &&
            (!check_has(shape, CVK_RESIDUAL) || check_has(shape, CVK_RESIDUAL_SCALE)));
}

static void fit_into_clamp(const check_shape *shape, bool for_projection, check_units *units) {
    double reach = !for_projection ? check_clamp_reach(shape) : shape->clamp[0] <= 0 ? fmax(shape->clamp[1], 0) : 0;
    if (has_fine_units(shape))
        while (units->v > FINEST_UNIT && ldexp(units->limit, units->v) > reach) units->v--;
    if (!check_has(shape, CVK_OUTPUT_SCALE)) units->y = units->v;
    units->limit = fmax(fmin(units->limit, floor(ldexp(reach, -units->v))), CHECK_LARGEST_AMPLITUDE);
}

static void leave_room_for_terms(const check_shape *shape, check_units *units) {
    if (check_has(shape, CVK_RESIDUAL)) units->limit -= (double)units->amplitude;
    if (check_has(shape, CVK_CHANNEL_SCALES)) units->limit /= LARGEST_CHANNEL_SCALE;
    if (check_has(shape, CVK_BIAS)) units->limit -= (double)units->amplitude;
}

check_units check_units_for(const check_shape *shape, bool for_projection) {
    check_units units = {.has_signs = !(check_is_unsigned(shape, CHECK_A) && check_is_unsigned(shape, CHECK_B)) &&
                                      !(for_projection && check_hides_negatives(shape))};
    if (!for_projection && check_has_integers(shape) && check_has(shape, CHECK_SUM_SCALES | CVK_OUTPUT_SCALE))
        units.y = TIE_UNIT;
    units.v = units.y + check_has(shape, CVK_OUTPUT_SCALE);
    if (!check_has(shape, CHECK_SUM_SCALES)) units.v = (int32_t)check_max(units.v, 0);
    units.limit = ldexp(output_limit(shape, units.has_signs), -units.y);
    if (check_has_curve(shape)) units.limit = fmin(units.limit, curve_limit);
    if (shape->activation == CVK_CLAMP) fit_into_clamp(shape, for_projection, &units);
    units.amplitude = (int64_t)fmin(CHECK_LARGEST_AMPLITUDE, units.limit / 8);
    if (for_projection) leave_room_for_terms(shape, &units);
    return units;
}

static check_source small_integers(const check_shape *shape, const check_units *units, uint64_t seed, check_role role) {
    bool is_scale = role == CHECK_CHANNEL_SCALES;
    return (check_source){.key = check_key(~seed, STREAM_EPILOGUE + role),
                          .first = 1,
                          .choices = is_scale ? LARGEST_CHANNEL_SCALE : units->amplitude,
                          .has_sign = units->has_signs && !check_is_unsigned(shape, role)};
}

static void add_zero_points(const check_shape *shape, const check_units *units, uint64_t seed, check_data *data) {
    uint64_t key = check_key(~seed, STREAM_EPILOGUE);
    const check_format *x = check_format_for(shape, CHECK_A), *y = check_format_for(shape, CHECK_OUT);
    if (check_has(shape, CVK_X_ZERO_POINT)) {
        uint64_t choices = (uint64_t)(x->most - x->least) + 1 - 2UL * CHECK_LARGEST_AMPLITUDE;
        data->of[CHECK_A].zero_point = (int32_t)(x->least + CHECK_LARGEST_AMPLITUDE + (double)((key >> 8) % choices));
    }
    if (check_has(shape, CVK_Y_ZERO_POINT))
        data->of[CHECK_RESIDUAL].zero_point = units->has_signs || y->bytes > 1
                                                  ? check_middle_zero_point(y, key)
                                                  : (int32_t)y->least + 1 + (int32_t)(key % CHECK_LARGEST_AMPLITUDE);
}

void check_add_units(const check_shape *shape, const check_units *units, uint64_t seed, check_data *data) {
    check_source *of = data->of;
    for (check_role role = CHECK_BIAS; role < CHECK_ROLES; role++)
        if (check_is_input(shape, role)) of[role] = small_integers(shape, units, seed, role);
    add_zero_points(shape, units, seed, data);

    /* Where a quarter is the unit already, the scales have work enough. */
    int32_t sum_unit = !check_has(shape, CHECK_SUM_SCALES) ? units->v : units->y == TIE_UNIT ? 0 : FILTER_SHIFT;
    of[CHECK_B].shift = sum_unit;
    of[CHECK_CHANNEL_SCALES].shift = check_has(shape, CVK_SCALE) ? 1 : units->v - sum_unit;
    data->scale = ldexpf(1, units->v - sum_unit - check_has(shape, CVK_CHANNEL_SCALES));
    of[CHECK_BIAS].shift = shape->views[CHECK_BIAS].type == CVK_I32 ? sum_unit : units->v;

    int32_t finest = check_format_for(shape, CHECK_OUT)->is_integer ? 0 : FINEST_UNIT;
    of[CHECK_RESIDUAL].shift =
        check_has(shape, CVK_RESIDUAL_SCALE) ? RESIDUAL_SHIFT : (int32_t)check_max(units->v, finest);
    data->residual_scale = ldexpf(1, units->v - RESIDUAL_SHIFT);
    data->output_scale = ldexpf(1, units->y - units->v);
    data->output_shift = units->y;
}
