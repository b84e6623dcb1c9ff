/* The matrix primitives for sm_80 and every later card. All warps gather STAGES - 1 steps ahead with cp.async, and
 * multiply with mma.sync. They stand WARPS_M x WARPS_N over the tile. The grid's y is the phase,
 * or else the split, which writes its own partial sums. */
#include "epilogue.cuh"
#include "gather.cuh"

constexpr int THREADS = 32 * WARPS_M * WARPS_N;
constexpr int PATCHES_M = TILE_M / WARPS_M / 16, PATCHES_N = TILE_N / WARPS_N / 16;
constexpr int STAGE_BYTES = a_tile::BYTES + b_tile::BYTES;

typedef sum warp_sums[PATCHES_M][PATCHES_N * 8];

/* 16 rows or columns of an operand from `index` on, over DEPTH from `depth` on, as four matrices of 8 x 16 bytes in the
 * order that mma.sync wants. */
template <class TILE, bool DEPTH_FIRST>
DEVICE void load_patch(u32 (&words)[4], u32 tile, int index, int depth, int lane) {
    const int first_half = lane / 8 % 2, second_half = lane / 16;
    const int index_half = 8 * (DEPTH_FIRST ? second_half : first_half);
    const int depth_half = DEPTH / 2 * (DEPTH_FIRST ? first_half : second_half);
    /* Whole periods of the swizzle stay outside it, where they become constant offsets. */
    if constexpr (!TILE::ACROSS) {
        load_matrices(words, tile + TILE::eighth(index, index_half + lane % 8, depth + depth_half));
    } else if constexpr (sizeof(operand) == 2) {
        load_transposed(words, tile + depth * TILE::WIDTH + TILE::at(index + index_half, depth_half + lane % 8));
    } else {
        /* Both operands take the depths in this order, which spreads the lanes over the banks. */
#pragma unroll
        for (int i = 0; i < 4; i++)
            words[i] = load_shared<u32>(tile + depth * TILE::WIDTH +
                                        TILE::at(index + 8 * (DEPTH_FIRST ? i / 2 : i % 2) + lane / 4,
                                                 lane % 4 * 2 + (DEPTH_FIRST ? i % 2 : i / 2)));
    }
#pragma unroll
    for (int i = 0; i < 4 && sizeof(operand) == 4; i++) words[i] = round_to_tf32(words[i]);
}

/* One step of the warp that starts at `row` and `column` of the tile. */
DEVICE void multiply(warp_sums &sums, u32 stage, int row, int column, int lane) {
#pragma unroll
    for (int depth = 0; depth < TILE_K; depth += DEPTH) {
        u32 a[PATCHES_M][4];
#pragma unroll
        for (int m = 0; m < PATCHES_M; m++) load_patch<a_tile, false>(a[m], stage, row + 16 * m, depth, lane);
#pragma unroll
        for (int n = 0; n < PATCHES_N; n++) {
            u32 b[4];
            load_patch<b_tile, true>(b, stage + a_tile::BYTES, column + 16 * n, depth, lane);
#pragma unroll
            for (int m = 0; m < PATCHES_M; m++) {
                mma_16x8(operand{}, other_operand{}, sums[m] + 8 * n, a[m], b);
                mma_16x8(operand{}, other_operand{}, sums[m] + 8 * n + 4, a[m], b + 2);
            }
        }
    }
}

KERNEL(THREADS, BLOCKS_PER_SM) cvk_general(PARAMETER arguments given) {
    const arguments &args = resolve(given);
    const int lane = thread_index() % 32, warp = thread_index() / 32;
    const int warp_row = warp / WARPS_N * PATCHES_M * 16, warp_column = warp % WARPS_N * PATCHES_N * 16;
    const tile work = locate_tile(args, given.residues, block_x(), block_y());
    const gather_loader<THREADS> loader(args, work, thread_index());
    const u32 ring = shared_base();
    const int steps = work.end_step - work.first_step;

    warp_sums sums = {};
#pragma unroll 1
    for (int step = 1 - STAGES; step < steps; step++) {
        if (step >= 0) {
            wait_for_copies<STAGES - 2>();
            sync_block(); /* this step has landed, and every warp has left the stage that is refilled next */
        }
        const int ahead = step + STAGES - 1;
        const u32 refilled = ring + ahead % STAGES * STAGE_BYTES;
        if (ahead < steps) loader.load(work.first_step + ahead, refilled, refilled + a_tile::BYTES, true);
        commit_copies();
        if (step < 0) continue;
        multiply(sums, ring + step % STAGES * STAGE_BYTES, warp_row, warp_column, lane);
    }

    if (CORRELATE) allow_next_launch();
#pragma unroll
    for (int m = 0; m < PATCHES_M; m++)
        output_rows<result>(args, work, warp_row + 16 * m, block_y()).store_patches<PATCHES_N>(warp_column, sums[m]);
}
