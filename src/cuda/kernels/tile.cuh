/* What the two matrix pipelines share: where a tile lies, and how its operands sit in shared memory.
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
typedef OUT_TYPE result;
typedef cvk_matrix_arguments arguments;

constexpr int ROW_BYTES = TILE_K * sizeof(operand);

/* The layout that TMA and wgmma call swizzled: in rows of WIDTH bytes, the 16-byte pieces trade places so that a
 * column of them spreads over all banks. The tile starts at a multiple of 8 * WIDTH. */
template <int WIDTH> DEVICE u32 swizzled(int row, int byte) {
    const u32 offset = row * WIDTH + byte;
    return offset ^ (offset >> 7 & (WIDTH / 16 - 1)) << 4;
}

/* One step of an operand with EXTENT rows or columns. If BOX is 0 each of them is a row in shared memory. Otherwise the
 * operand lies across: in boxes of TILE_K rows, each of which holds BOX of them. */
template <int EXTENT, int BOX> struct operand_tile {
    static constexpr bool ACROSS = BOX != 0;
    static constexpr int WIDTH = ACROSS ? BOX * sizeof(operand) : ROW_BYTES;
    static constexpr int BOX_BYTES = TILE_K * WIDTH, BOXES = ACROSS ? (EXTENT + BOX - 1) / (BOX + !BOX) : 0;
    static constexpr int BYTES = ACROSS ? BOXES * BOX_BYTES : EXTENT * ROW_BYTES;

    static DEVICE u32 at(int index, int depth) {
        if constexpr (ACROSS)
            return index / BOX * BOX_BYTES + swizzled<WIDTH>(depth, index % BOX * sizeof(operand));
        else
            return swizzled<WIDTH>(index, depth * sizeof(operand));
    }

    /* at(first + index, depth) for a `first` that is a multiple of 8, in the form that folds into constant offsets. */
    static DEVICE u32 eighth(int first, int index, int depth) {
        return ACROSS ? at(first + index, depth) : first * WIDTH + at(index, depth);
    }
};

/* With fewer than 64 rows in the whole product, wgmma reads one narrow box several times. */
typedef operand_tile<A_BOX && A_BOX * sizeof(operand) < 128 ? A_BOX : TILE_M, A_BOX> a_tile;
typedef operand_tile<TILE_N, B_BOX> b_tile;

struct tile {
    int row, column, group;
    int first_step, end_step, reduction;
    cvk_divisor taps[3];
    int shift[3], outputs[3], filter_offset;
    i64 out_offset;
};

DEVICE void enter_phase(tile &work, const arguments &args, const cvk_residue *residues, int phase) {
    int taps = 1;
    residues += args.residue_counts[0].value + args.residue_counts[1].value + args.residue_counts[2].value;
#pragma unroll
    for (int axis = 2; axis >= 0; axis--) {
        residues -= args.residue_counts[axis].value;
        const cvk_residue &residue = residues[take_digit(phase, args.residue_counts[axis])];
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

/* Neighbouring blocks share their pixels, which then come from memory once. `part` is the phase or else the split. */
DEVICE tile locate_tile(const arguments &args, const cvk_residue *residues, int index, int part) {
    tile work = {};
    work.column = smaller(take_digit(index, args.column_tiles) * TILE_N, args.last_column);
    work.group = take_digit(index, args.groups);
    work.row = smaller(index * TILE_M, args.last_row);
    if (PHASED) {
        enter_phase(work, args, residues, part);
        return work;
    }
    work.first_step = part * args.steps_per_split;
    work.end_step = smaller(args.steps, work.first_step + args.steps_per_split);
    work.reduction = args.reduction;
#pragma unroll
    for (int axis = 0; axis < 3; axis++) work.taps[axis] = args.taps[axis];
    return work;
}

struct pixel {
    int image, at[3];
};

DEVICE pixel locate_pixel(const arguments &args, int index) {
    const int w = take_digit(index, args.output[2]), h = take_digit(index, args.output[1]);
    const int d = take_digit(index, args.output[0]);
    return {index, {d, h, w}};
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

/* Channels run fastest in `index`. */
DEVICE window_point locate_point(const arguments &args, const tile &work, int index) {
    const int channel = take_digit(index, args.channels);
    const int s = take_digit(index, work.taps[2]), r = take_digit(index, work.taps[1]);
    return {channel, {index, r, s}};
}

/* Unsigned, since a point past the window's end may overflow; it is never read. */
DEVICE int offset_of(const window_point &point, const cvk_window_strides &strides) {
    return (int)((u32)point.channel * strides.channel + (u32)point.tap[0] * strides.tap[0] +
                 (u32)point.tap[1] * strides.tap[1] + (u32)point.tap[2] * strides.tap[2]);
}
