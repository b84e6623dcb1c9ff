/* `transform`: a thread takes one tile through the matrices MAP_0 and MAP_1. Its levels are the tile's index on the two
 * axes and what is held against the limit. A side is checked against its bounds if FROM_IS_CUT or TO_IS_CUT, and RUN
 * results are stored at once. */
#include "lines.cuh"

typedef cvk_transform_arguments arguments;
typedef sum_of<IN_TYPE> real;

template <int AXIS> DEVICE constexpr double coefficient(int row, int column) {
    constexpr double first[ROWS_0][COLUMNS_0] = MAP_0, second[ROWS_1][COLUMNS_1] = MAP_1;
    return AXIS ? second[row][column] : first[row][column];
}

/* A zero would still be multiplied, in case it met a NaN. Minus zero, unlike zero, drops out of a sum. */
template <int AXIS, int ROW, int COUNT, class VALUES> DEVICE real weighted_sum(const VALUES &value) {
    real total = -real(0);
    unrolled<COUNT>([&](auto column) {
        constexpr real weight = coefficient<AXIS>(ROW, column.value);
        if constexpr (weight == 1 || weight == -1)
            total = weight > 0 ? total + value(column.value) : total - value(column.value);
        else if constexpr (weight != 0)
            total = multiply_add(weight, value(column.value), total);
    });
    return total;
}

DEVICE void transform_tile(const arguments &args, const line &own) {
    const span rows_read(args.from[0], own.levels[0], COLUMNS_0), columns_read(args.from[1], own.levels[1], COLUMNS_1);
    const bool is_read = own.levels[2] < args.limit;
    const IN_TYPE *from = (const IN_TYPE *)args.at.a + own.from - args.from[0].pad * args.from[0].stride -
                          args.from[1].pad * args.from[1].stride;
    real values[COLUMNS_0][COLUMNS_1], halfway[COLUMNS_0][ROWS_1];
#pragma unroll
    for (int r = 0; r < COLUMNS_0; r++, from += args.from[0].stride)
#pragma unroll
        for (int s = 0; s < COLUMNS_1; s++)
            values[r][s] = widen(is_read && (!FROM_IS_CUT || (rows_read.holds(r) && columns_read.holds(s)))
                                     ? load_fresh(from + s * args.from[1].stride)
                                     : IN_TYPE{});
#pragma unroll
    for (int r = 0; r < COLUMNS_0; r++)
        unrolled<ROWS_1>([&](auto j) {
            halfway[r][j.value] = weighted_sum<1, j.value, COLUMNS_1>([&](int s) { return values[r][s]; });
        });

    const span rows_written(args.to[0], own.levels[0], ROWS_0), columns_written(args.to[1], own.levels[1], ROWS_1);
    OUT_TYPE *to =
        (OUT_TYPE *)args.at.result + own.to - args.to[0].pad * args.to[0].stride - args.to[1].pad * args.to[1].stride;
    unrolled<ROWS_0>([&](auto i) {
#pragma unroll
        for (int first = 0; first < ROWS_1; first += RUN) {
            vector<OUT_TYPE, RUN> results;
#pragma unroll
            for (int j = 0; j < RUN; j++)
                results.at[j] = narrow<OUT_TYPE>(
                    weighted_sum<0, decltype(i)::value, COLUMNS_0>([&](int r) { return halfway[r][first + j]; }));
            if (!TO_IS_CUT || (rows_written.holds(i.value) && columns_written.holds(first)))
                *(vector<OUT_TYPE, RUN> *)(to + first * args.to[1].stride) = results;
        }
        to += args.to[0].stride;
    });
}

KERNEL(THREADS, sizeof(real) > 4 ? 2 : 4) cvk_transform(PARAMETER arguments given) {
    const arguments &args = resolve(given);
    for_own_lines(args.lines, [&](const line &own) { transform_tile(args, own); });
}
