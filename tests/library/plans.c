/* Plan options, on the device that the argument names. */
#include <fnmatch.h>

#include "expect.h"
#include "rig.h"

static cvk_context *context;

static void test_listing(const cvk_problem *problem) {
    char recipe[RIG_NAME_BYTES];
    const rig_listing *listing = rig_list(context, problem, NULL);
    rig_try(context, problem, (cvk_plan_options){0}, recipe);
    EXPECT(listing->count > 3 && !strcmp(recipe, listing->plans[0].recipe), "the default plan is listed first");
    for (int i = 1; i < listing->count; i++) {
        EXPECT(listing->plans[i - 1].seconds <= listing->plans[i].seconds, "the list is sorted at %d", i);
        for (int j = 0; j < i; j++)
            EXPECT(strcmp(listing->plans[i].recipe, listing->plans[j].recipe) != 0, "%s twice",
                   listing->plans[i].recipe);
    }
    const char *last = listing->plans[listing->count - 1].recipe;
    rig_try(context, problem, (cvk_plan_options){.recipe = last}, recipe);
    EXPECT(!strcmp(recipe, last), "%s replays as %s", last, recipe);
}

static void test_filters(const cvk_problem *problem) {
    const rig_listing *listing =
        rig_list(context, problem, &(cvk_plan_options){sizeof(cvk_plan_options), .kernel = "*[36]X*"});
    for (int i = 0; i < listing->count; i++)
        EXPECT(!fnmatch("*[36]x*", listing->plans[i].kernel, 0), "%s", listing->plans[i].kernel);
}

static void test_workspace_limits(const cvk_problem *problem) {
    char recipe[RIG_NAME_BYTES], hungry[RIG_NAME_BYTES];
    EXPECT(rig_try(context, problem, (cvk_plan_options){.flags = CVK_NO_WORKSPACE}, recipe).workspace_bytes == 0, "%s",
           recipe);

    const rig_listing *listing = rig_list(context, problem, NULL);
    int most = 0;
    for (int i = 0; i < listing->count; i++)
        if (listing->plans[i].workspace_bytes > listing->plans[most].workspace_bytes) most = i;
    snprintf(hungry, sizeof hungry, "%s", listing->plans[most].recipe);
    cvk_plan_options options = {sizeof options, .recipe = hungry,
                                .workspace_limit = listing->plans[most].workspace_bytes};
    rig_try(context, problem, options, recipe);
    options.workspace_limit--;
    EXPECT_ERROR(cvk_plan_create(context, problem, &options, &(cvk_plan *){NULL}), CVK_UNSUPPORTED, "workspace limit");
}

static uint64_t most_workspace(const cvk_problem *problem, const cvk_plan_options *options) {
    const rig_listing *listing = rig_list(context, problem, options);
    uint64_t most = 0;
    for (int i = 0; i < listing->count; i++)
        if (listing->plans[i].workspace_bytes > most) most = listing->plans[i].workspace_bytes;
    return most;
}

/* Copies of both images and partial sums take more room than the tensors. */
static void test_default_workspace(void) {
    cvk_context_info info = {.size = sizeof info};
    REQUIRE_OK(cvk_context_describe(context, &info));
    if (!info.is_gpu) return;
    enum { N = 16, C = 64, SIDE = 55, BYTES = 2 * (2 * N * C * SIDE * SIDE + C * C) };
    const cvk_problem problem = {sizeof problem,
                                 CVK_BACKWARD_FILTER,
                                 .rank = 2,
                                 .n = N,
                                 .c = C,
                                 .k = C,
                                 .input = {SIDE, SIDE},
                                 .filter = {1, 1},
                                 .x = {CVK_F16, .layout = CVK_NCHW}};
    const cvk_plan_options unlimited = {sizeof unlimited, .workspace_limit = UINT64_MAX};
    EXPECT(most_workspace(&problem, &unlimited) > BYTES, "the limit binds");
    EXPECT(most_workspace(&problem, NULL) <= BYTES, "default plans keep it");
}

