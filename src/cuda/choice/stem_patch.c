#include "cuda/choice/stem_patch.h"

#include <math.h>
#include <stdlib.h>

#include "core/arithmetic.h"
#include "core/phases.h"

enum { PIECE = 8, MOST_ENTRIES = 512, WIDEST_PITCH = 32, MOST_STEP = 64, MOST_CHANNELS = 8, LARGEST_BOX = 256 };

/* Leaves room for tiles that overhang. */
static const double largest_count = 0x1p29;

static double span_of(const cvk_view *view, int64_t channels, const int64_t sizes[CVK_AXES]) {
    double span = (double)channels * fabs((double)view->channel);
    for (int axis = 0; axis < CVK_AXES; axis++) span += (double)sizes[axis] * fmax(1, fabs((double)view->axis[axis]));
    return span;
}

static bool counts_fit(const cvk_conv *conv) {
    double largest = fmax(span_of(&conv->in, conv->c, conv->input), span_of(&conv->out, conv->k, conv->output));
    largest =
        fmax(largest, span_of(&conv->filter, conv->c, conv->taps) + (double)conv->k * fabs((double)conv->filter.outer));
    for (int axis = 0; axis < CVK_AXES; axis++) {
        if (conv->stride[axis] > MOST_STEP || conv->dilation[axis] > MOST_STEP) return false;
        const double reach = (double)conv->output[axis] * (double)conv->stride[axis] + fabs((double)conv->pad[axis]);
        largest = fmax(largest, reach * fmax((double)conv->c, axis == CVK_W ? (double)conv->in.axis[axis] : 1));
    }
    return fmax(largest, (double)cvk_conv_pixels(conv)) <= largest_count && conv->k <= UINT16_MAX;
}

cvk_row_copy cvk_stem_row_copy(const cvk_view *view, bool along_w, int64_t length) {
    const int64_t between = along_w ? (view->channel == 1 ? 0 : view->channel) : view->axis[CVK_W];
    const int64_t steps = view->place.alignment / 2 | view->outer | view->axis[CVK_D] | view->axis[CVK_H] | between;
    if (steps % PIECE == 0) return (cvk_row_copy){PIECE, length % PIECE != 0};
    return (cvk_row_copy){cvk_gcd(PIECE, steps | length), false};
}

bool cvk_describe_stem(const cvk_gpu *gpu, const cvk_conv *conv, cvk_stem *stem) {
    const int32_t type = conv->in.place.type;
    const int64_t taps = cvk_volume(conv->taps);
    if ((type != CVK_F16 && type != CVK_BF16) || conv->groups > 1 || conv->c > MOST_ENTRIES || !taps ||
        taps > MOST_ENTRIES || cvk_is_upsampled(conv) || !counts_fit(conv))
        return false;
    const int64_t channels = conv->in.channel == 1 ? conv->c : 1;
    const int64_t pitch = conv->input[CVK_W] > 1 ? conv->in.axis[CVK_W] : channels;
    /* Padding is told by the place in a row, which overlapping pixels would share with it. */
    if (pitch < 1 || pitch > WIDEST_PITCH || (pitch < channels && cvk_axis_is_padded(conv, CVK_W))) return false;
    *stem = (cvk_stem){.gpu = gpu,
                       .conv = conv,
                       .planes = conv->c / channels,
                       .row_channels = channels,
                       .pixel_pitch = pitch,
                       .row_length = (conv->input[CVK_W] - 1) * pitch + channels,
                       .lead = (-conv->pad[CVK_W] * pitch % PIECE + PIECE) % PIECE};
    stem->copy = cvk_stem_row_copy(&conv->in, true, stem->row_length);
    stem->paired =
        conv->stride[CVK_W] * pitch % 2 == 0 && (conv->taps[CVK_W] == 1 || conv->dilation[CVK_W] * pitch == channels);
    const int64_t run = conv->taps[CVK_W] * channels;
    stem->entries = stem->planes * conv->taps[CVK_D] * conv->taps[CVK_H] *
                    (stem->paired ? cvk_round_up(stem->lead % 2 + run, 2) : run);
    return stem->entries <= MOST_ENTRIES && (conv->taps[CVK_W] > 1 ? conv->c : stem->planes) <= MOST_CHANNELS;
}

