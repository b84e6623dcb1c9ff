/* The kernels of stem.cu, named for the tile, a warp's channels and the warps. */
#include "core/arithmetic.h"
#include "cuda/choice/stem_tiles.h"

enum { WARP_PIXELS = 32, MOST_REGISTERS = 232, MOST_CHANNEL_WARPS = 4, WIDTHS_TRIED = 2 };

static int64_t step_count(const cvk_stem *stem) { return cvk_ceil_div(stem->entries, 16); }

/* Whether the result consists of aligned runs of so many elements. */
static bool has_runs_of(const cvk_conv *conv, int64_t run) {
    if (!cvk_stem_is_planar(conv)) return conv->k % run == 0 && cvk_view_is_aligned(&conv->out, 2 * run);
    const int64_t width = conv->output[CVK_W];
    return width % run == 0 && cvk_stem_row_copy(&conv->out, true, width).unit >= run;
}

static bool stores_directly(const cvk_conv *conv, const cvk_stem_choice *choice) {
    return has_runs_of(conv, cvk_stem_is_planar(conv) ? 8 : cvk_gcd(8, choice->warp_channels / 4));
}

static int64_t staged_unit(const cvk_conv *conv) { return has_runs_of(conv, 2) ? 2 : 1; }

/* Enough that nothing spills. */
static int64_t register_count(const cvk_stem *stem, const cvk_stem_choice *choice) {
    const cvk_conv *conv = stem->conv;
    const int64_t eights = choice->warp_channels / 8, steps = step_count(stem);
    const int64_t terms = !!(conv->epilogue.features & CVK_BIAS) + !!(conv->epilogue.features & CVK_CHANNEL_SCALES);
    const int64_t held = cvk_stem_is_planar(conv) ? 6 + terms : 4 + 2 * terms;
    return eights * (2 * steps + held) + (stem->paired ? 1 : 4) * steps + (terms > 1 ? 68 : 52);
}

static int64_t staged_channels(const cvk_conv *conv, const cvk_stem_choice *choice) {
    return stores_directly(conv, choice) ? 0 : cvk_min(conv->k, (int64_t)choice->warps_k * choice->warp_channels);
}

static int64_t staging_bytes(const cvk_conv *conv, const cvk_stem_choice *choice) {
    const int64_t channel = 2L * choice->height * choice->width;
    return (cvk_stem_is_planar(conv) ? cvk_round_up(channel, 128) + 64 : channel) * choice->warps_k *
           choice->warp_channels;
}

/* That a warp makes for its pixels of a turn, where a line takes a sector more than its length, and a store's time to
 * find. */
static double staged_stores(const cvk_conv *conv, const cvk_stem_choice *choice) {
    const int64_t channels = staged_channels(conv, choice),
                  length = choice->width * (cvk_stem_is_planar(conv) ? 1 : channels);
    if (!channels) return 0;
    const int64_t stores = cvk_ceil_div(length + 16 - staged_unit(conv), 32 * staged_unit(conv));
    return (double)(WARP_PIXELS * channels * (stores + 1)) / (double)(length * choice->warps_k);
}

static double gather_turns(const cvk_stem *stem) {
    int64_t windows[8];
    for (int quad = 0; quad < 8; quad++)
        windows[quad] = 2 * stem->conv->stride[CVK_W] * stem->pixel_pitch * (quad / 2 * 8 + quad % 2);
    return cvk_stem_bank_turns(windows, 2 * cvk_min(8, stem->conv->taps[CVK_W] * stem->row_channels));
}

static cvk_stem_needs needs(const cvk_stem *stem, const cvk_stem_choice *choice) {
    const cvk_conv *conv = stem->conv;
    const int64_t steps = step_count(stem), channels = choice->warp_channels;
    const int64_t filter = choice->warps_k * channels * (32 * steps + 16);
    const double staged = staged_stores(conv, choice);
    const double loads = (double)steps * (stem->paired ? 8 : 16), products = (double)(steps * channels) / 4;
    const double finishing = (double)channels * (conv->epilogue.activation > CVK_CLAMP ? 8
                                                 : cvk_has_epilogue(&conv->epilogue)   ? 3
                                                                                       : 1);
    return (cvk_stem_needs){
        .registers = register_count(stem, choice),
        .stage_bytes = cvk_stem_patch_bytes(stem, choice),
        .other_bytes = filter + (staged > 0 ? staging_bytes(conv, choice) : 0),
        .turn_pixels = WARP_PIXELS * choice->warps / choice->warps_k,
        .products = products,
        .accesses = loads * gather_turns(stem) + (double)channels + 4 * staged,
        .instructions = products + 1.8 * loads + finishing + staged * (cvk_stem_is_planar(conv) ? 10 : 26) + 70,
        .fixed_clocks = 1000 + (double)filter / 15,
    };
}

static const cvk_stem_kind kind = {"stem_mma", 8, needs, false};

/* Tries the widest shares of the channels that fit a warp's registers and are not left too empty. */
static void list(const cvk_listing *listing, const cvk_primitive *primitive) {
    static const int32_t widths[] = {128, 96, 64, 48, 32, 16, 8};
    const cvk_conv *conv = &primitive->conv;
    cvk_stem stem;
    if (!cvk_describe_forward_stem(listing->gpu, primitive, &stem)) return;
    const int count = CVK_COUNT(widths) - cvk_stem_is_planar(conv);
    for (int i = 0, tried = 0; i < count && tried < (widths[i] < 32 ? 1 : WIDTHS_TRIED); i++) {
        cvk_stem_choice choice = {.warp_channels = widths[i], .warps_e = 1};
        const int64_t parts = cvk_ceil_div(conv->k, widths[i]);
        if (register_count(&stem, &choice) > MOST_REGISTERS ||
            (i + 1 < count && parts * widths[i] * 3 > cvk_round_up(conv->k, 8) * 4))
            continue;
        tried++;
        choice.warps_k = (int32_t)cvk_ceil_div(parts, cvk_ceil_div(parts, MOST_CHANNEL_WARPS));
        for (int warps = 4; warps <= 8; warps += 4) {
            choice.warps = warps / choice.warps_k * choice.warps_k;
            cvk_list_stem_tiles(listing, &kind, &stem, choice);
        }
    }
}

static void configure(const cvk_gpu *gpu, const cvk_step *step, const void *chosen, cvk_program *program,
                      cvk_launch *launch) {
    const cvk_stem_choice *choice = chosen;
    const cvk_conv *conv = &step->primitive.conv;
    cvk_stem stem;
    if (!cvk_describe_stem(gpu, conv, &stem)) return;
    cvk_configure_stem(&stem, choice, program, launch);
    cvk_define_type(program, "OUT_TYPE", conv->out.place.type);
    cvk_define(program, "STAGED_UNIT", staged_unit(conv));
    cvk_define(program, "STAGED_CHANNELS", staged_channels(conv, choice));
    launch->shared_bytes = (unsigned)cvk_stem_shared_bytes(&kind, &stem, choice);
}

const cvk_kernel_source cvk_stem_source = {"stem", 1 << CVK_CONTRACT, list, configure};