/* The tensors take four fifths of the memory, and a copy of either image would not fit beside them. */
static void test_workspace_fits_memory(void) {
    cvk_context_info info = {.size = sizeof info};
    REQUIRE_OK(cvk_context_describe(context, &info));
    enum { C = 64, SIDE = 255, SAMPLE_BYTES = 2 * 2 * C * SIDE * SIDE };
    cvk_problem problem = rig_layer(C, C, CVK_F16, CVK_NCHW);
    problem.n = (int64_t)info.memory_bytes / 5 * 4 / SAMPLE_BYTES;
    problem.input[0] = problem.input[1] = SIDE;
    const uint64_t spare = info.memory_bytes - (uint64_t)problem.n * SAMPLE_BYTES;
    const cvk_plan_options unlimited = {sizeof unlimited, .workspace_limit = UINT64_MAX};
    const cvk_plan_options named = {sizeof named, .algorithm = "implicit_gemm"};
    EXPECT(most_workspace(&problem, &unlimited) > spare, "the limit binds");
    EXPECT(most_workspace(&problem, NULL) <= spare, "default plans keep it");
    EXPECT(most_workspace(&problem, &named) <= spare, "a family's plans keep it");
}

static void test_groups_in_rounds(void) {
    char recipe[RIG_NAME_BYTES], replayed[RIG_NAME_BYTES];
    cvk_problem problem = rig_layer(32, 32, CVK_F16, CVK_NCHW);
    problem.operation = CVK_BACKWARD_FILTER;
    problem.groups = 4;
    const cvk_plan_options hungry = {sizeof hungry, .algorithm = "implicit_gemm"};
    cvk_plan_options limited = hungry;
    limited.workspace_limit = most_workspace(&problem, &hungry) - 1;
    const rig_listing *listing = rig_list(context, &problem, &limited);
    int found = 0;
    while (found < listing->count && fnmatch("rounds2/copy_x*", listing->plans[found].recipe, 0)) found++;
    if (!EXPECT(found < listing->count, "a plan takes half of the groups at a time")) return;
    snprintf(recipe, sizeof recipe, "%s", listing->plans[found].recipe);
    rig_try(context, &problem, (cvk_plan_options){.recipe = recipe}, replayed);
}

/* Exchanging the two images, as the GPU's stem kernel does for few output channels, must not hide that they differ. */
static void test_stems_take_one_type(void) {
    cvk_problem problem = rig_layer(16, 3, CVK_F32, CVK_NHWC);
    problem.operation = CVK_BACKWARD_FILTER;
    problem.y.type = CVK_F16;
    const rig_listing *listing = rig_list(context, &problem, NULL);
    for (int i = 0; i < listing->count; i++)
        EXPECT(fnmatch("stem*", listing->plans[i].kernel, 0), "%s", listing->plans[i].recipe);
}

static void test_measuring(const cvk_problem *problem) {
    char measured[RIG_NAME_BYTES], replayed[RIG_NAME_BYTES];
    const cvk_plan_options options = {.flags = CVK_MEASURE | CVK_PACKED_FILTER};
    EXPECT(rig_try(context, problem, options, measured).packed_filter_bytes > 0, "a packed filter has a size");
    rig_try(context, problem, (cvk_plan_options){.flags = CVK_PACKED_FILTER, .recipe = measured}, replayed);
    EXPECT(!strcmp(measured, replayed), "%s replays as %s", measured, replayed);
}

