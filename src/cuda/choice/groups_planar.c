/* The kernels of groups_planar.cu, named for a tile's channels, images and rows. */
#include <stdio.h>
#include <stdlib.h>

#include "core/arithmetic.h"
#include "cuda/choice/groups_cost.h"
#include "cuda/choice/taps.h"

/* Lanes read the padding's addresses too, up to this many bytes before or after the ring. */
enum { MARGIN = 512, MOST_PAD = 64, LARGEST_PLANE = 1 << 20 };

static int64_t plane_stride(const cvk_view *view, int64_t channels) {
    return channels > 1 ? view->channel : view->group;
}

static bool lies_in_planes(const cvk_view *view, int64_t channels, const int64_t sizes[CVK_AXES]) {
    const int64_t plane = plane_stride(view, channels);
    return view->place.alignment >= 16 && view->outer % 8 == 0 && view->group == channels * plane && plane > 1 &&
           plane < LARGEST_PLANE && view->axis[CVK_W] == 1 && view->axis[CVK_H] == sizes[CVK_W];
}

static bool accepts(const cvk_grouped *layer) {
    const cvk_conv *conv = &layer->conv;
    return lies_in_planes(&conv->in, conv->c, conv->input) && lies_in_planes(&conv->out, conv->k, conv->output) &&
           layer->row_step == 1 && llabs(conv->pad[CVK_W]) <= MOST_PAD &&
           conv->output[CVK_W] * conv->stride[CVK_W] <= (conv->input[CVK_W] + MOST_PAD) * conv->upsample[CVK_W];
}

/* How a tile lies in shared memory. The kernel explains the terms. */
typedef struct {
    int64_t in_pieces, out_pitch, grain;
    bool whole_planes;
    int64_t stage_bytes, result_bytes, ring_at, bytes;
} tile_layout;

static tile_layout lay_out(const cvk_grouped *layer, const cvk_groups_choice *choice) {
    const cvk_conv *conv = &layer->conv;
    const int64_t width = conv->input[CVK_W], plane = plane_stride(&conv->out, conv->k);
    const int64_t in_rows = (choice->band_rows - 1) * conv->stride[CVK_H] + layer->reach[CVK_H];
    const int64_t most_skipped = 8 - cvk_gcd(8, cvk_gcd(width, plane_stride(&conv->in, conv->c)));
    const int64_t band = choice->band_rows * conv->upsample[CVK_H] * conv->output[CVK_W];
    tile_layout tile = {.in_pieces = cvk_ceil_div(cvk_min(in_rows, conv->input[CVK_H]) * width + most_skipped, 8),
                        .whole_planes = choice->band_rows == layer->rows && plane == cvk_volume(conv->output)};
    tile.out_pitch = tile.whole_planes ? plane : 8 * (cvk_ceil_div(band, 8) | 1);
    tile.grain = tile.whole_planes ? 8 : cvk_gcd(cvk_gcd(8, band), cvk_gcd(plane, cvk_volume(conv->output)));
    const int64_t planes = 8 * (int64_t)choice->images * choice->bundles;
    tile.result_bytes = planes * layer->out_octets * tile.out_pitch * 2;
    tile.stage_bytes = 16 * (planes * layer->in_octets * (tile.in_pieces | 1) + choice->images);
    tile.ring_at = cvk_max(MARGIN, cvk_max(2 * tile.result_bytes, cvk_groups_filter_bytes(layer, choice)));
    tile.bytes = tile.ring_at + choice->stages * tile.stage_bytes + MARGIN;
    return tile;
}

static int64_t row_pairs(const cvk_conv *conv) {
    const int64_t needed = cvk_ceil_div(conv->output[CVK_W], 2 * conv->upsample[CVK_W]);
    return needed % 8 >= 6 ? cvk_round_up(needed, 8) : needed;
}

static int64_t tile_count(const cvk_grouped *layer, const cvk_groups_choice *choice) {
    return cvk_ceil_div(layer->conv.n, choice->images) * cvk_ceil_div(layer->rows, choice->band_rows);
}

static int64_t registers(const cvk_grouped *layer, const cvk_groups_choice *choice) {
    const int64_t pixels = layer->conv.stride[CVK_W] + layer->reach[CVK_W];
    const int64_t stores = (int64_t)choice->images * choice->bundles * layer->out_octets;
    return cvk_max(cvk_groups_product_registers(layer, choice) + (layer->in_octets + 1) * pixels +
                       4 * (int64_t)layer->in_octets + 4 * cvk_volume(layer->conv.upsample) * choice->share + 36,
                   6 * stores + 48);
}

