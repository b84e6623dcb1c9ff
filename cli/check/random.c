#include "check/random.h"

#include <math.h>

enum { LEAST_F16_SCALE = -13, MOST_F16_SCALE = 14 };

/* The curves bend within this distance of 0. */
static const double bend = 4;

/* The epilogue is fitted to the span of each stage: a magnitude that most of its values stay under. */
typedef struct {
    const check_shape *shape;
    check_data *data;
    uint64_t seed;
    double stretch; /* a random factor on the scales, so that they have all their bits */
    double sum, v, y;
} fitting;

int32_t check_middle_zero_point(const check_format *format, uint64_t key) {
    return (int32_t)ceil((format->least + format->most) / 2) + (int32_t)(1 + key % 8) * (key & 8 ? 1 : -1);
}

double check_clamp_reach(const check_shape *shape) {
    double reach = 0;
    for (int32_t i = 0; shape->activation == CVK_CLAMP && i < 2; i++)
        if (isfinite(shape->clamp[i])) reach = fmax(reach, fabs(shape->clamp[i]));
    return reach > 0 ? fmax(reach, 0x1p-6) : INFINITY;
}

static uint64_t key_of(const fitting *fit, check_role role) { return check_key(fit->seed, STREAM_EPILOGUE + role); }

static check_source reals_under(const fitting *fit, check_role role, double span) {
    const check_format *format = check_format_for(fit->shape, role);
    int64_t scale = ilogb(span);
    if (check_view_of(fit->shape, role)->type == CVK_F16)
        scale = check_max(LEAST_F16_SCALE, check_min(scale, MOST_F16_SCALE));
    return check_reals(key_of(fit, role), format->digits, (int32_t)scale);
}

/* As far as the type reaches on either side of the zero point. */
static check_source integers_under(const fitting *fit, check_role role, double span) {
    const check_format *format = check_format_for(fit->shape, role);
    int32_t zero_point = fit->data->of[role].zero_point;
    double most = ceil(fmin(span, 0x1p30));
    int64_t first = (int64_t)fmax(-most, format->least - zero_point);
    int64_t last = (int64_t)fmin(most, format->most - zero_point);
    return (check_source){
        .key = key_of(fit, role), .first = first, .choices = last - first + 1, .zero_point = zero_point};
}

static double output_span(const check_shape *shape, int32_t zero_point) {
    const check_format *out = check_format_for(shape, CHECK_OUT);
    if (!out->is_integer) return check_has_integers(shape) ? INT8_MAX : bend;
    return zero_point == out->most ? out->most - out->least : out->most - zero_point;
}

/* Where the activation is worth looking at, unless an integer y needs v to fill its range. */
static double wanted_span(const fitting *fit) {
    const check_shape *shape = fit->shape;
    bool is_rescaled = check_has(shape, CVK_OUTPUT_SCALE);
    if (shape->activation == CVK_CLAMP) return fmin(1.3 * check_clamp_reach(shape), fit->y);
    return is_rescaled || (check_has_curve(shape) && !check_format_for(shape, CHECK_OUT)->is_integer) ? bend : fit->y;
}

/* Takes the sums to the wanted span with the scales, or for want of them with a filter of smaller reals. */
static void fit_sums(fitting *fit) {
    const check_shape *shape = fit->shape;
    check_source *w = &fit->data->of[CHECK_B], *scales = &fit->data->of[CHECK_CHANNEL_SCALES];
    fit->v = wanted_span(fit);
    double factor = fit->stretch * fit->v / fit->sum;
    fit->data->scale = (float)factor;
    if (check_has(shape, CVK_CHANNEL_SCALES)) {
        *scales = reals_under(fit, CHECK_CHANNEL_SCALES, check_has(shape, CVK_SCALE) ? 1 : 2 * fabs(factor));
        scales->random_bits &= INT64_MAX;
        if (factor < 0 && !check_has(shape, CVK_SCALE)) scales->fixed_bits |= 1ULL << 63;
    }
    if (check_has(shape, CHECK_SUM_SCALES)) return;
    if (!check_has_integers(shape) && shape->activation >= CVK_CLAMP && factor < 1) {
        int32_t digits = __builtin_popcountll(w->random_bits);
        *w = check_reals(w->key, digits, (int32_t)check_max(ilogb(factor) + 1, LEAST_F16_SCALE));
        fit->sum = 2 * check_typical_sum(fit->data, shape->products);
    }
    fit->v = fabs(fit->sum);
}

