#include "cuda/choice/stem_tiles.h"

#include <math.h>
#include <stdio.h>

#include "core/arithmetic.h"

enum { BANKS = 32, MOST_WARPS_PER_SM = 24, MOST_STAGES = 6, MOST_TURNS = 8, MOST_THREAD_PIECES = 48 };

/* Reads that are over before the writing starts save memory its turns between the two, but many would hold it up. */
enum { EARLY_BYTES = 6 << 20 };

double cvk_stem_bank_turns(const int64_t offsets[8], int64_t quad_bytes) {
    int words[BANKS] = {0}, most = 1;
    int64_t next = 0;
    for (int quad = 0; quad < 8; quad++)
        for (next = cvk_max(next, offsets[quad] / 4); 4 * next < offsets[quad] + quad_bytes; next++)
            most = (int)cvk_max(most, ++words[next % BANKS]);
    return most;
}

static int64_t shared_bytes(const cvk_stem_kind *kind, const cvk_stem_needs *needs, int64_t stages) {
    const int64_t ring = stages * needs->stage_bytes;
    return CVK_STEM_BARRIER_BYTES + (kind->correlates ? cvk_max(ring, needs->other_bytes) : ring + needs->other_bytes);
}

int64_t cvk_stem_shared_bytes(const cvk_stem_kind *kind, const cvk_stem *stem, const cvk_stem_choice *choice) {
    const cvk_stem_needs needs = kind->needs(stem, choice);
    return shared_bytes(kind, &needs, choice->stages);
}

/* As many blocks as an SM holds with two stages each, and then the stages that they have room and use for. */
static bool fill_sm(const cvk_stem_kind *kind, const cvk_stem *stem, const cvk_stem_needs *needs,
                    cvk_stem_choice *choice) {
    const cvk_gpu *gpu = stem->gpu;
    const int64_t least = shared_bytes(kind, needs, 2);
    const int64_t warps = 4 * (CVK_REGISTERS_PER_SM / 128 / cvk_round_up(needs->registers, 8));
    const int64_t blocks =
        cvk_min(cvk_min(MOST_WARPS_PER_SM, warps) / choice->warps, gpu->shared_per_sm / (least + CVK_SHARED_RESERVED));
    if (!blocks || least > gpu->shared_per_block) return false;
    choice->blocks_per_sm = kind->correlates ? 1 : (int32_t)blocks;
    const int64_t room =
        cvk_min(gpu->shared_per_block, gpu->shared_per_sm / choice->blocks_per_sm - CVK_SHARED_RESERVED);
    const int64_t rounds = cvk_ceil_div(cvk_stem_tiles(stem->conv, choice), cvk_stem_blocks(stem, choice));
    const bool fetches_all =
        rounds < MOST_STAGES && cvk_stem_tiles(stem->conv, choice) * needs->stage_bytes <= EARLY_BYTES;
    const int64_t useful = kind->correlates || fetches_all ? cvk_min(MOST_STAGES, rounds + 1) : 2;
    for (choice->stages = 2; choice->stages < useful && shared_bytes(kind, needs, choice->stages + 1) <= room;)
        choice->stages++;
    return true;
}

/* A tile's rows are the longest runs in memory. */
static double memory_clocks(const cvk_stem *stem, const cvk_stem_choice *choice) {
    const cvk_conv *conv = stem->conv;
    const double rows =
        (double)conv->n * (double)stem->planes * (double)conv->input[CVK_D] * (double)conv->input[CVK_H];
    const double bytes = 2 * (rows * (double)stem->row_length + (double)cvk_conv_pixels(conv) * (double)conv->k);
    const double run = (double)choice->width * (cvk_stem_is_planar(conv) ? 1 : (double)conv->k);
    return bytes / stem->gpu->bytes_per_second * stem->gpu->clock_hz *
           (choice->width < conv->output[CVK_W] ? 1 + 16 / run : 1);
}

/* Of one tile: what it takes of a busy SM, and of one that has nothing else to do. */
typedef struct {
    double busy, alone;
} tile_clocks;

/* Infinite if a thread's copies, which are unrolled, would be too many. */
static tile_clocks clocks_of(const cvk_stem *stem, const cvk_stem_needs *needs, const cvk_stem_choice *choice) {
    const double warps = choice->warps, unit = (double)stem->copy.unit;
    const double pieces =
        cvk_stem_patch_map(stem, choice).rank ? 0 : (double)cvk_stem_patch_bytes(stem, choice) / (2 * unit);
    const double copied = (needs->copied_pieces + (unit > 1 ? pieces : 0)) / 32;
    const double waited = (needs->waited_pieces + (unit > 1 ? 0 : pieces)) / 32;
    if (copied > MOST_THREAD_PIECES * warps) return (tile_clocks){INFINITY, INFINITY};
    const double turns = (double)cvk_ceil_div((int64_t)choice->height * choice->width, needs->turn_pixels);
    const double multiplying = 2 * needs->products * 2048 / cvk_matrix_products_per_clock(stem->gpu);
    const double turn = cvk_overlapped(cvk_overlapped(multiplying, 0.6 * needs->accesses), 0.25 * needs->instructions);
    return (tile_clocks){turns * warps * turn + (double)needs->stage_bytes / 128 + 2 * copied + 14 * waited + 50,
                         turns * (multiplying + 3.2 * needs->instructions) + (100 * copied + 165 * waited) / warps +
                             400};
}

