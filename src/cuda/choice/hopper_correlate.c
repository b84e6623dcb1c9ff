/* The Hopper kernels that are worth trying for `correlate`. Its result is small and its reduction long, so most of the
 * choice is in how to split: a cluster adds up in one launch but has at most 8 blocks, and partial sums can fill the
 * card but go through memory. */
#include "cuda/choice/hopper.h"
#include "cuda/choice/tma.h"

enum { DEPTH = 64, FULL_BOX = 64, NARROWEST_BOX = 16, MOST_WAVES = 3, FEWEST_STEPS = 24 };

static const int32_t cluster_sizes[] = {1, 2, 3, 4, 6, 8};

static void offer_split(const cvk_listing *listing, const cvk_product *product, cvk_hopper_choice choice,
                        int64_t splits) {
    const int64_t steps = cvk_ceil_div(product->reduction, choice.tile.k);
    if (cvk_even_splits(steps, splits) != splits) return;
    /* Only the move that adds partial sums can scatter them over a filter of another layout. */
    if (!product->has_flat_result && splits == choice.cluster) return;
    choice.splits = (int32_t)splits;
    choice.steps = (int32_t)cvk_ceil_div(steps, splits);
    cvk_hopper_offer(listing, product, choice);
}

static void offer_tile(const cvk_listing *listing, const cvk_product *product, cvk_hopper_choice choice) {
    const int64_t tiles = cvk_tile_count(product, choice.tile), steps = cvk_ceil_div(product->reduction, choice.tile.k);
    choice.blocks_per_sm = 1;
    for (int i = 0; i < (product->atomic ? 1 : CVK_COUNT(cluster_sizes)); i++) {
        choice.cluster = cluster_sizes[i];
        const int64_t room = cvk_sms_for_clusters(listing->gpu, choice.cluster) / (tiles * choice.cluster);
        choice.blocks = (int32_t)cvk_min(tiles, listing->gpu->sms);
        if (room || choice.cluster == 1) offer_split(listing, product, choice, choice.cluster);
        if (choice.cluster > 4 || choice.cluster == 3) continue;

        /* As many partial sums as fill the card, and half as many. */
        for (int64_t most = room, last = 0; most >= 2 && most * 2 >= room - 1; most /= 2) {
            int64_t partials = cvk_min(most, steps / choice.cluster);
            while (partials >= 2 && cvk_even_splits(steps, partials * choice.cluster) != partials * choice.cluster)
                partials--;
            if (partials >= 2 && partials != last) offer_split(listing, product, choice, partials * choice.cluster);
            last = partials;
        }
    }

    /* Where one wave would leave many SMs idle, a few waves of shorter parts may fill them better. */
    const int64_t sms = listing->gpu->sms;
    choice.cluster = 1;
    for (int64_t waves = 2; waves <= MOST_WAVES && tiles <= sms && 8 * (sms % tiles) > sms; waves++)
        if (steps / (waves * sms / tiles) >= FEWEST_STEPS) offer_split(listing, product, choice, waves * sms / tiles);
}

static void offer_loader(const cvk_listing *listing, const cvk_product *product, cvk_hopper_choice choice) {
    const int32_t unit = choice.b_box ? choice.b_box : NARROWEST_BOX;
    for (choice.tile.n = unit; choice.tile.n <= CVK_HOPPER_WIDEST; choice.tile.n += unit) {
        if (!cvk_is_useful_width(product->columns, choice.tile.n, unit)) continue;
        for (int i = 0; cvk_hopper_height(i, &choice) && !(choice.loader == CVK_GATHERS && choice.tile.m > 128); i++) {
            if (choice.tile.m >= product->rows + FULL_BOX) break;
            offer_tile(listing, product, choice);
        }
    }
}

/* Widths between those of full boxes may fill the last wave better. */
static void offer_half_boxes(const cvk_listing *listing, const cvk_product *product, cvk_hopper_choice choice) {
    enum { NARROWEST = 160 };
    choice.b_box = FULL_BOX / 2;
    for (choice.tile.n = NARROWEST; choice.tile.n <= cvk_min(CVK_HOPPER_WIDEST, product->columns);
         choice.tile.n += FULL_BOX)
        for (int i = 0; cvk_hopper_height(i, &choice) && choice.tile.m < product->rows + FULL_BOX; i++)
            if (2 * cvk_tile_count(product, choice.tile) > listing->gpu->sms) offer_tile(listing, product, choice);
}

void cvk_hopper_list_correlate(const cvk_listing *listing, const cvk_product *product) {
    const int32_t box = cvk_volume(product->conv->taps) == 1
                            ? cvk_box_width(product->columns, (int32_t)product->columns)
                            : cvk_box_width(INT64_MAX, (int32_t)product->conv->c | FULL_BOX);
    const bool has_tma = cvk_tma_can_correlate(product, box), maps_windows = cvk_tma_can_load_windows(product, box);
    const bool has_planes = cvk_planar_copy(product, maps_windows);
    cvk_hopper_choice choice = {.tile.k = DEPTH, .teams = 1};
    if (has_tma || has_planes) {
        choice.loader = has_tma ? CVK_LOADS_BY_TMA : CVK_LOADS_PLANES;
        choice.a_box = has_tma ? cvk_box_width(product->rows, (int32_t)product->rows) : 0;
        choice.b_box = maps_windows ? box : 0;
        offer_loader(listing, product, choice);
        if (has_tma && box == FULL_BOX) offer_half_boxes(listing, product, choice);
    }
    /* TMA takes as long over a narrow box as over a full one, so thin channels may be quicker to gather. */
    if (has_planes || (has_tma && box == FULL_BOX)) return;
    choice.loader = CVK_GATHERS;
    choice.a_box = choice.b_box = FULL_BOX;
    offer_loader(listing, product, choice);
}
