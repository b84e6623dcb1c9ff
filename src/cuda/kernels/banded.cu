/* `contract` for depthwise layers with large filters. Each filter row is a banded Toeplitz matrix that multiplies the
 * image's rows, in blocks of 8 x 8, of which those off the band or in the padding are skipped.
 *
 * The 16 rows of a product are 16 strips. A warp keeps the sums of all rows of its strips and walks down the input
 * once, so a row that it has loaded serves STRIP_ROWS filter rows. The results replace the patch that they came from.
 * DOWN x ACROSS warps share a channel. */
#if BOXED
#include "banded_boxes.cuh"
#else
#include "banded_movers.cuh"
#endif
#include "exact.cuh"

constexpr int SHARERS = DOWN * ACROSS, AT_ONCE = WARPS / SHARERS;

/* A block of the band depends only on its distance from the diagonal. Word i of a filter row's table holds the taps
 * FIRST_TAP + i and the one after it, or zeros, so any lane's part of any block is one word. */
constexpr int FIRST_TAP = 8 * FIRST_DISTANCE + OFFSET_W - 7, TABLE_WORDS = 8 * DISTANCES + 7;
constexpr int TABLE_ROW_BYTES = 4 * TABLE_WORDS, TABLE_BYTES = TAPS_H * TABLE_ROW_BYTES;
constexpr int RING_AT = ZERO_BYTES, TABLES_AT = RING_AT + STAGES * in_patch::BYTES;

/* Step u multiplies the row that lies u - OFFSET_H below a strip's top. Outside these steps no strip has such a row. */
constexpr int FIRST_STEP = larger(0, OFFSET_H - TILE_H + STRIP_ROWS);
constexpr int END_STEP = smaller(TAPS_H + STRIP_ROWS - 1, in_patch::ROWS + OFFSET_H);

/* The blocks of a row that a warp reads, from its first block of outputs on. */
constexpr int READ_BLOCKS = smaller(BLOCKS + LAST_DISTANCE, in_patch::ROW_BLOCKS);

struct warp_sums {
    float at[STRIP_ROWS * BLOCKS * 4];

    DEVICE float *of(int row, int block) { return at + 4 * (row * BLOCKS + block); }
};

/* A warp's place in the tile. */
struct share {
    int channel, first_strip, first_block;
};

DEVICE share share_of(int warp, int round) {
    return {round * AT_ONCE + warp / SHARERS, warp % DOWN * 16, warp % SHARERS / DOWN * BLOCKS};
}

DEVICE void build_table(const arguments &args, int channel, int first_row, int lane) {
    constexpr int ROWS = ceil_div(TAPS_H, SHARERS), BATCH = even_batch(ROWS, 32);
    const cvk_strides &strides = args.conv.filter_strides;
    const int group = block_x() * CHANNELS + channel;
    const operand *filter = (const operand *)args.at.b + smaller(group, args.groups - 1) * strides.group;
#pragma unroll 1
    for (int index = 0; index < ceil_div(ROWS, BATCH) * ceil_div(TABLE_WORDS, 32); index++) {
        const int word = index / ceil_div(ROWS, BATCH) * 32 + lane, tap = FIRST_TAP + word;
        const int top = first_row + index % ceil_div(ROWS, BATCH) * BATCH * SHARERS;
        const bool is_tap = (u32)tap < TAPS_W && group < args.groups;
        const operand *from = filter + smaller<u32>(tap, TAPS_W - 1) * strides.axis[2];
        operand weights[BATCH];
#pragma unroll
        for (int i = 0; i < BATCH; i++)
            weights[i] = load_global(from + smaller(top + i * SHARERS, TAPS_H - 1) * (int)strides.axis[1]);
        const u32 to = shared_base() + TABLES_AT + channel * TABLE_BYTES + top * TABLE_ROW_BYTES + 4 * word;
#pragma unroll
        for (int i = 0; i < BATCH; i++) {
            if (word >= TABLE_WORDS || top + i * SHARERS >= TAPS_H) continue;
            const unsigned short weight = is_tap ? weights[i].bits : 0;
            store_shared(to + i * SHARERS * TABLE_ROW_BYTES, weight);
            if (word > 0) store_shared(to + i * SHARERS * TABLE_ROW_BYTES - 2, weight);
        }
    }
}

