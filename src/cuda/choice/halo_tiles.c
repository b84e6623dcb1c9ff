/* The search for halo.cu's tiles. A form says how warpgroups share a tile and how many sums each holds. It is ranked
 * with the shape that suits the image best. */
#include <math.h>
#include <string.h>

#include "cuda/choice/halo.h"

enum {
    WIDEST_WGMMA = 256,
    MOST_BLOCKS = 4,
    MOST_SUMS = 192,
    MOST_ROLLING_SUMS = 96,
    MOST_SHAPES = 12,
    SHAPES_TRIED = 3
};

/* A form that cannot come within this factor of the best one is not worth its shapes. */
static const double hopeless = 1.25;

typedef struct {
    const cvk_gpu *gpu;
    const cvk_halo_layer *layer;
    cvk_halo_ranking *ranking;
} search;

/* Those of one form, with a rough measure of the time that each takes. */
typedef struct {
    int count;
    cvk_halo_choice choices[MOST_SHAPES];
    double effort[MOST_SHAPES];
} shapes;

/* The same number of pieces as `most` would give, but as even as they can be. */
static int32_t even_piece(int64_t extent, int64_t most, int64_t unit) {
    return (int32_t)cvk_round_up(cvk_ceil_div(extent, cvk_ceil_div(extent, most)), unit);
}

/* The busiest block's pixels, with a little for those of its patches and for the sectors that planes waste. */
static void add_shape(const search *job, shapes *found, const cvk_halo_choice *shape) {
    const cvk_conv *conv = &job->layer->conv;
    const int64_t width = (int64_t)shape->parts_across * shape->part_w,
                  height = (int64_t)shape->parts_down * shape->part_h;
    const double tiles =
        (double)(cvk_ceil_div(conv->output[CVK_W], width) * cvk_ceil_div(conv->output[CVK_H], height)) *
        (double)(conv->n * conv->output[CVK_D]) * (double)(conv->groups * cvk_ceil_div(conv->k, shape->tile_k));
    const int64_t waste = job->layer->has_planar_input || job->layer->out_run ? 32 : 0;
    const int64_t patch = (width + cvk_halo_span(conv, CVK_W) + waste) * (height + cvk_halo_span(conv, CVK_H));
    const int32_t pixels = shape->parts_across * shape->parts_down * shape->blocks * shape->block_pixels;
    found->effort[found->count] = ceil(tiles / job->gpu->sms) * (pixels + 0.15 * (double)patch);
    found->choices[found->count++] = *shape;
}

/* A form has its parts one below the other, and as many pixels in them as its sums allow. */
static void add_strips(const search *job, shapes *found, cvk_halo_choice form, bool side_by_side) {
    const int64_t height = job->layer->conv.output[CVK_H];
    if (side_by_side) form.parts_across = form.parts_down, form.parts_down = 1;
    form.order = CVK_HALO_STRIPS;
    form.part_w = 8 * form.blocks;
    form.part_h = form.block_pixels / 8;
    if (form.filter_first) form.part_h = even_piece(cvk_ceil_div(height, form.parts_down), form.part_h, 1);
    form.block_pixels = 8 * form.part_h;
    add_shape(job, found, &form);
}

static void add_rows(const search *job, shapes *found, cvk_halo_choice form) {
    form.order = CVK_HALO_ROWS;
    form.part_w = even_piece(job->layer->conv.output[CVK_W], form.block_pixels, 8);
    form.part_h = form.blocks;
    add_shape(job, found, &form);
}

