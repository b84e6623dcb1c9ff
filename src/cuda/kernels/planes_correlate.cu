/* Depthwise `stencil_correlate` on planar tensors. A block keeps to its channels, and each thread has a sum for every
 * tap. The blocks along y share the channels' steps, and each write a partial sum. */
#include "exact_correlate.cuh"
#include "planes.cuh"

DEVICE void correlate(float (&sums)[TAPS], const in_region &in, const out_region &out, const seat &own) {
    float gradients[out_rows::TILE][out_columns::TILE] = {};
#pragma unroll
    for (int row = 0; row < out_rows::TILE; row++) out.read_row(gradients[row], own, row);
    for_each_product(in, own, [&](float input, int tap, int row, int column) {
        if (row < out_rows::HIGH && column < out_columns::HIGH)
            sums[tap] = multiply_add(input, gradients[row][column], sums[tap]);
    });
}

/* As many neighbouring threads share the adding for one weight as the block has to spare. */
DEVICE constexpr int adding_lanes(int lanes = 32) {
    return lanes == 1 || lanes * PLANES * TAPS <= THREADS ? lanes : adding_lanes(lanes / 2);
}

constexpr int LANES = adding_lanes();

DEVICE u32 cell(int tap, int thread) { return shared_base() + (tap * (THREADS + LANES) + thread) * 4; }

DEVICE step_share own_steps(const arguments &args) {
    return {args, block_x() * (int)args.images.value * (out_rows::BLOCKS * out_columns::BLOCKS), block_y()};
}

DEVICE void mend_own_sums(const arguments &args) {
    const seat own = own_seat();
    const step_share steps = own_steps(args);
#pragma unroll 1
    for (int tap = 0; tap < TAPS; tap++) {
        if (!is_nan(load_shared<float>(cell(tap, thread_index())))) continue;
        exact_weight<OUT_TYPE> weight(
            args.at.a, args.at.b, args.conv,
            {block_x() * PLANES + own.plane, 0, 0, {0, tap / in_columns::TAPS, tap % in_columns::TAPS}});
#pragma unroll 1
        for (int step = 0; step < steps.count && !weight.is_settled(); step++) {
            const step_place place = locate_step(args, steps.first + step);
            if (!has_tile(place, own)) continue;
            weight.add({place.image,
                        0,
                        {(place.down * out_rows::SPREAD + own.down) * out_rows::TILE, out_rows::TILE},
                        {(place.across * out_columns::SPREAD + own.across) * out_columns::TILE, out_columns::TILE}});
        }
        store_shared(cell(tap, thread_index()), weight.sum);
    }
}

DEVICE void store_totals(const arguments &args, const float (&sums)[TAPS]) {
    sync_block();
#pragma unroll
    for (int tap = 0; tap < TAPS; tap++) store_shared(cell(tap, thread_index()), sums[tap]);
    if (may_hold_nan(sums)) mend_own_sums(args);
    sync_block();
#pragma unroll 1
    for (int first = 0; first < PLANES * TAPS; first += THREADS / LANES) {
        const int weight = first + thread_index() / LANES, lane = thread_index() % LANES;
        const int plane = weight / TAPS, tap = weight % TAPS, channel = block_x() * PLANES + plane;
        const bool exists = plane < PLANES && channel < args.channels;
        float total = 0;
#pragma unroll 8
        for (int other = lane; exists && other < SEATS_PER_PLANE; other += LANES)
            total += load_shared<float>(cell(tap, plane * SEATS_PER_PLANE + other));
#pragma unroll
        for (int mask = 1; mask < LANES; mask *= 2) total += bits_as<float>(shuffle_xor(bits_as<u32>(total), mask));
        if (!exists || lane) continue;
        FILTER_TYPE *to = (FILTER_TYPE *)args.at.result + block_y() * args.partial_stride +
                          channel * args.filter_stride + tap_offset(tap);
        *to = narrow<FILTER_TYPE>(ACCUMULATES ? total + widen(load_fresh(to)) : total);
    }
}

KERNEL(THREADS, BLOCKS_PER_SM) cvk_planes_correlate(PARAMETER arguments given) {
    const arguments &args = resolve(given);
    const seat own = own_seat();
    const auto in = [&](const step_place &place, u32 slot) { return in_region(args.at.a, args.in, place, slot); };
    const auto out = [&](const step_place &place, u32 slot) {
        return out_region(args.at.b, args.out, place, slot + in_region::BYTES);
    };
    float sums[TAPS] = {};
    run_steps<in_region::BYTES + out_region::BYTES>(
        args, own_steps(args),
        [&](const step_place &place, u32 slot) {
            in(place, slot).load();
            out(place, slot).load();
        },
        [](const step_place &) {},
        [&](const step_place &place, u32 slot) {
            if (has_tile(place, own)) correlate(sums, in(place, slot), out(place, slot), own);
        });
    allow_next_launch();
    store_totals(args, sums);
}
