/* Direct convolution: the `stencil` primitive, which takes every problem as it is and needs no workspace. */
#include "solvers/solvers.h"

void cvk_solve_direct(cvk_draft draft, const cvk_task *task) {
    const cvk_primitive stencil = {.kind = task->correlates ? CVK_STENCIL_CORRELATE : CVK_STENCIL,
                                   .accumulates = task->accumulates,
                                   .conv = task->conv};
    cvk_solve_primitive(draft, &stencil, task->accumulates);
}
