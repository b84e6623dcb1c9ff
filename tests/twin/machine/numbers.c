/* The 16-bit types. This shares no code with the checker, which would hide a fault in it. */
#include <math.h>
#include <string.h>

#include "machine/machine.h"

enum { SIGN = 0x8000, F16_INFINITY = 0x7C00, F16_SMALLEST_NORMAL = 0x400, CANONICAL_NAN = 0x7FFF };
enum { F16_DROPPED_BITS = 13, F16_BIAS_GAP = (127 - 15) << 23 };

typedef union {
    float value;
    uint32_t bits;
} word;

static inline float widen(twin_type type, uint32_t bits) {
    if (type == TWIN_BF16) return (word){.bits = bits << 16}.value;
    const uint32_t size = bits & ~SIGN;
    word wide = {.bits = (size << F16_DROPPED_BITS) + F16_BIAS_GAP * (size < F16_INFINITY ? 1 : 2)};
    if (size < F16_SMALLEST_NORMAL) wide.value = (float)size * 0x1p-24F;
    wide.bits |= (bits & SIGN) << 16;
    return wide.value;
}

float twin_widen(twin_type type, unsigned short bits) { return widen(type, bits); }

void twin_widen_many(twin_type type, float *to, const void *from, int count) {
    for (int i = 0; i < count; i++) {
        uint16_t bits;
        memcpy(&bits, (const uint16_t *)from + i, sizeof bits);
        to[i] = widen(type, bits);
    }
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
