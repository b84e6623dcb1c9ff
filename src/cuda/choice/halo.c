/* The layers that halo.cu takes, and its launches. */
#include "cuda/choice/halo.h"

#include <stdio.h>
#include <stdlib.h>

#include "core/types.h"
#include "cuda/choice/taps.h"
#include "cuda/choice/tma.h"
#include "cuda/choice/wgmma.h"

enum { ELEMENT_BYTES = 2, UNIT = 8, MOST_TAPS = 256, LONGEST_SPAN = 512, LONGEST_STACKED_ROW = 112 };
static const int64_t size_limit = INT64_C(1) << 30;

/* Makes the rows of a 2D layer its planes, so that a block can roll through them. */
static void lift_rows(cvk_conv *conv) {
    int64_t *const fields[] = {conv->input,    conv->output,  conv->taps,        conv->pad,
                               conv->dilation, conv->in.axis, conv->filter.axis, conv->out.axis};
    for (int i = 0; i < CVK_COUNT(fields); i++) {
        const int64_t unit = fields[i][CVK_D];
        fields[i][CVK_D] = fields[i][CVK_H];
        fields[i][CVK_H] = unit;
    }
}

/* Makes the images of a 1D layer the rows of one, so that a tile can hold several. */
static void stack_images(cvk_conv *conv) {
    for (int axis = CVK_D; axis <= CVK_H; axis++)
        if (conv->taps[axis] != 1 || conv->output[axis] > 1 || conv->pad[axis]) return;
    conv->input[CVK_H] = conv->output[CVK_H] = conv->n;
    conv->in.axis[CVK_H] = conv->in.outer;
    conv->out.axis[CVK_H] = conv->out.outer;
    conv->n = 1;
}

/* 0 unless the view's rows are contiguous. */
static int32_t longest_run(const cvk_view *view, int64_t width) {
    const int64_t offsets = width | view->group | view->outer | view->channel | view->axis[CVK_D] | view->axis[CVK_H];
    const int32_t run = (int32_t)cvk_gcd(offsets | view->place.alignment / ELEMENT_BYTES, UNIT);
    return view->axis[CVK_W] == 1 && run > 1 ? run : 0;
}

static int32_t tap_stride_of(const cvk_conv *conv) {
    const int64_t sign = conv->filter.axis[conv->taps[CVK_W] > 1 ? CVK_W : CVK_H] < 0 ? -1 : 1;
    int64_t stride = sign;
    for (int axis = CVK_W; axis >= CVK_D; stride *= conv->taps[axis--])
        if (conv->taps[axis] > 1 && conv->filter.axis[axis] != stride) return 0;
    return (int32_t)sign;
}

static cvk_halo_layer layer_of(const cvk_conv *conv, bool lifted) {
    cvk_halo_layer layer = {.conv = cvk_with_taps_restored(conv),
                            .lifted = lifted,
                            .has_planar_input = conv->in.channel != 1,
                            .out_run = longest_run(&conv->out, conv->output[CVK_W])};
    layer.tap_stride = tap_stride_of(&layer.conv);
    layer.lies_across = layer.tap_stride ? conv->filter.outer < conv->filter.channel : cvk_filter_lies_across(conv);
    if (conv->output[CVK_W] <= LONGEST_STACKED_ROW) stack_images(&layer.conv);
    if (lifted) lift_rows(&layer.conv);
    return layer;
}

static bool is_plain(const cvk_conv *conv) {
    const int32_t type = conv->in.place.type;
    for (int axis = 0; axis < CVK_AXES; axis++)
        if (conv->stride[axis] > 1 || conv->upsample[axis] > 1) return false;
    return (type == CVK_F16 || type == CVK_BF16) && conv->filter.place.type == type && conv->out.place.type == type;
}

