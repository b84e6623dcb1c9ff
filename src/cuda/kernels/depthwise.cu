/* Depthwise layers in channels-last memory, forward and backward-data. A thread keeps its weights and the sums of its
 * unfinished rows in registers, so it reads and converts each input once. The grid's x counts the blocks of a team.
 * With SKIPS a step branches round the rows that are not its segment's. */
#include "depthwise_rows.cuh"
#include "depthwise_walk.cuh"

constexpr int FILTER_BYTES = TAPS * PIXEL_BYTES;

/* Leaves each lane's channels one after another, each with its taps as they lie in memory. Lanes that fetched their own
 * weights from a dense filter would each touch another line. */
DEVICE void stage_filter(const arguments &args, const seat &own, const seat &served, u32 to) {
    const IN_TYPE *filter = (const IN_TYPE *)args.at.b + args.filter_origin;
    if (args.dense_filter && (u64)filter % CHUNK == 0) {
        const char *from = (const char *)(filter + served.channel * TAPS) + first_copied_pixel() * CHUNK;
        to += (copied_chunk() * TAPS + first_copied_pixel()) * CHUNK;
#pragma unroll
        for (int first = 0; first < TAPS; first += PIXELS_AT_ONCE)
            if (first + first_copied_pixel() < TAPS)
                copy_async<CHUNK, true>(to + first * CHUNK, from + first * CHUNK, true);
    } else {
        filter += own.channel * args.filter_channel;
        to += lane_index() * TAPS * sizeof(packed);
#pragma unroll 2
        for (int tap = 0; tap < TAPS; tap++) {
            const IN_TYPE *from = filter + tap_offset(args, tap);
#pragma unroll
            for (int i = 0; i < VECTOR; i++)
                store_shared(to + (i * TAPS + tap) * sizeof(IN_TYPE), load_global(from + i * args.filter_channel));
        }
    }
    commit_copies();
}

/* A row's first products move it on to the next lag's registers for free. So the loop over steps needs no unrolling,
 * which would overflow the instruction cache. */
DEVICE void take_step(row_sums (&sums)[LAGS + 1], const step_products &products, u32 held) {
#pragma unroll
    for (int lag = LAGS - 1; lag >= 0; lag--) sums[lag + 1] = products.added_to<0, SKIPS>(sums[lag], lag);
    if (!SKIPS) products.add_to_all(sums + 1);
#pragma unroll
    for (int lag = LAGS - 1; lag >= 0; lag--)
        if (SKIPS && held >> lag & 1) sums[lag + 1] = products.added_to<1>(sums[lag + 1], lag);
}

DEVICE void convolve_segment(const segment &rows, const weights &filter, ring &inputs, row_writer &writer) {
    row_sums sums[LAGS + 1] = {}; /* of the rows that have had this many steps */
    int step = rows.first_step;
    u32 held = rows.first_lags();
#pragma unroll 1
    do {
        const step_input input = read_step(inputs.wait());
        inputs.refill();
        take_step(sums, {input, filter}, held);
        if (step - (LAGS - 1) >= rows.first) writer.store(sums[LAGS]);
        held = rows.next_lags(held, ++step);
    } while (step < rows.end_step);

    /* The steps that are left see only padding. */
#pragma unroll 1
    for (; LAGS > 1 && step < rows.end + LAGS - 1; step++) {
        if (step - (LAGS - 1) >= rows.first) writer.store(sums[LAGS - 1]);
#pragma unroll
        for (int lag = LAGS - 1; lag > 0; lag--) sums[lag] = sums[lag - 1];
    }
}

KERNEL(32 * WARPS, BLOCKS_PER_SM) cvk_depthwise(PARAMETER arguments given) {
    const arguments &args = resolve(given);
    const int first_lane = 32 * (block_x() * args.warps + warp_index());
    const seat own(args, first_lane + lane_index()), served(args, first_lane + copied_chunk() * PIXELS_AT_ONCE);
    const u32 staged = shared_base() + warp_index() * (FILTER_BYTES + STAGES * STAGE_BYTES);
    stage_filter(args, own, served, staged);
    ring inputs(args, served, staged + FILTER_BYTES);
    row_writer writer(args, own.channel);
    wait_for_copies<STAGES - 1>();
    sync_warp();
    const weights filter(
        [&](int piece) { return load_shared<words>(staged + (lane_index() * TAPS + piece) * sizeof(packed)); });
    segment rows(args);
#pragma unroll 1
    do {
        writer.aim(rows.strip(args, own), rows.first);
        convolve_segment(rows, filter, inputs, writer);
        rows.advance(args);
    } while (rows.exists());
}
