/* Direct sums with the lanes along W, for channels-first tensors. Follows a vector header. */
#ifndef CVK_CPU_KERNELS_BAND_TILE_H
#define CVK_CPU_KERNELS_BAND_TILE_H

#include "cpu/kernels/epilogue.h"
#include "cpu/kernels/kernels.h"
#include "cpu/window.h"

/* How the input is read. The fast cases pass constants. */
typedef struct {
    int32_t type;
    int64_t stride; /* along W */
    bool whole;     /* every tap fills every lane */
    int64_t beside; /* if not 0, the tile's rows are this many neighbouring vectors of the band's one row */
} band_access;

/* One row of taps. `in` is at column 0 for the first of the band's rows that it finds inside the input. */
typedef struct {
    int64_t in, filter;
    cvk_range rows;
} tap_row;

CVK_INLINE void add_tap_row(const cvk_band *band, int64_t w, tap_row taps, band_access access,
                            vec sums[CVK_BAND_ROWS]) {
    const cvk_conv *conv = band->conv;
    const cvk_view *filter = &conv->filter;
    const int lanes = lanes_of(conv->output[CVK_W] - w);
    const int64_t row_step = access.beside ? CVK_LANES : cvk_input_step(conv, CVK_H, conv->stride[CVK_H]);
    const bool all_rows = taps.rows.end - taps.rows.begin == CVK_BAND_ROWS;
    for (int64_t s = 0; s < conv->taps[CVK_W]; s++) {
        const int64_t x = w * access.stride + s * conv->dilation[CVK_W] - conv->pad[CVK_W];
        const cvk_range inside =
            access.whole ? (cvk_range){0, CVK_LANES} : cvk_inside(x, access.stride, lanes, conv->input[CVK_W]);
        const int begin = (int)inside.begin, end = (int)inside.end;
        const vec zero_point =
            SUMS_INTEGERS ? keep_lanes(vec_broadcast((scalar)band->zero_point), begin, end) : vec_zero();
        for (int64_t c = 0; c < conv->c && begin < end; c++) {
            const int64_t weight = taps.filter + s * filter->axis[CVK_W] + c * filter->channel;
            const vec weights =
                load_broadcast(element_at(band->filter, filter->place.type, weight), filter->place.type);
            int64_t at = taps.in + x + begin * access.stride + c * conv->in.channel;
            CVK_UNROLL
            for (int row = 0; row < CVK_BAND_ROWS; row++) {
                if (!all_rows && (row < taps.rows.begin || row >= taps.rows.end)) continue;
                const void *first = element_at(band->in, access.type, at);
                const bool masked = !access.whole && is_sum_type(access.type) && access.stride == 1;
                const vec values = masked ? vec_load_range((const scalar *)first - begin, begin, end)
                                          : load_lanes(first, access.type, access.stride, begin, end);
                sums[row] = vec_fma(values - zero_point, weights, sums[row]);
                at += row_step;
            }
        }
    }
}

/* One vector of each row. */
CVK_INLINE void band_tile(const cvk_band *band, int64_t w, band_access access, vec results[CVK_BAND_ROWS]) {
    const cvk_conv *conv = band->conv;
    const int64_t front = band->d * conv->stride[CVK_D] - conv->pad[CVK_D];
    const cvk_range depth = cvk_inside(front, conv->dilation[CVK_D], conv->taps[CVK_D], conv->input[CVK_D]);
    vec sums[CVK_BAND_ROWS];
    CVK_UNROLL
    for (int row = 0; row < CVK_BAND_ROWS; row++) sums[row] = vec_zero();
    for (int64_t t = depth.begin; t < depth.end; t++) {
        for (int64_t r = 0; r < conv->taps[CVK_H]; r++) {
            const int64_t y = band->h * conv->stride[CVK_H] + r * conv->dilation[CVK_H] - conv->pad[CVK_H];
            tap_row taps = {.filter = t * conv->filter.axis[CVK_D] + r * conv->filter.axis[CVK_H],
                            .rows = cvk_inside(y, conv->stride[CVK_H], band->rows, conv->input[CVK_H])};
            if (taps.rows.begin == taps.rows.end) continue;
            taps.in = (front + t * conv->dilation[CVK_D]) * conv->in.axis[CVK_D] +
                      (y + taps.rows.begin * conv->stride[CVK_H]) * conv->in.axis[CVK_H];
            if (access.beside) taps.rows.end = access.beside;
            add_tap_row(band, w, taps, access, sums);
        }
    }
    CVK_UNROLL
    for (int row = 0; row < CVK_BAND_ROWS; row++) results[row] = sums[row];
}

CVK_INLINE void write_band_rows(const cvk_finisher *finisher, int32_t type, const sum_rows *rows) {
    if (finisher) {
        finish_rows(finisher, rows);
        return;
    }
    const sum_rows plain = *rows; /* a copy, which the stores cannot alias */
    for (int64_t row = 0; row < plain.rows; row++)
        store_result(output_at(plain.out, type, plain.offsets[row]), type, plain.out_lane,
                     vec_load(plain.sums + row * CVK_LANES), (int)plain.lanes);
}

static void stencil_band(const cvk_band *band) {
    const cvk_conv *conv = band->conv;
    const int32_t type = conv->in.place.type, out_type = conv->out.place.type;
    const int64_t stride = conv->stride[CVK_W], *out_step = conv->out.axis;
    const cvk_range whole_windows = cvk_whole_windows(conv, CVK_W);
    const int64_t row_step = band->rows == 1 ? CVK_LANES * out_step[CVK_W] : out_step[CVK_H];
    int64_t offsets[CVK_BAND_ROWS], beside = 0;
    for (int row = 0; row < CVK_BAND_ROWS; row++) offsets[row] = row * row_step;
    channel_terms terms;
    if (band->finisher) terms = load_channel_terms(band->finisher, (lane_channels){band->channel, 0, CVK_LANES});
    for (int64_t w = 0; w < conv->output[CVK_W]; w += cvk_max(beside, 1) * CVK_LANES) {
        const bool whole = stride == 1 && w >= whole_windows.begin && w + CVK_LANES <= whole_windows.end;
        beside = whole && band->rows == 1 ? cvk_min((whole_windows.end - w) / CVK_LANES, CVK_BAND_ROWS) : 0;
        vec sums[CVK_BAND_ROWS];
        if (whole && is_sum_type(type)) {
            band_tile(band, w, (band_access){SUM_TYPE, 1, true, beside}, sums);
        } else if (whole) {
            band_tile(band, w, (band_access){type, 1, true, beside}, sums);
        } else if (stride == 1 && is_sum_type(type)) {
            band_tile(band, w, (band_access){SUM_TYPE, 1, false, 0}, sums);
        } else {
            band_tile(band, w, (band_access){type, stride, false, 0}, sums);
        }
        write_band_rows(band->finisher, out_type,
                        &(sum_rows){.sums = (const scalar *)sums,
                                    .sum_step = CVK_LANES,
                                    .rows = beside ? beside : band->rows,
                                    .lanes = lanes_of(conv->output[CVK_W] - w),
                                    .terms = &terms,
                                    .out = output_at(band->out, out_type, w * out_step[CVK_W]),
                                    .offsets = offsets,
                                    .out_lane = out_step[CVK_W]});
    }
}

#endif
