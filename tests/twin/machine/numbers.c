/* Conversions, and sines. This shares no code with the checker, which would hide a fault in it. */
#include <math.h>

#include "machine/machine.h"

enum { SIGN = 0x8000, F16_INFINITY = 0x7C00, F16_SMALLEST_NORMAL = 0x400, CANONICAL_NAN = 0x7FFF };
enum { F16_DROPPED_BITS = 13, F16_BIAS_GAP = (127 - 15) << 23 };
enum { TF32_DROPPED_BITS = 13, TF32_UNIT = 1 << TF32_DROPPED_BITS, TF32_NAN = INT32_MAX & -TF32_UNIT };

typedef union {
    float value;
    uint32_t bits;
} word;

static inline float widen(twin_type type, uint32_t bits) {
    if (type == TWIN_BF16) return (word){.bits = bits << 16}.value;
    const uint32_t size = bits & ~SIGN;
    const uint32_t normal = (size << F16_DROPPED_BITS) + F16_BIAS_GAP * (size < F16_INFINITY ? 1 : 2);
    const uint32_t subnormal = (word){(float)size * 0x1p-24F}.bits;
    const uint32_t is_normal = -(uint32_t)(size >= F16_SMALLEST_NORMAL); /* a mask, so that loops become vector code */
    return (word){.bits = (normal & is_normal) | (subnormal & ~is_normal) | (bits & SIGN) << 16}.value;
}

float twin_widen(twin_type type, unsigned short bits) { return widen(type, bits); }

int twin_widen_line(twin_type type, const twin_line *line, float values[TWIN_LINE_BYTES]) {
    const int count = TWIN_LINE_BYTES / twin_type_bytes(type);
    if (type == TWIN_TF32)
        for (int i = 0; i < count; i++) values[i] = (word){.bits = line->words[i] & -TF32_UNIT}.value;
    else if (type == TWIN_I8)
        for (int i = 0; i < count; i++) values[i] = (int8_t)line->bytes[i];
    else if (type == TWIN_U8)
        for (int i = 0; i < count; i++) values[i] = line->bytes[i];
    else
        for (int i = 0; i < count; i++) values[i] = widen(type, line->halves[i]);
    return count;
}

static uint32_t shift_to_nearest_even(uint32_t bits, int shift) {
    return (bits + (1U << (shift - 1)) - 1 + (bits >> shift & 1)) >> shift;
}

unsigned twin_narrow(twin_type type, float value) {
    if (isnan(value)) return CANONICAL_NAN;
    const word size = {fabsf(value)};
    const uint32_t sign = signbit(value) ? SIGN : 0;
    if (type == TWIN_BF16) return sign | shift_to_nearest_even(size.bits, 16);
    if (size.value >= 0x1p16F) return sign | F16_INFINITY;
    if (size.value < 0x1p-14F) return sign | (uint32_t)lrintf(size.value * 0x1p24F);
    return sign | shift_to_nearest_even(size.bits - F16_BIAS_GAP, F16_DROPPED_BITS);
}

int twin_round_to_integer(float value) {
    return isnan(value) ? 0 : (int)lrint(fmin(fmax(value, INT32_MIN), INT32_MAX));
}

unsigned twin_round_to_tf32(unsigned bits) {
    return isnan((word){.bits = bits}.value) ? TF32_NAN : (bits + TF32_UNIT / 2) & -TF32_UNIT;
}

uint32_t twin_round_to_even_tf32(uint32_t bits) {
    if (isnan((word){.bits = bits}.value)) return TF32_NAN;
    return shift_to_nearest_even(bits, TF32_DROPPED_BITS) << TF32_DROPPED_BITS;
}

/* Whole quarter turns come off before pi comes in, so that they are exact, as on the card. */
static double shifted_sine(double half_turns, int more_quarters) {
    int quarters = 0;
    const double rest = M_PI * remquo(half_turns, 0.5, &quarters);
    quarters += more_quarters;
    const double value = quarters & 1 ? cos(rest) : sin(rest);
    return quarters & 2 ? 0 - value : value;
}

double twin_sine(double half_turns) { return shifted_sine(half_turns, 0); }
double twin_cosine(double half_turns) { return shifted_sine(half_turns, 1); }
