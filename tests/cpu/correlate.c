/* Every kernel of `correlate` and `stencil_correlate` against plain loops. */
#include <inttypes.h>
#include <math.h>

#include "cases.h"
#include "core/arithmetic.h"
#include "expect.h"

typedef struct {
    test_case *test;
    bool sums_only, accumulates;
} request;

static void filter_extents(const cvk_conv *conv, int64_t extents[RANK]) {
    const int64_t sizes[RANK] = {conv->groups, conv->k, conv->c, conv->taps[0], conv->taps[1], conv->taps[2]};
    memcpy(extents, sizes, sizeof sizes);
}

static double old_value(request asked, int64_t offset) { return asked.accumulates ? (double)(offset % 13) : 0; }

static double reference_sum(request asked, const int64_t filter[RANK]) {
    const test_case *test = asked.test;
    const cvk_conv *conv = &test->conv;
    int64_t out[RANK] = {filter[GROUP], 0, filter[OUTER]}, in[RANK] = {filter[GROUP], 0, filter[CHANNEL]};
    double sum = 0;
    do {
        if (!find_input(conv, out, filter, in)) continue;
        const int64_t x = offset_of(&conv->in, in), dy = offset_of(&conv->out, out);
        for (int64_t n = 0; n < conv->n; n++)
            sum += (asked.sums_only ? 1 : get_element(&test->in, x + n * conv->in.outer)) *
                   get_element(&test->out, dy + n * conv->out.outer);
    } while (next_index(CVK_AXES, conv->output, out + SPACE));
    return sum;
}

static void compute_reference(request asked) {
    int64_t extents[RANK], index[RANK] = {0};
    filter_extents(&asked.test->conv, extents);
    do {
        const int64_t offset = offset_of(&asked.test->conv.filter, index);
        set_element(&asked.test->expected, offset, reference_sum(asked, index) + old_value(asked, offset));
    } while (next_index(RANK, extents, index));
}

/* Sets each element of the filter to its old value, plus its terms among the partial sums if there are any. */
static void write_filter(request asked, const cvk_step *step, const tensor *partials) {
    int64_t extents[RANK], index[RANK] = {0};
    filter_extents(&asked.test->conv, extents);
    do {
        const int64_t offset = offset_of(&asked.test->conv.filter, index);
        double sum = old_value(asked, offset);
        for (int64_t i = 0; partials && i < step->kernel.partials; i++)
            sum += get_element(partials, offset_of(&step->primitive.conv.filter, index) + i * step->partial_stride);
        set_element(&asked.test->filter, offset, sum);
    } while (next_index(RANK, extents, index));
}

/* Points the step at partial sums, as cvk_kernel.partials asks. */
static tensor redirect(cvk_step *step) {
    cvk_conv *conv = &step->primitive.conv;
    cvk_view *view = &conv->filter;
    *view = (cvk_view){.place.type = cvk_sum_type(view->place.type), .channel = 1, .outer = conv->c};
    for (int axis = CVK_W; axis >= CVK_D; view->outer *= conv->taps[axis--]) view->axis[axis] = view->outer;
    view->group = view->outer * conv->k;
    step->partial_stride = cvk_round_up(view->group * conv->groups, 4);
    step->primitive.accumulates = false;
    tensor partials = {.type = view->place.type, .high = view->group * conv->groups - 1};
    span_axis(&partials, step->kernel.partials, step->partial_stride);
    map_tensor(&partials, true);
    return partials;
}

static void run_request(cvk_cpu *cpu, request asked, cvk_step step) {
    const test_case *test = asked.test;
    cvk_operands operands = {
        .a = asked.sums_only ? NULL : test->in.origin, .b = test->out.origin, .result = test->filter.origin};
    clear_tensor(&test->filter);
    if (step.kernel.partials <= 1) {
        if (asked.accumulates) write_filter(asked, &step, NULL);
        run_step(cpu, step, operands);
        return;
    }
    const tensor partials = redirect(&step);
    operands.result = partials.origin;
    run_step(cpu, step, operands);
    write_filter(asked, &step, &partials);
    unmap_tensor(&partials);
}

