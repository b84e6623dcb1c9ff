/* halo.cu's filter, from global memory to the slots of its steps. A step holds, for each of its taps, TILE_K lines of
 * CHUNK channels. With a FILTER_BOX the output channels are the contiguous ones, and come in boxes of that many. */
#pragma once

#include "halo_layout.cuh"

DEVICE void load_weights(u32 to, const tensor_map *map, u32 barrier, const job &work, int tap_row, int chunk) {
    if (!FILTER_BOX) load_box(to, map, barrier, chunk * CHUNK, tap_row, work.channel, work.group);
#pragma unroll
    for (int k = 0; FILTER_BOX && k < TILE_K; k += FILTER_BOX)
        load_box(to + k * LINE_BYTES, map, barrier, work.channel + k, tap_row, chunk * CHUNK, work.group);
}

/* The oldest open plane comes first, and takes the last tap. */
DEVICE void load_steps(const arguments &args, const tensor_map *map, ring<STEP_BYTES> &steps, const job &work,
                       int visit, int chunk) {
#pragma unroll 1
    for (int step = 0; step < STEPS; step++, steps.advance()) {
        if (!RESIDENT) steps.wait_until_empty();
        barrier_arrive_expecting(steps.full(), STEP_BYTES);
#pragma unroll
        for (int i = 0; i < STEP_TAPS * OPEN_PLANES; i++) {
            const u32 tap = step * STEP_TAPS + i / OPEN_PLANES;
            const int tap_row = args.first_tap_row + (ROLLS ? TAPS_D - 1 - i % OPEN_PLANES : visit) * args.tap_rows[0] +
                                (int)(tap / TAPS_W) * args.tap_rows[1] + (int)(tap % TAPS_W) * args.tap_rows[2];
            load_weights(steps.address() + i * WEIGHTS_BYTES, map, steps.full(), work, tap_row, chunk);
        }
    }
}

/* With a TAP_STRIDE, of 1 or -1, the filter is RESIDENT and its taps are contiguous, as in KCRS. The multiplying
 * threads then copy each chunk to its slots as it is, and sort it there before the first tile. A row of a chunk has one
 * channel of the slow axis, and ROW_BUNDLES bundles of all taps for eight channels of the other. */
constexpr int TAPS = TAPS_D * TAPS_H * TAPS_W, ROW_BUNDLES = (FILTER_BOX ? TILE_K : CHUNK) / 8;
constexpr int BUNDLES = TILE_K * CHUNK / 8, MULTIPLIER_THREADS = 128 * WARPGROUPS;

DEVICE void copy_bundles(const arguments &args) {
    const job work(args, block_x());
    const char *filter = (const char *)args.at.b + args.filter_start + 2 * (i64)work.group * args.filter_group;
    u32 to = filter_ring(args.layout).data;
#pragma unroll 1
    for (int c = 0; c < args.c; c += CHUNK, to += STEPS * STEP_BYTES) {
        const int slow = FILTER_BOX ? c : work.channel, fast = FILTER_BOX ? work.channel : c;
        const u32 rows = (FILTER_BOX ? args.c : args.k) - slow,
                  pieces = ((FILTER_BOX ? args.k : args.c) - fast) / 8 * TAPS;
#pragma unroll 3
        for (u32 index = thread_index(); index < BUNDLES * TAPS; index += MULTIPLIER_THREADS) {
            const u32 row = index / (ROW_BUNDLES * TAPS), piece = index % (ROW_BUNDLES * TAPS);
            const u32 offset = (slow + row) * args.filter_row + fast * TAPS + 8 * piece;
            copy_async<16>(to + 16 * index, filter + 2 * offset, row < rows && piece < pieces);
        }
    }
    commit_copies();
}

class bundle {
    static constexpr int WIDTH = FILTER_BOX ? 2 * FILTER_BOX : LINE_BYTES;

    vector<u32, 4> pieces[TAPS];

