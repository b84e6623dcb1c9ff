/* The kernels of halo_correlate.cu. Their names run halo_correlate_KxC_DxHxW for the channels and taps that a block
 * holds, then _splitS and _partsP as in hopper.c. */
#include "cuda/choice/halo_correlate.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "core/types.h"
#include "cuda/choice/taps.h"
#include "cuda/choice/tiled_map.h"
#include "cuda/choice/wgmma.h"

_Static_assert(sizeof(cvk_halo_part) <= CVK_CHOICE_BYTES, "a kernel holds its choice");

enum { ELEMENT_BYTES = 2, ALIGNMENT = 16, WIDEST = 256, MOST_WARPGROUPS = 6, SPARE_REGISTERS = 26, OFFERED = 8 };
enum { FEWEST_CHANNELS = 8, MOST_TAPS = 64, LARGEST_CLUSTER = 8, MOST_COLUMNS = 1 << 20, FARTHEST = 1 << 29 };

static cvk_image x_of(const cvk_conv *conv) {
    return (cvk_image){&conv->in, conv->n, conv->groups * conv->c, conv->input};
}
static cvk_image dy_of(const cvk_conv *conv) {
    return (cvk_image){&conv->out, conv->n, conv->groups * conv->k, conv->output};
}

static bool suits_tma(cvk_image image, int64_t groups) {
    const int64_t channels = image.channels / groups;
    return channels >= FEWEST_CHANNELS && cvk_can_map_image(image, false) &&
           (groups == 1 || (image.view->group == channels && channels % (ALIGNMENT / ELEMENT_BYTES) == 0));
}

static bool accepts(const cvk_gpu *gpu, const cvk_conv *conv) {
    const int32_t type = conv->in.place.type;
    if (gpu->architecture != CVK_HOPPER || (type != CVK_F16 && type != CVK_BF16) || conv->out.place.type != type ||
        cvk_volume(conv->taps) == 1)
        return false;
    for (int axis = 0; axis < CVK_AXES; axis++)
        if (conv->stride[axis] > 1 || conv->taps[axis] > (axis == CVK_D ? CVK_MOST_DEPTH_PARTS : MOST_TAPS) ||
            llabs(conv->pad[axis]) >= FARTHEST || conv->dilation[axis] >= FARTHEST / (2 * MOST_TAPS))
            return false;
    return conv->c % 4 == 0 && suits_tma(x_of(conv), conv->groups) && suits_tma(dy_of(conv), conv->groups);
}

/* The best so far, by rising estimate. */
typedef struct {
    const cvk_gpu *gpu;
    const cvk_conv *conv;
    int count;
    struct {
        cvk_halo_part part;
        double seconds, with_sum; /* the second with the launch that adds partial sums */
    } best[OFFERED + 1];
} shortlist;

static void consider(shortlist *found, const cvk_halo_counts *counts, cvk_halo_part part) {
    const cvk_conv *conv = found->conv;
    const double seconds = cvk_complete_halo_part(found->gpu, conv, counts, &part), partials = cvk_halo_partials(&part);
    const bool stores_fours = cvk_view_is_aligned(&conv->filter, 4 * cvk_type_bytes(conv->filter.place.type));
    if (isinf(seconds) || (partials == 1 && !stores_fours)) return;
    const double bytes = 4 * partials * (double)(conv->groups * conv->k * conv->c * cvk_volume(conv->taps));
    const double with_sum =
        seconds + (partials > 1 ? 0.45 * CVK_LAUNCH_SECONDS + 1.5 * bytes / found->gpu->bytes_per_second : 0);
    int at = found->count;
    for (; at && found->best[at - 1].with_sum > with_sum; at--) found->best[at] = found->best[at - 1];
    found->best[at].part = part;
    found->best[at].seconds = seconds;
    found->best[at].with_sum = with_sum;
    found->count += found->count < OFFERED;
}

/* Each quarter of an SM has its own registers, and one of them also holds the loading warp. */
static bool has_registers(int64_t warpgroups, int64_t columns) {
    return warpgroups <= MOST_WARPGROUPS && columns <= WIDEST &&
           columns / 2 + SPARE_REGISTERS <= CVK_REGISTERS_PER_SM / 4 / 32 / (warpgroups + 1) / 8 * 8;
}

static void try_splits(shortlist *found, cvk_halo_part part) {
    const cvk_halo_counts counts = cvk_count_halo_parts(found->conv, &part);
    if (!has_registers(counts.warpgroups, (int64_t)part.span * part.c_box) || counts.columns > MOST_COLUMNS ||
        counts.rows.begin == counts.rows.end)
        return;
    const int64_t room = found->gpu->sms / (counts.columns * counts.parts[CVK_D]);
    for (part.cluster = 1; part.cluster <= cvk_min(LARGEST_CLUSTER, cvk_max(1, room)); part.cluster *= 2)
        if (part.cluster < LARGEST_CLUSTER || room < 2 * (int64_t)part.cluster) consider(found, &counts, part);
}

