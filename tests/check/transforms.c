/* The bounds for Winograd and FFT are wider, and must still catch faults. These are planted around the library's own
 * plans, on the CPU, by spoiling a copy of an operand or the result. */
#include "check/shape.h"
#include "expect.h"

typedef enum {
    NONE,
    TAP_LOST,
    CHANNEL_LOST,
    VALUE_LOST,
    OPERAND_IN_16_BITS,
    OUTPUT_OFF_BY_ONE,
    OUTPUT_OFF_A_LITTLE
} fault;

typedef struct {
    check_subject plan;
    check_shape shape;
    fault planted;
} spoiled;

/* With channels last, a tap of w or a pixel of dy is a run of channels. */
static double spoil(const spoiled *subject, int64_t index, double value) {
    const check_view *b = check_view_of(&subject->shape, CHECK_B);
    int64_t channels = b->size[AXIS_C], image = b->index_step[AXIS_N];
    switch (subject->planted) {
    case TAP_LOST: return index % image / channels == image / channels / 2 ? 0 : value;
    case CHANNEL_LOST: return index % channels == channels - 1 ? 0 : value;
    case VALUE_LOST: return index == b->count - 1 - image / 2 ? 0 : value;
    case OPERAND_IN_16_BITS: return check_round(CVK_F16, value);
    default: return value;
    }
}

static void add_to(int32_t type, char *tensor, int64_t index, double change) {
    char *element = tensor + index * check_format_of(type)->bytes;
    double value;
    check_decode(type, element, 1, &value);
    value = check_round(type, value + change);
    check_encode(type, &value, 1, element);
}

static const char *launch(void *user, const check_buffers *buffers) {
    const spoiled *subject = user;
    const check_view *b = check_view_of(&subject->shape, CHECK_B), *out = check_view_of(&subject->shape, CHECK_OUT);
    double *values = malloc(b->count * sizeof *values);
    void *copy = malloc(check_view_bytes(b));
    if (!values || !copy) abort();
    check_decode(b->type, buffers->b, b->count, values);
    for (int64_t i = 0; i < b->count; i++) values[i] = spoil(subject, i, values[i]);
    check_encode(b->type, values, b->count, copy);

    check_buffers given = *buffers;
    given.b = copy;
    const char *failure = subject->plan.launch(subject->plan.user, &given);
    if (subject->planted >= OUTPUT_OFF_BY_ONE)
        add_to(out->type, buffers->out, out->count / 3, subject->planted == OUTPUT_OFF_BY_ONE ? 1 : 0.25);
    free(values);
    free(copy);
    return failure;
}

typedef struct {
    const char *name;
    cvk_problem problem;
    uint32_t checks[OUTPUT_OFF_A_LITTLE + 1]; /* by fault: all of them must catch it */
} scene;

#define SAME_3X3 .size = sizeof(cvk_problem), .rank = 2, .filter = {3, 3}, .pad_begin = {1, 1}, .pad_end = {1, 1}
enum { BOTH = CHECK_EXACT | CHECK_REAL };

