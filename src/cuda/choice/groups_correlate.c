/* The kernels of groups_correlate.cu. Names end in _splitS for a cluster of S blocks, or _partsP for P partial sums. */

#include "core/arithmetic.h"
#include "cuda/choice/groups_cost.h"

static int64_t slot_pairs(const cvk_grouped *layer) {
    return cvk_ceil_div(layer->conv.taps[CVK_W] * cvk_met_octets(layer), 2);
}

static int64_t stage_bytes(const cvk_grouped *layer, const cvk_groups_choice *choice) {
    return cvk_groups_in_bytes(layer, choice) + cvk_groups_out_bytes(layer, choice);
}

static int64_t registers(const cvk_grouped *layer, const cvk_groups_choice *choice) {
    const int64_t sums = layer->conv.taps[CVK_H] * slot_pairs(layer) * choice->share * 4;
    const int64_t pieces = cvk_ceil_div(stage_bytes(layer, choice), 512 * (int64_t)choice->movers);
    const int64_t gradients = 2 * (int64_t)(layer->lag + 1) * choice->tiles * choice->share;
    return cvk_max(sums + gradients + slot_pairs(layer) + 44, 5 * pieces + 40);
}

static int64_t window(const cvk_conv *conv) { return cvk_volume(conv->taps) * conv->c; }

static int64_t inbox_at(const cvk_grouped *layer, const cvk_groups_choice *choice) {
    const int64_t pitch = (window(&layer->conv) + 3) / 8 * 8 + 4;
    const int64_t sums = pitch * 8 * layer->out_octets * choice->bundles * choice->column_warps;
    return cvk_max(choice->stages * stage_bytes(layer, choice), sums * (int64_t)sizeof(float));
}

static int64_t shared_bytes(const cvk_grouped *layer, const cvk_groups_choice *choice) {
    const int64_t runs = window(&layer->conv) * 2 * layer->out_octets * choice->bundles;
    return inbox_at(layer, choice) + (choice->cluster > 1 ? 16 + 16 * cvk_round_up(runs, choice->cluster) : 0);
}

static bool has_dense_result(const cvk_conv *conv) {
    const cvk_view *view = &conv->filter;
    return view->place.alignment >= 16 && view->channel == 1 && view->group == conv->k * window(conv) &&
           (conv->k == 1 || view->outer == window(conv)) && (conv->taps[CVK_W] == 1 || view->axis[CVK_W] == conv->c) &&
           (conv->taps[CVK_H] == 1 || view->axis[CVK_H] == conv->taps[CVK_W] * conv->c);
}

static int64_t sum_bytes(const cvk_grouped *layer, const cvk_groups_choice *choice) {
    return window(&layer->conv) * 8 * layer->out_octets * choice->bundles * (int64_t)sizeof(float);
}

static cvk_groups_work work_of(const cvk_groups_shortlist *list, const cvk_groups_choice *choice) {
    const cvk_grouped *layer = list->layer;
    const cvk_conv *conv = &layer->conv;
    const int64_t chunks = cvk_groups_chunks(layer, choice),
                  walks = cvk_ceil_div(cvk_groups_walks(layer, choice), choice->splits);
    const int64_t loads =
        conv->stride[CVK_H] * slot_pairs(layer) * (layer->diagonal ? 2 : 1) + cvk_ceil_div(choice->share, 2);
    const double sums = (double)sum_bytes(layer, choice);
    /* A second launch adds partial sums up. */
    const double adding = choice->splits > choice->cluster
                              ? 2e-6 + sums * (double)(chunks * choice->splits) / list->gpu->bytes_per_second
                              : 0;
    return (cvk_groups_work){
        .blocks = chunks * choice->splits,
        .steps = walks * (choice->band_rows + layer->lag + 2) - 2,
        .registers = registers(layer, choice),
        .shared_bytes = shared_bytes(layer, choice),
        .products = (double)(conv->taps[CVK_H] * slot_pairs(layer) * choice->share * choice->tiles),
        .overhead = 250,
        .wavefronts = (double)(4 * loads * choice->tiles),
        .loaded = (double)stage_bytes(layer, choice),
        .once = sums * (0.43 + 1.5 * choice->column_warps) + (choice->cluster > 1 ? 240000 : 0),
        .waste = 0.96 * cvk_groups_line_waste(layer, choice),
        .later_seconds = adding,
    };
}

static void consider_splits(cvk_groups_shortlist *list, cvk_groups_choice choice, int64_t most, bool clustered) {
    const cvk_grouped *layer = list->layer;
    choice.band_rows = cvk_groups_band_rows(layer, &choice, most);
    choice.splits = (int32_t)cvk_even_splits(cvk_groups_walks(layer, &choice), most);
    choice.cluster = clustered ? choice.splits : 1;
    if (clustered && choice.splits == 1) return;
    if (choice.splits == choice.cluster && !has_dense_result(&layer->conv)) return;
    choice.stages = 2;
    cvk_groups_work work = work_of(list, &choice);
    choice.stages = cvk_groups_stages(list, &choice, &work);
    work.shared_bytes = shared_bytes(layer, &choice);
    cvk_groups_consider(list, choice, &work);
}

static void consider_sharing(cvk_groups_shortlist *list, cvk_groups_choice choice) {
    enum { LARGEST_CLUSTER = 8 };
    const cvk_gpu *gpu = list->gpu;
    const int64_t chunks = cvk_groups_chunks(list->layer, &choice);
    consider_splits(list, choice, cvk_max(1, gpu->sms / chunks), false);
    if (gpu->architecture != CVK_HOPPER || window(&list->layer->conv) % 4) return;
    /* A cluster left over would double the time, so a quarter of the card stays free. */
    consider_splits(list, choice, cvk_max(1, cvk_min(LARGEST_CLUSTER, 3 * (int64_t)gpu->sms / 4 / chunks)), true);
}

static void list(const cvk_listing *listing, const cvk_primitive *primitive) {
    cvk_list_groups_walks(listing, primitive, 5, consider_sharing);
}

static void configure(const cvk_gpu *gpu, const cvk_step *step, const void *chosen, cvk_program *program,
                      cvk_launch *launch) {
    const cvk_groups_choice *choice = chosen;
    cvk_grouped layer;
    cvk_describe_groups(&step->primitive, &layer);
    cvk_configure_groups(&layer, choice, program, launch);
    cvk_define_type(program, "OUT_TYPE", layer.conv.filter.place.type);
    cvk_define(program, "CLUSTER", choice->cluster);
    cvk_define(program, "INBOX_AT", inbox_at(&layer, choice));
    launch->arguments.groups.partial_stride = step->partial_stride;
    launch->blocks[0] = (unsigned)cvk_groups_chunks(&layer, choice);
    launch->blocks[1] = (unsigned)choice->splits;
    launch->cluster = (unsigned)choice->cluster;
    launch->shared_bytes = (unsigned)shared_bytes(&layer, choice);
    launch->starts_early = choice->cluster == 1 && cvk_may_start_early(gpu, step);
}

const cvk_kernel_source cvk_groups_correlate_source = {"groups_correlate", 1 << CVK_CORRELATE, list, configure};
