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
} plain_conv;

check_subject plain_subject(plain_conv *conv);

#endif
