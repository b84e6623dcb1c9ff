/* A plain 2D convolution and its backward passes on the host, with channels last, in which one fault can be planted. */
#ifndef CVK_TESTS_CHECK_NAIVE_H
#define CVK_TESTS_CHECK_NAIVE_H

#include "check/check.h"

typedef enum {
    NO_FAULT,
    /* Wrong terms */
    LAST_CHANNEL_LOST,
    TAP_LOST,
    PRODUCT_LOST,
    FILTER_FLIPPED,
    PADS_SWAPPED,
    STRIDES_SWAPPED,
    WRONG_GROUP,
    PADDING_FROM_NEXT_ROW,
    IMAGE_INDEX_OF_16_BITS,
    PHASE_TAP_LOST,
    PIXEL_LOST,
    SPLIT_LOST,
    BIAS_IMAGE_LOST,
    ACCUMULATION_IGNORED,
    BIAS_ACCUMULATION_IGNORED,
    ACCUMULATED_TWICE,
    /* Lost precision */
    TF32_OPERANDS,
    NARROW_ACCUMULATOR,
    OUTPUT_TRUNCATED,
    ROUNDED_BEFORE_ACCUMULATING,
    /* A few wrong outputs */
    ONE_OFF_BY_ONE,
    ONE_OFF_BY_HALF,
    ZEROS_NOT_EXACT,
    TILES_SWAPPED,
    IMAGES_PAST_65535_SKIPPED,
    /* Stray reads and writes */
    WRITE_PAST_OUTPUT,
    WRITE_BEFORE_OUTPUT,
    WRITE_IN_GAP,
    WRITE_PAST_WORKSPACE,
    WRITE_BEFORE_WORKSPACE,
    WRITE_PAST_PACKED_FILTER,
    WRITE_PAST_BIAS,
    LAST_ROW_UNWRITTEN,
    UNREACHED_UNWRITTEN,
    OLD_OUTPUT_TIMES_ZERO,
    SCRATCH_NOT_CLEARED,
    CHANNEL_TAIL_TIMES_ZERO,
    INPUT_MODIFIED,
    FILTER_MODIFIED,
    LAUNCH_FAILS
} naive_fault;

typedef struct {
    int64_t input, filter, stride, pad, pad_end;
} naive_axis;

typedef struct {
    int64_t n, c, k, groups;
    naive_axis h, w;
    int64_t gap; /* unused elements after each pixel of y; forward only */
    int32_t operation;
    uint32_t features;
} naive_shape;

typedef struct {
    naive_shape shape;
    int32_t type, output_type;
    naive_fault fault;
    bool packs_filter;
    int64_t launches; /* so far */
} naive_conv;

cvk_problem naive_problem(const naive_conv *conv);
check_subject naive_subject(naive_conv *conv);

#endif
