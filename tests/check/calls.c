/* The rest of the checker's interface: peers, rounds, refusals, and data for benchmarks. */
#include <math.h>

#include "check/numbers.h"
#include "expect.h"
#include "naive.h"

static cvk_context *context;

static const naive_conv layer = {{.n = 2, .c = 64, .k = 8, .groups = 1, .h = {9, 3, 1, 2, 0}, .w = {9, 3, 1, 1, 1}},
                                 CVK_F32,
                                 .output_type = CVK_F32};

static check_result check_once(const cvk_problem *problem, const check_subject *subject) {
    check_result result;
    checker *check = check_create(context, problem, 1, &result);
    if (check) result = check_run(check, subject);
    check_destroy(check);
    return result;
}

static check_result check_naive(naive_conv conv, bool is_peer) {
    cvk_problem problem = naive_problem(&conv);
    check_subject subject = naive_subject(&conv);
    subject.is_peer = is_peer;
    return check_once(&problem, &subject);
}

static check_result check_layer(naive_fault fault, bool is_peer) {
    naive_conv conv = layer;
    conv.fault = fault;
    return check_naive(conv, is_peer);
}

static void test_error_figure(void) {
    check_result result = check_layer(NO_FAULT, false);
    EXPECT(result.status == CHECK_OK && result.error > 0.02 && result.error < 0.6, "error %g", result.error);
    result = check_layer(LAST_ROW_UNWRITTEN, false);
    EXPECT(isinf(result.error), "error %g", result.error);
}

static void test_peers(void) {
    check_result result = check_layer(TF32_OPERANDS, true);
    EXPECT(result.status == CHECK_OK && result.error > 1, "error %g, \"%s\"", result.error, result.note);
    const naive_fault wrong_calls[] = {FILTER_FLIPPED, PADS_SWAPPED, TAP_LOST, LAST_ROW_UNWRITTEN};
    for (size_t i = 0; i < sizeof wrong_calls / sizeof *wrong_calls; i++)
        EXPECT(check_layer(wrong_calls[i], true).status == CHECK_WRONG, "fault %d", wrong_calls[i]);
}

static void test_backward_peers(void) {
    naive_shape patches = {.n = 2, .c = 4, .k = 8, .groups = 1, .h = {32, 16, 16, 0, 0}, .w = {32, 16, 16, 0, 0}};
    naive_conv data = {patches, CVK_F32, CVK_F32, .fault = FILTER_FLIPPED};
    naive_conv filter = {layer.shape, CVK_F32, CVK_F32, .fault = ACCUMULATION_IGNORED};
    data.shape.operation = CVK_BACKWARD_DATA;
    filter.shape.operation = CVK_BACKWARD_FILTER;
    filter.shape.features = CVK_ACCUMULATE;
    EXPECT(check_naive(data, true).status == CHECK_WRONG && check_naive(filter, true).status == CHECK_WRONG, "wrong");
    data.fault = filter.fault = TF32_OPERANDS;
    EXPECT(check_naive(data, true).status == CHECK_OK && check_naive(filter, true).status == CHECK_OK, "imprecise");
}

static void test_tiny_cases_are_repeated(void) {
    naive_conv conv = {{.n = 1, .c = 2, .k = 20, .groups = 1, .h = {1, 1, 1, 0, 0}, .w = {1, 1, 1, 0, 0}},
                       CVK_F16,
                       .output_type = CVK_F16};
    cvk_problem problem = naive_problem(&conv);
    check_subject subject = naive_subject(&conv);
    EXPECT(check_once(&problem, &subject).status == CHECK_OK && conv.launches == 2 * 1000 / 20, "%d launches",
           (int)conv.launches);
}

static void expect_failure(check_result result, const char *text) {
    EXPECT(result.status == CHECK_FAILED && isnan(result.error) && strstr(result.note, text), "\"%s\"", result.note);
}

static void test_refusals(void) {
    expect_failure(check_layer(LAUNCH_FAILS, false), "planted failure");

    naive_conv conv = layer;
    check_subject subject = naive_subject(&conv);
    cvk_problem valid = naive_problem(&conv), problem = valid;
    problem.groups = 3;
    expect_failure(check_once(&problem, &subject), "groups");

    problem = valid;
    problem.x = (cvk_tensor){.layout = CVK_STRIDED, .strides = {0, 1, 576, 64}};
    problem.w.layout = CVK_NHWC;
    expect_failure(check_once(&problem, &subject), "overlap");

    problem = valid;
    problem.n = 1LL << 30; /* x and y take 23,328 bytes an image: 25 TB */
    expect_failure(check_once(&problem, &subject), "needs 25048");

    subject.workspace_bytes = 1ULL << 50;
    expect_failure(check_once(&valid, &subject), "workspace needs 1125899906842624 bytes");
}

/* x is two channels of three pixels, with a gap after the first channel. */
static void test_benchmark_data(void) {
    cvk_problem dense = {.size = sizeof dense, .rank = 1, .n = 1, .c = 2, .k = 5, .input = {3}, .filter = {2}};
    dense.x.type = CVK_F16;
    dense.y.type = CVK_F32;
    cvk_problem gapped = dense;
    gapped.x = (cvk_tensor){.type = CVK_F16, .layout = CVK_STRIDED, .strides = {8, 4, 1}};
    EXPECT(check_tensor_bytes(&dense, CHECK_X) == 12 && check_tensor_bytes(&gapped, CHECK_X) == 14, "of x");
    EXPECT(check_tensor_bytes(&dense, CHECK_W) == 40 && check_tensor_bytes(&dense, CHECK_Y) == 40, "of w and y");

    uint16_t first[8] = {0}, second[8] = {0};
    EXPECT(check_fill_random(context, &dense, CHECK_X, 1, first).status == CHECK_OK, "dense");
    EXPECT(check_fill_random(context, &gapped, CHECK_X, 1, second).status == CHECK_OK, "gapped");
    double values[6];
    check_decode(CVK_F16, first, 6, values);
    for (int32_t i = 0; i < 6; i++)
        EXPECT(fabs(values[i]) >= 0.5 && fabs(values[i]) < 1 && first[i] == second[i % 2 * 4 + i / 2], "at %d", i);
    EXPECT(first[6] == 0 && second[3] == 0xFFFF && second[7] == 0, "the gap is poisoned, and nothing past the end");
}

int main(void) {
    REQUIRE_OK(
        cvk_context_create(&(cvk_context_options){.size = sizeof(cvk_context_options), .device = "cpu"}, &context));
    test_error_figure();
    test_peers();
    test_backward_peers();
    test_tiny_cases_are_repeated();
    test_refusals();
    test_benchmark_data();
    cvk_context_destroy(context);
    return test_result();
}
