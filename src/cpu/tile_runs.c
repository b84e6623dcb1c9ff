#include "cpu/tile_runs.h"

#include <stdalign.h>

#include "cpu/window.h"

/* A cache line for each pixel of the longest run. */
enum { STAGED_LINES = CVK_MOST_POINTS * (CVK_LONGEST_TILE_RUN * 4 + CVK_WINOGRAD_TAPS - 1) };

static int64_t halo_of(const cvk_tiled_image *image) {
    return image->role == CVK_INPUT_TILES ? CVK_WINOGRAD_TAPS - 1 : 0;
}

static bool is_used_in_place(const cvk_cpu_kernels *kernels, const cvk_tiled_image *image) {
    const cvk_view *view = &image->view;
    return view->place.type == cvk_sum_type(view->place.type) && view->channel == 1 &&
           image->channels % kernels->lanes == 0 && !image->has_epilogue;
}

/* Also fills in the run's rows and columns. */
static cvk_image_part locate(const cvk_tiled_image *image, const cvk_run_place *run, cvk_tile_run *tiles) {
    const cvk_view *view = &image->view;
    const int64_t top = run->down * image->outputs - image->pad[0], left = run->across * image->outputs - image->pad[1];
    const cvk_range rows = tiles->rows = cvk_inside(top, 1, image->outputs + halo_of(image), image->extent[0]);
    const cvk_range columns = tiles->columns =
        cvk_inside(left, 1, run->count * image->outputs + halo_of(image), image->extent[1]);
    int64_t offset = run->offset + run->channels.begin * view->channel;
    if (rows.end && columns.end)
        offset += (top + rows.begin) * view->axis[CVK_H] + (left + columns.begin) * view->axis[CVK_W];
    return cvk_part_of(view, run->tensor, offset, rows.end - rows.begin, columns.end - columns.begin,
                       run->channels.end - run->channels.begin);
}

cvk_image_part cvk_part_of_run(const cvk_tiled_image *image, const cvk_run_place *run) {
    return locate(image, run, &(cvk_tile_run){0});
}

void cvk_transform_run(const cvk_cpu_kernels *kernels, const cvk_tiled_image *image, const cvk_run_place *run,
                       void *points, const cvk_finisher *finisher, int64_t channel) {
    alignas(CVK_CACHE_LINE) char sums[STAGED_LINES * CVK_CACHE_LINE];
    cvk_tile_run tiles = {
        .tile_step = image->points.tile_step, .point_step = image->points.point_step, .tiles = run->count};
    const cvk_image_part whole = locate(image, run, &tiles);
    const int64_t pixels = whole.rows * whole.columns;
    const bool stages = pixels > 0 && !is_used_in_place(kernels, image), writes = image->role == CVK_OUTPUT_TILES;
    const int64_t bytes = stages ? cvk_min(STAGED_LINES / pixels * CVK_CACHE_LINE, CVK_BUNDLE_BYTES) : CVK_BUNDLE_BYTES;
    const cvk_staged_part staged = {sums, bytes / kernels->sum_bytes};
    tiles.column_step = stages ? staged.pitch : image->view.axis[CVK_W];
    tiles.row_step = stages ? (tiles.columns.end - tiles.columns.begin) * staged.pitch : image->view.axis[CVK_H];
    for (int64_t c = 0; c < whole.channels; c += staged.pitch) {
        cvk_image_part part = whole;
        part.first = (char *)whole.first + c * whole.channel_step * cvk_type_bytes(whole.type);
        part.channels = cvk_min(staged.pitch, whole.channels - c);
        tiles.pixels = stages ? sums : part.first;
        tiles.points = (char *)points + c * kernels->sum_bytes;
        tiles.channels = cvk_round_up(part.channels, kernels->lanes);
        if (stages && !writes) kernels->staging->read_part(&part, staged);
        kernels->staging->transform_run[image->role][image->outputs == 4](&tiles);
        if (stages && writes) cvk_write_results(kernels, &part, staged, finisher, channel + c);
    }
}

double cvk_tile_transform_cycles(const cvk_cpu *cpu, const cvk_tiled_image *image) {
    const cvk_cpu_kernels *kernels = cvk_cpu_kernels_for(cpu, image->view.place.type);
    const int64_t side = image->outputs + CVK_WINOGRAD_TAPS - 1, rows = image->outputs + halo_of(image);
    const bool reads = image->role != CVK_OUTPUT_TILES;
    const double vectors = (double)cvk_ceil_div(image->channels, kernels->lanes);
    /* Each point is a vector of traffic with L2, and each line of a tile has its addresses worked out. */
    const double cycles = vectors * (double)(side * side) * (reads ? 3 : 2.5) + (reads ? 15 * (double)side : 30);
    if (is_used_in_place(kernels, image)) return cycles;
    return cycles + (double)(rows * image->outputs) *
                        cvk_staging_cycles(cpu, &image->view, rows, image->extent[1], image->channels, reads);
}