/* A raster of about `rows` rows. Parts of an image with one row lie side by side. */
static void add_raster(const search *job, shapes *found, cvk_halo_choice form, int64_t rows) {
    const cvk_conv *conv = &job->layer->conv;
    const int64_t pixels = (int64_t)form.blocks * form.block_pixels, span = cvk_halo_span(conv, CVK_W);
    const int64_t room = (pixels + span) / rows - span;
    if (conv->output[CVK_H] == 1) form.parts_across = form.parts_down, form.parts_down = 1;
    const bool is_cut = conv->output[CVK_W] > room || form.parts_across > 1;
    const int64_t unit = job->layer->has_planar_input && is_cut ? 8 : cvk_max(1, job->layer->out_run);
    if (room < 8) return;
    form.order = CVK_HALO_RASTER;
    form.part_w = even_piece(cvk_ceil_div(conv->output[CVK_W], form.parts_across), room / unit * unit, unit);
    if (found->count && found->choices[found->count - 1].order == CVK_HALO_RASTER &&
        found->choices[found->count - 1].part_w == form.part_w)
        return;
    const int64_t pitch = form.part_w + span;
    form.part_h = even_piece(cvk_ceil_div(conv->output[CVK_H], form.parts_down), (pixels + span) / pitch, 1);
    const int64_t used = form.part_h * pitch - span;
    if (form.filter_first) form.block_pixels = (int32_t)cvk_round_up(used, 8);
    if (form.filter_first || used > pixels - CVK_HALO_BLOCK_ROWS) add_shape(job, found, &form);
}

static void find_shapes(const search *job, shapes *found, const cvk_halo_choice *form) {
    static const int32_t row_counts[] = {1, 2, 3, 4, 5, 6, 7, 10, 14};
    const bool has_rows = job->layer->conv.output[CVK_H] > 1;
    found->count = 0;
    for (int i = 0; has_rows && i < form->parts_down; i++) add_strips(job, found, *form, i);
    if (has_rows && form->blocks > 1) add_rows(job, found, *form);
    for (int i = 0; i < (has_rows ? CVK_COUNT(row_counts) : 1); i++) add_raster(job, found, *form, row_counts[i]);
}

/* Two forms may shrink to the same tile. */
static bool is_ranked(const cvk_halo_ranking *ranking, const cvk_halo_choice *choice) {
    for (int i = 0; i < ranking->count; i++)
        if (!memcmp(&ranking->entries[i].choice, choice, sizeof *choice)) return true;
    return false;
}

static void rank(cvk_halo_ranking *ranking, const cvk_halo_choice *choice, double seconds) {
    if (ranking->count == CVK_HALO_OFFERS && seconds >= ranking->entries[CVK_HALO_OFFERS - 1].seconds) return;
    if (is_ranked(ranking, choice)) return;
    int place = ranking->count < CVK_HALO_OFFERS ? ranking->count++ : CVK_HALO_OFFERS - 1;
    for (; place && ranking->entries[place - 1].seconds > seconds; place--)
        ranking->entries[place] = ranking->entries[place - 1];
    ranking->entries[place].choice = *choice;
    ranking->entries[place].seconds = seconds;
}

/* Ranks the lightest shape that fits. */
static void try_shapes(const search *job, const shapes *found, int32_t chunk) {
    double effort[MOST_SHAPES];
    memcpy(effort, found->effort, found->count * sizeof *effort);
    for (int tries = 0; tries < cvk_min(found->count, SHAPES_TRIED); tries++) {
        int best = 0;
        for (int i = 1; i < found->count; i++) best = effort[i] < effort[best] ? i : best;
        effort[best] = INFINITY;
        cvk_halo_choice choice = found->choices[best];
        cvk_halo_sizes sizes;
        choice.chunk = chunk;
        if (!cvk_halo_complete(job->gpu, job->layer, &choice, &sizes)) continue;
        rank(job->ranking, &choice, cvk_halo_seconds(job->gpu, job->layer, &choice, &sizes));
        return;
    }
}

/* A chunk may not run on into the next group's channels: they would be multiplied by zeros, which does not stop a NaN.
 */
static bool suits_chunk(const cvk_halo_layer *layer, int32_t chunk) {
    const int64_t spare = -layer->conv.c & (chunk - 1);
    if (chunk == 16 ? layer->conv.c % 32 == 0 : spare >= 32 || (layer->has_planar_input && chunk > 32)) return false;
    return !spare || layer->conv.groups == 1;
}