static cvk_groups_work work_of(const cvk_groups_shortlist *list, const cvk_groups_choice *choice) {
    const cvk_grouped *layer = list->layer;
    const cvk_conv *conv = &layer->conv;
    const tile_layout tile = lay_out(layer, choice);
    const int64_t turns = cvk_ceil_div(choice->images * row_pairs(conv), 8 * (int64_t)choice->column_warps);
    const int64_t in_rows =
        cvk_min(conv->input[CVK_H], (choice->band_rows - 1) * conv->stride[CVK_H] + layer->reach[CVK_H]);
    const int64_t loads = 2 * in_rows * layer->in_octets * (conv->stride[CVK_W] + layer->reach[CVK_W]);
    const int64_t stores =
        2 * cvk_volume(conv->upsample) * choice->share * choice->band_rows * (1 + conv->output[CVK_W] % 2);
    return (cvk_groups_work){
        .blocks = cvk_groups_chunks(layer, choice) * choice->splits,
        .steps = cvk_ceil_div(tile_count(layer, choice), choice->splits),
        .registers = registers(layer, choice),
        .shared_bytes = tile.bytes,
        .products = cvk_groups_row_products(layer) * (double)(turns * choice->share * choice->band_rows),
        .overhead = (double)turns * (92 + 7.5 * (double)(loads + stores)),
        .wavefronts = 2.4 * (double)(turns * (loads + stores)),
        .loaded = (double)tile.stage_bytes,
        .stored = (double)tile.result_bytes * (tile.grain < 4 ? 4.0 / (double)tile.grain : 1),
        .once = (double)cvk_groups_filter_bytes(layer, choice) * 0.96,
        .waste = tile.whole_planes ? 1.22 : 1.04 + 4.4 / (double)(choice->band_rows * conv->output[CVK_W]),
    };
}

/* For one and for two blocks on each SM. */
static void consider_splits(cvk_groups_shortlist *list, cvk_groups_choice choice) {
    const cvk_grouped *layer = list->layer;
    const int64_t chunks = cvk_groups_chunks(layer, &choice), sms = list->gpu->sms;
    for (int64_t wanted = sms; wanted <= 2 * sms; wanted += sms) {
        const int32_t splits = (int32_t)cvk_even_splits(tile_count(layer, &choice), cvk_max(1, wanted / chunks));
        if (splits == choice.splits) return;
        choice.splits = splits;
        choice.stages = 2;
        cvk_groups_work work = work_of(list, &choice);
        choice.stages = cvk_groups_stages(list, &choice, &work);
        work.shared_bytes = lay_out(layer, &choice).bytes;
        cvk_groups_consider(list, choice, &work);
    }
}

/* Bands are unrolled, which bounds their height. */
static void consider_tiles(cvk_groups_shortlist *list, cvk_groups_choice choice) {
    enum { MOST_IMAGES = 8, MOST_WARPS = 12, MOST_UNROLLED = 960, TALLEST = 16 };
    const cvk_grouped *layer = list->layer;
    const int32_t channel_warps = choice.bundles * layer->out_octets / choice.share;
    const int64_t row_products = cvk_volume(layer->conv.taps) * cvk_ceil_div(cvk_met_octets(layer), 2) * choice.share;
    const int64_t tallest = cvk_max(1, cvk_min(cvk_min(TALLEST, layer->rows), MOST_UNROLLED / row_products));
    for (choice.images = 1; choice.images <= cvk_min(MOST_IMAGES, layer->conv.n); choice.images *= 2) {
        const int64_t eights = cvk_ceil_div(choice.images * row_pairs(&layer->conv), 8);
        const int64_t turns = cvk_ceil_div(eights, cvk_max(1, MOST_WARPS / channel_warps));
        if (choice.images > 1 && turns > 1) return;
        choice.column_warps = (int32_t)cvk_ceil_div(eights, turns);
        choice.movers = channel_warps * choice.column_warps < 4 ? 2 : 4;
        choice.band_rows = 0;
        for (int64_t rows = tallest; rows && rows >= tallest / 8; rows /= 2) {
            const int32_t even = (int32_t)cvk_ceil_div(layer->rows, cvk_ceil_div(layer->rows, rows));
            if (even == choice.band_rows) continue;
            choice.band_rows = even;
            consider_splits(list, choice);
        }
    }
}

