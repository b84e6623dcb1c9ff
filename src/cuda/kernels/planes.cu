/* Depthwise `stencil` on planar tensors. A thread keeps its channel's weights in registers. If STAGED, the results
 * leave through shared memory, so that rows of any length are stored in whole chunks. */
#include "finish.cuh"
#include "planes.cuh"

struct channel_state {
    int first_channel; /* of the step that it was loaded for */
    float weights[TAPS];
    channel_terms terms;
};

DEVICE void load_channel(channel_state &state, const arguments &args, const step_place &place, const seat &own) {
    const int channel = place.channel + smaller(own.plane, place.planes - 1);
    const FILTER_TYPE *filter = (const FILTER_TYPE *)args.at.b + channel * args.filter_stride;
#pragma unroll
    for (int tap = 0; tap < TAPS; tap++) state.weights[tap] = widen(load_fresh(filter + tap_offset(tap)));
    state.terms = terms_of(args.at.finish, channel_index(channel, args.at.finish));
    state.first_channel = place.channel;
}

DEVICE void convolve(const arguments &args, const in_region &in, const out_region &out, const channel_state &state,
                     const seat &own) {
    float sums[out_rows::TILE][out_columns::TILE] = {};
    for_each_product(in, own, [&](float input, int tap, int row, int column) {
        sums[row][column] = multiply_add(input, state.weights[tap], sums[row][column]);
    });
#pragma unroll
    for (int row = 0; row < out_rows::TILE; row++) {
#pragma unroll
        for (float &sum : sums[row]) sum = finish(sum, state.terms, OUT_TYPE{}, args.at.finish);
        out.write_row<STAGED>(sums[row], own, row);
    }
}

KERNEL(THREADS, BLOCKS_PER_SM) cvk_planes(PARAMETER arguments given) {
    const arguments &args = resolve(given);
    const seat own = own_seat();
    const u32 staging = shared_base() + CVK_PLANES_ZERO_BYTES + STAGES * in_region::BYTES;
    channel_state state = {-1};
    run_steps<in_region::BYTES>(
        args, step_share(args, 0, block_x()),
        [&](const step_place &place, u32 slot) { in_region(args.at.a, args.in, place, slot).load(); },
        [&](const step_place &place) {
            if (place.channel != state.first_channel) load_channel(state, args, place, own);
        },
        [&](const step_place &place, u32 slot) {
            const out_region out(args.at.result, args.out, place, staging);
            if (has_tile(place, own)) convolve(args, in_region(args.at.a, args.in, place, slot), out, state, own);
            if (!STAGED) return;
            sync_block();
            out.store();
        });
}