bool cvk_describe_forward_stem(const cvk_gpu *gpu, const cvk_primitive *primitive, cvk_stem *stem) {
    const cvk_conv *conv = &primitive->conv;
    return !primitive->tabulated && !(conv->epilogue.features & CVK_RESIDUAL) &&
           conv->filter.place.type == conv->in.place.type && conv->out.place.type == conv->in.place.type &&
           cvk_describe_stem(gpu, conv, stem);
}

bool cvk_stem_is_planar(const cvk_conv *conv) {
    return conv->output[CVK_W] > 1 && conv->out.axis[CVK_W] == 1 && (conv->k == 1 || conv->out.channel != 1);
}

static int64_t tile_side(const cvk_stem_choice *choice, int axis) {
    return axis == CVK_W ? choice->width : axis == CVK_H ? choice->height : 1;
}

/* Along W, in elements. */
static int64_t patch_side(const cvk_stem *stem, const cvk_stem_choice *choice, int axis) {
    const cvk_conv *conv = stem->conv;
    const int64_t last =
        (tile_side(choice, axis) - 1) * conv->stride[axis] + (conv->taps[axis] - 1) * conv->dilation[axis];
    return axis == CVK_W ? cvk_round_up(stem->lead + last * stem->pixel_pitch + stem->row_channels, PIECE) : last + 1;
}

int64_t cvk_stem_patch_bytes(const cvk_stem *stem, const cvk_stem_choice *choice) {
    const int64_t rows = stem->planes * patch_side(stem, choice, CVK_D) * patch_side(stem, choice, CVK_H);
    return cvk_round_up(rows * 2 * patch_side(stem, choice, CVK_W), CVK_STEM_BOX_ALIGNMENT);
}

cvk_map_layout cvk_stem_map(const cvk_gpu *gpu, const cvk_view *view, const cvk_box_axis axes[5]) {
    if (gpu->architecture != CVK_HOPPER || view->place.alignment < 16) return (cvk_map_layout){0};
    const int64_t unit = axes[0].size > LARGEST_BOX && axes[0].extent % 2 == 0 ? 2 : 1;
    cvk_map_layout map = {.rank = 5, .type = unit == 2 ? CVK_I32 : view->place.type, .unswizzled = true};
    for (int i = 0; i < 5; i++) {
        const int64_t per = i ? 1 : unit, stride = i && axes[i].extent > 1 ? axes[i].stride : PIECE;
        if (axes[i].size > LARGEST_BOX * per || stride <= 0 || stride % PIECE || stride >> 38)
            return (cvk_map_layout){0};
        map.sizes[i] = (uint64_t)(axes[i].extent / per);
        map.box[i] = (uint32_t)(axes[i].size / per);
        map.steps[i] = 1;
        if (i) map.strides[i - 1] = 2 * (uint64_t)stride;
    }
    return map;
}

cvk_map_layout cvk_stem_patch_map(const cvk_stem *stem, const cvk_stem_choice *choice) {
    const cvk_conv *conv = stem->conv;
    const cvk_box_axis axes[] = {{patch_side(stem, choice, CVK_W), stem->row_length, 1},
                                 {patch_side(stem, choice, CVK_H), conv->input[CVK_H], conv->in.axis[CVK_H]},
                                 {patch_side(stem, choice, CVK_D), conv->input[CVK_D], conv->in.axis[CVK_D]},
                                 {stem->planes, stem->planes, conv->in.channel},
                                 {1, conv->n, conv->in.outer}};
    return cvk_stem_map(stem->gpu, &conv->in, axes);
}

int64_t cvk_stem_map_unit(const cvk_map_layout *map) { return !map->rank ? 0 : map->type == CVK_I32 ? 2 : 1; }

static int64_t tiles_along(const cvk_conv *conv, const cvk_stem_choice *choice, int axis) {
    return cvk_ceil_div(conv->output[axis], tile_side(choice, axis));
}

int64_t cvk_stem_tiles(const cvk_conv *conv, const cvk_stem_choice *choice) {
    return conv->n * conv->output[CVK_D] * tiles_along(conv, choice, CVK_H) * tiles_along(conv, choice, CVK_W);
}

int64_t cvk_stem_channel_blocks(const cvk_conv *conv, const cvk_stem_choice *choice) {
    return cvk_ceil_div(conv->k, (int64_t)choice->warps_k * choice->warp_channels);
}

