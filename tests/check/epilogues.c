/* The forward epilogue, zero points and filters per sample: the checker must pass a plain implementation, and catch
 * its faults. */
#include <math.h>

#include "check/epilogue.h"
#include "scenes.h"

enum {
    FUSED = CVK_BIAS | CVK_RESIDUAL,
    ZERO_POINTS = CVK_X_ZERO_POINT | CVK_Y_ZERO_POINT,
    QUANTISED = FUSED | ZERO_POINTS | CHECK_ALL_SCALES
};

static const scene scenes[] = {
    {"f16, fused",
     {SMALL, .x.type = CVK_F16, .features = FUSED, .activation = CVK_RELU},
     {{BIAS_PER_SPLIT, CHECK_EXACT, "exact: y["},
      {BIAS_OF_FIRST_GROUP, CHECK_EXACT, "exact: y[0,7,"},
      {RESIDUAL_AFTER_ACTIVATION, CHECK_EXACT, "exact: y["},
      {ROUNDED_BEFORE_BIAS, CHECK_REAL, "real: y["},
      {RESIDUAL_READ_LATE, CHECK_EXACT, " with the residual in place"},
      {RESIDUAL_READ_FROM_OUTPUT, CHECK_EXACT, "exact: y["},
      {RESIDUAL_WRITTEN, CHECK_GUARDS, "guards: residual[0,0,0,0] was written"},
      {BIAS_WRITTEN, CHECK_GUARDS, "guards: memory at -1 from bias[0] was written"},
      {ZEROS_UNWRITTEN, CHECK_GUARDS, " is NaN"}}},
    {"f32, clamped",
     {DEEP, .features = FUSED, .activation = CVK_CLAMP, .clamp = {0, 6}},
     {{OPERANDS_IN_BF16, CHECK_REAL, "real: y["}, {RESIDUAL_AFTER_ACTIVATION, CHECK_EXACT, "exact: y["}}},
    {"f32, GELU",
     {SMALL, .features = CVK_BIAS | CVK_CHANNEL_SCALES, .activation = CVK_GELU},
     {{GELU_BY_TANH, CHECK_REAL, "y["}, {SCALES_OF_FIRST_GROUP, CHECK_EXACT, "exact: y["}}},
    {"f64, SiLU",
     {SMALL, .x.type = CVK_F64, .features = FUSED | CHECK_ALL_SCALES, .activation = CVK_SILU},
     {{SUMS_IN_F32, CHECK_REAL, "real: y["}}},
    {"quantised",
     {SMALL, .x.type = CVK_U8, .features = QUANTISED, .activation = CVK_RELU},
     {{PADDING_IS_ZERO, CHECK_EXACT, "exact: y["},
      {DIFFERENCE_CLAMPED, CHECK_EXACT, "exact: y["},
      {TIES_AWAY_FROM_ZERO, CHECK_EXACT, "exact: y["},
      {ZERO_POINT_BEFORE_ROUNDING, CHECK_EXACT, "exact: y["},
      {RESIDUAL_KEEPS_ZERO_POINT, CHECK_EXACT, "exact: y["},
      {RESIDUAL_READ_LATE, CHECK_EXACT, " with the residual in place"},
      {BIAS_AFTER_SCALE, CHECK_EXACT, "exact: y["},
      {BIAS_OF_FIRST_GROUP, CHECK_EXACT, "exact: y["},
      {NOT_CLAMPED, CHECK_EXACT, "exact: y["}}},
    {"i8 to f32, float bias",
     {SMALL, .x.type = CVK_I8, .y.type = CVK_F32, .features = CVK_SCALE | CVK_BIAS, .bias_type = CVK_F32},
     {{NOT_FUSED, CHECK_EXACT, "exact: y["}, {BIAS_PER_SPLIT, CHECK_EXACT, "exact: y["}}},
    {"i8, hard swish",
     {SMALL, .x.type = CVK_I8, .features = QUANTISED, .activation = CVK_HSWISH},
     {{GELU_BY_TANH, CHECK_EXACT, "exact: y["}, {PADDING_IS_ZERO, CHECK_EXACT, "exact: y["}}},
    {"a filter per sample",
     {SMALL, .x.type = CVK_I8, .x.layout = CVK_NCHW_VECT_C4, .features = CVK_SCALE | CVK_FILTER_PER_SAMPLE},
     {{FIRST_FILTER_FOR_ALL, CHECK_EXACT, "exact: y[1,"}}},
    {"large, f16",
     {LARGE, .x.type = CVK_F16, .features = FUSED, .activation = CVK_RELU},
     {{ONE_WRONG, CHECK_PROJECTION, "projection: "}, {RESIDUAL_READ_LATE, CHECK_PROJECTION, " in place"}}},
    {"large, bf16, clamped",
     {LARGE, .x.type = CVK_BF16, .features = CVK_CHANNEL_SCALES, .activation = CVK_CLAMP, .clamp = {0, 6}},
     {{ONE_WRONG, CHECK_PROJECTION, "projection: "}}},
    {"large, quantised, a filter per sample",
     {LARGE, .x.type = CVK_I8, .features = CVK_SCALE | CVK_BIAS | ZERO_POINTS | CVK_FILTER_PER_SAMPLE,
      .activation = CVK_SILU},
     {{ONE_WRONG, CHECK_PROJECTION, "projection: "}}},
};

