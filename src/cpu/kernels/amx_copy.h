/* Copies pieces of the input into the rows that AMX loads. Follows a header of AMX's instructions. */
#ifndef CVK_CPU_KERNELS_AMX_COPY_H
#define CVK_CPU_KERNELS_AMX_COPY_H

#include "cpu/kernels/amx.h"

/* `from` is NULL for zeros. */
CVK_INLINE void fill_rows(const cvk_row_copy *copy, char *to, const char *from, int64_t whole) {
    const int64_t rest = copy->bytes - whole;
    for (int64_t row = 0; row < copy->rows; row++) {
        char *target = to + row * copy->to_pitch;
        const char *source = from ? from + row * copy->from_pitch : NULL;
        for (int64_t at = 0; at < whole; at += CVK_VECTOR_BYTES) {
            CVK_OPAQUE(at); /* or this becomes a call of memcpy */
            store_bytes(target + at, from ? load_bytes(source + at, CVK_VECTOR_BYTES) : vec_zero(), CVK_VECTOR_BYTES);
        }
        if (rest) store_bytes(target + whole, from ? load_bytes(source + whole, rest) : vec_zero(), rest);
    }
}

enum { GATHERED_ROWS = 8 };

/* Fills the vector at `at` in some rows, from the lines that meet in it, which begin with `line`. */
CVK_INLINE void gather_vectors(const cvk_row_copy *copy, int64_t first_row, int64_t at, int64_t line) {
    const int64_t bytes = cvk_min(copy->line_count * copy->bytes - at, CVK_VECTOR_BYTES);
    vec values[GATHERED_ROWS] = {0};
    for (int64_t start = line * copy->bytes - at; start < bytes; start += copy->bytes, line++) {
        if (!copy->lines[line]) continue;
        const cvk_range range = {cvk_max(start, 0), cvk_min(start + copy->bytes, bytes)};
        const char *from = copy->lines[line] + (copy->from_offset + first_row * copy->from_pitch - start);
        CVK_UNROLL
        for (int row = 0; row < GATHERED_ROWS; row++)
            values[row] = merge_bytes(values[row], from + row * copy->from_pitch, range);
    }
    char *to = copy->to + first_row * copy->to_pitch + at;
    CVK_UNROLL
    for (int row = 0; row < GATHERED_ROWS; row++) store_bytes(to + row * copy->to_pitch, values[row], bytes);
}

/* For short lines that lie side by side, as a stem's. Stored one by one, most would straddle two cache lines. */
CVK_INLINE void gather_rows(const cvk_row_copy *copy) {
    for (int64_t at = 0, line = 0; at < copy->line_count * copy->bytes; at += CVK_VECTOR_BYTES) {
        while ((line + 1) * copy->bytes <= at) line++;
        for (int64_t row = 0; row < copy->rows; row += GATHERED_ROWS)
            gather_vectors(copy, cvk_min(row, copy->rows - GATHERED_ROWS), at, line);
    }
}

static void copy_rows(const cvk_row_copy *given) {
    const cvk_row_copy copy = *given;
    if (copy.lines && copy.to_line == copy.bytes && copy.bytes < CVK_VECTOR_BYTES && copy.rows >= GATHERED_ROWS) {
        gather_rows(&copy);
        return;
    }
    const int64_t whole = copy.bytes / CVK_VECTOR_BYTES * CVK_VECTOR_BYTES;
    for (int64_t line = 0; line < copy.line_count; line++) {
        char *to = copy.to + line * copy.to_line;
        const char *from = copy.lines ? copy.lines[line] : NULL;
        if (!from) {
            fill_rows(&copy, to, NULL, whole);
        } else if (whole == 0) {
            fill_rows(&copy, to, from + copy.from_offset, 0);
        } else {
            fill_rows(&copy, to, from + copy.from_offset, whole);
        }
    }
}

#endif
