/* For kernels whose threads each take lines of their own. A line's index splits into a digit for each axis. The digits
 * give its offsets in the two tensors, and its levels: sums with weights, whose meaning is the kernel's. Lines and
 * levels fit 31 bits unless WIDE. */
#pragma once

#include "common.cuh"

#if WIDE
typedef i64 level;
DEVICE i64 take_line_digit(i64 &index, const cvk_wide_divisor &radix) { return take_digit(index, radix); }
#else
typedef int level;
DEVICE int take_line_digit(int &index, const cvk_wide_divisor &radix) {
    return take_digit(index, cvk_divisor{(u32)radix.value, (u32)radix.multiplier, (u32)radix.shift});
}
#endif

struct line {
    i64 from, to;
    level levels[CVK_LINE_LEVELS];
};

DEVICE line locate_line(const cvk_lines &lines, level index) {
    line found = {};
#pragma unroll
    for (int axis = 0; axis < CVK_MOST_LINE_AXES; axis++) {
        const level digit = take_line_digit(index, lines.axes[axis].count);
        found.from += digit * lines.axes[axis].from;
        found.to += digit * lines.axes[axis].to;
#pragma unroll
        for (int i = 0; i < CVK_LINE_LEVELS; i++) found.levels[i] += digit * (level)lines.axes[axis].weights[i];
        if (axis == lines.rank - 1) break;
    }
    return found;
}

/* Without WIDE the grid covers all lines. */
template <class BODY> DEVICE void for_own_lines(const cvk_lines &lines, const BODY &body) {
    i64 index = (i64)block_x() * THREADS + thread_index();
    if (index >= lines.count) return;
    do {
        const line own = locate_line(lines, (level)index);
        wait_for_last_launch();
        body(own);
    } while (WIDE && (index += (i64)grid_x() * THREADS) < lines.count);
}

/* The elements of a tile that lie inside their axis, among its first `size`. */
struct span {
    int first, count;

    DEVICE span(const cvk_tile_side &side, i64 tile, int size) {
        const i64 start = tile * side.step - side.pad;
        first = (int)smaller<i64>(start < 0 ? -start : 0, size);
        const i64 end = smaller<i64>(side.extent - start, size);
        count = end > first ? (int)end - first : 0;
    }

    DEVICE bool holds(int index) const { return (u32)(index - first) < (u32)count; }
};
