#include "cuda/choice/groups_cost.h"

#include <math.h>
#include <stdio.h>

#include "core/arithmetic.h"

enum { QUARTERS = 4 }; /* of an SM, each with its own registers and matrix unit */

static int32_t blocks_in_an_sm(const cvk_groups_shortlist *list, const cvk_groups_choice *choice,
                               const cvk_groups_work *work) {
    enum { MOST_REGISTERS = 255, MOST_WARPS = 48, MOST_BLOCKS = 8 };
    if (work->registers > MOST_REGISTERS || work->shared_bytes > list->gpu->shared_per_block) return 0;
    const int64_t in_quarter = CVK_REGISTERS_PER_SM / QUARTERS / 32 / cvk_round_up(work->registers, 8);
    const int64_t by_warps = cvk_min(MOST_WARPS, QUARTERS * in_quarter) / cvk_groups_warps(list->layer, choice);
    return (int32_t)cvk_min(cvk_min(MOST_BLOCKS, by_warps),
                            list->gpu->shared_per_sm / (work->shared_bytes + CVK_SHARED_RESERVED));
}

int32_t cvk_groups_stages(const cvk_groups_shortlist *list, const cvk_groups_choice *choice,
                          const cvk_groups_work *work) {
    enum { BYTES_IN_FLIGHT = 40 << 10, MOST_STAGES = 8 };
    const cvk_gpu *gpu = list->gpu;
    const int64_t together =
        cvk_max(1, cvk_min(blocks_in_an_sm(list, choice, work), cvk_ceil_div(work->blocks, list->gpu->sms)));
    const int64_t stage = (int64_t)work->loaded,
                  room = cvk_min(gpu->shared_per_block, gpu->shared_per_sm / together - CVK_SHARED_RESERVED);
    const int64_t wanted = cvk_min(cvk_max(3, 1 + cvk_ceil_div(BYTES_IN_FLIGHT, together * stage)), MOST_STAGES);
    return (int32_t)cvk_max(2, cvk_min(cvk_min(wanted, work->steps + 1), 2 + (room - work->shared_bytes) / stage));
}

/* The multiplying warps of an SM's busiest quarter. Blocks of whole fours of warps all start in the same one. */
static int64_t crowd(const cvk_grouped *layer, const cvk_groups_choice *choice) {
    const int64_t all = cvk_groups_warps(layer, choice), warps = all - choice->movers;
    if (all % QUARTERS) return cvk_ceil_div(choice->blocks_per_sm * warps, QUARTERS);
    return choice->blocks_per_sm * cvk_ceil_div(warps, QUARTERS);
}

/* For each block of an SM to take a step. */
static double step_clocks(const cvk_groups_shortlist *list, const cvk_groups_choice *choice,
                          const cvk_groups_work *work) {
    const double together = choice->blocks_per_sm, warps = cvk_groups_warps(list->layer, choice) - choice->movers;
    const double products = work->products * 6.4 * 2048 / cvk_matrix_products_per_clock(list->gpu);
    const double pieces = (work->loaded + work->stored) / 512;
    const double matrix = (double)crowd(list->layer, choice) * (products + 0.56 * work->overhead);
    const double shared = together * (warps * work->wavefronts * 1.06 + pieces * 9.1);
    const double alone = fmax(products + work->overhead, 130 + 50 * pieces / choice->movers);
    return cvk_overlapped(fmax(matrix, shared), alone);
}

static double estimate(const cvk_groups_shortlist *list, const cvk_groups_choice *choice, const cvk_groups_work *work) {
    const cvk_gpu *gpu = list->gpu;
    const double together = choice->blocks_per_sm, steps = (double)work->steps, step = step_clocks(list, choice, work);
    const double waves = (double)cvk_ceil_div(work->blocks, (int64_t)choice->blocks_per_sm * gpu->sms);
    const double latency = 1200 + 1000 * fmin(1, (double)work->blocks / gpu->sms);
    const double waiting = fmax(0, steps - choice->stages + 1) * latency / (choice->stages - 1);
    /* A wave's first loads and last stores overlap no products. */
    const double ends = together * (work->loaded + work->stored) * 0.0079, start = together * work->once * 0.013;
    const double working = waves * (fmax(steps * step, waiting) + ends) + (waves - 1) * (start + 3300);
    const double memory = work->waste * cvk_conv_bytes(&list->layer->conv) / gpu->bytes_per_second;
    return CVK_LAUNCH_SECONDS + (start + 0.49 * step) / gpu->clock_hz + cvk_overlapped(working / gpu->clock_hz, memory);
}

