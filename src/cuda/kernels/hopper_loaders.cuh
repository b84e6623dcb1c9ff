/* The warps that fill Hopper's ring: two that drive TMA, or with GATHER four that copy for themselves. */
#pragma once

#include "ring.cuh"

#if GATHER
#include "gather.cuh"

constexpr int LOADER_THREADS = 128, LOADER_ARRIVALS = LOADER_THREADS;

DEVICE void load_tiles(const arguments &args, schedule tiles, const tensor_maps &, int thread) {
    ring_cursor ring(args.ring);
    while (tiles.goes_on()) {
        const tile work = tiles.current();
        const gather_loader<LOADER_THREADS> loader(args, work, thread);
#pragma unroll 1
        for (int step = work.first_step; step < work.end_step; step++, ring.advance()) {
            ring.wait_until_empty();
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

/* Moves to the next tap, and tells if that was the last. */
DEVICE bool next_tap(window_point &point, const tile &work) {
#pragma unroll
    for (int axis = 2; axis >= 0; axis--) {
        if (++point.tap[axis] < (int)work.taps[axis].value) return false;
        point.tap[axis] = 0;
    }
    return true;
}

/* The pixels from `first` on, whose windows start at `origin`, as one tap of `channel` and its neighbours sees them. */
template <int RANK>
DEVICE void load_pixels(u32 to, const tensor_map *map, u32 barrier, const arguments &args, const tile &work, int first,
                        const pixel &origin, const int (&tap)[3], int channel) {
    channel += work.group * (int)args.in_strides.group;
    if constexpr (RANK == 0) {
        load_box(to, map, barrier, channel, first);
    } else {
        int offset[3];
#pragma unroll
        for (int axis = 0; axis < 3; axis++) offset[axis] = work.shift[axis] + tap[axis] * args.dilation[axis];
        load_im2col<RANK>(to, map, barrier, channel, origin.at, origin.image, offset);
    }
}

#if CORRELATE
#include "tma_correlate.cuh"
#else
#include "tma_contract.cuh"
#endif

DEVICE void load_tiles(const arguments &args, const schedule &tiles, const tensor_maps &maps, int thread) {
    const bool loads_image = uniform(thread / 32) == 0;
    if (!elect_one()) return;
    if (!loads_image)
        load_other_operand(args, tiles, &maps.b);
    else if (args.image_rank == 0)
        load_image<0>(args, tiles, &maps.a);
    else if (args.image_rank == 1)
        load_image<1>(args, tiles, &maps.a);
    else if (args.image_rank == 2)
        load_image<2>(args, tiles, &maps.a);
    else
        load_image<3>(args, tiles, &maps.a);
}

#endif
