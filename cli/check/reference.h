/* The definition of convolution, one output at a time, in f64. Every pass is a sum over the same terms, those in which
 * a tap of one of y's pixels reads a pixel of x. The passes differ in the tensor whose element is held fixed.
 * The values of x have lost its zero point, so padding adds nothing. */
#ifndef CVK_CHECK_REFERENCE_H
#define CVK_CHECK_REFERENCE_H

#include "check/data.h"

typedef struct {
    const double *values; /* by logical index; NULL to generate them from `source` as they are needed */
    check_source source;
} check_operand;

typedef struct {
    double value;
    int64_t products; /* padding left out */
} check_sum;

check_sum check_reference(const check_shape *shape, const check_operand *a, const check_operand *b,
                          const check_point *output);

#endif
