/* What a context holds does not grow with the plans that it has made, and what it lets go of is in use nowhere. */
#include "api/context.h"
#include "cuda/backend.h"
#include "expect.h"
#include "ledger.h"
#include "rig.h"

enum { PLANS = 10000, SETTLED = 1000, MOST_IDLE = 1, PIXELS = 8 };

static void test_many_plans(cvk_context *context) {
    const bool is_gpu = context->backend->info.is_gpu;
    const cvk_plan_options options = {.size = sizeof options,
                                      .kernel = is_gpu ? "general_fma_64x128_w4" : NULL,
                                      .flags = is_gpu ? CVK_NO_WORKSPACE | CVK_NO_TRANSFORMS : 0};
    ledger_balance settled = {0};
    for (int i = 0; i < PLANS; i++) {
        cvk_problem problem = rig_layer(64, 128, CVK_F32, CVK_NHWC);
        problem.input[0] += i % 100;
        problem.n += i / 100;
        cvk_plan *plan;
        REQUIRE_OK(cvk_plan_create(context, &problem, &options, &plan));
        cvk_plan_destroy(plan);
        if (i == SETTLED) settled = ledger_held();
    }
    const ledger_balance held = ledger_held();
    EXPECT(!memcmp(&held, &settled, sizeof held), "%d bytes and %d modules more", (int)(held.bytes - settled.bytes),
           (int)(held.count[LEDGER_MODULE] - settled.count[LEDGER_MODULE]));
}

/* ---- On a GPU, plans that each have a kernel of their own ---- */

typedef struct {
    cvk_context *context;
    cvk_cuda *cuda;
    void *ones, *out;
} bench;

/* Its outputs are sums of `taps` products. */
static cvk_plan *own_plan(const bench *on, int taps) {
    const cvk_problem problem = {
        .size = sizeof problem, .rank = 1, .n = 1, .c = 1, .k = 1, .input = {PIXELS}, .filter = {taps}};
    const cvk_plan_options options = {.size = sizeof options, .recipe = "direct/stencil_1/fixed"};
    cvk_plan *plan;
    REQUIRE_OK(cvk_plan_create(on->context, &problem, &options, &plan));
    return plan;
}

static void launch(const bench *on, const cvk_plan *plan, void *stream) {
    REQUIRE_OK(cvk_run(
        plan, &(cvk_args){.size = sizeof(cvk_args), .stream = stream, .a = on->ones, .b = on->ones, .out = on->out}));
}

static float first_output(const bench *on, void *stream) {
    float value;
    REQUIRE_OK(cvk_copy(on->context, &value, on->out, sizeof value, stream));
    REQUIRE_OK(cvk_wait(on->context, stream));
    return value;
}

/* The plan is made during the capture, and is gone before its end. */
static void *capture(const bench *on, int taps, void *stream) {
    const cvk_driver *driver = &on->cuda->driver;
    void *graph, *executable;
    REQUIRE_OK(CVK_CU(driver, cuStreamBeginCapture, stream, 0));
    cvk_plan *plan = own_plan(on, taps);
    launch(on, plan, stream);
    cvk_plan_destroy(plan);
    REQUIRE_OK(CVK_CU(driver, cuStreamEndCapture, stream, &graph));
    REQUIRE_OK(CVK_CU(driver, cuGraphInstantiateWithFlags, &executable, graph, 0));
    driver->cuGraphDestroy(graph);
    return executable;
}

/* With a buffer that comes and goes, as in a search. */
static void use_once(const bench *on, int taps) {
    void *buffer;
    cvk_plan *plan = own_plan(on, taps);
    REQUIRE_OK(cvk_alloc(on->context, 1, &buffer));
    launch(on, plan, NULL);
    cvk_plan_destroy(plan);
    cvk_free(on->context, buffer);
    EXPECT(first_output(on, NULL) == (float)taps, "%d taps", taps);
}

static void test_unloading(const bench *on) {
    const cvk_driver *driver = &on->cuda->driver;
    void *stream;
    on->cuda->cache.most_idle = MOST_IDLE;
    REQUIRE_OK(cvk_cuda_enter(on->cuda));
    REQUIRE_OK(CVK_CU(driver, cuStreamCreate, &stream, CU_STREAM_IS_NON_BLOCKING));
    cvk_plan *kept = own_plan(on, 2);
    void *graph = capture(on, 3, stream);
    for (int i = 0; i < 12; i++) {
        use_once(on, 4 + i % 3);
        const int64_t modules = ledger_held().count[LEDGER_MODULE];
        EXPECT(modules == 2 + MOST_IDLE, "%d modules", (int)modules);
    }
    launch(on, kept, stream);
    EXPECT(first_output(on, stream) == 2, "the plan that was kept");
    REQUIRE_OK(CVK_CU(driver, cuGraphLaunch, graph, stream));
    EXPECT(first_output(on, stream) == 3, "the graph whose plan is gone");
    cvk_plan_destroy(kept);
    driver->cuGraphExecDestroy(graph);
    driver->cuStreamDestroy(stream);
    cvk_cuda_leave(on->cuda, CVK_OK);
}

static cvk_status launch_timed(void *user, int32_t set, void *stream) {
    (void)set;
    launch(((void **)user)[0], ((void **)user)[1], stream);
    return CVK_OK;
}

static void test_timed_kernels_go_too(const bench *on) {
    const int64_t modules = ledger_held().count[LEDGER_MODULE];
    cvk_plan *plan = own_plan(on, 4);
    cvk_timing job = {.size = sizeof job, .launch = launch_timed, .user = (const void *[]){on, plan}};
    REQUIRE_OK(cvk_time(on->context, 1, &(cvk_timing *){&job}, 1));
    cvk_plan_destroy(plan);
    use_once(on, 5);
    EXPECT(ledger_held().count[LEDGER_MODULE] == modules, "the clock's graphs hold no kernel");
}

int main(int argc, char **argv) {
    bench on = {.context = rig_open(argc, argv)};
    if (on.context->backend->info.is_gpu) {
        const float ones[PIXELS] = {1, 1, 1, 1, 1, 1, 1, 1};
        on.cuda = (cvk_cuda *)on.context->backend;
        REQUIRE_OK(cvk_alloc(on.context, sizeof ones, &on.ones));
        REQUIRE_OK(cvk_alloc(on.context, sizeof ones, &on.out));
        REQUIRE_OK(cvk_copy(on.context, on.ones, ones, sizeof ones, NULL));
        test_unloading(&on);
        test_timed_kernels_go_too(&on);
        cvk_free(on.context, on.ones);
        cvk_free(on.context, on.out);
    }
    test_many_plans(on.context);
    cvk_context_destroy(on.context);
    const ledger_balance held = ledger_held();
    EXPECT(!memcmp(&held, &(ledger_balance){0}, sizeof held), "nothing is left");
    return test_result();
}
