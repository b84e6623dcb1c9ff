#include "check/data.h"

#include <math.h>
#include <string.h>

#include "check/numbers.h"

enum { LARGEST_AMPLITUDE = 8, F32_DIGITS = 24, F32_BIAS = 127 };

/* A sum of random signs passes this many standard deviations less than once in 10^17. */
static const double margin = 9;

/* Below 2^24 by enough for a value to accumulate onto, and for chance in how many products thinning leaves. */
static const double exact_in_f32 = 0x1p24 - 0x1p16;

/* Among this many products that are kept on average, all are zero less than once in 10^6. */
static const double enough_kept = 14;

/* ---- Reals ---- */

/* Magnitudes in [0.5, 1) times 2^scale. */
static check_source reals(uint64_t key, int32_t type, int32_t scale) {
    int32_t digits = check_format_of(type)->digits;
    return (check_source){.key = key,
                          .fixed_bits = (uint32_t)(F32_BIAS - 1 + scale) << (F32_DIGITS - 1),
                          .random_bits = 0x80000000 | ((1U << (digits - 1)) - 1) << (F32_DIGITS - digits),
                          .mean_square = ldexp(CHECK_MEAN_SQUARE, 2 * scale)};
}

check_source check_real_source(const check_shape *shape, check_tensor tensor, uint64_t seed) {
    return reals(check_key(seed, STREAM_REALS + (int32_t)tensor), shape->views[tensor].type, 0);
}

double check_typical_sum(const check_data *data, int64_t products) {
    double product = data->of[CHECK_A].mean_square * data->of[CHECK_B].mean_square;
    return sqrt((double)products * product + data->of[CHECK_OUT].mean_square);
}

/* The power of two, at most 0, that keeps a sum of products under 1, and a value to accumulate onto, finite. */
static int32_t finite_scale(int32_t type, int64_t products) {
    return (int32_t)check_min(0, check_format_of(type)->max_exponent - 1 - ilogb(margin * sqrt((double)products)));
}

/* As large as the sums, so that a wrong use of it shows at any length. */
static void add_old_reals(const check_shape *shape, uint64_t key, check_data *data) {
    int32_t scale = ilogb(check_typical_sum(data, shape->products));
    if (shape->accumulates) data->of[CHECK_OUT] = reals(key, check_view_of(shape, CHECK_OUT)->type, scale);
}

check_data check_real_data(const check_shape *shape, uint64_t seed) {
    int32_t scale = finite_scale(check_view_of(shape, CHECK_OUT)->type, shape->products);
    if (shape->bias_type) scale = (int32_t)check_min(scale, finite_scale(shape->bias_type, shape->pixels));
    check_data data = {0};
    for (check_role role = CHECK_A; role <= CHECK_B; role++)
        data.of[role] = reals(check_real_source(shape, shape->tensors[role], seed).key,
                              check_view_of(shape, role)->type, role == CHECK_B ? scale : 0);
    add_old_reals(shape, check_real_source(shape, shape->tensors[CHECK_OUT], seed).key, &data);
    return data;
}

/* ---- Integers ---- */

/* From here on, the type no longer holds every integer. */
static double integer_limit(int32_t type) { return ldexp(1, check_format_of(type)->digits); }

static int32_t amplitude_for(double typical_sum, int64_t products) {
    double largest_product = fmin(typical_sum / sqrt((double)products), exact_in_f32 / (double)products);
    return (int32_t)fmax(1, fmin(LARGEST_AMPLITUDE, sqrt(largest_product)));
}

