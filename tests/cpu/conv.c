/* Every kernel of `contract` and `stencil` against plain loops, and against each other's bits. */
#include <inttypes.h>
#include <math.h>

#include "cases.h"
#include "core/arithmetic.h"
#include "expect.h"

static double reference_sum(const test_case *test, const int64_t out[RANK]) {
    const cvk_conv *conv = &test->conv;
    double sum = 0;
    int64_t filter[RANK] = {out[GROUP], out[CHANNEL]}, in[RANK] = {out[GROUP], out[OUTER]};
    if (cvk_volume(conv->taps) == 0) return 0;
    do {
        const bool inside = find_input(conv, out, filter, in);
        for (int64_t c = 0; inside && c < conv->c; c++) {
            const int64_t weight = offset_of(&conv->filter, filter) + c * conv->filter.channel;
            double value = get_element(&test->in, offset_of(&conv->in, in) + c * conv->in.channel);
            if (conv->has_zero_point) value = add_product(CVK_I32, value, test->fused.args.x_zero_point, -1);
            sum = add_product(test->in.type, sum, value, get_element(&test->filter, weight));
        }
    } while (next_index(CVK_AXES, conv->taps, filter + SPACE));
    return sum;
}

static void compute_reference(const test_case *test) {
    const cvk_conv *conv = &test->conv;
    const int64_t extents[RANK] = {conv->groups, conv->n, conv->k, conv->output[0], conv->output[1], conv->output[2]};
    int64_t index[RANK] = {0};
    do {
        const result_place place = {offset_of(&conv->out, index), index[GROUP] * conv->k + index[CHANNEL]};
        set_result(&test->fused, &test->expected, place, reference_sum(test, index));
    } while (next_index(RANK, extents, index));
}

static kernel_list check_kind(cvk_cpu *cpu, const test_case *test, cvk_primitive_kind kind, bool rounds) {
    const cvk_primitive primitive = {.kind = kind, .conv = test->conv};
    const kernel_list list = list_kernels(cpu, &primitive);
    for (const cvk_kernel *kernel = list.kernels; kernel < list.kernels + list.count; kernel++) {
        EXPECT(kernel->seconds > 0 && isfinite(kernel->seconds), "%s: %s", test->name, kernel->name);
        /* Thin tiles and sliding groups add in an order of their own, which no thread count may change. */
        const bool own_order = rounds && (strstr(kernel->name, "thin") || strstr(kernel->name, "slide_groups"));
        tensor expected = test->expected;
        if (own_order) {
            cvk_cpu alone = *cpu;
            alone.threads = 1;
            map_tensor(&expected, false);
            const kernel_list same = list_kernels(&alone, &primitive);
            run_case(&alone, test, primitive, &same.kernels[kernel - list.kernels], &expected);
        }
        run_case(cpu, test, primitive, kernel, &test->out);
        const int64_t at = first_difference(&test->out, &expected);
        EXPECT(at == INT64_MAX, "%s: %s on %d threads gives %.17g for %.17g at %" PRId64, test->name, kernel->name,
               cpu->threads, get_element(&test->out, at), get_element(&expected, at), at);
        if (own_order) unmap_tensor(&expected);
    }
    return list;
}

static void check_kernels(cvk_cpu *cpu, const test_case *test, bool rounds) {
    const cvk_view *in = &test->conv.in, *out = &test->conv.out;
    const int32_t sum_type = cvk_sum_type(in->place.type);
    const bool bytes = cvk_type_bytes(test->in.type) == 1 && cvk_type_bytes(test->filter.type) == 1;
    const bool written = out->place.type == sum_type || sum_type == CVK_I32;
    const bool in_place = (in->place.type == sum_type || bytes) && written && in->channel == 1 && out->channel == 1;
    const bool matrix = in_place || (sum_type != CVK_I32 && cvk_max(test->conv.c, test->conv.k) > 3);
    EXPECT(check_kind(cpu, test, CVK_STENCIL, rounds).count > 0, "%s", test->name);
    if (test->conv.has_zero_point) return;
    /* AMX comes last in the list, and also takes thin groups. */
    const kernel_list list = check_kind(cpu, test, CVK_CONTRACT, rounds);
    EXPECT((list.count > 0 && !list.kernels[0].uses_matrix_units) == matrix, "%s", test->name);
}

static void test_random_cases(cvk_cpu *const cpus[SET_COUNT], int32_t sum_type, uint64_t seeds) {
    for (uint64_t seed = 1; seed <= seeds; seed++) {
        test_case test = draw_case(seed, false, sum_type);
        if (seed % 7 < 4) fuse_case(&test, ~seed);
        compute_reference(&test);
        for (int set = 0; set < SET_COUNT; set++) {
            if (!cpus[set]) continue;
            /* Tiny caches cut these small sums and images everywhere. */
            cpus[set]->l1_bytes = 512 << seed % 7;
            cpus[set]->l2_bytes = 4096 << seed % 5;
            check_kernels(cpus[set], &test, false);
        }
        free_case(&test);
    }
}

