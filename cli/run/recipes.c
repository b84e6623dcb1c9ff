#include "run/recipes.h"

#include <string.h>

int kernel_kind_length(const char *kernel) {
    size_t length = strcspn(kernel, "_");
    while (kernel[length]) {
        const size_t word = strcspn(kernel + length + 1, "_");
        if (strcspn(kernel + length + 1, "0123456789") < word) break;
        length += 1 + word;
    }
    return (int)length;
}

/* Each kind and each plan gets a random rank, and the lowest wins. */
typedef struct {
    uint64_t key;
    bool takes_best, favours_best_kind;
    uint64_t count, best_kind, kind_rank, plan_rank;
    picked_plan *picked;
} lottery;

static void enter_plan(void *user, const cvk_plan_info *info) {
    lottery *pool = user;
    uint64_t kind = pool->key;
    for (int i = 0, length = kernel_kind_length(info->kernel); i < length; i++)
        kind = check_hash(kind, (unsigned char)info->kernel[i]);
    const bool is_first = !pool->count++;
    if (is_first) pool->best_kind = kind;
    const uint64_t kind_rank = pool->favours_best_kind && kind == pool->best_kind ? 0 : kind;
    const uint64_t plan_rank = check_hash(pool->key, pool->count);
    const bool wins = kind_rank != pool->kind_rank ? kind_rank < pool->kind_rank : plan_rank < pool->plan_rank;
    if (!is_first && (pool->takes_best || !wins)) return;
    pool->kind_rank = kind_rank;
    pool->plan_rank = plan_rank;
    pool->picked->workspace_bytes = info->workspace_bytes;
    snprintf(pool->picked->recipe, sizeof pool->picked->recipe, "%s", info->recipe);
}

bool pick_plan(cvk_context *context, const cvk_problem *problem, const cvk_plan_options *request, bool takes_best,
               check_dice *dice, picked_plan *picked) {
    lottery pool = {.key = check_hash(dice->key, dice->used++), .takes_best = takes_best, .picked = picked};
    /* The general kernels take every problem, and would crowd out those that are made for this one. */
    pool.favours_best_kind = check_one_in(dice, 3);
    return cvk_list_plans(context, problem, request, enter_plan, &pool) == CVK_OK && pool.count;
}
