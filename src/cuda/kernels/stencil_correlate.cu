/* The filter's gradient by direct sums. A block takes some of its elements, and for each, SLICES threads share the runs
 * of RUN pixels. Lanes run along the elements if CHANNELS_INNER, else along the pixels. The grid's y is the split.
 * SUMS_ONLY has ones for an input, and ACCUMULATES adds the old gradient. */
#include "common.cuh"

typedef cvk_stencil_arguments arguments;
typedef sum_of<OUT_TYPE> real;

constexpr int ELEMENTS = THREADS / SLICES;

struct element {
    i64 c, k, group, tap[3];
};

DEVICE element locate_element(const arguments &args, i64 index) {
    const i64 c = take_digit(index, args.c), k = take_digit(index, args.k), group = take_digit(index, args.groups);
    const i64 s = take_digit(index, args.taps[2]), r = take_digit(index, args.taps[1]);
    return {c, k, group, {index, r, s}};
}

DEVICE real add_run(real sum, const arguments &args, const element &at, i64 run) {
    const i64 w = RUN * take_digit(run, args.output[2]), h = take_digit(run, args.output[1]);
    const i64 d = take_digit(run, args.output[0]), image = run, place[3] = {d, h, w};
    const cvk_strides &in = args.in_strides, &out = args.out_strides;
    const OUT_TYPE *gradient =
        (const OUT_TYPE *)args.at.b + at.group * out.group + image * out.outer + at.k * out.channel;
    const IN_TYPE *input = (const IN_TYPE *)args.at.a + at.group * in.group + image * in.outer + at.c * in.channel;
    i64 source[3];
#pragma unroll
    for (int axis = 0; axis < 3; axis++) {
        source[axis] = place[axis] * args.stride[axis] + at.tap[axis] * args.dilation[axis] - args.pad[axis];
        gradient += place[axis] * out.axis[axis];
        input += source[axis] * in.axis[axis];
    }
    if (!is_inside(source[0], args.input[0]) || !is_inside(source[1], args.input[1])) return sum;

    OUT_TYPE gradients[RUN];
    IN_TYPE inputs[RUN];
#pragma unroll
    for (int i = 0; i < RUN; i++, gradient += out.axis[2], input += args.stride[2] * in.axis[2]) {
        const bool valid = w + i < args.width && is_inside(source[2] + i * args.stride[2], args.input[2]);
        gradients[i] = valid ? load_global(gradient) : OUT_TYPE{};
        inputs[i] = valid && !SUMS_ONLY ? load_global(input) : IN_TYPE{};
    }
#pragma unroll
    for (int i = 0; i < RUN; i++) sum = multiply_add(widen(gradients[i]), SUMS_ONLY ? real(1) : widen(inputs[i]), sum);
    return sum;
}

KERNEL(THREADS, 2) cvk_stencil_correlate(PARAMETER arguments given) {
    const arguments &args = resolve(given);
    const int own = CHANNELS_INNER ? thread_index() % ELEMENTS : thread_index() / SLICES;
    const int slice = CHANNELS_INNER ? thread_index() / ELEMENTS : thread_index() % SLICES;
    const i64 first_run = block_y() * args.runs_per_split,
              end_run = smaller(args.runs, first_run + args.runs_per_split);
    const u32 slices = shared_base() + own * (SLICES + 1) * sizeof(real);

    for (i64 first = (i64)block_x() * ELEMENTS; first < args.elements; first += (i64)grid_x() * ELEMENTS) {
        const bool exists = first + own < args.elements;
        const element at = locate_element(args, first + own);
        real sum = 0;
#pragma unroll 1
        for (i64 run = first_run + slice; exists && run < end_run; run += SLICES) sum = add_run(sum, args, at, run);
        store_shared(slices + slice * sizeof(real), sum);
        sync_block();
        if (exists && slice == 0) {
            const cvk_strides &filter = args.filter_strides;
            FILTER_TYPE *to = (FILTER_TYPE *)args.at.result + block_y() * args.partial_stride +
                              at.group * filter.group + at.k * filter.outer + at.c * filter.channel +
                              at.tap[0] * filter.axis[0] + at.tap[1] * filter.axis[1] + at.tap[2] * filter.axis[2];
            for (int i = 1; i < SLICES; i++) sum += load_shared<real>(slices + i * sizeof(real));
            *to = narrow<FILTER_TYPE>(ACCUMULATES ? sum + widen(load_fresh(to)) : sum);
        }
        sync_block();
    }
}
