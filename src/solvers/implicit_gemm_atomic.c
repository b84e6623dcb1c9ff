/* Backward-filter whose splits add into one gradient with atomics. It needs no room for partial sums, and its last bits
 * vary from run to run. */
#include "core/types.h"
#include "solvers/solvers.h"

static void solve(cvk_draft draft, cvk_task task, bool tabulated) {
    const int32_t type = task.conv.filter.place.type;
    if (type != cvk_sum_type(type)) cvk_stage(&draft, &task, CVK_FILTER, cvk_sum_type(type), task.conv.c);
    if (!task.accumulates) {
        const cvk_extents extents = cvk_filter_extents(&task.conv);
        cvk_move clear = cvk_copy_move(&task.conv.filter, &task.conv.filter, &extents, extents.channels);
        clear.terms = 0;
        cvk_add_move(&draft, CVK_BEFORE, &clear);
    }
    cvk_primitive product = {.kind = CVK_CORRELATE, .accumulates = true, .tabulated = tabulated, .conv = task.conv};
    cvk_fold(&product.conv);
    cvk_solve_primitive(draft, &product, false);
}

void cvk_solve_implicit_gemm_atomic(cvk_draft draft, const cvk_task *task) { solve(draft, *task, false); }
void cvk_solve_precomp_gemm_atomic(cvk_draft draft, const cvk_task *task) { solve(draft, *task, true); }
