/* One output by its definition. A kernel that pads its filter with zero weights would turn a neighbour's infinity or
 * NaN into a NaN of its own. So it looks for NaNs among its sums, and computes those outputs again here: slowly, but
 * only on data that holds such values. */
#pragma once

#include "finish.cuh"

struct output_place {
    int group, image, channel, at[3]; /* the channel within its group */
};

template <class FILTER>
DEVICE float exact_sum(const cvk_addresses &at, const cvk_definition &conv, const output_place &place) {
    const cvk_strides &in = conv.in_strides, &filter = conv.filter_strides;
    float sum = 0;
#pragma unroll 1
    for (int index = 0; index < conv.taps[0] * conv.taps[1] * conv.taps[2]; index++) {
        const IN_TYPE *input = (const IN_TYPE *)at.a + place.group * in.group + place.image * in.outer;
        const FILTER *weight = (const FILTER *)at.b + place.group * filter.group + place.channel * filter.outer;
        bool exists = true;
#pragma unroll
        for (int axis = 2, rest = index; axis >= 0; rest /= conv.taps[axis--]) {
            const int tap = rest % conv.taps[axis];
            const int upsampled = place.at[axis] * conv.stride[axis] + tap * conv.dilation[axis] - conv.pad[axis];
            const int source = upsampled / conv.upsample[axis];
            exists &= source * conv.upsample[axis] == upsampled && is_inside(source, conv.input[axis]);
            input += source * in.axis[axis];
            weight += tap * filter.axis[axis];
        }
#pragma unroll 1
        for (int c = 0; exists && c < conv.c; c++, input += in.channel, weight += filter.channel)
            sum = multiply_add(widen(load_global(input)), widen(load_global(weight)), sum);
    }
    return sum;
}

/* With the epilogue. A place past the output's end is left alone; the caller sees to the group and the image. */
template <class FILTER = IN_TYPE>
DEVICE void store_exactly(const cvk_addresses &at, const cvk_definition &conv, const output_place &place) {
    const cvk_strides &out = conv.out_strides;
    OUT_TYPE *to = (OUT_TYPE *)at.result + place.group * out.group + place.image * out.outer;
    bool exists = is_inside(place.channel, conv.k);
    to += place.channel * out.channel;
#pragma unroll
    for (int axis = 0; axis < 3; axis++) {
        exists &= is_inside(place.at[axis], conv.output[axis]);
        to += place.at[axis] * out.axis[axis];
    }
    if (!exists) return;
    const channel_terms terms =
        terms_of(at.finish, channel_index((i64)place.group * conv.k + place.channel, at.finish));
    *to = result_of(exact_sum<FILTER>(at, conv, place), terms, load_if<1>(HAS_RESIDUAL, residual_for(to, at)).at[0],
                    at.finish);
}
