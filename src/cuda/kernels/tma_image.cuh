/* What the TMA loaders share: the walk over the taps, and copies from the image's map. */
#pragma once

#include "ring.cuh"

/* Moves to the next tap, and tells if that was the last. */
DEVICE bool next_tap(window_point &point, const tile &work) {
#pragma unroll
    for (int axis = 2; axis >= 0; axis--) {
        if (++point.tap[axis] < (int)work.taps[axis].value) return false;
        point.tap[axis] = 0;
    }
    return true;
}

template <class BODY> DEVICE void with_image_rank(const arguments &args, const BODY &body) {
    if (args.image_rank == 0)
        body(constant<0>{});
    else if (args.image_rank == 1)
        body(constant<1>{});
    else if (args.image_rank == 2)
        body(constant<2>{});
    else
        body(constant<3>{});
}

/* The pixels from `first` on, whose windows start at `origin`, as one tap of `channel` and its neighbours sees them. */
template <int RANK>
DEVICE void load_pixels(u32 to, const tensor_map *map, u32 barrier, const arguments &args, const tile &work, int first,
                        const pixel &origin, const int (&tap)[3], int channel) {
    channel += work.group * (int)args.in_strides.group;
    int offset[3];
#pragma unroll
    for (int axis = 0; axis < 3; axis++) offset[axis] = work.shift[axis] + tap[axis] * args.dilation[axis];
    if constexpr (RANK == 0 && PAIRED)
        share_box(to, map, barrier, channel, first);
    else if constexpr (RANK == 0)
        load_box(to, map, barrier, channel, first);
    else if constexpr (PAIRED)
        share_im2col<RANK>(to, map, barrier, channel, origin.at, origin.image, offset);
    else
        load_im2col<RANK>(to, map, barrier, channel, origin.at, origin.image, offset);
}