void cvk_groups_consider(cvk_groups_shortlist *list, cvk_groups_choice choice, const cvk_groups_work *work) {
    choice.blocks_per_sm =
        (int32_t)cvk_min(blocks_in_an_sm(list, &choice, work), cvk_ceil_div(work->blocks, list->gpu->sms));
    if (!choice.blocks_per_sm) return;
    const double seconds = estimate(list, &choice, work), total = seconds + work->later_seconds;
    int place = list->count;
    for (; place && total < list->offers[place - 1].total_seconds; place--)
        if (place < CVK_GROUPS_OFFERS) list->offers[place] = list->offers[place - 1];
    if (place < CVK_GROUPS_OFFERS) list->offers[place] = (cvk_groups_offer){choice, seconds, total};
    list->count += list->count < CVK_GROUPS_OFFERS;
}

double cvk_groups_row_products(const cvk_grouped *layer) {
    const int32_t whole = cvk_met_octets(layer) / 2, halves = cvk_met_octets(layer) % 2;
    return (double)cvk_volume(layer->conv.taps) * (whole + 0.67 * halves);
}

/* Memory likes whole lines. Ragged chunks are counted where they cost, in the blocks. */
double cvk_groups_line_waste(const cvk_grouped *layer, const cvk_groups_choice *choice) {
    const int64_t bytes = 16 * cvk_min(layer->in_octets, layer->out_octets) * choice->bundles;
    if (choice->bundles >= layer->bundles) return 1.03;
    return 1.03 + 3.8 / (double)bytes + (bytes % 64 ? 0.04 : 0) + (bytes % 32 ? 0.15 : 0);
}

static void visit_columns(cvk_groups_shortlist *list, cvk_groups_choice choice, int32_t most_tiles,
                          cvk_groups_visitor *visit) {
    enum { MOST_WARPS = 12, MOST_COLUMN_WARPS = 6 };
    const cvk_grouped *layer = list->layer;
    const int32_t channel_warps = choice.bundles * layer->out_octets / choice.share;
    const int64_t all_tiles = cvk_ceil_div(layer->conv.n * layer->period, 16);
    for (choice.column_warps = 1; choice.column_warps <= MOST_COLUMN_WARPS; choice.column_warps++) {
        const int32_t warps = channel_warps * choice.column_warps;
        if (warps > MOST_WARPS || (warps % QUARTERS && warps != 6 && choice.column_warps > 1)) continue;
        for (choice.tiles = 1; choice.tiles <= most_tiles; choice.tiles++) {
            if ((int64_t)choice.column_warps * choice.tiles > all_tiles) break;
            choice.movers = warps == 6 || warps * choice.tiles < 4 ? 2 : 4;
            visit(list, choice);
        }
    }
}

static void visit_blocks(cvk_groups_shortlist *list, int32_t most_tiles, cvk_groups_visitor *visit) {
    enum { FEWEST_OCTETS = 4, MOST_OCTETS = 16, LARGEST_SHARE = 4 };
    const cvk_grouped *layer = list->layer;
    const int32_t octets = (int32_t)cvk_max(layer->in_octets, layer->out_octets);
    for (int32_t wanted = 1; wanted * octets <= MOST_OCTETS && wanted / 2 < layer->bundles; wanted *= 2) {
        cvk_groups_choice choice = {.bundles = (int32_t)cvk_min(wanted, layer->bundles), .cluster = 1};
        if (wanted * octets < FEWEST_OCTETS && wanted < layer->bundles) continue;
        for (choice.share = 1; choice.share <= LARGEST_SHARE; choice.share++)
            if (cvk_groups_can_share(layer, choice.share)) visit_columns(list, choice, most_tiles, visit);
    }
}

int32_t cvk_groups_band_rows(const cvk_grouped *layer, const cvk_groups_choice *choice, int64_t walks) {
    const int64_t bands = cvk_max(1, walks / (cvk_groups_strips(layer, choice) * layer->row_step));
    return (int32_t)cvk_ceil_div(layer->rows, bands);
}

void cvk_list_groups_walks(const cvk_listing *listing, const cvk_primitive *primitive, int32_t most_tiles,
                           cvk_groups_visitor *visit) {
    cvk_grouped layer;
    if (!cvk_describe_groups(primitive, &layer) || !cvk_groups_lie_last(&layer)) return;
    cvk_groups_shortlist best = {.gpu = listing->gpu, .layer = &layer};
    visit_blocks(&best, most_tiles, visit);
    for (const cvk_groups_offer *offer = best.offers; offer < best.offers + best.count; offer++) {
        const cvk_groups_choice *choice = &offer->choice;
        cvk_kernel kernel = {.seconds = offer->seconds, .uses_matrix_units = true};
        const int length = cvk_name_groups_walk(&kernel, &layer, choice);
        if (choice->splits > 1) {
            kernel.partials = choice->splits / choice->cluster;
            snprintf(kernel.name + length, sizeof kernel.name - length, choice->cluster > 1 ? "_split%d" : "_parts%d",
                     choice->splits);
        }
        cvk_list_kernel(listing, &kernel, choice, sizeof *choice);
    }
}