static bool accepts(const cvk_halo_layer *layer) {
    const cvk_conv *conv = &layer->conv;
    for (int axis = 0; axis < CVK_AXES; axis++)
        if (!conv->taps[axis] || conv->taps[axis] > MOST_TAPS || cvk_halo_span(conv, axis) > LONGEST_SPAN ||
            conv->input[axis] > size_limit || llabs(conv->pad[axis]) > LONGEST_SPAN)
            return false;
    return cvk_volume(conv->taps) > 1 && cvk_volume(conv->taps) <= MOST_TAPS && cvk_min(conv->c, conv->k) >= UNIT &&
           conv->groups * cvk_max(conv->c, conv->k) <= size_limit && cvk_conv_pixels(conv) <= size_limit &&
           cvk_halo_has_maps(layer);
}

static void write_name(char *name, const cvk_halo_choice *choice) {
    static const char orders[] = {[CVK_HALO_STRIPS] = 's', [CVK_HALO_ROWS] = 'l', [CVK_HALO_RASTER] = 'r'};
    const char *parts = choice->channel_parts > 1 ? "_k2" : choice->parts_across * choice->parts_down > 1 ? "_p2" : "";
    const char *crew = choice->teams > 1 ? "_teams" : parts;
    const char *walk = choice->lifted ? "_rows" : choice->rolls ? "_planes" : "";
    snprintf(name, CVK_KERNEL_NAME_BYTES, "halo_%c%c_%dx%dx%dx%d%s%s%s", choice->filter_first ? 'n' : 'm',
             orders[choice->order], choice->parts_across * choice->part_w, choice->parts_down * choice->part_h,
             choice->tile_k, choice->chunk, crew, walk, choice->resident ? "_resident" : "");
}

static void list(const cvk_listing *listing, const cvk_primitive *primitive) {
    if (listing->gpu->architecture != CVK_HOPPER || primitive->tabulated || !is_plain(&primitive->conv)) return;
    cvk_halo_ranking ranking = {0};
    for (int lifted = 0; lifted < 2; lifted++) {
        const cvk_halo_layer layer = layer_of(&primitive->conv, lifted);
        if (accepts(&layer)) cvk_halo_rank_tiles(listing->gpu, &layer, &ranking);
        if (layer.conv.taps[CVK_D] > 1 || layer.conv.output[CVK_D] > 1 || layer.conv.taps[CVK_H] == 1) break;
    }
    for (int i = 0; i < ranking.count; i++) {
        cvk_kernel kernel = {.seconds = ranking.entries[i].seconds, .uses_matrix_units = true};
        write_name(kernel.name, &ranking.entries[i].choice);
        cvk_list_kernel(listing, &kernel, &ranking.entries[i].choice, sizeof(cvk_halo_choice));
    }
}

/* Whether the multiplying warps need some of the loading warps' registers. */
static bool trades_registers(const cvk_conv *conv, const cvk_halo_sizes *sizes) {
    return sizes->sums > (cvk_has_epilogue(&conv->epilogue) ? 64 : 128);
}

