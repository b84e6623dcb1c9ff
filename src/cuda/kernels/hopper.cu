/* The matrix primitives for Hopper. Blocks are persistent: loading warps run ahead through the ring, into the next tile
 * too, while the other warps multiply with wgmma and store. */
#include "hopper_epilogues.cuh"
#include "hopper_loaders.cuh"

constexpr int MULTIPLIER_THREADS = 32 * MULTIPLIER_WARPS;

template <class TILE> DEVICE u64 describe(u32 address) {
    return describe_swizzled<TILE::WIDTH>(address, 8 * TILE::WIDTH,
                                          !TILE::ACROSS     ? 16
                                          : TILE::BOXES > 1 ? TILE::BOX_BYTES
                                                            : 0);
}

template <class TILE> DEVICE constexpr int bytes_to_depth(int depth) {
    return depth * (TILE::ACROSS ? TILE::WIDTH : sizeof(operand));
}

DEVICE void multiply_tile(warp_sums &sums, ring_cursor &ring, const tile &work, int first_slot, int warp,
                          const turns &turn, const tile_store &way_out) {
    constexpr int STEPS_TO_FETCH = 12;
    constexpr int SLAB_BYTES = 64 * ROW_BYTES;
    u32 in_use = 0;
    int step = work.first_step;
#pragma unroll 1
    do {
        const u64 a = describe<a_tile>(ring.a() + warp % TEAM_WARPS / 4 * SLABS * SLAB_BYTES);
        const u64 b = describe<b_tile>(ring.b(first_slot + step));
        ring.wait_until_full();
        if (GATHER || PLANAR) fence_async_proxy();
        wgmma_fence();
#pragma unroll
        for (int depth = 0; depth < TILE_K; depth += DEPTH)
#pragma unroll
            for (int slab = 0; slab < SLABS; slab++)
                wgmma<operand, other_operand, a_tile::ACROSS, b_tile::ACROSS>(
                    sums[slab], a + ((slab * SLAB_BYTES + bytes_to_depth<a_tile>(depth)) >> 4),
                    b + (bytes_to_depth<b_tile>(depth) >> 4), depth || step > work.first_step);
        wgmma_commit();
        if (step == work.end_step - smaller(STEPS_TO_FETCH, work.end_step - work.first_step)) way_out.expect(work);
        wgmma_wait<1>(); /* the step before this one is done */
        if (step > work.first_step) hand_back(in_use);
        in_use = ring.empty();
        ring.advance();
    } while (++step < work.end_step);

    turn.pass_on();
    wgmma_wait<0>();
#pragma unroll
    for (int slab = 0; slab < SLABS; slab++)
#pragma unroll
        for (int i = 0; i < TILE_N / 2; i++) pin(sums[slab][i]);
    hand_back(in_use);
}

/* Once the barriers are there. */
DEVICE void meet() {
    PAIRED ? sync_cluster() : sync_block();
    wait_for_last_launch();
}

KERNEL(MULTIPLIER_THREADS + LOADER_THREADS, BLOCKS_PER_SM)
cvk_hopper(PARAMETER tensor_maps maps, PARAMETER arguments given) {
    const arguments &args = resolve(given);
    const int thread = thread_index(), warp = uniform(thread / 32);
    schedule tiles(args, given.residues);
    allow_next_launch();
    if (warp >= MULTIPLIER_WARPS) {
        if (warp == MULTIPLIER_WARPS && elect_one()) {
            if (MAPS_IMAGE) prefetch_map(&maps.a);
            if (MAPS_OTHER_OPERAND) prefetch_map(&maps.b);
            if (STAGED_COLUMNS) prefetch_map(&maps.result);
            if (STAGED_COLUMNS && HAS_RESIDUAL) prefetch_map(&maps.residual);
        }
        meet();
        return load_tiles(args, tiles, maps, thread - MULTIPLIER_THREADS);
    }
    if (elect_one()) init_barriers(args.ring, warp, LOADER_ARRIVALS, STAGED_COLUMNS && HAS_RESIDUAL);
    meet();

    ring_cursor ring(args.ring);
    turns turn(args.ring, warp / TEAM_WARPS);
    tile_store way_out(args, maps, warp);
    warp_sums sums;
    while (tiles.goes_on()) {
        const tile work = tiles.current();
        if (!turn.is_mine()) {
            ring.skip(work.end_step - work.first_step);
        } else if (turn.wait(); PHASED && !work.end_step) {
            turn.pass_on();
            store_zeros(args, work, warp);
        } else {
            multiply_tile(sums, ring, work, tiles.first_slot, warp, turn, way_out);
            way_out.store(work, sums);
        }
        tiles.advance(work);
    }
    if (STAGED_COLUMNS) wait_for_store_reads<0>();
}
