/* Prints the library's version and a small convolution. It is both C99 and C++11. */
#include <convkit.h>
#include <stdio.h>

/* Static, so that they start as zeros: C++11 cannot name fields in an initialiser. */
static cvk_problem problem;
static cvk_context_options options;
static cvk_plan_options exact;
static cvk_args args;

int main(void) {
    const float x[4] = {1, 2, 3, 4}, w[3] = {1, 10, 100};
    float y[2] = {0, 0};
    problem.size = sizeof problem;
    problem.rank = problem.n = problem.c = problem.k = 1;
    problem.input[0] = 4;
    problem.filter[0] = 3;
    options.size = sizeof options;
    options.device = "cpu";
    exact.size = sizeof exact;
    exact.flags = CVK_NO_WORKSPACE | CVK_NO_TRANSFORMS;
    args.size = sizeof args;
    args.a = x;
    args.b = w;
    args.out = y;

    cvk_context *context = NULL;
    cvk_plan *plan = NULL;
    const int failed = cvk_context_create(&options, &context) || cvk_plan_create(context, &problem, &exact, &plan) ||
                       cvk_run(plan, &args);
    if (failed) fprintf(stderr, "%s\n", cvk_last_error());
    printf("%u.%u.%u: %g %g\n", cvk_version() / 10000, cvk_version() / 100 % 100, cvk_version() % 100, y[0], y[1]);
    cvk_plan_destroy(plan);
    cvk_context_destroy(context);
    return failed;
}
