/* Direct sums in any types and strides. Follows a vector header. */
#ifndef CVK_CPU_KERNELS_STENCIL_TILE_H
#define CVK_CPU_KERNELS_STENCIL_TILE_H

#include "core/arithmetic.h"
#include "cpu/kernels/elements.h"
#include "cpu/kernels/kernels.h"
#include "cpu/window.h"

/* ---- Lanes over output channels or groups ---- */

enum { STENCIL_ROWS = 8 };

typedef enum { LANES_SHARE_INPUT, LANES_ADJACENT, LANES_ANYWHERE } lane_layout;

static void stage_filter(const cvk_filter_run *run, float *to) {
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
    vec sums[STENCIL_ROWS];
    CVK_UNROLL
    for (int row = 0; row < STENCIL_ROWS; row++) {
        const int64_t source = pixel + cvk_min(row, rows - 1);
        in[row] = element_at(strip->in, type, strip->in_offsets[source]);
        sums[row] = strip->first ? vec_zero() : vec_load(strip->sums + source * CVK_LANES);
    }
    for (const cvk_run_start *run = strip->runs; run < strip->runs + strip->run_count; run++) {
        for (int64_t term = 0, at = run->in; term < strip->run_terms; term++, at += strip->in_term) {
            const vec weights = vec_load(strip->filter + run->filter + term * CVK_LANES);
            CVK_UNROLL
            for (int row = 0; row < STENCIL_ROWS; row++)
                sums[row] = vec_fma(load_panel(strip, element_at(in[row], type, at), type, layout), weights, sums[row]);
        }
    }
    CVK_UNROLL
    for (int row = 0; row < STENCIL_ROWS; row++)
        if (row < rows) vec_store(strip->sums + (pixel + row) * CVK_LANES, sums[row]);
}

CVK_INLINE void stencil_tiles(const cvk_strip *strip, int32_t type, lane_layout layout) {
    for (int pixel = 0; pixel < strip->pixels; pixel += STENCIL_ROWS) stencil_tile(strip, pixel, type, layout);
}

CVK_INLINE void stencil_tiles_by_type(const cvk_strip *strip, lane_layout layout) {
    switch (strip->in_type) {
    case CVK_F32: stencil_tiles(strip, CVK_F32, layout); break;
    case CVK_F16: stencil_tiles(strip, CVK_F16, layout); break;
    default: stencil_tiles(strip, CVK_BF16, layout); break;
    }
}

static const char *stencil_strip(const cvk_strip *strip) {
    if (strip->in_lane == 0) {
        stencil_tiles_by_type(strip, LANES_SHARE_INPUT);
    } else if (strip->in_lane == 1 && strip->lanes == CVK_LANES) {
        stencil_tiles_by_type(strip, LANES_ADJACENT);
    } else {
        stencil_tiles(strip, strip->in_type, LANES_ANYWHERE);
    }
    if (!strip->last) return strip->ahead;
    const cvk_strip done = *strip; /* a copy, which the stores cannot alias */
    for (int64_t pixel = 0; pixel < done.pixels; pixel++)
        store_lanes(output_at(done.out, done.out_type, done.out_offsets[pixel]), done.out_type, done.out_lane,
                    vec_load(done.sums + pixel * CVK_LANES), done.lanes);
    return done.ahead;
}

/* ---- Lanes along W ---- */

/* What one tap reads for a band's vectors: from `in` on, for the rows and lanes that it finds inside the input. */
typedef struct {
    int64_t in, filter;
    cvk_range rows, lanes;
    int64_t row_step, lane_step;
} band_tap;

CVK_INLINE void add_band_tap(const cvk_band *band, const band_tap *tap, int32_t type, vec sums[CVK_BAND_ROWS]) {
    const cvk_conv *conv = band->conv;
    const int32_t filter_type = conv->filter.place.type;
    for (int64_t c = 0; c < conv->c; c++) {
        const void *weight = element_at(band->filter, filter_type, tap->filter + c * conv->filter.channel);
        const vec weights = load_broadcast(weight, filter_type);
        CVK_UNROLL
        for (int row = 0; row < CVK_BAND_ROWS; row++) {
            if (row < tap->rows.begin || row >= tap->rows.end) continue;
            const int64_t at = tap->in + (row - tap->rows.begin) * tap->row_step + c * conv->in.channel;
            const vec values = load_lanes(element_at(band->in, type, at), type, tap->lane_step, (int)tap->lanes.begin,
                                          (int)tap->lanes.end);
            sums[row] = vec_fma(values, weights, sums[row]);
        }
    }
}

CVK_INLINE void band_vectors(const cvk_band *band, int64_t w, int32_t type) {
    const cvk_conv *conv = band->conv;
    const cvk_phase *phase = band->phase;
    const int64_t *in = conv->in.axis, *filter = conv->filter.axis, *stride = conv->stride, *input = conv->input;
    const int lanes = lanes_of(phase->output[CVK_W] - w);
    const int64_t front = band->d * stride[CVK_D] - phase->pad[CVK_D];
    const cvk_range depth = cvk_inside(front, conv->dilation[CVK_D], phase->taps[CVK_D], input[CVK_D]);
    band_tap tap = {.row_step = cvk_input_step(conv, CVK_H, stride[CVK_H]),
                    .lane_step = cvk_input_step(conv, CVK_W, stride[CVK_W])};
    vec sums[CVK_BAND_ROWS] = {0};
    for (int64_t t = depth.begin; t < depth.end; t++) {
        for (int64_t r = 0; r < phase->taps[CVK_H]; r++) {
            const int64_t y = band->h * stride[CVK_H] + r * conv->dilation[CVK_H] - phase->pad[CVK_H];
            tap.rows = cvk_inside(y, stride[CVK_H], band->rows, input[CVK_H]);
            if (tap.rows.begin == tap.rows.end) continue;
            const int64_t row =
                (front + t * conv->dilation[CVK_D]) * in[CVK_D] + (y + tap.rows.begin * stride[CVK_H]) * in[CVK_H];
            for (int64_t s = 0; s < phase->taps[CVK_W]; s++) {
                const int64_t x = w * stride[CVK_W] + s * conv->dilation[CVK_W] - phase->pad[CVK_W];
                tap.lanes = cvk_inside(x, stride[CVK_W], lanes, input[CVK_W]);
                if (tap.lanes.begin == tap.lanes.end) continue;
                tap.in = row + (x + tap.lanes.begin * stride[CVK_W]) * in[CVK_W];
                tap.filter = t * filter[CVK_D] + r * filter[CVK_H] + s * filter[CVK_W];
                add_band_tap(band, &tap, type, sums);
            }
        }
    }
    const cvk_view *out = &conv->out;
    CVK_UNROLL
    for (int row = 0; row < CVK_BAND_ROWS; row++) {
        if (row >= band->rows) continue;
        void *to = output_at(band->out, out->place.type, row * out->axis[CVK_H] + w * out->axis[CVK_W]);
        store_lanes(to, out->place.type, out->axis[CVK_W], sums[row], lanes);
    }
}

static void stencil_band(const cvk_band *band) {
    const int32_t type = band->conv->in.place.type;
    for (int64_t w = 0; w < band->phase->output[CVK_W]; w += CVK_LANES) {
        if (type == CVK_F32) {
            band_vectors(band, w, CVK_F32);
        } else {
            band_vectors(band, w, type);
        }
    }
}

#endif
