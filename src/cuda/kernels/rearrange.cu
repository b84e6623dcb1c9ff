/* `rearrange`. If TRANSPOSE_SIDE is 0 a thread gathers and stores RUN neighbouring elements, or SLICES threads share
 * their terms; it loads LOAD_RUN at once. Otherwise a block turns a square of that side in shared memory, so that loads
 * and stores are both coalesced. SUMS is for any number of terms but one, and ACCUMULATES adds the old value.
 * An INDEPENDENT step need not wait for those before it. */
#include "finish.cuh"

typedef cvk_move_arguments arguments;
typedef sum_of<IN_TYPE> sum;

struct piece {
    const IN_TYPE *from;
    OUT_TYPE *to;
    i64 level;     /* what is held against the limit */
    i64 channel;   /* of the epilogue */
    i64 digits[2]; /* along the inner axes */
};

DEVICE piece locate_piece(const arguments &args, i64 index) {
    piece found = {(const IN_TYPE *)args.at.a, (OUT_TYPE *)args.at.result, 0, args.first_channel, {}};
#pragma unroll
    for (int axis = 0; axis < 7; axis++) {
        const bool is_last = axis == args.rank - 1;
        const i64 digit = is_last ? index : take_digit(index, args.axes[axis].count);
        found.from += digit * args.axes[axis].from;
        found.to += digit * args.axes[axis].to;
        found.level += digit * args.axes[axis].weight;
        found.channel += digit * args.axes[axis].channel;
        if (axis < 2) found.digits[axis] = digit;
        if (is_last) break;
    }
    return found;
}

/* Adds up every SLICES-th term of COUNT elements a `stride` apart. The ones from `readable` on are zeros. */
template <int COUNT>
DEVICE void gather(sum (&values)[COUNT], const arguments &args, const IN_TYPE *from, i64 stride, int readable,
                   int slice) {
    typedef vector<IN_TYPE, LOAD_RUN> load;
    constexpr int BATCH = SUMS && COUNT <= 8 ? 4 : 1; /* terms in flight together */
#pragma unroll
    for (int i = 0; i < COUNT; i++) values[i] = SUMS ? sum(0) : -sum(0); /* which leaves a single term as it is */
#pragma unroll 1
    for (i64 first = slice; first < (SUMS ? args.terms : 1); first += BATCH * SLICES) {
        load loaded[BATCH][COUNT / LOAD_RUN];
#pragma unroll
        for (int j = 0; j < BATCH; j++)
#pragma unroll
            for (int i = 0; i < COUNT; i += LOAD_RUN) {
                const i64 term = first + j * SLICES;
                const load *at = (const load *)(from + term * args.term_stride + i * stride);
                if (i < readable && (!j || term < args.terms))
                    loaded[j][i / LOAD_RUN] = load_fresh(at);
                else
                    loaded[j][i / LOAD_RUN] = load{};
            }
#pragma unroll
        for (int j = 0; j < BATCH; j++)
#pragma unroll
            for (int i = 0; i < COUNT; i++) values[i] += widen(loaded[j][i / LOAD_RUN].at[i % LOAD_RUN]);
    }
}

constexpr bool READS_OLD = ACCUMULATES || HAS_RESIDUAL;

/* The value that a result is added to: its own, or the residual. */
DEVICE const OUT_TYPE *old_for(const OUT_TYPE *to, const arguments &args) {
    return HAS_RESIDUAL ? residual_for(to, args.at) : to;
}

DEVICE OUT_TYPE conclude(const arguments &args, sum value, OUT_TYPE old, i64 channel) {
    const cvk_finish &call = args.at.finish;
    return result_of(ACCUMULATES ? value + (sum)widen(old) : value, terms_of(call, channel_index(channel, call)), old,
                     call);
}

/* How many of `most` elements, each `weight` above the last, stay under the limit. */
template <int MOST> DEVICE int count_under_limit(const arguments &args, i64 level, i64 weight) {
    if (level + (MOST - 1) * weight < args.limit) return MOST;
    int count = 0;
#pragma unroll
    for (int i = 0; i < MOST - 1; i++) count += level + i * weight < args.limit;
    return count;
}

#if TRANSPOSE_SIDE

constexpr int SIDE = TRANSPOSE_SIDE, LINES_AT_ONCE = THREADS / SIDE, PASSES = SIDE / LINES_AT_ONCE;

/* One spare column spreads a column of the square over all banks. */
DEVICE u32 cell(int row, int column) { return shared_base() + (row * (SIDE + 1) + column) * sizeof(sum); }

