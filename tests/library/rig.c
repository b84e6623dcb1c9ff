#include "rig.h"

#include "check/check.h"
#include "expect.h"

cvk_context *rig_open(int argc, char **argv) {
    cvk_context *context;
    const cvk_context_options options = {.size = sizeof options, .device = argc > 1 ? argv[1] : "cpu"};
    const cvk_status status = cvk_context_create(&options, &context);
    if (status == CVK_OK) return context;
    printf("%s: %s\n", status == CVK_NO_DEVICE ? "Skipped" : "Failed", cvk_last_error());
    exit(status == CVK_NO_DEVICE ? TEST_SKIPPED : EXIT_FAILURE);
}

cvk_problem rig_layer(int64_t c, int64_t k, int32_t type, int32_t layout) {
    return (cvk_problem){
        .size = sizeof(cvk_problem),
        .rank = 2,
        .n = 2,
        .c = c,
        .k = k,
        .input = {9, 9},
        .filter = {3, 3},
        .pad_begin = {1, 1},
        .pad_end = {1, 1},
        .x = {.type = type, .layout = layout},
    };
}

static void remember(void *user, const cvk_plan_info *info) {
    rig_listing *listing = user;
    if (listing->count == RIG_MOST_RECIPES) return;
    snprintf(listing->plans[listing->count].recipe, RIG_NAME_BYTES, "%s", info->recipe);
    snprintf(listing->plans[listing->count].kernel, RIG_NAME_BYTES, "%s", info->kernel);
    listing->plans[listing->count].workspace_bytes = info->workspace_bytes;
    listing->plans[listing->count++].seconds = info->estimated_seconds;
}

const rig_listing *rig_list(cvk_context *context, const cvk_problem *problem, const cvk_plan_options *options) {
    static rig_listing listing;
    listing.count = 0;
    REQUIRE_OK(cvk_list_plans(context, problem, options, remember, &listing));
    return &listing;
}

cvk_plan_info rig_try(cvk_context *context, const cvk_problem *problem, cvk_plan_options options,
                      char recipe[RIG_NAME_BYTES]) {
    cvk_plan *plan;
    cvk_plan_info info = {.size = sizeof info};
    options.size = sizeof options;
    REQUIRE_OK(cvk_plan_create(context, problem, &options, &plan));
    REQUIRE_OK(cvk_plan_describe(plan, &info));
    snprintf(recipe, RIG_NAME_BYTES, "%s", info.recipe);

    check_result result;
    checker *check = check_create(context, problem, 1, &result);
    const check_subject subject = check_plan_subject(plan);
    if (check) result = check_run(check, &subject);
    EXPECT(result.status == CHECK_OK, "%s: %s", recipe, result.note);
    check_destroy(check);
    cvk_plan_destroy(plan);
    return info;
}
