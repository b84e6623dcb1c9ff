/* Cuts a fused Winograd convolution into work items. */
#include <math.h>
#include <stdio.h>

#include "cpu/methods.h"

/* With fewer tiles to a strip, L3 could not deliver the filter as fast as it is multiplied. */
enum { SHORTEST_STRIP = 24 };

/* Far more than a scratch in memory allows, and far from overflow. */
static const int64_t most_channels = 1LL << 36;

typedef struct {
    const cvk_cpu *cpu;
    const cvk_cpu_kernels *kernels;
    const cvk_conv *conv;
    double input_cycles, output_cycles; /* of transforming one tile of one channel */
} planner;

static int64_t tile_count(const cvk_conv *conv, const cvk_winograd *cut) { return conv->n * cut->down * cut->across; }

static double item_cycles(const planner *self, const cvk_winograd *cut) {
    const cvk_conv *conv = self->conv;
    const int64_t tiles = cvk_ceil_div(tile_count(conv, cut), cut->strips),
                  calls = cvk_ceil_div(tiles, cut->tile->rows);
    const double panels = (double)cvk_ceil_div(cut->panels, cut->panel_ranges),
                 points = (double)(cut->side * cut->side);
    const double c = (double)conv->c, k = fmin(panels * (double)cut->width, (double)conv->k);
    /* A tile of few rows waits for its own sums. */
    const double term =
        fmax(cvk_cpu_tile_cycles(self->kernels, (int32_t)cvk_ceil_div(tiles, calls), cut->tile->vectors), 4);
    const double products = points * panels * (40 + (double)calls * (30 + c * term));
    const double filter_bytes = points * panels * c * (double)(cut->width * self->kernels->sum_bytes);
    const double pixels = (double)(cut->outputs * cut->outputs);
    const double image_bytes =
        pixels * (cvk_cpu_slice_bytes(&conv->in, c * (double)cvk_type_bytes(conv->in.place.type)) +
                  cvk_cpu_slice_bytes(&conv->out, k * (double)cvk_type_bytes(conv->out.place.type)));
    return cvk_cpu_cycles(products, cvk_streamed_bytes(self->cpu, filter_bytes, (double)calls)) +
           (double)tiles * cvk_cpu_cycles(c * self->input_cycles + k * self->output_cycles, image_bytes);
}

/* Dividing the tiles makes every thread read the whole filter, and dividing the panels makes each transform the whole
 * input. Returns the time of the best mixture. */
static double share_out(const planner *self, int32_t threads, cvk_winograd *best) {
    const cvk_conv *conv = self->conv;
    cvk_winograd cut = *best;
    const int64_t tiles = tile_count(conv, &cut), rows = cut.tile->rows;
    const int64_t tile_bytes =
        cut.side * cut.side * (cut.input.points.tile_step + cut.output.points.tile_step) * self->kernels->sum_bytes;
    const int64_t longest = cvk_min(cvk_max(self->cpu->l2_bytes / 2 / tile_bytes / rows * rows, SHORTEST_STRIP),
                                    CVK_LONGEST_WINOGRAD_STRIP);
    double least = INFINITY;
    for (cut.panel_ranges = 1; cut.panel_ranges <= cvk_min(threads, cut.panels); cut.panel_ranges++) {
        if (threads % cut.panel_ranges) continue;
        const int64_t sharers = threads / cvk_gcd(threads, cut.panel_ranges * conv->groups);
        cut.strips = cvk_min(cvk_round_up(cvk_ceil_div(tiles, longest), sharers), tiles);
        const int64_t items = conv->groups * cut.panel_ranges * cut.strips;
        const double seconds = cvk_cpu_seconds(threads, items, item_cycles(self, &cut));
        if (seconds >= least) continue;
        least = seconds;
        cut.seats = cvk_min(threads, items);
        *best = cut;
    }
    return least;
}

