/* The tile for very few output channels, such as a stem's backward-data has: the lanes run along the sum, and are added
 * together at its end. For f32 only. Follows a vector header. */
#ifndef CVK_CPU_KERNELS_THIN_TILE_H
#define CVK_CPU_KERNELS_THIN_TILE_H

#include "core/arithmetic.h"
#include "cpu/kernels/contract_tile.h"

/* A shape's `vectors` are its output channels. */
typedef struct {
    vec sums[MAX_ROWS][MAX_VECTORS];
    const float *in[MAX_ROWS], *filter[MAX_VECTORS];
} thin_state;

CVK_INLINE vec load_terms(const float *from, int count) {
    return count == CVK_LANES ? vec_load(from) : vec_load_range(from, 0, count);
}

CVK_INLINE void add_terms(thin_state *tile, tile_shape shape, cvk_run_start at, int count) {
    vec weights[MAX_VECTORS];
    CVK_UNROLL
    for (int k = 0; k < shape.vectors; k++) weights[k] = load_terms(tile->filter[k] + at.filter, count);
    CVK_UNROLL
    for (int row = 0; row < shape.rows; row++) {
        const vec values = load_terms(tile->in[row] + at.in, count);
        CVK_UNROLL
        for (int k = 0; k < shape.vectors; k++) tile->sums[row][k] = vec_fma(values, weights[k], tile->sums[row][k]);
    }
}

/* Lane k is the total of sums[k]. */
CVK_INLINE quad add_lanes(const vec sums[MAX_VECTORS], int count) {
    quad parts[MAX_VECTORS] = {0}, pairs[2];
    CVK_UNROLL
    for (int k = 0; k < count; k++) parts[k] = vec_fold(sums[k]);
    CVK_UNROLL
    for (int i = 0; i < 2; i++)
        pairs[i] = (quad){parts[i][0], parts[i + 2][0], parts[i][1], parts[i + 2][1]} +
                   (quad){parts[i][2], parts[i + 2][2], parts[i][3], parts[i + 2][3]};
    return (quad){pairs[0][0], pairs[1][0], pairs[0][1], pairs[1][1]} +
           (quad){pairs[0][2], pairs[1][2], pairs[0][3], pairs[1][3]};
}

/* Rows and channels past the end repeat the last one. */
CVK_INLINE void thin_tile(const cvk_strip *strip, tile_shape shape, int64_t pixel, quad *totals) {
    thin_state tile;
    CVK_UNROLL
    for (int k = 0; k < shape.vectors; k++) {
        tile.filter[k] = (const float *)strip->filter + cvk_min(k, strip->lanes - 1) * strip->filter_lane;
        CVK_OPAQUE(tile.filter[k]);
    }
    CVK_UNROLL
    for (int row = 0; row < shape.rows; row++) {
        tile.in[row] = (const float *)strip->in + strip->in_offsets[cvk_min(pixel + row, strip->pixels - 1)];
        CVK_OPAQUE(tile.in[row]);
        CVK_UNROLL
        for (int k = 0; k < shape.vectors; k++) tile.sums[row][k] = vec_zero();
    }
    const int64_t whole = strip->run_terms / CVK_LANES * CVK_LANES;
    const cvk_run_start *const last_run = strip->runs + strip->run_count;
    for (const cvk_run_start *run = strip->runs; run < last_run; run++) {
        cvk_run_start at = *run;
        for (const int64_t end = at.in + whole; at.in < end; at.in += CVK_LANES, at.filter += CVK_LANES) {
            CVK_OPAQUE(at.in); /* so that the rows share one index, and the channels another */
            CVK_OPAQUE(at.filter);
            add_terms(&tile, shape, at, CVK_LANES);
        }
    }
    /* In a loop of their own, since the mask takes a register that the sums need. */
    for (const cvk_run_start *run = strip->runs; whole < strip->run_terms && run < last_run; run++)
        add_terms(&tile, shape, (cvk_run_start){run->in + whole, run->filter + whole}, (int)(strip->run_terms - whole));
    CVK_UNROLL
    for (int row = 0; row < shape.rows; row++) totals[row] = add_lanes(tile.sums[row], shape.vectors);
}

CVK_INLINE const char *thin_strip(const cvk_strip *strip, tile_shape shape) {
    const bool direct = strip->last && !strip->finisher;
    for (int64_t first = 0; first < strip->pixels; first += shape.rows) {
        quad totals[MAX_ROWS];
        thin_tile(strip, shape, first, totals);
        for (int64_t row = 0, rows = cvk_min(shape.rows, strip->pixels - first); row < rows; row++) {
            float *carried = (float *)strip->sums + (first + row) * shape.vectors;
            float *to = direct ? (float *)strip->out + strip->out_offsets[first + row] : carried;
            CVK_UNROLL
            for (int k = 0; k < shape.vectors; k++)
                if (k < strip->lanes) to[k] = strip->first ? totals[row][k] : totals[row][k] + carried[k];
        }
    }
    if (strip->last && !direct) finish_narrow_strip(strip, shape.vectors);
    return strip->ahead;
}

#endif
