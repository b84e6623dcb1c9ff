/* The kernels of depthwise.cu, depthwise_correlate.cu and depthwise_tile.cu, named for the channels and columns that a
 * thread takes. */
#include "cuda/choice/depthwise.h"

#include <stdio.h>

#include "core/arithmetic.h"

enum { WIDEST_VECTOR = 4, MOST_REGISTERS = 255, MOST_TEAMS = 65535, MOST_THREADS = 1 << 30 };
enum { MOST_WALKS = 8, MOST_TILES = 3 };

/* The choices with the lowest estimates so far, in order. */
typedef struct {
    const cvk_gpu *gpu;
    int count, room;
    struct {
        cvk_depthwise_grid grid;
        double seconds;
    } best[MOST_WALKS];
} shortlist;

static void consider(shortlist *list, const cvk_depthwise_grid *grid) {
    const double seconds = cvk_depthwise_seconds(list->gpu, grid);
    if (list->count == list->room && seconds >= list->best[list->count - 1].seconds) return;
    int place = list->count < list->room ? list->count++ : list->count - 1;
    for (; place && seconds < list->best[place - 1].seconds; place--) list->best[place] = list->best[place - 1];
    list->best[place].grid = *grid;
    list->best[place].seconds = seconds;
}

static void name_kernel(cvk_kernel *kernel, const cvk_depthwise_grid *grid) {
    const cvk_depthwise_choice *choice = &grid->choice;
    char ending[sizeof "_parts2147483647"] = "";
    if (!grid->correlates) snprintf(ending, sizeof ending, "_r%d", choice->rows_per_team);
    if (kernel->partials > 1) snprintf(ending, sizeof ending, "_parts%d", kernel->partials);
    if (choice->tile_rows)
        snprintf(kernel->name, sizeof kernel->name, "depthwise_tile_%dx%dx%d", choice->vector, choice->columns,
                 choice->tile_rows);
    else
        snprintf(kernel->name, sizeof kernel->name, "depthwise_%dx%d%s%s_w%d%s", choice->vector, choice->columns,
                 choice->skips ? "_skip" : "", choice->whole_pixels ? "_whole" : "", choice->warps, ending);
}

static void offer_all(const cvk_listing *listing, const shortlist *list) {
    for (int i = 0; i < list->count; i++) {
        const cvk_depthwise_grid *grid = &list->best[i].grid;
        cvk_kernel kernel = {.seconds = list->best[i].seconds};
        if (grid->correlates)
            kernel.partials = (int32_t)(grid->teams * (grid->choice.whole_pixels ? 1 : grid->choice.share_strips));
        name_kernel(&kernel, grid);
        cvk_list_kernel(listing, &kernel, &grid->choice, sizeof grid->choice);
    }
}

/* In fours, or 0 if a thread needs too many. */
static int32_t warps_with_registers(const cvk_depthwise_grid *grid, int64_t most) {
    const int64_t registers = cvk_depthwise_registers(grid);
    if (registers > MOST_REGISTERS) return 0;
    return (int32_t)cvk_min(most, CVK_REGISTERS_PER_SM / (128 * cvk_round_up(registers, 8)) * 4);
}

/* ---- Walks ---- */

/* Enough to fill whole warps. Forward, a bundle also spans the image if it can, so that neighbours find each other's
 * pixels in L2. */
static int64_t share_strips(const cvk_depthwise_grid *grid) {
    enum { WIDEST_BUNDLE = 16, MOST_LANES = 1280 };
    const int64_t least = 32 / cvk_gcd(32, grid->vectors);
    const int64_t wide = cvk_min(cvk_min(grid->across, WIDEST_BUNDLE), cvk_max(1, MOST_LANES / grid->vectors));
    const int64_t strips = cvk_ceil_div(grid->strips, grid->correlates ? grid->choice.warps : 1);
    return cvk_ceil_div(strips, cvk_ceil_div(strips, grid->correlates ? least : cvk_round_up(wide, least)));
}

/* As many as keep the memory busy. More would crowd the L1 cache, which copies pass through. */
static int32_t stage_count(const cvk_depthwise_grid *grid) {
    enum { FEWEST = 3, MOST = 6, RING_BYTES_PER_SM = 72 << 10 };
    const int64_t warps = grid->choice.sm_warps - grid->choice.sm_warps % grid->choice.warps;
    return (int32_t)cvk_max(FEWEST, cvk_min(MOST, RING_BYTES_PER_SM / (warps * cvk_depthwise_stage_bytes(grid))));
}

/* About `rows`, and if possible so many that no team starts in one bundle and ends in the next. */
static int64_t even_rows(const cvk_depthwise_grid *grid, int64_t rows) {
    for (int64_t near = rows + 1; 3 * near > 2 * rows; near--)
        if (grid->height % near == 0) return near;
    return rows;
}

/* One wave of teams repeats the least work. Many short ones keep memory busier, as they go through it in order and
 * even out the SMs. In backward-filter each team leaves partial sums, so there the alternative is to have fewer. */
static void consider_teams(shortlist *list, cvk_depthwise_grid grid) {
    cvk_depthwise_form_bundles(&grid);
    grid.choice.stages = stage_count(&grid);
    const int64_t rows = grid.bundles * grid.height;
    const int64_t slots = list->gpu->sms * cvk_depthwise_blocks_per_sm(list->gpu, &grid);
    if (!slots) return;
    const int64_t wave = cvk_ceil_div(rows, cvk_max(1, slots / grid.team_blocks));
    for (int64_t times = 1, last = 0; times <= 4; times *= 2) {
        const int64_t wanted = grid.correlates ? cvk_min(rows, times * wave)
                               : times == 1    ? wave
                                               : cvk_min(wave, even_rows(&grid, times * grid.lags));
        const int64_t taken = cvk_max(wanted, cvk_ceil_div(rows, MOST_TEAMS));
        if (taken == last || (times > 1 && taken == wave)) continue;
        last = taken;
        grid.choice.rows_per_team = (int32_t)taken;
        cvk_depthwise_form_teams(&grid);
        consider(list, &grid);
    }
}

