/* TMA loads for `contract`. A step is one tap of TILE_K channels, and TMA fills the last ones with zeros. Taps run
 * fastest, so that the pixels which neighbouring taps share are still in L2. */
#pragma once

#include "tma_image.cuh"

DEVICE window_point first_point(const tile &work) {
    int step = work.first_step;
    const int s = take_digit(step, work.taps[2]), r = take_digit(step, work.taps[1]),
              t = take_digit(step, work.taps[0]);
    return {step * TILE_K, {t, r, s}};
}

template <int RANK> DEVICE void load_image(const arguments &args, schedule tiles, const tensor_map *map) {
    const int half = PAIRED ? block_y() : 0;
    ring_cursor ring(args.ring);
    while (tiles.goes_on()) {
        const tile work = tiles.current();
        const pixel origin = window_origin(args, locate_pixel(args, work.row + half * TILE_M / 2));
        const u32 bytes = args.a_bytes + (tiles.needs_b() ? args.b_bytes : 0);
        window_point point = first_point(work);
#pragma unroll 1
        for (int step = work.first_step; step < work.end_step; step++, ring.advance()) {
            ring.wait_until_empty();
            barrier_arrive_expecting(ring.full(), bytes);
            load_pixels<RANK>(ring.a() + half * a_tile::BYTES / 2, map, ring.full(), args, work,
                              work.row + half * TILE_M / 2, origin, point.tap, point.channel);
            if (RANK == 0 || next_tap(point, work)) point.channel += TILE_K;
        }
        tiles.advance(work);
    }
    if (PAIRED) ring.drain();
}

/* Backward-data reads the filter in place, so there it lies across. */
DEVICE void load_filter(u32 to, const tensor_map *map, u32 barrier, const arguments &args, const tile &work,
                        const window_point &point) {
    const int tap_row = args.filter_origin + work.filter_offset + offset_of(point, args.filter_window);
    if (!b_tile::ACROSS) load_box(to, map, barrier, point.channel, tap_row, work.column, work.group);
#pragma unroll
    for (int box = 0; box < b_tile::BOXES; box++)
        load_box(to + box * b_tile::BOX_BYTES, map, barrier, work.column + box * B_BOX, tap_row, point.channel,
                 work.group);
}

DEVICE void load_other_operand(const arguments &args, schedule tiles, const tensor_map *map) {
    ring_cursor ring(args.ring);
    while (tiles.goes_on() && tiles.needs_b()) {
        const tile work = tiles.current();
        window_point point = first_point(work);
#pragma unroll 1
        for (int step = work.first_step; step < work.end_step; step++, ring.advance()) {
            ring.wait_until_empty();
            load_filter(ring.b(tiles.first_slot + step), map, ring.full(), args, work, point);
            if (next_tap(point, work)) point.channel += TILE_K;
        }
        tiles.advance(work);
    }
}