/* A block takes all taps along W, in the fewest warpgroups, or else as many as one warpgroup can. */
static void try_spans(shortlist *found, cvk_halo_part part) {
    const int64_t taps = found->conv->taps[CVK_W];
    for (part.c_box = 16; part.c_box <= 64 && part.c_box / 2 < cvk_max(16, found->conv->c); part.c_box *= 2) {
        const int64_t spans = cvk_ceil_div(taps * part.c_box, WIDEST);
        part.span = (int32_t)cvk_ceil_div(taps, spans);
        part.spans = (int32_t)spans;
        try_splits(found, part);
        part.spans = 1;
        if (spans > 1) try_splits(found, part);
    }
}

/* Four slots of 16 channels have to be evenly spaced: they are rows of one patch, or one slot alone. */
static void try_taps(shortlist *found, cvk_halo_part part) {
    const int32_t planes = (int32_t)found->conv->taps[CVK_D], rows = (int32_t)found->conv->taps[CVK_H];
    const int32_t slab = 64 / part.k_box, all = part.k_box == 16 && rows > 1 ? (int32_t)cvk_round_up(rows, slab) : rows;
    part.planes = 1;
    part.rows = all;
    try_spans(found, part);
    part.rows = slab;
    if (rows > slab && part.k_boxes == 1) try_spans(found, part);
    part.rows = 1;
    if (rows > 1 && slab > 1 && part.k_boxes > 1) try_spans(found, part);
    part.planes = planes;
    part.rows = all;
    if (planes > 1 && (part.k_box > 16 || rows > 1)) try_spans(found, part);
}

static void offer(const cvk_listing *listing, const cvk_halo_part *part, double seconds) {
    cvk_kernel kernel = {.seconds = seconds, .uses_matrix_units = true, .partials = cvk_halo_partials(part)};
    char split[24] = "", parts[24] = "";
    if (part->cluster > 1) snprintf(split, sizeof split, "_split%d", part->cluster);
    if (kernel.partials > 1) snprintf(parts, sizeof parts, "_parts%d", kernel.partials);
    const int length =
        snprintf(kernel.name, sizeof kernel.name, "halo_correlate_%dx%d_%dx%dx%d%s%s", part->k_box * part->k_boxes,
                 part->c_box, part->planes, part->rows, part->span * part->spans, split, parts);
    if (length < CVK_KERNEL_NAME_BYTES) cvk_list_kernel(listing, &kernel, part, sizeof *part);
}

static void list(const cvk_listing *listing, const cvk_primitive *primitive) {
    const cvk_conv conv = cvk_with_taps_restored(&primitive->conv);
    if (primitive->tabulated || primitive->accumulates || !accepts(listing->gpu, &conv)) return;
    const int64_t k = conv.k;
    shortlist found = {.gpu = listing->gpu, .conv = &conv};
    try_taps(&found, (cvk_halo_part){.k_box = k <= 16 ? 16 : 32, .k_boxes = 1});
    if (k > 32) try_taps(&found, (cvk_halo_part){.k_box = 64, .k_boxes = 1});
    if (k > 64) try_taps(&found, (cvk_halo_part){.k_box = 64, .k_boxes = 2});
    if (cvk_round_up(k, 96) < cvk_round_up(k, 64)) try_taps(&found, (cvk_halo_part){.k_box = 32, .k_boxes = 3});
    for (int i = 0; i < found.count; i++) offer(listing, &found.best[i].part, found.best[i].seconds);
}

/* A step of the reduction is 8 pixels of two rows, or in a tile of one row 16. Returns the inner loop's steps. */
static int64_t plan_loads(const cvk_conv *conv, const cvk_halo_part *part, cvk_launch *launch) {
    cvk_halo_correlate_arguments *arguments = &launch->arguments.halo_correlate;
    const cvk_halo_stage stage = cvk_lay_out_halo_stage(conv, part);
    cvk_map_layout *x = &launch->maps[CVK_MAP_A], *dy = &launch->maps[CVK_MAP_B];
    *x = cvk_map_image(x_of(conv), false);
    x->box[0] = part->c_box, x->box[1] = (uint32_t)stage.x_width, x->box[2] = part->tile_h;
    *dy = cvk_map_image(dy_of(conv), false);
    dy->box[0] = part->k_box, dy->box[1] = part->tile_w, dy->box[2] = (uint32_t)stage.dy_rows;

    const int dy_eight = 8 * part->k_box * ELEMENT_BYTES, x_eight = 8 * part->c_box * ELEMENT_BYTES;
    const int dy_row = part->tile_w / 8 * dy_eight, x_row = (int)stage.x_width * part->c_box * ELEMENT_BYTES;
    const bool is_flat = part->tile_h == 1;
    arguments->dy_next_eight = is_flat ? dy_eight : dy_row;
    arguments->x_next_eight = is_flat ? x_eight : x_row;
    arguments->outer_steps = is_flat ? 1 : part->tile_w / 8;
    arguments->dy_row_bytes = dy_row;
    arguments->dy_patch_bytes = (int)stage.dy_patch_bytes;
    arguments->x_at = (int)stage.x_at;
    arguments->ring.bytes = (int)stage.bytes;
    arguments->ring.loaded_bytes = (int)stage.loaded_bytes;
    return is_flat ? part->tile_w / 16 : part->tile_h / 2;
}

