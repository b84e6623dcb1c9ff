#include "cuda/choice/tma.h"

#include <stdlib.h>

#include "core/arithmetic.h"
#include "core/phases.h"
#include "core/types.h"

enum { ALIGNMENT = 16, LARGEST_TRAVERSAL_STRIDE = 8 };
static const int64_t stride_limit = INT64_C(1) << 38; /* elements */

/* By rank: the bits of an im2col map's signed corners, and of a copy's unsigned tap offsets. */
static const int im2col_bits[] = {0, 16, 8, 5};

bool cvk_tma_stride_fits(int64_t extent, int64_t stride) {
    return extent == 1 || (stride > 0 && stride < stride_limit);
}

static bool fills_units(const cvk_view *view, int64_t channels) {
    return channels * cvk_type_bytes(view->place.type) % ALIGNMENT == 0;
}

static bool is_plain_axis(const cvk_conv *conv, int axis) {
    return conv->taps[axis] == 1 && conv->stride[axis] == 1 && conv->pad[axis] == 0 &&
           conv->input[axis] == conv->output[axis];
}

/* The spatial axes of the im2col map, or 0 for an image that is a matrix already. */
static int image_rank(const cvk_conv *conv) {
    for (int axis = CVK_D; axis < CVK_W; axis++)
        if (!is_plain_axis(conv, axis) || conv->input[axis] > 1) return CVK_AXES - axis;
    return conv->n > 1 || !is_plain_axis(conv, CVK_W);
}

/* Where the last window starts, from the last pixel. */
static int64_t upper_corner(const cvk_conv *conv, int axis) {
    return (conv->output[axis] - 1) * conv->stride[axis] - conv->pad[axis] - (conv->input[axis] - 1);
}

static bool image_fits(const cvk_conv *conv) {
    const int rank = image_rank(conv);
    const int64_t range = INT64_C(1) << im2col_bits[rank];
    if (!cvk_view_is_aligned(&conv->in, ALIGNMENT) || !cvk_volume(conv->taps)) return false;
    if (!cvk_tma_stride_fits(conv->n, conv->in.outer) || !cvk_tma_stride_fits(conv->input[CVK_W], conv->in.axis[CVK_W]))
        return false;
    for (int axis = CVK_AXES - rank; axis < CVK_AXES; axis++) {
        const int64_t lower = -conv->pad[axis], upper = upper_corner(conv, axis);
        if (cvk_min(lower, upper) < -range / 2 || cvk_max(lower, upper) >= range / 2 ||
            (conv->taps[axis] - 1) * conv->dilation[axis] >= range || conv->stride[axis] > LARGEST_TRAVERSAL_STRIDE ||
            !cvk_tma_stride_fits(conv->input[axis], conv->in.axis[axis]))
            return false;
    }
    return true;
}

int64_t cvk_tma_tap_pitch(const cvk_conv *conv) {
    const int64_t *strides = conv->filter.axis;
    return cvk_max(1, cvk_gcd(cvk_gcd(strides[CVK_D], strides[CVK_H]), strides[CVK_W]));
}

/* The filter as TMA sees it: contiguous along `channel`, and from its lowest address on. */
static cvk_view filter_in_memory(const cvk_conv *conv) {
    cvk_view view = conv->filter;
    if (cvk_filter_lies_across(conv)) {
        view.outer = conv->filter.channel;
        view.channel = conv->filter.outer;
    }
    for (int axis = 0; axis < CVK_AXES; axis++) view.axis[axis] = llabs(view.axis[axis]);
    return view;
}

bool cvk_tma_can_load_filter(const cvk_conv *conv) {
    const cvk_view view = filter_in_memory(conv);
    const bool across = cvk_filter_lies_across(conv);
    for (int axis = 0; axis < CVK_AXES; axis++)
        if (!cvk_tma_stride_fits(conv->taps[axis], view.axis[axis])) return false;
    return cvk_view_is_aligned(&view, ALIGNMENT) && cvk_tma_stride_fits(across ? conv->c : conv->k, view.outer) &&
           cvk_tma_stride_fits(conv->groups, view.group) &&
           !(across && (cvk_type_bytes(view.place.type) != 2 || !fills_units(&view, conv->k)));
}

