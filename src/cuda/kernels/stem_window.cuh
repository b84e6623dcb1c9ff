/* The entries of a window, as they lie in a patch and in the filter. */
#pragma once

#include "stem_patch.cuh"

/* If PAIRED, every window starts at the same place in a word, and lanes load two entries at once. A row of the window
 * then has an unused entry at either end where it starts or stops within a word. */
constexpr int SKEW = PAIRED ? LEAD % 2 : 0, RUN = TAPS_W * ROW_CHANNELS;
constexpr int ROW_ENTRIES = PAIRED ? (SKEW + RUN + 1) / 2 * 2 : RUN, ENTRIES = PLANES * TAPS_D * TAPS_H * ROW_ENTRIES;

struct entry {
    bool is_used;
    int channel, tap[3];
    int row, column; /* of the window, and elements into that row of the patch */
    int offset;      /* bytes into the patch, for the tile's first window */
};

/* Those past the end lie where one of the last two does. */
DEVICE constexpr entry entry_at(u32 index) {
    const u32 kept = index < ENTRIES ? index : ENTRIES - 1 - (PAIRED && index % 2 == 0), row = kept / ROW_ENTRIES;
    const u32 place = kept % ROW_ENTRIES - SKEW;
    const int plane = row / (TAPS_D * TAPS_H), d = row / TAPS_H % TAPS_D, h = row % TAPS_H;
    const int w = place % (1 << 16) / ROW_CHANNELS, channel = place % (1 << 16) % ROW_CHANNELS;
    const int along = PAIRED ? (int)place : w * DILATION_W * PIXEL_PITCH + channel;
    return {index < ENTRIES && place < RUN,
            plane + channel,
            {d, h, w},
            (int)row,
            LEAD + along,
            plane * PLANE_BYTES + d * DILATION_D * SLICE_BYTES + h * DILATION_H * ROW_BYTES + 2 * (LEAD + along)};
}

DEVICE int offset_in_filter(const arguments &args, const entry &at) {
    const cvk_stem_strides &strides = args.filter_strides;
    const int offset = at.channel * strides.channel + at.tap[0] * strides.axis[0] + at.tap[1] * strides.axis[1] +
                       at.tap[2] * strides.axis[2];
    return args.first_tap + offset * at.is_used;
}

/* Deals the block's channels and its first COUNT entries out to the threads, with lanes along the filter's memory.
 * Threads that are left over repeat the last of either. */
template <int COUNT> struct weight_share {
    static constexpr u32 ALONG = K_FASTEST ? BLOCK_CHANNELS : COUNT, ACROSS = K_FASTEST ? COUNT : BLOCK_CHANNELS;
    static constexpr int PIECES = (ALONG + 31) / 32, TURNS = PIECES * ((ACROSS + WARPS - 1) / WARPS);
    u32 channel, index;

    DEVICE weight_share(int turn) {
        const u32 along = smaller((u32)thread_index() % 32 + turn % PIECES * 32, ALONG - 1);
        const u32 across = smaller((u32)thread_index() / 32 % WARPS + turn / PIECES * WARPS, ACROSS - 1);
        channel = K_FASTEST ? along : across;
        index = K_FASTEST ? across : along;
    }
};

/* A thread's share of the block's weights. Channels past the last repeat it, and unused entries hold any weight. */
template <int COUNT> struct fetched_weights {
    typedef weight_share<COUNT> share;
    unsigned short at[share::TURNS];

    DEVICE fetched_weights(const arguments &args) {
#pragma unroll
        for (int turn = 0; turn < share::TURNS; turn++) {
            const share own(turn);
            const int k = smaller(block_y() * BLOCK_CHANNELS + (int)own.channel, args.k - 1);
            const int offset = k * (int)args.filter_strides.outer + offset_in_filter(args, entry_at(own.index));
            at[turn] = load_global((const unsigned short *)args.at.b + offset);
        }
    }
};

/* Two 16-bit values from shared memory, as a word. */
DEVICE u32 load_halves(u32 low, u32 high) {
    return pick_bytes(load_shared<unsigned short>(low), load_shared<unsigned short>(high), 0x5410);
}