static void thin(check_source *source, double kept, int64_t products) {
    double zeroed = fmax(0, 1 - kept / (double)products) * UINT32_MAX;
    source->zero_below = (uint32_t)fmax(source->zero_below, zeroed);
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

check_data check_integer_data(const check_shape *shape, uint64_t seed, bool for_projection) {
    double typical_sum = integer_limit(check_view_of(shape, CHECK_OUT)->type) / (for_projection ? margin : 1);
    int32_t amplitude = amplitude_for(typical_sum, shape->products);
    if (shape->bias_type)
        amplitude = (int32_t)check_min(amplitude, amplitude_for(integer_limit(shape->bias_type), shape->pixels));

    check_data data = {0};
    for (check_role role = CHECK_A; role <= (shape->accumulates ? CHECK_OUT : CHECK_B); role++)
        data.of[role] = (check_source){.key = check_key(seed, STREAM_INTEGERS + (int32_t)shape->tensors[role]),
                                       .amplitude = role == CHECK_OUT ? LARGEST_AMPLITUDE : amplitude};
    double kept = for_projection ? fmin(typical_sum * typical_sum, exact_in_f32) : exact_in_f32;
    thin(&data.of[role_to_thin(shape)], kept, shape->products);
    if (shape->bias_type) thin(&data.of[CHECK_B], exact_in_f32, shape->pixels);
    return data;
}

bool check_projection_hides_terms(const check_shape *shape) {
    check_role role = role_to_thin(shape);
    uint32_t zero_below = check_integer_data(shape, 0, true).of[role].zero_below;
    double kept = (1 - ldexp(zero_below, -32)) * (double)independent_parts(shape, role);
    return kept < enough_kept && zero_below > check_integer_data(shape, 0, false).of[role].zero_below;
}

/* ---- Integer types ---- */

/* The root mean square of a sum of values from the whole range of both operands. */
static double typical_full_sum(const check_shape *shape) {
    double mean = (double)shape->products, square = (double)shape->products;
    for (check_role role = CHECK_A; role <= CHECK_B; role++) {
        const check_format *format = check_format_of(check_view_of(shape, role)->type);
        mean *= (format->least + format->most) / 2;
        square *= format->most * format->most / 3;
    }
    return fmin(sqrt(square + mean * mean), 0x1p30); /* larger sums wrap */
}

double check_scale(const cvk_problem *problem, uint64_t seed) {
    check_shape shape = check_shape_of(problem);
    if (!shape.scales) return 1;
    const check_format *out = check_format_of(check_view_of(&shape, CHECK_OUT)->type);
    double share = 0.5 + 0.125 * ldexp((double)check_key(seed, STREAM_SAMPLES), -64);
    return (float)(share * (out->is_integer ? out->most : INT8_MAX) / typical_full_sum(&shape));
}

/* ---- Both ---- */

check_data check_bias_data(const check_shape *bias, const check_data *data) {
    check_source ones = {.fixed_bits = F32_BIAS << (F32_DIGITS - 1), .mean_square = 1};
    check_data derived = {.of = {ones, data->of[CHECK_B]}};
    uint64_t key = check_hash(data->of[CHECK_OUT].key, UINT64_MAX);
    if (data->of[CHECK_B].amplitude)
        derived.of[CHECK_OUT] = (check_source){.key = key, .amplitude = data->of[CHECK_OUT].amplitude};
    else
        add_old_reals(bias, key, &derived);
    return derived;
}

static float real_from(const check_source *source, uint64_t hash) {
    uint32_t bits = source->fixed_bits | ((uint32_t)hash & source->random_bits);
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static float integer_from(const check_source *source, uint64_t hash) {
    int32_t magnitude = 1 + ((int32_t)(hash & 0xFFFF) * source->amplitude >> 16);
    int32_t sign = (int32_t)(hash >> 15 & 2) - 1, kept = (uint32_t)(hash >> 32) >= source->zero_below;
    return (float)(sign * magnitude * kept);
}

void check_generate(const check_source *source, int64_t index, int64_t step, int64_t count, float *values) {
    if (source->amplitude)
        for (int64_t i = 0; i < count; i++) values[i] = integer_from(source, check_hash(source->key, index + i * step));
    else
        for (int64_t i = 0; i < count; i++) values[i] = real_from(source, check_hash(source->key, index + i * step));
}
