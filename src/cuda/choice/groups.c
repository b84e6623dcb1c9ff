/* The kernels of groups.cu. */
#include "core/arithmetic.h"
#include "cuda/choice/groups_cost.h"

/* Movers hold two offsets for each piece, and the pieces that they store. */
static int64_t registers(const cvk_grouped *layer, const cvk_groups_choice *choice) {
    const cvk_conv *conv = &layer->conv;
    const int64_t turn = 512 * (int64_t)choice->movers;
    const int64_t loads = cvk_ceil_div(cvk_groups_in_bytes(layer, choice) / conv->stride[CVK_H], turn);
    const int64_t stores = cvk_ceil_div(cvk_groups_out_bytes(layer, choice), turn);
    const int64_t lines = conv->taps[CVK_W] * cvk_ceil_div(layer->in_octets, 2);
    return cvk_max(cvk_groups_product_registers(layer, choice) + 4 * (int64_t)layer->in_octets + lines + 26,
                   5 * loads + 8 * stores + 40);
}

static int64_t shared_bytes(const cvk_grouped *layer, const cvk_groups_choice *choice) {
    return choice->stages * cvk_groups_in_bytes(layer, choice) +
           cvk_max(2 * cvk_groups_out_bytes(layer, choice), cvk_groups_filter_bytes(layer, choice));
}

static cvk_groups_work work_of(const cvk_groups_shortlist *list, const cvk_groups_choice *choice) {
    const cvk_grouped *layer = list->layer;
    const cvk_conv *conv = &layer->conv;
    const int64_t loads = conv->stride[CVK_H] * cvk_min(conv->taps[CVK_W], layer->reach[CVK_W]) * layer->in_octets;
    const int64_t results = cvk_volume(conv->upsample) * choice->share;
    return (cvk_groups_work){
        .blocks = cvk_groups_chunks(layer, choice) * cvk_groups_walks(layer, choice),
        .steps = choice->band_rows + layer->lag,
        .registers = registers(layer, choice),
        .shared_bytes = shared_bytes(layer, choice),
        .products = cvk_groups_row_products(layer) * choice->share * choice->tiles,
        .overhead = 150 + 1.6 * (double)(results * choice->tiles),
        .wavefronts = (double)(2 * (loads + results) * choice->tiles),
        .loaded = (double)cvk_groups_in_bytes(layer, choice),
        .stored = (double)cvk_groups_out_bytes(layer, choice),
        .once = (double)cvk_groups_filter_bytes(layer, choice),
        .waste = cvk_groups_line_waste(layer, choice),
    };
}

/* For one and for two blocks on each SM. */
static void consider_bands(cvk_groups_shortlist *list, cvk_groups_choice choice) {
    const cvk_grouped *layer = list->layer;
    const int64_t chunks = cvk_groups_chunks(layer, &choice), sms = list->gpu->sms;
    for (int64_t wanted = sms; wanted <= 2 * sms; wanted += sms) {
        const int32_t band_rows = cvk_groups_band_rows(layer, &choice, wanted / chunks);
        if (band_rows == choice.band_rows) return;
        choice.band_rows = band_rows;
        choice.stages = 2;
        cvk_groups_work work = work_of(list, &choice);
        choice.stages = cvk_groups_stages(list, &choice, &work);
        work.shared_bytes = shared_bytes(layer, &choice);
        cvk_groups_consider(list, choice, &work);
    }
}

static void list(const cvk_listing *listing, const cvk_primitive *primitive) {
    cvk_list_groups_walks(listing, primitive, 3, consider_bands);
}

static void configure(const cvk_gpu *gpu, const cvk_step *step, const void *chosen, cvk_program *program,
                      cvk_launch *launch) {
    const cvk_groups_choice *choice = chosen;
    cvk_grouped layer;
    cvk_describe_groups(&step->primitive, &layer);
    cvk_configure_groups(&layer, choice, program, launch);
    cvk_define_groups_filter(&layer, program);
    launch->blocks[0] = (unsigned)(cvk_groups_chunks(&layer, choice) * cvk_groups_walks(&layer, choice));
    launch->blocks[1] = 1;
    launch->shared_bytes = (unsigned)shared_bytes(&layer, choice);
    launch->starts_early = cvk_may_start_early(gpu, step);
}

const cvk_kernel_source cvk_groups_source = {"groups", 1 << CVK_CONTRACT, list, configure};