static void test_thin_cases(cvk_cpu *const cpus[SET_COUNT], int seeds) {
    int slid = 0;
    for (int seed = 1; seed <= seeds; seed++) {
        test_case test = draw_thin_case(seed, false);
        if (seed % 7 < 4) fuse_case(&test, ~seed);
        compute_reference(&test);
        for (int set = 0; set < SET_COUNT; set++) {
            if (!cpus[set]) continue;
            cpus[set]->l1_bytes = 512 << seed % 5;
            cpus[set]->l2_bytes = 4096 << seed % 8;
            cpus[set]->threads = seed % 11 ? 1 : 3;
            const kernel_list list = check_kind(cpus[set], &test, CVK_STENCIL, false);
            slid += set == SET_COUNT - 1 && has_kernel(&list, "slide");
        }
        free_case(&test);
    }
    EXPECT(slid > seeds / 3, "only %d cases had a sliding tile", slid);
}

static const table_row table[] = {
    {"dense", 1, 2, 40, 70, 9, 9, 3, 1, 1, 1, 1, CHANNELS_LAST},
    {"stem", 1, 1, 3, 32, 44, 22, 7, 3, 2, 1, 1, CHANNELS_LAST},
    {"long sum", 1, 1, 4500, 20, 3, 3, 1, 0, 1, 1, 1, CHANNELS_LAST},
    {"many blocks", 1, 3, 8, 16, 30, 30, 1, 0, 1, 1, 1, CHANNELS_LAST},
    {"a class for each pixel", 1, 1, 2, 5, 17, 17, 33, 16, 1, 1, 1, CHANNELS_LAST},
    {"depthwise", 48, 2, 1, 1, 20, 20, 3, 1, 1, 1, 1, CHANNELS_LAST},
    {"depthwise planes", 6, 2, 1, 2, 35, 35, 5, 2, 1, 1, 1, CHANNELS_FIRST},
    {"depthwise in blocks", 70, 1, 1, 1, 4, 3, 13, 6, 1, 1, 1, CHANNELS_LAST},
    {"thin groups", 9, 1, 4, 4, 11, 6, 3, 1, 2, 1, 1, CHANNELS_LAST},
    {"four phases", 1, 2, 40, 70, 7, 14, 3, 1, 1, 1, 2, CHANNELS_LAST},
    {"phases without taps", 1, 3, 24, 40, 7, 13, 1, 0, 1, 1, 2, CHANNELS_LAST},
    {"phases of a stem", 1, 1, 32, 3, 22, 44, 7, 3, 1, 1, 2, CHANNELS_LAST},
    {"phases in planes", 6, 2, 1, 1, 18, 35, 3, 1, 1, 1, 2, CHANNELS_FIRST},
    {"a phase for each pixel", 1, 1, 2, 3, 1, 60, 2, 7, 1, 3, 1000, CHANNELS_LAST},
    {"dense planes", 1, 1, 19, 66, 9, 5, 3, 1, 2, 1, 1, CHANNELS_FIRST},
    {"pointwise planes", 2, 1, 5, 100, 9, 9, 1, 0, 1, 1, 1, CHANNELS_FIRST},
    {"many groups", 700, 1, 6, 20, 1, 1, 1, 0, 1, 1, 1, GROUPS_FIRST},
    {"groups of two taps", 36, 5, 9, 34, 3, 2, 2, 0, 1, 1, 1, GROUPS_FIRST},
    {"all padding", 1, 1, 4, 9, 3, 5, 2, 40, 1, 1, 1, CHANNELS_LAST},
    {"far windows", 1, 2, 64, 9, 16, 3, 3, 1LL << 54, 1LL << 54, 1LL << 54, 1, CHANNELS_LAST},
    {"far windows in planes", 1, 2, 3, 2, 600, 3, 3, 1LL << 54, 1LL << 54, 1LL << 54, 1, CHANNELS_FIRST},
};

static void test_exact_sums(cvk_cpu *const cpus[SET_COUNT], const table_row *row, int32_t type) {
    test_case test = table_case(row, false, type);
    uint64_t state = 3 * (row - table) + type;
    /* Each row has an epilogue in some types, and none in the others. */
    if (state % 2) fuse_case(&test, state);
    fill_tensor(&test.in, type == CVK_F64 ? 0x1p-28 : 1, &state);
    fill_tensor(&test.filter, 1, &state);
    compute_reference(&test);
    for (int set = 0; set < SET_COUNT; set++)
        if (cpus[set]) check_kernels(cpus[set], &test, false);
    free_case(&test);
}

