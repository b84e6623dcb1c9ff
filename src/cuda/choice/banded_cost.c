/* The time of the banded kernels. The constants are clocks, fitted to plans measured on an H100. */
#include <math.h>
#include <stdlib.h>

#include "core/arithmetic.h"
#include "cuda/choice/banded_tiling.h"

enum { MOST_WAVES = 4 };

/* Moving one patch. */
typedef struct {
    double clocks;    /* if memory kept up */
    double shared;    /* its passes through shared memory */
    double hindrance; /* what the workers lose */
    double bytes;     /* that are not found in L2 */
} traffic;

/* A request is up to a sector of one pixel. Half sectors are slow to write. */
static traffic traffic_of_pixels(const cvk_band_choice *choice, double elements, bool loads) {
    static const double per_request[2][2][2] = {/* boxed, loads, whole sectors */ {{3.6, 0.5}, {1.7, 2.5}},
                                                {{2.9, 1.4}, {1.7, 1.9}}};
    const double clocks = elements / (double)cvk_min(choice->channels, 16) *
                          per_request[choice->boxed][loads][choice->channels > 8] * (choice->channels > 16 ? 0.68 : 1);
    return choice->boxed ? (traffic){clocks, 0.021 * elements, 0.024 * clocks, 0}
                         : (traffic){clocks, 0.064 * elements, 0.34 * clocks, 0};
}

/* Single elements are loaded through registers, so the movers wait for them. */
static traffic traffic_of_planes(const cvk_view *view, int32_t width, double elements, bool loads) {
    const double accesses = elements / 32 / width, scattering = llabs(view->axis[CVK_W]) > 1 ? 32 * 2 : 0;
    const double each = !loads ? 7.5 : width == 1 ? 22 : 7.4;
    return (traffic){accesses * (each + scattering), elements / 64, 0.92 * accesses, 0};
}

static traffic traffic_of(const cvk_band_tiling *tiling, const cvk_band_patch *patch) {
    const cvk_band_choice *choice = &tiling->choice;
    const cvk_conv *conv = tiling->conv;
    const cvk_view *view = patch == &tiling->in ? &conv->in : &conv->out;
    const bool loads = patch == &tiling->in || tiling->correlates;
    const double elements = 8.0 * choice->channels * choice->images * patch->rows * patch->blocks;
    traffic found = patch->width == CVK_BAND_TURNS ? traffic_of_pixels(choice, elements, loads)
                                                   : traffic_of_planes(view, patch->width, elements, loads);
    if (choice->boxed && !loads)
        found.clocks += 28.0 * choice->images * (cvk_band_stores_images(tiling) ? 1 : patch->rows);
    found.bytes = 2.0 * (double)(conv->n * cvk_min(choice->channels, conv->groups)) *
                  (double)cvk_volume(cvk_band_sizes(conv, view)) / (double)tiling->tiles;
    return found;
}

typedef struct {
    traffic sides[2];
    double working, setup;
    int64_t sets; /* of channels */
} tile_costs;

/* Nothing hides a block's first load and its last store. */
static double seconds_of_blocks(const cvk_band_tiling *tiling, const tile_costs *costs, int64_t splits) {
    const cvk_gpu *gpu = tiling->gpu;
    const int64_t blocks = costs->sets * splits;
    const double per_byte = 0.963 * gpu->clock_hz / gpu->bytes_per_second * (double)cvk_min(blocks, gpu->sms);
    double moving = 0, hindered = costs->working;
    for (const traffic *side = costs->sides; side < costs->sides + 2; side++) {
        moving += cvk_overlapped(side->clocks, side->bytes * per_byte);
        hindered += side->hindrance;
    }
    const double tile = cvk_overlapped(hindered, moving + (tiling->choice.stages == 2 ? 2100 : 0));
    const double block =
        1300 + 1.3 * moving + costs->setup + costs->working + (double)(cvk_ceil_div(tiling->tiles, splits) - 1) * tile;
    return (double)cvk_ceil_div(blocks, gpu->sms) * block / gpu->clock_hz;
}

static double seconds_to_add_parts(const cvk_band_tiling *tiling, int64_t splits) {
    if (!tiling->correlates || splits == 1) return 0;
    const double bytes = 4.0 * (double)(tiling->conv->groups * cvk_volume(tiling->conv->taps) * splits);
    return 0.54e-6 + 2.4 * bytes / tiling->gpu->bytes_per_second;
}

/* A channel's tiles go to one block, or to as many as just fill some waves. */
double cvk_estimate_bands(cvk_band_tiling *tiling, const cvk_band_work *work, double limit) {
    const cvk_gpu *gpu = tiling->gpu;
    const double launch = 1.4e-6;
    const double multiplying = work->products * 1.73 * 2048 / cvk_matrix_products_per_clock(gpu) + 0.44 * work->other;
    tile_costs costs = {{traffic_of(tiling, &tiling->in), traffic_of(tiling, &tiling->out)},
                        .setup = 2.5 * work->setup,
                        .sets = cvk_ceil_div(tiling->conv->groups, tiling->choice.channels)};
    costs.working =
        cvk_overlapped(multiplying, 0.62 * work->shared_reads + costs.sides[0].shared + costs.sides[1].shared) + 370;
    const double least = fmax(costs.working, costs.sides[0].clocks + costs.sides[1].clocks);
    if (launch + least * (double)cvk_ceil_div(costs.sets * tiling->tiles, gpu->sms) / gpu->clock_hz > limit)
        return INFINITY;

    double best = INFINITY;
    for (int64_t waves = 0, tried = 0; waves <= MOST_WAVES; waves++) {
        const int64_t most = cvk_max(1, cvk_min(tiling->tiles, waves * gpu->sms / costs.sets));
        const int64_t splits = cvk_ceil_div(tiling->tiles, cvk_max(1, cvk_ceil_div(tiling->tiles, most)));
        if (splits == tried) continue;
        tried = splits;
        const double seconds = seconds_of_blocks(tiling, &costs, splits) + seconds_to_add_parts(tiling, splits);
        if (seconds < best) best = seconds, tiling->choice.splits = (int32_t)splits;
    }
    return launch + best;
}
