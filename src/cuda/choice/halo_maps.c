/* halo.cu's tensor maps, and the layers that can have them. */
#include <stdlib.h>

#include "cuda/choice/halo.h"
#include "cuda/choice/tma.h"

enum { ELEMENT_BYTES = 2, UNIT = 8 };
static const int64_t size_limit = INT64_C(1) << 30;

/* Groups lie along the map's channel axis. */
static bool image_has_map(const cvk_conv *conv, const cvk_view *view, const int64_t *extents, int64_t channels) {
    for (int axis = 0; axis < CVK_AXES; axis++)
        if (!cvk_tma_stride_fits(extents[axis], view->axis[axis])) return false;
    return cvk_view_is_aligned(view, 16) && channels % UNIT == 0 && cvk_tma_stride_fits(conv->n, view->outer) &&
           (conv->groups == 1 || view->group == channels);
}

/* Whether its rows start at multiples of 16 bytes too is for each tile to see. */
static bool planes_have_map(const cvk_conv *conv) {
    const cvk_view *view = &conv->in;
    return view->axis[CVK_W] == 1 && view->place.alignment >= 16 && cvk_tma_stride_fits(2, view->channel) &&
           (view->channel | view->outer | view->axis[CVK_D]) % UNIT == 0 && cvk_tma_stride_fits(conv->n, view->outer) &&
           cvk_tma_stride_fits(conv->input[CVK_D], view->axis[CVK_D]) &&
           cvk_tma_stride_fits(conv->input[CVK_H], view->axis[CVK_H]) &&
           (conv->groups == 1 || (view->group % conv->c == 0 && view->group / conv->c == view->channel));
}

/* From the filter's lowest address to its highest, in elements. */
static int64_t filter_span(const cvk_conv *conv) {
    const cvk_view *view = &conv->filter;
    int64_t span =
        1 + (conv->groups - 1) * llabs(view->group) + (conv->k - 1) * view->outer + (conv->c - 1) * view->channel;
    for (int axis = 0; axis < CVK_AXES; axis++) span += (conv->taps[axis] - 1) * llabs(view->axis[axis]);
    return span;
}

static bool filter_can_be_loaded(const cvk_halo_layer *layer) {
    const cvk_conv *conv = &layer->conv;
    const cvk_view *view = &conv->filter;
    if (filter_span(conv) >= size_limit) return false;
    if (!layer->tap_stride) return cvk_tma_can_load_filter(conv);
    const int64_t taps = cvk_volume(conv->taps), slow = cvk_max(view->outer, view->channel);
    /* A view with negative strides starts at its last tap, and tells only that one's alignment. */
    return (layer->tap_stride > 0 || taps % UNIT == 1) && view->place.alignment >= 16 &&
           cvk_min(view->outer, view->channel) == taps && (layer->lies_across ? conv->k : conv->c) % UNIT == 0 &&
           (slow | view->group) % UNIT == 0 && view->group >= 0;
}

bool cvk_halo_has_maps(const cvk_halo_layer *layer) {
    const cvk_conv *conv = &layer->conv;
    return filter_can_be_loaded(layer) &&
           (layer->has_planar_input ? planes_have_map(conv) : image_has_map(conv, &conv->in, conv->input, conv->c)) &&
           (layer->out_run ? !(conv->epilogue.features & CVK_RESIDUAL)
                           : image_has_map(conv, &conv->out, conv->output, conv->k));
}

/* The box is channels, width and height. */
static cvk_map_layout image_map(const cvk_conv *conv, bool is_output, const int64_t box[3]) {
    const cvk_view *view = is_output ? &conv->out : &conv->in;
    const int64_t *extents = is_output ? conv->output : conv->input;
    cvk_map_layout map = {.type = view->place.type};
    cvk_tma_add_axis(&map, conv->groups * (is_output ? conv->k : conv->c), 1, box[0]);
    cvk_tma_add_axis(&map, extents[CVK_W], view->axis[CVK_W], box[1]);
    cvk_tma_add_axis(&map, extents[CVK_H], view->axis[CVK_H], box[2]);
    cvk_tma_add_axis(&map, extents[CVK_D], view->axis[CVK_D], 1);
    cvk_tma_add_axis(&map, conv->n, view->outer, 1);
    return map;
}

