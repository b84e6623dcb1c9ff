/* im2col. A thread copies PIECE_BYTES at a time, for batches of IN_FLIGHT images or channels. Pieces of under four
 * bytes go PACK lines together, in one store. A line's first three levels are the input's coordinates plus the padding,
 * and the last is its first place along the repeats. */
#include "lines.cuh"

typedef cvk_windows_arguments arguments;
typedef vector<u32, (PIECE_BYTES + 3) / 4> words;

template <int BYTES> struct bytes_of { typedef words type; };
template <> struct bytes_of<2> { typedef f16 type; };
template <> struct bytes_of<1> { typedef u8 type; };
typedef bytes_of<PIECE_BYTES>::type piece;

/* Strides count pieces. */
DEVICE void copy_lines(const arguments &args, level index) {
    const piece *from[PACK];
    piece *to;
    bool inside[PACK];
#pragma unroll
    for (int j = PACK - 1; j >= 0; j--) {
        const line own = locate_line(args.lines, index + j);
        /* The last thread along the repeats moves back, and writes some of its neighbour's pieces again. */
        const i64 back = smaller<i64>(0, args.last_repeat - own.levels[3]);
        from[j] = (const piece *)args.at.a + own.from + args.first + back * args.repeat_from;
        to = (piece *)args.at.result + own.to + back * args.repeat_to;
        inside[j] = true;
#pragma unroll
        for (int axis = 0; axis < 3; axis++)
            inside[j] &= is_inside(own.levels[axis] - args.pad[axis], args.input[axis]);
    }
    wait_for_last_launch();
    i64 offset = 0;
#pragma unroll 1
    for (int batch = 0; batch < args.batches; batch++) {
        vector<piece, PACK> pieces[IN_FLIGHT] = {};
#pragma unroll
        for (int i = 0; i < IN_FLIGHT; i++, offset += args.repeat_from)
#pragma unroll
            for (int j = 0; j < PACK; j++)
                if (inside[j]) pieces[i].at[j] = load_fresh(from[j] + offset);
#pragma unroll
        for (int i = 0; i < IN_FLIGHT; i++, to += args.repeat_to) *(vector<piece, PACK> *)to = pieces[i];
    }
}

KERNEL(THREADS, 6) cvk_unfold(PARAMETER arguments given) {
    const arguments &args = resolve(given);
    for_own_indices(args.lines.count / PACK, [&](level index) { copy_lines(args, index * PACK); });
}
