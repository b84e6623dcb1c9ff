/* What the depthwise kernels for planar tensors share. A block goes through a range of steps, which take the images and
 * their parts before the next channels, while the next STAGES - 1 steps load. In a step each thread has one tile of
 * outputs in registers, always in the same seat, so its channel seldom changes. */
#pragma once

#include "planes_region.cuh"

typedef cvk_planes_arguments arguments;

typedef tiled_axis<OUT_ROWS, IN_ROWS> in_rows;
typedef tiled_axis<OUT_COLUMNS, IN_COLUMNS> in_columns;
typedef tiled_axis<OUT_ROWS> out_rows;
typedef tiled_axis<OUT_COLUMNS> out_columns;
typedef region<IN_TYPE, in_rows, in_columns, IN_REGION> in_region;
typedef region<OUT_TYPE, out_rows, out_columns, OUT_REGION> out_region;

constexpr int TAPS = in_rows::TAPS * in_columns::TAPS, SEATS_PER_PLANE = out_rows::SPREAD * out_columns::SPREAD;

DEVICE int tap_offset(int tap) {
    return tap / in_columns::TAPS * FILTER_ROW_STRIDE + tap % in_columns::TAPS * FILTER_COLUMN_STRIDE;
}

DEVICE seat own_seat() {
    const u32 thread = thread_index();
    return {(int)(thread / SEATS_PER_PLANE), (int)(thread / out_columns::SPREAD % out_rows::SPREAD),
            (int)(thread % out_columns::SPREAD)};
}

DEVICE step_place locate_step(const arguments &args, u32 step) {
    int rest = step / (out_rows::BLOCKS * out_columns::BLOCKS);
    const int image = take_digit(rest, args.images), channel = rest * PLANES;
    return {channel, PLANES == 1 ? 1 : smaller(PLANES, args.channels - channel), image,
            (int)(step / out_columns::BLOCKS % out_rows::BLOCKS), (int)(step % out_columns::BLOCKS)};
}

DEVICE bool has_tile(const step_place &place, const seat &own) {
    return own.plane < place.planes && place.down * out_rows::SPREAD + own.down < out_rows::TILES &&
           place.across * out_columns::SPREAD + own.across < out_columns::TILES;
}

/* Calls product(input, tap, row, column) for each product that row SOURCE of the thread's window is in. */
template <int SOURCE, class PRODUCT>
DEVICE void multiply_row(const in_region &in, const seat &own, const PRODUCT &product) {
    float values[in_columns::WINDOW];
    in.read_row(values, own, SOURCE);
#pragma unroll
    for (int row = 0; row < in_rows::TILE; row++) {
        const int first_tap = in_rows::tap_between(row, SOURCE) * in_columns::TAPS;
#pragma unroll
        for (int tap = 0; tap < in_columns::TAPS; tap++)
#pragma unroll
            for (int column = 0; column < in_columns::TILE; column++)
                if (first_tap >= 0 && in_columns::source(column, tap) >= 0)
                    product(values[in_columns::source(column, tap)], first_tap + tap, row, column);
    }
}

template <class PRODUCT> DEVICE void for_each_product(const in_region &in, const seat &own, const PRODUCT &product) {
    unrolled<larger(0, in_rows::HIGH - in_rows::LOW)>(
        [&](auto row) { multiply_row<in_rows::LOW + decltype(row)::value>(in, own, product); });
}

/* Share `part` of the steps from `origin` on. */
struct step_share {
    int first, count;

    DEVICE step_share(const arguments &args, int origin, int part)
        : first(origin + part * args.steps + smaller(part, args.longer_blocks)),
          count(STAGES == 1 ? 1 : args.steps + (part < args.longer_blocks)) {}
};

/* For each step it calls load(place, slot) early, prepare(place) while that may still be under way, and then
 * work(place, slot). */
template <int SLOT_BYTES, class LOAD, class PREPARE, class WORK>
DEVICE void run_steps(const arguments &args, const step_share &steps, const LOAD &load, const PREPARE &prepare,
                      const WORK &work) {
    const int first = steps.first, count = steps.count;
    const auto slot = [](u32 step) { return shared_base() + CVK_PLANES_ZERO_BYTES + step % STAGES * SLOT_BYTES; };
    const auto start_loading = [&](int step) {
        if (step < count) load(locate_step(args, first + step), slot(step));
        commit_copies();
    };
    constexpr int AHEAD = larger(1, STAGES - 1);
    wait_for_last_launch();
#pragma unroll 1
    for (int step = 0; step < AHEAD; step++) start_loading(step);
    if (thread_index() < CVK_PLANES_ZERO_BYTES / 16) store_shared(shared_base() + 16 * thread_index(), chunk{});
#pragma unroll 1
    for (int step = 0; step < count; step++) {
        const step_place place = locate_step(args, first + step);
        prepare(place);
        wait_for_copies<AHEAD - 1>();
        sync_block();
        if (STAGES > 1) start_loading(step + AHEAD);
        work(place, slot(step));
    }
}
