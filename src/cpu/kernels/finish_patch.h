/* The epilogue of `rearrange`, on a patch that was first gathered in L1. Follows a vector header. */
#ifndef CVK_CPU_KERNELS_FINISH_PATCH_H
#define CVK_CPU_KERNELS_FINISH_PATCH_H

#include "core/arithmetic.h"
#include "cpu/kernels/epilogue.h"

enum { FINISHED_ROWS = 16, FINISHED_VECTORS = 16 };

/* Each line is one channel, so its vectors serve as rows. */
static void finish_planes(const cvk_finisher *finisher, const cvk_patch *patch, int64_t channel) {
    const cvk_move_axis outer = patch->outer, inner = patch->inner;
    int64_t offsets[FINISHED_ROWS];
    for (int64_t row = 0; row < FINISHED_ROWS; row++) offsets[row] = row * CVK_LANES * inner.to;
    channel_terms terms;
    sum_rows rows = {.sum_step = CVK_LANES, .terms = &terms, .offsets = offsets, .out_lane = inner.to};
    for (int64_t line = 0; line < outer.extent; line++) {
        if (line == 0 || outer.channel)
            terms = load_channel_terms(finisher, (lane_channels){channel + line * outer.channel, 0, CVK_LANES});
        for (int64_t i = 0; i < inner.extent; i += rows.rows * rows.lanes) {
            rows.lanes = lanes_of(inner.extent - i);
            rows.rows = cvk_min(cvk_max((inner.extent - i) / CVK_LANES, 1), FINISHED_ROWS);
            rows.sums = (const scalar *)patch->from + line * outer.from + i;
            rows.out = output_at(patch->to, finisher->type, line * outer.to + i * inner.to);
            finish_rows(finisher, &rows);
        }
    }
}

/* The channels run along the lines, which share their terms unless they too differ in channel. */
static void finish_pixels(const cvk_finisher *finisher, const cvk_patch *patch, int64_t channel) {
    const cvk_move_axis outer = patch->outer, inner = patch->inner;
    int64_t offsets[FINISHED_ROWS];
    for (int64_t row = 0; row < FINISHED_ROWS; row++) offsets[row] = row * outer.to;
    channel_terms terms[FINISHED_VECTORS];
    sum_rows rows = {.sum_step = outer.from, .terms = terms, .offsets = offsets, .out_lane = inner.to};
    for (int64_t i = 0; i < inner.extent; i += rows.lanes) {
        rows.lanes = cvk_min(inner.extent - i, (int64_t)FINISHED_VECTORS * CVK_LANES);
        for (int64_t line = 0; line < outer.extent; line += rows.rows) {
            const int64_t first = channel + line * outer.channel + i * inner.channel;
            if (line == 0 || outer.channel)
                load_panel_terms(finisher, (lane_channels){first, inner.channel, (int)rows.lanes}, terms);
            rows.rows = outer.channel ? 1 : cvk_min(outer.extent - line, FINISHED_ROWS);
            rows.sums = (const scalar *)patch->from + line * outer.from + i;
            rows.out = output_at(patch->to, finisher->type, line * outer.to + i * inner.to);
            finish_rows(finisher, &rows);
        }
    }
}

static void finish_patch(const cvk_finisher *finisher, const cvk_patch *patch, int64_t channel) {
    (patch->inner.channel ? finish_pixels : finish_planes)(finisher, patch, channel);
}

#endif