/* Groups lie along the image map's channel axis. */
static bool groups_fit(const cvk_conv *conv) {
    return conv->groups == 1 || (conv->in.group == conv->c && conv->groups * conv->c <= INT32_MAX);
}

/* A step may not run on into the next group's channels: they would be multiplied by zeros, which does not stop a NaN.
 */
bool cvk_tma_can_contract(const cvk_product *product, int32_t depth) {
    const cvk_conv *conv = product->conv;
    return !product->tabulated && groups_fit(conv) && (conv->groups == 1 || conv->c % depth == 0) &&
           cvk_tma_can_load_filter(conv) && image_fits(&product->envelope);
}

static bool output_is_a_matrix(const cvk_conv *conv) {
    return cvk_view_is_aligned(&conv->out, ALIGNMENT) && cvk_tma_stride_fits(2, cvk_pixel_pitch(conv)) &&
           cvk_tma_stride_fits(conv->groups, conv->out.group);
}

bool cvk_tma_can_store(const cvk_product *product) {
    const cvk_conv *conv = product->conv;
    return !cvk_is_phased(product) && output_is_a_matrix(conv) && fills_units(&conv->out, conv->k);
}

/* The columns run on from one tap to the next, so boxes have to fill a tap exactly. */
bool cvk_tma_can_load_windows(const cvk_product *product, int32_t box) {
    const cvk_conv *conv = product->conv;
    const bool fills = cvk_volume(conv->taps) > 1 ? conv->c % box == 0 : fills_units(&conv->in, conv->c);
    return !product->tabulated && fills && groups_fit(conv) && image_fits(conv);
}

bool cvk_tma_can_correlate(const cvk_product *product, int32_t box) {
    return cvk_tma_can_load_windows(product, box) && output_is_a_matrix(product->conv);
}

int64_t cvk_tma_steps(const cvk_product *product, int32_t depth) {
    if (product->correlates) return cvk_ceil_div(product->reduction, depth);
    return cvk_volume(product->conv->taps) * cvk_ceil_div(product->conv->c, depth);
}

void cvk_tma_add_axis(cvk_map_layout *map, int64_t size, int64_t stride, int64_t box) {
    if (map->rank) map->strides[map->rank - 1] = size > 1 ? stride * cvk_type_bytes(map->type) : ALIGNMENT;
    map->sizes[map->rank] = size;
    map->box[map->rank] = (uint32_t)box;
    map->steps[map->rank++] = 1;
}

static void lay_out_image(cvk_map_layout *map, const cvk_conv *conv, int32_t pixels, int32_t channels) {
    const int rank = image_rank(conv);
    cvk_tma_add_axis(map, conv->groups * conv->c, 1, channels);
    if (!rank) cvk_tma_add_axis(map, conv->input[CVK_W], conv->in.axis[CVK_W], pixels);
    for (int i = 0; i < rank; i++) {
        const int axis = CVK_W - i;
        cvk_tma_add_axis(map, conv->input[axis], conv->in.axis[axis], pixels);
        map->steps[1 + i] = (uint32_t)conv->stride[axis];
        /* The corners go innermost first too, whatever cuda.h says. */
        map->lower[i] = (int)-conv->pad[axis];
        map->upper[i] = (int)upper_corner(conv, axis);
    }
    if (rank) cvk_tma_add_axis(map, conv->n, conv->in.outer, 1);
    map->im2col = rank;
}

