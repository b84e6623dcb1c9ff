/* A program written for release 0.1, which calls every function of its header. It must work unchanged. */
#include "convkit_0_1.h"

#include "expect.h"

enum { SIDE = 4, PIXELS = SIDE * SIDE, TAPS = 9 };

static const cvk_problem problem = {sizeof problem,
                                    .rank = 2,
                                    .n = 1,
                                    .c = 1,
                                    .k = 1,
                                    .input = {SIDE, SIDE},
                                    .filter = {3, 3},
                                    .pad_begin = {1, 1},
                                    .pad_end = {1, 1},
                                    .features = CVK_BIAS | CVK_SCALE,
                                    .activation = CVK_CLAMP,
                                    .clamp = {0, 150}};

static cvk_context *context;
static cvk_plan *plan;
static cvk_args args = {sizeof args, .scale = 2};

static void describe_the_problem(void) {
    int64_t output[3];
    uint64_t bytes[3];
    EXPECT(cvk_version() >= CVK_VERSION, "%u", cvk_version());
    EXPECT(cvk_output_shape(&problem, output) == CVK_OK && output[0] == SIDE && output[1] == SIDE, "the shape");
    EXPECT(cvk_tensor_bytes(&problem, bytes) == CVK_OK && bytes[0] == 64 && bytes[1] == 36 && bytes[2] == 64,
           "the bytes");
    EXPECT(cvk_algorithm_name(CVK_FORWARD, 0) && !cvk_algorithm_name(CVK_FORWARD, 1000), "the families");
    EXPECT_ERROR(cvk_output_shape(&(cvk_problem){sizeof(cvk_problem), .rank = 9}, output), CVK_INVALID, "rank");
}

static void open_the_device(void) {
    const cvk_context_options options = {sizeof options, .threads = 1, .device = "cpu:portable", .cache_dir = ""};
    struct {
        cvk_context_info info;
        char beyond[256];
    } out = {.info.size = sizeof out.info, .beyond = "untouched"};
    REQUIRE_OK(cvk_context_create(&options, &context));
    REQUIRE_OK(cvk_context_describe(context, &out.info));
    EXPECT(!strcmp(out.info.device, options.device) && out.info.threads == 1 && !out.info.is_gpu &&
               !*out.info.tuning_file,
           "%s", out.info.device);
    EXPECT(!strcmp(out.beyond, "untouched"), "the library writes only the caller's struct");
}

static void count_direct_plans(void *count, const cvk_plan_info *info) {
    *(int *)count += !strcmp(info->algorithm, "direct");
}

static void *upload(const void *from, uint64_t bytes) {
    void *memory;
    REQUIRE_OK(cvk_alloc(context, bytes, &memory));
    REQUIRE_OK(from ? cvk_copy(context, memory, from, bytes, NULL) : cvk_fill(context, memory, 0xFF, bytes, NULL));
    return memory;
}

static cvk_plan_info make_the_plan(void) {
    const cvk_plan_options options = {sizeof options, .flags = CVK_PACKED_FILTER, .algorithm = "direct"};
    const cvk_problem *const problems[] = {&problem};
    const cvk_plan_options *const each[] = {&options};
    cvk_plan_info info = {.size = sizeof info};
    int count = 0;
    EXPECT(cvk_list_plans(context, &problem, NULL, count_direct_plans, &count) == CVK_OK && count, "the list");
    REQUIRE_OK(cvk_precompile(context, 1, problems, each));
    REQUIRE_OK(cvk_tune(context, 1, problems, each));
    REQUIRE_OK(cvk_plan_create(context, &problem, &options, &plan));
    REQUIRE_OK(cvk_plan_describe(plan, &info));
    EXPECT(!strcmp(info.algorithm, "direct") && info.origin == CVK_STORED && info.traits & CVK_DETERMINISTIC, "%s",
           info.recipe);
    return info;
}

static cvk_status launch(void *user, int32_t buffer_set, void *stream) {
    (void)user, (void)buffer_set, (void)stream;
    return cvk_run(plan, &args);
}

static void measure(void) {
    cvk_timing job = {sizeof job, .launch = launch};
    cvk_roofline roofline = {.size = sizeof roofline};
    EXPECT(cvk_time(context, 1, (cvk_timing *[]){&job}, 1) == CVK_OK && job.seconds > 0, "the time");
    EXPECT(cvk_problem_roofline(context, &problem, &roofline) == CVK_OK && roofline.flops == 2 * PIXELS * TAPS &&
               roofline.floor_seconds > 0,
           "%g", roofline.flops);
}

static void run(cvk_plan_info info) {
    /* Twice the sum of each window, less 30, from 0 to 150. */
    static const float expected[PIXELS] = {0, 18, 30, 14, 36, 78, 96, 60, 84, 150, 150, 108, 62, 114, 126, 78};
    const float w[TAPS] = {1, 1, 1, 1, 1, 1, 1, 1, 1}, bias = -30;
    float x[PIXELS], y[PIXELS];
    for (int i = 0; i < PIXELS; i++) x[i] = (float)i + 1;
    void *filter = upload(w, sizeof w), *packed = upload(NULL, info.packed_filter_bytes);
    REQUIRE_OK(cvk_pack_filter(plan, filter, packed, NULL));
    args.a = upload(x, sizeof x);
    args.b = packed;
    args.bias = upload(&bias, sizeof bias);
    args.out = upload(NULL, sizeof y);
    args.workspace = upload(NULL, args.workspace_bytes = info.workspace_bytes);
    REQUIRE_OK(cvk_run(plan, &args));
    REQUIRE_OK(cvk_copy(context, y, args.out, sizeof y, NULL));
    REQUIRE_OK(cvk_wait(context, NULL));
    for (int i = 0; i < PIXELS; i++) EXPECT(y[i] == expected[i], "output %d is %g", i, y[i]);
    measure();
    void *buffers[] = {filter, packed, (void *)args.a, (void *)args.bias, args.out, args.workspace};
    for (size_t i = 0; i < sizeof buffers / sizeof *buffers; i++) cvk_free(context, buffers[i]);
}

int main(void) {
    describe_the_problem();
    open_the_device();
    run(make_the_plan());
    cvk_plan_destroy(plan);
    cvk_context_destroy(context);
    return test_result();
}
