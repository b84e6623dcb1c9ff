/* The kernels of banded_correlate.cu. */
#include <math.h>

#include "core/arithmetic.h"
#include "cuda/choice/banded_tiling.h"

enum { SPARE_REGISTERS = 52 };

/* Of filter rows whose sums fit a warp's registers beside dy. */
static int64_t most_pairs(const cvk_band_tiling *tiling) {
    const int64_t copies = tiling->choice.strip_rows % 2 ? 16 : 0; /* the compiler makes them for half products */
    const int64_t held = cvk_round_up(tiling->choice.strip_rows, 2) * tiling->choice.blocks + copies;
    return (cvk_band_registers(tiling->gpu) - SPARE_REGISTERS - held) / (4 * (int64_t)cvk_band_distances(tiling));
}

/* The fewest slices of the filter's rows whose sums fit the registers, or a few more if those fill the warps better. */
static bool divide_filter(cvk_band_tiling *tiling) {
    cvk_band_choice *choice = &tiling->choice;
    if (most_pairs(tiling) < 1) return false;
    const int64_t pairs = cvk_ceil_div(tiling->conv->taps[CVK_H], 2), items = (int64_t)choice->down * choice->across;
    const int64_t fewest = cvk_ceil_div(pairs, most_pairs(tiling));
    int64_t least = INT64_MAX;
    for (int64_t slices = fewest; slices <= cvk_min(pairs, 2 * fewest); slices++) {
        const int64_t each = cvk_ceil_div(pairs, slices), jobs = choice->channels * slices;
        const int64_t crews = cvk_min(items, CVK_BAND_WARPS / cvk_gcd(jobs, CVK_BAND_WARPS));
        const int64_t length = cvk_ceil_div(jobs * crews, CVK_BAND_WARPS) * (items / crews) * (4 * each + 1);
        if (length >= least) continue;
        least = length;
        choice->pairs = (int32_t)each;
        choice->crews = (int32_t)crews;
    }
    return true;
}

static bool count(cvk_band_tiling *tiling, cvk_band_work *work) {
    if (!divide_filter(tiling)) return false;
    cvk_band_choice *choice = &tiling->choice;
    const cvk_conv *conv = tiling->conv;
    const int64_t jobs = cvk_ceil_div(conv->taps[CVK_H], 2 * (int64_t)choice->pairs) * choice->channels * choice->crews;
    const int64_t slots = cvk_round_up(jobs, CVK_BAND_WARPS),
                  items = slots * choice->down * choice->across / choice->crews;
    const int64_t row_pairs = cvk_ceil_div(choice->strip_rows, 2), steps = row_pairs + choice->pairs - 1;
    const int64_t totals = cvk_volume(conv->taps) * choice->channels * choice->crews;
    int64_t along_row = 0;
    for (int32_t block = 0; block < choice->blocks; block++) along_row += cvk_band_reach(tiling, block);

    /* Where a strip is a whole image, many steps see nothing but padding. */
    choice->skips_steps = choice->strips == 1 && conv->pad[CVK_H] - tiling->top >= 6;
    const double pad = (double)conv->pad[CVK_H], span = (double)(conv->taps[CVK_H] + choice->strip_rows - 1);
    const double unskipped = choice->skips_steps ? fmax(0.25, 1 - 2 * pad / span * pad / span) : 1;
    const double depth = (double)row_pairs - choice->strip_rows % 2 * (1 - CVK_HALF_PRODUCT);
    const double shuffles = 6.0 * (double)(slots * choice->pairs * cvk_band_distances(tiling));
    choice->keeps_sums = slots / CVK_BAND_WARPS * choice->pairs <= most_pairs(tiling);
    const double each_tile = choice->keeps_sums ? 0 : shuffles;
    const int64_t row_loads = steps * tiling->read_blocks;
    *work = (cvk_band_work){
        .products = (double)(items * choice->pairs * along_row) * depth * unskipped,
        .shared_reads = (double)(4 * items * (row_loads + row_pairs * cvk_ceil_div(choice->blocks, 2))) + each_tile,
        .other = (double)(items * (10 * steps + 60)) + 4 * each_tile,
        .setup = shuffles - each_tile + (double)totals / 8,
        .shared_bytes = 4 * totals};
    return true;
}

static void list(const cvk_listing *listing, const cvk_primitive *primitive) {
    cvk_list_bands(listing, primitive, count);
}

static void configure(const cvk_gpu *gpu, const cvk_step *step, const void *chosen, cvk_program *program,
                      cvk_launch *launch) {
    const cvk_band_choice *choice = chosen;
    cvk_configure_bands(gpu, step, choice, program, launch, count);
    cvk_define(program, "PAIRS", choice->pairs);
    cvk_define(program, "KEEPS_SUMS", choice->keeps_sums);
    cvk_define(program, "SKIPS_STEPS", choice->skips_steps);
    cvk_define(program, "CREWS", choice->crews);
}

const cvk_kernel_source cvk_banded_correlate_source = {"banded_correlate", 1 << CVK_CORRELATE, list, configure};
