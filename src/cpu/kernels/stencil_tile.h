/* Direct sums in any types and strides, with the lanes over output channels or groups. Follows a vector header. */
#ifndef CVK_CPU_KERNELS_STENCIL_TILE_H
#define CVK_CPU_KERNELS_STENCIL_TILE_H

#include "core/arithmetic.h"
#include "cpu/kernels/epilogue.h"
#include "cpu/kernels/kernels.h"

enum { STENCIL_ROWS = 8 };

typedef enum { LANES_SHARE_INPUT, LANES_ADJACENT, LANES_ANYWHERE } lane_layout;

static void stage_filter(const cvk_filter_run *run, void *staged) {
    scalar *to = staged;
    for (int64_t term = 0; term < run->terms; term++) {
        const void *from = element_at(run->from, run->type, term * run->term_step);
        vec_store(to + term * CVK_LANES, load_lanes(from, run->type, run->lane_step, 0, run->lanes));
    }
}

CVK_INLINE vec load_panel(const cvk_strip *strip, const void *from, int32_t type, lane_layout layout) {
    if (layout == LANES_SHARE_INPUT) return load_broadcast(from, type);
    if (layout == LANES_ADJACENT) return load_whole(from, type);
    return load_lanes(from, type, strip->in_lane, 0, strip->lanes);
}

/* Rows past the strip's end repeat its last pixel and are not stored. */
CVK_INLINE void stencil_tile(const cvk_strip *strip, int64_t pixel, int32_t type, lane_layout layout) {
    const int64_t rows = cvk_min(STENCIL_ROWS, strip->pixels - pixel);
    const void *in[STENCIL_ROWS];
    const scalar *const filter = strip->filter;
    scalar *const carried = strip->sums;
    vec sums[STENCIL_ROWS];
    CVK_UNROLL
    for (int row = 0; row < STENCIL_ROWS; row++) {
        const int64_t source = pixel + cvk_min(row, rows - 1);
        in[row] = element_at(strip->in, type, strip->in_offsets[source]);
        sums[row] = strip->first ? vec_zero() : vec_load(carried + source * CVK_LANES);
    }
    for (const cvk_run_start *run = strip->runs; run < strip->runs + strip->run_count; run++) {
        for (int64_t term = 0, at = run->in; term < strip->run_terms; term++, at += strip->in_term) {
            const vec weights = vec_load(filter + run->filter + term * CVK_LANES);
            CVK_UNROLL
            for (int row = 0; row < STENCIL_ROWS; row++)
                sums[row] = vec_fma(load_panel(strip, element_at(in[row], type, at), type, layout), weights, sums[row]);
        }
    }
    CVK_UNROLL
    for (int row = 0; row < STENCIL_ROWS; row++)
        if (row < rows) vec_store(carried + (pixel + row) * CVK_LANES, sums[row]);
}

CVK_INLINE void stencil_tiles(const cvk_strip *strip, int32_t type, lane_layout layout) {
    for (int pixel = 0; pixel < strip->pixels; pixel += STENCIL_ROWS) stencil_tile(strip, pixel, type, layout);
}

CVK_INLINE void stencil_tiles_by_type(const cvk_strip *strip, lane_layout layout) {
    if (is_sum_type(strip->in_type)) {
        stencil_tiles(strip, SUM_TYPE, layout);
    } else if (strip->in_type == FIRST_NARROW_TYPE) {
        stencil_tiles(strip, FIRST_NARROW_TYPE, layout);
    } else {
        stencil_tiles(strip, SECOND_NARROW_TYPE, layout);
    }
}

/* All of a strip's pixels have met the same weights. */
CVK_SHARED void remove_zero_point(const cvk_strip *strip) {
    vec total = vec_zero();
    for (const cvk_run_start *run = strip->runs; run < strip->runs + strip->run_count; run++)
        for (int64_t term = 0; term < strip->run_terms; term++)
            total += vec_load((const scalar *)strip->filter + run->filter + term * CVK_LANES);
    total *= (scalar)strip->zero_point;
    for (scalar *sum = strip->sums, *end = sum + (int64_t)strip->pixels * CVK_LANES; sum < end; sum += CVK_LANES)
        vec_store(sum, vec_load(sum) - total);
}

static const char *stencil_strip(const cvk_strip *strip) {
    if (strip->in_lane == 0) {
        stencil_tiles_by_type(strip, LANES_SHARE_INPUT);
    } else if (strip->in_lane == 1 && strip->lanes == CVK_LANES) {
        stencil_tiles_by_type(strip, LANES_ADJACENT);
    } else {
        stencil_tiles(strip, strip->in_type, LANES_ANYWHERE);
    }
    if (SUMS_INTEGERS && strip->zero_point) remove_zero_point(strip);
    if (strip->last && strip->finisher) finish_narrow_strip(strip, CVK_LANES);
    if (!strip->last || strip->finisher) return strip->ahead;
    const cvk_strip done = *strip; /* a copy, which the stores cannot alias */
    for (int64_t pixel = 0; pixel < done.pixels; pixel++)
        store_result(output_at(done.out, done.out_type, done.out_offsets[pixel]), done.out_type, done.out_lane,
                     vec_load((const scalar *)done.sums + pixel * CVK_LANES), done.lanes);
    return done.ahead;
}

#endif
