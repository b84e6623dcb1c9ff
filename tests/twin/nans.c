#include "nans.h"

#include "expect.h"
#include "recipes.h"

enum { TENSORS = 3, PLANTED = 4, SIGN = 0x8000 };

typedef struct {
    uint16_t one, infinity, nan;
} bit_patterns;

/* Of the run's a, b and out. */
static void count_elements(const cvk_problem *problem, int64_t counts[TENSORS]) {
    int64_t output[3], x = problem->n * problem->c, y = problem->n * problem->k;
    int64_t w = problem->k * problem->c / (problem->groups ? problem->groups : 1);
    REQUIRE_OK(cvk_output_shape(problem, output));
    for (int axis = 0; axis < problem->rank; axis++) {
        x *= problem->input[axis];
        w *= problem->filter[axis];
        y *= output[axis];
    }
    counts[0] = problem->operation == CVK_BACKWARD_DATA ? y : x;
    counts[1] = problem->operation == CVK_BACKWARD_FILTER ? y : w;
    counts[2] = problem->operation == CVK_BACKWARD_DATA ? x : problem->operation == CVK_FORWARD ? y : w;
}

static void run(cvk_context *context, const cvk_plan *plan, uint16_t *const *tensors, const int64_t *counts) {
    cvk_plan_info info = {.size = sizeof info};
    void *memory[TENSORS + 1];
    REQUIRE_OK(cvk_plan_describe(plan, &info));
    REQUIRE_OK(cvk_alloc(context, info.workspace_bytes, &memory[TENSORS]));
    /* On a card, compute-sanitizer takes an asynchronous copy of a tensor's last bytes for one of all 16. */
    const int64_t unit = is_twin(context) ? 1 : 16;
    for (int i = 0; i < TENSORS; i++) {
        REQUIRE_OK(cvk_alloc(context, (2 * counts[i] + unit - 1) / unit * unit, &memory[i]));
        REQUIRE_OK(cvk_copy(context, memory[i], tensors[i], 2 * counts[i], NULL));
    }
    REQUIRE_OK(cvk_run(plan, &(cvk_args){sizeof(cvk_args), .a = memory[0], .b = memory[1], .out = memory[2],
                                         .workspace = memory[TENSORS], .workspace_bytes = info.workspace_bytes}));
    REQUIRE_OK(cvk_copy(context, tensors[2], memory[2], 2 * counts[2], NULL));
    REQUIRE_OK(cvk_wait(context, NULL));
    for (int i = 0; i <= TENSORS; i++) cvk_free(context, memory[i]);
}

static void run_on_cpu(const cvk_problem *problem, uint16_t *const *tensors, const int64_t *counts) {
    cvk_context *cpu;
    cvk_plan *plan;
    REQUIRE_OK(cvk_context_create(&(cvk_context_options){sizeof(cvk_context_options), 1, .device = "cpu"}, &cpu));
    REQUIRE_OK(cvk_plan_create(cpu, problem, NULL, &plan));
    run(cpu, plan, tensors, counts);
    cvk_plan_destroy(plan);
    cvk_context_destroy(cpu);
}

/* Zeros of either sign are alike, and so are all NaNs. */
static uint16_t canonical(uint16_t value, bit_patterns bits) {
    const int magnitude = value & ~SIGN;
    return magnitude > bits.infinity ? bits.nan : magnitude ? value : 0;
}

static bool is_plain(const cvk_problem *problem) {
    const cvk_tensor *x = &problem->x, *w = &problem->w, *y = &problem->y;
    return problem->operation <= CVK_BACKWARD_FILTER && !problem->features && !problem->activation &&
           (x->type == CVK_F16 || x->type == CVK_BF16) && !w->type && !y->type && x->layout <= CVK_NCHW &&
           w->layout <= CVK_NCHW && y->layout <= CVK_NCHW;
}

bool spreads_nans(cvk_context *context, const cvk_problem *problem, const cvk_plan *plan) {
    if (!is_plain(problem)) return false;
    const bit_patterns bits =
        problem->x.type == CVK_F16 ? (bit_patterns){0x3C00, 0x7C00, 0x7E00} : (bit_patterns){0x3F80, 0x7F80, 0x7FC0};
    int64_t counts[TENSORS];
    count_elements(problem, counts);
    uint16_t *a = calloc(counts[0] + counts[1] + 2 * counts[2], sizeof *a);
    if (!a) abort();
    uint16_t *b = a + counts[0], *got = b + counts[1], *expected = got + counts[2];
    /* Sums of ones are exact in any order. */
    for (uint32_t i = 0; i < counts[0] + counts[1]; i++) a[i] = bits.one | (i * 2654435761U >> 16 & SIGN);
    for (int i = 0; i < PLANTED; i++)
        a[(counts[0] - 1) * i * i / (PLANTED - 1) / (PLANTED - 1)] = i % 2 ? bits.infinity : bits.nan;

    run(context, plan, (uint16_t *[]){a, b, got}, counts);
    run_on_cpu(problem, (uint16_t *[]){a, b, expected}, counts);
    int64_t differences = 0;
    for (int64_t i = 0; i < counts[2]; i++) differences += canonical(got[i], bits) != canonical(expected[i], bits);
    free(a);
    return differences;
}
