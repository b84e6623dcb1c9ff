#include "check/data.h"

#include <math.h>
#include <string.h>

#include "check/numbers.h"

enum { LARGEST_AMPLITUDE = 8, F32_DIGITS = 24 };

/* A sum of random signs passes this many standard deviations less than once in 10^17. */
static const double projection_margin = 9;

check_source check_real_source(const check_shape *shape, check_tensor tensor, uint64_t seed) {
    int32_t digits = check_format_of(shape->views[tensor].type)->digits;
    uint32_t fraction = ((1U << (digits - 1)) - 1) << (F32_DIGITS - digits);
    return (check_source){.key = check_key(seed, STREAM_REALS + (int32_t)tensor), .real_bits = 0x80000000 | fraction};
}

check_data check_integer_data(const check_shape *shape, uint64_t seed, bool for_projection) {
    double products = (double)shape->products, exact_in_f32 = ldexp(1, F32_DIGITS);
    double typical_sum = ldexp(1, check_format_of(shape->views[CHECK_Y].type)->digits);
    if (for_projection) typical_sum /= projection_margin;

    double largest_product = fmin(typical_sum / sqrt(products), exact_in_f32 / products);
    int32_t amplitude = (int32_t)fmax(1, fmin(LARGEST_AMPLITUDE, sqrt(largest_product)));
    check_data data = {.x = {.key = check_key(seed, STREAM_INTEGERS + CHECK_X), .amplitude = amplitude},
                       .w = {.key = check_key(seed, STREAM_INTEGERS + CHECK_W), .amplitude = amplitude}};

    double kept = for_projection ? fmin(typical_sum * typical_sum, exact_in_f32) : exact_in_f32;
    if (kept < products) {
        /* Thin the operand that gives more independent patterns of zeros, so that few terms are zero in all of them. */
        const check_view *y = &shape->views[CHECK_Y];
        check_source *thinned = y->count / y->size[AXIS_C] >= shape->group_k ? &data.x : &data.w;
        thinned->zero_below = (uint32_t)((1 - kept / products) * UINT32_MAX);
    }
    return data;
}

static float real_from(const check_source *source, uint64_t hash) {
    uint32_t bits = 0x3F000000 | ((uint32_t)hash & source->real_bits); /* the exponent of 0.5 */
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
