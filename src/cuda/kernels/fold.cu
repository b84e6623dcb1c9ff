/* col2im. A thread adds up the entries of CHANNELS channels of one pixel, whose coordinates are its levels. It loads
 * and stores RUN at once. */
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

DEVICE void add_row(sum (&sums)[CHANNELS], const arguments &args, const line &own, const IN_TYPE *row) {
    constexpr int IN_FLIGHT = 3;
#pragma unroll 1
    for (level first = 0; first < (level)args.taps[2]; first += IN_FLIGHT) {
        vector<IN_TYPE, RUN> entries[IN_FLIGHT][CHANNELS / RUN] = {};
        i64 offset;
#pragma unroll
        for (int s = 0; s < IN_FLIGHT; s++) {
            if (!find_entry(args, own, 2, first + s, offset)) continue;
#pragma unroll
            for (int i = 0; i < CHANNELS; i += RUN)
                entries[s][i / RUN] = load_fresh((const vector<IN_TYPE, RUN> *)(row + offset + i * args.repeat_from));
        }
#pragma unroll
        for (int s = 0; s < IN_FLIGHT; s++)
#pragma unroll
            for (int i = 0; i < CHANNELS; i++) sums[i] += widen(entries[s][i / RUN].at[i % RUN]);
    }
}

DEVICE void fold_line(const arguments &args, const line &own) {
    sum sums[CHANNELS] = {};
    i64 plane, row;
#pragma unroll 1
    for (level t = 0; t < (level)args.taps[0]; t++) {
        if (!find_entry(args, own, 0, t, plane)) continue;
#pragma unroll 1
        for (level r = 0; r < (level)args.taps[1]; r++)
            if (find_entry(args, own, 1, r, row))
                add_row(sums, args, own, (const IN_TYPE *)args.at.a + own.from + plane + row);
    }
#pragma unroll
    for (int first = 0; first < CHANNELS; first += RUN) {
        vector<OUT_TYPE, RUN> results;
#pragma unroll
        for (int i = 0; i < RUN; i++) results.at[i] = narrow<OUT_TYPE>(sums[first + i]);
        *(vector<OUT_TYPE, RUN> *)((OUT_TYPE *)args.at.result + own.to + first * args.repeat_to) = results;
    }
}

KERNEL(THREADS, 4) cvk_fold(PARAMETER arguments given) {
    const arguments &args = resolve(given);
    for_own_lines(args.lines, [&](const line &own) { fold_line(args, own); });
}
