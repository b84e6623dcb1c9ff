/* Winograd's transforms of a run of tiles: the matrices of core/winograd.h, with the sums that their rows share
 * taken out. Follows a vector header. */
#ifndef CVK_CPU_KERNELS_WINOGRAD_TILE_H
#define CVK_CPU_KERNELS_WINOGRAD_TILE_H

#include <stdalign.h>

#include "cpu/kernels/staging.h"
#include "cpu/kernels/vector.h"

enum { RUN_CHANNELS = CVK_BUNDLE_BYTES / sizeof(scalar), KEPT_COLUMNS = 8, MOST_OUTPUTS = 4 };

CVK_INLINE vec add_times(vec sum, scalar factor, vec value) { return vec_fma(vec_broadcast(factor), value, sum); }

CVK_INLINE void apply_input_matrix(const vec x[CVK_MOST_POINTS], vec y[CVK_MOST_POINTS], int outputs) {
    if (outputs == 2) {
        y[0] = x[0] - x[2];
        y[1] = x[1] + x[2];
        y[2] = x[2] - x[1];
        y[3] = x[1] - x[3];
        return;
    }
    const vec even_of_1 = add_times(x[4], -4, x[2]), odd_of_1 = add_times(x[3], -4, x[1]);
    const vec even_of_2 = x[4] - x[2], odd_of_2 = x[3] - x[1];
    y[0] = add_times(even_of_2, 4, x[0] - x[2]);
    y[1] = even_of_1 + odd_of_1;
    y[2] = even_of_1 - odd_of_1;
    y[3] = add_times(even_of_2, 2, odd_of_2);
    y[4] = add_times(even_of_2, -2, odd_of_2);
    y[5] = add_times(x[5] - x[3], -4, odd_of_2);
}

CVK_INLINE void apply_output_matrix(const vec x[CVK_MOST_POINTS], vec y[MOST_OUTPUTS], int outputs) {
    const vec even_of_1 = x[1] + x[2], odd_of_1 = x[1] - x[2];
    if (outputs == 2) {
        y[0] = x[0] + even_of_1;
        y[1] = odd_of_1 - x[3];
        return;
    }
    const vec even_of_2 = x[3] + x[4], odd_of_2 = x[3] - x[4];
    y[0] = x[0] + even_of_1 + even_of_2;
    y[1] = add_times(odd_of_1, 2, odd_of_2);
    y[2] = add_times(even_of_1, 4, even_of_2);
    y[3] = add_times(odd_of_1 + x[5], 8, odd_of_2);
}

CVK_INLINE void apply_transposed_output_matrix(const vec x[CVK_MOST_POINTS], vec y[CVK_MOST_POINTS], int outputs) {
    y[0] = x[0];
    if (outputs == 2) {
        y[1] = x[0] + x[1];
        y[2] = x[0] - x[1];
        y[3] = -x[1];
        return;
    }
    const vec even_of_1 = x[0] + x[2], odd_of_1 = x[1] + x[3];
    const vec even_of_2 = add_times(x[0], 4, x[2]), odd_of_2 = add_times(x[1], 4, x[3]);
    y[1] = even_of_1 + odd_of_1;
    y[2] = even_of_1 - odd_of_1;
    y[3] = add_times(even_of_2, 2, odd_of_2);
    y[4] = add_times(even_of_2, -2, odd_of_2);
    y[5] = x[3];
}

/* Along a side of a tile. Only an input has more pixels than outputs. */
typedef struct {
    int outputs, pixels;
} tile_form;

/* One line of a tile, for all the channels. Its points go `step` apart. It fetches what lies `ahead` on the side that
 * is not the ring: a tile has too many streams for the hardware. */
CVK_INLINE void line_to_points(const scalar *const from[CVK_MOST_POINTS], scalar *to, int64_t step, int64_t channels,
                               tile_form form, bool from_image, int64_t ahead) {
    for (int64_t c = 0; c < channels; c += CVK_LANES) {
        CVK_OPAQUE(c);
        int64_t later = c + ahead;
        CVK_OPAQUE(later);
        vec x[CVK_MOST_POINTS], y[CVK_MOST_POINTS];
        CVK_UNROLL
        for (int i = 0; i < CVK_MOST_POINTS; i++) {
            x[i] = i < form.pixels ? vec_load(from[i] + c) : vec_zero();
            if (from_image && i < form.pixels) __builtin_prefetch(from[i] + later);
        }
        if (form.pixels > form.outputs) {
            apply_input_matrix(x, y, form.outputs);
        } else {
            apply_transposed_output_matrix(x, y, form.outputs);
        }
        CVK_UNROLL
        for (int i = 0; i < CVK_MOST_POINTS; i++) {
            if (i >= form.outputs + 2) continue;
            vec_store(to + i * step + c, y[i]);
            if (!from_image) __builtin_prefetch(to + i * step + later, 1);
        }
    }
}

