#include "check/epilogue.h"

#include <math.h>

/* In units of roundoff: for the epilogue's own roundings, and for a curve, which convkit.h allows 2^-21 |v| in f32. */
static const double rounding_factor = 4, curve_factor = 8;

/* No activation is steeper than this anywhere. */
static const double slopes[] = {
    [CVK_IDENTITY] = 1, [CVK_RELU] = 1, [CVK_CLAMP] = 1, [CVK_HSWISH] = 1.5, [CVK_SILU] = 1.1, [CVK_GELU] = 1.13};

/* One output's share of the epilogue's operands. The residual has lost its zero point. */
typedef struct {
    double integer_bias, scale, float_bias, residual;
    check_buffers scalars;
} terms;

static bool is_f64(const check_shape *shape) { return shape->views[CHECK_Y].type == CVK_F64; }

static double value_of(const check_shape *shape, const check_data *data, check_role role, const check_point *at) {
    const check_view *view = check_view_of(shape, role);
    check_point channel = {{[AXIS_ROUND] = at->at[AXIS_ROUND], [AXIS_C] = at->at[AXIS_C]}};
    double value = role == CHECK_CHANNEL_SCALES;
    if (view->count)
        check_generate(&data->of[role], check_view_index(view, role == CHECK_RESIDUAL ? at : &channel), 1, 1, &value);
    return value;
}

static terms terms_at(const check_shape *shape, const check_data *data, const check_point *at) {
    terms of = {.residual = value_of(shape, data, CHECK_RESIDUAL, at), .scalars = check_scalars_of(shape, data)};
    of.scale = of.scalars.scale * value_of(shape, data, CHECK_CHANNEL_SCALES, at);
    *(shape->views[CHECK_BIAS].type == CVK_I32 ? &of.integer_bias : &of.float_bias) =
        value_of(shape, data, CHECK_BIAS, at);
    return of;
}

static double activate(const check_shape *shape, double v) {
    switch (shape->activation) {
    case CVK_RELU: return v > 0 ? v : 0;
    case CVK_CLAMP: return fmin(fmax(v, shape->clamp[0]), shape->clamp[1]);
    case CVK_HSWISH: return v * fmin(fmax(v + 3, 0), 6) / 6;
    case CVK_SILU: return v / (1 + exp(-v));
    case CVK_GELU: return v * erfc(-v / sqrt(2)) / 2;
    default: return v;
    }
}

/* The definition's last line, with its roundings. */
static double finish(const check_shape *shape, const check_buffers *scalars, double v) {
    double y = activate(shape, v) * scalars->output_scale;
    if (!is_f64(shape)) y = (float)y;
    return check_format_for(shape, CHECK_OUT)->is_integer ? rint(y) + scalars->y_zero_point : y;
}

check_output check_apply_epilogue(const check_shape *shape, const check_data *data, double sum, const check_point *at) {
    terms of = terms_at(shape, data, at);
    if (check_epilogue_wraps(shape)) {
        double v = check_wrap(sum + of.integer_bias + of.residual);
        return (check_output){.value = check_wrap(activate(shape, v) + of.scalars.y_zero_point)};
    }
    double residual = of.residual * of.scalars.residual_scale, v, y;
    if (check_has_integers(shape)) {
        sum = check_wrap(sum + of.integer_bias);
        float biased = fmaf((float)sum, (float)of.scale, (float)of.float_bias);
        v = fmaf((float)of.residual, (float)of.scalars.residual_scale, biased);
        y = finish(shape, &of.scalars, v);
    } else {
        v = sum * of.scale + of.float_bias + residual;
        y = activate(shape, v) * of.scalars.output_scale;
    }
    double roundoff = is_f64(shape) ? 0x1p-52 : 0x1p-24; /* in f64 this reference errs as much as its subject */
    double gain = slopes[shape->activation] * fabs(of.scalars.output_scale);
    double roundings = rounding_factor * gain * (fabs(sum * of.scale) + fabs(of.float_bias) + fabs(residual));
    double curve = check_has_curve(shape) ? curve_factor * fabs(v * of.scalars.output_scale) : 0;
    double slack = roundoff * (roundings + curve + fabs(y - of.scalars.y_zero_point));
    return (check_output){y, (float)(gain * fabs(of.scale)), (float)slack};
}

check_interval check_output_range(const check_shape *shape, const check_data *data) {
    bool may_wrap = check_has(shape, CVK_Y_ZERO_POINT) && check_epilogue_wraps(shape);
    if ((shape->activation != CVK_RELU && shape->activation != CVK_CLAMP) || may_wrap)
        return (check_interval){-INFINITY, INFINITY};
    check_buffers scalars = check_scalars_of(shape, data);
    int32_t type = shape->views[CHECK_Y].type;
    return (check_interval){check_round(type, finish(shape, &scalars, -INFINITY)),
                            check_round(type, finish(shape, &scalars, INFINITY))};
}