/* Returns how many kernels were offered. */
static int check_kind(cvk_cpu *cpu, request asked, cvk_primitive_kind kind) {
    const test_case *test = asked.test;
    const cvk_primitive primitive = {
        .kind = kind, .accumulates = asked.accumulates, .sums_only = asked.sums_only, .conv = test->conv};
    const kernel_list list = list_kernels(cpu, &primitive);
    bool needs_no_workspace = false, splits = false;
    for (const cvk_kernel *kernel = list.kernels; kernel < list.kernels + list.count; kernel++) {
        EXPECT(kernel->seconds > 0 && isfinite(kernel->seconds), "%s: %s", test->name, kernel->name);
        needs_no_workspace |= kernel->partials <= 1 && kernel->scratch_bytes == 0;
        splits |= kernel->partials > 1;
        run_request(cpu, asked, (cvk_step){.primitive = primitive, .kernel = *kernel});
        const int64_t at = first_difference(&test->filter, &test->expected);
        EXPECT(at == INT64_MAX, "%s: %s on %d threads gives %.17g for %.17g at %" PRId64, test->name, kernel->name,
               cpu->threads, get_element(&test->filter, at), get_element(&test->expected, at), at);
    }
    const bool stages = list.count > 0 && strstr(list.kernels->name, "staged");
    EXPECT(list.count == 0 || (needs_no_workspace != stages && (kind != CVK_CORRELATE || splits != asked.accumulates)),
           "%s", test->name);
    return list.count;
}

/* Returns whether `correlate` took the case. */
static bool check_kernels(cvk_cpu *cpu, request asked) {
    EXPECT(check_kind(cpu, asked, CVK_STENCIL_CORRELATE) > 0, "%s", asked.test->name);
    return !asked.sums_only && check_kind(cpu, asked, CVK_CORRELATE) > 0;
}

static void make_bias_gradient(cvk_conv *conv) {
    conv->c = 1;
    conv->in = (cvk_view){.place = conv->out.place, .channel = 1};
    for (int axis = 0; axis < CVK_AXES; axis++) {
        conv->input[axis] = conv->output[axis];
        conv->taps[axis] = conv->stride[axis] = conv->dilation[axis] = 1;
        conv->pad[axis] = 0;
    }
}

static void test_random_cases(cvk_cpu *const cpus[SET_COUNT], int32_t sum_type, int seeds) {
    int products = 0;
    for (int seed = 1; seed <= seeds; seed++) {
        test_case test = draw_case(seed, true, sum_type);
        const request asked = {&test, .sums_only = seed % 7 == 0, .accumulates = seed % 4 == 0};
        if (asked.sums_only) make_bias_gradient(&test.conv);
        compute_reference(asked);
        for (int set = 0; set < SET_COUNT; set++) {
            if (!cpus[set]) continue;
            cpus[set]->l1_bytes = 512 << seed % 7;
            cpus[set]->l2_bytes = 4096 << seed % 5;
            cpus[set]->threads = seed % 11 ? 1 : 3;
            products += check_kernels(cpus[set], asked) && set == 0;
        }
        free_case(&test);
    }
    EXPECT(products > seeds / 10, "only %d cases were matrix products", products);
}

static void test_thin_cases(cvk_cpu *const cpus[SET_COUNT], int seeds) {
    int slid = 0;
    for (int seed = 1; seed <= seeds; seed++) {
        test_case test = draw_thin_case(seed, true);
        const request asked = {&test, .accumulates = seed % 4 == 0};
        compute_reference(asked);
        for (int set = 0; set < SET_COUNT; set++) {
            if (!cpus[set]) continue;
            cpus[set]->l2_bytes = 4096 << seed % 7;
            cpus[set]->threads = seed % 11 ? 1 : 3;
            check_kind(cpus[set], asked, CVK_STENCIL_CORRELATE);
        }
        const kernel_list list =
            list_kernels(cpus[SET_COUNT - 1], &(cvk_primitive){.kind = CVK_STENCIL_CORRELATE, .conv = test.conv});
        slid += has_kernel(&list, "slide");
        free_case(&test);
    }
    EXPECT(slid > seeds / 3, "only %d cases had a sliding tile", slid);
}

