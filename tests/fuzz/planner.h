/* Contexts that only plan. */
#ifndef CVK_TESTS_FUZZ_PLANNER_H
#define CVK_TESTS_FUZZ_PLANNER_H

#include "api/context.h"
#include "cuda/choice/choice.h"

/* A context for a described card, with the environment's settings and the tuning file in `folder`, which may be "".
 * NULL if it refuses the environment. */
cvk_context *planner_open(const cvk_gpu *gpu, const char *folder);

#endif