static void define_macros(cvk_program *program, const cvk_halo_layer *layer, const cvk_halo_choice *choice,
                          const cvk_halo_sizes *sizes) {
    const cvk_conv *conv = &layer->conv;
    const struct {
        const char *name;
        int64_t value;
    } macros[] = {{"TAPS_D", conv->taps[CVK_D]},
                  {"TAPS_H", conv->taps[CVK_H]},
                  {"TAPS_W", conv->taps[CVK_W]},
                  {"DILATION_H", conv->dilation[CVK_H]},
                  {"DILATION_W", conv->dilation[CVK_W]},
                  {"FILTER_FIRST", choice->filter_first},
                  {"TRADES_REGISTERS", trades_registers(conv, sizes)},
                  {"ORDER", choice->order},
                  {"ROLLS", choice->rolls},
                  {"RESIDENT", choice->resident},
                  {"BLOCK_PIXELS", choice->block_pixels},
                  {"BLOCKS", choice->blocks},
                  {"PART_W", choice->part_w},
                  {"PART_H", choice->part_h},
                  {"PARTS_ACROSS", choice->parts_across},
                  {"PARTS_DOWN", choice->parts_down},
                  {"CHANNEL_PARTS", choice->channel_parts},
                  {"TEAMS", choice->teams},
                  {"TILE_K", choice->tile_k},
                  {"CHUNK", choice->chunk},
                  {"STEP_TAPS", choice->step_taps},
                  {"PATCH_W", sizes->patch_w},
                  {"PATCH_BOX", sizes->patch_box},
                  {"TAP_STRIDE", layer->tap_stride},
                  {"FILTER_BOX", layer->lies_across ? cvk_halo_box(choice->tile_k) : 0},
                  {"OUT_BOX", cvk_halo_box(sizes->part_k)},
                  {"PLANE_BOX", sizes->plane_box},
                  {"PLANE_ROWS", sizes->plane_rows},
                  {"FLAT_W", sizes->flat_w},
                  {"IN_SKEW", sizes->skew},
                  {"OUT_RUN", layer->out_run}};
    for (int i = 0; i < CVK_COUNT(macros); i++) cvk_define(program, macros[i].name, macros[i].value);
    const int32_t type = conv->in.place.type;
    cvk_define_type(program, "IN_TYPE", type);
    cvk_define_type(program, "OUT_TYPE", type);
    cvk_define_wgmma(program, type, type, cvk_halo_width(conv, choice));
}

static cvk_halo_arguments arguments_of(const cvk_conv *conv, const cvk_halo_choice *choice,
                                       const cvk_halo_sizes *sizes) {
    cvk_halo_arguments arguments = {.jobs = (int)sizes->jobs,
                                    .c = (int)conv->c,
                                    .k = (int)conv->k,
                                    .chunks = (int)sizes->chunks,
                                    .k_tiles = cvk_make_divisor(sizes->k_tiles),
                                    .groups = cvk_make_divisor(conv->groups),
                                    .segments = cvk_make_divisor(sizes->segments),
                                    .tiles_across = cvk_make_divisor(sizes->tiles_across),
                                    .tiles_down = cvk_make_divisor(sizes->tiles_down),
                                    .segment_planes = choice->segment_planes,
                                    .plane_dilation = (int)conv->dilation[CVK_D],
                                    .image_is_a_copy = conv->in.place.buffer > CVK_BUFFER_B,
                                    .layout = cvk_halo_layout_of(choice, sizes),
                                    .out_strides = cvk_strides_of(&conv->out)};
    for (int axis = 0; axis < CVK_AXES; axis++) {
        arguments.input[axis] = (int)conv->input[axis];
        arguments.output[axis] = (int)conv->output[axis];
        arguments.pad[axis] = (int)conv->pad[axis];
    }
    return arguments;
}

static void configure(const cvk_gpu *gpu, const cvk_step *step, const void *chosen, cvk_program *program,
                      cvk_launch *launch) {
    const cvk_halo_choice *choice = chosen;
    const cvk_halo_layer layer = layer_of(&step->primitive.conv, choice->lifted);
    const cvk_conv *conv = &layer.conv;
    const cvk_halo_sizes sizes = cvk_halo_sizes_of(&layer, choice);
    define_macros(program, &layer, choice, &sizes);

    launch->arguments.halo = arguments_of(conv, choice, &sizes);
    cvk_halo_lay_out_maps(&layer, choice, &sizes, launch);
    launch->starts_early = cvk_may_start_early(gpu, step);
    launch->blocks[0] = (unsigned)choice->grid;
    launch->blocks[1] = 1;
    launch->threads =
        (unsigned)(128 * sizes.warpgroups + (layer.has_planar_input || trades_registers(conv, &sizes) ? 128 : 64));
    launch->shared_bytes = (unsigned)cvk_halo_shared_bytes(choice, &sizes);
}

const cvk_kernel_source cvk_halo_source = {"halo", 1 << CVK_CONTRACT, list, configure};
