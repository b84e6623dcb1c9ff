/* One plan on two streams of a GPU at once, each with its own tensors and workspace, gives the bits of a lone run. */
#include "check/check.h"
#include "cuda/driver.h"
#include "expect.h"
#include "library/rig.h"

enum { STREAMS = 2, RUNS = 20 };

static cvk_context *context;

typedef struct {
    void *tensors[CHECK_TENSORS]; /* by role */
    cvk_args args;
    char *alone, *together;
} lane;

static void download(const lane *from, char *to, uint64_t bytes) {
    REQUIRE_OK(cvk_wait(context, from->args.stream));
    REQUIRE_OK(cvk_copy(context, to, from->args.out, bytes, NULL));
    REQUIRE_OK(cvk_wait(context, NULL));
}

static void run(const cvk_plan *plan, const lane *on, uint64_t out_bytes) {
    REQUIRE_OK(cvk_fill(context, on->args.out, 0xFF, out_bytes, on->args.stream));
    REQUIRE_OK(cvk_run(plan, &on->args));
}

static void test_plan(cvk_problem problem, cvk_plan_options options, void *const *streams) {
    cvk_plan *plan;
    cvk_plan_info info = {.size = sizeof info};
    options.size = sizeof options;
    REQUIRE_OK(cvk_plan_create(context, &problem, &options, &plan));
    REQUIRE_OK(cvk_plan_describe(plan, &info));
    EXPECT(info.workspace_bytes, "%s needs no workspace", info.recipe);
    const uint64_t bytes = check_tensor_bytes(&problem, check_tensor_of(problem.operation, CHECK_OUT));
    lane lanes[STREAMS];
    for (int i = 0; i < STREAMS; i++) {
        void **tensors = lanes[i].tensors;
        for (check_role role = CHECK_A; role <= CHECK_OUT; role++) {
            const check_tensor tensor = check_tensor_of(problem.operation, role);
            REQUIRE_OK(cvk_alloc(context, check_tensor_bytes(&problem, tensor), &tensors[role]));
            EXPECT(check_fill_random(context, &problem, tensor, i, tensors[role]).status == CHECK_OK, "filling");
        }
        lanes[i].args =
            (cvk_args){sizeof(cvk_args),      .stream = streams[i],      .a = tensors[CHECK_A],
                       .b = tensors[CHECK_B], .out = tensors[CHECK_OUT], .workspace_bytes = info.workspace_bytes};
        REQUIRE_OK(cvk_alloc(context, info.workspace_bytes, &lanes[i].args.workspace));
        if (!(lanes[i].alone = malloc(2 * bytes))) abort();
        lanes[i].together = lanes[i].alone + bytes;
        run(plan, &lanes[i], bytes);
        download(&lanes[i], lanes[i].alone, bytes);
    }
    for (int i = 0; i < RUNS * STREAMS; i++) run(plan, &lanes[i % STREAMS], bytes);
    EXPECT(memcmp(lanes[0].alone, lanes[1].alone, bytes) != 0, "%s: the streams have the same data", info.recipe);
    for (lane *each = lanes; each < lanes + STREAMS; each++) {
        download(each, each->together, bytes);
        EXPECT(memcmp(each->alone, each->together, bytes) == 0, "%s", info.recipe);
        for (int i = 0; i < CHECK_TENSORS; i++) cvk_free(context, each->tensors[i]);
        cvk_free(context, each->args.workspace);
        free(each->alone);
    }
    cvk_plan_destroy(plan);
}

int main(void) {
    context = rig_open(2, (char *[]){"", "cuda"});
    cvk_driver driver;
    void *primary, *streams[STREAMS];
    REQUIRE_OK(cvk_driver_load(&driver, &(bool){false}));
    REQUIRE_OK(CVK_CU(&driver, cuDevicePrimaryCtxRetain, &primary, 0));
    REQUIRE_OK(CVK_CU(&driver, cuCtxPushCurrent, primary));
    for (int i = 0; i < STREAMS; i++)
        REQUIRE_OK(CVK_CU(&driver, cuStreamCreate, &streams[i], CU_STREAM_IS_NON_BLOCKING));

    cvk_problem problem = rig_layer(16, 16, CVK_F16, CVK_NHWC);
    test_plan(problem, (cvk_plan_options){.algorithm = "gemm"}, streams);
    problem.operation = CVK_BACKWARD_FILTER;
    problem.n = 16;
    test_plan(problem, (cvk_plan_options){.kernel = "*_parts*"}, streams);

    for (int i = 0; i < STREAMS; i++) driver.cuStreamDestroy(streams[i]);
    driver.cuCtxPopCurrent(&primary);
    driver.cuDevicePrimaryCtxRelease(0);
    cvk_context_destroy(context);
    return test_result();
}
