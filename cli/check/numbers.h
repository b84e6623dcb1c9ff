/* The element types: their encodings and their rounding. */
#ifndef CVK_CHECK_NUMBERS_H
#define CVK_CHECK_NUMBERS_H

#include <stdbool.h>
#include <stdint.h>

typedef struct {
    int32_t bytes;
    int32_t digits;       /* bits in the significand, the hidden one included */
    int32_t max_exponent; /* normal numbers have exponents from 1 - max_exponent to this */
    bool is_integer;      /* then the two above are 0 */
    double least, most;   /* of an integer type */
} check_format;

const check_format *check_format_of(int32_t type);

/* To the nearest value of the type, ties to even. */
double check_round(int32_t type, double value);

/* From `value` to the interval of reals that round to `rounded`. Infinite if `rounded` is a NaN. */
double check_rounding_distance(int32_t type, double value, double rounded);

/* The type must hold each value exactly, and none may be infinite. */
void check_encode(int32_t type, const float *values, int64_t count, void *elements);
void check_decode(int32_t type, const void *elements, int64_t count, float *values);

#endif
