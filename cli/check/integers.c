#include "check/integers.h"

#include <math.h>

#include "check/units.h"

/* Below 2^24 by enough for a value to accumulate onto, and for chance in how many products thinning leaves. */
static const double exact_in_f32 = 0x1p24 - 0x1p16;

/* Among this many products that are kept on average, all are zero less than once in 10^6. */
static const double enough_kept = 14;

/* A projection needs room for sums of this many units. */
static const double least_limit = 32;

static int64_t amplitude_within(double largest_product) {
    return (int64_t)fmax(1, fmin(CHECK_LARGEST_AMPLITUDE, sqrt(largest_product)));
}

static int64_t amplitude_for(double typical_sum, int64_t products) {
    return amplitude_within(fmin(typical_sum / sqrt((double)products), exact_in_f32 / (double)products));
}

static double kept_share(const check_source *source) { return 1 - ldexp(source->zero_below, -32); }

static int64_t amplitude_of(const check_source *source) { return source->first + source->choices - 1; }

static void set_amplitude(check_source *source, int64_t amplitude) {
    source->choices = amplitude - source->first + 1;
    source->mean = source->has_sign ? 0 : (double)amplitude / 2 * kept_share(source);
    source->mean_square = (double)(amplitude * amplitude) * kept_share(source);
}

static void thin(check_source *source, double share) {
    source->zero_below = (uint32_t)fmax(source->zero_below, (1 - share) * UINT32_MAX);
    set_amplitude(source, amplitude_of(source));
}

/* A group's outputs are a matrix, whose rows each read their own part of `a`, and whose columns their own of `b`. */
static int64_t independent_parts(const check_shape *shape, check_role role) {
    int64_t columns = shape->tensors[CHECK_OUT] == CHECK_X ? shape->group_c : shape->group_k;
    return role == CHECK_B ? columns : check_view_of(shape, CHECK_OUT)->count / shape->groups / columns;
}

/* The operand that gives more independent patterns of zeros, so that few terms are zero in all of them. */
static check_role role_to_thin(const check_shape *shape) {
    return independent_parts(shape, CHECK_A) >= independent_parts(shape, CHECK_B) ? CHECK_A : CHECK_B;
}

typedef struct {
    int64_t amplitude;
    double kept; /* the most products of an output that thinning leaves, on average */
} density;

static density density_for(const check_shape *shape, const check_units *units, bool for_projection) {
    double limit = units->limit;
    /* Sums that cannot cancel take values from 0 up. Once they are 0 and 1, three products in four are 0. The others
     * are a Poisson count, whose root stays within 4 of its mean's but once in 10^14. */
    if (!units->has_signs)
        return (density){amplitude_within(limit / (double)shape->products), 4 * pow(fmax(sqrt(limit) - 4, 1), 2)};

    bool saturates = check_format_for(shape, CHECK_OUT)->is_integer || shape->activation == CVK_CLAMP;
    double typical_sum = limit / (for_projection ? CHECK_MARGIN : saturates ? 2 : 1);
    int64_t amplitude = amplitude_for(typical_sum, shape->products);
    if (shape->bias_type)
        amplitude = check_min(amplitude, amplitude_for(check_integer_limit(shape->bias_type), shape->pixels));
    double kept = for_projection || saturates ? fmin(typical_sum * typical_sum, exact_in_f32) : exact_in_f32;
    return (density){amplitude, kept};
}

check_data check_integer_data(const check_shape *shape, uint64_t seed, bool for_projection) {
    check_units units = check_units_for(shape, for_projection);
    density wanted = density_for(shape, &units, for_projection);
    check_data data = {0};
    for (check_role role = CHECK_A; role <= (shape->accumulates ? CHECK_OUT : CHECK_B); role++) {
        data.of[role] = (check_source){.key = check_key(seed, STREAM_INTEGERS + (int32_t)shape->tensors[role]),
                                       .first = units.has_signs,
                                       .has_sign = units.has_signs && !check_is_unsigned(shape, role)};
        set_amplitude(&data.of[role], role == CHECK_OUT ? CHECK_LARGEST_AMPLITUDE : wanted.amplitude);
    }
    thin(&data.of[role_to_thin(shape)], wanted.kept / (double)shape->products);
    if (shape->bias_type) thin(&data.of[CHECK_B], exact_in_f32 / (double)shape->pixels);
    check_add_units(shape, &units, seed, &data);
    return data;
}

check_data check_turn_signs(const check_shape *shape, check_data data) {
    check_source *operand = &data.of[check_is_unsigned(shape, CHECK_B) ? CHECK_A : CHECK_B];
    operand->is_negated = operand->has_sign;
    data.of[CHECK_BIAS].is_negated = true;
    data.of[CHECK_RESIDUAL].is_negated = data.of[CHECK_RESIDUAL].has_sign;
    return data;
}

bool check_can_project(const check_shape *shape) { return check_units_for(shape, true).limit >= least_limit; }

bool check_projection_hides_terms(const check_shape *shape) {
    check_role role = role_to_thin(shape);
    check_source projected = check_integer_data(shape, 0, true).of[role];
    return kept_share(&projected) * (double)independent_parts(shape, role) < enough_kept &&
           projected.zero_below > check_integer_data(shape, 0, false).of[role].zero_below;
}

void check_weaken(const check_shape *shape, check_data *data) {
    check_source *thinned = &data->of[role_to_thin(shape)];
    if (amplitude_of(thinned) == 1) thin(thinned, kept_share(thinned) / 2);
    set_amplitude(&data->of[CHECK_A], 1);
    set_amplitude(&data->of[CHECK_B], 1);
}