    DEVICE u32 pair_at(int channel, int tap) const {
        const int low = channel * TAPS + tap, high = low + TAPS;
        return pick_bytes(pieces[low / 8].at[low % 8 / 2], pieces[high / 8].at[high % 8 / 2],
                          (low % 2 ? 0x32 : 0x10) | (high % 2 ? 0x7600 : 0x5400));
    }

  public:
    DEVICE void read(u32 chunk, u32 index) {
#pragma unroll
        for (int i = 0; i < TAPS; i++) pieces[i] = load_shared<vector<u32, 4>>(chunk + 16 * (index * TAPS + i));
    }

    DEVICE void write(u32 chunk, u32 index) const {
        const u32 byte = index % ROW_BUNDLES * 16;
        const u32 to = chunk + byte / WIDTH * WIDTH * CHUNK + swizzled<WIDTH>(index / ROW_BUNDLES, byte % WIDTH);
#pragma unroll
        for (int i = 0; i < TAPS; i++) {
            const int tap = (TAPS_D - 1 - i % TAPS_D) * TAPS_H * TAPS_W + i / TAPS_D;
            const int at = TAP_STRIDE > 0 ? tap : TAPS - 1 - tap;
            store_shared(to + i * WEIGHTS_BYTES,
                         vector<u32, 4>{{pair_at(0, at), pair_at(2, at), pair_at(4, at), pair_at(6, at)}});
        }
    }
};

DEVICE void sort_bundles(const arguments &args) {
    constexpr int EACH = (BUNDLES + MULTIPLIER_THREADS - 1) / MULTIPLIER_THREADS;
    u32 chunk = filter_ring(args.layout).data;
    wait_for_copies<0>();
    sync_some<MULTIPLIER_THREADS>(MULTIPLIERS_BARRIER);
#pragma unroll 1
    for (int left = args.chunks; left; left--, chunk += STEPS * STEP_BYTES) {
        bundle held[EACH];
#pragma unroll
        for (int i = 0; i < EACH; i++) held[i].read(chunk, (thread_index() + i * MULTIPLIER_THREADS) % BUNDLES);
        sync_some<MULTIPLIER_THREADS>(MULTIPLIERS_BARRIER);
#pragma unroll
        for (int i = 0, index = thread_index(); i < EACH; i++, index += MULTIPLIER_THREADS)
            if (index < BUNDLES) held[i].write(chunk, index);
    }
    fence_async_proxy();
    sync_some<MULTIPLIER_THREADS>(MULTIPLIERS_BARRIER);
}

/* The host gives all jobs of a block the same channels if the filter is RESIDENT. Taps that meet only padding are never
 * waited for elsewhere, and a block must not end under a copy. */
DEVICE void load_resident_filter(const arguments &args, const tensor_map *map) {
    ring<STEP_BYTES> steps = filter_ring(args.layout);
    const job work(args, block_x());
#pragma unroll 1
    for (int visit = 0; visit < TAPS_D / OPEN_PLANES; visit++)
#pragma unroll 1
        for (int chunk = 0; chunk < args.chunks; chunk++) load_steps(args, map, steps, work, visit, chunk);
#pragma unroll 1
    for (steps.lap = 0; !steps.lap; steps.advance()) steps.wait_until_full();
}

DEVICE void load_filter(const arguments &args, const tensor_map *map) {
    if (TAP_STRIDE) return;
    if (RESIDENT) return load_resident_filter(args, map);
    ring<STEP_BYTES> steps = filter_ring(args.layout);
    for_each_patch(args,
                   [&](const job &work, int visit, int chunk) { load_steps(args, map, steps, work, visit, chunk); });
}

/* All blocks stream the filter at the same pace, and would wait for memory at every step of their first tile. */
DEVICE void prefetch_filter(const arguments &args) {
    const int line = thread_index() * grid_x() + block_x();
    if (!RESIDENT && line < args.filter_lines) prefetch_line((const char *)args.at.b + args.filter_start + 128 * line);
}
