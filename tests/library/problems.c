/* What the library makes of problems and options that are wrong, too large, or from another release. */
#include <stddef.h>

#include "expect.h"

static const cvk_problem valid = {
    .size = sizeof(cvk_problem), .rank = 2, .n = 2, .c = 4, .k = 6, .input = {8, 9}, .filter = {3, 2}};

static int64_t output[3];

#define EXPECT_INVALID(text, ...)                                                                                      \
    do {                                                                                                               \
        cvk_problem p = valid;                                                                                         \
        __VA_ARGS__;                                                                                                   \
        EXPECT_ERROR(cvk_output_shape(&p, output), CVK_INVALID, text);                                                 \
    } while (0)

static void test_fields(void) {
    EXPECT(cvk_output_shape(&valid, output) == CVK_OK && output[0] == 6 && output[1] == 8, "zeros are the defaults");
    EXPECT_INVALID("operation 99", p.operation = 99);
    EXPECT_INVALID("features has bits (0x1)", p.features = CVK_BIAS_GRADIENT);
    EXPECT_INVALID("bias_type 77", p.bias_type = 77);
    EXPECT_INVALID("x.strides[0] (0) lets outputs overlap", p.operation = CVK_BACKWARD_DATA, p.x.layout = CVK_STRIDED);
    EXPECT_INVALID("w.strides[0] (0) lets outputs overlap", p.operation = CVK_BACKWARD_FILTER,
                   p.w.layout = CVK_STRIDED);
    EXPECT_INVALID("rank is 0", p.rank = 0);
    EXPECT_INVALID("groups is -2", p.groups = -2);
    EXPECT_INVALID("k (6) is not divisible by groups (4)", p.groups = 4);
    EXPECT_INVALID("stride is -1 and has to be at least 1 (axis 2 of 2)", p.stride[1] = -1);
    EXPECT_INVALID("w.type 9", p.w.type = 9);
    EXPECT_INVALID("y.layout -1", p.y.layout = -1);
    EXPECT_INVALID("x.strides[2] cannot be negative", p.x = (cvk_tensor){.layout = CVK_STRIDED, .strides = {1, 1, -1}});
    EXPECT_INVALID("y.strides[0] (0) lets outputs overlap", p.y.layout = CVK_STRIDED);
    EXPECT_INVALID("y.strides[2] (47) lets outputs overlap",
                   p.y = (cvk_tensor){.layout = CVK_STRIDED, .strides = {288, 1, 47, 6}});
}

static void test_overflow(void) {
    EXPECT_INVALID("pad_end (9223372036854775807) is too large", p.pad_end[0] = INT64_MAX);
    EXPECT_INVALID("padded input is too large", p.pad_begin[0] = p.pad_end[0] = INT64_C(1) << 55);
    EXPECT_INVALID("dilated filter extent is too large", p.dilation[0] = INT64_C(1) << 56);
    EXPECT_INVALID("input tensor's size is too large", p.n = INT64_MAX);
    EXPECT_INVALID("filter tensor's size is too large", p.k = INT64_C(1) << 54);
    EXPECT_INVALID("output tensor's size is too large", p.pad_end[0] = p.pad_end[1] = INT64_C(1) << 32);
    EXPECT_INVALID("input tensor's size is too large",
                   p.x = (cvk_tensor){.layout = CVK_STRIDED, .strides = {INT64_MAX}});
}

static void test_struct_sizes(void) {
    EXPECT_INVALID("problem.size is 0", p.size = 0);
    EXPECT_ERROR(cvk_output_shape(NULL, output), CVK_INVALID, "problem is NULL");

    cvk_problem older = valid;
    older.size = offsetof(cvk_problem, x);
    older.x.type = 99;
    EXPECT(cvk_output_shape(&older, output) == CVK_OK, "what lies past the size is not read");

    struct {
        cvk_problem known;
        int64_t future;
    } newer = {valid, 0};
    newer.known.size = sizeof newer;
    EXPECT(cvk_output_shape(&newer.known, output) == CVK_OK, "an unknown field at its default does no harm");
    newer.future = 1;
    EXPECT_ERROR(cvk_output_shape(&newer.known, output), CVK_UNSUPPORTED, "does not know");
}

static void test_contexts(void) {
    cvk_context *context;
    const char *const bad_devices[] = {"", "gpu", "cuda:", "cuda:-1", "cuda:1x", "cuda:99999999999", "cpu:sse"};
    for (size_t i = 0; i < sizeof bad_devices / sizeof *bad_devices; i++) {
        const cvk_context_options options = {.size = sizeof options, .device = bad_devices[i]};
        EXPECT(cvk_context_create(&options, &context) == CVK_INVALID && !context, "'%s'", bad_devices[i]);
    }
    cvk_context_options options = {.size = sizeof options, .device = "cuda:4096"};
    EXPECT(cvk_context_create(&options, &context) == CVK_NO_DEVICE, "%s", cvk_last_error());
    options = (cvk_context_options){.size = sizeof options, .threads = -1};
    EXPECT_ERROR(cvk_context_create(&options, &context), CVK_INVALID, "threads is -1");

    options = (cvk_context_options){.size = sizeof options, .device = "CPU", .threads = 3, .cache_dir = "here"};
    REQUIRE_OK(cvk_context_create(&options, &context));
    cvk_context_info info = {.size = offsetof(cvk_context_info, note), .ordinal = 77};
    REQUIRE_OK(cvk_context_describe(context, &info));
    EXPECT(info.threads == 3 && !strcmp(info.cache_dir, "here"), "the options are kept");
    EXPECT(info.ordinal == 77, "what lies past the size is not written");
    cvk_context_destroy(context);
}

static void test_tensor_bytes(void) {
    cvk_problem p = {sizeof p,
                     .rank = 1,
                     .n = 2,
                     .c = 3,
                     .k = 5,
                     .input = {7},
                     .filter = {2},
                     .x = {CVK_F16, CVK_STRIDED, {100, 1, 4}},
                     .w.layout = CVK_NHWC,
                     .y = {CVK_F32, .layout = CVK_NCHW_VECT_C4}};
    uint64_t bytes[3];
    REQUIRE_OK(cvk_tensor_bytes(&p, bytes));
    EXPECT(bytes[0] == 254 && bytes[1] == 60 && bytes[2] == 384, "127 halves, 30 halves and 96 floats");
    p.rank = 0;
    EXPECT_ERROR(cvk_tensor_bytes(&p, bytes), CVK_INVALID, "rank");
}

int main(void) {
    test_fields();
    test_overflow();
    test_struct_sizes();
    test_tensor_bytes();
    test_contexts();
    return test_result();
}
