/* A stored plan must serve no problem that differs in any one field, the ones that the command cannot set included.
 * Nor may anything else that a context keeps: the two problems run back to back, and both are checked. */
#include <stddef.h>

#include "check/check.h"
#include "expect.h"
#include "library/rig.h"

_Static_assert(sizeof(cvk_problem) == offsetof(cvk_problem, clamp) + 2 * sizeof(double), "vary the new field below");

static int32_t origin_of(cvk_context *context, const cvk_problem *problem, uint32_t flags) {
    cvk_plan *plan;
    cvk_plan_info info = {.size = sizeof info};
    REQUIRE_OK(cvk_plan_create(context, problem, &(cvk_plan_options){sizeof(cvk_plan_options), .flags = flags}, &plan));
    REQUIRE_OK(cvk_plan_describe(plan, &info));
    EXPECT((info.measured_seconds > 0) == (info.origin != CVK_ESTIMATED), "%g s", info.measured_seconds);
    cvk_plan_destroy(plan);
    return info.origin;
}

static void store(cvk_context *context, const cvk_problem *problem) {
    EXPECT(origin_of(context, problem, 0) == CVK_ESTIMATED, "nothing is stored yet");
    REQUIRE_OK(cvk_tune(context, 2, (const cvk_problem *[]){problem, problem}, NULL));
    EXPECT(origin_of(context, problem, 0) == CVK_STORED, "after cvk_tune");
    EXPECT(origin_of(context, problem, CVK_MEASURE) == CVK_STORED, "stored or search");
    EXPECT(origin_of(context, problem, CVK_IGNORE_STORED) == CVK_ESTIMATED, "estimate");
}

/* Checks the plan that is made for `key` against the problem. */
static bool computes(cvk_context *context, const cvk_problem *key, const cvk_problem *problem) {
    cvk_plan *plan;
    check_result result;
    REQUIRE_OK(cvk_plan_create(context, key, NULL, &plan));
    checker *check = check_create(context, problem, 1, &result);
    const check_subject subject = check_plan_subject(plan);
    if (EXPECT(check, "%s", result.note)) result = check_run(check, &subject);
    check_destroy(check);
    cvk_plan_destroy(plan);
    return result.status == CHECK_OK;
}

/* The planted fault: a key without the dilation. The stride keeps the output's size. */
static void test_key_that_omits_dilation(cvk_context *context) {
    cvk_problem problem = rig_layer(4, 4, CVK_F32, CVK_NHWC);
    problem.stride[1] = 5;
    cvk_problem dilated = problem;
    dilated.dilation[1] = 2;
    EXPECT(computes(context, &dilated, &dilated) && !computes(context, &problem, &dilated), "the fault shows");
}

