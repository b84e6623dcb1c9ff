/* The three ways to unfold, which know only the size of an element. Follows a vector header. */
#ifndef CVK_CPU_KERNELS_UNFOLD_TILE_H
#define CVK_CPU_KERNELS_UNFOLD_TILE_H

#include <stdalign.h>

#include "cpu/kernels/stretches.h"
#include "cpu/window.h"

/* ---- Any unfolding ---- */

/* The entries of the two innermost loops that lie inside the input. */
typedef struct {
    const char *from; /* the first of them */
    char *to;
    cvk_range rows, line;
} window_patch;

typedef enum { ONE_STRETCH, ELEMENTS, RUNS } line_kind;

CVK_INLINE void unfold_line(cvk_window_loop line, int64_t run, window_patch patch, uint64_t padding, line_kind kind) {
    const int64_t begin = patch.line.begin, end = patch.line.end;
    if (kind == RUNS) {
        for (int64_t i = 0; i < begin; i++) clear_bytes(patch.to + i * line.to, run, padding);
        for (int64_t i = begin; i < end; i++)
            copy_bytes(patch.to + i * line.to, patch.from + (i - begin) * line.from, run);
        for (int64_t i = end; i < line.extent; i++) clear_bytes(patch.to + i * line.to, run, padding);
        return;
    }
    const stretch inside = {.to = patch.to + begin * run, .from = patch.from, .bytes = (end - begin) * run};
    if (begin) clear_bytes(patch.to, begin * run, padding);
    if (kind == ONE_STRETCH) put_stretch(inside, COPIED);
    if (kind == ELEMENTS) gather_elements(inside, line.from, run);
    if (end < line.extent) clear_bytes(patch.to + end * run, (line.extent - end) * run, padding);
}

CVK_INLINE cvk_range clip_loop(const cvk_unfolding *job, const cvk_window_loop *loop, int64_t *coordinates) {
    const cvk_range inside = cvk_inside(coordinates[loop->axis], loop->distance, loop->extent, job->input[loop->axis]);
    coordinates[loop->axis] += inside.begin * loop->distance;
    return inside;
}

CVK_INLINE window_patch find_patch(const cvk_unfolding *job, const cvk_cursor *cursor, const char *from, char *to) {
    int64_t coordinates[CVK_AXES + 1] = {0}, offset = cursor->at[CVK_FROM];
    for (int axis = 0; axis < CVK_AXES; axis++) coordinates[axis] = cursor->at[CVK_MARK + axis] - job->pad[axis];
    const cvk_range rows = clip_loop(job, &job->rows, coordinates), line = clip_loop(job, &job->line, coordinates);
    to += cursor->at[CVK_TO];
    for (int axis = 0; axis < CVK_AXES; axis++) {
        if ((uint64_t)coordinates[axis] >= (uint64_t)job->input[axis]) return (window_patch){.from = from, .to = to};
        offset += coordinates[axis] * job->stride[axis];
    }
    return (window_patch){from + offset, to, rows, line};
}

CVK_INLINE void unfold_patches(const cvk_unfolding *job, cvk_unfold_data data, cvk_range items, line_kind kind) {
    const cvk_window_loop rows = job->rows, line = job->line;
    const int64_t run = job->run_bytes;
    cvk_cursor cursor = cvk_cursor_at(&job->walk, items.begin);
    for (int64_t item = items.begin; item < items.end; item++, cvk_step_cursor(&cursor, &job->walk)) {
        const window_patch patch = find_patch(job, &cursor, data.from, data.to);
        for (int64_t row = 0; row < rows.extent; row++) {
            window_patch one = {.from = data.from, .to = patch.to + row * rows.to};
            if (row >= patch.rows.begin && row < patch.rows.end) {
                one.from = patch.from + (row - patch.rows.begin) * rows.from;
                one.line = patch.line;
            }
            unfold_line(line, run, one, data.padding, kind);
        }
    }
}

static void unfold_any(const cvk_unfolding *job, cvk_unfold_data data, cvk_range items) {
    const int64_t run = job->run_bytes;
    if (job->line.to == run && job->line.from == run) {
        unfold_patches(job, data, items, ONE_STRETCH);
    } else if (job->line.to == run && (run == 1 || run == 2 || run == 4 || run == 8)) {
        unfold_patches(job, data, items, ELEMENTS);
    } else {
        unfold_patches(job, data, items, RUNS);
    }
}

/* ---- Few adjacent channels ---- */

