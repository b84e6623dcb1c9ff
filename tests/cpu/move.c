/* `rearrange` against plain loops, and its conversions against the formats' definitions. */
#include <inttypes.h>
#include <math.h>

#include "core/arithmetic.h"
#include "epilogues.h"
#include "expect.h"

static double old_value(int64_t offset) { return (double)(offset % 13 - 6); }

static void set_old_values(const cvk_move *move, const tensor *to) {
    int64_t extents[CVK_MAX_MOVE_AXES], index[CVK_MAX_MOVE_AXES] = {0};
    for (int i = 0; i < move->rank; i++) extents[i] = move->axes[i].extent;
    do {
        int64_t target = 0;
        for (int i = 0; i < move->rank; i++) target += index[i] * move->axes[i].to;
        set_element(to, target, old_value(target));
    } while (next_index(move->rank, extents, index));
}

static void compute_reference(const cvk_move *move, const test_epilogue *fused, const tensor *from, const tensor *to) {
    int64_t extents[CVK_MAX_MOVE_AXES], index[CVK_MAX_MOVE_AXES] = {0};
    for (int i = 0; i < move->rank; i++) extents[i] = move->axes[i].extent;
    do {
        int64_t source = 0, target = 0, weight = 0, channel = move->first_channel;
        for (int i = 0; i < move->rank; i++) {
            source += index[i] * move->axes[i].from;
            target += index[i] * move->axes[i].to;
            channel += index[i] * move->axes[i].channel;
            weight += index[i] * move->axes[i].weight;
        }
        double sum = weight < move->limit && move->terms ? get_element(from, source) : 0;
        for (int64_t term = 1; term < move->terms && weight < move->limit; term++)
            sum = add_product(from->type, sum, get_element(from, source + term * move->term_stride), 1);
        if (move->accumulates) set_element(to, target, old_value(target));
        if (move->accumulates && weight < move->limit) sum = add_product(from->type, sum, get_element(to, target), 1);
        set_result(fused, to, (result_place){target, channel}, sum);
    } while (next_index(move->rank, extents, index));
}

static tensor target_of(const cvk_move *move) {
    tensor to = {.type = move->to.type};
    for (int i = 0; i < move->rank; i++) span_axis(&to, move->axes[i].extent, move->axes[i].to);
    return to;
}

static void check_move(cvk_cpu *cpu, const cvk_move *move, const test_epilogue *fused, const tensor *from,
                       const char *name) {
    tensor to = target_of(move);
    tensor expected = to;
    map_tensor(&to, true);
    map_tensor(&expected, true);
    compute_reference(move, fused, from, &expected);

    const cvk_primitive primitive = {.kind = CVK_REARRANGE, .move = *move};
    const kernel_list list = list_kernels(cpu, &primitive);
    EXPECT(list.count > 0, "%s", name);
    for (const cvk_kernel *kernel = list.kernels; kernel < list.kernels + list.count; kernel++) {
        const cvk_epilogue_args args = start_run(fused, &to);
        if (move->accumulates) set_old_values(move, &to);
        run_step(cpu, (cvk_step){.primitive = primitive, .kernel = *kernel},
                 (cvk_operands){.a = from->origin, .result = to.origin, .epilogue = args});
        const int64_t at = first_difference(&to, &expected);
        EXPECT(at == INT64_MAX, "%s: %s gives %a for %a at %" PRId64, name, kernel->name, get_element(&to, at),
               get_element(&expected, at), at);
    }
    unmap_tensor(&to);
    unmap_tensor(&expected);
}

static const test_epilogue no_epilogue;

static void check_conversion(cvk_cpu *cpu, const tensor *from, int32_t type, const test_epilogue *fused,
                             const char *name) {
    const cvk_move move = {.from.type = from->type,
                           .to.type = type,
                           .rank = 1,
                           .axes = {{from->high + 1, 1, 1, 0, 0}},
                           .limit = 1,
                           .terms = 1,
                           .epilogue = fused->epilogue};
    check_move(cpu, &move, fused, from, name);
}

/* Every 16-bit value, and in f32 each midpoint between two of them with its neighbours. */
static void test_conversions(cvk_cpu *cpu, int32_t type) {
    static const uint32_t extremes[] = {0x7F800001, 0xFF800001, 0x7FFFFFFF, 0xFFFFFFFE, 0x7F7FFFFF, 0x7F800000, 1};
    tensor halves = {.type = type, .high = UINT16_MAX},
           floats = {.type = CVK_F32, .high = 4 * UINT16_MAX + 3 + CVK_COUNT(extremes)};
    map_tensor(&halves, true);
    map_tensor(&floats, true);
    for (int64_t bits = 0; bits <= UINT16_MAX; bits++) ((uint16_t *)halves.origin)[bits] = (uint16_t)bits;
    for (int32_t to = CVK_F32; to <= CVK_BF16; to++)
        check_conversion(cpu, &halves, to, &no_epilogue, "every 16-bit value");

    for (int64_t bits = 0; bits <= UINT16_MAX; bits++) {
        const float value = (float)get_element(&halves, bits),
                    next = (float)get_element(&halves, (bits + 1) & UINT16_MAX);
        const float gap = isinf(next) ? value - (float)get_element(&halves, bits - 1) : next - value,
                    tie = value + gap / 2;
        const float samples[] = {value, nextafterf(tie, -INFINITY), tie, nextafterf(tie, INFINITY)};
        for (int i = 0; i < 4; i++) set_element(&floats, 4 * bits + i, samples[i]);
    }
    memcpy((float *)floats.origin + floats.high + 1 - CVK_COUNT(extremes), extremes, sizeof extremes);
    check_conversion(cpu, &floats, type, &no_epilogue, "ties");
    unmap_tensor(&halves);
    unmap_tensor(&floats);
}