#define EXPECT_APART(change)                                                                                           \
    do {                                                                                                               \
        cvk_problem p = base;                                                                                          \
        change;                                                                                                        \
        EXPECT(origin_of(context, &p, 0) == CVK_ESTIMATED, #change);                                                   \
        EXPECT(computes(context, &base, &base) && computes(context, &p, &p), #change);                                 \
    } while (0)

static void test_forward(cvk_context *context) {
    cvk_problem base = rig_layer(4, 4, CVK_F32, CVK_NHWC);
    base.x = (cvk_tensor){CVK_F32, CVK_STRIDED, {8000, 1, 400, 16}};
    base.w.layout = base.y.layout = CVK_NHWC;
    base.features = CVK_BIAS | CVK_RESIDUAL;
    base.bias_type = CVK_F16;
    base.activation = CVK_CLAMP;
    base.clamp[1] = 6;
    store(context, &base);
    static const size_t sizes[] = {offsetof(cvk_problem, n), offsetof(cvk_problem, c), offsetof(cvk_problem, k),
                                   offsetof(cvk_problem, groups)};
    for (size_t i = 0; i < sizeof sizes / sizeof *sizes; i++) EXPECT_APART(*(int64_t *)((char *)&p + sizes[i]) += 2);
    for (int axis = 0; axis < 2; axis++) {
        EXPECT_APART(p.input[axis]++);
        EXPECT_APART(p.filter[axis]++);
        EXPECT_APART(p.stride[axis] = 2);
        EXPECT_APART(p.dilation[axis] = 2);
        EXPECT_APART(p.pad_begin[axis]++);
        EXPECT_APART(p.pad_end[axis]++);
        EXPECT_APART(p.clamp[axis] += 0.5);
    }
    for (int i = 0; i < 4; i++) EXPECT_APART(p.x.strides[i] *= 2);
    static const uint32_t features[] = {
        CVK_SCALE,        CVK_CHANNEL_SCALES,   CVK_BIAS, CVK_RESIDUAL, CVK_RESIDUAL_SCALE,
        CVK_OUTPUT_SCALE, CVK_FILTER_PER_SAMPLE};
    for (size_t i = 0; i < sizeof features / sizeof *features; i++) EXPECT_APART(p.features ^= features[i]);
    EXPECT_APART(p.rank = 1);
    EXPECT_APART(p.bias_type = CVK_BF16);
    EXPECT_APART(p.activation = CVK_RELU);
    EXPECT_APART(p.x.type = CVK_TF32);
    EXPECT_APART(p.w.type = CVK_TF32);
    EXPECT_APART(p.y.type = CVK_TF32);
    EXPECT_APART(p.w.layout = CVK_NCHW);
    EXPECT_APART(p.y.layout = CVK_GNHWC);
}

static void test_other_features(cvk_context *context) {
    cvk_problem base = rig_layer(4, 4, CVK_I8, CVK_NHWC);
    base.features = CVK_X_ZERO_POINT;
    store(context, &base);
    EXPECT_APART(p.features = CVK_Y_ZERO_POINT);
    EXPECT_APART(p.features |= CVK_Y_ZERO_POINT);

    base = rig_layer(4, 4, CVK_F32, CVK_NHWC);
    base.operation = CVK_BACKWARD_FILTER;
    store(context, &base);
    EXPECT_APART(p.operation = CVK_BACKWARD_DATA);
    EXPECT_APART(p.features = CVK_BIAS_GRADIENT);
    EXPECT_APART(p.features = CVK_ACCUMULATE);
    EXPECT(origin_of(context, &base, CVK_MEASURE | CVK_ALLOW_ATOMICS) == CVK_MEASURED, "more plans take a new search");
    EXPECT(origin_of(context, &base, CVK_MEASURE | CVK_IGNORE_STORED) == CVK_MEASURED, "always search");
}

/* A search under other options is another search. */
static void test_options(cvk_context *context) {
    const cvk_problem problem = rig_layer(2, 2, CVK_F32, CVK_NHWC);
    const cvk_plan_options variants[] = {{0},
                                         {.flags = CVK_PACKED_FILTER},
                                         {.flags = CVK_NO_WORKSPACE},
                                         {.flags = CVK_UNALIGNED},
                                         {.flags = CVK_NO_TRANSFORMS},
                                         {.workspace_limit = 1 << 20},
                                         {.algorithm = "direct"},
                                         {.algorithm = "-direct"},
                                         {.kernel = "*direct*"}};
    for (size_t i = 0; i < sizeof variants / sizeof *variants; i++) {
        cvk_plan_options options = variants[i];
        options.size = sizeof options;
        options.flags |= CVK_MEASURE;
        char recipe[RIG_NAME_BYTES];
        EXPECT(rig_try(context, &problem, options, recipe).origin == CVK_MEASURED, "options %zu", i);
        EXPECT(rig_try(context, &problem, options, recipe).origin == CVK_STORED, "options %zu again", i);
    }
}

int main(void) {
    cvk_context *context;
    REQUIRE_OK(cvk_context_create(&(cvk_context_options){sizeof(cvk_context_options), 1, "cpu", ""}, &context));
    test_forward(context);
    test_other_features(context);
    test_options(context);
    test_key_that_omits_dilation(context);
    cvk_context_destroy(context);
    return test_result();
}
