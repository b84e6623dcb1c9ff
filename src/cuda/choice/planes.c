/* The kernels of planes.cu and planes_correlate.cu, named for a thread's tile. */
#include "cuda/choice/planes.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/arithmetic.h"
#include "core/types.h"

enum { MOST_TAPS = 81, LONGEST_SPAN = 64, LARGEST_STEP = 4, LARGEST_OFFSET = 1 << 28 };
/* With more products a step's code outgrows the instruction cache. */
enum { LARGEST_TILE = 64, MOST_PRODUCTS = 1600, MOST_TILES = 4, MOST_KERNELS = 2 * MOST_TILES };

static bool is_float(const cvk_view *view) {
    return view->place.type == CVK_F16 || view->place.type == CVK_BF16 || view->place.type == CVK_F32;
}

static bool is_planar(const cvk_view *view, const int64_t *sizes) {
    return is_float(view) && sizes[CVK_D] == 1 && view->axis[CVK_W] == 1 && view->axis[CVK_H] >= 0 &&
           sizes[CVK_W] < LARGEST_OFFSET && view->axis[CVK_H] < LARGEST_OFFSET / (sizes[CVK_H] + 4L * LONGEST_SPAN);
}

/* These bounds keep a block's part of the input, and every offset in it, small. */
static bool has_short_windows(const cvk_conv *conv, int axis) {
    return conv->taps[axis] && conv->dilation[axis] <= LONGEST_SPAN / conv->taps[axis] &&
           llabs(conv->pad[axis]) <= LONGEST_SPAN && conv->stride[axis] * conv->upsample[axis] <= LARGEST_STEP &&
           conv->input[axis] <= conv->output[axis] * conv->stride[axis] + 2L * LONGEST_SPAN &&
           llabs(conv->filter.axis[axis]) <= LARGEST_OFFSET / LONGEST_SPAN;
}

static bool accepts(const cvk_primitive *primitive) {
    const cvk_conv *conv = &primitive->conv;
    if (conv->c != 1 || conv->k != 1 || conv->taps[CVK_D] != 1 || conv->pad[CVK_D] || primitive->sums_only ||
        conv->has_zero_point || conv->epilogue.features & CVK_RESIDUAL)
        return false;
    return is_planar(&conv->in, conv->input) && is_planar(&conv->out, conv->output) && is_float(&conv->filter) &&
           has_short_windows(conv, CVK_H) && has_short_windows(conv, CVK_W) && cvk_volume(conv->taps) <= MOST_TAPS &&
           cvk_max(conv->groups, conv->n) <= INT32_MAX / 2;
}

/* The quickest few of the choices that were tried, in order. */
typedef struct {
    int room, count;
    struct entry {
        cvk_planes_choice choice;
        int32_t threads;
        int64_t parts;
        double seconds;
    } entries[MOST_KERNELS + 1];
} shortlist;

static bool is_listed(const shortlist *best, const struct entry *entry) {
    for (const struct entry *old = best->entries; old < best->entries + best->count; old++)
        if (!memcmp(old->choice.tile, entry->choice.tile, sizeof old->choice.tile) && old->threads == entry->threads &&
            old->parts == entry->parts)
            return true;
    return false;
}

static void insert(shortlist *best, const struct entry *entry) {
    if (is_listed(best, entry)) return;
    int at = best->count;
    for (; at && best->entries[at - 1].seconds > entry->seconds; at--) best->entries[at] = best->entries[at - 1];
    best->entries[at] = *entry;
    best->count += best->count < best->room;
}

static void try_choice(shortlist *best, const cvk_gpu *gpu, const cvk_primitive *primitive, cvk_planes_choice choice) {
    cvk_planes_tiling tiling;
    if (cvk_tile_planes(gpu, primitive, &choice, &tiling))
        insert(best, &(struct entry){choice, tiling.threads, tiling.parts, cvk_planes_seconds(gpu, &tiling)});
}

/* A tile that covers an axis is cut to it, and the longer ones are then left out. */
static void find_tiles(shortlist *best, const cvk_gpu *gpu, const cvk_primitive *primitive) {
    static const int32_t heights[] = {1, 2, 4, 7, 8}, widths[] = {4, 6, 8, 14, 16};
    const cvk_conv *conv = &primitive->conv;
    const int64_t rows = cvk_round_up(conv->output[CVK_H], conv->upsample[CVK_H]),
                  columns = cvk_round_up(conv->output[CVK_W], conv->upsample[CVK_W]);
    for (int i = 0; i < CVK_COUNT(heights) && (!i || heights[i - 1] < rows); i++)
        for (int j = 0; j < CVK_COUNT(widths) && (!j || widths[j - 1] < columns); j++) {
            const int64_t height = cvk_min(heights[i], rows), width = cvk_min(widths[j], columns);
            if (height * width <= LARGEST_TILE &&
                height * width * cvk_volume(conv->taps) <= MOST_PRODUCTS * cvk_volume(conv->upsample))
                try_choice(best, gpu, primitive,
                           (cvk_planes_choice){{(int32_t)height, (int32_t)width}, 128, cvk_volume(conv->taps) > 16});
        }
}

