/* Backward-filter whose splits add into one f32 gradient with atomics. It needs no room for partial sums, and its last
 * bits vary from run to run. */
#include "core/views.h"
#include "solvers/solvers.h"

void cvk_solve_implicit_gemm_atomic(cvk_draft draft, const cvk_task *task) {
    cvk_primitive product = {.kind = CVK_CORRELATE, .accumulates = true, .conv = task->conv};
    cvk_view *sums = &product.conv.filter;
    const cvk_extents extents = cvk_filter_extents(&task->conv);
    const bool in_place = sums->place.type == CVK_F32;
    if (!in_place) {
        *sums = cvk_dense_filter(cvk_reserve(&draft, CVK_AFTER, CVK_F32, cvk_element_count(&extents)), &extents);
        cvk_move round = cvk_copy_move(sums, &task->conv.filter, &extents, extents.channels);
        round.accumulates = task->accumulates;
        cvk_add_move(&draft, CVK_AFTER, &round);
    }
    if (!in_place || !task->accumulates) {
        cvk_move clear = cvk_copy_move(sums, sums, &extents, extents.channels);
        clear.terms = 0;
        cvk_add_move(&draft, CVK_BEFORE, &clear);
    }
    cvk_fold(&product.conv);
    cvk_solve_primitive(draft, &product, false);
}