/* With sums that round, all kernels and thread counts must agree with one. */
static void test_same_bits(const cvk_cpu *opened, const table_row *row, int32_t type) {
    static const int32_t thread_counts[] = {1, 2, 3, 7};
    const test_case test = table_case(row, false, type);
    uint64_t state = 1;
    fill_tensor(&test.in, type == CVK_F64 ? 0x1p-40 : 0x1p-20, &state);
    fill_tensor(&test.filter, 0x1p-20, &state);
    cvk_cpu cpu = *opened;
    const cvk_primitive stencil = {.kind = CVK_STENCIL, .conv = test.conv};
    const kernel_list list = list_kernels(&cpu, &stencil);
    run_case(&cpu, &test, stencil, list.kernels, &test.expected);
    for (int i = 0; i < CVK_COUNT(thread_counts); i++) {
        cpu.threads = thread_counts[i];
        check_kernels(&cpu, &test, true);
    }
    free_case(&test);
}

/* One tap on planes of several panels, in any float types. */
static void test_pointwise_planes(cvk_cpu *const cpus[SET_COUNT], uint64_t seed) {
    uint64_t state = seed;
    const int64_t side = test_draw(&state, 2, 13), c = test_draw(&state, 1, 9), k = test_draw(&state, 4, 40);
    const table_row row = {"one tap", test_draw(&state, 1, 2), 2, c, k, side, side, 1, 0, 1, 1, 1, CHANNELS_FIRST};
    test_case test = table_case(&row, false, CVK_F32); /* so there is room for the narrower types */
    cvk_conv *conv = &test.conv;
    test.in.type = conv->in.place.type = draw_type(CVK_F32, &state);
    test.expected.type = test.out.type = conv->out.place.type = draw_type(CVK_F32, &state);
    /* Every second column, as a stride leaves them, or else the rows as one line. */
    const bool strided = seed % 4 == 0;
    conv->in.axis[CVK_W] *= strided ? 2 : 1;
    conv->input[CVK_W] = conv->output[CVK_W] = strided ? (side + 1) / 2 : side * side;
    conv->input[CVK_H] = conv->output[CVK_H] = strided ? side : 1;
    if (seed % 3 == 0) fuse_case(&test, seed);
    fill_tensor(&test.in, 1, &state);
    fill_tensor(&test.filter, 1, &state);
    compute_reference(&test);
    for (int set = 0; set < SET_COUNT; set++)
        if (cpus[set]) check_kernels(cpus[set], &test, false);
    free_case(&test);
}

/* The largest products of bytes, which overflow 16 bits in pairs, and 32 bits in a long enough sum. */
static void test_extreme_bytes(cvk_cpu *cpu) {
    static const struct {
        int32_t type;
        double value, channels, sum;
    } rows[] = {{CVK_I8, -128, 2, 32768},
                {CVK_U8, 255, 2, -65280},
                {CVK_I8, -128, 131073, -2147467264},
                {CVK_I32, INT32_MIN + 1, 3, -384}};
    for (int i = 0; i < CVK_COUNT(rows); i++) {
        const table_row row = {"extremes", 1, 1, (int64_t)rows[i].channels, 2, 1, 1, 1, 0, 1, 1, 1, CHANNELS_LAST};
        test_case test = table_case(&row, false, CVK_I32); /* so there is room for the narrower types */
        test.in.type = test.conv.in.place.type = rows[i].type;
        test.filter.type = test.conv.filter.place.type = CVK_I8;
        for (int64_t at = 0; at <= test.in.high; at++) set_element(&test.in, at, rows[i].value);
        for (int64_t at = 0; at <= test.filter.high; at++) set_element(&test.filter, at, -128);
        for (int64_t at = 0; at <= test.out.high; at++) set_element(&test.expected, at, rows[i].sum);
        check_kernels(cpu, &test, false);
        free_case(&test);
    }
}

int main(void) {
    cvk_cpu *cpus[SET_COUNT];
    for (int set = 0; set < SET_COUNT; set++) cpus[set] = open_set(set, 2);
    for (const table_row *row = table; row < table + CVK_COUNT(table); row++) {
        test_exact_sums(cpus, row, CVK_F32);
        test_exact_sums(cpus, row, CVK_F64);
        test_exact_sums(cpus, row, CVK_I32);
    }
    for (uint64_t seed = 1; seed <= 24; seed++) test_pointwise_planes(cpus, seed);
    for (int set = 0; set < SET_COUNT; set++) {
        if (!cpus[set]) continue;
        for (int i = 0; i < CVK_COUNT(table); i++) test_same_bits(cpus[set], &table[i], CVK_F32);
        test_same_bits(cpus[set], table, CVK_F64);
        test_extreme_bytes(cpus[set]);
        cpus[set]->threads = 1;
    }
    test_random_cases(cpus, CVK_F32, 400);
    test_thin_cases(cpus, 200);
    test_random_cases(cpus, CVK_F64, 100);
    test_random_cases(cpus, CVK_I32, 300);
    for (int set = 0; set < SET_COUNT; set++)
        if (cpus[set]) close_set(cpus[set]);
    return test_result();
}