CVK_INLINE void unfold_windows(const cvk_pixel_unfolding *job, cvk_unfold_data data, cvk_range windows,
                               bool two_pieces) {
    const int64_t bytes = job->bytes, ahead = job->read_ahead;
    const char *const from = data.from;
    alignas(CVK_CACHE_LINE) char padding[CVK_LONGEST_TAP_BYTES];
    for (int64_t at = 0; at < bytes; at += sizeof data.padding)
        memcpy(padding + at, &data.padding, sizeof data.padding);
    const cvk_copy_start *const end = job->taps + job->tap_count;
    cvk_cursor cursor = cvk_cursor_at(&job->walk, windows.begin);
    for (int64_t window = windows.begin; window < windows.end; window++, cvk_step_cursor(&cursor, &job->walk)) {
        uint64_t inside = UINT64_MAX;
        for (int axis = 0; axis < CVK_AXES; axis++) inside &= job->inside[axis][cursor.at[CVK_MARK + axis]];
        const int64_t start = cursor.at[CVK_FROM];
        for (int64_t at = 0; at < bytes; at += CVK_CACHE_LINE) __builtin_prefetch(from + (start + ahead + at));
        char *const entries = data.to + cursor.at[CVK_TO];
        for (const cvk_copy_start *tap = job->taps; tap < end; tap++, inside >>= 1) {
            const stretch s = {
                .to = entries + tap->to, .from = inside & 1 ? from + (start + tap->from) : padding, .bytes = bytes};
            if (two_pieces) __builtin_prefetch(s.to + WRITE_AHEAD, 1);
            if (two_pieces) put_ends(s, COPIED, PIECE);
            if (!two_pieces) put_stretch(s, COPIED);
        }
    }
}

static void unfold_pixels(const cvk_pixel_unfolding *job, cvk_unfold_data data, cvk_range windows) {
    if (job->bytes >= PIECE && job->bytes <= 2LL * PIECE) {
        unfold_windows(job, data, windows, true);
    } else {
        unfold_windows(job, data, windows, false);
    }
}

/* ---- Small dense planes ---- */

CVK_INLINE void gather_rows(const cvk_plane_unfolding *job, const char *plane, char *staged, int stride, int size) {
    const int64_t bytes = job->row_bytes, ahead = job->read_ahead;
    for (const cvk_copy_start *row = job->rows, *end = row + job->row_count; row < end; row++) {
        const stretch s = {.to = staged + row->to, .from = plane + row->from};
        int64_t at = 0;
        do {
            CVK_OPAQUE(at);
            __builtin_prefetch(s.from + at * stride + ahead);
            if (stride == 1) put_piece(s, COPIED, at, CVK_GATHER_BYTES);
            if (stride == 2) put_even_elements(s.to + at, s.from + 2 * at, size);
        } while ((at += CVK_GATHER_BYTES) < bytes);
    }
}

static void stage_plane(const cvk_plane_unfolding *job, const char *plane, char *staged) {
    const int64_t size = job->element_bytes;
    if (job->stride == 1) {
        gather_rows(job, plane, staged, 1, 1);
    } else if (job->stride == 2) {
        switch (size) {
        case 1: gather_rows(job, plane, staged, 2, 1); break;
        case 2: gather_rows(job, plane, staged, 2, 2); break;
        case 4: gather_rows(job, plane, staged, 2, 4); break;
        default: gather_rows(job, plane, staged, 2, 8); break;
        }
    } else {
        for (const cvk_copy_start *row = job->rows; row < job->rows + job->row_count; row++)
            gather_elements((stretch){.to = staged + row->to, .from = plane + row->from, .bytes = job->row_bytes},
                            job->stride * size, size);
    }
}

CVK_INLINE void copy_slices(const cvk_plane_unfolding *job, const char *source, char *to, uint64_t padding) {
    const char *mask = job->masks;
    const int64_t bytes = job->slice_bytes;
    for (const cvk_copy_start *slice = job->slices, *end = slice + job->slice_count; slice < end;
         slice++, mask += bytes)
        put_stretch((stretch){to + slice->to, source + slice->from, mask, bytes, padding}, MASKED);
}

static void unfold_plane(const cvk_plane_unfolding *job, cvk_unfold_data plane) {
    alignas(CVK_CACHE_LINE) char staged[CVK_STAGED_PLANE_BYTES + CVK_GATHER_BYTES];
    if (job->rows) stage_plane(job, plane.from, staged);
    const char *source = job->rows ? staged : plane.from;
    if (plane.padding) {
        copy_slices(job, source, plane.to, plane.padding);
    } else {
        copy_slices(job, source, plane.to, 0);
    }
}

#endif
