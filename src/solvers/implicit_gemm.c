/* Implicit GEMM: a matrix product whose operand of (pixels x taps and channels) is gathered as it goes. `contract` sums
 * over the taps and channels, and `correlate` over the pixels. The precomputed-index form reads the offsets along that
 * sum from a table. */
#include "solvers/solvers.h"

static void solve(cvk_draft draft, const cvk_task *task, bool tabulated) {
    cvk_primitive product = {
        .kind = task->correlates ? CVK_CORRELATE : CVK_CONTRACT, .tabulated = tabulated, .conv = task->conv};
    cvk_fold(&product.conv);
    cvk_solve_primitive(draft, &product, task->accumulates);
}

void cvk_solve_implicit_gemm(cvk_draft draft, const cvk_task *task) { solve(draft, task, false); }
void cvk_solve_precomp_gemm(cvk_draft draft, const cvk_task *task) { solve(draft, task, true); }