static void consider_blocks(shortlist *list, cvk_depthwise_grid grid, int32_t warps) {
    cvk_depthwise_choice *choice = &grid.choice;
    choice->warps = warps;
    choice->share_strips = (int32_t)share_strips(&grid);
    if (!grid.correlates)
        choice->warps = (int32_t)cvk_gcd(warps, cvk_ceil_div(choice->share_strips * grid.vectors, 32));
    consider_teams(list, grid);
}

/* The bundle is as many whole rows of strips as fit in the block, or an even part of one. */
static void consider_whole_pixels(shortlist *list, cvk_depthwise_grid grid, int64_t most_warps) {
    const int64_t room = cvk_min(grid.strips, 32 * most_warps / grid.vectors);
    if (!room) return;
    const int64_t strips =
        room >= grid.across ? room - room % grid.across : cvk_ceil_div(grid.across, cvk_ceil_div(grid.across, room));
    grid.choice.whole_pixels = true;
    grid.choice.share_strips = (int32_t)strips;
    grid.choice.warps = (int32_t)cvk_ceil_div(strips * grid.vectors, 32);
    if (grid.choice.warps <= most_warps / 2 && most_warps == grid.choice.sm_warps) return; /* the smaller block's */
    consider_teams(list, grid);
}

static void consider_walk(shortlist *list, cvk_depthwise_grid grid) {
    enum { MOST_SM_WARPS = 16, MOST_PASSES = 32, FEWEST_PRODUCTS_TO_SKIP = 40 };
    cvk_depthwise_choice *choice = &grid.choice;
    const int64_t products = cvk_volume(grid.conv->taps) * choice->columns * choice->vector;
    const bool may_skip = grid.lags > 2 && products >= FEWEST_PRODUCTS_TO_SKIP * grid.lags;
    if (grid.span * grid.pixel_bytes > grid.chunk_bytes * 32 * MOST_PASSES) return;
    for (choice->skips = may_skip && grid.correlates; choice->skips <= may_skip; choice->skips++) {
        choice->sm_warps = warps_with_registers(&grid, MOST_SM_WARPS);
        if (!choice->sm_warps) continue;
        consider_blocks(list, grid, CVK_DEPTHWISE_WARPS);
        if (!grid.correlates) continue;
        consider_blocks(list, grid, choice->sm_warps);
        consider_whole_pixels(list, grid, choice->sm_warps);
        consider_whole_pixels(list, grid, choice->sm_warps / 2);
    }
}

static void list_walks(const cvk_listing *listing, const cvk_primitive *primitive) {
    static const int32_t widths[] = {2, 4, 7, 8, 16};
    const int64_t widest = cvk_min(WIDEST_VECTOR, cvk_depthwise_widest_vector(primitive));
    if (widest < 2) return;
    shortlist list = {.gpu = listing->gpu, .room = MOST_WALKS};
    for (int32_t vector = 2; vector <= widest; vector *= 2)
        for (int i = 0; i < CVK_COUNT(widths); i++) {
            const cvk_depthwise_choice shape = {.vector = vector, .columns = widths[i]};
            consider_walk(&list, cvk_depthwise_form_strips(primitive, &shape));
        }
    offer_all(listing, &list);
}

/* ---- Tiles ---- */

static void list_tiles(const cvk_listing *listing, const cvk_primitive *primitive) {
    enum { VECTOR = 2, MOST_SM_WARPS = 32, FEWEST_SM_WARPS = 12 };
    static const int32_t shapes[][2] = {{2, 1}, {2, 2}, {4, 1}, {4, 2}, {8, 1}}; /* columns and rows */
    if (cvk_depthwise_widest_vector(primitive) < VECTOR) return;
    shortlist list = {.gpu = listing->gpu, .room = MOST_TILES};
    for (int i = 0; i < CVK_COUNT(shapes); i++) {
        const cvk_depthwise_choice shape = {VECTOR, shapes[i][0], shapes[i][1], .warps = CVK_DEPTHWISE_WARPS,
                                            .rows_per_team = 1};
        cvk_depthwise_grid grid = cvk_depthwise_form_strips(primitive, &shape);
        grid.choice.sm_warps = warps_with_registers(&grid, MOST_SM_WARPS);
        if (grid.choice.sm_warps < FEWEST_SM_WARPS || grid.strips * grid.vectors > MOST_THREADS) continue;
        grid.choice.share_strips = (int32_t)grid.strips;
        cvk_depthwise_form_bundles(&grid);
        cvk_depthwise_form_teams(&grid);
        consider(&list, &grid);
    }
    offer_all(listing, &list);
}

const cvk_kernel_source cvk_depthwise_source = {"depthwise", 1 << CVK_STENCIL, list_walks, cvk_depthwise_configure};
const cvk_kernel_source cvk_depthwise_correlate_source = {"depthwise_correlate", 1 << CVK_STENCIL_CORRELATE, list_walks,
                                                          cvk_depthwise_configure};
const cvk_kernel_source cvk_depthwise_tile_source = {"depthwise_tile", 1 << CVK_STENCIL, list_tiles,
                                                     cvk_depthwise_configure};
