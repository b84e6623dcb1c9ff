/* What cvk_run promises, on the device that the argument names. */
#include <math.h>
#include <pthread.h>
#include <stdatomic.h>

#include "check/check.h"
#include "expect.h"
#include "rig.h"

static cvk_context *context;
static atomic_int allocations;

void *__real_malloc(size_t bytes), *__real_calloc(size_t count, size_t bytes), *__real_realloc(void *old, size_t bytes);
void *__wrap_malloc(size_t bytes) {
    allocations++;
    return __real_malloc(bytes);
}
void *__wrap_calloc(size_t count, size_t bytes) {
    allocations++;
    return __real_calloc(count, bytes);
}
void *__wrap_realloc(void *old, size_t bytes) {
    allocations++;
    return __real_realloc(old, bytes);
}

enum { SIDE = 9, CHANNELS = 48, OUTPUTS = 2 * SIDE * SIDE * CHANNELS, SLACK_BYTES = 16 };

/* A forward or backward-filter plan with an f32 result, and random tensors that lie `offset` bytes past an aligned
 * address. */
typedef struct {
    cvk_plan *plan;
    cvk_args args;
    void *memory[CHECK_TENSORS];
    size_t result_bytes;
    float result[OUTPUTS];
} bench;

static cvk_problem layer(int32_t type, int32_t layout) {
    cvk_problem problem = rig_layer(CHANNELS, CHANNELS, type, layout);
    problem.y.type = CVK_F32;
    return problem;
}

static void set_up(bench *b, const cvk_problem *problem, cvk_plan_options options, int offset) {
    cvk_plan_info info = {.size = sizeof info};
    options.size = sizeof options;
    REQUIRE_OK(cvk_plan_create(context, problem, &options, &b->plan));
    REQUIRE_OK(cvk_plan_describe(b->plan, &info));
    char *at[CHECK_TENSORS];
    for (int i = 0; i < CHECK_TENSORS; i++) {
        REQUIRE_OK(cvk_alloc(context, check_tensor_bytes(problem, i) + SLACK_BYTES, &b->memory[i]));
        at[i] = (char *)b->memory[i] + offset;
        EXPECT(check_fill_random(context, problem, i, 1, at[i]).status == CHECK_OK, "tensor %d is filled", i);
    }
    const check_tensor written = problem->operation == CVK_FORWARD ? CHECK_Y : CHECK_W;
    b->result_bytes = check_tensor_bytes(problem, written);
    b->args = (cvk_args){sizeof b->args, .a = at[CHECK_X], .b = at[written == CHECK_Y ? CHECK_W : CHECK_Y],
                         .out = at[written], .workspace_bytes = info.workspace_bytes};
    REQUIRE_OK(cvk_alloc(context, info.workspace_bytes, &b->args.workspace));
}

static void tear_down(bench *b) {
    for (int i = 0; i < CHECK_TENSORS; i++) cvk_free(context, b->memory[i]);
    cvk_free(context, b->args.workspace);
    cvk_plan_destroy(b->plan);
}

static cvk_status run(const cvk_plan *plan, bench *b) {
    cvk_status status = cvk_fill(context, b->args.out, 0xFF, b->result_bytes, NULL);
    if (status == CVK_OK) status = cvk_run(plan, &b->args);
    if (status == CVK_OK) status = cvk_copy(context, b->result, b->args.out, b->result_bytes, NULL);
    return status == CVK_OK ? cvk_wait(context, NULL) : status;
}

static int count_differences(const bench *a, const bench *b, float tolerance) {
    int count = 0;
    for (int i = 0; i < OUTPUTS; i++) count += !(fabsf(a->result[i] - b->result[i]) <= tolerance);
    return count;
}

static bench first, second;

static void test_arguments(void) {
    const cvk_problem problem = layer(CVK_F16, CVK_NCHW);
    const rig_listing *listing = rig_list(context, &problem, NULL);
    int hungry = 0;
    while (!listing->plans[hungry].workspace_bytes) hungry++;
    set_up(&first, &problem, (cvk_plan_options){.recipe = listing->plans[hungry].recipe}, 0);

    const int before = allocations;
    EXPECT(cvk_run(first.plan, &first.args) == CVK_OK && before > 0 && allocations == before,
           "a run allocates nothing");
    cvk_args args = first.args;
    args.b = NULL;
    EXPECT_ERROR(cvk_run(first.plan, &args), CVK_INVALID, "args.b is NULL");
    args = first.args;
    args.workspace_bytes--;
    EXPECT_ERROR(cvk_run(first.plan, &args), CVK_INVALID, "args.workspace_bytes");
    args = first.args;
    args.out = (char *)args.out + 2;
    EXPECT_ERROR(cvk_run(first.plan, &args), CVK_INVALID, "has to be aligned");
    EXPECT_ERROR(cvk_pack_filter(first.plan, args.b, args.workspace, NULL), CVK_INVALID, "CVK_PACKED_FILTER");
    tear_down(&first);
}

