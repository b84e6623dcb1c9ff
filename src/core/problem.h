/* Checks a caller's problem and fills in its defaults. */
#ifndef CVK_CORE_PROBLEM_H
#define CVK_CORE_PROBLEM_H

#include <stdbool.h>

#include "convkit.h"

/* A valid problem with no field left at 0 for a default. Every tensor has its strides, whatever its layout. In a
 * blocked layout strides[1] leads to the next block, and in CVK_GNHWC they are those of one group. For im2col and
 * col2im, k is c and the strides of w and y mean nothing. */
typedef struct {
    cvk_problem given;
    int64_t output[3];
    int64_t x_bytes, w_bytes, y_bytes; /* from the first element to the end of the last */
} cvk_checked_problem;

/* Leaves room to add a few such numbers, or to widen and pad a tensor, without another overflow check. */
#define CVK_LARGEST_SIZE (INT64_C(1) << 56)

/* Those that a task's epilogue starts with. The input's zero point joins them only if its kernel does not take it. */
enum {
    CVK_EPILOGUE_FEATURES = CVK_SCALE | CVK_CHANNEL_SCALES | CVK_BIAS | CVK_RESIDUAL | CVK_RESIDUAL_SCALE |
                            CVK_OUTPUT_SCALE | CVK_Y_ZERO_POINT
};

cvk_status cvk_check_problem(const cvk_problem *problem, cvk_checked_problem *checked);

/* CVK_UNSUPPORTED for types and layouts that no device takes together. */
cvk_status cvk_check_support(const cvk_problem *p);

static inline bool cvk_moves_windows(int32_t operation) { return operation == CVK_IM2COL || operation == CVK_COL2IM; }

/* The channels in a block; 1 if the layout has none. */
static inline int32_t cvk_layout_lanes(int32_t layout) {
    return layout == CVK_NCHW_VECT_C4 ? 4 : layout == CVK_NCHW_VECT_C32 ? 32 : 1;
}

#endif