/* A product takes two blocks, and wants each operand in neighbouring registers. From one block of outputs to the next
 * the pairs shift by one, so either the band or the image's row is loaded twice, paired both ways. A band of even width
 * would end in two half products, which only doubling the row avoids. */
constexpr int ROW_COPIES = COPIES_ROWS ? 2 : 1, BAND_COPIES = 3 - ROW_COPIES;

/* The state of a warp's walk. A loop moves its cursors on by whole strips. */
struct walk {
    u32 rows, block, tables[2];
    int top;
    u32 bands[STRIP_ROWS][BAND_COPIES][DISTANCES]; /* of the last filter rows, each at its number modulo STRIP_ROWS */
};

/* Adds what the row's blocks FIRST and FIRST + 1 give to one block of outputs. */
template <int FIRST, int BLOCK>
DEVICE void multiply_pair(float *sums, const u32 (&row)[4], const u32 (&bands)[BAND_COPIES][DISTANCES]) {
    constexpr int PLACE = FIRST - BLOCK - FIRST_DISTANCE, LAST_COPY = DISTANCES % BAND_COPIES;
    constexpr bool IS_OWN = PLACE % ROW_COPIES == 0;
    constexpr bool LOW = IS_OWN && PLACE >= 0 && PLACE < DISTANCES;
    constexpr bool HIGH = IS_OWN && FIRST + 1 < READ_BLOCKS && PLACE + 1 >= 0 && PLACE + 1 < DISTANCES;
    if constexpr (LOW && HIGH)
        mma_16x8(operand{}, operand{}, sums, row, bands[PLACE % BAND_COPIES] + PLACE);
    else if constexpr (LOW)
        half_mma_16x8(operand{}, sums, row, bands[PLACE + 1 < DISTANCES ? PLACE % BAND_COPIES : LAST_COPY][PLACE]);
    else if constexpr (HIGH)
        half_mma_16x8(operand{}, sums, row + 2, bands[0][PLACE + 1]);
}

template <int STEP> DEVICE void take_step(warp_sums &sums, walk &state) {
    if constexpr (STEP < TAPS_H)
#pragma unroll
        for (int i = 0; i < BAND_COPIES * DISTANCES; i++)
            state.bands[STEP % STRIP_ROWS][i / DISTANCES][i % DISTANCES] =
                load_shared<u32>(state.tables[i / DISTANCES] + STEP * TABLE_ROW_BYTES + i % DISTANCES * 32);
    if constexpr (STEP >= FIRST_STEP) {
        constexpr int Y = STEP - OFFSET_H;
        const u32 from =
            row_or_zeros(state.rows + in_patch::signed_row_at(Y), state.block, (u32)(state.top + Y) < in_patch::ROWS);
        unrolled<ceil_div(READ_BLOCKS * ROW_COPIES, 2)>([&](auto pair) {
            constexpr int FIRST = decltype(pair)::value * 2 / ROW_COPIES;
            u32 row[4];
            load_matrices(row, from + BLOCK_BYTES * FIRST);
            unrolled<BLOCKS>([&](auto block) {
                constexpr int BLOCK = decltype(block)::value;
#pragma unroll
                for (int y = smaller(STEP, STRIP_ROWS - 1); y >= larger(0, STEP - TAPS_H + 1); y--)
                    multiply_pair<FIRST, BLOCK>(sums.of(y, BLOCK), row, state.bands[(STEP - y) % STRIP_ROWS]);
            });
        });
    }
}

