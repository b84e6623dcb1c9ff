/* `contract` for few input channels, where writing the result takes longest. A warp keeps the filter of WARP_CHANNELS
 * in registers, and takes 32 pixels at a time: four octets, each of 8 neighbours in a row of the tile.
 *
 * Pixels and channels are dealt to mma.sync's rows and columns so that a lane ends up with 16 adjacent bytes of the
 * result, and stores them from registers. For a PLANAR result the filter is operand A, and otherwise operand B. */
#include "finish.cuh"
#include "stem_window.cuh"

constexpr int STEPS = (ENTRIES + 15) / 16, EIGHTS = WARP_CHANNELS / 8;
constexpr int STORE_WORDS = PLANAR || EIGHTS % 4 == 0 ? 4 : EIGHTS % 2 == 0 ? 2 : 1;
constexpr int RUNS = (EIGHTS + STORE_WORDS - 1) / STORE_WORDS; /* of a lane in a pixel, unless PLANAR */
constexpr int FILTER_AT = AFTER_PATCHES, FILTER_PITCH = 32 * STEPS + 16;
constexpr int STAGING_AT = FILTER_AT + BLOCK_CHANNELS * FILTER_PITCH;

/* A result that is not aligned leaves through shared memory, a tile at a time, STAGED_UNIT elements to a lane, and has
 * at most STAGED_CHANNELS. */
constexpr int STAGED_PIXEL = PLANAR ? 2 : 2 * BLOCK_CHANNELS;
constexpr int STAGED_CHANNEL = PLANAR ? (16 * OCTETS + 127) / 128 * 128 + 64 : 2;

typedef vector<u32, STORE_WORDS> stored_run;

/* The channel in a row or column of the products. */
DEVICE u32 channel_in(u32 slot) {
    constexpr u32 SPAN = 8 * STORE_WORDS;
    return PLANAR ? slot : slot / SPAN * SPAN + slot % 8 / 2 * 2 * STORE_WORDS + slot % SPAN / 8 * 2 + slot % 2;
}

DEVICE u32 slot_of(u32 channel) {
    constexpr u32 SPAN = 8 * STORE_WORDS;
    if (PLANAR) return channel;
    return channel / SPAN * SPAN + channel / 2 % STORE_WORDS * 8 + channel % SPAN / (2 * STORE_WORDS) * 2 + channel % 2;
}

DEVICE void stage_filter(const fetched_weights<16 * STEPS> &weights) {
    typedef weight_share<16 * STEPS> share;
#pragma unroll
    for (int turn = 0; turn < share::TURNS; turn++) {
        const share own(turn);
        store_shared<unsigned short>(shared_base() + FILTER_AT + slot_of(own.channel) * FILTER_PITCH + 2 * own.index,
                                     entry_at(own.index).is_used ? weights.at[turn] : 0);
    }
}

/* Of four constants, the one for this lane's place in its quad. Equal sets then share a register. */
template <int A, int B, int C, int D> DEVICE int by_lane() {
    const int place = thread_index() & 3;
    if (B - A == C - B && C - B == D - C) return A + place * (B - A);
    return (place & 2 ? C : A) + (place & 1) * (place & 2 ? D - C : B - A);
}

template <int FIRST> constexpr int OFFSET = entry_at(FIRST).offset;
template <int FIRST>
constexpr int MASK = (entry_at(FIRST).is_used ? 0xFFFF : 0) | (entry_at(FIRST + 1).is_used ? ~0xFFFF : 0);

template <int FIRST> DEVICE u32 place_of_entry(u32 window) {
    constexpr int START = OFFSET<FIRST>;
    return window + by_lane<0, OFFSET<FIRST + 2> - START, OFFSET<FIRST + 4> - START, OFFSET<FIRST + 6> - START>() +
           START;
}

/* The lane's two of 8 entries. Unused ones are cleared, since a zero weight would not stop a NaN. */
template <int FIRST> DEVICE u32 gather(u32 window, int shift) {
    if (FIRST >= ENTRIES) return 0;
    const u32 low = place_of_entry<FIRST>(window) + shift;
    const u32 word = PAIRED ? load_shared<u32>(low) : load_halves(low, place_of_entry<FIRST + 1>(window) + shift);
    const int place = thread_index() & 3;
    return word & (place == 0   ? MASK<FIRST>
                   : place == 1 ? MASK<FIRST + 2>
                   : place == 2 ? MASK<FIRST + 4>
                                : MASK<FIRST + 6>);
}

DEVICE u32 staged(int y, int x, int channel) {
    return shared_base() + STAGING_AT + (y * TILE_W + x) * STAGED_PIXEL + channel * STAGED_CHANNEL;
}

/* A place in the result, and how many pixels of its row and how many channels exist from there on. */
struct outlet {
    OUT_TYPE *at;
    int next_x, next_k, pixels, channels;

