/* The kernels of stem_correlate.cu, named for the tile, a warp's channels and the warps. */
#include "core/arithmetic.h"
#include "core/types.h"
#include "cuda/choice/stem_tiles.h"
#include "cuda/choice/taps.h"

enum { WARPS = 8, MOST_REGISTERS = 255, MOST_BLOCK_CHANNELS = 128, LINE_END = 8 };

/* Few output channels are few input channels of the same sum with the tensors exchanged and the taps reversed. */
static bool is_mirrored(const cvk_conv *conv) {
    return conv->k < conv->c && conv->c > 8 && conv->k <= 8 && cvk_volume(conv->stride) == 1;
}

/* Returns the offset of its first tap in the given filter. */
static int64_t mirror(cvk_conv *conv) {
    *conv = cvk_with_taps_restored(conv);
    const cvk_conv given = *conv;
    int64_t first_tap = 0;
    conv->c = given.k, conv->k = given.c;
    conv->in = given.out, conv->out = given.in;
    conv->filter.outer = given.filter.channel, conv->filter.channel = given.filter.outer;
    for (int axis = 0; axis < CVK_AXES; axis++) {
        conv->input[axis] = given.output[axis], conv->output[axis] = given.input[axis];
        conv->pad[axis] = (given.taps[axis] - 1) * given.dilation[axis] - given.pad[axis];
        conv->filter.axis[axis] = -given.filter.axis[axis];
        first_tap += (given.taps[axis] - 1) * given.filter.axis[axis];
    }
    return first_tap;
}

static cvk_row_copy gradient_copy(const cvk_conv *conv) {
    const bool planar = cvk_stem_is_planar(conv);
    return cvk_stem_row_copy(&conv->out, planar, planar ? conv->output[CVK_W] : conv->k);
}

static int64_t sixteens(const cvk_stem *stem, const cvk_stem_choice *choice) {
    return cvk_ceil_div(stem->entries, 16L * choice->warps_e);
}

static int64_t pixel_warps(const cvk_stem_choice *choice) {
    return choice->warps / (choice->warps_k * choice->warps_e);
}

/* TMA fills the end of a line too, which is there to spread the lines over the banks. */
static cvk_map_layout gradient_map(const cvk_stem *stem, const cvk_stem_choice *choice) {
    const cvk_conv *conv = stem->conv;
    const bool planar = cvk_stem_is_planar(conv);
    const cvk_box_axis k = {(int64_t)choice->warps_k * choice->warp_channels + (planar ? 0 : LINE_END), conv->k,
                            conv->out.channel};
    const cvk_box_axis x = {choice->width + (planar ? LINE_END : 0), conv->output[CVK_W], conv->out.axis[CVK_W]};
    const cvk_box_axis axes[] = {planar ? x : k,
                                 planar ? k : x,
                                 {choice->height, conv->output[CVK_H], conv->out.axis[CVK_H]},
                                 {1, conv->output[CVK_D], conv->out.axis[CVK_D]},
                                 {1, conv->n, conv->out.outer}};
    return cvk_stem_map(stem->gpu, &conv->out, axes);
}

static int64_t gradient_bytes(const cvk_conv *conv, const cvk_stem_choice *choice) {
    const int64_t channels = (int64_t)choice->warps_k * choice->warp_channels;
    const int64_t row = choice->width * channels + LINE_END * (cvk_stem_is_planar(conv) ? channels : choice->width);
    return cvk_round_up(2 * row * choice->height, CVK_STEM_BOX_ALIGNMENT);
}

/* Enough that nothing spills. */
static int64_t register_count(const cvk_stem *stem, const cvk_stem_choice *choice) {
    const bool waits = stem->copy.unit == 1 || gradient_copy(stem->conv).unit == 1;
    return sixteens(stem, choice) * (choice->warp_channels / 2 + 2) + choice->warp_channels / 4 + (waits ? 72 : 48);
}

