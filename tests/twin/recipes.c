#include "recipes.h"

#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "nans.h"

enum { MOST_MATCHES = 1024, RECIPE_BYTES = 192 };

typedef struct {
    const char *pattern;
    int count;
    char recipes[MOST_MATCHES][RECIPE_BYTES];
} matches;

bool is_twin(cvk_context *context) {
    cvk_context_info info = {.size = sizeof info};
    return cvk_context_describe(context, &info) == CVK_OK && strstr(info.model, "twin");
}

cvk_context *open_twin(void) {
    cvk_context *context;
    const cvk_context_options options = {.size = sizeof options, .device = "cuda"};
    const bool opened = cvk_context_create(&options, &context) == CVK_OK;
    if (opened && is_twin(context)) return context;
    fprintf(stderr, "this needs the host twin, so run it through ctest: %s\n",
            opened ? "it found a real card" : cvk_last_error());
    exit(EXIT_FAILURE);
}

static void keep_match(void *user, const cvk_plan_info *info) {
    matches *found = user;
    if (found->count < MOST_MATCHES && !fnmatch(found->pattern, info->recipe, FNM_EXTMATCH))
        snprintf(found->recipes[found->count++], RECIPE_BYTES, "%s", info->recipe);
}

static check_result failure(const char *note) {
    check_result result = {.status = CHECK_FAILED};
    snprintf(result.note, sizeof result.note, "%s", note);
    return result;
}

static check_result check_recipe(cvk_context *context, const cvk_problem *problem, checker *check, const char *recipe) {
    cvk_plan *plan;
    const cvk_plan_options options = {.size = sizeof options, .recipe = recipe};
    printf("  %s\n", recipe);
    if (cvk_plan_create(context, problem, &options, &plan) != CVK_OK) return failure(cvk_last_error());
    const check_subject subject = check_plan_subject(plan);
    check_result result = check_run(check, &subject);
    if (result.status == CHECK_OK && spreads_nans(context, problem, plan))
        result = failure("a NaN or infinity in the image changes other outputs than on the CPU");

    cvk_plan_destroy(plan);
    return result;
}

check_result check_recipes(cvk_context *context, const cvk_problem *problem, const char *pattern, int most) {
    matches found = {.pattern = pattern};
    if (cvk_list_plans(context, problem,
                       &(cvk_plan_options){sizeof(cvk_plan_options), .flags = CVK_ALLOW_ATOMICS | CVK_MEASURE},
                       keep_match, &found) != CVK_OK)
        return failure(cvk_last_error());
    if (!found.count) return failure(NO_RECIPE);
    check_result result = {.status = CHECK_OK};
    checker *check = check_create(context, problem, 1, &result);
    const int count = found.count < most ? found.count : most;
    for (int i = 0; check && i < count && result.status == CHECK_OK; i++)
        result = check_recipe(context, problem, check, found.recipes[i ? i * (found.count - 1) / (count - 1) : 0]);
    check_destroy(check);
    return result;
}
