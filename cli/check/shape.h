/* The checker's own reading of a problem. It shares no code with the library's, so that they cannot share a fault. */
#ifndef CVK_CHECK_SHAPE_H
#define CVK_CHECK_SHAPE_H

#include "check/check.h"
#include "check/view.h"

typedef struct {
    int64_t input, filter, output, stride, dilation, pad;
} check_axis;

typedef struct {
    int64_t rank;
    check_axis d, h, w; /* a lower rank leaves the first at size 1 */
    int64_t n, groups;
    int64_t group_c, group_k; /* channels in one group */
    int64_t taps;
    int64_t products; /* the most that one output can have, padding left out */
    check_view views[CHECK_TENSORS];
} check_shape;

/* The problem must be valid. */
check_shape check_shape_of(const cvk_problem *problem);

/* The input position that an output reads with a tap; in the padding unless it is in [0, input). */
static inline int64_t check_input_position(const check_axis *axis, int64_t output, int64_t tap) {
    return output * axis->stride - axis->pad + tap * axis->dilation;
}

typedef struct {
    char text[160];
} check_place;

/* Names what lies at an offset of a tensor's buffer, such as "y[0,3,5,5]" or "memory at +2 from y[0,3,5,5]". */
check_place check_place_at(const check_shape *shape, check_tensor tensor, int64_t offset);

#endif
