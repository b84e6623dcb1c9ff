/* The warps that fill Hopper's ring: two that drive TMA, or four that copy for themselves. Those copy any strides with
 * GATHER, and runs of pixels with PLANAR. */
#pragma once

#include "ring.cuh"

#if GATHER
#include "gather.cuh"

constexpr bool MAPS_IMAGE = false, MAPS_OTHER_OPERAND = false;
#elif CORRELATE
#include "tma_correlate.cuh"

constexpr bool MAPS_IMAGE = b_tile::ACROSS, MAPS_OTHER_OPERAND = !PLANAR;
#else
#include "tma_contract.cuh"

constexpr bool MAPS_IMAGE = !PLANAR, MAPS_OTHER_OPERAND = true;
#endif

#if PLANAR
#include "planar_loader.cuh"
#endif

#if GATHER || PLANAR

constexpr int LOADER_THREADS = 128, LOADER_ARRIVALS = LOADER_THREADS + (MAPS_IMAGE || MAPS_OTHER_OPERAND);

DEVICE void load_tiles(const arguments &args, schedule tiles, const tensor_maps &maps, int thread) {
    ring_cursor ring(args.ring);
    while (tiles.goes_on()) {
        const tile work = tiles.current();
#if GATHER
        const gather_loader<LOADER_THREADS> loader(args, work, thread);
#else
        planar_loader<LOADER_THREADS> loader(args, work, thread);
#endif
#pragma unroll 1
        for (int step = work.first_step; step < work.end_step; step++, ring.advance()) {
            ring.wait_until_empty();
#if PLANAR
            if (uniform(thread / 32) == 0 && elect_one())
                loader.load_by_map(step, ring.b(tiles.first_slot + step), tiles.needs_b(), maps, ring.full());
#endif
            loader.load(step, ring.a(), ring.b(tiles.first_slot + step), tiles.needs_b());
            if constexpr (COPIES_ARE_ASYNC)
                barrier_arrive_after_copies(ring.full());
            else
                barrier_arrive(ring.full());
        }
        tiles.advance(work);
    }
    commit_copies();
    wait_for_copies<0>();
}

#else

/* A warp for each operand: one thread cannot issue all copies as fast as a small tile uses them. The one that loads the
 * image announces the other's bytes too. Those may land first: the phase stays open until it has arrived. */
constexpr int LOADER_THREADS = 64, LOADER_ARRIVALS = 1;

DEVICE void load_tiles(const arguments &args, const schedule &tiles, const tensor_maps &maps, int thread) {
    const bool loads_image = uniform(thread / 32) == 0;
    if (!elect_one()) return;
    if (loads_image)
        with_image_rank(args, [&](auto rank) { load_image<rank.value>(args, tiles, &maps.a); });
    else
        load_other_operand(args, tiles, &maps.b);
}

#endif
