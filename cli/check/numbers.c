#include "check/numbers.h"

#include <math.h>
#include <string.h>

#include "convkit.h"

enum { FINEST_SPACING = -1000 }; /* keeps clear of f64's own subnormals */

static const check_format formats[] = {
    [CVK_F32] = {.bytes = 4, .digits = 24, .max_exponent = 127},
    [CVK_F16] = {.bytes = 2, .digits = 11, .max_exponent = 15},
    [CVK_BF16] = {.bytes = 2, .digits = 8, .max_exponent = 127},
    [CVK_F64] = {.bytes = 8, .digits = 53, .max_exponent = 1023},
    [CVK_TF32] = {.bytes = 4, .digits = 24, .max_exponent = 127}, /* as a result, and in memory */
    [CVK_I8] = {.bytes = 1, .is_integer = true, .least = INT8_MIN, .most = INT8_MAX},
    [CVK_U8] = {.bytes = 1, .is_integer = true, .least = 0, .most = UINT8_MAX},
    [CVK_I32] = {.bytes = 4, .is_integer = true, .least = INT32_MIN, .most = INT32_MAX},
};

typedef union {
    float value;
    uint32_t bits;
} single;

const check_format *check_format_of(int32_t type) { return &formats[type]; }

/* ldexp and ilogb, without the cost of a call for each output. */
static double power_of_two(int64_t exponent) { return (check_twice){.bits = (exponent + 1023) << 52}.value; }
static int64_t exponent_of(double magnitude) { return ((check_twice){.value = magnitude}.bits >> 52) - 1023; }

/* Between the values of the format that lie around `magnitude`, or from it upwards if it is one of them. */
static double spacing(const check_format *format, double magnitude) {
    int64_t exponent = exponent_of(magnitude), lowest = 1 - format->max_exponent;
    int64_t last_place = (exponent < lowest ? lowest : exponent) + 1 - format->digits;
    return power_of_two(last_place < FINEST_SPACING ? FINEST_SPACING : last_place);
}

/* The least magnitude that rounds to infinity. */
static double overflow(const check_format *format) {
    return power_of_two(format->max_exponent + 1) - power_of_two(format->max_exponent - format->digits);
}

double check_round(int32_t type, double value) {
    const check_format *format = &formats[type];
    if (format->is_integer)
        return value < format->least ? format->least : value > format->most ? format->most : rint(value);
    if (fabs(value) >= overflow(format)) return copysign(INFINITY, value);
    double step = spacing(format, fabs(value));
    return rint(value / step) * step;
}

double check_rounding_distance(int32_t type, double value, double rounded) {
    if (isnan(rounded)) return INFINITY;
    const check_format *format = &formats[type];
    double magnitude = fabs(rounded), mirrored = value * copysign(1, rounded);
    if (isinf(rounded)) return fmax(overflow(format) - mirrored, 0);
    double above = spacing(format, magnitude) / 2;
    double below = spacing(format, fabs(magnitude - above)) / 2; /* half of `above` at a power of two */
    double over = (mirrored - magnitude) - above, under = (magnitude - mirrored) - below;
    double distance = over > under ? over : under;
    return distance > 0 ? distance : 0;
}

static uint16_t encode_f16(float value) {
    uint32_t sign = (single){.value = value}.bits >> 16 & 0x8000;
    /* The mask keeps five bits of the exponent, which are all ones for an infinity and a NaN. */
    return (uint16_t)(sign | ((single){.value = fabsf(value) * 0x1p-112F}.bits >> 13 & 0x7FFF));
}

static float decode_f16(uint32_t element) {
    uint32_t magnitude = element & 0x7FFF;
    single scaled = {.value = (single){.bits = magnitude << 13}.value * 0x1p112F};
    uint32_t not_finite = magnitude >= 0x7C00 ? 0x7F800000 : 0;
    return (single){.bits = scaled.bits | not_finite | (element & 0x8000) << 16}.value;
}

CHECK_VECTORISED void check_encode(int32_t type, const double *values, int64_t count, void *elements) {
    uint16_t *halves = elements;
    if (type == CVK_F16)
        for (int64_t i = 0; i < count; i++) halves[i] = encode_f16((float)values[i]);
    else if (type == CVK_BF16)
        for (int64_t i = 0; i < count; i++) halves[i] = (uint16_t)((single){.value = (float)values[i]}.bits >> 16);
    else if (type == CVK_F64)
        memcpy(elements, values, count * sizeof *values);
    else if (type == CVK_I32)
        for (int64_t i = 0; i < count; i++) ((int32_t *)elements)[i] = (int32_t)values[i];
    else if (formats[type].is_integer)
        for (int64_t i = 0; i < count; i++) ((uint8_t *)elements)[i] = (uint8_t)(int32_t)values[i];
    else
        for (int64_t i = 0; i < count; i++) ((float *)elements)[i] = (float)values[i];
}

CHECK_VECTORISED void check_decode(int32_t type, const void *elements, int64_t count, double *values) {
    const uint16_t *halves = elements;
    if (type == CVK_F16)
        for (int64_t i = 0; i < count; i++) values[i] = decode_f16(halves[i]);
    else if (type == CVK_BF16)
        for (int64_t i = 0; i < count; i++) values[i] = (single){.bits = (uint32_t)halves[i] << 16}.value;
    else if (type == CVK_F64)
        memcpy(values, elements, count * sizeof *values);
    else if (type == CVK_I32)
        for (int64_t i = 0; i < count; i++) values[i] = ((const int32_t *)elements)[i];
    else if (type == CVK_I8)
        for (int64_t i = 0; i < count; i++) values[i] = ((const int8_t *)elements)[i];
    else if (type == CVK_U8)
        for (int64_t i = 0; i < count; i++) values[i] = ((const uint8_t *)elements)[i];
    else
        for (int64_t i = 0; i < count; i++) values[i] = ((const float *)elements)[i];
}
