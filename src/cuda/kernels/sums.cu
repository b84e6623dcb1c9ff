/* The bias gradient, at the speed of memory. With CHANNELS_INNER a vector holds LANES channels of one pixel, else LANES
 * pixels of one channel. A block adds up the rows of some columns of vectors, and the grid's y splits the rows. */
#include "common.cuh"
#include "sums_arguments.h"

typedef vector<OUT_TYPE, LANES> values;

constexpr int SUMS = CHANNELS_INNER ? LANES : 1, LOADS_AT_ONCE = 4;

DEVICE values load_row(const cvk_sums_arguments &args, const values *column, int row) {
    const int inner = take_digit(row, args.inner);
    return column[row * args.outer_stride + inner * args.inner_stride];
}

DEVICE u32 place_of(int thread, int sum) { return shared_base() + (sum * THREADS + thread) * sizeof(float); }

KERNEL(THREADS, 4) cvk_sums(PARAMETER cvk_sums_arguments given) {
    const cvk_sums_arguments &args = resolve(given);
    allow_next_launch();
    const int width = args.width.value, slices = THREADS / width;
    int slice = thread_index();
    const int column = block_x() * width + take_digit(slice, args.width);
    const bool works = column < args.columns && slice < slices;
    const int first = block_y() * args.rows_per_split,
              end = works ? smaller(args.rows, first + args.rows_per_split) : 0;

    float sums[SUMS] = {};
#pragma unroll 1
    for (int row = first + slice; row < end; row += LOADS_AT_ONCE * slices) {
        values loaded[LOADS_AT_ONCE] = {};
#pragma unroll
        for (int i = 0; i < LOADS_AT_ONCE; i++)
            if (row + i * slices < end)
                loaded[i] = load_row(args, (const values *)args.at.b + column * args.column_stride, row + i * slices);
#pragma unroll
        for (int i = 0; i < LOADS_AT_ONCE * LANES; i++) sums[i % SUMS] += widen(loaded[i / LANES].at[i % LANES]);
    }

    /* The upper half of the slices hands its sums to the lower, until one is left. */
    for (int left = slices; left > 1; left = (left + 1) / 2) {
        const int kept = (left + 1) / 2;
#pragma unroll
        for (int i = 0; i < SUMS; i++)
            if (slice >= kept && slice < left) store_shared(place_of(thread_index(), i), sums[i]);
        sync_block();
#pragma unroll
        for (int i = 0; i < SUMS; i++)
            if (slice + kept < left) sums[i] += load_shared<float>(place_of(thread_index() + kept * width, i));
    }
    FILTER_TYPE *to = (FILTER_TYPE *)args.at.result + block_y() * args.partial_stride + (i64)column * SUMS;
#pragma unroll
    for (int i = 0; i < SUMS; i++)
        if (works && slice == 0)
            to[i] = narrow<FILTER_TYPE>(ACCUMULATES ? sums[i] + widen(load_fresh(to + i)) : sums[i]);
    outlast_last_launch();
}
