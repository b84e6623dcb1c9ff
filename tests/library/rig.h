/* What the tests of plans and runs share. */
#ifndef CVK_TESTS_LIBRARY_RIG_H
#define CVK_TESTS_LIBRARY_RIG_H

#include "convkit.h"

/* The device that the program's argument names, else the CPU. Skips the test if it is missing. */
cvk_context *rig_open(int argc, char **argv);

/* Two images of 9x9 under a padded 3x3 filter. */
cvk_problem rig_layer(int64_t c, int64_t k, int32_t type, int32_t layout);

enum { RIG_MOST_RECIPES = 2048, RIG_NAME_BYTES = 128 };

typedef struct {
    int count;
    struct {
        char recipe[RIG_NAME_BYTES], kernel[RIG_NAME_BYTES];
        uint64_t workspace_bytes;
        double seconds;
    } plans[RIG_MOST_RECIPES];
} rig_listing;

/* The list is overwritten by the next call. */
const rig_listing *rig_list(cvk_context *context, const cvk_problem *problem, const cvk_plan_options *options);

/* Makes the plan, checks its output, and leaves its recipe in `recipe`. */
cvk_plan_info rig_try(cvk_context *context, const cvk_problem *problem, cvk_plan_options options,
                      char recipe[RIG_NAME_BYTES]);

#endif