    DEVICE outlet(const arguments &args, const corner &tile, int tile_y, int tile_x, int k) {
        const cvk_stem_strides &strides = args.out_strides;
        const int y = tile.at[1] + tile_y, x = tile.at[2] + tile_x;
        next_x = PLANAR ? 1 : strides.axis[2];
        next_k = PLANAR || STAGED_CHANNELS ? strides.channel : 1;
        at = (OUT_TYPE *)args.at.result + tile.image * strides.outer +
             (int)((u32)tile.at[0] * strides.axis[0] + (u32)y * strides.axis[1] + (u32)x * next_x + (u32)k * next_k);
        pixels = y < args.output[1] ? args.output[2] - x : 0;
        channels = args.k - k;
    }

    template <class T> DEVICE void store(int x, int k, const T &value) const {
        store_if(x < pixels && k < channels, (T *)(at + (i64)x * next_x + (i64)k * next_k), value);
    }
};

/* A line is a row of the tile, of one channel if PLANAR. Each store of a warp starts on a sector's boundary in it,
 * since sectors that are written in parts take several times as long. Long lines are cut into parts. */
constexpr u32 PER_PIXEL = PLANAR || !STAGED_CHANNELS ? 1 : STAGED_CHANNELS, LINE_LENGTH = TILE_W * PER_PIXEL;
constexpr u32 STORE_SPAN = 32 * STAGED_UNIT, LINE_STORES = (LINE_LENGTH + 15 - STAGED_UNIT) / STORE_SPAN + 1;
constexpr u32 LINE_PARTS = (LINE_STORES + 7) / 8, PART_STORES = (LINE_STORES + LINE_PARTS - 1) / LINE_PARTS;

DEVICE void store_line(const outlet &line, u32 from, u32 part) {
    typedef vector<OUT_TYPE, STAGED_UNIT> unit;
    const int first =
        part * PART_STORES * STORE_SPAN + (u32)thread_index() % 32 * STAGED_UNIT - (u32)(u64)line.at / 2 % 16;
    const u32 length = line.channels > 0 && line.pixels > 0 ? smaller(line.pixels, TILE_W) * PER_PIXEL : 0;
#pragma unroll
    for (int i = 0; i < PART_STORES; i++) {
        const int place = first + (int)STORE_SPAN * i, x = (u32)place / PER_PIXEL, k = (u32)place % PER_PIXEL;
        const bool exists = (u32)place < length;
        const unit value = exists ? load_shared<unit>(from + x * STAGED_PIXEL + k * STAGED_CHANNEL) : unit{};
        if (PLANAR)
            store_if(exists, (unit *)(line.at + first + STORE_SPAN * i), value);
        else
            store_if(exists && k < line.channels,
                     (unit *)(line.at + (int)((u32)x * line.next_x + (u32)k * line.next_k)), value);
    }
}

/* Warps share the channels if PLANAR, and else the rows. */
DEVICE void store_staged(const arguments &args, const corner &tile, u32 warp) {
#pragma unroll 1
    for (u32 task = PLANAR ? 0 : warp; task < TILE_H * LINE_PARTS; task += PLANAR ? 1 : WARPS) {
        const u32 y = task / LINE_PARTS, first_plane = PLANAR ? warp : 0;
        outlet line(args, tile, y, 0, block_y() * BLOCK_CHANNELS + first_plane);
#pragma unroll 4
        for (int plane = 0; plane < (PLANAR ? STAGED_CHANNELS : 1); plane += WARPS) {
            if (PLANAR && STAGED_CHANNELS % WARPS && plane + first_plane >= STAGED_CHANNELS) break;
            store_line(line, staged(y, 0, plane + first_plane), task % LINE_PARTS);
            line.at += (i64)WARPS * line.next_k, line.channels -= WARPS;
        }
    }
}

struct warp_work {
    const arguments &args;
    const u32 lane, warp;
    const int first_channel;
    u32 weights[STEPS][EIGHTS][2];
    channel_terms terms[EIGHTS][2];

    DEVICE warp_work(const arguments &given)
        : args(given), lane((u32)thread_index() % 32), warp(uniform(thread_index() / 32)),
          first_channel(block_y() * BLOCK_CHANNELS + warp % WARPS_K * WARP_CHANNELS) {
#pragma unroll
        for (int i = 0; i < 2 * EIGHTS; i++) {
            const int k = first_channel + channel_in(i / 2 * 8 + (PLANAR ? lane / 4 : lane % 4 * 2 + i % 2));
            terms[i / 2][i % 2] = PLANAR && i % 2
                                      ? terms[i / 2][0]
                                      : terms_of(args.at.finish, channel_index(k, args.at.finish), 0, k < args.k);
        }
    }

