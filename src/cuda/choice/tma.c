#include "cuda/choice/tma.h"

#include <stdlib.h>

#include "core/arithmetic.h"
#include "core/types.h"

enum { ELEMENT_BYTES = 2, ALIGNMENT = 16, LARGEST_TRAVERSAL_STRIDE = 8, STORED_ROWS = 16 };
static const int64_t stride_limit = INT64_C(1) << 39; /* elements */

/* By rank: the bits of an im2col map's signed corners, and of a copy's unsigned tap offsets. */
static const int im2col_bits[] = {0, 16, 8, 5};

static bool stride_fits(int64_t extent, int64_t stride) { return extent == 1 || (stride > 0 && stride < stride_limit); }

static bool is_plain_axis(const cvk_conv *conv, int axis) {
    return conv->phases->taps[axis] == 1 && conv->stride[axis] == 1 && conv->phases->pad[axis] == 0 &&
           conv->input[axis] == conv->phases->output[axis];
}

/* The spatial axes of the im2col map, or 0 for an image that is a matrix already. */
static int image_rank(const cvk_conv *conv) {
    for (int axis = CVK_D; axis < CVK_W; axis++)
        if (!is_plain_axis(conv, axis) || conv->input[axis] > 1) return CVK_AXES - axis;
    return conv->n > 1 || !is_plain_axis(conv, CVK_W);
}

/* Where the last window starts, from the last pixel. */
static int64_t upper_corner(const cvk_conv *conv, int axis) {
    return (conv->phases->output[axis] - 1) * conv->stride[axis] - conv->phases->pad[axis] - (conv->input[axis] - 1);
}

static bool image_fits(const cvk_conv *conv) {
    const int rank = image_rank(conv);
    const int64_t range = INT64_C(1) << im2col_bits[rank];
    if (!stride_fits(conv->n, conv->in.outer) || !stride_fits(conv->input[CVK_W], conv->in.axis[CVK_W])) return false;
    for (int axis = CVK_AXES - rank; axis < CVK_AXES; axis++) {
        const int64_t lower = -conv->phases->pad[axis], upper = upper_corner(conv, axis);
        if (cvk_min(lower, upper) < -range / 2 || cvk_max(lower, upper) >= range / 2 ||
            (conv->phases->taps[axis] - 1) * conv->dilation[axis] >= range ||
            conv->stride[axis] > LARGEST_TRAVERSAL_STRIDE || !stride_fits(conv->input[axis], conv->in.axis[axis]))
            return false;
    }
    return true;
}

/* The filter's map has one axis for all taps, whose rows lie this far apart. */
static int64_t tap_pitch(const cvk_conv *conv) {
    int64_t pitch = 0;
    for (int axis = 0; axis < CVK_AXES; axis++)
        for (int64_t other = conv->filter.axis[axis]; other;) {
            const int64_t rest = pitch % other;
            pitch = other;
            other = rest;
        }
    return cvk_max(1, llabs(pitch));
}

static bool filter_fits(const cvk_conv *conv) {
    for (int axis = 0; axis < CVK_AXES; axis++)
        if (!conv->phases->taps[axis] || !stride_fits(conv->phases->taps[axis], conv->filter.axis[axis])) return false;
    return stride_fits(conv->k, conv->filter.outer) && stride_fits(conv->groups, conv->filter.group);
}

/* Groups lie along the image map's channel axis. A step may not run on into the next group's channels: they would be
 * multiplied by zeros, which does not stop a NaN. */
static bool groups_fit(const cvk_conv *conv, int32_t depth) {
    return conv->groups == 1 ||
           (conv->c % depth == 0 && conv->in.group == conv->c && conv->groups * conv->c <= INT32_MAX);
}

bool cvk_tma_can_load(const cvk_conv *conv, int32_t depth) {
    return conv->phase_count == 1 && !conv->phases->filter_offset && cvk_view_is_aligned(&conv->in, ALIGNMENT) &&
           cvk_view_is_aligned(&conv->filter, ALIGNMENT) && groups_fit(conv, depth) && filter_fits(conv) &&
           image_fits(conv);
}

/* The stride from each output pixel to the next, or 0 if it varies. */
static int64_t pixel_pitch(const cvk_conv *conv) {
    const int64_t *output = conv->phases->output, *strides = conv->out.axis;
    const int64_t axes[][2] = {{output[CVK_W], strides[CVK_W]},
                               {output[CVK_H], strides[CVK_H]},
                               {output[CVK_D], strides[CVK_D]},
                               {conv->n, conv->out.outer}};
    int64_t pitch = conv->k, pixels = 1;
    for (int i = 0; i < CVK_COUNT(axes); pixels *= axes[i++][0]) {
        if (axes[i][0] == 1) continue;
        if (pixels == 1) pitch = axes[i][1];
        if (axes[i][1] != pitch * pixels) return 0;
    }
    return pitch;
}

