/* What the matrix pipelines share: where a tile lies.
 *
 *                 rows (operand A)       columns (operand B)    reduction
 *     contract    pixels, of `in`        k, of the filter       taps and channels
 *     CORRELATE   k, of dy               taps and channels      pixels
 *
 * A block computes TILE_M x TILE_N of a group's product, and each step takes TILE_K of the reduction. If PHASED, each
 * phase is a product of its own, with as many rows as the largest. */
#pragma once

#include "common.cuh"

typedef IN_TYPE operand;
typedef OTHER_TYPE other_operand; /* the one that is not the image; they differ at most in their sign */
typedef sum_of<operand> sum;
typedef OUT_TYPE result;
typedef cvk_matrix_arguments arguments;

/* If PAIRED, two blocks take tiles that lie side by side, and each loads half of their pixels for both. */
#ifndef PAIRED
#define PAIRED 0
#endif

/* If not -1, a tile leaves out the taps along this axis that meet only padding. No axis before it has taps. */
#ifndef CROPPED_AXIS
#define CROPPED_AXIS -1
#endif

struct tile {
    int row, column, group, phase;
    int shared_rows, shared_columns; /* with the tile before, if it has moved back */
    int first_step, end_step, reduction;
    cvk_divisor taps[3];
    int shift[3], outputs[3], filter_offset;
    i64 out_offset;
};

/* As the host lists them. `origin` is the padding of the window that all phases share. */
DEVICE cvk_residue work_out_residue(const cvk_phased_axis &axis, int residue, int origin) {
    cvk_residue found = {
        {1, 1, 0}, 0, 0, (axis.outputs - residue - 1) / axis.upsample + 1, 0, residue * axis.out_stride};
    for (int tap = 0; tap < smaller(axis.tap_step, axis.taps); tap++) {
        const i64 pad = axis.pad - residue - (i64)tap * axis.dilation;
        if (pad % axis.upsample) continue;
        found.tap_count = (axis.taps - tap - 1) / axis.tap_step + 1;
        found.taps = divisor_of(found.tap_count);
        found.shift = (int)(origin - pad / axis.upsample);
        found.filter_offset = tap * axis.filter_stride;
    }
    return found;
}

DEVICE void enter_phase(tile &work, const arguments &args, const cvk_residue *residues, int phase) {
    int taps = 1;
    work.phase = phase;
    residues += args.residue_counts[0].value + args.residue_counts[1].value + args.residue_counts[2].value;
#pragma unroll
    for (int axis = 2; axis >= 0; axis--) {
        residues -= args.residue_counts[axis].value;
        const int index = take_digit(phase, args.residue_counts[axis]);
        const cvk_residue residue =
            LISTS_RESIDUES ? residues[index] : work_out_residue(args.phased_axes[axis], index, args.pad[axis]);
        taps *= residue.tap_count;
        work.taps[axis] = residue.taps;
        work.shift[axis] = residue.shift;
        work.outputs[axis] = residue.outputs;
        work.filter_offset += residue.filter_offset;
        work.out_offset += residue.out_offset;
    }
    work.reduction = taps * args.channels.value;
    work.end_step = GATHER ? (work.reduction + TILE_K - 1) / TILE_K : taps * args.steps_per_tap;
}

struct pixel {
    int image, at[3];
};

DEVICE pixel locate_pixel(const arguments &args, int index) {
    const int w = take_digit(index, args.output[2]), h = take_digit(index, args.output[1]);
    const int d = take_digit(index, args.output[0]);
    return {index, {d, h, w}};
}

template <int AXIS> DEVICE void crop_taps(tile &work, const arguments &args) {
    const pixel first = locate_pixel(args, work.row),
                last = locate_pixel(args, smaller(work.row + TILE_M, args.rows) - 1);
    bool wraps = first.image != last.image;
#pragma unroll
    for (int axis = 0; axis < AXIS; axis++) wraps |= first.at[axis] != last.at[axis];
    if (wraps) return;
    const int taps = args.taps[AXIS].value, dilation = args.dilation[AXIS];
    const int lowest = first.at[AXIS] * args.stride[AXIS] - args.pad[AXIS];
    const int highest = last.at[AXIS] * args.stride[AXIS] - args.pad[AXIS];
    int begin = 0, end = taps;
    while (begin < end - 1 && highest + begin * dilation < 0) begin++;
    while (begin < end - 1 && lowest + (end - 1) * dilation >= args.input[AXIS]) end--;
    work.taps[AXIS].value = end - begin; /* such a tile starts at step 0, and so never divides by it */
    work.shift[AXIS] = begin * dilation;
    work.filter_offset = begin * args.filter_window.tap[AXIS];
    work.end_step = args.steps_per_tap * work.taps[0].value * work.taps[1].value * work.taps[2].value;
}

/* Neighbouring blocks share their pixels, which then come from memory once. `part` is the phase, the split or the place
 * in a pair. */
DEVICE tile locate_tile(const arguments &args, const cvk_residue *residues, int index, int part) {
    tile work = {};
    int column = take_digit(index, args.column_tiles);
    work.group = take_digit(index, args.groups);
    if (PAIRED) column = 2 * column + part;
    work.column = smaller(column * TILE_N, args.last_column);
    work.shared_columns = column * TILE_N - work.column;
    work.row = smaller(index * TILE_M, args.last_row);
    work.shared_rows = index * TILE_M - work.row;
    if (PHASED) {
        enter_phase(work, args, residues, part);
        return work;
    }
    work.first_step = PAIRED || CROPPED_AXIS >= 0 ? 0 : part * args.steps_per_split;
    work.end_step = smaller(args.steps, work.first_step + args.steps_per_split);
    work.reduction = args.reduction;
#pragma unroll
    for (int axis = 0; axis < 3; axis++) work.taps[axis] = args.taps[axis];
    if constexpr (CROPPED_AXIS >= 0) crop_taps<CROPPED_AXIS>(work, args);
    return work;
}

/* Where an output pixel's window starts in the input. */
DEVICE pixel window_origin(const arguments &args, pixel place) {
#pragma unroll
    for (int axis = 0; axis < 3; axis++) place.at[axis] = place.at[axis] * args.stride[axis] - args.pad[axis];
    return place;
}

DEVICE i64 offset_of(const pixel &place, int group, const cvk_strides &strides) {
    return group * strides.group + place.image * strides.outer + place.at[0] * strides.axis[0] +
           place.at[1] * strides.axis[1] + place.at[2] * strides.axis[2];
}

/* A place in the window. */
struct window_point {
    int channel, tap[3];
};

/* Channels run fastest in `index`, unless TAPS_FASTEST. */
DEVICE window_point locate_point(const arguments &args, const tile &work, int index) {
    const int channel = TAPS_FASTEST ? 0 : take_digit(index, args.channels);
    const int s = take_digit(index, work.taps[2]), r = take_digit(index, work.taps[1]);
    if (!TAPS_FASTEST) return {channel, {index, r, s}};
    const int t = take_digit(index, work.taps[0]);
    return {index, {t, r, s}};
}

/* Unsigned, since a point past the window's end may overflow; it is never read. */
DEVICE int offset_of(const window_point &point, const cvk_window_strides &strides) {
    return (int)((u32)point.channel * strides.channel + (u32)point.tap[0] * strides.tap[0] +
                 (u32)point.tap[1] * strides.tap[1] + (u32)point.tap[2] * strides.tap[2]);
}
