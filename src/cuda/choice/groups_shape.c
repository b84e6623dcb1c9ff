#include <stdio.h>
#include <stdlib.h>

#include "core/arithmetic.h"
#include "core/types.h"
#include "cuda/choice/groups.h"
#include "cuda/choice/taps.h"

enum { MOST_OCTETS = 8, MOST_TAPS = 49, MOST_STRIDE = 2, MOST_REACH = 64, LARGEST_SIZE = 1 << 28 };

static bool is_unit_axis(const cvk_conv *conv, int axis) {
    return conv->output[axis] == 1 && conv->taps[axis] == 1 && conv->pad[axis] == 0;
}

/* A walk down a single row would have nothing to overlap. */
static void stack_images(cvk_conv *conv) {
    conv->input[CVK_H] = conv->output[CVK_H] = conv->n;
    conv->stride[CVK_H] = conv->dilation[CVK_H] = conv->upsample[CVK_H] = 1;
    conv->in.axis[CVK_H] = conv->in.outer;
    conv->out.axis[CVK_H] = conv->out.outer;
    conv->n = 1;
}

static bool describe_axis(cvk_grouped *layer, int axis) {
    const cvk_conv *conv = &layer->conv;
    const int64_t up = conv->upsample[axis], period = up * conv->stride[axis], dilation = conv->dilation[axis];
    if (period > MOST_STRIDE || (axis == CVK_H && period > 1 && dilation > 1) ||
        (conv->input[axis] | conv->output[axis] | llabs(conv->pad[axis]) | dilation) >= LARGEST_SIZE / MOST_TAPS)
        return false;
    const int64_t span = (conv->taps[axis] - 1) * (axis == CVK_W ? dilation : 1);
    layer->reach[axis] = (int32_t)((span + up - 1 - cvk_spare_pad(conv, axis)) / up + 1);
    return layer->reach[axis] <= MOST_REACH;
}

/* The padding before one image also serves after the one before it. */
static int64_t column_period(const cvk_grouped *layer) {
    const cvk_conv *conv = &layer->conv;
    const int64_t columns = cvk_ceil_div(conv->output[CVK_W], conv->upsample[CVK_W]), pad = cvk_whole_pad(conv, CVK_W);
    const int64_t end = (columns - 1) * conv->stride[CVK_W] + layer->reach[CVK_W];
    const int64_t pixels = cvk_max(cvk_min(conv->input[CVK_W] + pad, end), end - cvk_max(pad, 0));
    return cvk_max(columns, cvk_ceil_div(pixels, conv->stride[CVK_W]));
}

static bool describe_bundles(cvk_grouped *layer) {
    const cvk_conv *conv = &layer->conv;
    const int64_t groups = 8 / cvk_gcd(8, cvk_gcd(conv->c, conv->k)), widest = cvk_max(conv->c, conv->k) * groups;
    if (conv->groups % groups || widest > 8 * (int64_t)MOST_OCTETS || conv->groups * widest >= LARGEST_SIZE)
        return false;
    layer->diagonal = widest == 8;
    const int64_t taken = layer->diagonal ? 2 * groups : groups;
    layer->in_octets = (int32_t)(taken * conv->c / 8);
    layer->out_octets = (int32_t)(taken * conv->k / 8);
    layer->bundles = cvk_ceil_div(conv->groups, taken);
    return true;
}

static bool describe_filter(const cvk_conv *conv, cvk_filter_run *run) {
    const cvk_view *view = &conv->filter;
    run->rows_are_inputs = conv->c > 1 && view->channel * conv->c == view->group;
    run->rows = run->rows_are_inputs ? conv->c : conv->k;
    run->row = conv->c * conv->k * cvk_volume(conv->taps) / run->rows;
    run->pitch = run->row % 16 ? run->row : run->row + 8;
    int64_t last = run->rows_are_inputs ? (conv->k - 1) * view->outer : (conv->c - 1) * view->channel;
    for (int axis = CVK_H; axis <= CVK_W; axis++) {
        last += (conv->taps[axis] - 1) * llabs(view->axis[axis]);
        run->origin += (conv->taps[axis] - 1) * cvk_max(0, -view->axis[axis]);
    }
    return view->group == run->rows * run->row && last == run->row - 1 && view->outer >= 0 && view->channel >= 0 &&
           (run->rows_are_inputs || conv->k == 1 || view->outer == run->row);
}

