/* What the two matrix pipelines share: where a tile lies, and how its operands sit in shared memory.
 *
 * The product has a row for each output pixel and a column for each output channel of a group. A block computes
 * TILE_M x TILE_N of it, and each step takes TILE_K of the reduction over taps and channels. */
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

struct tile {
    const cvk_matrix_phase &phase;
    int row, column, group;
    int first_step, end_step;
};

/* Neighbouring blocks share their pixels, which then come from memory once. Splits run along the grid's y. */
DEVICE tile locate_tile(const arguments &args, int index) {
    const int column_tile = take_digit(index, args.column_tiles), group = take_digit(index, args.groups);
    int slot = 0;
    while (PHASE_SLOTS > 1 && index >= args.phases[slot].row_tiles_end) slot++;
    if (slot) index -= args.phases[slot - 1].row_tiles_end;
    const cvk_matrix_phase &phase = args.phases[slot];
    const int first = block_y() * args.steps_per_split;
    return {phase,
            smaller(index * TILE_M, args.last_row),
            smaller(column_tile * TILE_N, args.last_column),
            group,
            first,
            smaller(phase.steps, first + args.steps_per_split)};
}

struct pixel {
    int image, at[3];
};

DEVICE pixel locate_pixel(const cvk_matrix_phase &phase, int row) {
    const int w = take_digit(row, phase.output[2]), h = take_digit(row, phase.output[1]);
    const int d = take_digit(row, phase.output[0]);
    return {row, {d, h, w}};
}

/* The same output pixel's first tap, in the input. */
DEVICE pixel window_origin(const arguments &args, const cvk_matrix_phase &phase, int row) {
    pixel origin = locate_pixel(phase, row);
#pragma unroll
    for (int axis = 0; axis < 3; axis++) origin.at[axis] = origin.at[axis] * args.stride[axis] - phase.pad[axis];
    return origin;
}

DEVICE i64 offset_of(const pixel &place, int group, const cvk_strides &strides) {
    return group * strides.group + place.image * strides.outer + place.at[0] * strides.axis[0] +
           place.at[1] * strides.axis[1] + place.at[2] * strides.axis[2];
}

/* A place in the reduction. */
struct window_point {
    int channel, tap[3];
};

/* Unsigned, since a point past the reduction's end may overflow; it is never read. */
DEVICE int offset_of(const window_point &point, const cvk_window_strides &strides) {
    return (int)((u32)point.channel * strides.channel + (u32)point.tap[0] * strides.tap[0] +
                 (u32)point.tap[1] * strides.tap[1] + (u32)point.tap[2] * strides.tap[2]);
}
