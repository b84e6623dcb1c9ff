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

static inline int64_t cvk_volume(const int64_t sizes[3]) { return sizes[0] * sizes[1] * sizes[2]; }

/* Takes the innermost coordinate, of `extent` values, off an index. */
static inline int64_t cvk_take_digit(int64_t *index, int64_t extent) {
    const int64_t digit = *index % extent;
    *index /= extent;
    return digit;
}

#endif
