/* `contract` with few channels on both sides, where picking each window out of the patch would take longest. A row of
 * operand A is an octet: the whole 16-byte pieces under its 8 windows, which ldmatrix reads in place. Operand B holds
 * the filter 8 times, each moved on by a window, with zeros around it. The columns then run as the octet's results do
 * in memory: a channel after another if PLANAR, and else a pixel after another. */
#include "exact.cuh"
#include "stem_window.cuh"

constexpr int K = WARP_CHANNELS, WARP_OCTETS = 16;
constexpr int ROW_PIECES = (entry_at(SKEW + RUN - 1).column + 7 * NEXT_X / 2) / 8 + 1;
constexpr int PIECES = ENTRIES / ROW_ENTRIES * ROW_PIECES, STEPS = (PIECES + 1) / 2;
constexpr int BAND_PITCH = 32 * STEPS + 16, BAND_BYTES = 8 * K * BAND_PITCH, OCTET_PITCH = 16 * (K | 1);

DEVICE u32 band_at() { return shared_base() + AFTER_PATCHES; }

/* An odd number of pieces ends with the last one again. */
DEVICE constexpr int offset_of_piece(int piece) {
    const int kept = smaller(piece, PIECES - 1);
    const entry first = entry_at(kept / ROW_PIECES * ROW_ENTRIES);
    return first.offset - 2 * first.column + kept % ROW_PIECES * 16;
}

DEVICE void make_band(const fetched_weights<ENTRIES> &weights) {
    typedef weight_share<ENTRIES> share;
#pragma unroll 1
    for (int at = 16 * thread_index(); at < BAND_BYTES; at += 16 * THREADS)
        store_shared(band_at() + at, vector<u32, 4>{});
    sync_block();
#pragma unroll
    for (int turn = 0; turn < share::TURNS; turn++) {
        const share own(turn);
        const entry at = entry_at(own.index);
#pragma unroll
        for (int x = 0; x < 8 && at.is_used; x++) {
            const int column = PLANAR ? own.channel * 8 + x : x * K + own.channel;
            store_shared(band_at() + column * BAND_PITCH + at.row * ROW_PIECES * 16 + 2 * at.column + x * NEXT_X,
                         weights.at[turn]);
        }
    }
    sync_block();
}

struct warp_work {
    const arguments &args;
    const u32 lane, warp;
    u32 weights[STEPS][K][2];
    channel_terms terms[K][2];

    DEVICE warp_work(const arguments &given)
        : args(given), lane((u32)thread_index() % 32), warp(uniform(thread_index() / 32)) {
#pragma unroll
        for (int i = 0; i < 2 * K; i++)
            terms[i / 2][i % 2] = terms_of(
                args.at.finish, channel_index(PLANAR ? i / 2 : (i / 2 * 8 + lane % 4 * 2 + i % 2) % K, args.at.finish));
    }

    DEVICE void take_weights() {
#pragma unroll
        for (int i = 0; i < STEPS * K; i++)
            load_two_matrices(weights[i / K][i % K],
                              band_at() + (i % K * 8 + lane % 8) * BAND_PITCH + i / K * 32 + lane / 8 % 2 * 16);
    }

    DEVICE void multiply(float (&sums)[4 * K], u32 patch, int first) const {
        const u32 window = pixel(first + lane % 16, 0).window(patch);
        unrolled<STEPS>([&](auto step) {
            constexpr int LOW = offset_of_piece(2 * step.value), HIGH = offset_of_piece(2 * step.value + 1);
            u32 a[4];
            load_matrices(a, window + lane / 16 * (HIGH - LOW) + LOW);
#pragma unroll
            for (int i = 0; i < K; i++) mma_16x8(operand{}, operand{}, sums + 4 * i, a, weights[step.value][i]);
        });
    }

    /* Two results from `place` on, among the 8 of a channel if PLANAR and else among all of the octet. */
    DEVICE void store_pair(const corner &tile, u32 octet, int place, int channel, u32 pair) const {
        constexpr int PER_PIXEL = PLANAR ? 1 : K;
        const cvk_stem_strides &strides = args.out_strides;
        const pixel at(octet, 0);
        const int y = tile.at[1] + at.y, along = (tile.at[2] + at.x) * PER_PIXEL + place;
        const int room = y < args.output[1] ? args.output[2] * PER_PIXEL - along : 0;
        unsigned short *to = (unsigned short *)args.at.result + tile.image * strides.outer +
                             (i64)channel * strides.channel +
                             (tile.at[0] * strides.axis[0] + y * strides.axis[1] + along);
        if (STORES_WORDS) return store_if(room > 0, (u32 *)to, pair);
        store_if(room > 0, to, (unsigned short)pair);
        store_if(room > 1, to + 1, (unsigned short)(pair >> 16));
    }

    /* Interleaved channels pass through shared memory, so that a warp stores adjacent words. */
    DEVICE void store(const float (&sums)[4 * K], const corner &tile, int first) const {
        const u32 staging = band_at() + BAND_BYTES + warp * WARP_OCTETS * OCTET_PITCH;
#pragma unroll
        for (int i = 0; i < 2 * K; i++) {
            const u32 octet = lane / 4 + i % 2 * 8;
            const u32 pair =
                narrow_pair<OUT_TYPE>(finish(sums[2 * i], terms[i / 2][0], OUT_TYPE{}, args.at.finish),
                                      finish(sums[2 * i + 1], terms[i / 2][1], OUT_TYPE{}, args.at.finish));
            if (PLANAR)
                store_pair(tile, first + octet, lane % 4 * 2, i / 2, pair);
            else
                store_shared(staging + octet * OCTET_PITCH + i / 2 * 16 + lane % 4 * 4, pair);
        }
        if (PLANAR) return;
        sync_warp();
#pragma unroll
        for (int i = 0; i < 2 * K; i++) {
            const u32 octet = (32 * i + lane) / (4 * K), word = (32 * i + lane) % (4 * K);
            store_pair(tile, first + octet, 2 * word, 0, load_shared<u32>(staging + octet * OCTET_PITCH + 4 * word));
        }
        sync_warp();
    }

    DEVICE void store_by_definition(const corner &tile, int first) const {
#pragma unroll 1
        for (u32 i = lane; i < WARP_OCTETS * 8 * K; i += 32) {
            const pixel at(first + i / (8 * K), i % 8);
            store_exactly(args.at, args.conv,
                          {0, tile.image, (int)(i / 8 % K), {tile.at[0], tile.at[1] + at.y, tile.at[2] + at.x}});
        }
    }
};

KERNEL(THREADS, BLOCKS_PER_SM) cvk_stem_band(PARAMETER operand_maps maps, PARAMETER arguments given) {
    const arguments &args = resolve(given);
    const patch_ring ring = {args, {args, maps}};
    const fetched_weights<ENTRIES> weights(args);
    warp_work work(args);
    ring.start();
    make_band(weights);
    ring.fill();
    work.take_weights();
    ring.run([&](u32 patch, const corner &tile) {
#pragma unroll 1
        for (int first = work.warp * WARP_OCTETS; first < octets_of(args, tile); first += WARPS * WARP_OCTETS) {
            float sums[4 * K] = {};
            work.multiply(sums, patch, first);
            if (any_in_warp(may_hold_nan(sums)))
                work.store_by_definition(tile, first);
            else
                work.store(sums, tile, first);
        }
    });
}