/* Columns go first and into a ring, since neighbouring tiles of an input share two of them. */
CVK_INLINE void run_to_points(const cvk_tile_run *given, tile_form form) {
    static alignas(CVK_CACHE_LINE) const scalar padding[RUN_CHANNELS];
    alignas(CVK_CACHE_LINE) scalar ring[KEPT_COLUMNS][CVK_MOST_POINTS][RUN_CHANNELS];
    const cvk_tile_run run = *given;
    const int64_t outputs = form.outputs, side = outputs + 2;
    const scalar *from[CVK_MOST_POINTS];
    for (int64_t tile = 0, column = 0; tile < run.tiles; tile++) {
        for (; column < tile * outputs + form.pixels; column++) {
            const bool inside = column >= run.columns.begin && column < run.columns.end;
            const int64_t top = (column - run.columns.begin) * run.column_step - run.rows.begin * run.row_step;
            CVK_UNROLL
            for (int i = 0; i < CVK_MOST_POINTS; i++)
                from[i] = inside && i >= run.rows.begin && i < run.rows.end
                              ? (const scalar *)run.pixels + (top + i * run.row_step)
                              : padding;
            line_to_points(from, ring[column & (KEPT_COLUMNS - 1)][0], RUN_CHANNELS, run.channels, form, true,
                           outputs * run.column_step);
        }
        for (int64_t row = 0; row < side; row++) {
            CVK_UNROLL
            for (int i = 0; i < CVK_MOST_POINTS; i++) from[i] = ring[(tile * outputs + i) & (KEPT_COLUMNS - 1)][row];
            line_to_points(from, (scalar *)run.points + tile * run.tile_step + row * side * run.point_step,
                           run.point_step, run.channels, form, false, run.tile_step);
        }
    }
}

/* One vector of channels of one tile, of which `columns` lie inside the image. */
CVK_INLINE void tile_from_points(const cvk_tile_run *run, const scalar *points, scalar *to, int64_t columns,
                                 int outputs) {
    vec rows[CVK_MOST_POINTS][MOST_OUTPUTS], x[CVK_MOST_POINTS], y[MOST_OUTPUTS];
    CVK_UNROLL
    for (int row = 0; row < CVK_MOST_POINTS; row++) {
        if (row >= outputs + 2) continue;
        CVK_UNROLL
        for (int i = 0; i < CVK_MOST_POINTS; i++) {
            x[i] = i < outputs + 2 ? vec_load(points + i * run->point_step) : vec_zero();
            if (i < outputs + 2) __builtin_prefetch(points + run->tile_step + i * run->point_step);
        }
        apply_output_matrix(x, rows[row], outputs);
        points += (outputs + 2) * run->point_step;
        CVK_OPAQUE(points);
    }
    CVK_UNROLL
    for (int column = 0; column < MOST_OUTPUTS; column++) {
        if (column >= outputs || column >= columns) continue;
        CVK_UNROLL
        for (int i = 0; i < CVK_MOST_POINTS; i++) x[i] = i < outputs + 2 ? rows[i][column] : vec_zero();
        apply_output_matrix(x, y, outputs);
        CVK_UNROLL
        for (int i = 0; i < MOST_OUTPUTS; i++) {
            if (i >= outputs || i >= run->rows.end) continue;
            vec_store(to + i * run->row_step, y[i]);
            __builtin_prefetch(to + i * run->row_step + outputs * run->column_step, 1);
        }
        to += run->column_step;
        CVK_OPAQUE(to);
    }
}

CVK_INLINE void run_from_points(const cvk_tile_run *given, int outputs) {
    const cvk_tile_run run = *given;
    for (int64_t tile = 0; tile < run.tiles; tile++)
        for (int64_t c = 0; c < run.channels; c += CVK_LANES)
            tile_from_points(&run, (const scalar *)run.points + tile * run.tile_step + c,
                             (scalar *)run.pixels + tile * outputs * run.column_step + c,
                             run.columns.end - tile * outputs, outputs);
}

#endif
