#include "strides.h"

#include <math.h>

#include "core/arithmetic.h"
#include "expect.h"

tensor lay_out_axes(int32_t type, int rank, const strided_axis *axes, bool irregular, uint64_t *state) {
    int order[MOST_AXES] = {0};
    for (int i = 0; i < rank; i++) {
        const int other = irregular && test_draw(state, 0, 1) ? (int)test_draw(state, 0, i) : i;
        order[i] = order[other];
        order[other] = i;
    }
    tensor memory = {.type = type};
    int64_t size = 1;
    for (int i = 0; i < rank; i++) {
        const strided_axis *axis = &axes[order[i]];
        const int64_t oddity = irregular ? test_draw(state, 0, 9) : 2;
        if (oddity == 0) size++;
        *axis->stride = axis->extent == 1 ? 0 : oddity == 1 ? -size : size;
        span_axis(&memory, axis->extent, *axis->stride);
        size *= axis->extent;
    }
    map_tensor(&memory, test_draw(state, 0, 1));
    return memory;
}

cvk_move draw_lines(int32_t sum_type, uint64_t *state) {
    static const int64_t lengths[] = {1, 3, 8, 16, 21, 64, 80, 133};
    cvk_move lines = {.rank = (int32_t)test_draw(state, 1, 3), .limit = 1, .terms = 1};
    for (int i = 0; i < lines.rank; i++) lines.axes[i].extent = test_draw(state, 1, 2);
    lines.axes[lines.rank - 1].extent = lengths[test_draw(state, 0, CVK_COUNT(lengths) - 1)];
    lines.from.type = test_draw(state, 0, 1) ? sum_type : draw_type(sum_type, state);
    lines.to.type = test_draw(state, 0, 1) ? sum_type : draw_type(sum_type, state);
    return lines;
}

line_start line_at(const cvk_move *lines, int64_t index) {
    line_start start = {0};
    for (const cvk_move_axis *axis = lines->axes; axis < lines->axes + lines->rank; axis++) {
        const int64_t i = cvk_take_digit(&index, axis->extent);
        start = (line_start){start.from + i * axis->from, start.to + i * axis->to, start.weight + i * axis->weight};
    }
    return start;
}

int64_t first_error(const tensor *result, const tensor *expected, double tolerance) {
    const double spacing = result->type == CVK_F16 ? 0x1p-10 : result->type == CVK_BF16 ? 0x1p-7 : 0;
    const int64_t bytes = cvk_type_bytes(result->type);
    for (int64_t i = result->low; i <= result->high; i++) {
        if (memcmp(result->origin + i * bytes, expected->origin + i * bytes, bytes) == 0) continue;
        const double wanted = get_element(expected, i);
        if (!(fabs(get_element(result, i) - wanted) <= tolerance + spacing * fmax(fabs(wanted), 0x1p-14))) return i;
    }
    return INT64_MAX;
}
