/* How the kernels for thin groups divide channels and taps.
 *
 * Channels count in octets of 8. A bundle is the fewest groups that fill whole octets on both sides, and is multiplied
 * as one dense matrix, with zeros between its groups. A block takes a chunk of BUNDLES, and a warp SHARE output octets
 * of one bundle. Bundles of a single octet go in pairs, which are DIAGONAL: an octet then meets only its own.
 *
 * The first MOVERS warps only copy, so that their work overlaps the others' products. Both kinds
 * pass the same barriers.
 *
 * A position has UP_H x UP_W outputs. Its windows start STRIDE pixels after those of the position before it. */
#pragma once

#include "common.cuh"
#include "groups_arguments.h"

typedef IN_TYPE operand;
typedef cvk_groups_arguments arguments;

constexpr int TAPS = TAPS_H * TAPS_W;
constexpr int CHUNK_IN = BUNDLES * IN_OCTETS, CHUNK_OUT = BUNDLES * OUT_OCTETS;
constexpr int CHANNEL_WARPS = CHUNK_OUT / SHARE, MULTIPLYING = 32 * CHANNEL_WARPS * COLUMN_WARPS;
constexpr int MOVING = 32 * MOVERS, THREADS = MOVING + MULTIPLYING;
constexpr bool HAS_ZERO_WEIGHTS = 8 * IN_OCTETS > GROUP_C *(DIAGONAL ? 2 : 1);

/* How far into a position's window a tap of one phase reads, or -1 if that phase lacks the tap. */
DEVICE constexpr int offset_of(int spread_tap, int phase, int up, int pad) {
    return (phase + spread_tap - pad) % up ? -1 : (phase + spread_tap - pad) / up;
}
DEVICE constexpr int row_offset(int tap, int phase) { return offset_of(tap, phase, UP_H, PAD_H); }
DEVICE constexpr int column_offset(int tap, int phase) { return offset_of(tap * DILATION_W, phase, UP_W, PAD_W); }

/* A step takes STRIDE_H input rows, and ends the position that began LAG steps earlier. */
constexpr int LAG = (REACH_H - 1) / STRIDE_H;

struct warp_place {
    int lane, column_warp;
    int in_octet, out_octet; /* its first, within the chunk */
};

DEVICE int warp_index() { return uniform(thread_index() / 32); }

DEVICE bool is_mover() { return warp_index() < MOVERS; }

DEVICE warp_place place_of_warp() {
    const int warp = warp_index() - MOVERS, out_octet = warp % CHANNEL_WARPS * SHARE;
    return {thread_index() % 32, warp / CHANNEL_WARPS, out_octet / OUT_OCTETS * IN_OCTETS, out_octet};
}

/* Where a ring of STAGES is read and where it is filled, in bytes from its start. */
template <int STAGE_BYTES> struct ring_cursor {
    u32 read = 0, fill = (STAGES - 1) * STAGE_BYTES;

    DEVICE void advance() {
        fill = read;
        read = read == (STAGES - 1) * STAGE_BYTES ? 0 : read + STAGE_BYTES;
    }
};

DEVICE void sync_roles() { sync_some<THREADS>(); }
