/* Adds lines of a matrix to sums on the stack, and writes those out. Follows a vector header. */
#ifndef CVK_CPU_KERNELS_FOLD_TILE_H
#define CVK_CPU_KERNELS_FOLD_TILE_H

#include "cpu/kernels/elements.h"

/* Loading a whole vector and clearing its end is far quicker than gathering the narrow types. */
CVK_INLINE vec load_line_end(const cvk_sum_lines *lines, const char *from, int32_t type, int64_t step, int count) {
    static const scalar indices[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    if (step != 1 || (const char *)lines->end - from < CVK_LANES * element_bytes(type))
        return load_lanes(from, type, step, 0, count);
    return (vec)((vec_bits)load_whole(from, type) & (vec_bits)(vec_load(indices) < (scalar)count));
}

CVK_INLINE void add_line(const cvk_sum_lines *lines, scalar *sums, int64_t offset, int32_t type, int64_t step) {
    int64_t at = 0;
    for (; at + CVK_LANES <= lines->length; at += CVK_LANES) {
        __builtin_prefetch(element_at(lines->from, type, offset + at * step + lines->ahead));
        const vec terms = load_lanes(element_at(lines->from, type, offset + at * step), type, step, 0, CVK_LANES);
        vec_store(sums + at, vec_load(sums + at) + terms);
    }
    if (at == lines->length) return;
    const void *from = element_at(lines->from, type, offset + at * step);
    __builtin_prefetch(element_at(from, type, lines->ahead));
    vec_store(sums + at, vec_load(sums + at) + load_line_end(lines, from, type, step, (int)(lines->length - at)));
}

CVK_INLINE void write_line(const cvk_sum_lines *lines, const scalar *sums, int64_t offset) {
    for (int64_t at = 0; at < lines->length; at += CVK_LANES)
        store_lanes(output_at(lines->to, lines->type, offset + at * lines->step), lines->type, lines->step,
                    vec_load(sums + at), lanes_of(lines->length - at));
}

CVK_INLINE void visit_lines(const cvk_sum_lines *given, bool writes, int32_t type, int64_t step) {
    const cvk_sum_lines lines = *given;
    const cvk_sum_loop *loops = lines.loops;
    for (int64_t i = 0; i < loops[0].extent; i++) {
        for (int64_t j = 0; j < loops[1].extent; j++) {
            for (int64_t k = 0; k < loops[2].extent; k++) {
                scalar *sums = (scalar *)lines.sums + i * loops[0].sums + j * loops[1].sums + k * loops[2].sums;
                const int64_t offset = i * loops[0].tensor + j * loops[1].tensor + k * loops[2].tensor;
                if (writes) write_line(&lines, sums, offset);
                if (!writes) add_line(&lines, sums, offset, type, step);
            }
        }
    }
}

static void add_lines(const cvk_sum_lines *lines) {
    if (lines->step != 1) {
        visit_lines(lines, false, lines->type, lines->step);
    } else if (is_sum_type(lines->type)) {
        visit_lines(lines, false, SUM_TYPE, 1);
    } else if (lines->type == FIRST_NARROW_TYPE) {
        visit_lines(lines, false, FIRST_NARROW_TYPE, 1);
    } else {
        visit_lines(lines, false, SECOND_NARROW_TYPE, 1);
    }
}

static void write_lines(const cvk_sum_lines *lines) { visit_lines(lines, true, lines->type, lines->step); }

#endif
