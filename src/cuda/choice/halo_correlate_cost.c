/* The sizes and the time of halo_correlate.cu for a given part of the filter, and the tile that suits it. The constants
 * are fitted to times on an H100. */
#include <math.h>

#include "cuda/choice/halo_correlate.h"
#include "cuda/choice/hopper.h"

enum { ELEMENT_BYTES = 2, LONGEST_BOX = 256, FEWEST_STAGES = 3, LATENCY = 2200 };

/* The coordinates of x that meet dy at some tap from `first` to `last`. */
static cvk_range met_by(const cvk_conv *conv, int axis, int64_t first, int64_t last) {
    const int64_t begin = cvk_max(0, first * conv->dilation[axis] - conv->pad[axis]);
    const int64_t end = cvk_min(conv->input[axis], conv->output[axis] + last * conv->dilation[axis] - conv->pad[axis]);
    return (cvk_range){begin, cvk_max(begin, end)};
}

static int64_t length(cvk_range range) { return range.end - range.begin; }

cvk_halo_counts cvk_count_halo_parts(const cvk_conv *conv, const cvk_halo_part *part) {
    cvk_halo_counts counts = {
        .slots = (int64_t)part->planes * part->rows * part->k_boxes,
        .parts = {cvk_ceil_div(conv->taps[CVK_D], part->planes), cvk_ceil_div(conv->taps[CVK_H], part->rows),
                  cvk_ceil_div(conv->taps[CVK_W], (int64_t)part->span * part->spans)},
        .k_parts = cvk_ceil_div(conv->k, (int64_t)part->k_box * part->k_boxes),
        .c_parts = cvk_ceil_div(conv->c, part->c_box),
        .rows = met_by(conv, CVK_H, 0, conv->taps[CVK_H] - 1),
    };
    counts.slabs = cvk_ceil_div(counts.slots * part->k_box, 64);
    counts.warpgroups = counts.slabs * part->spans;
    counts.columns = conv->groups * counts.k_parts * counts.c_parts * counts.parts[CVK_H] * counts.parts[CVK_W];
    for (int64_t i = 0; i < counts.parts[CVK_D]; i++) {
        counts.planes[i] = met_by(conv, CVK_D, i * part->planes, (i + 1) * part->planes - 1);
        counts.all_planes += length(counts.planes[i]);
    }
    return counts;
}

cvk_halo_stage cvk_lay_out_halo_stage(const cvk_conv *conv, const cvk_halo_part *part) {
    cvk_halo_stage stage = {.dy_rows = part->tile_h + (part->rows - 1) * conv->dilation[CVK_H],
                            .x_width = part->tile_w + (part->span * part->spans - 1) * conv->dilation[CVK_W],
                            .patches = (int64_t)part->planes * part->k_boxes};
    const int64_t x_bytes = stage.x_width * part->tile_h * part->c_box * ELEMENT_BYTES;
    stage.dy_patch_bytes = stage.dy_rows * part->tile_w * part->k_box * ELEMENT_BYTES;
    stage.x_at = cvk_round_up(stage.patches * stage.dy_patch_bytes, CVK_HALO_PERIOD);
    stage.loaded_bytes = stage.patches * stage.dy_patch_bytes + x_bytes;
    stage.bytes = cvk_round_up(stage.x_at + x_bytes, CVK_HALO_PERIOD);
    return stage;
}

int64_t cvk_halo_tiles(const cvk_conv *conv, const cvk_halo_part *part, const cvk_halo_counts *counts) {
    return conv->n * cvk_ceil_div(length(counts->rows), part->tile_h) * cvk_ceil_div(conv->output[CVK_W], part->tile_w);
}

int32_t cvk_halo_partials(const cvk_halo_part *part) {
    int32_t most = 1;
    for (int i = 0; i < CVK_MOST_DEPTH_PARTS; i++) most = (int32_t)cvk_max(most, part->clusters[i]);
    return most;
}

/* In proportion to their planes, and one at the least. Blocks without planes only store zeros, and soon make room. */
static void deal_clusters(const cvk_gpu *gpu, const cvk_halo_counts *counts, cvk_halo_part *part) {
    const int64_t parts = counts->parts[CVK_D];
    int64_t left = cvk_sms_for_clusters(gpu, part->cluster) / (counts->columns * part->cluster);
    int64_t planes_left = counts->all_planes;
    for (int64_t i = 0; i < parts; i++) {
        const int64_t planes = length(counts->planes[i]),
                      share = (left * planes + planes_left / 2) / cvk_max(1, planes_left);
        int64_t later = 0;
        for (int64_t j = i + 1; j < parts; j++) later += length(counts->planes[j]) > 0;
        part->clusters[i] = (int32_t)cvk_max(1, cvk_min(share, left - later));
        if (planes) left -= part->clusters[i];
        planes_left -= planes;
    }
}

/* That the busiest block spends on its tiles. Also gives the ring as many stages as cover memory's latency: more would
 * let blocks drift apart, and leave no room for the launch that adds partial sums to start early. */
