/* Four ways out for Hopper's sums: through shared memory and TMA if STAGED_COLUMNS is not 0, through shared memory and
 * the threads if STORED_RUN is not 0, added across a cluster with SPLIT, and otherwise straight from the registers. */
#pragma once

#include "epilogue.cuh"
#include "ring.cuh"

/* A warpgroup multiplies SLABS slabs of 64 rows, and each of its warps holds 16 rows of every slab. */
constexpr int SLABS = TILE_M / 64 / WARPGROUPS, PATCHES = TILE_N / 16;

typedef sum warp_sums[SLABS][TILE_N / 2];

DEVICE int first_row_of(int warp, int slab) { return (warp % TEAM_WARPS / 4 * SLABS + slab) * 64 + warp % 4 * 16; }

#if STAGED_COLUMNS

/* Each warp stores its own rows, a box at a time, so no warp waits for another and the first bytes leave early. It has
 * room for STAGED_BOXES. TMA brings the residual to the same places, while the last steps are multiplied. */
class tile_store {
    static constexpr int WIDTH = STAGED_COLUMNS * sizeof(result), BOX_BYTES = 16 * WIDTH;
    static constexpr int BOX_PATCHES = STAGED_COLUMNS / 16, BOXES = (PATCHES + BOX_PATCHES - 1) / BOX_PATCHES;
    static_assert(!HAS_RESIDUAL || STAGED_BOXES == SLABS * BOXES, "the residual takes all boxes at once");

    const arguments &args;
    const tensor_maps &maps;
    int warp;
    u32 lap = 0;

    DEVICE bool reuses_ring() const { return args.ring.staging_at == 0; }
    DEVICE u32 box_at(int index) const {
        return shared_base() + args.ring.staging_at + (warp * STAGED_BOXES + index % STAGED_BOXES) * BOX_BYTES;
    }

    DEVICE void fetch_residual(const tile &work) const {
        const u32 arrived = residual_barrier(args.ring, warp);
        if (!elect_one()) return;
        wait_for_store_reads<0>();
        barrier_arrive_expecting(arrived, STAGED_BOXES * BOX_BYTES);
#pragma unroll
        for (int index = 0; index < STAGED_BOXES; index++)
            load_box(box_at(index), &maps.residual, arrived, work.column + index % BOXES * STAGED_COLUMNS,
                     work.row + first_row_of(warp, index / BOXES), work.group);
    }

    /* `byte` is the patch's first in a row of the box. */
    template <class T>
    static DEVICE void stage(const patch_finisher &finisher, u32 box, int byte, int column, const sum *sums) {
        const int lane = thread_index() % 32;
        patch values = {};
        if constexpr (sizeof(T) == 2) {
            const u32 row = box + swizzled<WIDTH>(lane % 16, byte + lane / 16 * 16);
            u32 words[4] = {};
            if (HAS_RESIDUAL) load_matrices(words, row);
            values.set_words(words);
            finisher.finish_patch(values, column, sums);
            values.get_words(words);
            store_matrices(row, words);
        } else {
            const auto place = [&](int i) {
                return box + swizzled<WIDTH>(lane / 4 + i % 2 * 8, byte + (i / 2 * 8 + lane % 4 * 2) * sizeof(T));
            };
#pragma unroll
            for (int i = 0; i < 4 && HAS_RESIDUAL; i++) values.pairs[i] = load_shared<vector<result, 2>>(place(i));
            finisher.finish_patch(values, column, sums);
#pragma unroll
            for (int i = 0; i < 4; i++) store_shared(place(i), values.pairs[i]);
        }
    }

  public:
    DEVICE tile_store(const arguments &args, const tensor_maps &maps, int warp) : args(args), maps(maps), warp(warp) {}

    DEVICE void expect(const tile &work) const {
        if (HAS_RESIDUAL && !reuses_ring()) fetch_residual(work);
    }

