/* Choosing among plans by measuring them. */
#ifndef CVK_CORE_TUNE_H
#define CVK_CORE_TUNE_H

#include "core/plan.h"
#include "core/problem.h"

enum { CVK_MOST_MEASURED = 32 };

/* The cost models rank families less surely than the kernels of one. No plan this far behind the best is measured. */
#define CVK_FAMILY_SLACK 2.2

/* Moves the plans that could turn out the fastest to the front, and counts them. They come best estimate first. */
int64_t cvk_make_shortlist(int64_t count, cvk_plan **plans);

/* Times at most CVK_MOST_MEASURED plans. Leaves the fastest, prepared, in plans[0], and NULL in place of the others. */
cvk_status cvk_keep_fastest(const cvk_checked_problem *problem, int64_t count, cvk_plan **plans);

#endif
