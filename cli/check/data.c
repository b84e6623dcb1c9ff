#include "check/data.h"

#include <math.h>
#include <string.h>

#include "check/numbers.h"

enum { F64_DIGITS = 53, F64_BIAS = 1023, TF32_DIGITS = 11 };

static double real_from(const check_source *source, uint64_t hash) {
    uint64_t bits = source->fixed_bits | (hash & source->random_bits);
    double value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static double integer_from(const check_source *source, uint64_t hash) {
    int64_t value = source->first + (int64_t)((hash & UINT32_MAX) * (uint64_t)source->choices >> 32);
    /* Masks of all ones or none. */
    int64_t negated = -(int64_t)(hash & source->has_sign), zeroed = ((int64_t)(hash >> 32) - source->zero_below) >> 63;
    return check_from_integer(((value ^ negated) - negated) & ~zeroed);
}

CHECK_VECTORISED void check_generate(const check_source *source, int64_t index, int64_t step, int64_t count,
                                     double *values) {
    const check_source from = *source; /* which a store to `values` cannot change */
    uint64_t state = check_hash_state(from.key, index), stride = step * CHECK_HASH_STEP;
    if (!from.choices) {
        for (int64_t i = 0; i < count; i++, state += stride) values[i] = real_from(&from, check_mix(state));
        return;
    }
    for (int64_t i = 0; i < count; i++, state += stride) values[i] = integer_from(&from, check_mix(state));
    if (!from.shift && !from.is_negated) return;
    double unit = ldexp(from.is_negated ? -1 : 1, from.shift);
    for (int64_t i = 0; i < count; i++) values[i] *= unit;
}

check_buffers check_scalars_of(const check_shape *shape, const check_data *data) {
    return (check_buffers){.scale = check_has(shape, CVK_SCALE) ? data->scale : 1,
                           .residual_scale = check_has(shape, CVK_RESIDUAL_SCALE) ? data->residual_scale : 1,
                           .output_scale = check_has(shape, CVK_OUTPUT_SCALE) ? data->output_scale : 1,
                           .x_zero_point = data->of[CHECK_A].zero_point,
                           .y_zero_point = data->of[CHECK_RESIDUAL].zero_point};
}

double check_typical_sum(const check_data *data, int64_t products) {
    const check_source *a = &data->of[CHECK_A], *b = &data->of[CHECK_B];
    double mean = (double)products * a->mean * b->mean, spread = (double)products * a->mean_square * b->mean_square;
    return ldexp(sqrt(spread + mean * mean + data->of[CHECK_OUT].mean_square), b->shift);
}

/* The `b` of a sum that has no second operand. */
static check_source ones(void) { return (check_source){.first = 1, .choices = 1, .mean_square = 1}; }

check_source check_reals(uint64_t key, int32_t digits, int32_t scale) {
    return (check_source){.key = key,
                          .fixed_bits = (uint64_t)(F64_BIAS - 1 + scale) << (F64_DIGITS - 1),
                          .random_bits = 1ULL << 63 | ((1ULL << (digits - 1)) - 1) << (F64_DIGITS - digits),
                          .mean_square = ldexp(CHECK_MEAN_SQUARE, 2 * scale)};
}

/* Operands that a kernel may round or cut to tf32 lose nothing either way. */
static int32_t digits_of(const check_shape *shape, check_tensor tensor) {
    bool is_rounded = tensor != shape->tensors[CHECK_OUT] && check_operands_are(shape, CVK_TF32);
    return is_rounded ? TF32_DIGITS : check_format_of(shape->views[tensor].type)->digits;
}

static check_source reals_for(const check_shape *shape, check_tensor tensor, uint64_t seed, int32_t scale) {
    return check_reals(check_key(seed, STREAM_REALS + (int32_t)tensor), digits_of(shape, tensor), scale);
}

check_source check_random_source(const check_shape *shape, check_tensor tensor, uint64_t seed) {
    const check_format *format = check_format_of(shape->views[tensor].type);
    if (!format->is_integer) return reals_for(shape, tensor, seed, 0);
    return (check_source){.key = check_key(seed, STREAM_REALS + (int32_t)tensor),
                          .first = (int64_t)format->least,
                          .choices = (int64_t)(format->most - format->least) + 1};
}

/* The power of two, at most 0, that keeps a sum of products under 1, and a value to accumulate onto, finite. */
static int32_t finite_scale(int32_t type, int64_t products) {
    int32_t largest = ilogb(CHECK_MARGIN * sqrt((double)products));
    return (int32_t)check_min(0, check_format_of(type)->max_exponent - 1 - largest);
}

/* As large as the sums, so that a wrong use of it shows at any length. */
static void add_old_reals(const check_shape *shape, uint64_t key, check_data *data) {
    int32_t scale = ilogb(check_typical_sum(data, shape->products));
    if (shape->accumulates) data->of[CHECK_OUT] = check_reals(key, digits_of(shape, shape->tensors[CHECK_OUT]), scale);
}

check_data check_real_data(const check_shape *shape, uint64_t seed) {
    int32_t scale = finite_scale(check_view_of(shape, CHECK_OUT)->type, shape->products);
    if (shape->bias_type) scale = (int32_t)check_min(scale, finite_scale(shape->bias_type, shape->pixels));
    check_data data = {.of = {reals_for(shape, shape->tensors[CHECK_A], seed, 0), ones()}};
    if (shape->has_filter) data.of[CHECK_B] = reals_for(shape, shape->tensors[CHECK_B], seed, scale);
    add_old_reals(shape, reals_for(shape, shape->tensors[CHECK_OUT], seed, 0).key, &data);
    return data;
}

check_data check_bias_data(const check_shape *bias, const check_data *data) {
    check_data derived = {.of = {ones(), data->of[CHECK_B]}};
    uint64_t key = check_hash(data->of[CHECK_OUT].key, UINT64_MAX);
    if (data->of[CHECK_B].choices) {
        derived.of[CHECK_OUT] = data->of[CHECK_OUT];
        derived.of[CHECK_OUT].key = key;
    } else {
        add_old_reals(bias, key, &derived);
    }
    return derived;
}
