/* col2im. A thread adds up the entries of RUN neighbouring channels of one pixel, whose coordinates are its levels. */
#include "lines.cuh"

typedef cvk_windows_arguments arguments;
typedef sum_of<IN_TYPE> sum;

/* The offset of a tap's entry along one axis. False if no window has that tap on this pixel. */
DEVICE bool find_entry(const arguments &args, const line &own, int axis, level tap, i64 &offset) {
    level window = own.levels[axis] + (level)args.pad[axis] - tap * (level)args.dilation[axis];
    const bool exists = window >= 0 && tap < (level)args.taps[axis] &&
                        take_line_digit(window, args.stride[axis]) == 0 && window < (level)args.output[axis];
    offset = window * args.pixel_strides[axis] + tap * args.tap_strides[axis];
    return exists;
}

DEVICE void add_row(sum (&sums)[RUN], const arguments &args, const line &own, const IN_TYPE *row) {
    constexpr int IN_FLIGHT = 3;
#pragma unroll 1
    for (level first = 0; first < (level)args.taps[2]; first += IN_FLIGHT) {
        vector<IN_TYPE, RUN> entries[IN_FLIGHT] = {};
        i64 offset;
#pragma unroll
        for (int s = 0; s < IN_FLIGHT; s++)
            if (find_entry(args, own, 2, first + s, offset))
                entries[s] = load_fresh((const vector<IN_TYPE, RUN> *)(row + offset));
#pragma unroll
        for (int s = 0; s < IN_FLIGHT; s++)
#pragma unroll
            for (int i = 0; i < RUN; i++) sums[i] += widen(entries[s].at[i]);
    }
}

DEVICE void fold_line(const arguments &args, const line &own) {
    sum sums[RUN] = {};
    i64 plane, row;
#pragma unroll 1
    for (level t = 0; t < (level)args.taps[0]; t++) {
        if (!find_entry(args, own, 0, t, plane)) continue;
#pragma unroll 1
        for (level r = 0; r < (level)args.taps[1]; r++)
            if (find_entry(args, own, 1, r, row))
                add_row(sums, args, own, (const IN_TYPE *)args.at.a + own.from + plane + row);
    }
    vector<OUT_TYPE, RUN> results;
#pragma unroll
    for (int i = 0; i < RUN; i++) results.at[i] = narrow<OUT_TYPE>(sums[i]);
    *(vector<OUT_TYPE, RUN> *)((OUT_TYPE *)args.at.result + own.to) = results;
}

KERNEL(THREADS, 4) cvk_fold(PARAMETER arguments given) {
    const arguments &args = resolve(given);
    for_own_lines(args.lines, [&](const line &own) { fold_line(args, own); });
}
