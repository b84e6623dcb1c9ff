/* The warps that fill Hopper's ring: two that drive TMA, or with GATHER four that copy for themselves. */
#pragma once

#include "ring.cuh"

struct tensor_maps {
    tensor_map in, filter, out;
};

#if GATHER
#include "gather.cuh"

constexpr int LOADER_THREADS = 128, LOADER_ARRIVALS = LOADER_THREADS;

DEVICE void load_tiles(const arguments &args, const tensor_maps &, int thread) {
    ring_cursor ring(args.ring);
    for (int index = block_x(); index < args.tiles; index += grid_x()) {
        const tile work = locate_tile(args, index);
        const gather_loader<LOADER_THREADS> loader(args, work, thread);
#pragma unroll 1
        for (int step = work.first_step; step < work.end_step; step++, ring.advance()) {
            ring.wait_until_empty();
            loader.load(step, ring.image_tile(), ring.filter_tile(step), ring.needs_filter(index));
            if constexpr (COPIES_ARE_ASYNC)
                barrier_arrive_after_copies(ring.full());
            else
                barrier_arrive(ring.full());
        }
    }
    commit_copies();
    wait_for_copies<0>();
}

#else

/* A warp for each operand: one thread cannot issue both copies as fast as a small tile uses them. */
constexpr int LOADER_THREADS = 64, LOADER_ARRIVALS = 1;

/* A step is one tap of TILE_K channels, which `channel` counts; TMA fills the last with zeros. Taps run fastest, so
 * that the pixels which neighbouring taps share are still in L2. */
DEVICE window_point locate_step(const cvk_matrix_phase &phase, int step) {
    const int s = take_digit(step, phase.taps[2]), r = take_digit(step, phase.taps[1]);
    const int t = take_digit(step, phase.taps[0]);
    return {step, {t, r, s}};
}

DEVICE void next_step(window_point &point, const cvk_matrix_phase &phase) {
#pragma unroll
    for (int axis = 2; axis >= 0; axis--) {
        if (++point.tap[axis] < (int)phase.taps[axis].value) return;
        point.tap[axis] = 0;
    }
    point.channel++;
}

template <int RANK> DEVICE void load_images(const arguments &args, const tensor_map *map) {
    ring_cursor ring(args.ring);
    for (int index = block_x(); index < args.tiles; index += grid_x()) {
        const tile work = locate_tile(args, index);
        const pixel origin = window_origin(args, work.phase, work.row);
        const u32 bytes = args.image_bytes + (ring.needs_filter(index) ? args.filter_bytes : 0);
        window_point point = locate_step(work.phase, work.first_step);
#pragma unroll 1
        for (int step = work.first_step; step < work.end_step; step++, ring.advance()) {
            const int channel = work.group * (int)args.in_strides.group + point.channel * TILE_K;
            ring.wait_until_empty();
            barrier_arrive_expecting(ring.full(), bytes);
            if constexpr (RANK == 0) {
                load_box(ring.image_tile(), map, ring.full(), channel, work.row);
                point.channel++;
            } else {
                const int offset[3] = {point.tap[0] * args.dilation[0], point.tap[1] * args.dilation[1],
                                       point.tap[2] * args.dilation[2]};
                load_im2col<RANK>(ring.image_tile(), map, ring.full(), channel, origin.at, origin.image, offset);
                next_step(point, work.phase);
            }
        }
    }
}

/* The image warp announces these bytes too. They may land first: the phase stays open until it has arrived. */
DEVICE void load_filters(const arguments &args, const tensor_map *map) {
    ring_cursor ring(args.ring);
    for (int index = block_x(); index < args.tiles && ring.needs_filter(index); index += grid_x()) {
        const tile work = locate_tile(args, index);
        window_point point = locate_step(work.phase, work.first_step);
#pragma unroll 1
        for (int step = work.first_step; step < work.end_step; step++, ring.advance()) {
            ring.wait_until_empty();
            load_box(ring.filter_tile(step), map, ring.full(), point.channel * TILE_K,
                     offset_of(point, args.filter_window), work.column, work.group);
            next_step(point, work.phase);
        }
    }
}

DEVICE void load_tiles(const arguments &args, const tensor_maps &maps, int thread) {
    const bool loads_filter = uniform(thread / 32);
    if (!elect_one()) return;
    if (loads_filter)
        load_filters(args, &maps.filter);
    else if (args.image_rank == 0)
        load_images<0>(args, &maps.in);
    else if (args.image_rank == 1)
        load_images<1>(args, &maps.in);
    else if (args.image_rank == 2)
        load_images<2>(args, &maps.in);
    else
        load_images<3>(args, &maps.in);
}

#endif