static double tile_clocks(const cvk_gpu *gpu, const cvk_conv *conv, const cvk_halo_counts *counts,
                          cvk_halo_part *part) {
    const cvk_halo_stage stage = cvk_lay_out_halo_stage(conv, part);
    const int64_t tiles = cvk_halo_tiles(conv, part, counts);
    const int64_t room = cvk_min(CVK_HALO_MOST_STAGES, (gpu->shared_per_block - CVK_HALO_BARRIER_BYTES) / stage.bytes);
    if (cvk_max(stage.dy_rows, stage.x_width) > LONGEST_BOX ||
        (double)tiles * (double)counts->all_planes > INT32_MAX / 2 || room < FEWEST_STAGES)
        return INFINITY;
    int64_t most = 1;
    for (int64_t i = 0; i < counts->parts[CVK_D]; i++)
        most =
            cvk_max(most, cvk_ceil_div(tiles * length(counts->planes[i]), (int64_t)part->clusters[i] * part->cluster));

    const double columns = part->span * part->c_box, bytes = (double)stage.loaded_bytes;
    const double products = (double)counts->warpgroups * part->tile_h * part->tile_w / 16;
    const double multiply = products * (1.05 * columns / 2 + 12) + 0.14 * bytes / 128;
    const double rows = (double)(stage.patches * stage.dy_rows * part->tile_w + stage.x_width * part->tile_h);
    const double load = fmax(1.8 * rows, bytes / (part->cluster > 1 ? 38 : 70));
    const double each = cvk_overlapped(cvk_overlapped(multiply, load), 280);
    const double memory = cvk_conv_bytes(conv) / gpu->bytes_per_second * gpu->clock_hz / (double)most;
    const double pace = fmax(fmax(products * columns / 2, bytes / 50), memory);
    part->stages = (int32_t)cvk_min(room, cvk_max(FEWEST_STAGES, 2 + llround(LATENCY / pace)));
    return (double)most * each + fmin(multiply, load);
}

static double choose_tile(const cvk_gpu *gpu, const cvk_conv *conv, const cvk_halo_counts *counts,
                          cvk_halo_part *part) {
    /* The largest of each form; a tile shrinks to cut the image evenly. */
    static const struct {
        int32_t h, w;
    } flat[] = {{1, 64}, {1, 128}, {1, 192}}, tall[] = {{16, 8}, {16, 16}, {8, 16}, {8, 8}, {32, 8}};
    const int64_t rows = length(counts->rows), width = conv->output[CVK_W];
    double best = INFINITY;
    cvk_halo_part tried = *part;
    for (int i = 0; i < (rows > 1 ? CVK_COUNT(tall) : CVK_COUNT(flat)); i++) {
        const int64_t most_h = rows > 1 ? tall[i].h : flat[i].h, most_w = rows > 1 ? tall[i].w : flat[i].w;
        tried.tile_h = (int32_t)cvk_round_up(cvk_ceil_div(rows, cvk_ceil_div(rows, most_h)), rows > 1 ? 2 : 1);
        tried.tile_w = (int32_t)cvk_round_up(cvk_ceil_div(width, cvk_ceil_div(width, most_w)), rows > 1 ? 8 : 16);
        const double clocks = tile_clocks(gpu, conv, counts, &tried);
        if (clocks >= best) continue;
        best = clocks;
        *part = tried;
    }
    return best;
}

double cvk_complete_halo_part(const cvk_gpu *gpu, const cvk_conv *conv, const cvk_halo_counts *counts,
                              cvk_halo_part *part) {
    deal_clusters(gpu, counts, part);
    int64_t blocks = 0; /* that have work */
    for (int64_t i = 0; i < counts->parts[CVK_D]; i++)
        if (length(counts->planes[i])) blocks += counts->columns * part->clusters[i] * part->cluster;
    const double waves = (double)cvk_ceil_div(cvk_max(1, blocks), cvk_sms_for_clusters(gpu, part->cluster));
    const double sums = (double)counts->warpgroups * 64 * part->span * part->c_box;
    const double storing = (cvk_halo_partials(part) > 1 ? 0.06 : 0.2) * sums / part->cluster;
    const double leaving = storing + (part->cluster > 1 ? 320 + 0.14 * sums : 0);
    const double on_chip = waves * (choose_tile(gpu, conv, counts, part) + 800) / gpu->clock_hz;
    /* The launch that adds partial sums is charged for a trip to memory that they seldom make. Clusters keep apart the
     * blocks that would share a line. */
    const double traffic = part->cluster > 1 && counts->columns > 1 ? 0.86 + 6.4 / part->c_box : 0.92;
    const double memory = traffic * cvk_conv_bytes(conv) / gpu->bytes_per_second + 800 / gpu->clock_hz;
    return CVK_LAUNCH_SECONDS + waves * leaving / gpu->clock_hz + cvk_overlapped(on_chip, memory);
}
