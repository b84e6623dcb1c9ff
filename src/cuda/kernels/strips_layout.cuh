/* What a block of strips.cu works on, and its filter in shared memory. */
#pragma once

#include "stages.cuh"
#include "strips_arguments.h"

typedef cvk_strips_arguments arguments;

constexpr int GROUP_THREADS = 128, THREADS = PLANES * GROUP_THREADS, WARPS = THREADS / 32, PIXELS = 64;

/* A row of taps takes ROW_COLUMNS of the product, as [tap along W][output channel]. Taps count from the last. */
constexpr int USED_COLUMNS = TAPS_W * CHANNELS_OUT, ROW_COLUMNS = (USED_COLUMNS + 7) / 8 * 8;
constexpr int COLUMNS = TAPS_H * ROW_COLUMNS;
constexpr int REACH_H = (TAPS_H + UP_H - 1) / UP_H, REACH_W = (TAPS_W + UP_W - 1) / UP_W;
constexpr int HALO = (REACH_W - 1) * DILATION_W;
constexpr int BOX_ROW_BYTES = BOX * sizeof(IN_TYPE), FILTER_BOX_BYTES = COLUMNS * BOX_ROW_BYTES;

DEVICE u32 thread_in_group() { return (u32)thread_index() % GROUP_THREADS; }

/* With ALONG_W there is one row of pixels, and its strips take the place of rows. */
struct segment {
    int image, plane, pixel; /* the first of its PLANES, and the first that it loads */
    int first_row, end_row;  /* that it finishes */

    DEVICE explicit segment(const arguments &args) : image(block_x()) {
        plane = take_digit(image, args.stacks) * PLANES;
        pixel = args.first_pixel + take_digit(image, args.strips) * args.strip_step;
        first_row = args.first_row + take_digit(image, args.segments) * args.segment_rows;
        end_row = smaller(first_row + args.segment_rows, args.end_row);
    }

    DEVICE int first_read_row() const { return first_row - (REACH_H - 1); }
    DEVICE int pixel_of(const arguments &args, int row) const {
        return ALONG_W ? pixel + row * args.strip_step : pixel;
    }

    /* That the first plane meets with a tap, or the next with the tap before. Negative if there is none. */
    DEVICE int input_plane(const arguments &args, int tap) const {
        if (!HAS_DEPTH) return 0;
        int source = plane * args.depth.stride + tap * args.depth.dilation - args.depth.pad;
        return source < 0 || take_digit(source, args.depth.upsample) || source >= args.depth.input ? -1 : source;
    }
};

/* Eight channels, of which `channels` exist. */
DEVICE void copy_piece(u32 to, const IN_TYPE *from, int stride, int channels) {
    if constexpr (FILTER_IN_VECTORS) {
        copy_async<16>(to, from, channels > 0);
    } else {
        vector<IN_TYPE, 8> values;
#pragma unroll
        for (int i = 0; i < 8; i++) values.at[i] = i < channels ? load_global(from + i * stride) : IN_TYPE{};
        store_shared(to, values);
    }
}

/* As swizzled boxes, [tap along D][box of channels]. Lanes run along what is contiguous in memory. */
DEVICE void load_filter(const arguments &args, int group) {
    constexpr u32 PIECES = BOX / 8, AT_ONCE = GROUP_THREADS / PIECES;
    const cvk_strides &strides = args.filter_strides;
    const u32 thread = thread_in_group(), piece = FILTER_IN_VECTORS ? thread % PIECES : thread / AT_ONCE;
    const u32 first_column = FILTER_IN_VECTORS ? thread / PIECES : thread % AT_ONCE;
    const u32 first = shared_base() + args.filter_at + swizzled<BOX_ROW_BYTES>(first_column, 16 * piece);
#pragma unroll 1
    for (int box = group; box < args.depth.taps * (int)args.boxes.value; box += PLANES) {
        int tap = box;
        const int c = take_digit(tap, args.boxes) * BOX + 8 * piece;
#pragma unroll
        for (u32 skipped = 0; skipped < COLUMNS; skipped += AT_ONCE) {
            /* Columns that no output uses repeat a neighbour. */
            const u32 column = smaller<u32>(first_column + skipped, COLUMNS - 1);
            const u32 within = smaller<u32>(column % ROW_COLUMNS, USED_COLUMNS - 1);
            const int offset = tap * (int)strides.axis[0] + c * (int)strides.channel +
                               (int)(TAPS_H - 1 - column / ROW_COLUMNS) * (int)strides.axis[1] +
                               (int)(TAPS_W - 1 - within / CHANNELS_OUT) * (int)strides.axis[2] +
                               (int)(within % CHANNELS_OUT) * (int)strides.outer;
            if (skipped + AT_ONCE <= COLUMNS || first_column + skipped < COLUMNS)
                copy_piece(first + box * FILTER_BOX_BYTES + skipped * BOX_ROW_BYTES,
                           (const IN_TYPE *)args.at.b + offset, (int)strides.channel, WHOLE_BOXES ? 8 : args.c - c);
        }
    }
    commit_copies();
}