/* On any one set of data, ReLU would hide each of these faults in about half of the channels. */
static void test_nothing_is_hidden(int32_t type) {
    cvk_problem problem = {SMALL, .x.type = type, .features = CVK_SCALE | FUSED, .activation = CVK_RELU};
    checker *check = create(&problem, 3);
    for (int64_t chosen = -7; chosen < 7; chosen++)
        for (plain_fault fault = ONE_SUM_NEGATIVE; fault <= ONE_NOT_ACTIVATED; fault++)
            EXPECT(run(check, (plain_conv){problem, fault, chosen}, false).caught_by & CHECK_EXACT,
                   "type %d, fault %d, channel %d", type, fault, (int)chosen + 7);
    check_destroy(check);
}

/* The samples miss the one output, and the projection has no negative sum. On reals, half of the channels do. */
static void test_range_of_a_large_case(void) {
    cvk_problem problem = {LARGE, .activation = CVK_RELU};
    checker *check = create(&problem, 1);
    check_result result = {.status = CHECK_OK};
    for (int64_t chosen = 2; chosen < 10 && result.status == CHECK_OK; chosen++)
        result = run(check, (plain_conv){problem, ONE_NOT_ACTIVATED, chosen}, false);
    EXPECT(strstr(result.note, "the activation allows 0 to inf"), "\"%s\"", result.note);
    check_destroy(check);
}

static void test_peers(int32_t type, uint32_t features, plain_fault imprecise) {
    cvk_problem problem = {SMALL, .x.type = type, .features = features, .activation = CVK_RELU};
    checker *check = create(&problem, 1);
    const plain_fault faults[] = {imprecise, RESIDUAL_READ_LATE, BIAS_PER_SPLIT, RESIDUAL_AFTER_ACTIVATION};
    for (int32_t i = 0; i < 4; i++)
        EXPECT(run(check, (plain_conv){problem, faults[i], 0}, true).status == (i < 2 ? CHECK_OK : CHECK_WRONG),
               "type %d, fault %d", type, faults[i]);
    check_destroy(check);
}

static check_source constant(int64_t value) { return (check_source){.first = value, .choices = 1}; }

