/* What the kernels for few input channels share. A tile is TILE_H x TILE_W outputs, and its patch the input that they
 * read, copied row by row as it lies in memory: PLANES sets of rows, whose pixels have ROW_CHANNELS and lie PIXEL_PITCH
 * elements apart. Lanes pick their operands out of it, so nothing is padded to a power of two of channels. */
#pragma once

#include "stem_arguments.h"
#include "stem_box.cuh"

typedef cvk_stem_arguments arguments;

constexpr int BLOCK_CHANNELS = WARPS_K * WARP_CHANNELS;
constexpr int SLICE_BYTES = PATCH_H * ROW_BYTES, PLANE_BYTES = PATCH_D * SLICE_BYTES;
constexpr int PATCH_BYTES = (PLANES * PLANE_BYTES + 127) / 128 * 128;
constexpr int NEXT_X = 2 * STRIDE_W * PIXEL_PITCH, NEXT_Y = STRIDE_H * ROW_BYTES; /* from window to window, in bytes */

struct corner {
    int image, at[3];
};

DEVICE corner corner_of(const arguments &args, int tile) {
    const int w = TILE_W * take_digit(tile, args.tile_counts[2]), h = TILE_H * take_digit(tile, args.tile_counts[1]);
    const int d = take_digit(tile, args.tile_counts[0]);
    return {tile, {d, h, w}};
}

/* The kernels' first parameter: TMA's maps of the tensors that cvk_addresses has. */
struct operand_maps {
    tensor_map a, b;
};

/* Where a tile goes. TMA counts its bytes on the barrier. */
struct stage {
    u32 at, barrier;
};

DEVICE bool is_issuer() { return thread_index() == 0; }

/* A map counts rows in elements of UNIT, as its boxes have no more than 256. */
template <int UNIT> DEVICE void fetch_box(const stage &to, const tensor_map *map, int first, const int (&rest)[4]) {
#if __CUDA_ARCH__ == 900
    if (is_issuer()) load_box(to.at, map, to.barrier, first / UNIT, rest[0], rest[1], rest[2], rest[3]);
#endif
}

DEVICE void copy_patch(const arguments &args, const stage &to, const void *input, const tensor_map *map,
                       const corner &tile) {
    const cvk_stem_strides &strides = args.in_strides;
    const box_axis<PATCH_W, 2> x = {tile.at[2] * STRIDE_W * PIXEL_PITCH - args.pad[2], args.input[2], 1};
    const box_axis<PATCH_H, ROW_BYTES> y = {tile.at[1] * STRIDE_H - args.pad[1], args.input[1], strides.axis[1]};
    const box_axis<PATCH_D, SLICE_BYTES> z = {tile.at[0] * STRIDE_D - args.pad[0], args.input[0], strides.axis[0]};
    if constexpr (PATCH_MAP_UNIT != 0)
        fetch_box<PATCH_MAP_UNIT>(to, map, x.first, {y.first, z.first, 0, tile.image});
    else
        copy_box<PATCH_UNIT, PATCH_RAGGED>(to.at, (const operand *)input + tile.image * strides.outer, x, y, z,
                                           box_axis<PLANES, PLANE_BYTES>{0, PLANES, strides.channel});
}

constexpr int RING_AT = 128, PATCH_MAP_BYTES = PATCH_MAP_UNIT ? PLANES * PLANE_BYTES : 0;

/* A block's tiles pass through a ring of STAGES buffers, which follow their barriers at the start of shared memory.
 * `copy` fills one, and has TMA bring MAP_BYTES of it. */
template <int STAGE_BYTES, int MAP_BYTES, class COPY> struct tile_ring {
    const arguments &args;
    COPY copy;

    static DEVICE stage stage_at(u32 turn) {
        return {shared_base() + RING_AT + turn % STAGES * STAGE_BYTES, shared_base() + turn % STAGES * 8};
    }

    DEVICE void fetch(u32 turn) const {
        const int tile = block_x() + turn * grid_x();
        if (tile < args.tiles) {
#if __CUDA_ARCH__ == 900
            if (MAP_BYTES && is_issuer()) barrier_arrive_expecting(stage_at(turn).barrier, MAP_BYTES);
#endif
            copy(stage_at(turn), corner_of(args, tile));
        }
        commit_copies();
    }

    DEVICE void start() const {
#if __CUDA_ARCH__ == 900
        if (MAP_BYTES && is_issuer()) {
            for (int turn = 0; turn < STAGES; turn++) barrier_init(stage_at(turn).barrier, 1);
            publish_barriers();
        }
#endif
        fetch(0);
    }

    /* Apart from `start`, so that a kernel can keep these from delaying what it needs first. */
    DEVICE void fill() const {
#pragma unroll 1
        for (int turn = 1; turn < STAGES - 1; turn++) fetch(turn);
    }

    template <class USE> DEVICE void run(const USE &use) const {
#pragma unroll 1
        for (u32 tile = block_x(), turn = 0; tile < args.tiles; tile += grid_x(), turn++) {
            wait_for_copies<STAGES - 2>();
            sync_block();
            fetch(turn + STAGES - 1);
#if __CUDA_ARCH__ == 900
            if (MAP_BYTES) barrier_wait(stage_at(turn).barrier, turn / STAGES % 2);
#endif
            use(stage_at(turn).at, corner_of(args, tile));
        }
    }
};

/* For a kernel that loads nothing but patches. */
struct patch_copy {
    const arguments &args;
    const operand_maps &maps;

    DEVICE void operator()(const stage &to, const corner &tile) const {
        copy_patch(args, to, args.at.a, &maps.a, tile);
    }
};

typedef tile_ring<PATCH_BYTES, PATCH_MAP_BYTES, patch_copy> patch_ring;
constexpr int AFTER_PATCHES = RING_AT + STAGES * PATCH_BYTES;

/* A tile's rows consist of octets, of 8 outputs each. */
constexpr u32 OCTETS = TILE_H * TILE_W / 8;

struct pixel {
    int y, x;

    /* Past the tile's end the last octet is done again. */
    DEVICE pixel(u32 octet, int within) {
        octet = smaller(octet, OCTETS - 1);
        y = octet / (TILE_W / 8), x = octet % (TILE_W / 8) * 8 + within;
    }

    DEVICE u32 window(u32 patch) const { return patch + y * NEXT_Y + x * NEXT_X; }
};

/* Those in rows that exist. */
DEVICE int octets_of(const arguments &args, const corner &tile) {
    return smaller(TILE_H, args.output[1] - tile.at[1]) * (TILE_W / 8);
}
