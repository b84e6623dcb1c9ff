/* `stencil`: a thread sums RUN neighbouring outputs of one channel, so each weight is loaded once for all of them.
 * ZERO_POINT is taken off each input. Lanes run along the channels if CHANNELS_INNER, else along the row. If UPSAMPLED,
 * a run's outputs are of one phase.
 *
 * If ROW_TAPS is not 0, the windows of a run overlap: it is the filter's width, ROW_STRIDE is the stride, and each
 * input of the row is loaded once. */
#include "finish.cuh"

typedef cvk_stencil_arguments arguments;
typedef sum_of<IN_TYPE> sum;

/* Turns a coordinate of the upsampled input into one of the input. False if it falls between two. */
DEVICE bool downsample(i64 &coordinate, const arguments &args, int axis) {
    if (!UPSAMPLED) return true;
    coordinate += args.bias[axis] * args.upsample[axis].value;
    const bool whole = take_digit(coordinate, args.upsample[axis]) == 0;
    coordinate -= args.bias[axis];
    return whole;
}

DEVICE sum load_input(const arguments &args, bool inside, const IN_TYPE *from) {
    if (!ZERO_POINT) return widen(inside ? load_global(from) : IN_TYPE{});
    return inside ? widen(load_global(from)) - args.at.finish.x_zero_point : 0;
}

/* One channel and one row of the filter. `left` is the first output's first column. */
DEVICE void add_row(sum (&sums)[RUN], const arguments &args, const IN_TYPE *row, i64 left, const FILTER_TYPE *weights) {
    const i64 pitch = args.in_strides.axis[2], weight_pitch = args.filter_strides.axis[2];
#if ROW_TAPS
    constexpr int SPAN = (RUN - 1) * ROW_STRIDE + ROW_TAPS;
    const int first = (int)smaller<i64>(left < 0 ? -left : 0, SPAN);
    const int end = (int)smaller<i64>(left < args.input[2] ? args.input[2] - left : 0, SPAN);
    const IN_TYPE *at = row + left * pitch;
    sum inputs[SPAN];
#pragma unroll
    for (int i = 0; i < SPAN; i++, at += pitch) inputs[i] = load_input(args, i >= first && i < end, at);
#pragma unroll
    for (int s = 0; s < ROW_TAPS; s++, weights += weight_pitch) {
        const sum weight = widen(load_global(weights));
#pragma unroll
        for (int i = 0; i < RUN; i++) sums[i] = multiply_add(inputs[i * ROW_STRIDE + s], weight, sums[i]);
    }
#else
    for (i64 s = 0; s < (i64)args.taps[2].value; s++, left += args.dilation[2]) {
        i64 first = left;
        if (!downsample(first, args, 2)) continue;
        const sum weight = widen(load_global(weights + s * weight_pitch));
#pragma unroll
        for (int i = 0; i < RUN; i++) {
            const i64 column = first + i * args.stride[2];
            sums[i] =
                multiply_add(load_input(args, is_inside(column, args.input[2]), row + column * pitch), weight, sums[i]);
        }
    }
#endif
}

DEVICE void compute_run(const arguments &args, i64 index) {
    i64 k, group;
    if (CHANNELS_INNER) k = take_digit(index, args.k), group = take_digit(index, args.groups);
    const i64 spacing = UPSAMPLED ? args.upsample[2].value : 1,
              residue = UPSAMPLED ? take_digit(index, args.residues) : 0;
    const i64 w = residue + RUN * spacing * take_digit(index, args.output[2]), h = take_digit(index, args.output[1]);
    const i64 d = take_digit(index, args.output[0]);
    if (!CHANNELS_INNER) k = take_digit(index, args.k), group = take_digit(index, args.groups);

    const cvk_strides &in = args.in_strides, &filter = args.filter_strides, &out = args.out_strides;
    const IN_TYPE *image = (const IN_TYPE *)args.at.a + group * in.group + index * in.outer;
    const FILTER_TYPE *weights = (const FILTER_TYPE *)args.at.b + group * filter.group + k * filter.outer;
    sum sums[RUN] = {};
#pragma unroll 1
    for (i64 t = 0; t < (i64)args.taps[0].value; t++) {
        i64 z = d * args.stride[0] + t * args.dilation[0] - args.pad[0];
        if (!downsample(z, args, 0) || !is_inside(z, args.input[0])) continue;
#pragma unroll 1
        for (i64 r = 0; r < (i64)args.taps[1].value; r++) {
            i64 y = h * args.stride[1] + r * args.dilation[1] - args.pad[1];
            if (!downsample(y, args, 1) || !is_inside(y, args.input[1])) continue;
            const IN_TYPE *row = image + z * in.axis[0] + y * in.axis[1];
            const FILTER_TYPE *row_weights = weights + t * filter.axis[0] + r * filter.axis[1];
#pragma unroll 1
            for (i64 c = 0; c < (i64)args.c.value; c++, row += in.channel, row_weights += filter.channel)
                add_row(sums, args, row, w * args.stride[2] - args.pad[2], row_weights);
        }
    }

    OUT_TYPE *to = (OUT_TYPE *)args.at.result + group * out.group + index * out.outer + k * out.channel +
                   d * out.axis[0] + h * out.axis[1] + w * out.axis[2];
    const channel_terms terms = terms_of(args.at.finish, channel_index(group * args.k.value + k, args.at.finish));
    OUT_TYPE residuals[RUN];
#pragma unroll
    for (int i = 0; i < RUN; i++)
        residuals[i] = load_if<1>(HAS_RESIDUAL && w + i * spacing < args.width,
                                  residual_for(to + i * spacing * out.axis[2], args.at))
                           .at[0];
#pragma unroll
    for (int i = 0; i < RUN; i++, to += spacing * out.axis[2])
        if (w + i * spacing < args.width) *to = result_of(sums[i], terms, residuals[i], args.at.finish);
}

KERNEL(THREADS, (ROW_TAPS > 8 ? 3 : 4) - (sizeof(sum) > 4)) cvk_stencil(PARAMETER arguments given) {
    const arguments &args = resolve(given);
    for (i64 index = (i64)block_x() * THREADS + thread_index(); index < args.runs; index += (i64)grid_x() * THREADS)
        compute_run(args, index);
}
