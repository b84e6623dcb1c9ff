/* A warp's part of a grouped filter, held in registers, and its products with rows of 16 positions. An input row is
 * loaded once, and adds to the sums of every output row that it meets. */
#pragma once

#include "exact.cuh"
#include "groups_shape.cuh"

/* A chunk's filter is one run of memory: FILTER_ROWS to a group, each of FILTER_ROW elements. In shared memory they are
 * FILTER_PITCH apart, and the other FILTER_ macros are the view's strides there. */
constexpr int CHUNK_GROUPS = 8 * CHUNK_IN / GROUP_C, GROUP_WEIGHTS = FILTER_ROWS * FILTER_ROW;
constexpr int FILTER_BYTES = CHUNK_GROUPS * FILTER_ROWS * FILTER_PITCH * sizeof(operand);
constexpr int MET_OCTETS = DIAGONAL ? 1 : IN_OCTETS; /* by one output octet */

DEVICE void copy_filter(const arguments &args, int chunk, u32 to) {
    constexpr int RUN = FILTER_IS_ALIGNED ? 8 : 1;
    const operand *from = (const operand *)args.at.b + (i64)chunk * CHUNK_GROUPS * GROUP_WEIGHTS - FILTER_ORIGIN;
    const u32 count = smaller(CHUNK_GROUPS, args.groups - chunk * CHUNK_GROUPS) * GROUP_WEIGHTS;
    constexpr int WEIGHTS = CHUNK_GROUPS * GROUP_WEIGHTS, PASSES = (WEIGHTS - 1) / (RUN * MULTIPLYING) + 1;
#pragma unroll(FILTER_IS_ALIGNED ? 16 : 4)
    for (int pass = 0; pass < PASSES; pass++) {
        const u32 i = RUN * (pass * MULTIPLYING + thread_index() - MOVING);
        if (pass == PASSES - 1 && i >= WEIGHTS) break;
        const u32 place = to + (i + i / FILTER_ROW * (FILTER_PITCH - FILTER_ROW)) * sizeof(operand);
        if (FILTER_IS_ALIGNED)
            copy_async<16>(place, from + i, i < count);
        else
            store_shared(place, i < count ? load_global(from + i) : operand{});
    }
    commit_copies();
}

/* Of the channels c and c + 1, which like k count from the chunk's first. */
DEVICE u32 weight_pair(u32 tap, u32 k, u32 c) {
    const u32 group = k / GROUP_K, within = c - group * GROUP_C;
    const u32 at = tap + (group * FILTER_ROWS * FILTER_PITCH + k % GROUP_K * FILTER_K + within * FILTER_C) * 2;
    const bool has_low = !HAS_ZERO_WEIGHTS || within < GROUP_C;
    const bool has_high = GROUP_C % 2 ? within + 1 < GROUP_C : has_low;
    if (FILTER_HAS_PAIRS) return has_low ? load_shared<u32>(at) : 0;
    const u32 low = has_low ? load_shared<operand>(at).bits : 0;
    return pick_bytes(low, has_high ? load_shared<operand>(at + 2 * FILTER_C).bits : 0, 0x5410);
}

struct warp_filter {
    u32 words[TAPS][SHARE][MET_OCTETS];

    /* Waits for copy_filter. */
    DEVICE warp_filter(u32 filter, const warp_place &warp) {
        wait_for_copies<0>();
        sync_some<MULTIPLYING>(2);
#pragma unroll
        for (int tap = 0; tap < TAPS; tap++)
#pragma unroll
            for (int i = 0; i < SHARE * MET_OCTETS; i++) {
                const int out = i / MET_OCTETS, in = DIAGONAL ? out : i % MET_OCTETS;
                words[tap][out][i % MET_OCTETS] = weight_pair(
                    filter + (FILTER_ORIGIN + tap / TAPS_W * FILTER_H + tap % TAPS_W * FILTER_W) * 2,
                    8 * (warp.out_octet + out) + warp.lane / 4, 8 * (warp.in_octet + in) + warp.lane % 4 * 2);
            }
    }
};