bool cvk_describe_groups(const cvk_primitive *primitive, cvk_grouped *layer) {
    const cvk_conv *given = &primitive->conv;
    const bool correlates = primitive->kind == CVK_CORRELATE;
    const int32_t type = given->in.place.type;
    if (given->groups == 1 || primitive->tabulated || primitive->accumulates || (type != CVK_F16 && type != CVK_BF16) ||
        given->out.place.type != type || (!correlates && given->filter.place.type != type) ||
        given->epilogue.features & CVK_RESIDUAL || !is_unit_axis(given, CVK_D) || !cvk_volume(given->taps) ||
        cvk_volume(given->taps) > MOST_TAPS)
        return false;
    *layer = (cvk_grouped){.conv = *given};
    cvk_conv *conv = &layer->conv;
    if (is_unit_axis(conv, CVK_H)) stack_images(conv);
    if (!describe_bundles(layer) || !describe_axis(layer, CVK_H) || !describe_axis(layer, CVK_W)) return false;
    layer->row_step = conv->dilation[CVK_H];
    layer->rows = cvk_ceil_div(conv->output[CVK_H], conv->upsample[CVK_H] * layer->row_step);
    layer->period = column_period(layer);
    layer->lag = (layer->reach[CVK_H] - 1) / (int32_t)conv->stride[CVK_H];
    return conv->n < LARGEST_SIZE / layer->period && cvk_conv_pixels(conv) < INT32_MAX / layer->bundles &&
           (correlates || describe_filter(conv, &layer->filter));
}

/* Offsets along a row of the wide image count pieces of 16 bytes, in 32 bits. */
static bool lies_last(const cvk_view *view, int64_t images, int64_t width, int64_t channels) {
    cvk_view merged = *view;
    merged.group = 0;
    return view->group == channels && cvk_view_is_aligned(&merged, 16) && view->outer >= 0 && view->axis[CVK_W] >= 0 &&
           (images - 1) * view->outer + (width - 1) * view->axis[CVK_W] < 8 * (int64_t)INT32_MAX;
}

bool cvk_groups_lie_last(const cvk_grouped *layer) {
    const cvk_conv *conv = &layer->conv;
    return lies_last(&conv->in, conv->n, conv->input[CVK_W], conv->c) &&
           lies_last(&conv->out, conv->n, conv->output[CVK_W], conv->k);
}

static int32_t block_columns(const cvk_groups_choice *choice) { return 16 * choice->tiles * choice->column_warps; }

int32_t cvk_groups_warps(const cvk_grouped *layer, const cvk_groups_choice *choice) {
    return choice->bundles * layer->out_octets / choice->share * choice->column_warps + choice->movers;
}

int64_t cvk_groups_chunks(const cvk_grouped *layer, const cvk_groups_choice *choice) {
    return cvk_ceil_div(layer->bundles, choice->bundles);
}

int64_t cvk_groups_strips(const cvk_grouped *layer, const cvk_groups_choice *choice) {
    const cvk_conv *conv = &layer->conv;
    const int64_t last_image = cvk_ceil_div(conv->output[CVK_W], conv->upsample[CVK_W]);
    return cvk_ceil_div((conv->n - 1) * layer->period + last_image, block_columns(choice));
}

int64_t cvk_groups_walks(const cvk_grouped *layer, const cvk_groups_choice *choice) {
    return cvk_groups_strips(layer, choice) * layer->row_step * cvk_ceil_div(layer->rows, choice->band_rows);
}

int64_t cvk_groups_in_bytes(const cvk_grouped *layer, const cvk_groups_choice *choice) {
    const int64_t *stride = layer->conv.stride;
    const int64_t pixels = (block_columns(choice) - 1) * stride[CVK_W] + layer->reach[CVK_W];
    return stride[CVK_H] * 16 *
           cvk_round_up(cvk_round_up(pixels, stride[CVK_W]) * choice->bundles * layer->in_octets, 8);
}

int64_t cvk_groups_out_bytes(const cvk_grouped *layer, const cvk_groups_choice *choice) {
    const int64_t *up = layer->conv.upsample;
    return up[CVK_H] * up[CVK_W] * block_columns(choice) * 16 * choice->bundles * layer->out_octets;
}

int64_t cvk_groups_filter_bytes(const cvk_grouped *layer, const cvk_groups_choice *choice) {
    return 16 * (int64_t)choice->bundles * layer->in_octets / layer->conv.c * layer->filter.rows * layer->filter.pitch;
}

int64_t cvk_groups_product_registers(const cvk_grouped *layer, const cvk_groups_choice *choice) {
    const cvk_conv *conv = &layer->conv;
    const int64_t weights = cvk_volume(conv->taps) * cvk_met_octets(layer);
    const int64_t sums = cvk_volume(conv->upsample) * (layer->lag + 1) * choice->tiles * 4;
    return choice->share * (weights + sums + (cvk_has_epilogue(&conv->epilogue) ? 6 : 0));
}

