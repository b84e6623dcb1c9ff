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

typedef struct {
    const plan_lottery *rules;
    uint64_t count, plan_rank;
    picked_plan *picked;
} listing;

static void enter_plan(void *user, const cvk_plan_info *info) {
    listing *seen = user;
    picked_plan *picked = seen->picked;
    uint64_t kind_rank = seen->rules->key;
    for (int i = 0, length = kernel_kind_length(info->kernel); i < length; i++)
        kind_rank = check_hash(kind_rank, (unsigned char)info->kernel[i]);
    const uint64_t plan_rank = check_hash(~seen->rules->key, seen->count);
    const bool wins = kind_rank != picked->kind_rank ? kind_rank < picked->kind_rank : plan_rank < seen->plan_rank;
    if (seen->count++ && (seen->rules->takes_best || !wins)) return;
    seen->plan_rank = plan_rank;
    picked->kind_rank = kind_rank;
    picked->workspace_bytes = info->workspace_bytes;
    snprintf(picked->recipe, sizeof picked->recipe, "%s", info->recipe);
}

bool pick_plan(cvk_context *context, const cvk_problem *problem, const cvk_plan_options *request,
               const plan_lottery *rules, picked_plan *picked) {
    *picked = (picked_plan){0};
    listing seen = {.rules = rules, .picked = picked};
    return cvk_list_plans(context, problem, request, enter_plan, &seen) == CVK_OK && seen.count;
}