template <int FROM, int COUNT> DEVICE void take_steps(warp_sums &sums, walk &state) {
    unrolled<COUNT>([&](auto index) { take_step<FROM + decltype(index)::value>(sums, state); });
}

DEVICE void skip_strips(walk &state, int count) {
    state.rows += count * in_patch::STRIP_BYTES;
    for (u32 &table : state.tables) table += count * STRIP_ROWS * TABLE_ROW_BYTES;
    state.top += count * STRIP_ROWS;
}

/* The steps in which all rows of a strip have a filter row form a loop. */
DEVICE void multiply(warp_sums &sums, u32 buffer, const share &own, u32 lane) {
    constexpr int STRIDE = ceil_div(3, STRIP_ROWS), PERIOD = STRIDE * STRIP_ROWS;
    constexpr int LOOP_START = smaller(larger(STRIP_ROWS - 1, FIRST_STEP), END_STEP);
    constexpr int LOOPS = larger(0, smaller(TAPS_H, END_STEP) - LOOP_START) / PERIOD;
    constexpr int LOOP_END = LOOP_START + LOOPS * PERIOD;
    const strip named(own.first_strip + lane % 16);
    walk state;
    state.rows = buffer + in_patch::plane_at(own.channel, named.image) + in_patch::row_at(named.top);
    state.block = own.first_block + lane / 16;
    state.tables[0] = shared_base() + TABLES_AT + own.channel * TABLE_BYTES + 4 * (lane % 4 * 2 - lane / 4 + 7);
    state.tables[1] = disguised(state.tables[0]); /* or the compiler would load once, and copy for each product */
    state.top = named.exists ? named.top : in_patch::ROWS + OFFSET_H;

    take_steps<0, LOOP_START>(sums, state);
    if constexpr (LOOPS > 0) {
#pragma unroll 1
        for (int loop = 0; loop < LOOPS; loop++, skip_strips(state, STRIDE))
            take_steps<LOOP_START, PERIOD>(sums, state);
        skip_strips(state, -LOOPS * STRIDE);
    }
    take_steps<LOOP_END, END_STEP - LOOP_END>(sums, state);
}

/* A lane's sums of one of its two strips, and where they go. */
struct destination {
    const arguments &args;
    const channel_terms &terms;
    cell first;
    bool exists;
    u32 row;
    window residuals;

    DEVICE u32 address(const cell &step) const {
        return swizzled(row + out_patch::row_at(step.y)) + column_at(first.x) + column_at(step.x);
    }

    DEVICE cursor residual_at(const cell &step) const {
        return {residuals, {first.channel, first.image, first.y, first.x + step.x}};
    }

    DEVICE float finished(float sum, const cell &step) const {
        const operand residual =
            load_if<1>(HAS_RESIDUAL && residual_at(step).holds(step), residual_at(step).address(step)).at[0];
        return finish(sum, terms, residual, args.at.finish);
    }
};

DEVICE void put_results(warp_sums &sums, const destination &to, int half) {
#pragma unroll
    for (int i = 0; i < STRIP_ROWS * BLOCKS; i++) {
        const cell step = {0, 0, i / BLOCKS, i % BLOCKS * 8};
        const float *pair = sums.of(step.y, i % BLOCKS) + 2 * half;
        store_shared(to.address(step), narrow_pair<operand>(to.finished(pair[0], step),
                                                            to.finished(pair[1], {0, 0, step.y, step.x + 1})));
    }
}

DEVICE void put_exact_results(const tile &at, const destination &to) {
#pragma unroll 1
    for (int i = 0; i < STRIP_ROWS * BLOCKS * 2; i++) {
        const cell step = {0, 0, i / (2 * BLOCKS), i / 2 % BLOCKS * 8 + i % 2};
        if (!to.residual_at(step).holds(step)) continue;
        const output_place place = {at.channel + to.first.channel,
                                    at.image + to.first.image,
                                    0,
                                    {0, at.y + to.first.y + step.y, at.x + to.first.x + step.x}};
        const float sum = exact_sum<operand>(to.args.at, to.args.conv, place);
        store_shared(to.address(step), narrow<operand>(to.finished(sum, step)));
    }
}