int64_t cvk_stem_blocks(const cvk_stem *stem, const cvk_stem_choice *choice) {
    const int64_t resident =
        (int64_t)stem->gpu->sms * choice->blocks_per_sm / cvk_stem_channel_blocks(stem->conv, choice);
    const int64_t tiles = cvk_stem_tiles(stem->conv, choice), most = cvk_max(1, resident);
    /* With an SM each, the fewest that need no more rounds are no slower, and leave fewer partial sums. */
    return choice->blocks_per_sm == 1 ? cvk_ceil_div(tiles, cvk_ceil_div(tiles, most)) : cvk_min(tiles, most);
}

static cvk_stem_strides strides_of(const cvk_view *view) {
    return (cvk_stem_strides){
        view->outer, (int)view->channel, {(int)view->axis[0], (int)view->axis[1], (int)view->axis[2]}};
}

static void define_patch(cvk_program *program, const cvk_stem *stem, const cvk_stem_choice *choice) {
    const cvk_conv *conv = stem->conv;
    for (int axis = 0; axis < CVK_AXES; axis++) {
        const char name = "DHW"[axis];
        cvk_program_append(program, "#define TAPS_%c %d\n#define STRIDE_%c %d\n", name, (int)conv->taps[axis], name,
                           (int)conv->stride[axis]);
        cvk_program_append(program, "#define DILATION_%c %d\n#define PATCH_%c %d\n", name, (int)conv->dilation[axis],
                           name, (int)patch_side(stem, choice, axis));
    }
    cvk_define(program, "PLANES", stem->planes);
    cvk_define(program, "ROW_CHANNELS", stem->row_channels);
    cvk_define(program, "PIXEL_PITCH", stem->pixel_pitch);
    cvk_define(program, "ROW_BYTES", 2 * patch_side(stem, choice, CVK_W));
    cvk_define(program, "LEAD", stem->lead);
    cvk_define(program, "PAIRED", stem->paired);
    cvk_define(program, "PATCH_UNIT", stem->copy.unit);
    cvk_define(program, "PATCH_RAGGED", stem->copy.ragged);
}

void cvk_configure_stem(const cvk_stem *stem, const cvk_stem_choice *choice, cvk_program *program, cvk_launch *launch) {
    const cvk_conv *conv = stem->conv;
    cvk_define_type(program, "IN_TYPE", conv->in.place.type);
    define_patch(program, stem, choice);
    launch->takes_maps = true;
    launch->maps[CVK_MAP_A] = cvk_stem_patch_map(stem, choice);
    cvk_define(program, "PATCH_MAP_UNIT", cvk_stem_map_unit(&launch->maps[CVK_MAP_A]));
    cvk_define(program, "TILE_H", choice->height);
    cvk_define(program, "TILE_W", choice->width);
    cvk_define(program, "WARPS", choice->warps);
    cvk_define(program, "WARPS_K", choice->warps_k);
    cvk_define(program, "WARP_CHANNELS", choice->warp_channels);
    cvk_define(program, "STAGES", choice->stages);
    cvk_define(program, "BLOCKS_PER_SM", choice->blocks_per_sm);
    cvk_define(program, "PLANAR", cvk_stem_is_planar(conv));
    cvk_define(program, "K_FASTEST", conv->k > 1 && llabs(conv->filter.outer) < llabs(conv->filter.channel));

    cvk_stem_arguments *arguments = &launch->arguments.stem;
    *arguments = (cvk_stem_arguments){.tiles = (int)cvk_stem_tiles(conv, choice),
                                      .k = (int)conv->k,
                                      .in_strides = strides_of(&conv->in),
                                      .filter_strides = strides_of(&conv->filter),
                                      .out_strides = strides_of(&conv->out),
                                      .conv = cvk_definition_of(conv)};
    for (int axis = 0; axis < CVK_AXES; axis++) {
        arguments->input[axis] = (int)(axis == CVK_W ? stem->row_length : conv->input[axis]);
        arguments->pad[axis] =
            (int)(axis == CVK_W ? conv->pad[axis] * stem->pixel_pitch + stem->lead : conv->pad[axis]);
        arguments->output[axis] = (int)conv->output[axis];
        arguments->tile_counts[axis] = cvk_make_divisor(tiles_along(conv, choice, axis));
    }
    launch->blocks[0] = (unsigned)cvk_stem_blocks(stem, choice);
    launch->blocks[1] = (unsigned)cvk_stem_channel_blocks(conv, choice);
    launch->threads = 32 * (unsigned)choice->warps;
}
