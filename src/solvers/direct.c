/* Direct convolution: the `stencil` primitive, which takes every problem as it is and needs no workspace. */
#include "solvers/solvers.h"

void cvk_solve_direct(cvk_draft draft, const cvk_conv *conv) {
    cvk_solve_primitive(draft, &(cvk_primitive){.kind = CVK_STENCIL, .conv = *conv});
}
