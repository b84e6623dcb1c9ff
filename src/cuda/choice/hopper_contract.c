/* The Hopper kernels that are worth trying for `contract`. */
#include "core/phases.h"
#include "cuda/choice/hopper.h"
#include "cuda/choice/tma.h"

enum { WIDTH_UNIT = 16 };

static const int32_t cluster_sizes[] = {2, 3, 4, 6, 8};

static void offer_persistent(const cvk_listing *listing, const cvk_product *product, cvk_hopper_choice choice) {
    const int64_t tiles = cvk_tile_count(product, choice.tile);
    const int64_t across = cvk_ceil_div(product->columns, choice.tile.n) * product->conv->groups;
    for (choice.blocks_per_sm = 1; choice.blocks_per_sm <= 4; choice.blocks_per_sm++) {
        const int64_t slots = (int64_t)listing->gpu->sms * choice.blocks_per_sm;
        choice.blocks = (int32_t)cvk_min(tiles, slots);
        choice.ring.resident = false;
        cvk_hopper_offer(listing, product, choice);
        if (tiles <= slots) return;

        /* A block keeps its columns, and so its filter, if the grid is a multiple of the tiles across. */
        choice.blocks = (int32_t)(slots / across * across);
        choice.ring.resident = true;
        if (choice.blocks) cvk_hopper_offer(listing, product, choice);
    }
}

/* SMs that are neighbours share their loads anyway, but only a pair is sure to. Its half tiles have to be whole. */
static void offer_pairs(const cvk_listing *listing, const cvk_product *product, cvk_hopper_choice choice) {
    enum { FEWEST_STEPS = 4, FEWEST_SUMS = 128 * 96 };
    const cvk_tile tile = choice.tile;
    if (cvk_threads_load(&choice) || cvk_is_phased(product) || choice.steps < FEWEST_STEPS ||
        tile.m * tile.n < FEWEST_SUMS || product->rows < tile.m || cvk_ceil_div(product->columns, tile.n) % 2 ||
        listing->gpu->sms < 2)
        return;
    choice.paired = true;
    choice.blocks_per_sm = 1;
    choice.blocks = (int32_t)cvk_min(cvk_hopper_tiles(product, &choice), listing->gpu->sms / 2);
    cvk_hopper_offer(listing, product, choice);
}

/* With one team, and then with two of one warpgroup each. */
static void offer_teams(const cvk_listing *listing, const cvk_product *product, cvk_hopper_choice choice) {
    enum { TALLEST_FOR_A_WARPGROUP = 128, FEWEST_SUMS = 64 * 128 };
    offer_persistent(listing, product, choice);
    offer_pairs(listing, product, choice);
    if (choice.tile.m > TALLEST_FOR_A_WARPGROUP || choice.tile.m * choice.tile.n < FEWEST_SUMS ||
        cvk_tile_count(product, choice.tile) <= listing->gpu->sms)
        return;
    choice.teams = 2;
    choice.warpgroups = 1;
    offer_persistent(listing, product, choice);
    offer_pairs(listing, product, choice);
}

static void offer_splits(const cvk_listing *listing, const cvk_product *product, cvk_hopper_choice choice) {
    const int64_t steps = choice.steps;
    choice.blocks = (int32_t)cvk_tile_count(product, choice.tile);
    for (int i = 0; i < CVK_COUNT(cluster_sizes); i++) {
        choice.splits = choice.cluster = cluster_sizes[i];
        choice.steps = (int32_t)cvk_ceil_div(steps, choice.splits);
        const int64_t blocks_per_sm =
            cvk_ceil_div((int64_t)choice.blocks * choice.splits, cvk_sms_for_clusters(listing->gpu, choice.splits));
        if (blocks_per_sm > 2 || choice.steps < 2 || cvk_even_splits(steps, choice.splits) != choice.splits) continue;
        choice.blocks_per_sm = (int32_t)blocks_per_sm;
        cvk_hopper_offer(listing, product, choice);
    }
}

/* Partial sums go through memory, but unlike large clusters they can use every SM. */
static void offer_parts(const cvk_listing *listing, const cvk_product *product, cvk_hopper_choice choice) {
    enum { FEWEST_STEPS = 12, FEWEST_SUMS = 128 * 128, MOST_WAVES = 3 };
    const int64_t steps = choice.steps, tiles = cvk_tile_count(product, choice.tile), sms = listing->gpu->sms;
    if (tiles > sms || (choice.tile.m * choice.tile.n < FEWEST_SUMS && tiles * 8 > sms)) return;
    choice.blocks = (int32_t)tiles;
    choice.blocks_per_sm = 1;
    for (choice.cluster = 1; choice.cluster <= 2; choice.cluster++)
        for (int64_t waves = 1, last = 1; waves <= (choice.cluster > 1 ? 1 : MOST_WAVES); waves++) {
            const int64_t parts = cvk_min(waves * sms / tiles, steps / FEWEST_STEPS) / choice.cluster;
            choice.splits = (int32_t)(parts * choice.cluster);
            if (parts <= last || cvk_even_splits(steps, choice.splits) != choice.splits) continue;
            choice.steps = (int32_t)cvk_ceil_div(steps, choice.splits);
            cvk_hopper_offer(listing, product, choice);
            last = parts;
        }
}

