/* Threads share a context, its tuning file and its plans. `make test-threads` runs this under ThreadSanitizer. */
#include <pthread.h>

#include "core/parallel.h"
#include "expect.h"
#include "rig.h"

enum { THREADS = 3, CHANNELS = 16, ELEMENTS = 2 * 9 * 9 * CHANNELS };

/* EXPECT's counters are not for threads. */
#define MUST(condition)                                                                                                \
    ((condition) ? (void)0 : (fprintf(stderr, "line %d: %s: %s\n", __LINE__, #condition, cvk_last_error()), abort()))

typedef struct {
    void (*body)(const void *job, cvk_range items);
    const void *job;
    cvk_range items;
} share;

static void *do_share(void *argument) {
    const share *mine = argument;
    if (mine->items.begin < mine->items.end) mine->body(mine->job, mine->items);
    return NULL;
}

/* ThreadSanitizer does not see how libgomp orders its threads, so plain ones run the library's loops here. */
void __wrap_cvk_parallel_for(int32_t threads, int64_t items, void (*body)(const void *job, cvk_range items),
                             const void *job) {
    const int64_t count = cvk_min(threads, THREADS);
    pthread_t ids[THREADS];
    share shares[THREADS];
    for (int i = 1; i < count; i++) {
        shares[i] = (share){body, job, cvk_piece(items, count, i)};
        MUST(!pthread_create(&ids[i], NULL, do_share, &shares[i]));
    }
    do_share(&(share){body, job, cvk_piece(items, count, 0)});
    for (int i = 1; i < count; i++) pthread_join(ids[i], NULL);
}

/* With no region, each loop starts threads of its own. */
void __wrap_cvk_parallel_region(int32_t threads, void (*work)(const void *job), const void *job) {
    (void)threads;
    work(job);
}

static cvk_context *contexts[2]; /* with one tuning file */
static cvk_plan *plan;
static float input[ELEMENTS], outputs[THREADS][ELEMENTS];

static void in_threads(void (*work)(const void *job, cvk_range items), const void *job) {
    __wrap_cvk_parallel_for(THREADS, THREADS, work, job);
}

static void run_the_plan(const void *unused, cvk_range mine) {
    (void)unused;
    cvk_plan_info info = {.size = sizeof info};
    MUST(cvk_plan_describe(plan, &info) == CVK_OK);
    cvk_args args = {sizeof args, .a = input, .b = input, .out = outputs[mine.begin],
                     .workspace_bytes = info.workspace_bytes};
    MUST(cvk_alloc(contexts[0], info.workspace_bytes, &args.workspace) == CVK_OK);
    MUST(cvk_run(plan, &args) == CVK_OK);
    cvk_free(contexts[0], args.workspace);
}

static void test_threads_run_one_plan(int32_t operation, const char *family, int32_t layout) {
    cvk_problem problem = rig_layer(CHANNELS, CHANNELS, CVK_F32, layout);
    problem.operation = operation;
    const cvk_status status = cvk_plan_create(
        contexts[0], &problem, &(cvk_plan_options){sizeof(cvk_plan_options), .algorithm = family}, &plan);
    if (status == CVK_UNSUPPORTED && strcmp(family, "direct") != 0) return;
    REQUIRE_OK(status);
    memset(outputs, 0, sizeof outputs);
    in_threads(run_the_plan, NULL);
    int differences = 0;
    for (int i = 0; i < ELEMENTS; i++) differences += outputs[0][i] != outputs[1][i] || outputs[0][i] != outputs[2][i];
    EXPECT(outputs[0][0] > 0 && !differences, "%s: %d outputs differ", family, differences);
    cvk_plan_destroy(plan);
}

static int32_t plan_origin(cvk_context *context, int64_t channels, uint32_t flags) {
    const cvk_problem problem = rig_layer(channels, 1, CVK_F32, CVK_NHWC);
    const cvk_plan_options options = {sizeof options, .flags = flags, .algorithm = "direct"};
    cvk_plan *made;
    cvk_plan_info info = {.size = sizeof info};
    MUST(cvk_plan_create(context, &problem, &options, &made) == CVK_OK && cvk_plan_describe(made, &info) == CVK_OK);
    cvk_plan_destroy(made);
    return info.origin;
}

/* Each thread stores a layer of its own while it looks for the others', and has an error of its own. */
static void tune_and_recall(const void *unused, cvk_range mine) {
    (void)unused;
    cvk_context *context = contexts[mine.begin % 2];
    const cvk_problem good = rig_layer(1, 1, CVK_F32, CVK_NHWC), bad = rig_layer(-mine.begin, 1, CVK_F32, CVK_NHWC);
    char cause[32];
    snprintf(cause, sizeof cause, "c is %d ", (int)-mine.begin);
    MUST(cvk_output_shape(&bad, (int64_t[3]){0}) == CVK_INVALID);
    MUST(strstr(cvk_last_error(), cause));
    MUST(plan_origin(context, mine.end, CVK_MEASURE) == CVK_MEASURED);
    for (int64_t channels = 1; channels <= THREADS; channels++) plan_origin(context, channels, 0);
    if (context == contexts[0])
        MUST(cvk_problem_roofline(context, &good, &(cvk_roofline){.size = sizeof(cvk_roofline)}) == CVK_OK);
}

static void test_threads_tune_at_once(void) {
    in_threads(tune_and_recall, NULL);
    for (int i = 0; i < 2 * THREADS; i++)
        EXPECT(plan_origin(contexts[i % 2], 1 + i / 2, 0) == CVK_STORED, "context %d knows layer %d", i % 2, i / 2);
}

/* Takes a cache folder of its own. */
int main(int argc, char **argv) {
    if (argc != 2) return EXIT_FAILURE;
    const cvk_context_options options = {sizeof options, .threads = 2, .device = "cpu", .cache_dir = argv[1]};
    cvk_context_info info = {.size = sizeof info};
    for (int i = 0; i < 2; i++) REQUIRE_OK(cvk_context_create(&options, &contexts[i]));
    REQUIRE_OK(cvk_context_describe(contexts[0], &info));
    remove(info.tuning_file);
    for (int i = 0; i < ELEMENTS; i++) input[i] = (float)(1 + i % 7);

    for (int32_t operation = CVK_FORWARD; operation <= CVK_BACKWARD_FILTER; operation++)
        for (int i = 0; cvk_algorithm_name(operation, i); i++)
            for (int32_t layout = CVK_NHWC; layout <= CVK_NCHW; layout++)
                test_threads_run_one_plan(operation, cvk_algorithm_name(operation, i), layout);
    test_threads_tune_at_once();
    for (int i = 0; i < 2; i++) cvk_context_destroy(contexts[i]);
    return test_result();
}
