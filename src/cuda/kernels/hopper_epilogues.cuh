/* Three ways out for Hopper's sums: through shared memory and TMA if STAGED_COLUMNS is not 0, added across a cluster
 * with SPLIT, and otherwise straight from the registers. */
#pragma once

#include "epilogue.cuh"
#include "ring.cuh"

/* A warpgroup multiplies SLABS slabs of 64 rows, and each of its warps holds 16 rows of every slab. */
constexpr int SLABS = TILE_M / 64 / WARPGROUPS, MULTIPLIER_WARPS = 4 * WARPGROUPS, PATCHES = TILE_N / 16;

typedef float warp_sums[SLABS][TILE_N / 2];

DEVICE int first_row_of(int warp, int slab) { return (warp / 4 * SLABS + slab) * 64 + warp % 4 * 16; }

#if STAGED_COLUMNS

/* Each warp stores its own rows, a box at a time, so no warp waits for another and the first bytes leave early. */
DEVICE void store_tile(const arguments &args, const tensor_map *map, const tile &work, const warp_sums &sums,
                       int warp) {
    constexpr int WIDTH = STAGED_COLUMNS * sizeof(result), BOX_BYTES = 16 * WIDTH;
    constexpr int BOX_PATCHES = STAGED_COLUMNS / 16, BOXES = (PATCHES + BOX_PATCHES - 1) / BOX_PATCHES;
    const int lane = thread_index() % 32;
    if (args.ring.staging_at == 0) sync_some<32 * MULTIPLIER_WARPS>();
    wait_for_store_reads();
    sync_warp();
    u32 box = shared_base() + args.ring.staging_at + warp * SLABS * BOXES * BOX_BYTES;
#pragma unroll
    for (int slab = 0; slab < SLABS; slab++)
#pragma unroll
        for (int first = 0; first < PATCHES; first += BOX_PATCHES, box += BOX_BYTES) {
#pragma unroll
            for (int patch = first; patch < smaller(first + BOX_PATCHES, PATCHES); patch++) {
                u32 words[4];
                narrow_patch<result>(words, &sums[slab][8 * patch]);
                store_matrices(box + swizzled<WIDTH>(lane % 16, (patch - first) * 32 + lane / 16 * 16), words);
            }
            fence_async_proxy();
            sync_warp();
            if (elect_one()) {
                store_box(map, box, work.column + 16 * first, work.row + first_row_of(warp, slab), work.group);
                commit_stores();
            }
        }
}

#elif SPLIT

/* The blocks of a cluster hold the same tile over different parts of the reduction. The patches are dealt out among
 * them; each block receives its own in its ring, and adds them in rank order so that the bits repeat. */
DEVICE void store_tile(const arguments &args, const tensor_map *, const tile &work, const warp_sums &sums, int warp) {
    constexpr int HALF_BYTES = 32 * 4 * sizeof(float), PATCH_BYTES = 2 * HALF_BYTES;
    constexpr int TILE_PATCHES = MULTIPLIER_WARPS * SLABS * PATCHES;
    int partial = block_y();
    const int rank = take_digit(partial, args.cluster), blocks = args.cluster.value, lane = thread_index() % 32;
    const u32 inbox = shared_base() + lane * 4 * sizeof(float), arrived = inbox_barrier(args.ring);

    sync_cluster(); /* no block reads its ring any more */
#pragma unroll
    for (int patch = 0; patch < SLABS * PATCHES; patch++) {
        int slot = warp * SLABS * PATCHES + patch;
        const int owner = take_digit(slot, args.cluster);
#pragma unroll
        for (int half = 0; half < 2; half++) {
            const float *values = &sums[patch / PATCHES][patch % PATCHES * 8 + 4 * half];
            const u32 to = inbox + (slot * blocks + rank) * PATCH_BYTES + half * HALF_BYTES;
            if (owner == rank)
                store_shared(to, vector<float, 4>{{values[0], values[1], values[2], values[3]}});
            else
                send_to_block(owner, to, arrived, values);
        }
    }
    int owned = TILE_PATCHES - rank + blocks - 1;
    take_digit(owned, args.cluster);
    sync_warp();
    if (lane == 0) barrier_arrive_expecting(arrived, warp ? 0 : owned * (blocks - 1) * PATCH_BYTES);
    barrier_wait(arrived, 0);

    for (int slot = warp; slot < owned; slot += MULTIPLIER_WARPS) {
        float total[8] = {};
        for (int source = 0; source < blocks; source++)
#pragma unroll
            for (int half = 0; half < 2; half++) {
                const u32 from = inbox + (slot * blocks + source) * PATCH_BYTES + half * HALF_BYTES;
                const vector<float, 4> part = load_shared<vector<float, 4>>(from);
#pragma unroll
                for (int i = 0; i < 4; i++) total[4 * half + i] += part.at[i];
            }
        const int patch = slot * blocks + rank, strip = patch / PATCHES;
        output_rows<result>(args, work, first_row_of(strip / SLABS, strip % SLABS), partial)
            .store_patch(patch % PATCHES * 16, total);
    }
}

#else

DEVICE void store_tile(const arguments &args, const tensor_map *, const tile &work, const warp_sums &sums, int warp) {
#pragma unroll
    for (int slab = 0; slab < SLABS; slab++) {
        const output_rows<result> rows(args, work, first_row_of(warp, slab), block_y());
#pragma unroll
        for (int patch = 0; patch < PATCHES; patch++) rows.store_patch(16 * patch, &sums[slab][8 * patch]);
    }
}

#endif

/* For a phase that no tap serves. */
DEVICE void store_zeros(const arguments &args, const tile &work, int warp) {
    const float zeros[8] = {};
#pragma unroll
    for (int slab = 0; slab < SLABS; slab++) {
        const output_rows<result> rows(args, work, first_row_of(warp, slab), 0);
#pragma unroll
        for (int patch = 0; patch < PATCHES; patch++) rows.store_patch(16 * patch, zeros);
    }
}
