/* The loader for any strides: threads copy both operands into swizzled rows of 128 bytes, COPY_BYTES at a time. Taps
 * and channels make one flat reduction, so a few channels waste nothing. Only the last PADDED_AXES axes are checked
 * against the input's bounds. */
#pragma once

#include "tile.cuh"

static_assert(ROW_BYTES == 128, "eight threads share a row");

constexpr bool COPIES_ARE_ASYNC = COPY_BYTES >= 4;

template <int THREADS> class gather_loader {
    static constexpr int ROWS_AT_ONCE = THREADS / 8, IMAGE_PASSES = TILE_M / ROWS_AT_ONCE;
    static constexpr int FILTER_PASSES = (TILE_N + ROWS_AT_ONCE - 1) / ROWS_AT_ONCE;
    static constexpr int COPY_ELEMENTS = COPY_BYTES / sizeof(operand);

    const arguments &args;
    const tile &work;
    int first_row, lane, rows_left;
    const operand *windows[IMAGE_PASSES], *filter;
    int origins[IMAGE_PASSES][3];

    static DEVICE void copy(u32 to, const operand *from, bool valid) {
        if constexpr (COPIES_ARE_ASYNC)
            copy_async<COPY_BYTES>(to, from, valid);
        else
            store_shared(to, valid ? load_global(from) : operand{});
    }

    DEVICE window_point locate_point(int index) const {
        const int channel = take_digit(index, args.channels);
        const int s = take_digit(index, work.phase.taps[2]), r = take_digit(index, work.phase.taps[1]);
        return {channel, {index, r, s}};
    }

    DEVICE bool is_inside(int pass, const window_point &point) const {
        bool inside = pass * ROWS_AT_ONCE < rows_left;
#pragma unroll
        for (int axis = 3 - PADDED_AXES; axis < 3; axis++)
            inside &= origins[pass][axis] + (u32)point.tap[axis] * args.dilation[axis] < (u32)args.input[axis];
        return inside;
    }

  public:
    DEVICE gather_loader(const arguments &args, const tile &work, int thread) : args(args), work(work) {
        /* Narrow copies fill part of a row. Taking the rows in bit-reversed order swizzles them into different banks.
         */
        const int row = thread / 8;
        first_row = COPY_BYTES == 16 ? row : (row & ~5) | (row & 1) << 2 | (row >> 2 & 1);
        lane = thread % 8;
        filter = (const operand *)args.at.filter + work.phase.filter_offset + work.group * args.filter_group;
        rows_left = work.phase.pixels - work.row - first_row;
#pragma unroll
        for (int pass = 0; pass < IMAGE_PASSES; pass++) {
            const pixel origin = window_origin(args, work.phase, work.row + first_row + pass * ROWS_AT_ONCE);
            windows[pass] = (const operand *)args.at.in + offset_of(origin, work.group, args.in_strides);
#pragma unroll
            for (int axis = 0; axis < 3; axis++) origins[pass][axis] = origin.at[axis];
        }
    }

    DEVICE void load(int step, u32 image_tile, u32 filter_tile, bool with_filter) const {
#pragma unroll 2
        for (int part = 0; part < 16 / COPY_BYTES; part++) {
            const int copy_index = part * 8 + lane, index = step * TILE_K + copy_index * COPY_ELEMENTS;
            const bool in_reduction = index < work.phase.reduction;
            const window_point point = locate_point(index);
            const u32 slot = swizzled<ROW_BYTES>(first_row, copy_index * COPY_BYTES);

            const int in_offset = offset_of(point, args.in_window);
#pragma unroll
            for (int pass = 0; pass < IMAGE_PASSES; pass++)
                copy(image_tile + slot + pass * ROWS_AT_ONCE * ROW_BYTES, windows[pass] + in_offset,
                     in_reduction & is_inside(pass, point));

            if (!with_filter) continue;
            const operand *weights = filter + offset_of(point, args.filter_window);
#pragma unroll
            for (int pass = 0; pass < FILTER_PASSES; pass++) {
                const int row = first_row + pass * ROWS_AT_ONCE;
                if (TILE_N % ROWS_AT_ONCE && row >= TILE_N) continue;
                copy(filter_tile + slot + pass * ROWS_AT_ONCE * ROW_BYTES,
                     weights + (i64)(work.column + row) * args.filter_outer,
                     in_reduction & (work.column + row < args.k));
            }
        }
    }
};