DEVICE void work_on(const arguments &args, const tile &at, u32 buffer, const share &own) {
    warp_sums sums = {};
    multiply(sums, buffer, own, disguised(thread_index()) % 32);
    const int lane = disguised(thread_index()) % 32;
    const int channel = at.channel + own.channel;
    const channel_terms terms =
        terms_of(args.at.finish, channel_index(channel, args.at.finish), 0, channel < args.groups);
    const auto destination_of = [&](int half) -> destination {
        const strip held(own.first_strip + 8 * half + lane / 4);
        const cell first = {own.channel, held.image, held.top, 8 * own.first_block + lane % 4 * 2};
        return {args,
                terms,
                first,
                held.exists,
                buffer + row_offset<out_patch>(first),
                out_window(args.at.finish.residual, args, at)};
    };
    const bool is_tainted = any_in_warp(may_hold_nan(sums.at));
    if (SHARERS > 1)
        sync_some<32 * SHARERS>(ALL_WORKERS + own.channel % AT_ONCE);
    else
        sync_warp();
    if (!is_tainted) {
#pragma unroll
        for (int half = 0; half < 2; half++)
            if (const destination to = destination_of(half); to.exists) put_results(sums, to, half);
    } else {
#pragma unroll 1
        for (int half = 0; half < 2; half++)
            if (const destination to = destination_of(half); to.exists) put_exact_results(at, to);
    }
}

DEVICE u32 buffer_of(u32 index) { return shared_base() + RING_AT + index % STAGES * in_patch::BYTES; }

#if BOXED
DEVICE void move(const band_maps &maps, const arguments &args) {
    init_barriers(1);
    const auto start = [&](int index) {
        start_box<in_patch>(buffer_of(index), maps.in, in_corner(own_tile(args, index)), index);
    };
    const auto drain = [&](int index) {
        store_boxes<out_patch>(buffer_of(index), maps.result, own_tile(args, index), args);
    };
    move_tiles(
        own_tiles(args), start, [](int index) { finish_box<in_patch>(buffer_of(index), index); }, drain);
}
#else
DEVICE void move(const band_maps &, const arguments &args) {
    const auto start = [&](int index) {
        start_loading<in_patch>(buffer_of(index), in_window(args, own_tile(args, index)));
    };
    const auto drain = [&](int index) {
        store_patch<out_patch>(buffer_of(index), out_window(args.at.result, args, own_tile(args, index)));
    };
    move_tiles(
        own_tiles(args), start, [](int index) { finish_loading<in_patch>(buffer_of(index)); }, drain);
}
#endif

DEVICE void work(const arguments &args) {
    become_worker();
    const int warp = uniform(thread_index() / 32), count = own_tiles(args);
    clear_shared(shared_base(), ZERO_BYTES);
#pragma unroll(TAPS_H < 16 ? 4 : 1)
    for (int round = 0; round < CHANNELS / AT_ONCE; round++)
        build_table(args, share_of(warp, round).channel, warp % SHARERS, thread_index() % 32);
#pragma unroll 1
    for (int index = 0; index < count; index++) {
        sync_some<THREADS>(EVERYONE);
#pragma unroll 1
        for (int round = 0; round < CHANNELS / AT_ONCE; round++)
            work_on(args, own_tile(args, index), buffer_of(index), share_of(warp, round));
    }
    sync_some<THREADS>(EVERYONE);
}

KERNEL(THREADS, 1) cvk_banded(PARAMETER band_maps maps, PARAMETER arguments given) {
    const arguments &args = resolve(given);
    wait_for_last_launch();
    if (!is_mover()) return work(args);
    become_mover();
    move(maps, args);
}
