/* The table of algorithm families. */
#include <string.h>

#include "core/arithmetic.h"
#include "solvers/solvers.h"

static const struct {
    const char *name;
    cvk_solver *solve;
    bool wants_adapters;
} families[] = {
    {"implicit_gemm", cvk_solve_implicit_gemm, true},
    {"direct", cvk_solve_direct, false},
};

const char *cvk_algorithm_name(int32_t operation, int32_t index) {
    return operation == CVK_FORWARD && index >= 0 && index < CVK_COUNT(families) ? families[index].name : NULL;
}

void cvk_solve(cvk_draft draft, const cvk_conv *conv) {
    const char *wanted = draft.search->options.algorithm;
    for (int i = 0; i < CVK_COUNT(families); i++) {
        if (wanted && strcmp(wanted, families[i].name) != 0) continue;
        draft.family = families[i].name;
        if (families[i].wants_adapters && conv->phase_count == 1)
            cvk_adapt(draft, conv, families[i].solve);
        else
            families[i].solve(draft, conv);
    }
}