/* v = (sum + 6) / 4 - 1, with the residual's -2 halved. y = 2 activation(v) + 11. */
static void test_worked_examples(void) {
    static const struct {
        int32_t activation;
        double sum, y;
    } examples[] = {{CVK_IDENTITY, 3, 13}, /* 2.5 goes to 2 before the zero point; 13.5 would go to 14 */
                    {CVK_IDENTITY, -9, 7}, /* -3.5 */
                    {CVK_RELU, -9, 11},    /* 0 */
                    {CVK_CLAMP, 98, 17},   /* v = 25 becomes 3 */
                    {CVK_HSWISH, -8, 10},  /* v = -1.5 becomes -0.375 */
                    {CVK_SILU, 2, 12},     /* v = 1 becomes 0.73 */
                    {CVK_GELU, 2, 13}};    /* v = 1 becomes 0.84 */
    check_data data = {.scale = 0.125F, .residual_scale = 0.5F, .output_scale = 2};
    data.of[CHECK_BIAS] = constant(6);
    data.of[CHECK_CHANNEL_SCALES] = constant(2);
    data.of[CHECK_RESIDUAL] = constant(-2);
    data.of[CHECK_RESIDUAL].zero_point = 11;
    for (size_t i = 0; i < sizeof examples / sizeof *examples; i++) {
        cvk_problem problem = {SMALL, .x.type = CVK_I8, .features = QUANTISED, .activation = examples[i].activation,
                               .clamp = {-1, 3}};
        check_shape shape = check_shape_of(&problem);
        double y = check_apply_epilogue(&shape, &data, examples[i].sum, &(check_point){{0}}).value;
        EXPECT(y == examples[i].y, "example %d gives %g", (int)i, y);
    }
}

/* On the data that benchmarks use, most values that an 8-bit result can have occur, and a few outputs are clamped. */
static void test_benchmark_data(int32_t type, uint32_t features, int32_t activation) {
    enum { OUTPUTS = 5 * 8 * 25 };
    plain_conv conv = {
        .problem = {sizeof(cvk_problem), DEEP, .x.type = type, .features = features, .activation = activation}};
    void *memory[CHECK_ALL_TENSORS];
    for (check_tensor tensor = 0; tensor < CHECK_ALL_TENSORS; tensor++) {
        REQUIRE_OK(cvk_alloc(context, check_tensor_bytes(&conv.problem, tensor), &memory[tensor]));
        check_fill_random(context, &conv.problem, tensor, 1, memory[tensor]);
    }
    check_buffers buffers = check_scalars(&conv.problem, 1);
    buffers.a = memory[CHECK_X];
    buffers.b = memory[CHECK_W];
    buffers.out = memory[CHECK_Y];
    buffers.bias = memory[CHECK_BIAS];
    buffers.channel_scales = memory[CHECK_CHANNEL_SCALES];
    buffers.residual = memory[CHECK_RESIDUAL];
    plain_subject(&conv).launch(&conv, &buffers);
    int32_t counts[256] = {0}, distinct = 0;
    for (int32_t i = 0; i < OUTPUTS; i++) distinct += !counts[((uint8_t *)buffers.out)[i]]++;
    int32_t clamped = counts[(int32_t)check_format_of(type)->most];
    EXPECT(distinct > (activation ? 100 : 150) && clamped > 5 && clamped < OUTPUTS / 8,
           "type %d, features %#x: %d values, %d clamped", type, features, distinct, clamped);
    for (check_tensor tensor = 0; tensor < CHECK_ALL_TENSORS; tensor++) cvk_free(context, memory[tensor]);
}

int main(void) {
    REQUIRE_OK(
        cvk_context_create(&(cvk_context_options){.size = sizeof(cvk_context_options), .device = "cpu"}, &context));
    test_worked_examples();
    for (size_t i = 0; i < sizeof scenes / sizeof *scenes; i++) test_scene(&scenes[i]);
    test_nothing_is_hidden(CVK_F16);
    test_nothing_is_hidden(CVK_I8);
    test_range_of_a_large_case();
    test_peers(CVK_F16, FUSED, ROUNDED_BEFORE_BIAS);
    test_peers(CVK_I8, QUANTISED, TRUNCATED);
    for (int32_t type = CVK_I8; type <= CVK_U8; type++) {
        test_benchmark_data(type, CVK_SCALE, CVK_IDENTITY);
        test_benchmark_data(type, CVK_SCALE | FUSED, CVK_RELU);
        test_benchmark_data(type, QUANTISED, CVK_SILU);
    }
    for (uint64_t seed = 1; seed <= 200; seed++) {
        cvk_problem problem = check_draw_problem(&(check_draw_limits){CVK_FORWARD, .most_products = 20000}, seed);
        check_draw_epilogue(seed, &problem);
        test_sound(problem, seed);
    }
    cvk_context_destroy(context);
    return test_result();
}