static void test_refusals(const cvk_problem *problem) {
    const struct {
        cvk_plan_options options;
        cvk_status status;
        const char *text;
    } refusals[] = {
        {{.flags = 1U << 30}, CVK_INVALID, "options.flags"},
        {{.algorithm = "magic"}, CVK_INVALID, "'magic'"},
        {{.kernel = "nothing*"}, CVK_UNSUPPORTED, "'nothing*'"},
        {{.recipe = "direct/"}, CVK_UNSUPPORTED, "'direct/'"},
    };
    for (size_t i = 0; i < sizeof refusals / sizeof *refusals; i++) {
        cvk_plan_options options = refusals[i].options;
        cvk_plan *plan;
        options.size = sizeof options;
        EXPECT_ERROR(cvk_plan_create(context, problem, &options, &plan), refusals[i].status, refusals[i].text);
        EXPECT(!plan, "a refusal leaves no plan");
    }
    const cvk_problem invalid = {.size = sizeof invalid};
    EXPECT(cvk_precompile(context, 2, (const cvk_problem *[]){&invalid, problem}, NULL) == CVK_OK, "%s",
           cvk_last_error());
}

static void count_varying(void *count, const cvk_plan_info *info) {
    const bool varies = !(info->traits & CVK_DETERMINISTIC);
    EXPECT(varies == !!strstr(info->algorithm, "atomic"), "%s", info->recipe);
    *(int *)count += varies;
}

static void test_atomics_only_on_request(cvk_problem problem) {

    cvk_plan_options options = {.size = sizeof options};
    int varying = 0;
    problem.operation = CVK_BACKWARD_FILTER;

    REQUIRE_OK(cvk_list_plans(context, &problem, &options, count_varying, &varying));
    EXPECT(!varying, "%d plans", varying);
    options.flags = CVK_ALLOW_ATOMICS;
    REQUIRE_OK(cvk_list_plans(context, &problem, &options, count_varying, &varying));
    EXPECT(varying, "%d plans", varying);
    options.flags = CVK_PACKED_FILTER;
    EXPECT_ERROR(cvk_list_plans(context, &problem, &options, count_varying, &varying), CVK_INVALID, "reads no filter");
}

static void test_backward_passes(cvk_problem problem) {
    char recipe[RIG_NAME_BYTES];
    for (problem.operation = CVK_BACKWARD_DATA; problem.operation <= CVK_BACKWARD_FILTER; problem.operation++) {
        problem.features = problem.operation == CVK_BACKWARD_FILTER ? CVK_BIAS_GRADIENT | CVK_ACCUMULATE : 0;
        EXPECT(rig_try(context, &problem, (cvk_plan_options){.flags = CVK_NO_WORKSPACE}, recipe).workspace_bytes == 0,
               "%s", recipe);
        rig_try(context, &problem, (cvk_plan_options){.flags = CVK_MEASURE}, recipe);
    }
}

/* Planning touches no tensor, so sizes past 32 bits can be tried without the memory. */
static void test_huge_problems_plan(void) {
    cvk_problem problem = rig_layer(1, 1, CVK_F16, CVK_NHWC);
    problem.input[0] = problem.input[1] = 1 << 20;
    EXPECT(rig_list(context, &problem, NULL)->count > 0, "2^41 pixels");
    problem = rig_layer(1 << 20, 1 << 20, CVK_BF16, CVK_NCHW);
    EXPECT(rig_list(context, &problem, NULL)->count > 0, "a filter of 2^43 elements");
}

int main(int argc, char **argv) {
    context = rig_open(argc, argv);
    const cvk_problem problem = rig_layer(12, 16, CVK_F16, CVK_NCHW), plain = rig_layer(16, 16, CVK_F32, CVK_NHWC);
    test_listing(&problem);
    test_filters(&problem);
    test_workspace_limits(&problem);
    test_default_workspace();
    test_workspace_fits_memory();
    test_groups_in_rounds();
    test_stems_take_one_type();
    test_measuring(&plain);
    test_refusals(&problem);
    test_atomics_only_on_request(plain);
    test_backward_passes(plain);
    test_huge_problems_plan();
    cvk_context_destroy(context);
    return test_result();
}
