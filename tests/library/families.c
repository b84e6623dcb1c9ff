/* What each family takes, reports and refuses, on the device that the argument names. */
#include "expect.h"
#include "rig.h"

static cvk_context *context;

static cvk_problem small_layer(int32_t type, int32_t layout) {
    cvk_problem problem = rig_layer(8, 12, type, layout);
    problem.n = 6;
    problem.input[0] = problem.input[1] = 6;
    return problem;
}

static cvk_status plan_status(const cvk_problem *problem, cvk_plan_options options) {
    cvk_plan *plan;
    options.size = sizeof options;
    const cvk_status status = cvk_plan_create(context, problem, &options, &plan);
    cvk_plan_destroy(plan);
    return status;
}

static void test_each_family_is_itself(void) {
    char recipe[RIG_NAME_BYTES];
    cvk_problem problem = small_layer(CVK_F32, CVK_NHWC);
    for (problem.operation = CVK_FORWARD; problem.operation <= CVK_BACKWARD_FILTER; problem.operation++)
        for (int i = 0; cvk_algorithm_name(problem.operation, i); i++) {
            const char *name = cvk_algorithm_name(problem.operation, i);
            const cvk_plan_info info = rig_try(context, &problem, (cvk_plan_options){.algorithm = name}, recipe);
            const uint32_t transform = strstr(name, "fft")        ? CVK_USES_FFT
                                       : strstr(name, "winograd") ? CVK_USES_WINOGRAD
                                                                  : 0;
            EXPECT(strstr(recipe, name) && (info.traits & (CVK_USES_FFT | CVK_USES_WINOGRAD)) == transform, "%s",
                   recipe);
            EXPECT(transform ? info.transform_length[1] >= 4 : !info.transform_length[1], "%s", recipe);
        }
}

/* 6 pixels with a pad of 1 need a circle of 7, and the last axis an even one. */
static void test_a_whole_fft_wraps_onto_its_padding(void) {
    const cvk_problem problem = small_layer(CVK_F32, CVK_NHWC);
    const rig_listing *listing =
        rig_list(context, &problem, &(cvk_plan_options){sizeof(cvk_plan_options), .algorithm = "fft"});
    EXPECT(strstr(listing->plans[0].recipe, "fft/1x8x8/"), "%s", listing->plans[0].recipe);
}

static void test_rounds_meet_a_limit(void) {
    static const char *const hungry[] = {"gemm", "fft", "winograd_nonfused"};
    char recipe[RIG_NAME_BYTES], replayed[RIG_NAME_BYTES];
    cvk_problem problem = small_layer(CVK_F32, CVK_NHWC);
    for (int i = 0; i < 3; i++) {
        cvk_plan_options options = {sizeof options, .algorithm = hungry[i]};
        problem.operation = i % 2 ? CVK_FORWARD : CVK_BACKWARD_DATA;
        const rig_listing *listing = rig_list(context, &problem, &options);
        options.workspace_limit = UINT64_MAX;
        for (int j = 0; j < listing->count; j++)
            if (listing->plans[j].workspace_bytes <= options.workspace_limit)
                options.workspace_limit = listing->plans[j].workspace_bytes - 1;
        EXPECT(rig_try(context, &problem, options, recipe).workspace_bytes <= options.workspace_limit, "%s", recipe);
        EXPECT(!strncmp(recipe, "rounds2/", 8), "%s", recipe);
        rig_try(context, &problem, (cvk_plan_options){.recipe = recipe}, replayed);
        EXPECT(!strcmp(recipe, replayed), "%s replays as %s", recipe, replayed);
        options.workspace_limit = 64;
        EXPECT_ERROR(plan_status(&problem, options), CVK_UNSUPPORTED, "workspace limit is 64 bytes");
    }
}

static void count_transforms(void *count, const cvk_plan_info *info) {
    *(int *)count += !!(info->traits & (CVK_USES_FFT | CVK_USES_WINOGRAD));
}

