/* `contract` for sm_80 and every later card. All warps gather STAGES - 1 steps ahead with cp.async, and multiply with
 * mma.sync, or with FMA on floats. They stand WARPS_M x WARPS_N over the tile. A split writes its own partial sums. */
#include "epilogue.cuh"
#include "gather.cuh"

constexpr int THREADS = 32 * WARPS_M * WARPS_N;
constexpr int PATCHES_M = TILE_M / WARPS_M / 16, PATCHES_N = TILE_N / WARPS_N / 16;
constexpr int IMAGE_BYTES = TILE_M * ROW_BYTES, STAGE_BYTES = IMAGE_BYTES + TILE_N * ROW_BYTES;

typedef float warp_sums[PATCHES_M][PATCHES_N][8];

/* One step. `image` and `filter` are the warp's first rows. */
template <class T> DEVICE void multiply(T type, warp_sums &sums, u32 image, u32 filter, int lane) {
#pragma unroll
    for (int byte = 0; byte < ROW_BYTES; byte += 32) {
        u32 a[PATCHES_M][4];
#pragma unroll
        for (int m = 0; m < PATCHES_M; m++)
            load_matrices(a[m], image + m * 16 * ROW_BYTES + swizzled<ROW_BYTES>(lane % 16, byte + lane / 16 * 16));
#pragma unroll
        for (int n = 0; n < PATCHES_N; n++) {
            u32 b[4];
            load_matrices(b, filter + n * 16 * ROW_BYTES +
                                 swizzled<ROW_BYTES>(lane % 8 + lane / 16 * 8, byte + lane / 8 % 2 * 16));
#pragma unroll
            for (int m = 0; m < PATCHES_M; m++) {
                mma_16x8x16(type, sums[m][n], a[m], b);
                mma_16x8x16(type, sums[m][n] + 4, a[m], b + 2);
            }
        }
    }
}

/* Each lane computes the sums that mma.sync would give it, so one epilogue serves both. */
DEVICE void multiply(f32, warp_sums &sums, u32 image, u32 filter, int lane) {
    typedef vector<float, 4> four;
#pragma unroll 2
    for (int byte = 0; byte < ROW_BYTES; byte += 16) {
        four a[2 * PATCHES_M];
#pragma unroll
        for (int row = 0; row < 2 * PATCHES_M; row++)
            a[row] = load_shared<four>(image + row * 8 * ROW_BYTES + swizzled<ROW_BYTES>(lane / 4, byte));
#pragma unroll
        for (int column = 0; column < 4 * PATCHES_N; column++) {
            const four b = load_shared<four>(filter + column / 2 * 8 * ROW_BYTES +
                                             swizzled<ROW_BYTES>(lane % 4 * 2 + column % 2, byte));
#pragma unroll
            for (int i = 0; i < 4; i++)
#pragma unroll
                for (int row = 0; row < 2 * PATCHES_M; row++) {
                    float &sum = sums[row / 2][column / 4][column / 2 % 2 * 4 + row % 2 * 2 + column % 2];
                    sum = multiply_add(a[row].at[i], b.at[i], sum);
                }
        }
    }
}

KERNEL(THREADS, BLOCKS_PER_SM) cvk_general(PARAMETER arguments given) {
    const arguments &args = resolve(given);
    const int lane = thread_index() % 32, warp = thread_index() / 32;
    const int warp_row = warp / WARPS_N * PATCHES_M * 16, warp_column = warp % WARPS_N * PATCHES_N * 16;
    const tile work = locate_tile(args, block_x());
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
        if (ahead < steps) loader.load(work.first_step + ahead, refilled, refilled + IMAGE_BYTES, true);
        commit_copies();
        if (step < 0) continue;
        const u32 stage = ring + step % STAGES * STAGE_BYTES;
        multiply(operand{}, sums, stage + warp_row * ROW_BYTES, stage + IMAGE_BYTES + warp_column * ROW_BYTES, lane);
    }

#pragma unroll
    for (int m = 0; m < PATCHES_M; m++) {
        const output_rows<result> rows(args, work, warp_row + 16 * m, block_y() * args.partial_stride);
#pragma unroll
        for (int n = 0; n < PATCHES_N; n++) rows.store_patch(work.column + warp_column + 16 * n, sums[m][n]);
    }
}
