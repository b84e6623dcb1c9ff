/* Results of the epilogue that were worked out by hand, and the error of its curves. */
#include <float.h>
#include <math.h>

#include "core/arithmetic.h"
#include "epilogues.h"
#include "expect.h"

static void finish_line(cvk_cpu *cpu, const cvk_epilogue *epilogue, const cvk_epilogue_args *args, const tensor *sums,
                        const tensor *results) {
    const cvk_primitive primitive = {.kind = CVK_REARRANGE,
                                     .move = {.from.type = sums->type,
                                              .to.type = results->type,
                                              .rank = 1,
                                              .axes = {{.extent = sums->high + 1, .from = 1, .to = 1}},
                                              .limit = 1,
                                              .terms = 1,
                                              .epilogue = *epilogue}};
    run_step(cpu, (cvk_step){.primitive = primitive, .kernel = list_kernels(cpu, &primitive).kernels[0]},
             (cvk_operands){.a = sums->origin, .result = results->origin, .epilogue = *args});
}

enum { SCALED = CVK_SCALE | CVK_Y_ZERO_POINT, WHOLE = CVK_RESIDUAL | CVK_Y_ZERO_POINT };

typedef struct {
    const char *name;
    int32_t type;
    uint32_t features;
    int32_t activation, zero_point;
    double sum, scale, bias, residual, expected;
} known_result;

static const known_result known_results[] = {
    {"a tie goes to even before an odd zero point", CVK_I8, SCALED, CVK_IDENTITY, 3, 5, 0.5, 0, 0, 5},
    {"a negative tie", CVK_U8, SCALED, CVK_IDENTITY, 255, -7, 0.5, 0, 0, 251},
    {"only the total saturates", CVK_I8, SCALED, CVK_IDENTITY, -128, 250, 1, 0, 0, 122},
    {"only the total saturates in i32", CVK_I32, SCALED, CVK_IDENTITY, -300, 1 << 30, 2, 0, 0, 2147483348},
    {"i32 saturates", CVK_I32, SCALED, CVK_IDENTITY, 300, INT32_MAX - 127, 1, 0, 0, INT32_MAX},
    {"ReLU stops at the zero point", CVK_U8, SCALED, CVK_RELU, 9, -40, 1, 0, 0, 9},
    {"a NaN becomes the zero point", CVK_U8, SCALED, CVK_RELU, 9, 0, INFINITY, 0, 0, 9},
    {"an infinity saturates", CVK_I8, SCALED, CVK_IDENTITY, 9, -1, INFINITY, 0, 0, -128},
    {"the bias is fused", CVK_F32, CVK_SCALE | CVK_BIAS, CVK_IDENTITY, 0, 4097, 4097, -16785408, 0, 1},
    {"whole sums keep every bit", CVK_I32, WHOLE, CVK_RELU, 7, 16777217, 1, 0, 9, 16777226},
    {"whole sums wrap", CVK_I32, CVK_RESIDUAL, CVK_IDENTITY, 0, INT32_MAX, 1, 0, 1, INT32_MIN},
    {"hard swish", CVK_F32, CVK_SCALE, CVK_HSWISH, 0, -3, 0.5, 0, 0, -0.375},
};

/* With whole vectors and a part of one. */
static void test_known_result(cvk_cpu *cpu, const known_result *row) {
    tensor sums = {.type = CVK_I32, .high = 18}, results = {.type = row->type, .high = sums.high};
    map_tensor(&sums, true);
    map_tensor(&results, true);
    for (int64_t i = 0; i <= sums.high; i++) {
        set_element(&sums, i, row->sum);
        set_element(&results, i, row->residual);
    }
    const float bias = (float)row->bias;
    const cvk_epilogue epilogue = {
        .features = row->features, .activation = row->activation, .bias_type = CVK_F32, .channels = 1};
    cvk_epilogue_args args = scaling_epilogue(CVK_I32, row->scale).args;
    args.bias = &bias;
    args.residual = results.origin;
    args.y_zero_point = row->zero_point;
    finish_line(cpu, &epilogue, &args, &sums, &results);
    for (int64_t i = 0; i <= sums.high; i++)
        EXPECT(get_element(&results, i) == row->expected, "%s on %s: %.17g", row->name, cpu->set.i32->name,
               get_element(&results, i));
    unmap_tensor(&sums);
    unmap_tensor(&results);
}

static long double curve(int32_t activation, long double value) {
    return activation == CVK_SILU ? value / (1 + expl(-value)) : value * (1 + erfl(value / sqrtl(2))) / 2;
}

/* A fine grid around 0, and then every size up to the largest, of both signs. Integers go by 2^-10. */
static void test_curve(cvk_cpu *cpu, int32_t activation, int32_t sum_type) {
    enum { GRID = 20000, SIZES = 2 * 100 * 8 };
    const double scale = sum_type == CVK_I32 ? 0x1p-10 : 1, bound = sum_type == CVK_F64 ? 0x1p-50 : 0x1p-21;
    tensor sums = {.type = sum_type, .high = GRID + SIZES + 1};
    tensor results = {.type = sum_type == CVK_F64 ? CVK_F64 : CVK_F32, .high = sums.high};
    map_tensor(&sums, true);
    map_tensor(&results, true);
    for (int64_t i = 0; i < GRID + SIZES; i++) {
        const double size = i < GRID ? (double)i * 0.00037 : exp2((double)(i - GRID) / 8 - 73);
        set_element(&sums, i, (i % 2 ? -size : size) / scale);
    }
    set_element(&sums, sums.high - 1, -FLT_MAX);
    set_element(&sums, sums.high, NAN);
    test_epilogue fused = scaling_epilogue(sum_type, scale);
    fused.epilogue.activation = activation;
    finish_line(cpu, &fused.epilogue, &fused.args, &sums, &results);
    for (int64_t i = 0; i <= sums.high; i++) {
        const double value = get_element(&sums, i) * scale, result = get_element(&results, i);
        EXPECT(isnan(value) ? isnan(result) : fabsl(result - curve(activation, value)) <= bound * fabs(value),
               "activation %d of %a on %s: %a", activation, value, cpu->set.i32->name, result);
    }
    unmap_tensor(&sums);
    unmap_tensor(&results);
}

int main(void) {
    static const int32_t sum_types[] = {CVK_F32, CVK_F64, CVK_I32};
    for (int set = 0; set < SET_COUNT; set++) {
        cvk_cpu *cpu = open_set(set, 1);
        if (!cpu) continue;
        for (int i = 0; i < CVK_COUNT(known_results); i++) test_known_result(cpu, &known_results[i]);
        for (int i = 0; i < CVK_COUNT(sum_types); i++) {
            test_curve(cpu, CVK_SILU, sum_types[i]);
            test_curve(cpu, CVK_GELU, sum_types[i]);
        }
        close_set(cpu);
    }
    return test_result();
}
