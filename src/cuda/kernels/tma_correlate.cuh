/* TMA loads for `correlate`. A step is TILE_K pixels, and TMA fills the last ones with zeros. A box of the image is
 * B_BOX channels of one tap. */
#pragma once

#include "tma_image.cuh"

/* `point` is that of the tile's first column. */
template <int RANK>
DEVICE void load_windows(u32 to, const tensor_map *map, u32 barrier, const arguments &args, const tile &work,
                         window_point point, int step) {
    const pixel origin = window_origin(args, locate_pixel(args, step * TILE_K));
#pragma unroll
    for (int box = 0; box < b_tile::BOXES; box++) {
        load_pixels<RANK>(to + box * b_tile::BOX_BYTES, map, barrier, args, work, step * TILE_K, origin, point.tap,
                          point.channel);
        point.channel += B_BOX;
        if (RANK == 0 || point.channel != (int)args.channels.value) continue;
        point.channel = 0;
        next_tap(point, work);
    }
}

template <int RANK> DEVICE void load_image(const arguments &args, schedule tiles, const tensor_map *map) {
    ring_cursor ring(args.ring);
    while (tiles.goes_on()) {
        const tile work = tiles.current();
        const window_point first = locate_point(args, work, work.column);
#pragma unroll 1
        for (int step = work.first_step; step < work.end_step; step++, ring.advance()) {
            ring.wait_until_empty();
            barrier_arrive_expecting(ring.full(), a_tile::BYTES + b_tile::BYTES);
            load_windows<RANK>(ring.b(0), map, ring.full(), args, work, first, step);
        }
        tiles.advance(work);
    }
}

DEVICE void load_other_operand(const arguments &args, schedule tiles, const tensor_map *map) {
    ring_cursor ring(args.ring);
    while (tiles.goes_on()) {
        const tile work = tiles.current();
#pragma unroll 1
        for (int step = work.first_step; step < work.end_step; step++, ring.advance()) {
            ring.wait_until_empty();
#pragma unroll
            for (int box = 0; box < a_tile::BOXES; box++)
                load_box(ring.a() + box * a_tile::BOX_BYTES, map, ring.full(), work.row + box * A_BOX, step * TILE_K,
                         work.group);
        }
        tiles.advance(work);
    }
}