static const table_row table[] = {
    {"dense", 1, 2, 64, 70, 9, 9, 3, 1, 1, 1, 1, CHANNELS_LAST},
    {"strided groups", 3, 2, 24, 13, 17, 9, 3, 1, 2, 1, 1, CHANNELS_LAST},
    {"thin groups", 40, 1, 4, 4, 18, 18, 3, 1, 1, 1, 1, CHANNELS_LAST},
    {"stem", 1, 1, 3, 32, 44, 22, 7, 3, 2, 1, 1, CHANNELS_LAST},
    {"many rows", 1, 3, 5, 700, 10, 10, 1, 0, 1, 1, 1, CHANNELS_LAST},
    {"many blocks", 1, 3, 8, 16, 30, 30, 1, 0, 1, 1, 1, CHANNELS_LAST},
    {"one pixel", 1, 1, 300, 90, 1, 1, 1, 0, 1, 1, 1, CHANNELS_LAST},
    {"a class for each pixel", 1, 1, 2, 5, 17, 17, 33, 16, 1, 1, 1, CHANNELS_LAST},
    {"depthwise", 80, 2, 1, 1, 20, 20, 3, 1, 1, 1, 1, CHANNELS_LAST},
    {"depthwise planes", 6, 2, 1, 2, 35, 35, 5, 2, 1, 1, 1, CHANNELS_FIRST},
    {"large planes", 1, 1, 1, 2, 150, 150, 3, 1, 1, 1, 1, CHANNELS_FIRST},
    {"pointwise planes", 1, 2, 70, 53, 6, 6, 1, 0, 1, 1, 1, CHANNELS_FIRST},
    {"many groups", 700, 1, 6, 20, 1, 1, 1, 0, 1, 1, 1, GROUPS_FIRST},
    {"groups of two taps", 36, 5, 9, 34, 3, 2, 2, 0, 1, 1, 1, GROUPS_FIRST},
    {"all padding", 1, 1, 4, 9, 3, 5, 2, 40, 1, 1, 1, CHANNELS_LAST},
    {"far windows", 1, 2, 64, 9, 16, 3, 3, 1LL << 54, 1LL << 54, 1LL << 54, 1, CHANNELS_LAST},
    {"far windows in planes", 1, 2, 3, 2, 600, 3, 3, 1LL << 54, 1LL << 54, 1LL << 54, 1, CHANNELS_FIRST},
};

static void check_thread_counts(request asked, bool is_matrix) {
    static const int32_t thread_counts[] = {1, 2, 3, 7};
    clear_tensor(&asked.test->expected);
    compute_reference(asked);
    for (int set = 0; set < SET_COUNT; set++) {
        for (int i = 0; i < CVK_COUNT(thread_counts); i++) {
            cvk_cpu *cpu = open_set(set, thread_counts[i]);
            if (!cpu) break;
            EXPECT(check_kernels(cpu, asked) == is_matrix, "%s", asked.test->name);
            close_set(cpu);
        }
    }
}

/* With sums that round, a second run of each kernel must give the bits of the first. */
static void check_repeats(test_case *test) {
    uint64_t state = 2;
    fill_tensor(&test->in, 0x1p-20, &state);
    fill_tensor(&test->out, 0x1p-20, &state);
    cvk_cpu *cpu = open_set(0, 7);
    for (int i = 0; i < 2; i++) {
        const cvk_primitive primitive = {.kind = i ? CVK_STENCIL_CORRELATE : CVK_CORRELATE, .conv = test->conv};
        const kernel_list list = list_kernels(cpu, &primitive);
        for (const cvk_kernel *kernel = list.kernels; kernel < list.kernels + list.count; kernel++) {
            test_case again = *test;
            again.filter = test->expected;
            run_request(cpu, (request){.test = test}, (cvk_step){.primitive = primitive, .kernel = *kernel});
            run_request(cpu, (request){.test = &again}, (cvk_step){.primitive = primitive, .kernel = *kernel});
            EXPECT(first_difference(&test->filter, &again.filter) == INT64_MAX, "%s: %s", test->name, kernel->name);
        }
    }
    close_set(cpu);
}

