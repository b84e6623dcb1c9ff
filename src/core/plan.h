/* A plan: a flat list of primitive steps, run in order. */
#ifndef CVK_CORE_PLAN_H
#define CVK_CORE_PLAN_H

#include "core/backend.h"

enum { CVK_RECIPE_BYTES = 128 };

struct cvk_plan {
    cvk_backend *backend;
    int64_t workspace_bytes, packed_bytes;
    bool takes_packed_filter;
    int32_t alignments[CVK_BUFFERS]; /* bytes asked of each buffer; 0 for a bias gradient that is not computed */
    double seconds;                  /* estimated */
    const char *family;
    char recipe[CVK_RECIPE_BYTES];
    int32_t main_step, step_count;
    cvk_step steps[];
};

/* Ends the recipe of a plan whose kernels are compiled for its sizes alone. */
#define CVK_FIXED_SUFFIX "/fixed"

/* A new plan in that form, not prepared yet; NULL if memory runs out. */
cvk_plan *cvk_fixed_copy(const cvk_plan *plan);

/* Readies plans for running, compiling in parallel. A plan is prepared once. */
cvk_status cvk_prepare_plans(int64_t count, cvk_plan *const *plans);

/* The compiling alone. The plans share a back end. */
cvk_status cvk_compile_plans(int64_t count, cvk_plan *const *plans);

#endif
