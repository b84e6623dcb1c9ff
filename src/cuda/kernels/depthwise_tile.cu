/* Depthwise layers with small filters in channels-last memory, forward and backward-data. A thread loads all that one
 * tile needs straight into registers, at once, and leaves the overlap with its neighbours to the caches. That starts
 * sooner than a walk, and the grid goes through memory in order. */
#include "depthwise_rows.cuh"

constexpr int STEPS = TILE_ROWS + LAGS - 1;

DEVICE words load_words(const void *from, bool exists) { return exists ? load_fresh((const words *)from) : words{}; }

struct patch {
    words at[TAPS_D][STEPS * STRIDE_H][SPAN];

    DEVICE patch(const arguments &args, const strip_place &strip, int channel) {
#pragma unroll
        for (int tap = 0; tap < TAPS_D; tap++) {
            const int plane = strip.plane(args, tap);
            const char *from = (const char *)((const IN_TYPE *)args.at.a + channel) +
                               offset_of(args.in, strip.image, plane, strip.in[H], strip.in[W]);
#pragma unroll
            for (int line = 0; line < STEPS * STRIDE_H; line++, from += args.in.axis[H] * dilation(args, H)) {
                const bool exists = plane >= 0 && is_under(strip.in[H] + line * dilation(args, H), args.input[H]);
#pragma unroll
                for (int pixel = 0; pixel < SPAN; pixel++)
                    at[tap][line][pixel] =
                        load_words(from + (i64)(args.in.axis[W] * dilation(args, W)) * pixel,
                                   exists && is_under(strip.in[W] + pixel * dilation(args, W), args.input[W]));
            }
        }
    }

    DEVICE step_input step(int index) const {
        step_input input;
#pragma unroll
        for (int line = 0; line < LINES; line++)
#pragma unroll
            for (int pixel = 0; pixel < SPAN; pixel++)
                unpack(input.at[line][pixel], at[line / STRIDE_H][index * STRIDE_H + line % STRIDE_H][pixel]);
        return input;
    }
};

/* A thread's channels one after another, each with its taps as they lie in memory. */
DEVICE void load_filter(words (&pieces)[TAPS], const arguments &args, int channel) {
    const IN_TYPE *filter = (const IN_TYPE *)args.at.b + args.filter_origin,
                  *own = filter + channel * args.filter_channel;
    if (args.dense_filter && (u64)filter % sizeof(packed) == 0) {
#pragma unroll
        for (int i = 0; i < TAPS; i++) pieces[i] = load_words(own + i * VECTOR, true);
        return;
    }
    /* The pieces queue up, since an unrolled loop would take registers from every filter. */
#pragma unroll 1
    for (u32 first = 0; first < TAPS * VECTOR; first += VECTOR) {
        packed gathered;
#pragma unroll
        for (int i = 0; i < VECTOR; i++)
            gathered.at[i] = load_global(
                own + (int)((first + i) / TAPS * args.filter_channel + tap_offset(args, (first + i) % TAPS)));
#pragma unroll
        for (int i = 1; i < TAPS; i++) pieces[i - 1] = pieces[i];
        pieces[TAPS - 1] = bits_as<words>(gathered);
    }
}

KERNEL(32 * WARPS, BLOCKS_PER_SM) cvk_depthwise_tile(PARAMETER arguments given) {
    const arguments &args = resolve(given);
    const seat own(args, block_x() * 32 * WARPS + thread_index());
    const strip_place strip(args, own.strip);
    if (!strip.exists) return;
    const patch inputs(args, strip, own.channel);
    row_writer writer(args, own.channel);
    writer.aim(strip, 0);
    words pieces[TAPS] = {};
    load_filter(pieces, args, own.channel);
    const weights filter([&](int piece) { return pieces[piece]; });
    row_sums sums[TILE_ROWS] = {};
#pragma unroll
    for (int step = 0; step < STEPS; step++) {
        const step_input input = inputs.step(step);
#pragma unroll
        for (int row = 0; row < TILE_ROWS; row++)
            if (is_under(step - row, LAGS)) sums[row] = step_products{input, filter}.added_to(sums[row], step - row);
        if (step >= LAGS - 1) writer.store(sums[step - (LAGS - 1)]);
    }
}