static double round_clocks(const cvk_gpu *gpu, tile_clocks tile, int64_t blocks) {
    return cvk_overlapped(tile.alone, tile.busy * (double)cvk_ceil_div(blocks, gpu->sms));
}

/* Fitted to timings on an H100. Completes the choice. */
static double estimate(const cvk_stem_kind *kind, const cvk_stem *stem, cvk_stem_choice *choice) {
    const cvk_gpu *gpu = stem->gpu;
    const cvk_stem_needs needs = kind->needs(stem, choice);
    if (!fill_sm(kind, stem, &needs, choice)) return INFINITY;
    const tile_clocks tile = clocks_of(stem, &needs, choice);
    if (isinf(tile.busy)) return INFINITY;
    const int64_t tiles = cvk_stem_tiles(stem->conv, choice), blocks = cvk_stem_blocks(stem, choice);
    const int64_t rounds = (tiles - 1) / blocks, copies = cvk_stem_channel_blocks(stem->conv, choice);
    const double first_tiles = (double)(blocks * copies * needs.stage_bytes) / gpu->bytes_per_second * gpu->clock_hz;
    const double working = first_tiles * (kind->correlates ? 0.2 : 0.9) +
                           (double)rounds * round_clocks(gpu, tile, blocks * copies) +
                           round_clocks(gpu, tile, (tiles - rounds * blocks) * copies);
    const double memory = memory_clocks(stem, choice) * (kind->correlates          ? 1.02
                                                         : rounds < choice->stages ? 0.97
                                                                                   : 1.05);
    return CVK_LAUNCH_SECONDS + (needs.fixed_clocks + cvk_overlapped(working, memory)) / gpu->clock_hz;
}

/* The smallest part that covers the extent in as few parts as `most` does. */
static int64_t even_part(int64_t extent, int64_t most) { return cvk_ceil_div(extent, cvk_ceil_div(extent, most)); }

typedef struct {
    cvk_stem_choice choice;
    double seconds;
} timed_choice;

/* The quickest tile of at most `pixels`. If none fits, it has no pixels and takes for ever. */
static timed_choice shape_tile(const cvk_stem_kind *kind, const cvk_stem *stem, int64_t pixels, cvk_stem_choice tried) {
    const int64_t *output = stem->conv->output, unit = kind->unit;
    timed_choice best = {.seconds = INFINITY};
    for (int64_t widest = pixels; widest >= unit;) {
        tried.width = (int32_t)(unit * even_part(cvk_ceil_div(output[CVK_W], unit), widest / unit));
        tried.height = (int32_t)even_part(output[CVK_H], pixels / tried.width);
        const double seconds = estimate(kind, stem, &tried);
        if (seconds < best.seconds) best = (timed_choice){tried, seconds};
        if (tried.height == output[CVK_H]) break;
        while (widest >= tried.width) widest /= 2;
    }
    return best;
}

static void list_tile(const cvk_listing *listing, const cvk_stem_kind *kind, const cvk_stem *stem,
                      const timed_choice *tile) {
    const cvk_stem_choice *choice = &tile->choice;
    cvk_kernel kernel = {.seconds = tile->seconds, .uses_matrix_units = true, .keeps_order = kind->correlates};
    if (kind->correlates) kernel.partials = (int32_t)cvk_stem_blocks(stem, choice);
    snprintf(kernel.name, sizeof kernel.name, "%s_%dx%dx%d_w%d", kind->name, choice->height, choice->width,
             choice->warp_channels, choice->warps);
    cvk_list_kernel(listing, &kernel, choice, sizeof *choice);
}

void cvk_list_stem_tiles(const cvk_listing *listing, const cvk_stem_kind *kind, const cvk_stem *stem,
                         cvk_stem_choice warps) {
    warps.height = 1, warps.width = kind->unit;
    const int64_t turn_pixels = kind->needs(stem, &warps).turn_pixels;
    timed_choice best = {.seconds = INFINITY}, second = best;
    for (int64_t turns = 1, last_pixels = 0; turns <= MOST_TURNS; turns *= 2) {
        const timed_choice tile = shape_tile(kind, stem, turns * turn_pixels, warps);
        const int64_t pixels = (int64_t)tile.choice.height * tile.choice.width;
        if (pixels <= last_pixels) continue;
        last_pixels = pixels;
        if (tile.seconds < best.seconds)
            second = best, best = tile;
        else if (tile.seconds < second.seconds)
            second = tile;
    }
    if (isfinite(best.seconds)) list_tile(listing, kind, stem, &best);
    if (isfinite(second.seconds)) list_tile(listing, kind, stem, &second);
}
