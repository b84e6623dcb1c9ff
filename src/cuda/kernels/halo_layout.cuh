/* What all warps of halo.cu agree on: the shape of a tile, its place in the tensors, and the rings in shared memory.
 *
 * A tile is PARTS_ACROSS x PARTS_DOWN parts of PART_W x PART_H pixels in one plane, by TILE_K channels, which
 * CHANNEL_PARTS divide. A warpgroup multiplies one part, and those of one tile are a team. TEAMS take tiles in turn. */
#pragma once

#include "common.cuh"
#include "halo_arguments.h"
#include "swizzle.cuh"

typedef cvk_halo_arguments arguments;

struct tensor_maps {
    tensor_map in, filter, out, residual;
};

constexpr int TEAM_GROUPS = PARTS_ACROSS * PARTS_DOWN * CHANNEL_PARTS, WARPGROUPS = TEAMS * TEAM_GROUPS;
constexpr int TILE_W = PARTS_ACROSS * PART_W, TILE_H = PARTS_DOWN * PART_H, PART_K = TILE_K / CHANNEL_PARTS;

/* A patch holds CHUNK channels of all pixels that a tile reads in one plane, a line for each pixel. */
constexpr int LINE_BYTES = 2 * CHUNK, PATCH_H = TILE_H + (TAPS_H - 1) * DILATION_H;
constexpr int PATCH_BYTES = (PATCH_W * PATCH_H * LINE_BYTES + 1023) / 1024 * 1024;

/* An image in planes first arrives as it is, in PLANE_ROWS rows of CHUNK channels by PLANE_BOX pixels. */
constexpr int PLANE_ROW_BYTES = CHUNK * PLANE_BOX * 2, PLANES_BYTES = PLANE_ROWS * PLANE_ROW_BYTES;

/* If it ROLLS, a block walks through the planes, and multiplies each by the taps of all outputs that it feeds. */
constexpr int OPEN_PLANES = ROLLS ? TAPS_D : 1;

/* A step takes STEP_TAPS taps of a plane on one chunk. */
constexpr int STEPS = TAPS_H * TAPS_W / STEP_TAPS;
constexpr int WEIGHTS_BYTES = TILE_K * LINE_BYTES, TAP_BYTES = OPEN_PLANES * WEIGHTS_BYTES;
constexpr int STEP_BYTES = STEP_TAPS * TAP_BYTES;

/* Beside the warpgroups, one warp asks for the image and one for the filter. Two more turn planes into patches. */
constexpr int TRANSPOSING_WARPS = 2, LOADER_WARPS = PLANE_BOX || TRADES_REGISTERS ? 2 + TRANSPOSING_WARPS : 2;

/* For sync_some. Warpgroup g has the barrier 1 + g. */
constexpr int MULTIPLIERS_BARRIER = 1 + WARPGROUPS, TRANSPOSERS_BARRIER = 2 + WARPGROUPS;

/* A tile, or if it ROLLS the same tile in several planes. */
struct job {
    int channel, group, image, x, y, first_plane, planes;

    DEVICE job(const arguments &args, int index) {
        channel = take_digit(index, args.k_tiles) * TILE_K;
        group = take_digit(index, args.groups);
        first_plane = take_digit(index, args.segments) * args.segment_planes;
        planes = ROLLS ? smaller(args.segment_planes, args.output[0] - first_plane) : 1;
        x = take_digit(index, args.tiles_across) * TILE_W;
        y = take_digit(index, args.tiles_down) * TILE_H;
        image = index;
    }

    /* A job visits input planes in order, and skips those that are padding. */
    DEVICE int visits() const { return planes + TAPS_D - 1; }
    DEVICE int plane_of(const arguments &args, int visit) const {
        return first_plane - args.pad[0] + visit * args.plane_dilation;
    }
    DEVICE bool reads(const arguments &args, int visit) const {
        return (u32)plane_of(args, visit) < (u32)args.input[0];
    }
};

/* Calls body(work, visit, chunk) for each patch of this block. */
template <class BODY> DEVICE void for_each_patch(const arguments &args, const BODY &body) {
#pragma unroll 1
    for (int index = block_x(); index < args.jobs; index += grid_x()) {
        const job work(args, index);
#pragma unroll 1
        for (int visit = 0; visit < work.visits(); visit++) {
            if (!work.reads(args, visit)) continue;
#pragma unroll 1
            for (int chunk = 0; chunk < args.chunks; chunk++) body(work, visit, chunk);
        }
    }
}

/* One warp's place in a ring. Each slot has a `full` barrier and an `empty` one. */
template <int SLOT_BYTES> struct ring {
    u32 data, barriers;
    int slots, slot = 0;
    u32 lap = 0;

    DEVICE ring(u32 data, u32 barriers, int slots) : data(data), barriers(barriers), slots(slots) {}

    DEVICE u32 address() const { return data + slot * SLOT_BYTES; }
    DEVICE u32 full() const { return barriers + 16 * slot; }
    DEVICE u32 empty() const { return full() + 8; }
    DEVICE void wait_until_full() const { barrier_wait(full(), lap); }
    DEVICE void wait_until_empty() const { barrier_wait(empty(), lap ^ 1); }

    DEVICE void advance() {
        if (++slot < slots) return;
        slot = 0;
        lap ^= 1;
    }
};

/* Before the barriers lie 16 bytes for pixels that nobody wants. Each warpgroup has a barrier for its turn and one for
 * its residual, and then come those of the rings. */
DEVICE u32 dump_of(const cvk_halo_layout &layout) { return shared_base() + layout.barriers_at - 16; }
DEVICE u32 turn_barrier(const cvk_halo_layout &layout, int warpgroup) {
    return shared_base() + layout.barriers_at + 16 * warpgroup;
}
DEVICE u32 residual_barrier(const cvk_halo_layout &layout, int warpgroup) {
    return turn_barrier(layout, warpgroup) + 8;
}

DEVICE ring<PATCH_BYTES> patch_ring(const cvk_halo_layout &layout) {
    return {shared_base(), turn_barrier(layout, WARPGROUPS), layout.patch_slots};
}

/* A RESIDENT filter has a slot for every step, and stays on its first lap. */
DEVICE ring<STEP_BYTES> filter_ring(const cvk_halo_layout &layout) {
    return {shared_base() + layout.filter_at, turn_barrier(layout, WARPGROUPS + layout.patch_slots),
            layout.filter_slots};
}

DEVICE ring<PLANES_BYTES> plane_ring(const cvk_halo_layout &layout) {
    return {shared_base() + layout.planes_at,
            turn_barrier(layout, WARPGROUPS + layout.patch_slots + layout.filter_slots), layout.plane_slots};
}
