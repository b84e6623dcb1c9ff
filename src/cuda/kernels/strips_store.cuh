/* How strips.cu adds up the taps along W. Finished rows of sums go to shared memory, as [row][column][pixel]. There
 * each thread collects a few outputs, in the order that they have in memory. */
#pragma once

#include "finish.cuh"
#include "strips_layout.cuh"

/* The four spare words spread a warp's writes over all banks. */
constexpr int COLUMN_BYTES = (PIXELS + 4) * sizeof(float), ROW_BYTES = ROW_COLUMNS * COLUMN_BYTES;
constexpr int EXCHANGE_BYTES = UP_H * ROW_BYTES, ROW_SUMS = ROW_COLUMNS / 2;

/* Also moves the unfinished rows up, so that the next product adds to them. */
DEVICE void hand_over(float (&sums)[COLUMNS / 2], u32 exchange) {
    const int lane = thread_in_group() % 32, pixel = thread_in_group() / 32 * 16 + lane / 4;
    const u32 first = exchange + lane % 4 * 2 * COLUMN_BYTES + pixel * sizeof(float);
#pragma unroll
    for (int i = 0; i < UP_H * ROW_SUMS; i++)
        if (i % ROW_SUMS / 4 * 8 + i % 2 < USED_COLUMNS)
            store_shared(first + (i / 4 * 8 + i % 2) * COLUMN_BYTES + i / 2 % 2 * 8 * sizeof(float), sums[i]);
#pragma unroll
    for (int i = 0; i < COLUMNS / 2; i++)
        pin(sums[i] = i + UP_H * ROW_SUMS < COLUMNS / 2 ? sums[i + UP_H * ROW_SUMS] : 0);
}

class collector {
    static constexpr int WIDTH = (PIXELS - HALO) * UP_W,
                         OUTPUTS = (WIDTH * CHANNELS_OUT + GROUP_THREADS - 1) / GROUP_THREADS;
    static constexpr int NEXT_TAP = UP_W * CHANNELS_OUT * COLUMN_BYTES - DILATION_W * (int)sizeof(float);
    static constexpr int NOWHERE = 1 << 30;

    const arguments &args;
    struct {
        OUT_TYPE *to;
        int from, x;
        bool has_last_tap;
        channel_terms terms;
    } outputs[OUTPUTS];

  public:
    DEVICE collector(const arguments &args, const segment &work, int plane) : args(args) {
        const cvk_strides &strides = args.out_strides;
        const int left = (work.pixel_of(args, work.first_row) + HALO) * UP_W - args.shift[1];
        const int top = ALONG_W ? 0 : work.first_row * UP_H - args.shift[0];
        OUT_TYPE *origin = (OUT_TYPE *)args.at.result + work.image * strides.outer + plane * strides.axis[0] +
                           top * strides.axis[1] + left * strides.axis[2];
#pragma unroll
        for (int i = 0; i < OUTPUTS; i++) {
            const u32 index = thread_in_group() + i * GROUP_THREADS;
            const int x = PLANAR_OUT ? index % WIDTH : index / CHANNELS_OUT;
            const int k = PLANAR_OUT ? index / WIDTH : index % CHANNELS_OUT;
            const bool exists = k < CHANNELS_OUT && x < args.strip_step * UP_W && plane < args.depth.output;
            outputs[i] = {origin + (x * (int)strides.axis[2] + k * (int)strides.channel),
                          exists ? (x % UP_W * CHANNELS_OUT + k) * COLUMN_BYTES + (x / UP_W + HALO) * 4 : HALO * 4,
                          exists ? left + x : NOWHERE, x % UP_W + (REACH_W - 1) * UP_W < TAPS_W,
                          terms_of(args.at.finish, channel_index(k, args.at.finish), 0, exists)};
        }
    }

    /* For each row of the segment in turn. */
    DEVICE void store(u32 exchange, int row) {
        const int moved = ALONG_W ? args.strip_step * UP_W : 0;
        const i64 next_line = ALONG_W ? moved * args.out_strides.axis[2] : args.out_strides.axis[1];
#pragma unroll
        for (int residue = 0; residue < UP_H; residue++) {
            const int y = ALONG_W ? 0 : row * UP_H + residue - args.shift[0];
            float totals[OUTPUTS];
#pragma unroll
            for (int i = 0; i < OUTPUTS; i++) {
                totals[i] = -0.0F;
#pragma unroll
                for (int tap = 0; tap < REACH_W; tap++)
                    if (TAPS_W % UP_W == 0 || tap < REACH_W - 1 || outputs[i].has_last_tap)
                        totals[i] +=
                            load_shared<float>(exchange + outputs[i].from + residue * ROW_BYTES + tap * NEXT_TAP);
            }
#pragma unroll
            for (int i = 0; i < OUTPUTS; i++) {
                const bool exists = (u32)y < (u32)args.output[0] && (u32)outputs[i].x < (u32)args.output[1];
                OUT_TYPE *to = outputs[i].to;
                const OUT_TYPE residual = load_if<1>(HAS_RESIDUAL && exists, residual_for(to, args.at)).at[0];
                const OUT_TYPE value = result_of(totals[i], outputs[i].terms, residual, args.at.finish);
                if (exists) *to = value;
                outputs[i].to += next_line;
                outputs[i].x += moved;
            }
        }
    }
};