/* How many of a thread's lines, from `first` on, lie in an axis that has `left` elements from the square's start. */
DEVICE int lines_inside(int first, i64 left) {
    return ((int)smaller<i64>(left, SIDE) - first + LINES_AT_ONCE - 1) / LINES_AT_ONCE;
}

KERNEL(THREADS, sizeof(sum) > 4 || HAS_EPILOGUE || READS_OLD ? 2 : 4) cvk_rearrange(PARAMETER arguments given) {
    const arguments &args = resolve(given);
    const cvk_move_strides &stored = args.inner[0], &loaded = args.inner[1];
    const int across = thread_index() % SIDE, line = thread_index() / SIDE;
    allow_next_launch();
    if (!INDEPENDENT) wait_for_last_launch();
    for (i64 index = block_x(); index < args.pieces; index += grid_x()) {
        const piece square = locate_piece(args, index);
        const i64 stored_left = stored.extent - square.digits[0] * SIDE;
        const i64 loaded_left = loaded.extent - square.digits[1] * SIDE;

        const i64 level = square.level + line * stored.weight + across * loaded.weight;
        const int readable = smaller(across < loaded_left ? lines_inside(line, stored_left) : 0,
                                     count_under_limit<PASSES>(args, level, LINES_AT_ONCE * stored.weight));
        sum values[PASSES];
        gather(values, args, square.from + line * stored.from + across * loaded.from, LINES_AT_ONCE * stored.from,
               readable, 0);
#pragma unroll
        for (int pass = 0; pass < PASSES; pass++) store_shared(cell(line + pass * LINES_AT_ONCE, across), values[pass]);
        sync_block();

        const int writable = across < stored_left ? lines_inside(line, loaded_left) : 0;
        OUT_TYPE *to = square.to + across * stored.to + line * loaded.to;
        i64 channel = square.channel + across * stored.channel + line * loaded.channel;
        OUT_TYPE old[PASSES];
#pragma unroll
        for (int pass = 0; pass < PASSES; pass++)
            old[pass] =
                load_if<1>(READS_OLD && pass < writable, old_for(to + pass * LINES_AT_ONCE * loaded.to, args)).at[0];
#pragma unroll
        for (int pass = 0; pass < PASSES;
             pass++, to += LINES_AT_ONCE * loaded.to, channel += LINES_AT_ONCE * loaded.channel)
            if (pass < writable)
                *to = conclude(args, load_shared<sum>(cell(across, line + pass * LINES_AT_ONCE)), old[pass], channel);
        sync_block();
    }
    if (INDEPENDENT) outlast_last_launch();
}

#else

constexpr int PIECES = THREADS / SLICES;

/* Leaves the total of all slices with slice 0. */
DEVICE void add_slices(sum (&values)[RUN], int own, int slice) {
    const u32 base = shared_base() + own * sizeof(sum);
#pragma unroll
    for (int i = 0; i < RUN; i++) store_shared(base + (i * THREADS + slice * PIECES) * sizeof(sum), values[i]);
    sync_block();
#pragma unroll 4
    for (int other = 1; other < SLICES && slice == 0; other++)
#pragma unroll
        for (int i = 0; i < RUN; i++)
            values[i] += load_shared<sum>(base + (i * THREADS + other * PIECES) * sizeof(sum));
    sync_block();
}

KERNEL(THREADS, SUMS || RUN > 8 || HAS_EPILOGUE ? 2 : 4) cvk_rearrange(PARAMETER arguments given) {
    const arguments &args = resolve(given);
    const int own = thread_index() % PIECES, slice = thread_index() / PIECES;
    allow_next_launch();
    for (i64 first = (i64)block_x() * PIECES; first < args.pieces; first += (i64)grid_x() * PIECES) {
        const bool exists = first + own < args.pieces;
        const piece run = locate_piece(args, first + own);
        const int readable = exists ? count_under_limit<RUN>(args, run.level, args.inner[0].weight) : 0;
        if (!INDEPENDENT) wait_for_last_launch();
        sum values[RUN];
        const auto old = load_if<RUN>(READS_OLD && exists && !slice, old_for(run.to, args));
        gather(values, args, run.from, args.inner[0].from, readable, slice);
        if (SLICES > 1) add_slices(values, own, slice);
        if (!exists || slice) continue;
        vector<OUT_TYPE, RUN> stored;
#pragma unroll
        for (int i = 0; i < RUN; i++)
            stored.at[i] = conclude(args, values[i], old.at[i], run.channel + i * args.inner[0].channel);
        *(vector<OUT_TYPE, RUN> *)run.to = stored;
    }
    if (INDEPENDENT) outlast_last_launch();
}

#endif
