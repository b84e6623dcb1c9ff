/* The table of algorithm families. */
#include <string.h>

#include "core/arithmetic.h"
#include "solvers/solvers.h"

static const struct {
    const char *name;
    cvk_solver *solve;
    bool wants_adapters;
    bool uses_atomics; /* only backward-filter has such families, and they stand last */
} families[] = {
    {"implicit_gemm", cvk_solve_implicit_gemm, true, false},
    {"direct", cvk_solve_direct, false, false},
    {"implicit_gemm_atomic", cvk_solve_implicit_gemm_atomic, true, true},
};

const char *cvk_algorithm_name(int32_t operation, int32_t index) {
    if (operation < CVK_FORWARD || operation > CVK_BACKWARD_FILTER || index < 0 || index >= CVK_COUNT(families))
        return NULL;
    return !families[index].uses_atomics || operation == CVK_BACKWARD_FILTER ? families[index].name : NULL;
}

void cvk_solve(cvk_draft draft, const cvk_task *task) {
    const cvk_plan_options *options = &draft.search->options;
    const bool asked_for_atomics = options->flags & CVK_ALLOW_ATOMICS || options->algorithm || options->recipe;
    for (int i = 0; i < CVK_COUNT(families); i++) {
        if (options->algorithm && strcmp(options->algorithm, families[i].name) != 0) continue;
        if (families[i].uses_atomics && !(task->correlates && asked_for_atomics)) continue;
        draft.family = families[i].name;
        if (families[i].wants_adapters)
            cvk_adapt(draft, task, families[i].solve);
        else
            families[i].solve(draft, task);
    }
}
