/* Direct convolution: the `stencil` primitive, which takes every problem as it is and needs no workspace. im2col and
 * col2im are primitives too. */
#include "solvers/solvers.h"

void cvk_solve_direct(cvk_draft draft, const cvk_task *task) {
    static const cvk_primitive_kind kinds[] = {[CVK_FORWARD] = CVK_STENCIL,
                                               [CVK_BACKWARD_DATA] = CVK_STENCIL,
                                               [CVK_BACKWARD_FILTER] = CVK_STENCIL_CORRELATE,
                                               [CVK_IM2COL] = CVK_UNFOLD,
                                               [CVK_COL2IM] = CVK_FOLD};
    const cvk_primitive direct = {.kind = kinds[task->operation], .accumulates = task->accumulates, .conv = task->conv};
    cvk_solve_primitive(draft, &direct, task->accumulates);
}
