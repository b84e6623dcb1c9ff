/* The forward pass, im2col and col2im on the host, in any type and layout, in which one fault can be planted. It finds
 * elements by the formulas in convkit.h, and not through the checker's views. */
#ifndef CVK_TESTS_CHECK_PLAIN_H
#define CVK_TESTS_CHECK_PLAIN_H

#include "check/check.h"

typedef enum {
    SOUND,
    /* Sums */
    PAIRS_SATURATED, /* to 16 bits, as pmaddubsw does */
    SUMS_SATURATED,  /* to the result's range, after each term */
    SUMS_IN_F32,
    SUMS_OVERWRITTEN, /* by each term */
    U8_READ_AS_I8,
    OPERANDS_IN_F32,
    OPERANDS_IN_BF16,
    /* Results */
    TRUNCATED,
    TIES_AWAY_FROM_ZERO,
    NOT_CLAMPED,
    SCALED_IN_F64,
    ONE_NOT_SCALED,
    ONE_WRONG,
    MINUS_ONES_UNWRITTEN,
    ZEROS_UNWRITTEN,
    ZEROS_NEGATIVE,
    /* Epilogues */
    BIAS_PER_SPLIT, /* added to each of two halves of the sum */
    BIAS_OF_FIRST_GROUP,
    SCALES_OF_FIRST_GROUP,
    BIAS_AFTER_SCALE, /* an integer one */
    ROUNDED_BEFORE_BIAS,
    NOT_FUSED, /* the scale's product is rounded before the bias is added */
    RESIDUAL_AFTER_ACTIVATION,
    RESIDUAL_READ_LATE, /* after a first store, which matters only in place */
    RESIDUAL_READ_FROM_OUTPUT,
    RESIDUAL_KEEPS_ZERO_POINT,
    RESIDUAL_WRITTEN,
    BIAS_WRITTEN,
    ZERO_POINT_BEFORE_ROUNDING,
    PADDING_IS_ZERO,
    DIFFERENCE_CLAMPED, /* x less its zero point, to -128 and 254 */
    FIRST_FILTER_FOR_ALL,
    ONE_SUM_NEGATIVE, /* which ReLU hides whenever the right one is negative too */
    ONE_NOT_ACTIVATED,
    GELU_BY_TANH,
    /* Places */
    SPARE_LANE_WRITTEN,
    SPARE_LANE_READ, /* and multiplied by the filter's */
    POISON_WRITTEN_PAST_END,
    GROUPS_INTERLEAVED, /* CVK_GNHWC is taken for CVK_NHWC */
    TAPS_AND_CHANNELS_SWAPPED
} plain_fault;

typedef struct {
    cvk_problem problem;
    plain_fault fault;
    int64_t chosen; /* moves the output that a ONE_ fault hits by this many channels */
} plain_conv;

check_subject plain_subject(plain_conv *conv);

#endif
