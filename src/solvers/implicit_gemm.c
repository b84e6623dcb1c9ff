/* Implicit GEMM: a matrix product whose operand of (pixels x taps and channels) is gathered as it goes. `contract` sums
 * over the taps and channels, and `correlate` over the pixels. */
#include "solvers/solvers.h"

void cvk_solve_implicit_gemm(cvk_draft draft, const cvk_task *task) {
    cvk_primitive product = {.kind = task->correlates ? CVK_CORRELATE : CVK_CONTRACT, .conv = task->conv};
    cvk_fold(&product.conv);
    cvk_solve_primitive(draft, &product, task->accumulates);
}
