/* The element types: their encodings and their rounding. */
#ifndef CVK_CHECK_NUMBERS_H
#define CVK_CHECK_NUMBERS_H

#include <stdbool.h>
#include <stdint.h>

/* For the loops that touch every element: a copy for each width of vector, chosen when the program loads.
 * ThreadSanitizer is not ready by then. */
#if defined(__x86_64__) && defined(__gnu_linux__) && __GNUC__ >= 12 && !defined(__SANITIZE_THREAD__)
#define CHECK_VECTORISED __attribute__((target_clones("arch=x86-64-v4", "avx2", "default")))
#else
#define CHECK_VECTORISED
#endif

/* Adding this to a double under 2^51 rounds it to an integer, which then lies in its low bits. Unlike a cast between
 * double and int64_t, that has a vector form on every processor. */
#define CHECK_ROUNDER 0x1.8p52

typedef union {
    double value;
    int64_t bits;
} check_twice;

static inline int64_t check_to_integer(double whole) {
    return (check_twice){.value = whole + CHECK_ROUNDER}.bits - (check_twice){.value = CHECK_ROUNDER}.bits;
}

static inline double check_from_integer(int64_t whole) {
    return (check_twice){.bits = whole + (check_twice){.value = CHECK_ROUNDER}.bits}.value - CHECK_ROUNDER;
}

typedef struct {
    int32_t bytes;
    int32_t digits;       /* bits in the significand, the hidden one included */
    int32_t max_exponent; /* normal numbers have exponents from 1 - max_exponent to this */
    bool is_integer;      /* then the two above are 0 */
    double least, most;   /* of an integer type */
} check_format;

const check_format *check_format_of(int32_t type);

/* To the nearest value of the type, ties to even. An integer type saturates. */
double check_round(int32_t type, double value);

/* From `value` to the interval of reals that round to `rounded`, of a float type. Infinite if `rounded` is a NaN. */
double check_rounding_distance(int32_t type, double value, double rounded);

/* An integer modulo 2^32, as i32 holds it. */
static inline double check_wrap(double integer) {
    return (double)(((int64_t)integer & UINT32_MAX) ^ 1LL << 31) - 0x1p31;
}

/* A value rounded to a multiple of 2^-13. Sums of the heads of the test data, and of their products, are exact in f64.
 * What is left is summed apart, with errors 2^13 times smaller than those of a plain sum. */
static inline double check_head(double value) {
    double shifted = value + 0x1.8p39;
    return shifted - 0x1.8p39;
}

/* The type must hold each value exactly, and none may be infinite. */
void check_encode(int32_t type, const double *values, int64_t count, void *elements);
void check_decode(int32_t type, const void *elements, int64_t count, double *values);

#endif