/* With few tiles, each phase gets blocks of its own. The longest then sets the pace. */
static void offer_spread_phases(const cvk_listing *listing, const cvk_product *product, cvk_hopper_choice choice) {
    const cvk_conv *conv = product->conv;
    const int64_t tiles = cvk_tile_count(product, choice.tile);
    const int64_t blocks_per_sm = cvk_ceil_div(tiles * product->phases, listing->gpu->sms);
    int64_t most_taps = 1;
    for (int axis = 0; axis < CVK_AXES; axis++)
        most_taps *= cvk_ceil_div(conv->taps[axis], cvk_phase_tap_step(conv, axis));
    if (blocks_per_sm > 4 || product->phases == 1) return;
    choice.steps = (int32_t)cvk_max(1, choice.loader == CVK_GATHERS ? cvk_ceil_div(most_taps * conv->c, choice.tile.k)
                                                                    : most_taps * cvk_ceil_div(conv->c, choice.tile.k));
    choice.spreads_phases = true;
    choice.blocks = (int32_t)tiles;
    choice.blocks_per_sm = (int32_t)blocks_per_sm;
    cvk_hopper_offer(listing, product, choice);
}

/* A row of a box takes 32 to 128 bytes. 0 if none fits. */
static int32_t staged_columns(const cvk_product *product, int32_t width) {
    const int64_t bytes = cvk_type_bytes(product->conv->out.place.type);
    const int64_t columns = cvk_min(cvk_box_width(product->columns, width), 128 / bytes);
    return columns * bytes >= 32 ? (int32_t)columns : 0;
}

static void offer_loader(const cvk_listing *listing, const cvk_product *product, int32_t loader, int32_t depth) {
    const bool can_stage = cvk_tma_can_store(product), gathers = loader == CVK_GATHERS;
    const int32_t stored_run = cvk_stored_run(product);
    cvk_hopper_choice choice = {.tile.k = depth,
                                .teams = 1,
                                .a_box = loader == CVK_LOADS_PLANES ? 64 : 0,
                                .loader = loader,
                                .splits = 1,
                                .cluster = 1};
    choice.steps = (int32_t)(gathers ? cvk_gather_steps(product, choice.tile) : cvk_tma_steps(product, depth));
    for (choice.tile.n = WIDTH_UNIT; choice.tile.n <= CVK_HOPPER_WIDEST; choice.tile.n += WIDTH_UNIT) {
        /* Gathering threads hold state for each of their rows, and have too few registers for large tiles. */
        if (!cvk_is_useful_width(product->columns, choice.tile.n, WIDTH_UNIT) ||
            (gathers && choice.tile.n > 128 && product->a_copy < 16))
            continue;
        /* A box that is loaded may overhang its tile anywhere, and few wide ones are quicker than many that fit. */
        choice.b_box = !gathers && cvk_filter_lies_across(product->conv) ? cvk_box_width(0, choice.tile.n) : 0;
        for (int i = 0; cvk_hopper_height(i, &choice) && !(gathers && choice.tile.m > 128); i++) {
            choice.staged_columns = choice.stored_run = 0;
            (cvk_is_phased(product) ? offer_spread_phases : offer_splits)(listing, product, choice);
            if (!cvk_is_phased(product)) offer_parts(listing, product, choice);
            choice.stored_run = stored_run;
            offer_teams(listing, product, choice);
            choice.staged_columns = staged_columns(product, choice.tile.n);
            if (can_stage && choice.staged_columns) offer_teams(listing, product, choice);
            if (choice.tile.m >= product->rows) break;
        }
    }
}

void cvk_hopper_list_contract(const cvk_listing *listing, const cvk_product *product) {
    const int64_t c = product->conv->c;
    const int32_t deepest = (int32_t)(CVK_GATHER_ROW_BYTES / cvk_type_bytes(product->type));
    const bool has_planes = cvk_planar_copy(product, false) && cvk_tma_can_load_filter(product->conv);
    if (!has_planes) offer_loader(listing, product, CVK_GATHERS, deepest);
    /* A shallower step is only worth having if it spares a quarter of the zeros that fill a tap's last step. Where the
     * filter lies across those are whole rows outside it, which TMA is slow over, so sparing any is worth it. */
    int64_t padded = INT64_MAX / 4;
    for (int32_t depth = deepest; depth >= deepest / 4; depth /= 2) {
        const int64_t worthwhile = cvk_filter_lies_across(product->conv) ? padded - 1 : padded * 3 / 4;
        if (c <= depth / 2 && depth > deepest / 4) continue;
        if (cvk_round_up(c, depth) > worthwhile || !(has_planes || cvk_tma_can_contract(product, depth))) continue;
        offer_loader(listing, product, has_planes ? CVK_LOADS_PLANES : CVK_LOADS_BY_TMA, depth);
        padded = cvk_round_up(c, depth);
    }
}
