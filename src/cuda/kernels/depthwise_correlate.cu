/* The filter's gradient of depthwise layers in channels-last memory. A thread keeps a sum for each tap, and the
 * gradients of the last LAGS rows. At the end a block adds up the sums of the threads that have the same channels.
 *
 * With WHOLE_PIXELS a block is a team, so that one SM reads all the channels in a burst of the card's memory. Otherwise
 * its warps all take the same 32 lanes, which the grid's x picks, each in its own share of the bundle's strips.
 *
 * With SKIPS a step branches round the rows that are not its segment's. ACCUMULATES adds the old gradient. */
#include "depthwise_walk.cuh"
#include "exact_correlate.cuh"

struct tap_sums {
    float at[TAPS][VECTOR];
};

struct row_gradients {
    float at[COLUMNS][VECTOR];
};

/* One line of the input times one row of gradients. */
DEVICE void add_line(float (*sums)[VECTOR], const float (*input)[VECTOR], const row_gradients &gradients) {
#pragma unroll
    for (int column = 0; column < COLUMNS; column++)
#pragma unroll
        for (int i = 0; i < VECTOR; i++)
#pragma unroll
            for (int tap = 0; tap < TAPS_W; tap++)
                sums[tap][i] = multiply_add(input[column * STRIDE_W + tap][i], gradients.at[column][i], sums[tap][i]);
}

template <int LAG> DEVICE void add_step(tap_sums &sums, const step_input &input, const row_gradients &gradients) {
#pragma unroll
    for (int tap = LAG * STRIDE_H; tap < smaller((LAG + 1) * STRIDE_H, TAPS_H); tap++)
#pragma unroll
        for (int plane = 0; plane < TAPS_D; plane++)
            add_line(sums.at + (plane * TAPS_H + tap) * TAPS_W, input.at[plane * STRIDE_H + tap % STRIDE_H], gradients);
}

DEVICE void correlate_segment(tap_sums &sums, const arguments &args, const segment &rows, ring &inputs) {
    row_gradients window[LAGS] = {};
    int step = rows.first_step;
    u32 held = rows.first_lags();
#pragma unroll 1
    do {
#pragma unroll
        for (int lag = LAGS - 1; lag > 0; lag--) window[lag] = window[lag - 1];
        const u32 stage = inputs.wait(), wanted = step < args.first_step ? 0 : held;
        const step_input input = read_step(stage);
        read_line(window[0].at, stage + GRADIENTS_AT);
        if (WHOLE_PIXELS) sync_block(); /* warps that drift apart fetch what they share twice */
        inputs.refill();
        unrolled<LAGS>([&](auto lag) {
            if (!SKIPS || wanted >> lag.value & 1) add_step<lag.value>(sums, input, window[lag.value]);
        });
        held = rows.next_lags(held, ++step);
    } while (step < rows.end_step);
}

constexpr int LANE_SUMS = TAPS * VECTOR, LANE_PITCH = LANE_SUMS | 1;

DEVICE u32 sum_place(int thread, int index) { return shared_base() + (thread * LANE_PITCH + index) * sizeof(float); }

/* Threads run along the filter, so that their stores coalesce. Each strip of a share has a part of its own. */
DEVICE void store_totals(const arguments &args) {
    const int lanes = WHOLE_PIXELS ? args.vectors.value : 32, terms = WHOLE_PIXELS ? args.share_strips : WARPS;
#pragma unroll 2
    for (u32 element = thread_index(); element < lanes * LANE_SUMS; element += 32 * WARPS) {
        const u32 lane = element / LANE_SUMS, index = element % LANE_SUMS;
        const seat own(args, 32 * block_x() + lane);
        if (own.strip >= args.share_strips) break;
        float total = 0;
#pragma unroll 8
        for (int term = 0; term < terms; term++) total += load_shared<float>(sum_place(lane + term * lanes, index));
        const int part = WHOLE_PIXELS ? block_y() : block_y() * args.share_strips + own.strip;
        const int offset =
            args.dense_filter ? index : index / TAPS * args.filter_channel + tap_offset(args, index % TAPS);
        FILTER_TYPE *to =
            (FILTER_TYPE *)args.at.result + part * args.partial_stride + (own.channel * args.filter_channel + offset);
        *to = narrow<FILTER_TYPE>(ACCUMULATES ? total + widen(load_fresh(to)) : total);
    }
}

/* Of a lane of this warp. */
DEVICE seat seat_of(const arguments &args, int lane) {
    seat found(args, 32 * (WHOLE_PIXELS ? warp_index() : block_x()) + lane);
    if (!WHOLE_PIXELS)
        found.strip =
            found.strip < args.share_strips ? found.strip + warp_index() * args.share_strips : args.bundle_strips;
    return found;
}

DEVICE void mend_own_sums(const arguments &args) {
    const seat own = seat_of(args, lane_index());
#pragma unroll 1
    for (int index = 0; index < LANE_SUMS; index++) {
        if (!is_nan(load_shared<float>(sum_place(thread_index(), index)))) continue;
        const int tap = index % TAPS;
        exact_weight<> weight(
            args.at.a, args.at.b, args.conv,
            {own.channel + index / TAPS, 0, 0, {tap / (TAPS_H * TAPS_W), tap / TAPS_W % TAPS_H, tap % TAPS_W}});
#pragma unroll 1
        for (segment rows(args); rows.exists() && !weight.is_settled(); rows.advance(args)) {
            const strip_place strip = rows.strip(args, own);
            if (!strip.exists) continue;
            weight.add({strip.image,
                        strip.out[D],
                        {strip.out[H] + rows.first * dilation(args, H), rows.end - rows.first, dilation(args, H)},
                        {strip.out[W], COLUMNS, dilation(args, W)}});
        }
        store_shared(sum_place(thread_index(), index), weight.sum);
    }
}

KERNEL(32 * WARPS, BLOCKS_PER_SM) cvk_depthwise_correlate(PARAMETER arguments given) {
    const arguments &args = resolve(given);
    ring inputs(args, seat_of(args, copied_chunk() * PIXELS_AT_ONCE),
                shared_base() + warp_index() * STAGES * STAGE_BYTES);
    allow_next_launch();
    tap_sums sums = {};
#pragma unroll 1
    for (segment rows(args); rows.exists(); rows.advance(args)) correlate_segment(sums, args, rows, inputs);

    sync_block(); /* the sums take the rings' place */
    float in_order[LANE_SUMS];
#pragma unroll
    for (int index = 0; index < LANE_SUMS; index++)
        store_shared(sum_place(thread_index(), index), in_order[index] = sums.at[index % TAPS][index / TAPS]);
    if (may_hold_nan(in_order)) mend_own_sums(args);
    sync_block();
    store_totals(args);
}
