/* im2col. A thread copies PIECE_BYTES at a time, for batches of IN_FLIGHT images or channels. Its first three levels
 * are the input's coordinates plus the padding, and the last is its first place along the repeats. */
#include "lines.cuh"

typedef cvk_windows_arguments arguments;
typedef vector<u32, (PIECE_BYTES + 3) / 4> words;

template <int BYTES> struct bytes_of { typedef words type; };
template <> struct bytes_of<2> { typedef vector<f16, 1> type; };
template <> struct bytes_of<1> { typedef vector<u8, 1> type; };
typedef bytes_of<PIECE_BYTES>::type piece;

/* Strides count pieces. The padding is zeros, or a zero point of ZERO_POINT_BYTES. */
DEVICE void copy_line(const arguments &args, const line &own) {
    bool inside = true;
#pragma unroll
    for (int axis = 0; axis < 3; axis++) inside &= is_inside(own.levels[axis] - args.pad[axis], args.input[axis]);
    /* The last thread along the repeats moves back, and writes some of its neighbour's pieces again. */
    const i64 back = smaller<i64>(0, args.last_repeat - own.levels[3]);
    const u32 fill = ZERO_POINT_BYTES == 1 ? (u8)args.at.finish.x_zero_point * 0x01010101U
                     : ZERO_POINT_BYTES    ? args.at.finish.x_zero_point
                                           : 0;
    const piece padding = bits_as<piece>(vector<u32, 4>{{fill, fill, fill, fill}});
    const piece *from = (const piece *)args.at.a + own.from + args.first + back * args.repeat_from;
    piece *to = (piece *)args.at.result + own.to + back * args.repeat_to;
#pragma unroll 1
    for (int batch = 0; batch < args.batches; batch++) {
        piece pieces[IN_FLIGHT];
#pragma unroll
        for (int i = 0; i < IN_FLIGHT; i++) pieces[i] = padding;
#pragma unroll
        for (int i = 0; i < IN_FLIGHT; i++, from += args.repeat_from)
            if (inside) pieces[i] = load_fresh(from);
#pragma unroll
        for (int i = 0; i < IN_FLIGHT; i++, to += args.repeat_to) *to = pieces[i];
    }
}

KERNEL(THREADS, 8) cvk_unfold(PARAMETER arguments given) {
    const arguments &args = resolve(given);
    for_own_lines(args.lines, [&](const line &own) { copy_line(args, own); });
}