static void plan_grid(const cvk_conv *conv, const cvk_halo_part *part, const cvk_halo_counts *counts,
                      cvk_launch *launch) {
    cvk_halo_correlate_arguments *arguments = &launch->arguments.halo_correlate;
    arguments->c_parts = cvk_make_divisor(counts->c_parts);
    arguments->k_parts = cvk_make_divisor(counts->k_parts);
    arguments->w_parts = cvk_make_divisor(counts->parts[CVK_W]);
    arguments->h_parts = cvk_make_divisor(counts->parts[CVK_H]);
    arguments->first_row = (int)counts->rows.begin;
    arguments->tiles_across = cvk_make_divisor(cvk_ceil_div(conv->output[CVK_W], part->tile_w));
    arguments->tiles_down = cvk_make_divisor(cvk_ceil_div(counts->rows.end - counts->rows.begin, part->tile_h));
    for (int i = 0; i < counts->parts[CVK_D]; i++) {
        const int64_t planes = counts->planes[i].end - counts->planes[i].begin;
        arguments->depth_parts[i] =
            (cvk_depth_part){(int)launch->blocks[1], part->clusters[i] * part->cluster, (int)counts->planes[i].begin,
                             (int)(planes * cvk_halo_tiles(conv, part, counts)), cvk_make_divisor(planes)};
        launch->blocks[1] += arguments->depth_parts[i].blocks;
    }
    launch->blocks[0] = (unsigned)counts->columns;
    launch->cluster = part->cluster;
    launch->threads = (unsigned)(128 * counts->warpgroups + 32);
}

static void configure(const cvk_gpu *gpu, const cvk_step *step, const void *chosen, cvk_program *program,
                      cvk_launch *launch) {
    (void)gpu;
    const cvk_halo_part *part = chosen;
    const cvk_conv restored = cvk_with_taps_restored(&step->primitive.conv), *conv = &restored;
    const cvk_halo_counts counts = cvk_count_halo_parts(conv, part);
    cvk_halo_correlate_arguments *arguments = &launch->arguments.halo_correlate;
    *arguments = (cvk_halo_correlate_arguments){.held = {part->planes, part->rows, part->span * part->spans},
                                                .cluster = cvk_make_divisor(part->cluster),
                                                .partials = cvk_halo_partials(part),
                                                .slabs = cvk_make_divisor(counts.slabs),
                                                .held_rows = cvk_make_divisor(part->rows),
                                                .k_boxes = cvk_make_divisor(part->k_boxes),
                                                .slots = (int)counts.slots,
                                                .tile = {part->tile_h, part->tile_w},
                                                .partial_stride = step->partial_stride,
                                                .conv = cvk_definition_of(conv)};
    plan_grid(conv, part, &counts, launch);
    cvk_define(program, "INNER_STEPS", plan_loads(conv, part, launch));
    cvk_define_type(program, "IN_TYPE", conv->in.place.type);
    cvk_define_type(program, "OUT_TYPE", conv->filter.place.type);
    cvk_define(program, "K_BOX", part->k_box);
    cvk_define(program, "C_BOX", part->c_box);
    cvk_define(program, "SPAN", part->span);
    cvk_define(program, "WARPGROUPS", counts.warpgroups);
    cvk_define(program, "DEPTH_PARTS", counts.parts[CVK_D]);
    cvk_define(program, "PASSING", conv->taps[CVK_D] == 1); /* else a plane is wanted again */
    cvk_define(program, "SPLIT", part->cluster > 1);
    cvk_define_wgmma(program, conv->in.place.type, conv->in.place.type, part->span * part->c_box);

    const int64_t squares = cvk_round_up(counts.warpgroups * 4 * part->span * part->c_box / 16, part->cluster);
    const int64_t inbox_bytes = part->cluster > 1 ? squares * 256 * (int64_t)sizeof(float) : 0;
    arguments->ring.count = part->stages;
    arguments->ring.barriers_at = (int)cvk_max(inbox_bytes, (int64_t)arguments->ring.count * arguments->ring.bytes);
    launch->shared_bytes = arguments->ring.barriers_at + CVK_HALO_BARRIER_BYTES;
    launch->takes_maps = true;
}

const cvk_kernel_source cvk_halo_correlate_source = {"halo_correlate", 1 << CVK_CORRELATE, list, configure};
