/* Choosing among plans by measuring them. */
#ifndef CVK_CORE_TUNE_H
#define CVK_CORE_TUNE_H

#include "core/plan.h"
#include "core/problem.h"

enum { CVK_MOST_MEASURED = 32, CVK_FINALISTS = 4 };

/* The cost models rank families less surely than the kernels of one. No plan this far behind the best is measured. */
#define CVK_FAMILY_SLACK 2.2

/* Moves the plans that could turn out the fastest to the front, and counts them. They come best estimate first. */
int64_t cvk_make_shortlist(int64_t count, cvk_plan **plans);

/* The plans for one problem. */
typedef struct {
    const cvk_checked_problem *problem;
    int32_t count; /* at most CVK_MOST_MEASURED, to begin with */
    cvk_plan *field[CVK_MOST_MEASURED];

    cvk_status status;
    cvk_plan *winner; /* prepared, and the caller's to destroy; NULL after a failure */
} cvk_contest;

/* Finds the fastest plan of each contest, and destroys the others. They share a back end, which compiles for all of
 * them together. */
void cvk_hold_contests(int64_t count, cvk_contest *contests);

#endif