bool cvk_tma_can_store(const cvk_conv *conv) {
    return conv->phase_count == 1 && !conv->phases->out_offset &&
           cvk_type_bytes(conv->out.place.type) == ELEMENT_BYTES && cvk_can_store_vectors(conv) &&
           stride_fits(2, pixel_pitch(conv)) && stride_fits(conv->groups, conv->out.group);
}

int64_t cvk_tma_steps(const cvk_conv *conv, int32_t depth) {
    return cvk_volume(conv->phases->taps) * cvk_ceil_div(conv->c, depth);
}

static void add_axis(cvk_map_layout *map, int64_t size, int64_t stride, int64_t box) {
    if (map->rank) map->strides[map->rank - 1] = size > 1 ? stride * ELEMENT_BYTES : ALIGNMENT;
    map->sizes[map->rank] = size;
    map->box[map->rank] = (uint32_t)box;
    map->steps[map->rank++] = 1;
}

static void lay_out_image(cvk_map_layout *map, const cvk_conv *conv, cvk_tile tile) {
    const int rank = image_rank(conv);
    add_axis(map, conv->groups * conv->c, 1, tile.k);
    if (!rank) add_axis(map, conv->input[CVK_W], conv->in.axis[CVK_W], tile.m);
    for (int i = 0; i < rank; i++) {
        const int axis = CVK_W - i;
        add_axis(map, conv->input[axis], conv->in.axis[axis], tile.m);
        map->steps[1 + i] = (uint32_t)conv->stride[axis];
        /* The corners go innermost first too, whatever cuda.h says. */
        map->lower[i] = (int)-conv->phases->pad[axis];
        map->upper[i] = (int)upper_corner(conv, axis);
    }
    if (rank) add_axis(map, conv->n, conv->in.outer, 1);
    map->im2col = rank;
}

void cvk_tma_plan_loads(const cvk_conv *conv, cvk_tile tile, cvk_launch *launch) {
    cvk_matrix_arguments *arguments = &launch->arguments.matrix;
    /* TMA takes ten times as long over a row outside the tensor as over one inside. So boxes shrink to the tensor, and
     * the last tiles move back into it; what they compute a second time comes out with the same bits. */
    tile.m = (int32_t)cvk_min(tile.m, arguments->phases[0].pixels);
    tile.n = (int32_t)cvk_min(tile.n, conv->k);
    arguments->last_row = arguments->phases[0].pixels - tile.m;
    arguments->last_column = arguments->k - tile.n;
    arguments->image_bytes = tile.m * tile.k * ELEMENT_BYTES;
    arguments->filter_bytes = tile.n * tile.k * ELEMENT_BYTES;

    lay_out_image(&launch->maps[CVK_MAP_IN], conv, tile);
    arguments->image_rank = image_rank(conv);

    arguments->phases[0].steps = (int)cvk_tma_steps(conv, tile.k);
    arguments->steps_per_split = (int)cvk_ceil_div(arguments->phases[0].steps, arguments->splits.value);

    const int64_t pitch = tap_pitch(conv);
    int64_t tap_rows = 1;
    arguments->filter_window.channel = 0;
    for (int axis = 0; axis < CVK_AXES; axis++) {
        arguments->filter_window.tap[axis] = (int)(conv->filter.axis[axis] / pitch);
        tap_rows += (conv->phases->taps[axis] - 1) * arguments->filter_window.tap[axis];
    }
    cvk_map_layout *filter = &launch->maps[CVK_MAP_FILTER];
    add_axis(filter, conv->c, 1, tile.k);
    add_axis(filter, tap_rows, pitch, 1);
    add_axis(filter, conv->k, conv->filter.outer, tile.n);
    add_axis(filter, conv->groups, conv->filter.group, 1);
}

cvk_map_layout cvk_tma_output_map(const cvk_conv *conv, int32_t columns) {
    cvk_map_layout map = {0};
    add_axis(&map, conv->k, 1, columns);
    add_axis(&map, cvk_phase_pixels(conv, conv->phases), pixel_pitch(conv), STORED_ROWS);
    add_axis(&map, conv->groups, conv->out.group, 1);
    return map;
}
