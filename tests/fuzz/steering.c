/* The input as the tuning file, and its first line as CONVKIT_ALGO and as each text in cvk_plan_options. The file may
 * change the plan but never cost it, and every plan can be repeated from its recipe. */
#include "cuda/described.h"
#include "harness.h"
#include "planner.h"

/* False if there is no plan. */
static bool plan_and_repeat(cvk_context *context, cvk_plan_options options) {
    const described_layer layer = {.n = 1, .c = 3, .k = 2, .side = 4, .taps = 3, .stride = 1, .groups = 1};
    const cvk_problem problem = described_problem(layer, CVK_F64, CVK_NHWC);
    cvk_plan *plan, *again;
    cvk_plan_info info = {.size = sizeof info};
    options.size = sizeof options;
    const cvk_status status = cvk_plan_create(context, &problem, &options, &plan);
    INSIST(status == CVK_OK || status == CVK_INVALID || status == CVK_UNSUPPORTED, "%s", cvk_last_error());
    if (status != CVK_OK) return false;
    REQUIRE_OK(cvk_plan_describe(plan, &info));
    INSIST(info.measured_seconds >= 0, "%s took %g s", info.recipe, info.measured_seconds);
    options = (cvk_plan_options){sizeof options, .algorithm = info.algorithm, .recipe = info.recipe};
    INSIST(cvk_plan_create(context, &problem, &options, &again) == CVK_OK, "%s", cvk_last_error());
    cvk_plan_destroy(again);
    cvk_plan_destroy(plan);
    return true;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t bytes) {
    free(fuzz_file("tuning.txt", data, bytes));
    unsetenv("CONVKIT_FIND_MODE");
    unsetenv("CONVKIT_ALGO");
    cvk_context *context = planner_open(&described_h100, fuzz_folder());
    INSIST(plan_and_repeat(context, (cvk_plan_options){0}), "%s", cvk_last_error());

    char *line = fuzz_text(data, bytes);
    line[strcspn(line, "\n")] = '\0';
    const bool measures = strcasestr(line, "tuned"); /* which a described card cannot do */
    plan_and_repeat(context, (cvk_plan_options){.recipe = line});
    plan_and_repeat(context, (cvk_plan_options){.kernel = line});
    if (!measures) plan_and_repeat(context, (cvk_plan_options){.algorithm = line});
    cvk_context_destroy(context);

    setenv("CONVKIT_ALGO", line, true);
    context = planner_open(&described_h100, "");
    if (context && !measures) plan_and_repeat(context, (cvk_plan_options){0});
    cvk_context_destroy(context);
    free(line);
    return 0;
}
