/* The kernels of stem_band.cu, named for the tile, the channels and the warps. */
#include "core/arithmetic.h"
#include "cuda/choice/stem_tiles.h"

enum { WARP_PIXELS = 128, MOST_CHANNELS = 8, MOST_REGISTERS = 255, WARPS = 4 };

static int64_t step_count(const cvk_stem *stem) {
    const cvk_conv *conv = stem->conv;
    const int64_t last = 7 * conv->stride[CVK_W] + (conv->taps[CVK_W] - 1) * conv->dilation[CVK_W];
    const int64_t pieces = cvk_ceil_div(stem->lead + last * stem->pixel_pitch + stem->row_channels, 8);
    return cvk_ceil_div(stem->planes * conv->taps[CVK_D] * conv->taps[CVK_H] * pieces, 2);
}

static bool has_dense_rows(const cvk_conv *conv) {
    return cvk_stem_is_planar(conv) || (conv->out.channel == 1 && conv->out.axis[CVK_W] == conv->k);
}

static bool stores_words(const cvk_conv *conv) {
    const int64_t length = conv->output[CVK_W] * conv->out.axis[CVK_W];
    return length % 2 == 0 && cvk_stem_row_copy(&conv->out, true, length).unit > 1;
}

/* Enough that nothing spills. */
static int64_t register_count(const cvk_stem *stem) {
    const cvk_conv *conv = stem->conv;
    const int64_t terms = !!(conv->epilogue.features & CVK_BIAS) + !!(conv->epilogue.features & CVK_CHANNEL_SCALES);
    return conv->k * (2 * step_count(stem) + 4 + 2 * terms) + 50;
}

static cvk_stem_needs needs(const cvk_stem *stem, const cvk_stem_choice *choice) {
    const cvk_conv *conv = stem->conv;
    const int64_t k = conv->k, steps = step_count(stem), band = 8 * k * (32 * steps + 16);
    const bool planar = cvk_stem_is_planar(conv);
    /* The 8 rows of an ldmatrix share banks unless they are an odd number of pieces apart, and in one row of the tile.
     */
    const double turns = (double)cvk_gcd(8, conv->stride[CVK_W] * stem->pixel_pitch) * (choice->width % 64 ? 1.5 : 1);
    const double stores = (double)k * (stores_words(conv) ? 2 : 4);
    return (cvk_stem_needs){
        .registers = register_count(stem),
        .stage_bytes = cvk_stem_patch_bytes(stem, choice),
        .other_bytes = band + (planar ? 0 : 2 * (k | 1) * WARP_PIXELS * WARPS),
        .turn_pixels = (int64_t)WARP_PIXELS * WARPS,
        .products = (double)(steps * k),
        .accesses = 4 * (double)steps * turns + 2 * stores + (planar ? 0 : 4 * (double)k),
        .instructions = (double)(steps * (k + 1) + k * (planar ? 16 : 44)) + 2 * stores + 40,
        .fixed_clocks = 1200 + (double)band / 15,
    };
}

static const cvk_stem_kind kind = {"stem_band", 8, needs, false};

static void list(const cvk_listing *listing, const cvk_primitive *primitive) {
    const cvk_conv *conv = &primitive->conv;
    cvk_stem stem;
    if (conv->k > MOST_CHANNELS || !has_dense_rows(conv) ||
        !cvk_describe_forward_stem(listing->gpu, primitive, &stem) || register_count(&stem) > MOST_REGISTERS)
        return;
    cvk_list_stem_tiles(
        listing, &kind, &stem,
        (cvk_stem_choice){.warps = WARPS, .warp_channels = (int32_t)conv->k, .warps_k = 1, .warps_e = 1});
}

static void configure(const cvk_gpu *gpu, const cvk_step *step, const void *chosen, cvk_program *program,
                      cvk_launch *launch) {
    const cvk_conv *conv = &step->primitive.conv;
    cvk_stem stem;
    if (!cvk_describe_stem(gpu, conv, &stem)) return;
    cvk_configure_stem(&stem, chosen, program, launch);
    cvk_define_type(program, "OUT_TYPE", conv->out.place.type);
    cvk_define(program, "STORES_WORDS", stores_words(conv));
    launch->shared_bytes = (unsigned)cvk_stem_shared_bytes(&kind, &stem, chosen);
}

const cvk_kernel_source cvk_stem_band_source = {"stem_band", 1 << CVK_CONTRACT, list, configure};
