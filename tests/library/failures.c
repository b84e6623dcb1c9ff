/* Each request for host memory, device memory or a driver's handle fails in turn, from a context's start to its end.
 * The call says so or does without, it succeeds when it is repeated, and nothing is left over. */
#include <limits.h>
#include <math.h>

#include "expect.h"
#include "ledger.h"
#include "rig.h"

enum { CHANNELS = 2, SIDE = 9, IMAGES = 2, ELEMENTS = IMAGES * SIDE * SIDE * CHANNELS };

static int refusals_reported;

static bool must_repeat(cvk_status status, const char *call) {
    if (status == CVK_OK) return false;
    const char *message = cvk_last_error();
    refusals_reported++;
    if (!EXPECT(ledger_has_refused() && status == CVK_NO_MEMORY && strstr(message, "memory"), "%s: %s", call, message))
        exit(EXIT_FAILURE);
    return true;
}

#define ATTEMPT(call)                                                                                                  \
    do {                                                                                                               \
        if (must_repeat(call, #call)) REQUIRE_OK(call);                                                                \
    } while (0)

static void run(cvk_context *context, const cvk_plan *plan) {
    float values[ELEMENTS];
    for (int i = 0; i < ELEMENTS; i++) values[i] = 1;
    cvk_plan_info info = {.size = sizeof info};
    REQUIRE_OK(cvk_plan_describe(plan, &info));
    void *ones;
    cvk_args args = {.size = sizeof args, .workspace_bytes = info.workspace_bytes};
    ATTEMPT(cvk_alloc(context, sizeof values, &ones));
    ATTEMPT(cvk_alloc(context, sizeof values, &args.out));
    ATTEMPT(cvk_alloc(context, info.workspace_bytes, &args.workspace));
    args.a = args.b = ones;
    REQUIRE_OK(cvk_copy(context, ones, values, sizeof values, NULL));
    REQUIRE_OK(cvk_run(plan, &args));
    REQUIRE_OK(cvk_copy(context, values, args.out, sizeof values, NULL));
    REQUIRE_OK(cvk_wait(context, NULL));
    EXPECT(fabsf(values[0] - 4 * CHANNELS) < 1e-3F, "a corner has four taps, but %s gives %g", info.recipe, values[0]);
    cvk_free(context, ones);
    cvk_free(context, args.out);
    cvk_free(context, args.workspace);
}

static void ignore(void *user, const cvk_plan_info *info) { (void)user, (void)info; }

static void live_a_life(const cvk_context_options *device, const char *kernels) {
    const cvk_problem layer = rig_layer(CHANNELS, CHANNELS, CVK_F32, CVK_NHWC), *problem = &layer;
    const cvk_plan_options plain = {.size = sizeof plain, .kernel = kernels}, *options = &plain;
    const cvk_plan_options measured = {.size = sizeof plain, .flags = CVK_MEASURE, .kernel = kernels};
    cvk_context *context;
    cvk_plan *plans[3];
    ATTEMPT(cvk_context_create(device, &context));
    ATTEMPT(cvk_list_plans(context, problem, options, ignore, NULL));
    ATTEMPT(cvk_precompile(context, 1, &problem, &options));
    ATTEMPT(cvk_plan_create(context, problem, options, &plans[0]));
    ATTEMPT(cvk_plan_create(context, problem, &measured, &plans[1]));
    ATTEMPT(cvk_tune(context, 1, &problem, &options));
    ATTEMPT(cvk_plan_create(context, problem, options, &plans[2]));
    cvk_plan_info stored = {.size = sizeof stored};
    REQUIRE_OK(cvk_plan_describe(plans[2], &stored));
    EXPECT(stored.origin == CVK_STORED, "the winner is remembered");
    run(context, plans[2]);
    for (int i = 0; i < 3; i++) cvk_plan_destroy(plans[i]);
    cvk_context_destroy(context);
}

int main(int argc, char **argv) {
    char folder[PATH_MAX], tuning_file[PATH_MAX + 16];
    cvk_context *probe = rig_open(argc, argv);
    cvk_context_info info = {.size = sizeof info};
    REQUIRE_OK(cvk_context_describe(probe, &info));
    snprintf(folder, sizeof folder, "%s/failures-%s", *info.cache_dir ? info.cache_dir : ".",
             info.is_gpu ? "gpu" : "cpu");
    snprintf(tuning_file, sizeof tuning_file, "%s/tuning.txt", folder);
    const char *kernels = info.is_gpu ? "stencil_1" : NULL; /* each one is compiled again when it cannot be read */
    cvk_context_destroy(probe);

    const cvk_context_options device = {sizeof device, 1, argc > 1 ? argv[1] : "cpu", folder};
    int64_t nth = 0;
    do {
        remove(tuning_file);
        ledger_refuse(nth);
        live_a_life(&device, kernels);
        const ledger_balance held = ledger_held();
        if (!EXPECT(!memcmp(&held, &(ledger_balance){0}, sizeof held), "a leak after refusing request %d", (int)nth))
            break;
    } while (!nth++ || ledger_has_refused());
    printf("%d requests refused, %d of them reported\n", (int)nth - 2, refusals_reported);
    EXPECT(refusals_reported > nth / 2, "most refusals reach the caller");
    return test_result();
}
