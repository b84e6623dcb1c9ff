/* The tiles and patches of the banded kernels.
 *
 * A tile is CHANNELS x IMAGES planes, each STRIPS strips of STRIP_ROWS rows, and ACROSS * BLOCKS blocks of 8 columns.
 * Its patches are planar in shared memory whatever the tensor's layout. An ldmatrix reads the same row of 8 strips,
 * so strips start in different banks, from one image to the next too. */
#pragma once

#include "banded_arguments.h"
#include "common.cuh"

typedef IN_TYPE operand;
typedef cvk_banded_arguments arguments;

constexpr int WARPS = CVK_BAND_WARPS, WORKERS = 32 * WARPS, MOVERS = 32 * CVK_BAND_MOVER_WARPS,
              THREADS = WORKERS + MOVERS;
constexpr int TILE_H = STRIPS * STRIP_ROWS, TILE_W = 8 * ACROSS * BLOCKS;
enum { EVERYONE = 1, ALL_MOVERS, ALL_WORKERS }; /* barriers */

DEVICE constexpr int floor_div(int a, int b) { return a / b - (a % b < 0); }
DEVICE constexpr int ceil_div(int a, int b) { return floor_div(a + b - 1, b); }
DEVICE constexpr int larger(int a, int b) { return a > b ? a : b; }
DEVICE constexpr int even_batch(int count, int most) { return ceil_div(count, ceil_div(count, most)); }

/* Output column x takes patch column x + tap - OFFSET_W, and likewise for rows. So a block of outputs meets the
 * patch's blocks at these distances from its own. */
constexpr int OFFSET_H = PAD_H - TOP, OFFSET_W = PAD_W - LEFT, DISTANCES = LAST_DISTANCE - FIRST_DISTANCE + 1;

/* A channels-last tensor moves in units of 8 pixels x 8 channels, four to a warp. */
constexpr int OCTETS = larger(CHANNELS / 8, 1), CHANNELS_LAST = 0;

/* An asynchronous copy fetches a sector once only if it lands in one aligned piece. So if PAIRED, the blocks of two
 * channels that lie 8 apart alternate. Their order changes from row to row, which gives 8 strips all banks again.
 *
 * If BOXED, the blocks of all channels lie where TMA put their pixels, and each 8 of them are rotated by the number of
 * their strip. Until a row's address is swizzled, its top bits count that rotation. */
constexpr int BLOCK_BYTES = BOXED ? 16 * CHANNELS : PAIRED ? 32 : 16, KEY_SHIFT = 29;
constexpr u32 KEY = BOXED ? 1U << KEY_SHIFT : 0;

DEVICE u32 swizzled(u32 row) {
    if (BOXED) return row % (1U << KEY_SHIFT) + (row >> KEY_SHIFT) * 16;
    return PAIRED ? row ^ (row >> 3 & 16) : row;
}

DEVICE u32 column_at(u32 x) { return x / 8 * BLOCK_BYTES + x % 8 * 2; }

/* WIDTH is the elements of a row that one access moves, or CHANNELS_LAST. */
template <int ROW_COUNT, int BLOCK_COUNT, int ACCESS, int PITCH, int STRIP_SIZE, int IMAGE_SIZE, int PLANE_SIZE,
          int SIZE>
struct patch {
    static constexpr int ROWS = ROW_COUNT, ROW_BLOCKS = BLOCK_COUNT, WIDTH = ACCESS, ROW_BYTES = PITCH,
                         IMAGE_BYTES = IMAGE_SIZE, BYTES = SIZE;
    static constexpr u32 STRIP_BYTES = STRIP_SIZE + KEY;
    static constexpr bool IS_DENSE = IMAGE_SIZE == ROWS * PITCH;
    static constexpr int PLANES = PAIRED ? CHANNELS / 2 : CHANNELS;

    /* Two neighbouring planes and four units take all eight groups of banks. */
    static DEVICE u32 plane_at(u32 channel, u32 image) {
        if (BOXED) return channel / 8 * 128 + image * IMAGE_SIZE + (channel + image * STRIPS) * KEY;
        const u32 plane = PAIRED ? channel / 16 * 8 + channel % 8 : channel, skew = PAIRED ? channel / 8 * 16 : 0;
        return plane % 2 * (PLANES / 2 * PLANE_SIZE + 64) + plane / 2 * PLANE_SIZE + skew + image * IMAGE_SIZE;
    }

    static DEVICE u32 row_at(u32 y) { return y * PITCH + y / STRIP_ROWS * (STRIP_BYTES - STRIP_ROWS * PITCH); }

    /* For a y from -OFFSET_H on. */
    static DEVICE u32 signed_row_at(int y) {
        constexpr int STRIPS_ABOVE = ceil_div(OFFSET_H, STRIP_ROWS);
        return row_at(y + STRIPS_ABOVE * STRIP_ROWS) - STRIPS_ABOVE * STRIP_BYTES;
    }
};

typedef patch<IN_PATCH> in_patch;
typedef patch<OUT_PATCH> out_patch;

/* Rows outside a patch are read from the zeros, in the banks that they would have had. */
DEVICE u32 row_or_zeros(u32 row, u32 block, bool exists) {
    const u32 address = swizzled(row) + block * BLOCK_BYTES;
    return exists ? address : shared_base() + (address & 0x70);
}