static cvk_stem_needs needs(const cvk_stem *stem, const cvk_stem_choice *choice) {
    const cvk_conv *conv = stem->conv;
    const int64_t channels = (int64_t)choice->warps_k * choice->warp_channels, unit = gradient_copy(conv).unit;
    const int64_t sums = pixel_warps(choice) * channels * 4 * (16 * sixteens(stem, choice) * choice->warps_e + 4);
    const double tiles = (double)sixteens(stem, choice), eights = choice->warp_channels / 8.0;
    const double loads = tiles * (stem->paired ? 4 : 8);
    const double pieces =
        gradient_map(stem, choice).rank ? 0 : (double)channels * choice->height * choice->width / (double)unit;
    return (cvk_stem_needs){
        .registers = register_count(stem, choice),
        .stage_bytes = cvk_stem_patch_bytes(stem, choice) + gradient_bytes(conv, choice),
        .other_bytes = sums,
        .turn_pixels = 16 * pixel_warps(choice),
        .products = tiles * eights,
        .accesses = 1.6 * loads + 2 * eights,
        .instructions = tiles * (eights + 4) + loads + eights / 2 + 4,
        .copied_pieces = unit > 1 ? pieces : 0,
        .waited_pieces = unit > 1 ? 0 : pieces,
        .fixed_clocks = 2300 + (double)sums / 22,
    };
}

static const cvk_stem_kind kind = {"stem_correlate", 16, needs, true};

/* Shares the entries among the fewest warps whose registers hold the sums. */
static bool share_entries(const cvk_stem *stem, cvk_stem_choice *choice) {
    for (choice->warps_e = 1; choice->warps_e * choice->warps_k <= WARPS; choice->warps_e *= 2)
        if (register_count(stem, choice) <= MOST_REGISTERS) return true;
    return false;
}

static void list(const cvk_listing *listing, const cvk_primitive *primitive) {
    cvk_conv conv = primitive->conv;
    const int32_t type = conv.in.place.type, result = conv.filter.place.type;
    cvk_stem stem;
    if (is_mirrored(&conv)) mirror(&conv);
    if (primitive->tabulated || primitive->accumulates || primitive->conv.out.place.type != type ||
        (result != type && result != CVK_F32) || !cvk_describe_stem(listing->gpu, &conv, &stem) ||
        (!cvk_stem_is_planar(&conv) && conv.out.channel != 1))
        return;
    const int64_t channels = cvk_ceil_div(conv.k, cvk_ceil_div(conv.k, MOST_BLOCK_CHANNELS));
    cvk_stem_choice choice = {.warps = WARPS};
    for (choice.warps_k = 1; choice.warps_k <= 4 && choice.warp_channels != 16; choice.warps_k *= 2) {
        choice.warp_channels = (int32_t)cvk_round_up(cvk_ceil_div(channels, choice.warps_k), 16);
        if (share_entries(&stem, &choice)) cvk_list_stem_tiles(listing, &kind, &stem, choice);
    }
}

static void configure(const cvk_gpu *gpu, const cvk_step *step, const void *chosen, cvk_program *program,
                      cvk_launch *launch) {
    const cvk_stem_choice *choice = chosen;
    cvk_conv conv = step->primitive.conv;
    const bool mirrored = is_mirrored(&conv);
    const int64_t first_tap = mirrored ? mirror(&conv) : 0;
    cvk_stem stem;
    if (!cvk_describe_stem(gpu, &conv, &stem)) return;
    cvk_configure_stem(&stem, choice, program, launch);
    cvk_define_type(program, "OUT_TYPE", conv.filter.place.type);
    cvk_define(program, "MIRRORED", mirrored);
    cvk_define(program, "WARPS_E", choice->warps_e);
    cvk_define(program, "GRADIENT_UNIT", gradient_copy(&conv).unit);
    cvk_define(program, "GRADIENT_RAGGED", gradient_copy(&conv).ragged);
    const cvk_map_layout patch = launch->maps[CVK_MAP_A], gradient = gradient_map(&stem, choice);
    cvk_define(program, "GRADIENT_MAP_UNIT", cvk_stem_map_unit(&gradient));
    launch->maps[CVK_MAP_A] = mirrored ? gradient : patch;
    launch->maps[CVK_MAP_B] = mirrored ? patch : gradient;
    launch->arguments.stem.first_tap = (int)first_tap;
    launch->arguments.stem.partial_stride = step->partial_stride;
    launch->shared_bytes = (unsigned)cvk_stem_shared_bytes(&kind, &stem, choice);
}

const cvk_kernel_source cvk_stem_correlate_source = {"stem_correlate", 1 << CVK_CORRELATE, list, configure};
