/* `correlate` for depthwise layers with large filters. For one filter row, the products of x's columns with dy's,
 * summed over rows and images, form a matrix whose diagonals add up to the taps. Only its blocks of 8 x 8 on the band
 * are computed, and those at one distance from the diagonal share their sums.
 *
 * A product takes two filter rows, and sums over two rows of 8 strips. A warp takes PAIRS such pairs of filter rows for
 * one channel. CREWS warps with the same filter rows divide a tile between them, and each has totals of its own. */
#if BOXED
#include "banded_boxes.cuh"
#else
#include "banded_movers.cuh"
#endif
#include "exact_correlate.cuh"

constexpr int SLICES = ceil_div(TAPS_H, 2 * PAIRS), JOBS = CHANNELS * CREWS * SLICES, TAPS = TAPS_H * TAPS_W;
constexpr int STAGE_BYTES = in_patch::BYTES + out_patch::BYTES;
constexpr int RING_AT = ZERO_BYTES, TOTALS_AT = RING_AT + STAGES * STAGE_BYTES;
constexpr int ROW_PAIRS = ceil_div(STRIP_ROWS, 2), READ_BLOCKS = smaller(BLOCKS + LAST_DISTANCE, in_patch::ROW_BLOCKS);

struct warp_sums {
    float at[PAIRS][DISTANCES][4];
};

struct job {
    int channel, crew, first_row;

    DEVICE explicit job(u32 index)
        : channel(index / SLICES / CREWS), crew(index / SLICES % CREWS), first_row(index % SLICES * 2 * PAIRS) {}
};

/* 8 strips of dy: [pair of rows][block][row]. */
struct gradients {
    u32 at[ROW_PAIRS][2 * ceil_div(BLOCKS, 2)][2];
};

DEVICE void load_gradients(gradients &dy, u32 rows, u32 left, const strip &named, u32 lane) {
#pragma unroll
    for (int pair = 0; pair < ROW_PAIRS; pair++) {
        const int y = smaller<u32>(2 * pair + lane / 8 % 2, STRIP_ROWS - 1);
        const u32 from = row_or_zeros(rows + out_patch::row_at(y), left + lane / 16, named.exists);
#pragma unroll
        for (int block = 0; block < BLOCKS; block += 2) {
            u32 words[4];
            load_transposed(words, from + BLOCK_BYTES * block);
#pragma unroll
            for (int i = 0; i < 4; i++) dy.at[pair][block + i / 2][i % 2] = words[i];
        }
    }
}

/* Step u has the rows 2 u, 2 u + 1 and 2 u + 2 of x, counted from what the warp's first filter row meets at a strip's
 * top. With dy's pair of rows v they make the filter's pair u - v. */
DEVICE void multiply_block(warp_sums &sums, const gradients &dy, const u32 (&x)[4], int step, int block) {
#pragma unroll
    for (int i = 0; i < PAIRS * DISTANCES; i++) {
        const int pair = i / DISTANCES, rows = step - pair, dy_block = block - FIRST_DISTANCE - i % DISTANCES;
        if (rows < 0 || rows >= ROW_PAIRS || dy_block < 0 || dy_block >= BLOCKS) continue;
        float *to = sums.at[pair][i % DISTANCES];
        if (2 * rows + 1 < STRIP_ROWS)
            mma_16x8(operand{}, operand{}, to, x, dy.at[rows][dy_block]);
        else
            half_mma_16x8(operand{}, to, x, dy.at[rows][dy_block][0]);
    }
}

DEVICE void multiply(warp_sums &sums, u32 buffer, const job &own, u32 item, u32 lane) {
    const strip named(item % DOWN * 8 + lane % 8);
    const u32 left = item / DOWN * BLOCKS;
    gradients dy;
    load_gradients(dy, buffer + in_patch::BYTES + row_offset<out_patch>({own.channel, named.image, named.top, 0}), left,
                   named, lane);
    const u32 plane = buffer + in_patch::plane_at(own.channel, named.image);
    const int top = named.top + own.first_row - OFFSET_H + (lane / 8 + 1) / 2;
#pragma unroll
    for (int step = 0; step < ROW_PAIRS + PAIRS - 1; step++) {
        const int y = top + 2 * step;
        const bool exists = named.exists && (u32)y < in_patch::ROWS;
        if (SKIPS_STEPS && !any_in_warp(exists)) continue;
        const u32 row = row_or_zeros(plane + in_patch::signed_row_at(y), left, exists);
#pragma unroll
        for (int block = 0; block < READ_BLOCKS; block++) {
            u32 x[4];
            load_transposed(x, row + BLOCK_BYTES * block);
            multiply_block(sums, dy, x, step, block);
        }
    }
}

