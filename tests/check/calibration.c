/* The library's Winograd and FFT plans against their bounds: prints the worst error of each kind of transform, and
 * requires that it is neither over the bound nor so far under that the bound could be tighter.
 * Usage: test_check_calibration [DEVICE [SEEDS]]. With SEEDS it takes in the costly layers too. */
#include <math.h>

#include "check/check.h"
#include "expect.h"

typedef struct {
    int64_t n, c, k, pad, input[3], filter[3];
} layer;

enum { QUICK_LAYERS = 8, MOST_RECIPES = 16, RECIPE_BYTES = 1024 };

static const layer layers[] = {
    {2, 1, 4, 1, {24, 24}, {3, 3}},
    {2, 48, 8, 1, {9, 10}, {3, 3}},
    {4, 24, 16, 1, {1, 1}, {3, 3}},
    {2, 8, 8, 3, {5, 2}, {3, 3}},
    {8, 12, 12, 1, {50}, {3}},
    {1, 2, 2, 128, {1009}, {257}},
    {1, 4, 4, 1, {5, 6, 7}, {3, 3, 3}},
    {16, 64, 16, 0, {1}, {1}},
    /* Short sums, and many outputs */
    {4, 1, 32, 1, {48, 48}, {3, 3}},
    {4, 4, 16, 1, {48, 48}, {3, 3}},
    {16, 1, 32, 1, {1000}, {3}},
    {64, 16, 64, 1, {2, 2}, {3, 3}},
    {256, 1, 256, 1, {1, 1}, {3, 3}},
    {256, 64, 256, 0, {2}, {1}},
    {1, 128, 256, 1, {4, 4}, {3, 3}},
    {1, 256, 512, 1, {4}, {3}},
    {2, 1, 8, 15, {40, 40}, {31, 31}},
    {1, 2, 8, 1, {14, 15, 18}, {3, 3, 3}},
    {2, 2, 8, 3, {30, 45}, {7, 7}},
    /* Long sums */
    {2, 256, 32, 1, {12, 12}, {3, 3}},
    {32, 32, 256, 1, {4, 4}, {3, 3}},
    {8, 2048, 32, 1, {16}, {3}},
    {2, 22223, 8, 0, {6, 6}, {3, 3}},
    {16, 8, 8, 1, {112, 112}, {3, 3}},
    {64, 16, 16, 1, {2000}, {3}},
    {2048, 24, 24, 1, {2}, {3}},
    {16, 4096, 64, 0, {2}, {1}},
    {1, 256, 8, 1, {8, 8, 8}, {3, 3, 3}},
    /* Long transforms */
    {1, 2, 4, 1, {69000}, {3}},
    {1, 2, 2, 0, {69000}, {4097}},
    {1, 2, 2, 1, {65537, 2}, {3, 1}},
    {1, 2, 4, 3, {370, 400}, {7, 7}},
    {1, 2, 2, 2, {40, 45, 50}, {5, 5, 5}},
};

enum { F2, F4_ON_ONE_AXIS, F4_ON_TWO_AXES, FFT, KINDS };
static const char *const kind_names[] = {"F(2,3)", "F(4,3) on one axis", "F(4,3) on two axes", "FFT"};

typedef double errors[KINDS][CVK_BACKWARD_FILTER + 1];

typedef struct {
    int32_t count;
    cvk_plan_info info[MOST_RECIPES];
    char text[MOST_RECIPES][RECIPE_BYTES];
} recipes;

static int32_t kind_of(const cvk_plan_info *info) {
    if (info->traits & CVK_USES_FFT) return FFT;
    int32_t kind = F2;
    for (int32_t i = 0; i < 3; i++) kind += info->transform_length[i] == 6;
    return kind;
}

/* The best of a family for each tiling. */
static void keep_recipe(void *user, const cvk_plan_info *info) {
    recipes *kept = user;
    if (!(info->traits & (CVK_USES_WINOGRAD | CVK_USES_FFT)) || kept->count == MOST_RECIPES) return;
    for (const cvk_plan_info *other = kept->info; other < kept->info + kept->count; other++)
        if (other->traits == info->traits && !other->workspace_bytes == !info->workspace_bytes &&
            memcmp(other->transform_length, info->transform_length, sizeof info->transform_length) == 0)
            return;
    kept->info[kept->count] = *info;
    snprintf(kept->text[kept->count++], RECIPE_BYTES, "%s", info->recipe);
}

