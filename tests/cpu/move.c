/* `rearrange` against plain loops, and its conversions against the formats' definitions. */
#include <inttypes.h>
#include <math.h>

#include "core/arithmetic.h"
#include "expect.h"
#include "support.h"

static float old_value(int64_t offset) { return (float)(offset % 13 - 6); }

static void set_old_values(const cvk_move *move, const tensor *to) {
    int64_t extents[CVK_MAX_MOVE_AXES], index[CVK_MAX_MOVE_AXES] = {0};
    for (int i = 0; i < move->rank; i++) extents[i] = move->axes[i].extent;
    do {
        int64_t target = 0;
        for (int i = 0; i < move->rank; i++) target += index[i] * move->axes[i].to;
        set_element(to, target, old_value(target));
    } while (next_index(move->rank, extents, index));
}

static void compute_reference(const cvk_move *move, const tensor *from, const tensor *to) {
    int64_t extents[CVK_MAX_MOVE_AXES], index[CVK_MAX_MOVE_AXES] = {0};
    for (int i = 0; i < move->rank; i++) extents[i] = move->axes[i].extent;
    do {
        int64_t source = 0, target = 0, weight = 0;
        for (int i = 0; i < move->rank; i++) {
            source += index[i] * move->axes[i].from;
            target += index[i] * move->axes[i].to;
            weight += index[i] * move->axes[i].weight;
        }
        float sum = weight < move->limit && move->terms ? get_element(from, source) : 0;
        for (int64_t term = 1; term < move->terms && weight < move->limit; term++)
            sum += get_element(from, source + term * move->term_stride);
        if (move->accumulates) set_element(to, target, old_value(target));
        if (move->accumulates && weight < move->limit) sum += get_element(to, target);
        set_element(to, target, sum);
    } while (next_index(move->rank, extents, index));
}

static void check_move(cvk_cpu *cpu, const cvk_move *move, const tensor *from, const char *name) {
    tensor to = {.type = move->to.type};
    for (int i = 0; i < move->rank; i++) span_axis(&to, move->axes[i].extent, move->axes[i].to);
    tensor expected = to;
    map_tensor(&to, true);
    map_tensor(&expected, true);
    compute_reference(move, from, &expected);

    const cvk_primitive primitive = {.kind = CVK_REARRANGE, .move = *move};
    const kernel_list list = list_kernels(cpu, &primitive);
    EXPECT(list.count > 0, "%s", name);
    for (const cvk_kernel *kernel = list.kernels; kernel < list.kernels + list.count; kernel++) {
        clear_tensor(&to);
        if (move->accumulates) set_old_values(move, &to);
        run_step(cpu, (cvk_step){.primitive = primitive, .kernel = *kernel},
                 (cvk_operands){.a = from->origin, .result = to.origin});
        const int64_t at = first_difference(&to, &expected);
        EXPECT(at == INT64_MAX, "%s: %s gives %a for %a at %" PRId64, name, kernel->name, get_element(&to, at),
               get_element(&expected, at), at);
    }
    unmap_tensor(&to);
    unmap_tensor(&expected);
}

static void check_conversion(cvk_cpu *cpu, const tensor *from, int32_t type, const char *name) {
    const cvk_move move = {.from.type = from->type,
                           .to.type = type,
                           .rank = 1,
                           .axes = {{from->high + 1, 1, 1, 0}},
                           .limit = 1,
                           .terms = 1};
    check_move(cpu, &move, from, name);
}

