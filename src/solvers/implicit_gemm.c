/* Implicit GEMM: the `contract` primitive, which multiplies (pixels x taps and channels) by (taps and channels x
 * output channels) and gathers the first matrix as it goes. */
#include "core/normalise.h"
#include "solvers/solvers.h"

void cvk_solve_implicit_gemm(cvk_draft draft, const cvk_conv *conv) {
    cvk_primitive contract = {.kind = CVK_CONTRACT, .conv = *conv};
    if (conv->phase_count == 1) cvk_fold(&contract.conv);
    cvk_solve_primitive(draft, &contract);
}
