/* Picks one of a problem's plans at random, so that a kind of kernel with few plans comes up as often as any. */
#ifndef CLI_RUN_RECIPES_H
#define CLI_RUN_RECIPES_H

#include "check/draw.h"
#include "run/trial.h"

/* A kernel's name without its sizes and variants, such as "hopper_tma" or "avx2_direct_rows". */
int kernel_kind_length(const char *kernel);

typedef struct {
    char recipe[RECIPE_BYTES];
    uint64_t workspace_bytes;
} picked_plan;

/* False if the request has no plan. With `takes_best` it is the first by estimate. */
bool pick_plan(cvk_context *context, const cvk_problem *problem, const cvk_plan_options *request, bool takes_best,
               check_dice *dice, picked_plan *picked);

#endif