static void list(const cvk_listing *listing, const cvk_primitive *primitive) {
    enum { LARGEST_SHARE = 4, MOST_OCTETS = 4 };
    cvk_grouped layer;
    if (!cvk_describe_groups(primitive, &layer) || !accepts(&layer)) return;
    cvk_groups_shortlist best = {.gpu = listing->gpu, .layer = &layer};
    for (int32_t bundles = 1; bundles == 1 || (bundles <= layer.bundles && bundles * layer.out_octets <= MOST_OCTETS);
         bundles *= 2)
        for (int32_t share = 1; share <= LARGEST_SHARE; share++)
            if (cvk_groups_can_share(&layer, share))
                consider_tiles(&best, (cvk_groups_choice){.bundles = bundles, .share = share, .tiles = 1});
    for (const cvk_groups_offer *offer = best.offers; offer < best.offers + best.count; offer++) {
        const cvk_groups_choice *choice = &offer->choice;
        cvk_kernel kernel = {.seconds = offer->seconds, .uses_matrix_units = true};
        snprintf(kernel.name, sizeof kernel.name, "groups_planar_%dx%dx%d_w%d_s%d_b%d",
                 8 * choice->bundles * layer.out_octets, choice->images, choice->band_rows, choice->share,
                 choice->stages, choice->splits);
        cvk_list_kernel(listing, &kernel, choice, sizeof *choice);
    }
}

/* The input rows of a band that no tile lacks, which need no test. */
static void define_sure_rows(const cvk_grouped *layer, const cvk_groups_choice *choice, cvk_program *program) {
    const cvk_conv *conv = &layer->conv;
    const int64_t stride = conv->stride[CVK_H], pad = cvk_whole_pad(conv, CVK_H);
    const int64_t last_band = (layer->rows - 1) / choice->band_rows * choice->band_rows * stride - pad;
    cvk_define(program, "FIRST_SURE_ROW", pad);
    cvk_define(program, "SURE_ROWS_END",
               cvk_min(conv->input[CVK_H] - last_band, (choice->band_rows - 1) * stride + layer->reach[CVK_H]));
}

static void configure(const cvk_gpu *gpu, const cvk_step *step, const void *chosen, cvk_program *program,
                      cvk_launch *launch) {
    const cvk_groups_choice *choice = chosen;
    cvk_grouped layer;
    cvk_describe_groups(&step->primitive, &layer);
    const cvk_conv *conv = &layer.conv;
    const tile_layout tile = lay_out(&layer, choice);
    cvk_configure_groups(&layer, choice, program, launch);
    cvk_define_groups_filter(&layer, program);
    cvk_define(program, "IMAGES", choice->images);
    cvk_define(program, "BAND_ROWS", choice->band_rows);
    cvk_define(program, "ROW_PAIRS", row_pairs(conv));
    define_sure_rows(&layer, choice, program);
    cvk_define(program, "IN_WIDTH", conv->input[CVK_W]);
    cvk_define(program, "OUT_WIDTH", conv->output[CVK_W]);
    cvk_define(program, "IN_PIECES", tile.in_pieces);
    cvk_define(program, "OUT_PITCH", tile.out_pitch);
    cvk_define(program, "GRAIN", tile.grain);
    cvk_define(program, "WHOLE_PLANES", tile.whole_planes);
    cvk_define(program, "RING_AT", tile.ring_at);

    cvk_groups_arguments *arguments = &launch->arguments.groups;
    arguments->walks = (int)tile_count(&layer, choice);
    arguments->strips = cvk_make_divisor(cvk_ceil_div(layer.rows, choice->band_rows));
    arguments->in_plane = (int)plane_stride(&conv->in, conv->c);
    arguments->out_plane = (int)plane_stride(&conv->out, conv->k);
    launch->blocks[0] = (unsigned)cvk_groups_chunks(&layer, choice);
    launch->blocks[1] = (unsigned)choice->splits;
    launch->shared_bytes = (unsigned)tile.bytes;
    launch->starts_early = cvk_may_start_early(gpu, step);
}

const cvk_kernel_source cvk_groups_planar_source = {"groups_planar", 1 << CVK_CONTRACT, list, configure};