static void fit_residual(const fitting *fit) {
    bool is_rescaled = check_has(fit->shape, CVK_RESIDUAL_SCALE);
    double span = is_rescaled ? 2 * fit->y : fit->v / 2;
    bool is_integer = check_format_for(fit->shape, CHECK_RESIDUAL)->is_integer;
    fit->data->of[CHECK_RESIDUAL] = (is_integer ? integers_under : reals_under)(fit, CHECK_RESIDUAL, span);
    fit->data->residual_scale = (float)(fit->v / fit->y / 3 / fit->stretch);
}

/* A negative `sum` turns the signs of the sums, if there is a scale. */
static void fit_epilogue(const check_shape *shape, uint64_t seed, double sum, check_data *data) {
    fitting fit = {.shape = shape, .data = data, .seed = seed, .sum = copysign(fmin(fabs(sum), 0x1p31), sum)};
    fit.stretch = 1.1 + 0.2 * ldexp((double)check_key(seed, STREAM_SCALE), -64);
    fit.y = output_span(shape, data->of[CHECK_RESIDUAL].zero_point);
    fit_sums(&fit);
    if (check_has(shape, CVK_BIAS))
        data->of[CHECK_BIAS] = shape->views[CHECK_BIAS].type == CVK_I32
                                   ? integers_under(&fit, CHECK_BIAS, fabs(fit.sum) / 4)
                                   : reals_under(&fit, CHECK_BIAS, fit.v / 2);
    if (check_has(shape, CVK_RESIDUAL)) fit_residual(&fit);
    data->output_scale = (float)(fit.y / fmin(fit.v, check_clamp_reach(shape)) / (fit.stretch - 0.1));
}

static void center_output(const check_shape *shape, uint64_t seed, check_data *data) {
    if (check_has(shape, CVK_Y_ZERO_POINT))
        data->of[CHECK_RESIDUAL].zero_point =
            check_middle_zero_point(check_format_for(shape, CHECK_OUT), check_key(seed, STREAM_EPILOGUE + CHECK_OUT));
}

static check_data whole_range_data(const check_shape *shape, uint64_t seed) {
    check_data data = {0};
    for (check_role role = CHECK_A; role <= check_last_input(shape); role++) {
        check_source *source = &data.of[role];
        *source = check_random_source(shape, shape->tensors[role], seed);
        if (role == CHECK_A && check_has(shape, CVK_X_ZERO_POINT))
            source->zero_point =
                check_middle_zero_point(check_format_for(shape, role), check_key(seed, STREAM_EPILOGUE + role));
        source->first -= source->zero_point;
        source->mean = (double)source->first + (double)(source->choices - 1) / 2;
        source->mean_square = pow((double)source->choices, 2) / 12 + source->mean * source->mean;
    }
    center_output(shape, seed, &data);
    return data;
}

check_data check_random_data(const check_shape *shape, uint64_t seed) {
    check_data data = check_has_integers(shape) ? whole_range_data(shape, seed) : check_real_data(shape, seed);
    if (check_has_epilogue(shape)) fit_epilogue(shape, seed, 2 * check_typical_sum(&data, shape->products), &data);
    return data;
}

check_buffers check_scalars(const cvk_problem *problem, uint64_t seed) {
    check_shape shape = check_shape_of(problem);
    check_data data = check_random_data(&shape, seed);
    return check_scalars_of(&shape, &data);
}

check_data check_extreme_data(const check_shape *shape, uint64_t seed, bool greatest) {
    check_data data = {0};
    double sum = 1.5 * (double)shape->products; /* with room for the stretch, so that the sums are not clamped */
    for (check_role role = CHECK_A; role <= CHECK_B; role++) {
        const check_format *format = check_format_for(shape, role);
        bool is_moved = role == CHECK_A && check_has(shape, CVK_X_ZERO_POINT);
        bool is_most = greatest || (format->least == 0 && !is_moved);
        int32_t zero_point = is_moved ? (int32_t)(is_most ? format->least : format->most) : 0;
        double value = (is_most ? format->most : format->least) - zero_point;
        data.of[role] = (check_source){.first = (int64_t)value, .choices = 1, .zero_point = zero_point};
        sum *= value;
    }
    /* Outputs go down from the greatest zero point, if nothing keeps them from it. */
    const check_format *out = check_format_for(shape, CHECK_OUT);
    bool descends = greatest && shape->activation == CVK_IDENTITY && check_has(shape, CHECK_SUM_SCALES);
    if (check_has(shape, CVK_Y_ZERO_POINT)) {
        data.of[CHECK_RESIDUAL].zero_point = (int32_t)(descends ? out->most : out->least);
        if (descends) sum = -sum;
    }
    if (check_has_epilogue(shape)) fit_epilogue(shape, seed, sum, &data);
    return data;
}