static void offer(const cvk_listing *listing, const struct entry *entry, bool correlates) {
    const cvk_planes_choice *choice = &entry->choice;
    cvk_kernel kernel = {
        .seconds = entry->seconds, .partials = correlates ? (int32_t)entry->parts : 0, .keeps_order = true};
    const int length = snprintf(kernel.name, sizeof kernel.name, "planes_%dx%d_w%d%s", choice->tile[0], choice->tile[1],
                                entry->threads / 32, choice->persistent && !correlates ? "_loop" : "");
    if (kernel.partials > 1) snprintf(kernel.name + length, sizeof kernel.name - length, "_parts%d", kernel.partials);
    cvk_list_kernel(listing, &kernel, choice, sizeof *choice);
}

/* For each of the best tiles, its best short block and its best persistent one. */
static void list(const cvk_listing *listing, const cvk_primitive *primitive) {
    if (!accepts(primitive)) return;
    shortlist tiles = {.room = MOST_TILES}, kernels = {.room = MOST_KERNELS};
    find_tiles(&tiles, listing->gpu, primitive);
    for (int i = 0; i < 2 * tiles.count; i++) {
        shortlist blocks = {.room = 1};
        cvk_planes_choice choice = tiles.entries[i / 2].choice;
        choice.persistent = i % 2;
        for (choice.most_threads = 64; choice.most_threads <= 256; choice.most_threads *= 2)
            try_choice(&blocks, listing->gpu, primitive, choice);
        for (int j = 0; j < blocks.count; j++) insert(&kernels, &blocks.entries[j]);
    }
    for (int i = 0; i < kernels.count; i++) offer(listing, &kernels.entries[i], cvk_correlates(primitive->kind));
}

static void define_axis(cvk_program *program, const cvk_planes_tiling *tiling, int axis) {
    const cvk_conv *conv = tiling->conv;
    const cvk_planes_axis *out = &tiling->out.axes[axis - CVK_H];
    const char *name = axis == CVK_H ? "ROWS" : "COLUMNS";
    cvk_program_append(program, "#define OUT_%s %d,%d,%d\n", name, out->extent, out->window, out->spread);
    cvk_program_append(program, "#define IN_%s %d,%d,%d,%d,%d,%d\n", name, (int)conv->input[axis],
                       (int)conv->taps[axis], (int)conv->pad[axis], (int)conv->stride[axis], (int)conv->dilation[axis],
                       (int)conv->upsample[axis]);
}

static void define_region(cvk_program *program, const char *macro, const cvk_planes_region *region) {
    cvk_program_append(program, "#define %s %d,%d,%d,%d,%d,%d,%d\n", macro, region->row_stride, region->pitch,
                       region->plane_pitch, region->unit, region->by_rows, region->chunks, region->bytes);
}

static void configure(const cvk_gpu *gpu, const cvk_step *step, const void *chosen, cvk_program *program,
                      cvk_launch *launch) {
    const cvk_conv *conv = &step->primitive.conv;
    cvk_planes_tiling tiling;
    cvk_tile_planes(gpu, &step->primitive, chosen, &tiling);
    cvk_define_type(program, "IN_TYPE", conv->in.place.type);
    cvk_define_type(program, "FILTER_TYPE", conv->filter.place.type);
    cvk_define_type(program, "OUT_TYPE", conv->out.place.type);
    define_axis(program, &tiling, CVK_H);
    define_axis(program, &tiling, CVK_W);
    define_region(program, "IN_REGION", &tiling.in);
    define_region(program, "OUT_REGION", &tiling.out);
    cvk_define(program, "FILTER_ROW_STRIDE", conv->filter.axis[CVK_H]);
    cvk_define(program, "FILTER_COLUMN_STRIDE", conv->filter.axis[CVK_W]);
    cvk_define(program, "PLANES", tiling.planes);
    cvk_define(program, "THREADS", tiling.threads);
    cvk_define(program, "BLOCKS_PER_SM", tiling.blocks_per_sm);
    cvk_define(program, "STAGES", tiling.stages);
    cvk_define(program, "STAGED", tiling.staged);
    cvk_define(program, "ACCUMULATES", step->primitive.accumulates);

    const int64_t shared_steps = tiling.correlates ? tiling.steps / tiling.channel_blocks : tiling.steps;
    launch->arguments.planes = (cvk_planes_arguments){
        .channels = (int)conv->groups,
        .steps = (int)(shared_steps / tiling.parts),
        .longer_blocks = (int)(shared_steps % tiling.parts),
        .images = cvk_make_divisor(conv->n),
        .in = {conv->in.outer, conv->in.group},
        .out = {conv->out.outer, conv->out.group},
        .filter_stride = conv->filter.group,
        .partial_stride = step->partial_stride,
        .conv = cvk_definition_of(conv),
    };
    launch->blocks[0] = (unsigned)(tiling.correlates ? tiling.channel_blocks : tiling.parts);
    launch->blocks[1] = (unsigned)(tiling.correlates ? tiling.parts : 1);
    launch->threads = tiling.threads;
    launch->shared_bytes = tiling.shared_bytes;
    launch->starts_early = cvk_may_start_early(gpu, step);
}

const cvk_kernel_source cvk_planes_source = {"planes", 1 << CVK_STENCIL, list, configure};
const cvk_kernel_source cvk_planes_correlate_source = {"planes_correlate", 1 << CVK_STENCIL_CORRELATE, list, configure};