int cvk_name_groups_walk(cvk_kernel *kernel, const cvk_grouped *layer, const cvk_groups_choice *choice) {
    return snprintf(kernel->name, sizeof kernel->name, "groups_%dx%dx%d_w%dx%d_s%d",
                    8 * choice->bundles * layer->out_octets, block_columns(choice), choice->band_rows, choice->share,
                    choice->tiles, choice->stages);
}

static void define_shape(const cvk_grouped *layer, cvk_program *program) {
    static const char *const macros[][5] = {[CVK_H] = {"TAPS_H", "STRIDE_H", "UP_H", "PAD_H", "REACH_H"},
                                            [CVK_W] = {"TAPS_W", "STRIDE_W", "UP_W", "PAD_W", "REACH_W"}};
    const cvk_conv *conv = &layer->conv;
    for (int axis = CVK_H; axis <= CVK_W; axis++) {
        const int64_t values[] = {conv->taps[axis], conv->stride[axis], conv->upsample[axis], cvk_spare_pad(conv, axis),
                                  layer->reach[axis]};
        for (int i = 0; i < CVK_COUNT(values); i++) cvk_define(program, macros[axis][i], values[i]);
    }
    cvk_define(program, "DILATION_W", conv->dilation[CVK_W]);
    cvk_define_type(program, "IN_TYPE", conv->in.place.type);
    cvk_define(program, "GROUP_C", conv->c);
    cvk_define(program, "GROUP_K", conv->k);
    cvk_define(program, "IN_OCTETS", layer->in_octets);
    cvk_define(program, "OUT_OCTETS", layer->out_octets);
    cvk_define(program, "DIAGONAL", layer->diagonal);
}

void cvk_configure_groups(const cvk_grouped *layer, const cvk_groups_choice *choice, cvk_program *program,
                          cvk_launch *launch) {
    const cvk_conv *conv = &layer->conv;
    define_shape(layer, program);
    cvk_define(program, "BUNDLES", choice->bundles);
    cvk_define(program, "SHARE", choice->share);
    cvk_define(program, "COLUMN_WARPS", choice->column_warps);
    cvk_define(program, "TILES", choice->tiles);
    cvk_define(program, "MOVERS", choice->movers);
    cvk_define(program, "STAGES", choice->stages);
    cvk_define(program, "BLOCKS_PER_SM", choice->blocks_per_sm);
    launch->threads = 32 * cvk_groups_warps(layer, choice);
    launch->arguments.groups = (cvk_groups_arguments){
        .images = (int)conv->n,
        .groups = (int)conv->groups,
        .pad = {(int)cvk_whole_pad(conv, CVK_H), (int)cvk_whole_pad(conv, CVK_W)},
        .rows = (int)layer->rows,
        .band_rows = choice->band_rows,
        .walks = (int)cvk_groups_walks(layer, choice),
        .chunks = cvk_make_divisor(cvk_groups_chunks(layer, choice)),
        .strips = cvk_make_divisor(cvk_groups_strips(layer, choice)),
        .row_step = cvk_make_divisor(layer->row_step),
        .in_period = cvk_make_divisor(layer->period * conv->stride[CVK_W]),
        .out_period = cvk_make_divisor(layer->period * conv->upsample[CVK_W]),
        .conv = cvk_definition_of(conv),
    };
}

void cvk_define_groups_filter(const cvk_grouped *layer, cvk_program *program) {
    const cvk_view *view = &layer->conv.filter;
    const cvk_filter_run *run = &layer->filter;
    const int64_t k = run->rows_are_inputs ? view->outer : run->pitch;
    const int64_t c = run->rows_are_inputs ? run->pitch : view->channel;
    cvk_define_type(program, "OUT_TYPE", layer->conv.out.place.type);
    cvk_define(program, "FILTER_ROWS", run->rows);
    cvk_define(program, "FILTER_ROW", run->row);
    cvk_define(program, "FILTER_PITCH", run->pitch);
    cvk_define(program, "FILTER_ORIGIN", run->origin);
    cvk_define(program, "FILTER_K", k);
    cvk_define(program, "FILTER_C", c);
    cvk_define(program, "FILTER_H", view->axis[CVK_H]);
    cvk_define(program, "FILTER_W", view->axis[CVK_W]);
    cvk_define(program, "FILTER_IS_ALIGNED", view->place.alignment >= 16 && run->origin % 8 == 0);
    cvk_define(program, "FILTER_HAS_PAIRS",
               c == 1 && (layer->conv.c | k | view->axis[CVK_H] | view->axis[CVK_W]) % 2 == 0);
}