static void test_table_row(const table_row *row) {
    test_case test = table_case(row, true, CVK_F32);
    uint64_t state = 1;
    fill_tensor(&test.in, 1, &state);
    fill_tensor(&test.out, 1, &state);
    check_thread_counts((request){.test = &test}, row->order != CHANNELS_FIRST || row->taps == 1);
    check_repeats(&test);
    fill_tensor(&test.out, 1, &state);
    make_bias_gradient(&test.conv);
    check_thread_counts((request){&test, .sums_only = true, .accumulates = true}, false);
    free_case(&test);
}

static void test_products(cvk_cpu *const cpus[SET_COUNT], const table_row *row, int32_t type, bool accumulates) {
    test_case test = table_case(row, true, type);
    const request asked = {&test, .accumulates = accumulates};
    uint64_t state = 1;
    fill_tensor(&test.in, type == CVK_F64 ? 0x1p-28 : 1, &state);
    fill_tensor(&test.out, 1, &state);
    compute_reference(asked);
    for (int set = 0; set < SET_COUNT; set++) {
        if (!cpus[set]) continue;
        EXPECT(check_kind(cpus[set], asked, CVK_CORRELATE) > 0, "%s", test.name);
    }
    free_case(&test);
}

/* Whole panels of channels, so that x is staged for each in turn. The gradient is channels-last. */
static void test_planes(cvk_cpu *const cpus[SET_COUNT]) {
    test_case test =
        table_case(&(table_row){"planes", 1, 2, 128, 5, 9, 5, 3, 1, 2, 1, 1, CHANNELS_FIRST}, true, CVK_F32);
    cvk_view *gradient = &test.conv.filter;
    gradient->channel = 1;
    gradient->axis[CVK_H] *= test.conv.c;
    gradient->axis[CVK_W] *= test.conv.c;
    uint64_t state = 1;
    fill_tensor(&test.in, 1, &state);
    fill_tensor(&test.out, 1, &state);
    const request asked = {.test = &test};
    compute_reference(asked);
    for (int set = 0; set < SET_COUNT; set++)
        if (cpus[set]) EXPECT(check_kind(cpus[set], asked, CVK_CORRELATE) > 0, "%s", test.name);
    free_case(&test);
}

/* One long row for each channel, as a channels-first bias gradient arrives. */
static void test_long_rows(void) {
    test_case test =
        table_case(&(table_row){"long rows", 1, 2, 1, 3, 101, 101, 1, 0, 1, 1, 1, CHANNELS_FIRST}, true, CVK_F32);
    uint64_t state = 1;
    fill_tensor(&test.in, 1, &state);
    fill_tensor(&test.out, 1, &state);
    cvk_conv *conv = &test.conv;
    conv->input[CVK_W] = conv->output[CVK_W] = cvk_volume(conv->output);
    conv->input[CVK_H] = conv->output[CVK_H] = 1;
    check_thread_counts((request){&test, .accumulates = true}, false);
    check_thread_counts((request){&test, .sums_only = true}, false);
    free_case(&test);
}

int main(void) {
    cvk_cpu *cpus[SET_COUNT];
    for (int set = 0; set < SET_COUNT; set++) cpus[set] = open_set(set, 3);
    for (const table_row *row = table; row < table + CVK_COUNT(table); row++) {
        if (row->order == CHANNELS_FIRST) continue;
        test_products(cpus, row, CVK_F32, true);
        test_products(cpus, row, CVK_F64, true);
        test_products(cpus, row, CVK_F64, false);
    }
    test_planes(cpus);
    /* Threads meet on a few elements all the time, so adding without atomics would lose terms. */
    test_products(cpus, &(table_row){"contended", 1, 8, 4, 4, 200, 200, 1, 0, 1, 1, 1, CHANNELS_LAST}, CVK_F32, true);
    test_random_cases(cpus, CVK_F32, 400);
    test_random_cases(cpus, CVK_F64, 150);
    test_thin_cases(cpus, 200);
    for (int set = 0; set < SET_COUNT; set++)
        if (cpus[set]) close_set(cpus[set]);
    for (int i = 0; i < CVK_COUNT(table); i++) test_table_row(&table[i]);
    test_long_rows();
    return test_result();
}