    DEVICE void take_weights() {
        const u32 own =
            shared_base() + FILTER_AT + (warp % WARPS_K * WARP_CHANNELS + lane / 4) * FILTER_PITCH + lane % 4 * 4;
#pragma unroll
        for (int i = 0; i < STEPS * EIGHTS * 2; i++) {
            const int step = i / 2 / EIGHTS, eight = i / 2 % EIGHTS;
            weights[step][eight][i % 2] = load_shared<u32>(own + eight * 8 * FILTER_PITCH + step * 32 + i % 2 * 16);
        }
    }

    DEVICE u32 finished(const float *pair, int eight) const {
        return narrow_pair<OUT_TYPE>(finish(pair[0], terms[eight][0], OUT_TYPE{}, args.at.finish),
                                     finish(pair[1], terms[eight][1], OUT_TYPE{}, args.at.finish));
    }

    /* Pixels 4 `half` to 4 `half` + 3 of each octet. words[i][j] gets two channels of pixel 2 j + lane / 4 % 2 in octet
     * lane / 8, or if PLANAR, pixels 2 j and 2 j + 1 of octet lane % 4 in one channel. */
    DEVICE void multiply(u32 (&words)[EIGHTS][4], u32 window, int half) const {
        float sums[EIGHTS][4] = {};
        unrolled<STEPS>([&](auto step) {
            constexpr int FIRST = 16 * step.value;
            const int near = 4 * half * NEXT_X, far = near + 2 * NEXT_X;
            const u32 x[4] = {gather<FIRST>(window, near), gather<FIRST>(window, far), gather<FIRST + 8>(window, near),
                              gather<FIRST + 8>(window, far)};
            const auto &w = weights[step.value];
#pragma unroll
            for (int i = 0; i < EIGHTS; i++) {
                const int even = i & ~1, odd = smaller(i | 1, EIGHTS - 1);
                const u32 a[4] = {w[even][0], w[odd][0], w[even][1], w[odd][1]}, b[2] = {x[i % 2], x[i % 2 + 2]};
                mma_16x8(operand{}, operand{}, sums[i], PLANAR ? a : x, PLANAR ? b : w[i]);
            }
        });
#pragma unroll
        for (int i = 0; i < 2 * EIGHTS; i++) {
            const int eight = i / 2, j = i % 2;
            words[eight][2 * half + j] =
                finished(PLANAR ? sums[(eight & ~1) + j] + eight % 2 * 2 : sums[eight] + 2 * j, eight);
        }
    }

    DEVICE void do_octets(u32 patch, const corner &tile, int octet) const {
        const pixel own(octet + lane / 8, lane / 4 % 2), stored = PLANAR ? pixel(octet + lane % 4, 0) : own;
        const int channel = PLANAR ? lane / 4 : lane % 4 * 2 * STORE_WORDS;
        const outlet way_out(args, tile, stored.y, stored.x, first_channel + channel);
        const auto put = [&](int x, int k, const stored_run &run) {
            if (STAGED_CHANNELS)
                store_shared(staged(stored.y, stored.x + x, warp % WARPS_K * WARP_CHANNELS + channel + k), run);
            else
                way_out.store(x, k, run);
        };
        u32 words[EIGHTS][4];
#pragma unroll
        for (int half = 0; half < 2; half++) {
            multiply(words, own.window(patch), half);
#pragma unroll
            for (int i = 0; i < 2 * RUNS && !PLANAR; i++) {
                const int j = 2 * half + i / RUNS, first = i % RUNS * STORE_WORDS;
                stored_run run;
#pragma unroll
                for (int word = 0; word < STORE_WORDS; word++) run.at[word] = words[first + word][j];
                put(2 * j, 8 * first, run);
            }
        }
#pragma unroll
        for (int i = 0; i < EIGHTS && PLANAR; i++) put(0, 8 * i, bits_as<stored_run>(words[i]));
    }
};

KERNEL(THREADS, BLOCKS_PER_SM) cvk_stem(PARAMETER operand_maps maps, PARAMETER arguments given) {
    const arguments &args = resolve(given);
    const patch_ring ring = {args, {args, maps}};
    /* The weights go first, or they would queue behind the patches, unless they are too many to wait in registers. */
    constexpr bool WEIGHTS_FIRST = weight_share<16 * STEPS>::TURNS <= 2 * STEPS * EIGHTS + 16;
    if (!WEIGHTS_FIRST) ring.start();
    const fetched_weights<16 * STEPS> weights(args);
    warp_work work(args);
    if (WEIGHTS_FIRST) ring.start();
    stage_filter(weights);
    sync_block();
    ring.fill();
    work.take_weights();
    ring.run([&](u32 patch, const corner &tile) {
        const int octets = octets_of(args, tile);
#pragma unroll 1
        for (int octet = work.warp / WARPS_K * 4; octet < octets; octet += WARPS / WARPS_K * 4)
            work.do_octets(patch, tile, octet);
        if (!STAGED_CHANNELS) return;
        sync_block();
        store_staged(args, tile, work.warp);
    });
}