/* The taps in blocks of 8: lane 4 g + q gets a quarter of tap 8 `block` + g + OFFSET_W. An entry under the diagonal of
 * its block of sums belongs to the taps of that distance, and one above it to those before. */
template <int ROW, int BLOCK> DEVICE float quarter_of_taps(const warp_sums &sums, u32 lane) {
    float quarter = 0;
    unrolled<2>([&](auto odd) {
        constexpr int PLACE = BLOCK - FIRST_DISTANCE, ENTRY = ROW % 2 * 2 + decltype(odd)::value;
        const u32 column = lane % 4 * 2 + decltype(odd)::value;
        float under = 0, above = 0;
        if constexpr (PLACE >= 0) under = sums.at[ROW / 2][PLACE][ENTRY];
        if constexpr (PLACE + 1 < DISTANCES) above = sums.at[ROW / 2][PLACE + 1][ENTRY];
        quarter += bits_as<float>(shuffle(bits_as<u32>(lane / 4 >= column ? under : above), (lane + 4 * column) % 32));
    });
    return quarter;
}

/* Adds two values across the lanes that differ in `bit`. Those with that bit set get the second sum. */
DEVICE float add_across(float first, float second, int bit, u32 lane) {
    const float sent = lane & bit ? first : second, kept = lane & bit ? second : first;
    return kept + bits_as<float>(shuffle_xor(bits_as<u32>(sent), bit));
}

DEVICE u32 totals_of(int channel, int crew) { return shared_base() + TOTALS_AT + 4 * TAPS * (channel * CREWS + crew); }

DEVICE void add_to_totals(const warp_sums &sums, const job &own, u32 lane) {
    constexpr int FIRST_BLOCK = larger(floor_div(-OFFSET_W, 8), FIRST_DISTANCE - 1);
    constexpr int TAP_BLOCKS = smaller(floor_div(TAPS_W - 1 - OFFSET_W, 8), LAST_DISTANCE) - FIRST_BLOCK + 1;
    constexpr int COUNT = 2 * PAIRS * TAP_BLOCKS;
    float quarters[4 * ceil_div(COUNT, 4)] = {};
    unrolled<COUNT>([&](auto index) {
        constexpr int INDEX = decltype(index)::value;
        quarters[INDEX] = quarter_of_taps<INDEX / TAP_BLOCKS, FIRST_BLOCK + INDEX % TAP_BLOCKS>(sums, lane);
    });
#pragma unroll
    for (int first = 0; first < COUNT; first += 4) {
        const float *parts = quarters + first;
        const float sum =
            add_across(add_across(parts[0], parts[1], 1, lane), add_across(parts[2], parts[3], 1, lane), 2, lane);
        const u32 index = first + lane % 4;
        const int row = own.first_row + index / TAP_BLOCKS,
                  tap = 8 * (FIRST_BLOCK + (int)(index % TAP_BLOCKS)) + lane / 4 + OFFSET_W;
        const u32 total = totals_of(own.channel, own.crew) + 4 * (row * TAPS_W + tap);
        if (index < COUNT && row < TAPS_H && (u32)tap < TAPS_W) store_shared(total, load_shared<float>(total) + sum);
    }
}

/* These three count through the taps of the block's channels. */
DEVICE float block_total(u32 index) {
    float total = 0;
#pragma unroll
    for (int crew = 0; crew < CREWS; crew++)
        total += load_shared<float>(totals_of(index / TAPS, crew) + 4 * (index % TAPS));
    return total;
}

DEVICE float exact_total(const arguments &args, u32 index) {
    const int channel = block_x() * CHANNELS + index / TAPS, tap = index % TAPS;
    exact_weight<> weight(args.at.a, args.at.b, args.conv, {channel, 0, 0, {0, tap / TAPS_W, tap % TAPS_W}});
#pragma unroll 1
    for (int i = 0; i < own_tiles(args) * IMAGES && !weight.is_settled(); i++) {
        const tile at = own_tile(args, i / IMAGES);
        if (at.image + i % IMAGES < args.n) weight.add({at.image + i % IMAGES, 0, {at.y, TILE_H}, {at.x, TILE_W}});
    }
    return weight.sum;
}