static void try_form(const search *job, const cvk_halo_choice *form) {
    const cvk_halo_layer *layer = job->layer;
    const cvk_halo_ranking *ranking = job->ranking;
    if (layer->conv.groups > 1 && !layer->out_run && layer->conv.k % cvk_halo_box(form->tile_k / form->channel_parts))
        return;
    if (layer->out_run == 2 && form->tile_k % 32) return;
    if (ranking->count && cvk_halo_least_seconds(job->gpu, layer, form) > hopeless * ranking->entries[0].seconds)
        return;
    shapes found;
    find_shapes(job, &found, form);
    for (int32_t chunk = 64; chunk >= 16; chunk /= 2)
        if (suits_chunk(layer, chunk)) try_shapes(job, &found, chunk);
}

static void try_filter_first(const search *job, cvk_halo_choice form, int64_t most_sums) {
    form.filter_first = true;
    form.blocks = 1;
    form.tile_k = CVK_HALO_BLOCK_ROWS * form.channel_parts;
    if (job->layer->conv.k <= form.tile_k / 2) return;
    for (form.block_pixels = (int32_t)cvk_min(WIDEST_WGMMA, 2 * most_sums); form.block_pixels; form.block_pixels -= 64)
        try_form(job, &form);
}

/* With the widest tile of channels, and with half of that. */
static void try_pixels_first(const search *job, cvk_halo_choice form, int64_t most_sums) {
    const cvk_conv *conv = &job->layer->conv;
    const int64_t open_planes = form.rolls ? conv->taps[CVK_D] : 1;
    int64_t widest = cvk_min(WIDEST_WGMMA, 2 * most_sums) / open_planes / 16 * 16;
    form.block_pixels = CVK_HALO_BLOCK_ROWS;
    for (int i = 0; i < 2 && widest; i++, widest = form.tile_k > 16 ? (form.tile_k + 16) / 32 * 16 : 0) {
        form.tile_k = even_piece(conv->k, widest, 16);
        for (form.blocks = (int32_t)cvk_min(MOST_BLOCKS, 2 * most_sums / (open_planes * form.tile_k)); form.blocks;
             form.blocks--)
            try_form(job, &form);
    }
}

void cvk_halo_rank_tiles(const cvk_gpu *gpu, const cvk_halo_layer *layer, cvk_halo_ranking *ranking) {
    static const struct {
        int32_t parts, channel_parts, teams, most_sums;
    } crews[] = {{1, 1, 2, MOST_SUMS}, {2, 1, 1, MOST_SUMS}, {1, 2, 1, MOST_SUMS}, {1, 1, 1, 64}};
    const search job = {gpu, layer, ranking};
    const int32_t sums_that_fit = layer->has_planar_input                   ? 128
                                  : cvk_has_epilogue(&layer->conv.epilogue) ? 144
                                                                            : MOST_SUMS;
    const bool can_roll = layer->conv.taps[CVK_D] > 1 && layer->conv.dilation[CVK_D] == 1;
    for (int i = 0; i < CVK_COUNT(crews); i++) {
        cvk_halo_choice form = {.lifted = layer->lifted,
                                .parts_across = 1,
                                .parts_down = crews[i].parts,
                                .channel_parts = crews[i].channel_parts,
                                .teams = crews[i].teams};
        const int64_t most_sums = cvk_min(crews[i].most_sums, sums_that_fit);
        if (!layer->lifted) try_filter_first(&job, form, most_sums);
        if (form.channel_parts > 1) continue;
        if (!layer->lifted) try_pixels_first(&job, form, most_sums);
        form.rolls = true;
        if (can_roll && form.teams == 1) try_pixels_first(&job, form, cvk_min(most_sums, MOST_ROLLING_SUMS));
    }
}
