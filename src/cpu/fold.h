/* `fold`: the image is cut into boxes whose sums stay on the stack. Each tap in turn adds its part of the matrix to
 * them, so every sum has the taps' order. */
#ifndef CVK_CPU_FOLD_H
#define CVK_CPU_FOLD_H

#include "cpu/kernels/kernels.h"

typedef struct {
    int32_t lanes;  /* the axis that they run along: CVK_C or CVK_W */
    bool by_groups; /* groups of one channel stand in for the channels */
    int64_t size[CVK_SUM_AXES], boxes[CVK_SUM_AXES];
    /* Between the sums. Lanes along W hold one phase of the stride, and there CVK_W leads to the next phase. */
    int64_t step[CVK_SUM_AXES];
    int64_t sums, count; /* of a box, and of the boxes in all */
} cvk_folding;

#endif