DEVICE void store_total(const arguments &args, u32 index, float total) {
    const cvk_strides &strides = args.conv.filter_strides;
    OUT_TYPE *filter =
        (OUT_TYPE *)args.at.result + block_y() * args.partial_stride + block_x() * CHANNELS * strides.group;
    const int channel = index / TAPS, tap = index % TAPS;
    filter[channel * strides.group + tap / TAPS_W * strides.axis[1] + tap % TAPS_W * strides.axis[2]] =
        narrow<OUT_TYPE>(total);
}

DEVICE void store_totals(const arguments &args) {
    const u32 count = TAPS * smaller(CHANNELS, args.groups - block_x() * CHANNELS);
    bool has_nan = false;
#pragma unroll 4
    for (u32 index = thread_index(); index < count; index += WORKERS) {
        const float total = block_total(index);
        has_nan |= is_nan(total);
        store_total(args, index, total);
    }
#pragma unroll 1
    for (u32 index = thread_index(); has_nan && index < count; index += WORKERS)
        if (is_nan(block_total(index))) store_total(args, index, exact_total(args, index));
}

DEVICE u32 buffer_of(u32 index) { return shared_base() + RING_AT + index % STAGES * STAGE_BYTES; }

#if BOXED
DEVICE void move(const band_maps &maps, const arguments &args) {
    init_barriers(2);
    const auto start = [&](int index) {
        const tile at = own_tile(args, index);
        start_box<in_patch>(buffer_of(index), maps.in, in_corner(at), index);
        start_box<out_patch>(buffer_of(index) + in_patch::BYTES, maps.gradient, at, index);
    };
    const auto finish = [](int index) {
        finish_box<in_patch>(buffer_of(index), index);
        finish_box<out_patch>(buffer_of(index) + in_patch::BYTES, index);
    };
    move_tiles(own_tiles(args), start, finish, [](int) {});
}
#else
DEVICE void move(const band_maps &, const arguments &args) {
    const auto start = [&](int index) {
        const tile at = own_tile(args, index);
        start_loading<in_patch>(buffer_of(index), in_window(args, at));
        start_loading<out_patch>(buffer_of(index) + in_patch::BYTES, out_window(args.at.b, args, at));
    };
    const auto finish = [&](int index) {
        finish_loading<in_patch>(buffer_of(index));
        finish_loading<out_patch>(buffer_of(index) + in_patch::BYTES);
    };
    move_tiles(own_tiles(args), start, finish, [](int) {});
}
#endif

/* Where the sums of all its jobs fit, a warp keeps them from tile to tile. */
DEVICE void work(const arguments &args) {
    become_worker();
    const int warp = uniform(thread_index() / 32), count = own_tiles(args);
    clear_shared(shared_base(), ZERO_BYTES);
    clear_shared(totals_of(0, 0), 4 * TAPS * CHANNELS * CREWS);
    constexpr int ROUNDS = ceil_div(JOBS, WARPS), KEPT = KEEPS_SUMS ? ROUNDS : 1;
    warp_sums kept[KEPT] = {};
#pragma unroll 1
    for (int index = 0; index < count; index++) {
        sync_some<THREADS>(EVERYONE);
#pragma unroll(KEPT)
        for (int round = 0; round < ROUNDS; round++) {
            if (JOBS % WARPS && round * WARPS + warp >= JOBS) continue;
            const job own(round * WARPS + warp);
            warp_sums &sums = kept[KEEPS_SUMS ? round : 0];
            if (!KEEPS_SUMS) sums = {};
#pragma unroll 1
            for (int item = own.crew; item < DOWN * ACROSS; item += CREWS)
                multiply(sums, buffer_of(index), own, item, disguised(thread_index()) % 32);
            if (!KEEPS_SUMS) add_to_totals(sums, own, disguised(thread_index()) % 32);
        }
    }
#pragma unroll
    for (int round = 0; round < (KEEPS_SUMS ? ROUNDS : 0); round++)
        if (round * WARPS + warp < JOBS) add_to_totals(kept[round], job(round * WARPS + warp), thread_index() % 32);
    sync_some<THREADS>(EVERYONE);
    store_totals(args);
}

KERNEL(THREADS, 1) cvk_banded_correlate(PARAMETER band_maps maps, PARAMETER arguments given) {
    const arguments &args = resolve(given);
    allow_next_launch();
    wait_for_last_launch();
    if (!is_mover()) return work(args);
    become_mover();
    move(maps, args);
}
