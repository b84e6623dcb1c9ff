/* The library on random problems of every operation, options and recipes.
 * Usage: test_random_shapes [DEVICE [FIRST_SEED [COUNT]]]; each seed is one problem. */
#include <inttypes.h>

#include "check/check.h"
#include "draw.h"
#include "expect.h"

enum { MOST_RECIPES = 4, RECIPE_BYTES = 1024 };

typedef struct {
    int64_t problems, most_products;
    int32_t recipes;
} effort;

/* A GPU's time goes into compiling, and a CPU's into arithmetic. */
static const effort cpu_effort = {.problems = 300, .most_products = 4000000, .recipes = MOST_RECIPES};
static const effort gpu_effort = {.problems = 48, .most_products = 30000000, .recipes = 3};

typedef struct {
    uint64_t seed, state;
    cvk_problem problem;
    int32_t wanted, listed;
    char recipes[MOST_RECIPES][RECIPE_BYTES];
    cvk_plan_options options[MOST_RECIPES];
} trial;

static int32_t recipe_count(const trial *drawn) {
    return drawn->listed < drawn->wanted ? drawn->listed : drawn->wanted;
}

/* Keeps the first plan, which is the default, and a uniform sample of the others. */
static void sample_recipe(void *user, const cvk_plan_info *info) {
    trial *drawn = user;
    int64_t slot = drawn->listed < drawn->wanted ? drawn->listed : test_draw(&drawn->state, 1, drawn->listed);
    if (slot < drawn->wanted) snprintf(drawn->recipes[slot], RECIPE_BYTES, "%s", info->recipe);
    drawn->listed++;
}

static void draw_trial(cvk_context *context, const effort *budget, uint64_t seed, trial *drawn) {
    *drawn = (trial){.seed = seed, .state = seed, .wanted = budget->recipes};
    drawn->problem = draw_problem(seed, budget->most_products);
    cvk_plan_options options = {.size = sizeof options};
    options.flags = (seed % 3 ? 0 : CVK_NO_WORKSPACE) | (seed % 5 < 2 ? CVK_ALLOW_ATOMICS : 0);
    if (seed & 1 && drawn->problem.operation <= CVK_BACKWARD_DATA) options.flags |= CVK_PACKED_FILTER;
    cvk_status status = cvk_list_plans(context, &drawn->problem, &options, sample_recipe, drawn);
    if ((options.flags & CVK_NO_WORKSPACE) && !drawn->listed && (status == CVK_OK || status == CVK_UNSUPPORTED)) {
        /* An adapter for a type or a layout may need a workspace. Without a limit, every problem has a plan. */
        options.flags &= ~CVK_NO_WORKSPACE;
        status = cvk_list_plans(context, &drawn->problem, &options, sample_recipe, drawn);
    }
    if (!EXPECT(status == CVK_OK && drawn->listed, "%s", cvk_last_error()))
        print_problem(stderr, seed, &drawn->problem);
    for (int32_t i = 0; i < recipe_count(drawn); i++) {
        drawn->options[i] = options;
        drawn->options[i].recipe = drawn->recipes[i];
    }
}

static void precompile(cvk_context *context, const trial *trials, int64_t count) {
    const cvk_problem **problems = calloc(count * MOST_RECIPES, sizeof(void *));
    const cvk_plan_options **options = calloc(count * MOST_RECIPES, sizeof(void *));
    if (!problems || !options) abort();
    int64_t plans = 0;
    for (int64_t t = 0; t < count; t++)
        for (int32_t i = 0; i < recipe_count(&trials[t]); i++, plans++) {
            problems[plans] = &trials[t].problem;
            options[plans] = &trials[t].options[i];
        }
    EXPECT(cvk_precompile(context, plans, problems, options) == CVK_OK, "%s", cvk_last_error());
    free(problems);
    free(options);
}

static bool check_recipe(cvk_context *context, checker *check, const trial *drawn, const cvk_plan_options *options) {
    cvk_plan *plan;
    if (!EXPECT(cvk_plan_create(context, &drawn->problem, options, &plan) == CVK_OK, "%s", cvk_last_error()))
        return false;
    check_subject subject = check_plan_subject(plan);
    check_result result = check_run(check, &subject);
    cvk_plan_destroy(plan);
    return EXPECT(result.status == CHECK_OK, "%s", result.note) &&
           EXPECT(!(options->flags & CVK_NO_WORKSPACE) || !subject.workspace_bytes, "a workspace against the limit");
}

static void check_trial(cvk_context *context, const trial *drawn) {
    check_result failure;
    checker *check = check_create(context, &drawn->problem, drawn->seed, &failure);
    if (!EXPECT(check, "%s", failure.note)) print_problem(stderr, drawn->seed, &drawn->problem);
    for (int32_t i = 0; check && i < recipe_count(drawn); i++) {
        if (check_recipe(context, check, drawn, &drawn->options[i])) continue;
        fprintf(stderr, "  recipe %s, flags %#x\n  ", drawn->recipes[i], drawn->options[i].flags);
        print_problem(stderr, drawn->seed, &drawn->problem);
    }
    check_destroy(check);
}

int main(int argc, char **argv) {
    cvk_context_options options = {.size = sizeof options, .device = argc > 1 ? argv[1] : "cpu:portable"};
    cvk_context *context;
    cvk_status status = cvk_context_create(&options, &context);
    if (status == CVK_NO_DEVICE) {
        printf("skipped: %s\n", cvk_last_error());
        return TEST_SKIPPED;
    }
    REQUIRE_OK(status);
    cvk_context_info info = {.size = sizeof info};
    REQUIRE_OK(cvk_context_describe(context, &info));

    const effort *budget = info.is_gpu ? &gpu_effort : &cpu_effort;
    uint64_t first_seed = argc > 2 ? strtoull(argv[2], NULL, 10) : 1;
    int64_t count = argc > 3 ? strtoll(argv[3], NULL, 10) : budget->problems, plans = 0;
    trial *trials = count > 0 ? calloc(count, sizeof *trials) : NULL;
    if (!EXPECT(trials, "cannot draw %" PRId64 " problems", count)) return EXIT_FAILURE;
    for (int64_t t = 0; t < count; t++) draw_trial(context, budget, first_seed + t, &trials[t]);
    precompile(context, trials, count);
    for (int64_t t = 0; t < count; t++) {
        check_trial(context, &trials[t]);
        plans += recipe_count(&trials[t]);
    }
    printf("%s: %" PRId64 " plans of %" PRId64 " problems\n", info.device, plans, count);
    free(trials);
    cvk_context_destroy(context);
    return test_result();
}
