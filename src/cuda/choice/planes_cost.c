/* The estimate for planes.cu and planes_correlate.cu. */
#include <math.h>

#include "core/arithmetic.h"
#include "cuda/choice/planes.h"

enum { BANKS = 32, SECTOR_BYTES = 32 };

static int64_t block_count(const cvk_planes_tiling *tiling) {
    return tiling->parts * (tiling->correlates ? tiling->channel_blocks : 1);
}

/* The clocks of shared memory that the first warp needs for one unit of each window. */
static double clocks_per_access(const cvk_planes_region *region) {
    const cvk_planes_axis *rows = &region->axes[0], *columns = &region->axes[1];
    const int width = (int)cvk_max(1, region->unit * region->size / 4), together = BANKS / width;
    int hits[BANKS] = {0}, worst = 1, last = -1, plane = 0, down = 0, across = 0;
    for (int lane = 0; lane < together; lane++) {
        const int word =
            (plane * region->plane_pitch + down * rows->advance * region->pitch + across * columns->advance) *
            region->size / 4;
        if (word != last) worst = (int)cvk_max(worst, ++hits[word % BANKS]);
        last = word;
        if (++across < columns->spread) continue;
        across = 0;
        if (++down < rows->spread) continue;
        down = 0;
        plane++;
    }
    return worst * width;
}

/* What a warp does in a step. */
typedef struct {
    double instructions, shared_clocks;
} warp_work;

static void add_window(warp_work *work, const cvk_planes_region *region) {
    const cvk_planes_axis *columns = &region->axes[1];
    const double rows = region->axes[0].used, halo = fmax(0, columns->used - columns->advance);
    const double accesses =
        ceil((columns->used - halo) / region->unit) + ceil(halo / region->unit) + (halo > 1 && region->unit > 2);
    work->instructions += rows * (3 + accesses + (region->size == 2 ? columns->used : 0) + halo);
    work->shared_clocks += rows * accesses * clocks_per_access(region);
}

static double chunks_of(const cvk_planes_region *region) {
    return (double)region->chunks * (region->by_rows ? cvk_planes_reach(&region->axes[0]) : 1);
}

static void add_copy(warp_work *work, const cvk_planes_region *region, int32_t threads) {
    const double runs = region->by_rows ? ceil(cvk_planes_reach(&region->axes[0]) * 16.0 / threads) : 1;
    work->instructions += 30 + 30 * runs + 5 * chunks_of(region) / threads;
    work->shared_clocks += 4 * chunks_of(region) / threads;
}

/* Less the triangles of padding, where one tile spans an axis. */
static double products(const cvk_planes_tiling *tiling) {
    const cvk_conv *conv = tiling->conv;
    double count = 1;
    for (int i = 0; i < 2; i++) {
        const cvk_planes_axis *in = &tiling->in.axes[i];
        const double taps = (double)conv->taps[CVK_H + i], skipped = in->window - in->used;
        count *= fmax(1, (tiling->out.axes[i].used * taps) / (double)conv->upsample[CVK_H + i] -
                             skipped * (skipped + 2) / 4 / (double)conv->stride[CVK_H + i]);
    }
    return count;
}

static warp_work work_of_step(const cvk_gpu *gpu, const cvk_planes_tiling *tiling) {
    warp_work work = {30 + products(tiling) * 128 / cvk_float_products_per_clock(gpu), 0};
    add_window(&work, &tiling->in);
    add_copy(&work, &tiling->in, tiling->threads);
    add_window(&work, &tiling->out);
    if (tiling->correlates || tiling->staged) add_copy(&work, &tiling->out, tiling->threads);
    return work;
}

/* On the busiest SM. A block also loads its weights, or adds up its sums. */
static double working_clocks(const cvk_gpu *gpu, const cvk_planes_tiling *tiling) {
    const double per_block = 35, per_sum = 60, per_weight = 5, per_clock = tiling->stages > 1 ? 3.55 : 3.4;
    const double step_latency = 1800, block_latency = 900;
    const int64_t blocks = block_count(tiling), warps = tiling->threads / 32;
    const int64_t blocks_on_sm = cvk_ceil_div(blocks, gpu->sms),
                  resident = cvk_min(blocks_on_sm, tiling->blocks_per_sm);
    const double steps = (double)tiling->steps / (double)blocks, taps = (double)cvk_volume(tiling->conv->taps);
    const double weights = taps * fmax(1, (double)tiling->channel_blocks / (double)blocks);
    const warp_work step = work_of_step(gpu, tiling);
    const double instructions =
        steps * step.instructions + per_block + weights * (tiling->correlates ? per_sum : per_weight);
    const double lines_per_weight = fmax(1, fmin(1, taps / 32) * 32 * tiling->planes / tiling->threads);
    const double shared = steps * step.shared_clocks + 0.7 * weights * lines_per_weight;
    /* Warps that stay are spread over the four schedulers once and for all. */
    const int64_t slots = blocks_on_sm > resident ? blocks_on_sm * warps : cvk_round_up(resident * warps, 4);
    const double busy =
        cvk_overlapped((double)slots * instructions / per_clock, (double)(blocks_on_sm * warps) * shared);
    const double waves = (double)cvk_ceil_div(blocks_on_sm, resident);
    const double waiting = waves * (1.2 * instructions + step_latency * (steps - 1)) + block_latency * (waves - 1);
    return cvk_overlapped(busy * (1 + 0.013 * (double)warps), waiting);
}

/* What stores to parts of sectors add, for each byte written. The parts of a persistent block's come far apart. */
static double ragged_share(const cvk_planes_tiling *tiling) {
    const cvk_planes_region *out = &tiling->out;
    const double sectors = (double)out->axes[1].extent * out->size / SECTOR_BYTES;
    if (sectors == floor(sectors)) return 0;
    if (out->by_rows) return tiling->choice.persistent ? 0.9 : 0.2;
    return tiling->staged ? 0 : fmin(0.5, 0.5 / (sectors * sectors));
}

static double memory_seconds(const cvk_gpu *gpu, const cvk_planes_tiling *tiling) {
    const cvk_conv *conv = tiling->conv;
    const double bytes = cvk_conv_bytes(conv),
                 written = tiling->correlates ? 0 : (double)(cvk_conv_pixels(conv) * conv->groups) * tiling->out.size;
    /* Rows that two blocks share come from the cache the second time. */
    const double moved = 16 * (double)tiling->steps * (chunks_of(&tiling->in) + chunks_of(&tiling->out));
    /* Memory idles while an SM's few blocks all compute, and while the slowest persistent ones finish. */
    const double idling = (tiling->choice.persistent ? 1.02 : 0.98) + 0.11 / tiling->blocks_per_sm;
    const double stores = 0.12 * fmax(0, 2 * written - bytes) + ragged_share(tiling) * written;
    return idling * (bytes + stores + 0.05 * fmax(0, moved - bytes)) / gpu->bytes_per_second;
}

/* The first loads and the last steps overlap nothing. */
double cvk_planes_seconds(const cvk_gpu *gpu, const cvk_planes_tiling *tiling) {
    const double working = working_clocks(gpu, tiling) / gpu->clock_hz, memory = memory_seconds(gpu, tiling);
    const double resident = (double)cvk_min(block_count(tiling), (int64_t)gpu->sms * tiling->blocks_per_sm);
    const double exposed = 0.7 * fmin(working, memory) * resident / (double)tiling->steps;
    return 0.65 * CVK_LAUNCH_SECONDS + exposed + cvk_overlapped(working, memory);
}