static cvk_problem problem_for(const layer *sizes, int32_t operation, int32_t type) {
    cvk_problem problem = {sizeof problem, operation, .n = sizes->n, .c = sizes->c, .k = sizes->k, .x.type = type};
    for (; problem.rank < 3 && sizes->input[problem.rank]; problem.rank++) {
        problem.input[problem.rank] = sizes->input[problem.rank];
        problem.filter[problem.rank] = sizes->filter[problem.rank];
        problem.pad_begin[problem.rank] = problem.pad_end[problem.rank] = sizes->pad;
    }
    return problem;
}

static void measure(cvk_context *context, const cvk_problem *problem, uint64_t seed, errors worst) {
    static recipes kept;
    kept.count = 0;
    for (int32_t i = 0; cvk_algorithm_name(problem->operation, i); i++) {
        cvk_plan_options options = {.size = sizeof options, .algorithm = cvk_algorithm_name(problem->operation, i)};
        cvk_status status = cvk_list_plans(context, problem, &options, keep_recipe, &kept);
        EXPECT(status == CVK_OK || status == CVK_UNSUPPORTED, "%s", cvk_last_error());
    }
    check_result result;
    checker *check = check_create(context, problem, seed, &result);
    if (!EXPECT(check, "%s", result.note)) return;
    for (int32_t i = 0; i < kept.count; i++) {
        cvk_plan *plan;
        cvk_plan_options options = {.size = sizeof options, .recipe = kept.text[i]};
        REQUIRE_OK(cvk_plan_create(context, problem, &options, &plan));
        check_subject subject = check_plan_subject(plan);
        result = check_run(check, &subject);
        EXPECT(result.status == CHECK_OK, "%s: %s", kept.text[i], result.note);
        double *error = &worst[kind_of(&kept.info[i])][problem->operation];
        *error = fmax(*error, result.error);
        cvk_plan_destroy(plan);
    }
    check_destroy(check);
}

static void measure_layer(cvk_context *context, const layer *sizes, int64_t seeds, errors worst) {
    for (int64_t seed = 1; seed <= 2 * seeds; seed++)
        for (int32_t operation = CVK_FORWARD; operation <= CVK_BACKWARD_FILTER; operation++) {
            cvk_problem problem = problem_for(sizes, operation, seed % 2 ? CVK_F32 : CVK_F64);
            measure(context, &problem, seed, worst);
        }
}

int main(int argc, char **argv) {
    cvk_context *context;
    cvk_context_options options = {.size = sizeof options, .device = argc > 1 ? argv[1] : "cpu"};
    REQUIRE_OK(cvk_context_create(&options, &context));
    int64_t seeds = argc > 2 ? strtoll(argv[2], NULL, 10) : 1;
    errors worst = {{0}};
    puts("Each layer's worst errors in y, dx and dw, for the kinds in the order of the summary:");
    for (size_t i = 0; i < (argc > 2 ? sizeof layers / sizeof *layers : QUICK_LAYERS); i++) {
        errors own = {{0}};
        measure_layer(context, &layers[i], seeds, own);
        printf("layer %2zu", i);
        for (int32_t kind = 0; kind < KINDS; kind++)
            for (int32_t pass = CVK_FORWARD; pass <= CVK_BACKWARD_FILTER; pass++) {
                printf(pass ? " %.2f" : " | %.2f", own[kind][pass]);
                worst[kind][pass] = fmax(worst[kind][pass], own[kind][pass]);
            }
        putchar('\n');
    }
    for (int32_t kind = 0; kind < KINDS; kind++) {
        const double *of = worst[kind];
        printf("%-20s y %.2f, dx %.2f, dw %.2f\n", kind_names[kind], of[0], of[1], of[2]);
        EXPECT(fmin(of[0], fmin(of[1], of[2])) > 0.08, "the bound for %s is loose, or no plan uses it",
               kind_names[kind]);
    }
    cvk_context_destroy(context);
    return test_result();
}