    DEVICE void store(const tile &work, const warp_sums &sums) {
        const patch_finisher finisher(args, work);
        if (reuses_ring()) sync_some<32 * MULTIPLIER_WARPS>();
        if (HAS_RESIDUAL && reuses_ring()) fetch_residual(work);
        if (HAS_RESIDUAL) barrier_wait(residual_barrier(args.ring, warp), lap);
        lap ^= 1;
        wait_for_store_reads<0>();
        sync_warp();
#pragma unroll
        for (int index = 0; index < SLABS * BOXES; index++) {
            const int slab = index / BOXES, first = index % BOXES * BOX_PATCHES;
            if (index >= STAGED_BOXES) {
                wait_for_store_reads<STAGED_BOXES - 1>();
                sync_warp();
            }
#pragma unroll
            for (int i = first; i < smaller(first + BOX_PATCHES, PATCHES); i++)
                stage<result>(finisher, box_at(index), (i - first) * 16 * sizeof(result), 16 * i, &sums[slab][8 * i]);
            fence_async_proxy();
            sync_warp();
            if (elect_one() && owns_rows(work, first_row_of(warp, slab)) && owns_columns(work, 16 * first)) {
                store_box(&maps.result, box_at(index), work.column + 16 * first, work.row + first_row_of(warp, slab),
                          work.group);
                commit_stores();
            }
        }
    }
};

#elif STORED_RUN

#include "hopper_runs.cuh"

#elif SPLIT

/* The blocks of a cluster hold the same tile over different parts of the reduction. The patches are dealt out among
 * them; each block receives its own in its ring, and adds them in rank order so that the bits repeat. */
DEVICE void store_tile(const arguments &args, const tile &work, const warp_sums &sums, int warp) {
    constexpr int HALF_BYTES = 32 * 4 * sizeof(sum), PATCH_BYTES = 2 * HALF_BYTES;
    constexpr int TILE_PATCHES = MULTIPLIER_WARPS * SLABS * PATCHES;
    int partial = block_y();
    const int rank = take_digit(partial, args.cluster), blocks = args.cluster.value, lane = thread_index() % 32;
    const u32 inbox = shared_base() + lane * 4 * sizeof(sum), arrived = inbox_barrier(args.ring);

    sync_cluster(); /* no block reads its ring any more */
#pragma unroll
    for (int patch = 0; patch < SLABS * PATCHES; patch++) {
        int slot = warp * SLABS * PATCHES + patch;
        const int owner = take_digit(slot, args.cluster);
#pragma unroll
        for (int half = 0; half < 2; half++) {
            const sum *values = &sums[patch / PATCHES][patch % PATCHES * 8 + 4 * half];
            const u32 to = inbox + (slot * blocks + rank) * PATCH_BYTES + half * HALF_BYTES;
            if (owner == rank)
                store_shared(to, vector<sum, 4>{{values[0], values[1], values[2], values[3]}});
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
        sum total[8] = {};
        for (int source = 0; source < blocks; source++)
#pragma unroll
            for (int half = 0; half < 2; half++) {
                const u32 from = inbox + (slot * blocks + source) * PATCH_BYTES + half * HALF_BYTES;
                const vector<sum, 4> part = load_shared<vector<sum, 4>>(from);
#pragma unroll
                for (int i = 0; i < 4; i++) total[4 * half + i] += part.at[i];
            }
        const int patch = slot * blocks + rank, strip = patch / PATCHES;
        output_rows<result>(args, work, first_row_of(strip / SLABS, strip % SLABS), partial)
            .store_patches<1>(patch % PATCHES * 16, total);
    }
}

#else

DEVICE void store_tile(const arguments &args, const tile &work, const warp_sums &sums, int warp) {
#pragma unroll
    for (int slab = 0; slab < SLABS; slab++)
        output_rows<result>(args, work, first_row_of(warp, slab), PAIRED ? 0 : block_y())
            .store_patches<PATCHES>(0, sums[slab]);
}

#endif

#if !STAGED_COLUMNS && !STORED_RUN
struct tile_store {
    const arguments &args;
    int warp;

    DEVICE tile_store(const arguments &args, const tensor_maps &, int warp) : args(args), warp(warp) {}
    DEVICE void expect(const tile &) const {}
    DEVICE void store(const tile &work, const warp_sums &sums) const { store_tile(args, work, sums, warp); }
};
#endif

/* For a phase that no tap serves. */
DEVICE void store_zeros(const arguments &args, const tile &work, int warp) {
    const sum zeros[8] = {};
#pragma unroll
    for (int slab = 0; slab < SLABS; slab++)
        output_rows<result>(args, work, first_row_of(warp, slab), 0).store_patches<PATCHES>(0, zeros, 0);
}
