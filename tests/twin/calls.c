/* The library's tuner and clock on the twin, and the calls that its driver must refuse. */
#include "core/arithmetic.h"
#include "cuda/cache.h"
#include "expect.h"
#include "recipes.h"

static const cvk_problem problem = SAME_2D(1, 16, 16, 9, 3, .x.type = CVK_F16);

static void check_measured_plan(cvk_context *context, const char *kernels) {
    cvk_plan *plan;
    check_result result;
    const cvk_plan_options options = {.size = sizeof options, .flags = CVK_MEASURE, .kernel = kernels};
    REQUIRE_OK(cvk_plan_create(context, &problem, &options, &plan));
    checker *check = check_create(context, &problem, 1, &result);
    const check_subject subject = check_plan_subject(plan);
    if (check) result = check_run(check, &subject);
    EXPECT(result.status == CHECK_OK, "%s: %s", kernels, result.note);
    check_destroy(check);
    cvk_plan_destroy(plan);
}

static cvk_status allocate(void *context, int32_t buffer_set, void *stream) {
    (void)buffer_set, (void)stream;
    void *memory;
    const cvk_status status = cvk_alloc(context, 1, &memory);
    if (status == CVK_OK) cvk_free(context, memory);
    return status;
}

static cvk_status synchronise(void *context, int32_t buffer_set, void *stream) {
    (void)buffer_set;
    return cvk_wait(context, stream);
}

static void check_capture(cvk_context *context) {
    cvk_timing job = {.size = sizeof job, .launch = allocate, .user = context};
    EXPECT_ERROR(cvk_time(context, 1, &(cvk_timing *){&job}, 1), CVK_FAILED, "capturing");
    job.launch = synchronise;
    EXPECT_ERROR(cvk_time(context, 1, &(cvk_timing *){&job}, 1), CVK_FAILED, "capturing");
}

static void check_maps(const cvk_driver *driver) {
    static const struct {
        uint64_t stride;
        uint32_t channels, step;
        int corner;
        const char *refusal;
    } rows[] = {
        {128, 64, 8, -128, NULL},       {136, 64, 1, 0, "stride 136"},  {128, 64, 9, 0, "traversal stride 9"},
        {128, 64, 1, -129, "-129 and"}, {128, 72, 1, 0, "the swizzle"}, {128, 12, 1, 0, "12 elements"},
        {128, 64, 1, 8, "nothing"},
    };
    _Alignas(64) cu_tensor_map map;
    for (int i = 0; i < CVK_COUNT(rows); i++) {
        const uint64_t sizes[] = {64, 8, 8, 1}, strides[] = {rows[i].stride, 2048, 16384};
        const uint32_t steps[] = {1, rows[i].step, 1, 1};
        const int lower[] = {rows[i].corner, 0}, upper[] = {0, 0};
        const cvk_status status = CVK_CU(driver, cuTensorMapEncodeIm2col, &map, CU_MAP_UINT16, 4, &map, sizes, strides,
                                         lower, upper, rows[i].channels, 64, steps, 0, CU_MAP_SWIZZLE_128, 0, 0);
        if (rows[i].refusal)
            EXPECT_ERROR(status, CVK_FAILED, rows[i].refusal);
        else
            EXPECT(status == CVK_OK, "%s", cvk_last_error());
    }
}

/* Any kernel will do, since none of these launches may start it. */
static void check_launches(const cvk_driver *driver) {
    cvk_nvrtc nvrtc;
    REQUIRE_OK(cvk_nvrtc_load(&nvrtc, 13));
    cvk_cache cache = {driver, &nvrtc, &(cvk_gpu){.architecture = CVK_HOPPER, .shared_per_block = 1024}, .folder = ""};
    cvk_program program = {.name = "rearrange"};
    cvk_program_append(&program, "#define IN_TYPE f32\n#define OUT_TYPE f32\n#define THREADS 64\n#define RUN 1\n"
                                 "#define SUMS 0\n#define TRANSPOSE_SIDE 0\n#define LOAD_RUN 1\n#define SLICES 1\n"
                                 "#define ACCUMULATES 0\n#define INDEPENDENT 0\n");
    cvk_cached *kernel;
    cvk_cache_open(&cache);
    REQUIRE_OK(cvk_cache_load(&cache, &program, &kernel));

    cu_launch_attribute nine = {CU_LAUNCH_CLUSTER_SIZE, .cluster = {1, 9, 1}};
    const struct {
        cu_launch_config config;
        const char *refusal;
    } rows[] = {
        {{.grid = {1, 1, 1}, .block = {96, 1, 1}}, "launch bounds"},
        {{.grid = {0, 1, 1}, .block = {64, 1, 1}}, "0 blocks"},
        {{.grid = {1, 65536, 1}, .block = {64, 1, 1}}, "65536 blocks"},
        {{.grid = {1, 1, 1}, .block = {64, 1, 1}, .shared_bytes = 1025}, "shared memory"},
        {{.grid = {1, 9, 1}, .block = {64, 1, 1}, .attributes = &nine, .attribute_count = 1}, "too many blocks"},
        {{.grid = {1, 10, 1}, .block = {64, 1, 1}, .attributes = &nine, .attribute_count = 1}, "does not divide"},
    };
    for (int i = 0; i < CVK_COUNT(rows); i++)
        EXPECT_ERROR(CVK_CU(driver, cuLaunchKernelEx, &rows[i].config, kernel->function, NULL, NULL), CVK_FAILED,
                     rows[i].refusal);
    cvk_cache_release(kernel);
    cvk_cache_close(&cache);
}

static void check_loading(const cvk_driver *driver) {
    static const char cubin[] = "\177ELF\2\1\1";
    void *stream, *made;
    EXPECT_ERROR(CVK_CU(driver, cuModuleLoadData, &made, cubin), CVK_FAILED, "did not make this");
    REQUIRE_OK(CVK_CU(driver, cuStreamCreate, &stream, CU_STREAM_IS_NON_BLOCKING));
    REQUIRE_OK(CVK_CU(driver, cuStreamBeginCapture, stream, CU_CAPTURE_RELAXED));
    EXPECT_ERROR(CVK_CU(driver, cuModuleLoadData, &made, cubin), CVK_FAILED, "capturing");
    EXPECT_ERROR(CVK_CU(driver, cuStreamEndCapture, stream, &made), CVK_FAILED, "spoiled");
    driver->cuStreamDestroy(stream);
}

static void check_driver(void) {
    cvk_driver driver;
    void *context, *made;
    REQUIRE_OK(cvk_driver_load(&driver, &(bool){false}));
    EXPECT_ERROR(CVK_CU(&driver, cuMemAlloc, &made, 1), CVK_FAILED, "no context"); /* the library left none behind */
    REQUIRE_OK(CVK_CU(&driver, cuDevicePrimaryCtxRetain, &context, 0));
    REQUIRE_OK(CVK_CU(&driver, cuCtxPushCurrent, context));
    check_loading(&driver);
    check_maps(&driver);
    check_launches(&driver);
}

int main(void) {
    cvk_context *context = open_twin();
    const char *const kernels[] = {"hopper_tma*", "hopper_gather*", "general*", "stencil*"};
    for (int i = 0; i < CVK_COUNT(kernels); i++) check_measured_plan(context, kernels[i]);
    check_capture(context);
    cvk_context_destroy(context);
    check_driver();
    return test_result();
}
