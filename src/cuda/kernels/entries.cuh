/* Offsets and coordinates for loaders that gather. An element of the image is at the sum of a pixel's entry and a
 * window point's. If TABULATED, those along the reduction are read from a table that table.cu has filled. */
#pragma once

#include "tile.cuh"

struct alignas(16) entry : cvk_entry {};

/* `other` is in the output, or in dy. Neither offset has the group's. */
DEVICE entry pixel_entry(const arguments &args, const tile &work, int index) {
    const pixel place = locate_pixel(args, index);
    pixel origin = window_origin(args, place);
#pragma unroll
    for (int axis = 0; axis < 3; axis++) origin.at[axis] += work.shift[axis];
    return {{offset_of(origin, 0, args.in_strides),
             offset_of(place, 0, args.out_strides),
             {origin.at[0], origin.at[1], origin.at[2]},
             0}};
}

/* `other` is in the filter, or in its gradient. */
DEVICE entry point_entry(const arguments &args, const tile &work, int index) {
    const window_point point = locate_point(args, work, index);
    entry found = {{offset_of(point, args.in_window), offset_of(point, args.filter_window), {}, 0}};
#pragma unroll
    for (int axis = 0; axis < 3; axis++) found.at[axis] = (int)((u32)point.tap[axis] * args.dilation[axis]);
    return found;
}

DEVICE entry work_out_reduction_entry(const arguments &args, const tile &work, int index) {
    return CORRELATE ? pixel_entry(args, work, index) : point_entry(args, work, index);
}

/* The table runs on past the reduction to the end of any step. */
DEVICE entry reduction_entry(const arguments &args, const tile &work, int index) {
    if (!TABULATED) return work_out_reduction_entry(args, work, index);
    return load_fresh((const entry *)args.at.table + (i64)work.phase * args.table_length + index);
}

/* Only the last PADDED_AXES axes can be left. */
DEVICE bool is_inside(const arguments &args, const entry &origin, const entry &point) {
    bool inside = true;
#pragma unroll
    for (int axis = 3 - PADDED_AXES; axis < 3; axis++)
        inside &= origin.at[axis] + (u32)point.at[axis] < (u32)args.input[axis];
    return inside;
}
