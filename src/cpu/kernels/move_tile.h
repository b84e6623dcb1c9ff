/* Copies, conversions, sums and transpositions of a patch. Follows a vector header. */
#ifndef CVK_CPU_KERNELS_MOVE_TILE_H
#define CVK_CPU_KERNELS_MOVE_TILE_H

#include "core/arithmetic.h"
#include "cpu/kernels/elements.h"
#include "cpu/kernels/kernels.h"

/* How many of a line's elements lie before the padding. */
CVK_INLINE int64_t before_limit(int64_t extent, int64_t weight, int64_t limit) {
    if (limit <= 0) return 0;
    return (extent - 1) * weight < limit ? extent : cvk_ceil_div(limit, weight);
}

CVK_INLINE vec load_sum(const cvk_patch *patch, int64_t offset, int64_t step, int count) {
    const cvk_move *move = patch->move;
    if (count == 0 || move->terms == 0) return vec_zero();
    const int32_t type = move->from.type;
    offset += patch->from_offset;
    vec sum = load_lanes(element_at(patch->from, type, offset), type, step, 0, count);
    for (int64_t term = 1; term < move->terms; term++)
        sum += load_lanes(element_at(patch->from, type, offset + term * move->term_stride), type, step, 0, count);
    return sum;
}

/* Stores `count` lanes at `to`, of which `filled` lie before the padding. */
CVK_INLINE void store_sum(const cvk_patch *patch, void *to, vec sum, int filled, int count) {
    const int32_t type = patch->move->to.type;
    const int64_t step = patch->inner.to;
    if (patch->move->accumulates && filled > 0) sum += load_lanes(to, type, step, 0, filled);
    store_result(to, type, step, sum, count);
}

CVK_INLINE bool is_copy(const cvk_move *move) { return move->terms == 1 && !move->accumulates; }

/* Copies some or all of `count` adjacent elements, and returns how many. */
CVK_INLINE int64_t copy_adjacent(void *to, int32_t to_type, const void *from, int32_t from_type, int64_t count) {
    if (from_type == to_type && !is_sum_type(from_type)) {
        memcpy(to, from, count * sizeof(narrow));
        return count;
    }
    int64_t i = 0;
    for (; i + CVK_LANES <= count; i += CVK_LANES)
        store_whole(output_at(to, to_type, i), to_type, load_whole(element_at(from, from_type, i), from_type));
    return i;
}

static void move_lines(const cvk_patch *patch) {
    const cvk_move_axis outer = patch->outer, inner = patch->inner;
    const int32_t from_type = patch->move->from.type, to_type = patch->move->to.type;
    const bool plain = inner.from == 1 && inner.to == 1 && is_copy(patch->move);
    for (int64_t line = 0; line < outer.extent; line++) {
        const int64_t filled = before_limit(inner.extent, inner.weight, patch->limit - line * outer.weight);
        void *to = output_at(patch->to, to_type, line * outer.to);
        int64_t i = 0;
        if (plain && filled > 0) {
            const void *from = element_at(patch->from, from_type, patch->from_offset + line * outer.from);
            i = copy_adjacent(to, to_type, from, from_type, filled);
        }
        for (; i < inner.extent; i += CVK_LANES) {
            const vec sum = load_sum(patch, line * outer.from + i * inner.from, inner.from, lanes_of(filled - i));
            store_sum(patch, output_at(to, to_type, i * inner.to), sum, lanes_of(filled - i),
                      lanes_of(inner.extent - i));
        }
    }
}

/* The square of vectors at (line, i), at an edge or with padding, sums or steps. */
static void transpose_any(const cvk_patch *patch, int64_t line, int64_t i) {
    const cvk_move_axis outer = patch->outer, inner = patch->inner;
    const int lines = lanes_of(outer.extent - line), length = lanes_of(inner.extent - i);
    const int32_t type = patch->move->to.type;
    vec square[CVK_LANES];
    for (int j = 0; j < CVK_LANES; j++) {
        const int64_t limit = patch->limit - line * outer.weight - (i + j) * inner.weight;
        const int filled = j < length ? (int)before_limit(lines, outer.weight, limit) : 0;
        square[j] = load_sum(patch, line * outer.from + (i + j) * inner.from, outer.from, filled);
    }
    vec_transpose(square);
    for (int j = 0; j < lines; j++) {
        const int64_t limit = patch->limit - (line + j) * outer.weight - i * inner.weight;
        store_sum(patch, output_at(patch->to, type, (line + j) * outer.to + i * inner.to), square[j],
                  (int)before_limit(length, inner.weight, limit), length);
    }
}

CVK_INLINE void load_square(vec square[CVK_LANES], const void *from, int32_t type, int64_t step) {
    CVK_UNROLL
    for (int j = 0; j < CVK_LANES; j++) square[j] = load_whole(element_at(from, type, j * step), type);
}

CVK_INLINE void store_square(const vec square[CVK_LANES], void *to, int32_t type, int64_t step) {
    CVK_UNROLL
    for (int j = 0; j < CVK_LANES; j++) store_whole(output_at(to, type, j * step), type, square[j]);
}

CVK_INLINE void transpose_whole(const cvk_patch *patch, int64_t line, int64_t i) {
    const int32_t from_type = patch->move->from.type, to_type = patch->move->to.type;
    const void *from = element_at(patch->from, from_type, patch->from_offset + line + i * patch->inner.from);
    void *to = output_at(patch->to, to_type, line * patch->outer.to + i);
    vec square[CVK_LANES];
    if (is_sum_type(from_type)) {
        load_square(square, from, SUM_TYPE, patch->inner.from);
    } else if (from_type == FIRST_NARROW_TYPE) {
        load_square(square, from, FIRST_NARROW_TYPE, patch->inner.from);
    } else {
        load_square(square, from, SECOND_NARROW_TYPE, patch->inner.from);
    }
    vec_transpose(square);
    if (!is_readable(to_type)) {
        for (int j = 0; j < CVK_LANES; j++)
            store_whole(output_at(to, to_type, j * patch->outer.to), to_type, square[j]);
    } else if (is_sum_type(to_type)) {
        store_square(square, to, SUM_TYPE, patch->outer.to);
    } else if (to_type == FIRST_NARROW_TYPE) {
        store_square(square, to, FIRST_NARROW_TYPE, patch->outer.to);
    } else {
        store_square(square, to, SECOND_NARROW_TYPE, patch->outer.to);
    }
}

static void move_transposed(const cvk_patch *patch) {
    const cvk_move_axis outer = patch->outer, inner = patch->inner;
    const bool plain = outer.from == 1 && inner.to == 1 && is_copy(patch->move);
    for (int64_t line = 0; line < outer.extent; line += CVK_LANES) {
        for (int64_t i = 0; i < inner.extent; i += CVK_LANES) {
            const int64_t last_line = line + CVK_LANES - 1, last = i + CVK_LANES - 1;
            if (plain && last_line < outer.extent && last < inner.extent &&
                last_line * outer.weight + last * inner.weight < patch->limit) {
                transpose_whole(patch, line, i);
            } else {
                transpose_any(patch, line, i);
            }
        }
    }
}

#endif