/* From here on the arguments count taps in rows of the filter's map. */
static void lay_out_filter(const cvk_product *product, int32_t inner, int32_t outer, cvk_launch *launch) {
    const cvk_conv *conv = product->conv;
    const cvk_view view = filter_in_memory(conv);
    const bool across = cvk_filter_lies_across(conv);
    const int64_t pitch = cvk_tma_tap_pitch(conv);
    cvk_matrix_arguments *arguments = &launch->arguments.matrix;
    int64_t tap_rows = 1;
    arguments->filter_window.channel = 0;
    for (int axis = 0; axis < CVK_AXES; axis++) {
        const int64_t rows = conv->filter.axis[axis] / pitch, span = (conv->taps[axis] - 1) * llabs(rows);
        arguments->filter_window.tap[axis] = (int)((uint64_t)rows * (uint64_t)cvk_phase_tap_step(conv, axis));
        arguments->filter_origin += rows < 0 ? (int)span : 0;
        tap_rows += span;
    }
    for (int i = 0; i < RESIDUE_SLOTS; i++) arguments->residues[i].filter_offset /= (int)pitch;

    cvk_map_layout *map = &launch->maps[CVK_MAP_B];
    map->offset = -arguments->filter_origin * pitch * cvk_type_bytes(map->type);
    cvk_tma_add_axis(map, across ? conv->k : conv->c, 1, inner);
    cvk_tma_add_axis(map, tap_rows, pitch, 1);
    cvk_tma_add_axis(map, across ? conv->c : conv->k, view.outer, outer);
    cvk_tma_add_axis(map, conv->groups, view.group, 1);
}

void cvk_tma_plan_loads(const cvk_product *product, cvk_tile tile, int32_t a_box, int32_t b_box, cvk_launch *launch) {
    cvk_matrix_arguments *arguments = &launch->arguments.matrix;
    const cvk_conv *conv = product->conv;
    /* TMA takes ten times as long over a row outside the tensor as over one inside. So boxes shrink to the tensor, and
     * the last tiles move back into it; what they compute a second time comes out with the same bits. */
    const int32_t rows = (int32_t)cvk_min(tile.m, product->rows), columns = (int32_t)cvk_min(tile.n, product->columns);
    if (!product->atomic) {
        /* In `correlate` the rows are dy's channels, and a box starts at a multiple of 16 bytes. */
        arguments->last_row = (int)cvk_round_up(arguments->rows - rows, product->correlates ? ALIGNMENT / 2 : 1);
        arguments->last_column = arguments->columns - columns;
    }
    arguments->image_rank = image_rank(&product->envelope);
    launch->maps[CVK_MAP_A].type = launch->maps[CVK_MAP_B].type = product->type;
    if (product->correlates) {
        lay_out_image(&launch->maps[CVK_MAP_A], conv, tile.k, b_box);
        launch->maps[CVK_MAP_B] = cvk_tma_output_map(conv, tile.k, a_box);
        return;
    }
    arguments->steps_per_tap = (int)cvk_ceil_div(conv->c, tile.k);
    arguments->steps = (int)cvk_tma_steps(product, tile.k);
    arguments->a_bytes = rows * tile.k * (int)cvk_type_bytes(product->type);
    arguments->b_bytes =
        (b_box ? (int)cvk_round_up(tile.n, b_box) : columns) * tile.k * (int)cvk_type_bytes(product->type);
    lay_out_image(&launch->maps[CVK_MAP_A], &product->envelope, rows, tile.k);
    lay_out_filter(product, b_box ? b_box : tile.k, b_box ? tile.k : columns, launch);
}

cvk_map_layout cvk_tma_output_map(const cvk_conv *conv, int32_t pixels, int32_t channels) {
    cvk_map_layout map = {.type = conv->out.place.type};
    cvk_tma_add_axis(&map, conv->k, 1, channels);
    cvk_tma_add_axis(&map, cvk_conv_pixels(conv), cvk_pixel_pitch(conv), pixels);
    cvk_tma_add_axis(&map, conv->groups, conv->out.group, 1);
    return map;
}