static void test_unaligned_tensors(void) {
    const cvk_problem problem = layer(CVK_F16, CVK_NHWC);
    set_up(&first, &problem, (cvk_plan_options){0}, 0);
    REQUIRE_OK(run(first.plan, &first));
    for (uint32_t flags = 0; flags <= CVK_NO_WORKSPACE; flags += CVK_NO_WORKSPACE) {
        set_up(&second, &problem, (cvk_plan_options){.flags = CVK_UNALIGNED | flags}, sizeof(float));
        REQUIRE_OK(run(second.plan, &second));
        EXPECT(!count_differences(&first, &second, 1e-3F), "flags %u", flags);
        tear_down(&second);
    }
    tear_down(&first);
}

static void *run_repeatedly(void *differences) {
    for (int i = 0; i < 5; i++) *(int *)differences += run(first.plan, &second) != CVK_OK;
    return NULL;
}

static void test_threads_share_a_plan(void) {
    const cvk_problem problem = layer(CVK_BF16, CVK_NCHW);
    pthread_t other;
    int failures = 0;
    set_up(&first, &problem, (cvk_plan_options){0}, 0);
    set_up(&second, &problem, (cvk_plan_options){0}, 0);
    EXPECT(!pthread_create(&other, NULL, run_repeatedly, &failures), "a thread starts");
    for (int i = 0; i < 5; i++) REQUIRE_OK(run(first.plan, &first));
    pthread_join(other, NULL);
    EXPECT(!failures && !count_differences(&first, &second, 0), "both threads get the same bits");
    tear_down(&first);
    tear_down(&second);
}

static void test_split_sums_repeat(void) {
    cvk_problem problem = rig_layer(24, 32, CVK_BF16, CVK_NHWC);
    problem.operation = CVK_BACKWARD_FILTER;
    problem.n = 16;
    problem.w.type = CVK_F32;
    set_up(&first, &problem, (cvk_plan_options){.kernel = "*_parts*"}, 0);
    for (int i = 0; i < 20; i++) {
        REQUIRE_OK(run(first.plan, &first));
        if (!i) memcpy(second.result, first.result, sizeof first.result);
        EXPECT(!count_differences(&first, &second, 0), "run %d", i);
    }
    tear_down(&first);
}

/* A NaN in the second group's channel 0 at pixel (4, 4) of image 0 reaches that group's 3x3 outputs and no others.
 * A transform may spread it within the group. */
static void test_nan_stays_in_its_windows(const char *family) {
    cvk_problem problem = layer(CVK_F16, CVK_NHWC);
    problem.groups = 2;
    set_up(&first, &problem, (cvk_plan_options){.algorithm = family}, 0);
    const size_t element = (4 * SIDE + 4) * CHANNELS + CHANNELS / 2;
    REQUIRE_OK(cvk_fill(context, (char *)first.memory[CHECK_X] + 2 * element, 0xFF, 2, NULL));
    REQUIRE_OK(run(first.plan, &first));
    const bool spreads = strstr(family, "winograd") || strstr(family, "fft");
    int wrong = 0;
    for (int i = 0; i < OUTPUTS; i++) {
        const int k = i % CHANNELS, w = i / CHANNELS % SIDE, h = i / CHANNELS / SIDE;
        const bool in_group = k >= CHANNELS / 2, reached = in_group && abs(w - 4) <= 1 && abs(h - 4) <= 1;
        wrong += isnan(first.result[i]) ? !(spreads ? in_group : reached) : reached;
    }
    EXPECT(!wrong, "%s: %d outputs", family, wrong);
    tear_down(&first);
}

static cvk_status launch_first(void *calls, int32_t set, void *stream) {
    ((int *)calls)[set]++;
    first.args.stream = stream;
    return cvk_run(first.plan, &first.args);
}

/* On a GPU the calls are captured in a graph, which fails if a run allocates, compiles or waits. */
static void test_timing(void) {
    const cvk_problem problem = layer(CVK_F16, CVK_NCHW);
    int calls[3] = {0};
    cvk_timing job = {sizeof job, .buffer_sets = 3, .launch = launch_first, .user = calls};
    set_up(&first, &problem, (cvk_plan_options){0}, 0);
    REQUIRE_OK(cvk_time(context, 1, (cvk_timing *[]){&job}, 3));
    EXPECT(job.seconds > 0 && job.spread >= 0 && calls[0] && calls[1] && calls[2], "every buffer set is used");
    first.args.a = NULL;
    EXPECT_ERROR(cvk_time(context, 1, (cvk_timing *[]){&job}, 3), CVK_INVALID, "args.a is NULL");
    tear_down(&first);
}

int main(int argc, char **argv) {
    context = rig_open(argc, argv);
    test_arguments();
    test_unaligned_tensors();
    test_threads_share_a_plan();
    for (int i = 0; cvk_algorithm_name(CVK_FORWARD, i); i++)
        test_nan_stays_in_its_windows(cvk_algorithm_name(CVK_FORWARD, i));
    test_split_sums_repeat();
    test_timing();
    cvk_context_destroy(context);
    return test_result();
}