/* Every 16-bit value, and in f32 each midpoint between two of them with its neighbours. */
static void test_conversions(cvk_cpu *cpu, int32_t type) {
    static const uint32_t extremes[] = {0x7F800001, 0xFF800001, 0x7FFFFFFF, 0xFFFFFFFE, 0x7F7FFFFF, 0x7F800000, 1};
    tensor halves = {.type = type, .high = UINT16_MAX},
           floats = {.type = CVK_F32, .high = 4 * UINT16_MAX + 3 + CVK_COUNT(extremes)};
    map_tensor(&halves, true);
    map_tensor(&floats, true);
    for (int64_t bits = 0; bits <= UINT16_MAX; bits++) ((uint16_t *)halves.origin)[bits] = (uint16_t)bits;
    for (int32_t to = CVK_F32; to <= CVK_BF16; to++) check_conversion(cpu, &halves, to, "every 16-bit value");

    for (int64_t bits = 0; bits <= UINT16_MAX; bits++) {
        const float value = get_element(&halves, bits), next = get_element(&halves, (bits + 1) & UINT16_MAX);
        const float gap = isinf(next) ? value - get_element(&halves, bits - 1) : next - value, tie = value + gap / 2;
        const float samples[] = {value, nextafterf(tie, -INFINITY), tie, nextafterf(tie, INFINITY)};
        for (int i = 0; i < 4; i++) set_element(&floats, 4 * bits + i, samples[i]);
    }
    memcpy((float *)floats.origin + floats.high + 1 - CVK_COUNT(extremes), extremes, sizeof extremes);
    check_conversion(cpu, &floats, type, "ties");
    unmap_tensor(&halves);
    unmap_tensor(&floats);
}

/* Pins the reference itself. */
static void test_known_values(void) {
    static const struct {
        float value;
        int32_t type;
        uint16_t bits;
    } rows[] = {{1, CVK_F16, 0x3C00},         {-2.5F, CVK_F16, 0xC100},    {65519, CVK_F16, 0x7BFF},
                {65520, CVK_F16, 0x7C00},     {2049, CVK_F16, 0x6800},     {2051, CVK_F16, 0x6802},
                {0x1p-24F, CVK_F16, 0x0001},  {0x1p-25F, CVK_F16, 0x0000}, {-0.0F, CVK_F16, 0x8000},
                {1, CVK_BF16, 0x3F80},        {257, CVK_BF16, 0x4380},     {259, CVK_BF16, 0x4382},
                {0x1p-133F, CVK_BF16, 0x0001}};
    for (int i = 0; i < CVK_COUNT(rows); i++) {
        uint16_t bits;
        set_element(&(tensor){.type = rows[i].type, .origin = (char *)&bits}, 0, rows[i].value);
        EXPECT(bits == rows[i].bits, "%a became %#x", rows[i].value, bits);
    }
}

static cvk_move draw_move(uint64_t *state) {
    cvk_move move = {.rank = (int32_t)test_draw(state, 1, 4),
                     .limit = 1,
                     .terms = test_draw(state, 0, 3) ? 1 : test_draw(state, 0, 3)};
    move.accumulates = test_draw(state, 0, 3) == 0;
    move.from.type = (int32_t)test_draw(state, CVK_F32, CVK_BF16);
    move.to.type = (int32_t)test_draw(state, CVK_F32, CVK_BF16);
    const int64_t longest[] = {0, 9000, 150, 40, 12};
    const bool padded = test_draw(state, 0, 2) == 0;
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

static void test_random_move(cvk_cpu *cpu, uint64_t seed) {
    uint64_t state = seed;
    const cvk_move move = draw_move(&state);
    /* The source ends where the padding starts, so a read of padding faults. */
    tensor from = {.type = move.from.type};
    for (const cvk_move_axis *axis = move.axes; axis < move.axes + move.rank; axis++)
        span_axis(&from, axis->weight ? cvk_min(axis->extent, cvk_ceil_div(move.limit, axis->weight)) : axis->extent,
                  axis->from);
    span_axis(&from, move.terms, move.term_stride);
    map_tensor(&from, seed % 4);
    for (int64_t i = from.low; i <= from.high; i++)
        set_element(&from, i, (float)test_draw(&state, -(1 << 24), 1 << 24) * 0x1p-20F);
    char name[32];
    snprintf(name, sizeof name, "seed %" PRIu64, seed);
    check_move(cpu, &move, &from, name);
    unmap_tensor(&from);
}

int main(void) {
    test_known_values();
    for (int set = 0; set < SET_COUNT; set++) {
        cvk_cpu *cpu = open_set(set, 1);
        if (!cpu) continue;
        test_conversions(cpu, CVK_F16);
        test_conversions(cpu, CVK_BF16);
        for (uint64_t seed = 1; seed <= 600; seed++) {
            cpu->threads = seed % 10 ? 1 : 3;
            test_random_move(cpu, seed);
        }
        close_set(cpu);
    }
    return test_result();
}
