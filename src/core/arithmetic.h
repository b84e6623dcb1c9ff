/* Integer helpers for sizes, which are 64-bit throughout. */
#ifndef CVK_CORE_ARITHMETIC_H
#define CVK_CORE_ARITHMETIC_H

#include <stdint.h>

#define CVK_COUNT(array) ((int)(sizeof(array) / sizeof *(array)))

typedef struct {
    int64_t begin, end;
} cvk_range;

static inline int64_t cvk_min(int64_t a, int64_t b) { return a < b ? a : b; }
static inline int64_t cvk_max(int64_t a, int64_t b) { return a > b ? a : b; }

/* For a >= 0 and b > 0. */
static inline int64_t cvk_ceil_div(int64_t a, int64_t b) { return a / b + (a % b != 0); }
static inline int64_t cvk_round_up(int64_t a, int64_t b) { return cvk_ceil_div(a, b) * b; }

/* Never negative; 0 only if both are. */
static inline int64_t cvk_gcd(int64_t a, int64_t b) {
    while (b) {
        const int64_t rest = a % b;
        a = b;
        b = rest;
    }
    return a < 0 ? -a : a;
}

/* Saturates, since strides are not bounded by any tensor's size. */
static inline int64_t cvk_volume(const int64_t sizes[3]) {
    int64_t volume;
    if (__builtin_mul_overflow(sizes[0], sizes[1], &volume)) volume = INT64_MAX;
    return __builtin_mul_overflow(volume, sizes[2], &volume) ? INT64_MAX : volume;
}

/* Takes the innermost coordinate, of `extent` values, off an index. */
static inline int64_t cvk_take_digit(int64_t *index, int64_t extent) {
    const int64_t digit = *index % extent;
    *index /= extent;
    return digit;
}

#endif