static cvk_map_layout planes_map(const cvk_conv *conv, int32_t chunk, const cvk_halo_sizes *sizes) {
    const cvk_view *view = &conv->in;
    const int64_t height = sizes->flat_w ? 1 : conv->input[CVK_H];
    cvk_map_layout map = {.type = view->place.type, .unswizzled = true};
    cvk_tma_add_axis(&map, conv->input[CVK_H] / height * conv->input[CVK_W], 1, sizes->plane_box);
    cvk_tma_add_axis(&map, conv->groups * conv->c, view->channel, chunk);
    cvk_tma_add_axis(&map, height, view->axis[CVK_H], sizes->flat_w ? 1 : sizes->patch_h);
    cvk_tma_add_axis(&map, conv->input[CVK_D], view->axis[CVK_D], 1);
    cvk_tma_add_axis(&map, conv->n, view->outer, 1);
    return map;
}

/* The map starts at the filter's lowest address, which in backward-data is the last tap's. */
static void map_filter(const cvk_conv *conv, const cvk_halo_choice *choice, cvk_launch *launch) {
    cvk_halo_arguments *arguments = &launch->arguments.halo;
    const int64_t pitch = cvk_tma_tap_pitch(conv);
    int64_t rows = 1;
    for (int axis = 0; axis < CVK_AXES; axis++) {
        arguments->tap_rows[axis] = (int)(conv->filter.axis[axis] / pitch);
        const int64_t reach = (conv->taps[axis] - 1) * arguments->tap_rows[axis];
        arguments->first_tap_row -= (int)cvk_min(reach, 0);
        rows += llabs(reach);
    }
    const bool across = cvk_filter_lies_across(conv);
    cvk_map_layout *map = &launch->maps[CVK_MAP_B];
    map->type = conv->filter.place.type;
    map->offset = -arguments->first_tap_row * pitch * ELEMENT_BYTES;
    arguments->filter_start = (int)map->offset;
    if (filter_span(conv) == conv->groups * conv->k * conv->c * cvk_volume(conv->taps))
        arguments->filter_lines = (int)cvk_ceil_div(filter_span(conv) * ELEMENT_BYTES, 128);
    cvk_tma_add_axis(map, across ? conv->k : conv->c, 1, across ? cvk_halo_box(choice->tile_k) : choice->chunk);
    cvk_tma_add_axis(map, rows, pitch, 1);
    cvk_tma_add_axis(map, across ? conv->c : conv->k, across ? conv->filter.channel : conv->filter.outer,
                     across ? choice->chunk : choice->tile_k);
    cvk_tma_add_axis(map, conv->groups, conv->filter.group, 1);
}

/* Such a filter needs no map: see copy_bundles in halo_filter.cuh. */
static void describe_bundles(const cvk_halo_layer *layer, cvk_halo_arguments *arguments) {
    const cvk_conv *conv = &layer->conv;
    arguments->filter_start = layer->tap_stride < 0 ? (int)(1 - cvk_volume(conv->taps)) * ELEMENT_BYTES : 0;
    arguments->filter_row = (int)cvk_max(conv->filter.outer, conv->filter.channel);
    arguments->filter_group = (int)conv->filter.group;
}

void cvk_halo_lay_out_maps(const cvk_halo_layer *layer, const cvk_halo_choice *choice, const cvk_halo_sizes *sizes,
                           cvk_launch *launch) {
    const cvk_conv *conv = &layer->conv;
    cvk_map_layout *maps = launch->maps;
    if (layer->tap_stride)
        describe_bundles(layer, &launch->arguments.halo);
    else
        map_filter(conv, choice, launch);
    if (layer->has_planar_input)
        maps[CVK_MAP_A] = planes_map(conv, choice->chunk, sizes);
    else
        maps[CVK_MAP_A] = image_map(conv, false, (int64_t[]){choice->chunk, sizes->patch_box, sizes->patch_h});
    if (!layer->out_run)
        maps[CVK_MAP_RESULT] =
            image_map(conv, true, (int64_t[]){cvk_halo_box(sizes->part_k), choice->part_w, choice->part_h});
    if (conv->epilogue.features & CVK_RESIDUAL) maps[CVK_MAP_RESIDUAL] = maps[CVK_MAP_RESULT];
    launch->takes_maps = true;
}
