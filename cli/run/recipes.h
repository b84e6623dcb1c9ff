/* Picks one of a problem's plans at random, so that a kind of kernel with few plans comes up as often as any. */
#ifndef CLI_RUN_RECIPES_H
#define CLI_RUN_RECIPES_H

#include "check/draw.h"
#include "run/trial.h"

/* A kernel's name without its sizes and variants, such as "hopper_tma" or "avx2_direct_rows". */
int kernel_kind_length(const char *kernel);

/* The key gives each kind and each plan a random rank. The lowest kind wins, and within it the lowest plan. */
typedef struct {
    uint64_t key;
    bool takes_best; /* the first by estimate wins instead */
} plan_lottery;

typedef struct {
    char recipe[RECIPE_BYTES];
    uint64_t workspace_bytes;
    uint64_t kind_rank; /* comparable between problems, for one key */
} picked_plan;

/* False if the request has no plan. */
bool pick_plan(cvk_context *context, const cvk_problem *problem, const cvk_plan_options *request,
               const plan_lottery *rules, picked_plan *picked);

#endif