/* On Hopper the movers hand the workers registers. */
DEVICE void become_mover() {
#if __CUDA_ARCH__ == 900
    shrink_registers<88>();
#endif
}

DEVICE void become_worker() {
#if __CUDA_ARCH__ == 900
    grow_registers<208>();
#endif
}

/* The same, but the compiler cannot know it. What follows from it is then not kept in registers across a loop. */
DEVICE u32 disguised(u32 value) { return shuffle(value, thread_index() % 32); }

DEVICE bool is_mover() { return any_in_warp(thread_index() >= WORKERS); }

DEVICE void clear_shared(u32 from, int bytes) {
    for (int at = 4 * thread_index(); at < bytes; at += 4 * WORKERS) store_shared(from + at, 0U);
}

/* One of the strips of a tile, which count through its images. */
struct strip {
    int image, top;
    bool exists;

    DEVICE explicit strip(u32 index)
        : image(index / STRIPS), top(index % STRIPS * STRIP_ROWS), exists(index < IMAGES * STRIPS) {}
};

/* Unused unless BOXED. */
struct band_maps {
    tensor_map in, gradient, result, unused;
};

struct tile {
    int channel, image, y, x;
};

/* A block keeps its channels and takes every grid_y()-th of their tiles. */
DEVICE int own_tiles(const arguments &args) {
    int count = args.tiles - block_y() + args.splits.value - 1;
    take_digit(count, args.splits);
    return count;
}

DEVICE tile own_tile(const arguments &args, int index) {
    int rest = block_y() + index * args.splits.value;
    const int x = TILE_W * take_digit(rest, args.tiles_across), y = TILE_H * take_digit(rest, args.tiles_down);
    return {block_x() * CHANNELS, rest * IMAGES, y, x};
}

/* The part of a tensor that a patch holds. Offsets from its first plane fit 32 bits. */
struct window {
    operand *first_plane;
    int top, left, height, width, channels, images;
    int channel_stride, image_stride, row_stride, column_stride;
};

DEVICE window window_of(const void *tensor, const cvk_strides &strides, const int (&sizes)[3], const arguments &args,
                        const tile &at) {
    operand *first = (operand *)tensor + at.channel * strides.group + at.image * strides.outer;
    return {first,
            at.y,
            at.x,
            sizes[1],
            sizes[2],
            args.groups - at.channel,
            args.n - at.image,
            (int)strides.group,
            (int)strides.outer,
            (int)strides.axis[1],
            (int)strides.axis[2]};
}

DEVICE tile in_corner(const tile &at) { return {at.channel, at.image, at.y - TOP, at.x - LEFT}; }

DEVICE window in_window(const arguments &args, const tile &at) {
    return window_of(args.at.a, args.conv.in_strides, args.conv.input, args, in_corner(at));
}

DEVICE window out_window(const void *tensor, const arguments &args, const tile &at) {
    return window_of(tensor, args.conv.out_strides, args.conv.output, args, at);
}

/* A place in a patch, or a distance between two. */
struct cell {
    int channel, image, y, x;
};

template <class PATCH> DEVICE u32 row_offset(const cell &at) {
    return PATCH::plane_at(at.channel, at.image) + PATCH::row_at(at.y);
}

/* A thread's place in a window, from which it reaches other rows and planes by constant distances. */
struct cursor {
    char *first;
    int top, rows, channels, images; /* the last three from here on */
    int channel_bytes, image_bytes, row_bytes;

    DEVICE cursor(const window &part, const cell &at)
        : top(part.top + at.y), rows((u32)(part.left + at.x) < (u32)part.width ? part.height - top : 0),
          channels(part.channels - at.channel), images(part.images - at.image), channel_bytes(2U * part.channel_stride),
          image_bytes(2U * part.image_stride), row_bytes(2U * part.row_stride) {
        first = (char *)(part.first_plane +
                         (int)((u32)at.channel * part.channel_stride + (u32)at.image * part.image_stride +
                               (u32)top * part.row_stride + (u32)(part.left + at.x) * part.column_stride));
    }

    /* No window starts more than `above` rows over its tensor. */
    DEVICE bool holds(const cell &step, int above = 0) const {
        const int rows_of_plane = (step.channel < channels) & (step.image < images) ? rows : 0;
        return (step.y < rows_of_plane) & (step.y >= above || top >= -step.y);
    }

    DEVICE operand *address(const cell &step) const {
        return (operand *)(first + (i64)step.image * image_bytes + (i64)step.channel * channel_bytes +
                           (i64)step.y * row_bytes);
    }
};

/* The movers' side of the ring of STAGES buffers. They meet the workers before each tile and after the last. While
 * tile i is multiplied, they empty the buffer of tile i - 1 and start to fill it again. */
template <class START, class FINISH, class DRAIN>
DEVICE void move_tiles(int count, const START &start, const FINISH &finish, const DRAIN &drain) {
#pragma unroll 1
    for (int index = 1 - STAGES; index <= count; index++) {
        if (index > 0) {
            drain(index - 1);
            sync_some<MOVERS>(ALL_MOVERS);
        }
        if (index + STAGES - 1 < count) start(index + STAGES - 1);
        commit_copies();
        if (index < -1 || index == count) continue;
        wait_for_copies<STAGES - 2>();
        if (index + 1 < count) finish(index + 1);
        sync_some<THREADS>(EVERYONE);
    }
}