/* Small values, and the neighbours of the ties of every format at each power of two, to every type by many scales. */
static void test_integer_conversions(cvk_cpu *cpu) {
    static const int32_t types[] = {CVK_I8, CVK_U8, CVK_I32, CVK_F32, CVK_F16, CVK_BF16};
    static const float scales[] = {1, 0.5F, -0.25F, 3, 0x1p-24F, 0x1p-40F, 0x1p100F, 0, INFINITY, NAN};
    static const int tie_bits[] = {0, 8, 11, 24};
    enum { SMALL = 1100, POWERS = 32, NEIGHBOURS = 9 };
    tensor from = {.type = CVK_I32, .high = 2 * (SMALL + POWERS * CVK_COUNT(tie_bits) * NEIGHBOURS) - 1};
    map_tensor(&from, true);
    for (int64_t i = 0; i <= from.high; i++) {
        int64_t rest = i / 2 - SMALL, size = i / 2;
        if (rest >= 0) {
            const int64_t power = 1LL << cvk_take_digit(&rest, POWERS), choice = cvk_take_digit(&rest, NEIGHBOURS);
            size = power + (power >> tie_bits[rest]) * (choice / 3 ? choice / 3 * 2 - 1 : 0) + choice % 3 - 1;
        }
        set_element(&from, i, (double)(i % 2 ? -size : size));
    }
    for (int to = 0; to < CVK_COUNT(types); to++) {
        check_conversion(cpu, &from, types[to], &no_epilogue, "integers");
        for (int i = 0; i < CVK_COUNT(scales); i++) {
            const test_epilogue fused = scaling_epilogue(CVK_I32, scales[i]);
            check_conversion(cpu, &from, types[to], &fused, "scaled integers");
        }
    }
    unmap_tensor(&from);
}

/* Pins the reference itself. */
static void test_known_values(void) {
    static const struct {
        double value;
        int32_t type;
        uint16_t bits;
    } rows[] = {{1, CVK_F16, 0x3C00},
                {-2.5F, CVK_F16, 0xC100},
                {65519, CVK_F16, 0x7BFF},
                {65520, CVK_F16, 0x7C00},
                {2049, CVK_F16, 0x6800},
                {2051, CVK_F16, 0x6802},
                {0x1p-24F, CVK_F16, 0x0001},
                {0x1p-25F, CVK_F16, 0x0000},
                {-0.0F, CVK_F16, 0x8000},
                {1, CVK_BF16, 0x3F80},
                {257, CVK_BF16, 0x4380},
                {259, CVK_BF16, 0x4382},
                {0x1p-133F, CVK_BF16, 0x0001},
                {0x1010001, CVK_BF16, 0x4B81},
                {2.5, CVK_I8, 2},
                {-3.5, CVK_I8, 0xFC},
                {127.5, CVK_I8, 0x7F},
                {-129, CVK_I8, 0x80},
                {-1, CVK_U8, 0},
                {256, CVK_U8, 0xFF}};
    for (int i = 0; i < CVK_COUNT(rows); i++) {
        uint16_t bits = 0;
        set_element(&(tensor){.type = rows[i].type, .origin = (char *)&bits}, 0, rows[i].value);
        EXPECT(bits == rows[i].bits, "%a became %#x", rows[i].value, bits);
    }
}