/* One pixel for each of 16 positions, as mma.sync wants it: two words to an octet. */
struct pixel_tile {
    u32 words[2 * IN_OCTETS];
};

/* The sums of 16 positions in one row. */
struct position_sums {
    float at[UP_H * UP_W * SHARE * 4];

    DEVICE float *of(int phase, int octet) { return at + (phase * SHARE + octet) * 4; }
};

/* The rows of positions that have begun, the newest first. */
struct open_rows {
    position_sums rows[LAG + 1];

    DEVICE position_sums close_oldest() {
        const position_sums oldest = rows[LAG];
#pragma unroll
        for (int age = LAG; age > 0; age--) rows[age] = rows[age - 1];
        rows[0] = {};
        return oldest;
    }
};

DEVICE constexpr bool reads_column(int offset) {
    for (int i = 0; i < TAPS_W * UP_W; i++)
        if (column_offset(i / UP_W, i % UP_W) == offset) return true;
    return false;
}

/* Adds the pixels that lie `column` into the windows, in one of a step's rows. */
DEVICE void multiply(open_rows &sums, const warp_filter &filter, const pixel_tile &pixels, int row, int column) {
#pragma unroll
    for (int in = 0; in < MET_OCTETS; in += 2)
#pragma unroll
        for (int i = TAPS * UP_H * UP_W - 1; i >= 0; i--) {
            const int tap = i % TAPS, phase = i / TAPS, down = row_offset(tap / TAPS_W, phase / UP_W);
            if (down < 0 || down % STRIDE_H != row || column_offset(tap % TAPS_W, phase % UP_W) != column) continue;
#pragma unroll
            for (int out = 0; out < SHARE; out++) {
                float *to = sums.rows[down / STRIDE_H].of(phase, out);
                const u32 *a = pixels.words + 2 * (DIAGONAL ? out : in), *b = filter.words[tap][out] + in;
                if (in + 1 < MET_OCTETS)
                    mma_16x8(operand{}, operand{}, to, a, b);
                else
                    half_mma_16x8(operand{}, to, a, *b);
            }
        }
}

/* The epilogue of the channels that a lane has sums of. */
struct lane_terms {
    channel_terms at[SHARE][2];

    DEVICE lane_terms(const arguments &args, int chunk, const warp_place &warp) {
#pragma unroll
        for (int i = 0; i < 2 * SHARE; i++) {
            const int channel = 8 * (chunk * CHUNK_OUT + warp.out_octet + i / 2) + warp.lane % 4 * 2 + i % 2;
            at[i / 2][i % 2] =
                terms_of(args.at.finish, channel_index(channel, args.at.finish), 0, channel < args.groups * GROUP_K);
        }
    }

    DEVICE float finished(const arguments &args, int octet, int channel, float sum) const {
        return finish(sum, at[octet][channel], operand{}, args.at.finish);
    }
};

/* The channel counts through all groups. */
DEVICE void redo_result(const arguments &args, int image, int channel, int h, int w) {
    if (image < args.images && channel < args.groups * GROUP_K)
        store_exactly(args.at, args.conv, {channel / GROUP_K, image, channel % GROUP_K, {0, h, w}});
}

/* Keeps a total of a lane's sums, which tells at the end whether zero weights may have spread a NaN. */
struct nan_watch {
    float totals[2] = {};

    /* Such a NaN fills both channels of a lane if they are of one group. */
    DEVICE void add(const position_sums &sums) {
#pragma unroll
        for (int i = 0; HAS_ZERO_WEIGHTS && i < UP_H * UP_W * SHARE * 4; i += 2 - GROUP_K % 2)
            totals[i / 2 % 2] += sums.at[i];
    }

    DEVICE bool has_seen_one() const { return HAS_ZERO_WEIGHTS && any_in_warp(may_hold_nan(totals)); }
};
