/* `rearrange`. If TRANSPOSE_SIDE is 0 a thread gathers and stores RUN neighbouring elements. Otherwise a block turns a
 * square of that side in shared memory, so that loads and stores are both coalesced. SUMS is for more than one term. */
#include "common.cuh"

typedef cvk_move_arguments arguments;

struct piece {
    const IN_TYPE *from;
    OUT_TYPE *to;
    i64 level;     /* what is held against the limit */
    i64 digits[2]; /* along the inner axes */
};

DEVICE piece locate_piece(const arguments &args, i64 index) {
    piece found = {(const IN_TYPE *)args.at.in, (OUT_TYPE *)args.at.out, 0, {}};
#pragma unroll
    for (int axis = 0; axis < 7; axis++) {
        const bool is_last = axis == args.rank - 1;
        const i64 digit = is_last ? index : take_digit(index, args.axes[axis].count);
        found.from += digit * args.axes[axis].from;
        found.to += digit * args.axes[axis].to;
        found.level += digit * args.axes[axis].weight;
        if (axis < 2) found.digits[axis] = digit;
        if (is_last) break;
    }
    return found;
}

/* Reads COUNT elements a `stride` apart, all loads in flight together; the ones from `readable` on are zeros. */
template <int COUNT>
DEVICE void gather(float (&values)[COUNT], const arguments &args, const IN_TYPE *from, i64 stride, int readable) {
    for (i64 term = 0; term < (SUMS ? args.terms : 1); term++, from += args.term_stride) {
        IN_TYPE loaded[COUNT];
#pragma unroll
        for (int i = 0; i < COUNT; i++) loaded[i] = i < readable ? load_global(from + i * stride) : IN_TYPE{};
#pragma unroll
        for (int i = 0; i < COUNT; i++) values[i] = term ? values[i] + widen(loaded[i]) : widen(loaded[i]);
    }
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
DEVICE u32 cell(int row, int column) { return shared_base() + (row * (SIDE + 1) + column) * sizeof(float); }

/* How many of a thread's lines, from `first` on, lie in an axis that has `left` elements from the square's start. */
DEVICE int lines_inside(int first, i64 left) {
    return ((int)smaller<i64>(left, SIDE) - first + LINES_AT_ONCE - 1) / LINES_AT_ONCE;
}

KERNEL(THREADS, 4) cvk_rearrange(PARAMETER arguments given) {
    const arguments &args = resolve(given);
    const cvk_move_strides &stored = args.inner[0], &loaded = args.inner[1];
    const int across = thread_index() % SIDE, line = thread_index() / SIDE;
    for (i64 index = block_x(); index < args.pieces; index += grid_x()) {
        const piece square = locate_piece(args, index);
        const i64 stored_left = stored.extent - square.digits[0] * SIDE;
        const i64 loaded_left = loaded.extent - square.digits[1] * SIDE;

        const i64 level = square.level + line * stored.weight + across * loaded.weight;
        const int readable = smaller(across < loaded_left ? lines_inside(line, stored_left) : 0,
                                     count_under_limit<PASSES>(args, level, LINES_AT_ONCE * stored.weight));
        float values[PASSES];
        gather(values, args, square.from + line * stored.from + across * loaded.from, LINES_AT_ONCE * stored.from,
               readable);
#pragma unroll
        for (int pass = 0; pass < PASSES; pass++) store_shared(cell(line + pass * LINES_AT_ONCE, across), values[pass]);
        sync_block();

        const int writable = across < stored_left ? lines_inside(line, loaded_left) : 0;
        OUT_TYPE *to = square.to + across * stored.to + line * loaded.to;
#pragma unroll
        for (int pass = 0; pass < PASSES; pass++, to += LINES_AT_ONCE * loaded.to)
            if (pass < writable) *to = narrow<OUT_TYPE>(load_shared<float>(cell(across, line + pass * LINES_AT_ONCE)));
        sync_block();
    }
}

#else

KERNEL(THREADS, 4) cvk_rearrange(PARAMETER arguments given) {
    const arguments &args = resolve(given);
    for (i64 index = (i64)block_x() * THREADS + thread_index(); index < args.pieces; index += (i64)grid_x() * THREADS) {
        const piece run = locate_piece(args, index);
        float values[RUN];
        gather(values, args, run.from, args.inner[0].from,
               count_under_limit<RUN>(args, run.level, args.inner[0].weight));
        vector<OUT_TYPE, RUN> stored;
#pragma unroll
        for (int i = 0; i < RUN; i++) stored.at[i] = narrow<OUT_TYPE>(values[i]);
        *(vector<OUT_TYPE, RUN> *)run.to = stored;
    }
}

#endif
