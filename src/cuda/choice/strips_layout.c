#include "cuda/choice/strips_layout.h"

#include <stdlib.h>

#include "core/types.h"
#include "cuda/choice/taps.h"

enum { WIDEST = 256, ELEMENT_BYTES = 2, PERIOD = 1024, COLUMN_BYTES = 4 * (CVK_STRIP_PIXELS + 4) };
enum { MOST_OUTPUTS = 16, MOST_HALO = 40, MOST_DEPTH_TAPS = 32, DEEPEST_STEP = 128, FARTHEST = 1 << 24 };

static int64_t round_down(int64_t value, int64_t unit) { return value - (value % unit + unit) % unit; }

/* Offsets within the filter, and within a strip's row of outputs, have 32 bits. */
static bool has_near_offsets(const cvk_conv *conv) {
    int64_t filter = llabs(conv->filter.outer) * conv->k + llabs(conv->filter.channel) * (conv->c + DEEPEST_STEP);
    for (int axis = 0; axis < CVK_AXES; axis++) filter += llabs(conv->filter.axis[axis]) * conv->taps[axis];
    return filter < FARTHEST && llabs(conv->out.axis[CVK_W]) < FARTHEST / MOST_OUTPUTS &&
           llabs(conv->out.channel) < INT32_MAX / 2 / (MOST_OUTPUTS + 4);
}

static bool accepts(const cvk_conv *conv) {
    const int32_t type = conv->in.place.type;
    if (conv->k > MOST_OUTPUTS || conv->groups > 1 || conv->c > FARTHEST || (type != CVK_F16 && type != CVK_BF16) ||
        conv->filter.place.type != type || cvk_sum_type(conv->out.place.type) != CVK_F32)
        return false;
    for (int axis = 0; axis < CVK_AXES; axis++) {
        const int64_t dilation = conv->dilation[axis], upsample = conv->upsample[axis], taps = conv->taps[axis];
        if (!taps || taps > (axis == CVK_D ? MOST_DEPTH_TAPS : WIDEST) || dilation > FARTHEST || upsample > FARTHEST ||
            llabs(conv->pad[axis]) > FARTHEST || conv->output[axis] > INT64_C(16) * FARTHEST / conv->stride[axis])
            return false;
        if (axis != CVK_D &&
            (conv->stride[axis] > 1 || upsample > taps || (dilation > 1 && (axis == CVK_H || upsample > 1))))
            return false;
    }
    return conv->k * conv->upsample[CVK_W] <= MOST_OUTPUTS && has_near_offsets(conv);
}

static cvk_range positions(const cvk_strip_layout *layout, int axis) {
    const int64_t unit = layout->conv.upsample[axis], first = layout->shift[axis];
    return (cvk_range){round_down(first, unit) / unit,
                       round_down(first + layout->conv.output[axis] - 1, unit) / unit + 1};
}

/* TMA starts a planar row only at a multiple of 16 bytes. */
static void cut_strips(cvk_strip_layout *layout) {
    const cvk_conv *conv = &layout->conv;
    const int64_t unit = layout->planar ? 8 : 1;
    const cvk_range across = positions(layout, CVK_W);
    layout->first_pixel = round_down(across.begin - layout->halo, unit);
    const int64_t length = across.end - layout->first_pixel - layout->halo;
    const int64_t strips = cvk_ceil_div(length, round_down(CVK_STRIP_PIXELS - layout->halo, unit));
    layout->strip_step = strips > 1 ? cvk_round_up(cvk_ceil_div(length, strips), unit) : length;
    layout->width = layout->planar ? CVK_STRIP_PIXELS : layout->strip_step + layout->halo;
    layout->along_w =
        conv->input[CVK_H] == 1 && conv->output[CVK_H] == 1 && conv->taps[CVK_H] == 1 && !conv->pad[CVK_H];
    layout->strips = layout->along_w ? 1 : strips;
    layout->rows = layout->along_w ? (cvk_range){0, strips} : positions(layout, CVK_H);
}

bool cvk_lay_out_strips(const cvk_conv *folded, cvk_strip_layout *layout) {
    *layout = (cvk_strip_layout){.conv = cvk_with_taps_restored(folded)};
    const cvk_conv *conv = &layout->conv;
    if (!accepts(conv)) return false;
    layout->planar = !cvk_can_map_image(cvk_strip_image(conv), false);
    layout->row_columns = cvk_round_up(conv->taps[CVK_W] * conv->k, 8);
    layout->columns = conv->taps[CVK_H] * layout->row_columns;
    layout->halo = (cvk_strip_reach(conv, CVK_W) - 1) * conv->dilation[CVK_W];
    if (layout->columns > WIDEST || layout->halo > MOST_HALO ||
        !cvk_can_map_image(cvk_strip_image(conv), layout->planar))
        return false;
    for (int axis = CVK_H; axis <= CVK_W; axis++)
        layout->shift[axis] = (conv->taps[axis] - 1) * conv->dilation[axis] - conv->pad[axis];
    cut_strips(layout);

    layout->box = conv->c <= 16 ? 16 : cvk_round_up(conv->c, 32) % 64 && conv->c <= 96 ? 32 : 64;
    const int64_t boxes = cvk_ceil_div(conv->c, layout->box);
    layout->boxes = boxes * layout->box <= DEEPEST_STEP ? boxes : 2 - boxes % 2;
    layout->chunks = boxes / layout->boxes;
    layout->box_bytes = cvk_round_up(layout->width, 8) * layout->box * ELEMENT_BYTES;
    layout->stage_bytes = cvk_round_up(layout->boxes * layout->box_bytes, PERIOD);
    layout->filter_bytes = conv->taps[CVK_D] * boxes * layout->columns * layout->box * ELEMENT_BYTES;
    layout->exchange_bytes = 2 * conv->upsample[CVK_H] * layout->row_columns * COLUMN_BYTES;
    return true;
}
