/* The definition of convolution, one output at a time, in f64. */
#ifndef CVK_CHECK_REFERENCE_H
#define CVK_CHECK_REFERENCE_H

#include "check/data.h"

typedef struct {
    const float *values; /* by logical index; NULL to generate them from `source` as they are needed */
    check_source source;
} check_operand;

typedef struct {
    double value;
    int64_t taps; /* that fall inside the input */
} check_sum;

check_sum check_reference(const check_shape *shape, const check_operand *x, const check_operand *w,
                          const check_point *output);

#endif
