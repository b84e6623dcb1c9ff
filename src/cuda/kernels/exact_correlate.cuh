/* Part of one weight's gradient by its definition. Tiles of dy overhang with zeros, which would carry an infinity or
 * NaN at the edge of x to taps that never read it. So a kernel that finds a NaN among its sums adds that one up again
 * here, box by box. That is slow, but ends at the first true NaN. */
#pragma once

#include "common.cuh"

struct output_run {
    int first, count, step = 1;
};

/* Outputs of one plane. Those outside it count for nothing. */
struct output_box {
    int image, plane;
    output_run rows, columns;
};

/* Both channels count within the group. */
struct weight_place {
    int group, k, c, tap[3];
};

template <class GRADIENT = IN_TYPE> class exact_weight {
    const cvk_definition &conv;
    const weight_place place;
    const IN_TYPE *const inputs;
    const GRADIENT *const gradients;

    /* Moves both offsets along one axis. Returns whether both elements exist. */
    template <int AXIS> DEVICE bool find(i64 output, i64 &in, i64 &out) const {
        const i64 input = output * conv.stride[AXIS] + (i64)place.tap[AXIS] * conv.dilation[AXIS] - conv.pad[AXIS];
        in += input * conv.in_strides.axis[AXIS];
        out += output * conv.out_strides.axis[AXIS];
        return is_inside(output, conv.output[AXIS]) && is_inside(input, conv.input[AXIS]);
    }

  public:
    float sum = 0;

    DEVICE exact_weight(const void *x, const void *dy, const cvk_definition &conv, const weight_place &place)
        : conv(conv), place(place),
          inputs((const IN_TYPE *)x + place.group * conv.in_strides.group + place.c * conv.in_strides.channel),
          gradients((const GRADIENT *)dy + place.group * conv.out_strides.group + place.k * conv.out_strides.channel) {}

    DEVICE bool is_settled() const { return is_nan(sum); }

    DEVICE void add(const output_box &box) {
        i64 in_plane = box.image * conv.in_strides.outer, out_plane = box.image * conv.out_strides.outer;
        if (!find<0>(box.plane, in_plane, out_plane)) return;
#pragma unroll 1
        for (int row = 0; row < box.rows.count && !is_settled(); row++) {
            i64 in_row = in_plane, out_row = out_plane;
            if (!find<1>(box.rows.first + (i64)row * box.rows.step, in_row, out_row)) continue;
#pragma unroll 1
            for (int column = 0; column < box.columns.count; column++) {
                i64 in = in_row, out = out_row;
                if (find<2>(box.columns.first + (i64)column * box.columns.step, in, out))
                    sum = multiply_add(widen(load_global(inputs + in)), widen(load_global(gradients + out)), sum);
            }
        }
    }
};