static cvk_move draw_move(int32_t sum_type, bool plain, uint64_t *state) {
    cvk_move move = {.rank = (int32_t)test_draw(state, 1, 4),
                     .limit = 1,
                     .terms = test_draw(state, 0, 3) ? 1 : test_draw(state, 0, 3)};
    move.from.type = draw_type(sum_type, state);
    move.to.type = draw_result_type(sum_type, state);
    move.accumulates = plain && test_draw(state, 0, 3) == 0 && cvk_sum_type(move.to.type) == sum_type;
    const int64_t longest[] = {0, 9000, 150, 40, 12};
    const bool padded = plain && test_draw(state, 0, 2) == 0;
    int order[CVK_MAX_MOVE_AXES] = {0};
    int64_t size = test_draw(state, 0, 7) ? 1 : 2;
    for (int i = move.rank - 1; i >= 0; i--) {
        cvk_move_axis *axis = &move.axes[i];
        *axis = (cvk_move_axis){.extent = test_draw(state, 1, longest[move.rank]), .to = size};
        if (padded) axis->weight = test_draw(state, 0, 3);
        move.limit += test_draw(state, 0, axis->extent * axis->weight);
        size = size * axis->extent + (test_draw(state, 0, 3) == 0);
        const int other = (int)test_draw(state, i, move.rank - 1);
        order[i] = order[other];
        order[other] = i;
    }
    size = 1;
    for (int i = 0; i < move.rank; i++) {
        cvk_move_axis *axis = &move.axes[order[i]];
        const int64_t oddity = test_draw(state, 0, 11);
        size += oddity == 0;
        axis->from = oddity == 1 ? -size : oddity == 2 ? 0 : size;
        size *= axis->extent;
    }
    move.term_stride = size;
    return move;
}

/* Up to two axes count channels, as groups and their channels do. */
static test_epilogue fuse_move(cvk_move *move, uint64_t *state) {
    int64_t channels = 1;
    for (int i = 0; i < 2; i++) {
        cvk_move_axis *axis = &move->axes[test_draw(state, 0, move->rank - 1)];
        if (axis->channel || test_draw(state, 0, 2) == 0) continue;
        axis->channel = channels;
        channels *= axis->extent;
    }
    move->first_channel = test_draw(state, 0, 2);
    const tensor to = target_of(move);
    const test_epilogue fused =
        draw_epilogue(cvk_sum_type(move->from.type), &to, move->first_channel + channels, state);
    move->epilogue = fused.epilogue;
    return fused;
}

static void test_random_move(cvk_cpu *cpu, int32_t sum_type, uint64_t seed) {
    uint64_t state = seed;
    const bool plain = seed % 3;
    cvk_move move = draw_move(sum_type, plain, &state);
    const test_epilogue fused = plain ? no_epilogue : fuse_move(&move, &state);
    /* The source ends where the padding starts, so a read of padding faults. */
    tensor from = {.type = move.from.type};
    for (const cvk_move_axis *axis = move.axes; axis < move.axes + move.rank; axis++)
        span_axis(&from, axis->weight ? cvk_min(axis->extent, cvk_ceil_div(move.limit, axis->weight)) : axis->extent,
                  axis->from);
    span_axis(&from, move.terms, move.term_stride);
    map_tensor(&from, seed % 4);
    if (sum_type == CVK_I32) {
        fill_integers(&from, &state);
    } else {
        for (int64_t i = from.low; i <= from.high; i++)
            set_element(&from, i, (double)test_draw(&state, -(1LL << 53), 1LL << 53) * 0x1p-49);
    }
    char name[32];
    snprintf(name, sizeof name, "%s seed %" PRIu64, cvk_type(sum_type)->name, seed);
    check_move(cpu, &move, &fused, &from, name);
    free_epilogue(&fused);
    unmap_tensor(&from);
}

/* From NCHW_VECT_C4 to channels last, with a block of padding. A gap or an odd address rules out moving whole words. */
static void test_lines_of_four_bytes(cvk_cpu *cpu, int64_t gap, int64_t misalignment) {
    enum { PIXELS = 37, BLOCKS = 19 };
    const int64_t plane = 4LL * PIXELS + gap;
    const cvk_move move = {
        .from.type = CVK_I8,
        .to.type = CVK_I8,
        .rank = 3,
        .axes = {{PIXELS, 4, 4LL * (BLOCKS + 1), 0, 0}, {BLOCKS + 1, plane, 4, 1, 0}, {4, 1, 1, 0, 0}},
        .limit = BLOCKS,
        .terms = 1};
    tensor from = {.type = CVK_I8, .high = BLOCKS * plane + misalignment - 1};
    map_tensor(&from, true);
    fill_integers(&from, &(uint64_t){1});
    check_move(cpu, &move, &no_epilogue, &from, "lines of four bytes");
    unmap_tensor(&from);
}

int main(void) {
    test_known_values();
    for (int set = 0; set < SET_COUNT; set++) {
        cvk_cpu *cpu = open_set(set, 1);
        if (!cpu) continue;
        test_conversions(cpu, CVK_F16);
        test_conversions(cpu, CVK_BF16);
        test_integer_conversions(cpu);
        for (int i = 0; i < 4; i++) test_lines_of_four_bytes(cpu, i / 2, i % 2);
        for (uint64_t seed = 1; seed <= 600; seed++) {
            cpu->threads = seed % 10 ? 1 : 3;
            test_random_move(cpu, CVK_F32, seed);
            test_random_move(cpu, CVK_I32, seed);
            if (seed <= 200) test_random_move(cpu, CVK_F64, seed);
        }
        close_set(cpu);
    }
    return test_result();
}
