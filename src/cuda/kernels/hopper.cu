/* `contract` for Hopper. Blocks are persistent: loading warps run ahead through the ring, into the next tile too,
 * while WARPGROUPS groups of four warps multiply with wgmma and store. */
#include "hopper_epilogues.cuh"
#include "hopper_loaders.cuh"

constexpr int MULTIPLIER_THREADS = 32 * MULTIPLIER_WARPS;

/* wgmma's descriptor of swizzled rows: the address, 8 rows as the step between row groups, and the swizzle's code. */
DEVICE u64 describe(u32 address) {
    constexpr u64 swizzle = ROW_BYTES == 128 ? 1 : ROW_BYTES == 64 ? 2 : 3;
    return (address & 0x3FFFF) >> 4 | 1ULL << 16 | (u64)(8 * ROW_BYTES >> 4) << 32 | swizzle << 62;
}

DEVICE void multiply_tile(warp_sums &sums, ring_cursor &ring, const tile &work, int warp) {
    const bool releases = thread_index() % 32 == 0;
    u32 in_use = 0;
    int step = work.first_step;
#pragma unroll 1
    do {
        const u64 a = describe(ring.image_tile() + warp / 4 * SLABS * 64 * ROW_BYTES),
                  b = describe(ring.filter_tile(step));
        ring.wait_until_full();
        if (GATHER) fence_async_proxy();
        wgmma_fence();
#pragma unroll
        for (int byte = 0; byte < ROW_BYTES; byte += 32)
#pragma unroll
            for (int slab = 0; slab < SLABS; slab++)
                wgmma<operand>(sums[slab], a + ((slab * 64 * ROW_BYTES + byte) >> 4), b + (byte >> 4),
                               byte || step > work.first_step);
        wgmma_commit();
        wgmma_wait<1>(); /* the step before this one is done */
        if (releases && step > work.first_step) barrier_arrive(in_use);
        in_use = ring.empty();
        ring.advance();
    } while (++step < work.end_step);

    wgmma_wait<0>();
#pragma unroll
    for (int slab = 0; slab < SLABS; slab++)
#pragma unroll
        for (int i = 0; i < TILE_N / 2; i++) pin(sums[slab][i]);
    if (releases) barrier_arrive(in_use);
}

KERNEL(MULTIPLIER_THREADS + LOADER_THREADS, BLOCKS_PER_SM)
cvk_hopper(PARAMETER tensor_maps maps, PARAMETER arguments given) {
    const arguments &args = resolve(given);
    const int thread = thread_index(), warp = uniform(thread / 32);
    if (warp >= MULTIPLIER_WARPS) {
        if (warp == MULTIPLIER_WARPS && elect_one()) {
            if (!GATHER) prefetch_map(&maps.in);
            if (!GATHER) prefetch_map(&maps.filter);
            if (STAGED_COLUMNS) prefetch_map(&maps.out);
        }
        sync_block();
        return load_tiles(args, maps, thread - MULTIPLIER_THREADS);
    }
    if (elect_one()) init_barriers<MULTIPLIER_WARPS>(args.ring, warp, LOADER_ARRIVALS);
    sync_block();

    ring_cursor ring(args.ring);
    warp_sums sums;
    for (int index = block_x(); index < args.tiles; index += grid_x()) {
        const tile work = locate_tile(args, index);
        multiply_tile(sums, ring, work, warp);
        store_tile(args, &maps.out, work, sums, warp);
    }
    if (STAGED_COLUMNS) wait_for_store_reads();
}