static int transform_plans(int32_t type, uint32_t flags) {
    const cvk_problem problem = small_layer(type, CVK_NHWC);
    int count = 0;
    REQUIRE_OK(cvk_list_plans(context, &problem, &(cvk_plan_options){sizeof(cvk_plan_options), .flags = flags},
                              count_transforms, &count));
    return count;
}

static void test_the_numerical_contract(void) {
    EXPECT(transform_plans(CVK_F32, 0) && transform_plans(CVK_F64, CVK_MEASURE), "wide floats may use transforms");
    EXPECT(!transform_plans(CVK_F32, CVK_MEASURE | CVK_NO_TRANSFORMS), "unless the caller says no");
    EXPECT(!transform_plans(CVK_BF16, CVK_MEASURE) && !transform_plans(CVK_I8, CVK_MEASURE),
           "the others never do unasked");
}

static void test_refusals(void) {
    const struct {
        int32_t operation, x, w, y;
        int64_t stride;
        const char *algorithm, *text;
    } rows[] = {
        {.x = CVK_I8, .algorithm = "fft", .text = "no integer types"},
        {.stride = 2, .algorithm = "fft_tiling", .text = "fft_tiling needs stride 1"},
        {.stride = 2, .algorithm = "winograd", .text = "3x3 filter, stride 1"},
        {CVK_BACKWARD_DATA, CVK_I8, .text = "forward pass only"},
        {.x = CVK_F64, .y = CVK_F32, .text = "f64/f64/f32"},
        {.x = CVK_F16, .y = CVK_I8, .text = "f16/f16/i8"},
        {.x = CVK_U8, .w = CVK_F32, .text = "u8/f32/u8"},
        {CVK_IM2COL, CVK_F16, .y = CVK_F32, .text = "the image's type"},
    };
    for (size_t i = 0; i < sizeof rows / sizeof *rows; i++) {
        cvk_problem problem = small_layer(rows[i].x, CVK_NHWC);
        problem.operation = rows[i].operation;
        problem.w.type = rows[i].w;
        problem.y.type = rows[i].y;
        problem.stride[0] = problem.stride[1] = rows[i].stride;
        EXPECT_ERROR(plan_status(&problem, (cvk_plan_options){.algorithm = rows[i].algorithm}), CVK_UNSUPPORTED,
                     rows[i].text);
    }
}

static void test_whole_blocks_need_no_workspace(void) {
    char recipe[RIG_NAME_BYTES];
    cvk_problem problem = small_layer(CVK_F32, CVK_NCHW_VECT_C4);
    for (problem.operation = CVK_FORWARD; problem.operation <= CVK_BACKWARD_FILTER; problem.operation++)
        EXPECT(!rig_try(context, &problem, (cvk_plan_options){.flags = CVK_NO_WORKSPACE}, recipe).workspace_bytes, "%s",
               recipe);
}

/* Winograd leaves the other axis to its product, where one tap with a stride is not yet a plain axis. */
static void test_winograd_on_one_axis(void) {
    char recipe[RIG_NAME_BYTES];
    cvk_problem problem = small_layer(CVK_F32, CVK_NHWC);
    problem.filter[0] = 1;
    problem.stride[0] = 2;
    problem.pad_begin[0] = problem.pad_end[0] = 0;
    EXPECT(
        rig_try(context, &problem, (cvk_plan_options){.algorithm = "winograd_nonfused"}, recipe).transform_length[0] ==
            1,
        "%s", recipe);
}

int main(int argc, char **argv) {
    context = rig_open(argc, argv);
    test_each_family_is_itself();
    test_a_whole_fft_wraps_onto_its_padding();
    test_rounds_meet_a_limit();
    test_the_numerical_contract();
    test_refusals();
    test_whole_blocks_need_no_workspace();
    test_winograd_on_one_axis();
    cvk_context_destroy(context);
    return test_result();
}
