/* From lines of channels in shared memory to planes in global memory.
 *
 * A lane moves a run of RUN adjacent pixels. The four lanes of a quad take four runs of one channel, and the eight
 * quads eight channels. One word from each lane is then an 8 x 8 matrix, which the matrix load transposes.
 */
#pragma once

#include "common.cuh"

template <int RUN> struct runs {
    static constexpr int WORDS = RUN / 2;

    /* Four matrices are a bundle: this many runs of a lane, eight channels apart. */
    static constexpr int BUNDLE_RUNS = 4 / WORDS, BUNDLE_CHANNELS = 8 * BUNDLE_RUNS;

    typedef vector<u32, WORDS> run;

    /* The lanes of a quad take their words in different orders, so that a matrix's lines lie in different banks. */
    static DEVICE int order_of(int quad_lane) { return quad_lane * WORDS / 4; }

    static DEVICE void reorder(u32 (&words)[4], int lane) {
#pragma unroll
        for (int bit = 1; bit < WORDS; bit *= 2) {
            const bool swaps = order_of(lane % 4) & bit;
            const u32 old[4] = {words[0], words[1], words[2], words[3]};
#pragma unroll
            for (int i = 0; i < 4; i++) words[i] = swaps ? old[i ^ bit] : old[i];
        }
    }

    /* The line that a lane names to the matrix instruction: the run of four, the pixel in it, and the first channel. */
    static DEVICE int named_run(int lane) { return lane % 8 / 2; }
    static DEVICE int named_pixel(int lane) { return 2 * (lane / 8 % WORDS ^ order_of(named_run(lane))) + lane % 2; }
    static DEVICE int named_channel(int lane) { return lane / 8 / WORDS * 8; }
};