static cvk_winograd shape_tiles(const cvk_cpu_kernels *kernels, const cvk_conv *conv, const cvk_tile *tile,
                                bool large) {
    cvk_winograd cut = {
        .tile = tile, .outputs = large ? 4 : 2, .width = (int64_t)tile->vectors * kernels->lanes, .strips = 1};
    cut.side = cut.outputs + CVK_WINOGRAD_TAPS - 1;
    cut.down = cvk_ceil_div(conv->output[CVK_H], cut.outputs);
    cut.across = cvk_ceil_div(conv->output[CVK_W], cut.outputs);
    cut.panels = cvk_ceil_div(conv->k, cut.width);
    cut.bundle_panels = cvk_min(CVK_BUNDLE_BYTES / kernels->sum_bytes / cut.width, cut.panels);
    cut.input = (cvk_tiled_image){CVK_INPUT_TILES,
                                  cut.outputs,
                                  conv->in,
                                  {conv->input[CVK_H], conv->input[CVK_W]},
                                  {conv->pad[CVK_H], conv->pad[CVK_W]},
                                  conv->c,
                                  .points.tile_step = cvk_staggered(kernels, conv->c)};
    cut.output = (cvk_tiled_image){CVK_OUTPUT_TILES,
                                   cut.outputs,
                                   conv->out,
                                   {conv->output[CVK_H], conv->output[CVK_W]},
                                   .channels = conv->k,
                                   .has_epilogue = cvk_has_epilogue(&conv->epilogue),
                                   .points.tile_step = cut.bundle_panels * cut.width};
    return cut;
}

static bool plan_winograd(const cvk_cpu *cpu, const cvk_primitive *primitive, int32_t variant, cvk_kernel *kernel,
                          cvk_cpu_plan *plan) {
    const cvk_conv *conv = &primitive->conv;
    const cvk_cpu_kernels *kernels = cvk_cpu_kernels_for(cpu, conv->in.place.type);
    const cvk_tile *tile = &kernels->contract_tiles[variant / 2];
    if (!tile->run || conv->c > most_channels) return false;
    cvk_winograd *cut = &plan->winograd;
    *cut = shape_tiles(kernels, conv, tile, variant % 2);
    const double finishing =
        (double)(cut->outputs * cut->outputs) * cvk_cpu_epilogue_cycles(&conv->epilogue) / kernels->lanes;
    const planner self = {cpu, kernels, conv, cvk_tile_transform_cycles(cpu, &cut->input) / (double)conv->c,
                          cvk_tile_transform_cycles(cpu, &cut->output) / (double)conv->k + finishing};
    cvk_winograd shared = *cut;
    const double alone = share_out(&self, 1, cut), together = share_out(&self, cpu->threads, &shared);
    if (together < alone) *cut = shared;
    plan->threads = together < alone ? cpu->threads : 1;

    const int64_t tiles = cvk_ceil_div(tile_count(conv, cut), cut->strips);
    cut->input.points.point_step = cvk_staggered(kernels, tiles * cut->input.points.tile_step);
    cut->output.points.point_step = cvk_staggered(kernels, tiles * cut->output.points.tile_step);
    const int64_t point_bytes = (cut->input.points.point_step + cut->output.points.point_step) * kernels->sum_bytes;
    cut->seat_bytes = CVK_FETCH_LIST_BYTES + cut->side * cut->side * point_bytes;
    kernel->scratch_bytes = cut->seats * cut->seat_bytes + CVK_CACHE_LINE;
    snprintf(kernel->name, sizeof kernel->name, "%s_winograd_f%d_%dx%d", kernels->name, (int)cut->outputs, tile->rows,
             (int)cut->width);
    kernel->seconds = fmin(alone, together);
    kernel->filter_block = (int32_t)cut->width;
    kernel->winograd_outputs = (int32_t)cut->outputs;
    return true;
}

const cvk_cpu_method cvk_cpu_winograd = {CVK_WINOGRAD, 2 * CVK_MAX_CONTRACT_TILES, plan_winograd, cvk_cpu_run_winograd};