static const scene scenes[] = {
    {"short sums",
     {SAME_3X3, .n = 2, .c = 16, .k = 8, .input = {9, 10}},
     {[TAP_LOST] = BOTH,
      [CHANNEL_LOST] = BOTH,
      [VALUE_LOST] = BOTH,
      [OPERAND_IN_16_BITS] = CHECK_REAL,
      [OUTPUT_OFF_A_LITTLE] = BOTH}},
    {"f64",
     {SAME_3X3, .operation = CVK_BACKWARD_DATA, .n = 2, .c = 16, .k = 8, .input = {9, 10}, .x.type = CVK_F64},
     {[TAP_LOST] = BOTH, [CHANNEL_LOST] = BOTH, [OPERAND_IN_16_BITS] = CHECK_REAL}},
    {"200,007 products",
     {SAME_3X3, .n = 1, .c = 22223, .k = 2, .input = {4, 4}},
     {[TAP_LOST] = BOTH, [CHANNEL_LOST] = BOTH}},
    {"long sums in bf16",
     {SAME_3X3, .n = 1, .c = 4096, .k = 4, .input = {6, 6}, .x.type = CVK_BF16},
     {[TAP_LOST] = BOTH, [CHANNEL_LOST] = BOTH, [VALUE_LOST] = CHECK_EXACT}},
    {"a weakened projection",
     {SAME_3X3, .n = 2, .c = 512, .k = 32, .input = {16, 16}},
     {[CHANNEL_LOST] = CHECK_PROJECTION | CHECK_REAL,
      [VALUE_LOST] = CHECK_PROJECTION,
      [OUTPUT_OFF_BY_ONE] = CHECK_PROJECTION}},
    {"many outputs",
     {SAME_3X3, .n = 8, .c = 4, .k = 64, .input = {46, 46}},
     {[OUTPUT_OFF_BY_ONE] = CHECK_PROJECTION, [OUTPUT_OFF_A_LITTLE] = CHECK_PROJECTION}},
    {"dw, with a pixel of each image lost",
     {SAME_3X3, .operation = CVK_BACKWARD_FILTER, .n = 4, .c = 8, .k = 8, .input = {20, 20}},
     {[TAP_LOST] = BOTH, [VALUE_LOST] = BOTH, [OPERAND_IN_16_BITS] = CHECK_REAL}},
    {"large dw, with both features",
     {SAME_3X3, .operation = CVK_BACKWARD_FILTER, .n = 8, .c = 24, .k = 24, .input = {32, 32},
      .features = CVK_BIAS_GRADIENT | CVK_ACCUMULATE},
     {[VALUE_LOST] = CHECK_PROJECTION, [OUTPUT_OFF_BY_ONE] = CHECK_PROJECTION}},
};

enum { RECIPE_BYTES = 1024 };

/* F(4,3) has the widest bound, and F(2,3) is exact. */
static void keep_inexact_recipe(void *recipe, const cvk_plan_info *info) {
    if (!*(char *)recipe && ((info->traits & CVK_USES_FFT) || info->transform_length[0] == 6))
        snprintf(recipe, RECIPE_BYTES, "%s", info->recipe);
}

static void test_family(cvk_context *context, checker *check, const scene *where, const char *family) {
    char recipe[RECIPE_BYTES] = "";
    cvk_plan_options options = {.size = sizeof options, .algorithm = family};
    cvk_plan *plan;
    REQUIRE_OK(cvk_list_plans(context, &where->problem, &options, keep_inexact_recipe, recipe));
    options.recipe = recipe;
    REQUIRE_OK(cvk_plan_create(context, &where->problem, &options, &plan));
    spoiled wrapper = {check_plan_subject(plan), check_shape_of(&where->problem), NONE};
    check_subject subject = wrapper.plan;
    subject.launch = launch;
    subject.user = &wrapper;
    for (; wrapper.planted <= OUTPUT_OFF_A_LITTLE; wrapper.planted++) {
        uint32_t checks = where->checks[wrapper.planted];
        if (!checks && wrapper.planted != NONE) continue;
        check_result result = check_run(check, &subject);
        EXPECT(result.status == (checks ? CHECK_WRONG : CHECK_OK) && (result.caught_by & checks) == checks,
               "%s, %s, fault %d: caught by %#x, error %g, \"%s\"", where->name, family, wrapper.planted,
               result.caught_by, result.error, result.note);
    }
    cvk_plan_destroy(plan);
}

int main(void) {
    cvk_context *context;
    REQUIRE_OK(
        cvk_context_create(&(cvk_context_options){.size = sizeof(cvk_context_options), .device = "cpu"}, &context));
    for (const scene *where = scenes; where < scenes + sizeof scenes / sizeof *scenes; where++) {
        check_result failure;
        checker *check = check_create(context, &where->problem, 7, &failure);
        if (!EXPECT(check, "%s: %s", where->name, failure.note)) continue;
        test_family(context, check, where, "winograd_nonfused");
        test_family(context, check, where, "fft_tiling");
        check_destroy(check);
    }
    cvk_context_destroy(context);
    return test_result();
}
