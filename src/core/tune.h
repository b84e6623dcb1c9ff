/* Choosing among plans by measuring them. */
#ifndef CVK_CORE_TUNE_H
#define CVK_CORE_TUNE_H

#include "core/plan.h"
#include "core/problem.h"

enum { CVK_MOST_MEASURED = 32 };

/* How many of the plans, which come best estimate first, could turn out the fastest. */
int64_t cvk_shortlist_length(int64_t count, cvk_plan *const *plans);

/* Times at most CVK_MOST_MEASURED plans. Leaves the fastest, prepared, in plans[0], and NULL in place of the others. */
cvk_status cvk_keep_fastest(const cvk_checked_problem *problem, int64_t count, cvk_plan **plans);

#endif
