/* Cuts `correlate` into the work items that the cost model likes best. */
#include <math.h>
#include <stdio.h>

#include "cpu/methods.h"
#include "cpu/pixels.h"

/* Each tile comes plain, with partial sums, and with no workspace at all. Atomics leave the first and the last. */
typedef enum { PLAIN, SPLIT, LEAN, STYLES } style;

/* An item takes thin groups together up to about this many channels, or any number if the pixels are one block. */
enum { GATHERED_CHANNELS = 128 };

static const double part_cycles = 15, block_start_cycles = 300, pixel_sort_cycles = 2, panel_start_cycles = 150,
                    tile_start_cycles = 30, atomic_add_cycles = 18;

typedef struct {
    const cvk_cpu *cpu;
    const cvk_cpu_kernels *kernels;
    const cvk_conv *conv;
    bool atomic;
    int64_t granules, fewest_row_ranges, fewest_group_ranges;
    double classes;      /* of pixels in a block */
    double filled;       /* the share of the terms that padding leaves */
    double fresh_inputs; /* for each pixel and column */
    cvk_correlation best;
    double seconds, seconds_with_sum;
} search;

static bool is_matrix(const cvk_conv *conv) {
    if (!cvk_holds_vectors(&conv->filter)) return false;
    int64_t columns = conv->c;
    for (int axis = CVK_W; axis >= CVK_D; columns *= conv->taps[axis--])
        if (conv->taps[axis] > 1 && conv->filter.axis[axis] != columns) return false;
    return true;
}

static bool needs_staging(const cvk_conv *conv) {
    return !cvk_holds_vectors(&conv->in) || !cvk_holds_vectors(&conv->out);
}

static int64_t rows_of_item(const search *self, const cvk_correlation *cut) {
    return cvk_ceil_div(self->granules, cut->row_ranges) * cvk_row_granule(cut);
}

/* The pixels and blocks of the largest split, and for each block what staging adds. */
typedef struct {
    double pixels, blocks, staging_cycles;
} split_work;

static split_work measure_split(const search *self, const cvk_correlation *cut) {
    const cvk_conv *conv = self->conv;
    const int64_t pixels = cvk_ceil_div(cvk_conv_pixels(conv), cut->splits);
    if (!cut->is_staged) return (split_work){(double)pixels, (double)cvk_ceil_div(pixels, cut->block_pixels), 0};
    const cvk_gradient_staging *staging = &cut->staging;
    const cvk_slab slab = cvk_largest_slab(conv, staging->slicing);
    const double blocks = (double)cvk_ceil_div(staging->slicing.count, cut->splits);
    const int64_t stagings = cvk_ceil_div(cvk_ceil_div(conv->c, staging->channels), cut->panel_ranges);
    return (split_work){blocks * (double)cvk_conv_pixels(conv) / (double)staging->slicing.count, blocks,
                        (double)stagings * cvk_box_cycles(self->cpu, &conv->in, &slab.in, staging->channels, true) +
                            cvk_box_cycles(self->cpu, &conv->out, &slab.out, rows_of_item(self, cut), true)};
}

static double item_cycles(const search *self, const cvk_correlation *cut) {
    const cvk_gradient_tile *tile = cut->tile;
    const split_work split = measure_split(self, cut);
    const double pixels = split.pixels, blocks = split.blocks;
    const double rows = (double)rows_of_item(self, cut), tiles = rows / tile->rows;
    const double panels = (double)cvk_ceil_div(cut->panels, cut->panel_ranges);
    const double columns = fmin(panels * (double)cut->width, (double)cvk_filter_columns(self->conv));

    const double term = tiles * cvk_cpu_tile_cycles(self->kernels, tile->rows, tile->vectors);
    const double parts = ceil(columns / panels / (double)self->conv->c);
    const double packing = 1 + 1.5 * (self->conv->c % cut->width ? tile->vectors + parts / 2 : tile->vectors);
    const double row =
        self->atomic ? columns / panels * atomic_add_cycles : tile->vectors * (columns < (double)cut->width ? 6 : 1.5);
    const double writing = ceil(tiles) * tile_start_cycles + rows * row;
    const double work =
        pixels * (pixel_sort_cycles + 2 * ceil(tiles) + rows / 6 + panels * self->filled * (term + packing)) +
        blocks * (block_start_cycles + split.staging_cycles +
                  panels * (panel_start_cycles + self->classes * parts * part_cycles + writing));

    /* A gradient that does not stay in L2 comes and goes with every block. */
    const double groups = (double)cvk_ceil_div(self->conv->groups, cut->group_ranges);
    const double bytes = (double)cut->element_bytes, gradient = rows * columns * bytes;
    const double passes = groups * gradient > (double)self->cpu->l2_bytes / 2 ? 2 * blocks : 2;
    return groups * cvk_cpu_cycles(work, pixels * (rows + columns * self->fresh_inputs) * bytes + passes * gradient);
}

static void consider(search *self, int64_t splits, int64_t panel_ranges) {
    const cvk_conv *conv = self->conv;
    cvk_correlation cut = self->best;
    cut.splits = splits;
    cut.panel_ranges = panel_ranges;
    if (cut.is_staged && !cvk_plan_gradient_staging(self->kernels, conv, &cut)) return;
    cut.group_ranges = cvk_min(cvk_max(cut.threads / (splits * panel_ranges), self->fewest_group_ranges), conv->groups);
    /* As many ranges of rows as fit in the rounds that the fewest need. */
    const int64_t others = cut.group_ranges * splits * panel_ranges;
    cut.row_ranges = cvk_min(cvk_round_up(others * self->fewest_row_ranges, cut.threads) / others, self->granules);
    const double seconds = cvk_cpu_seconds(cut.threads, others * cut.row_ranges, item_cycles(self, &cut));
    const double total = seconds + (self->atomic ? 0 : cvk_cpu_partials_seconds(self->cpu, conv, splits));
    if (total >= self->seconds_with_sum) return;
    self->best = cut;
    self->seconds = seconds;
    self->seconds_with_sum = total;
}

static search start_search(const cvk_cpu *cpu, const cvk_primitive *primitive, const cvk_gradient_tile *tile,
                           style kind) {
    const cvk_conv *conv = &primitive->conv;
    const cvk_cpu_kernels *kernels = cvk_cpu_kernels_for(cpu, conv->in.place.type);
    const int64_t bytes = kernels->sum_bytes;
    search self = {.cpu = cpu,
                   .kernels = kernels,
                   .conv = conv,
                   .atomic = primitive->accumulates,
                   .classes = 1,
                   .filled = 1,
                   .fresh_inputs = 1,
                   .seconds_with_sum = INFINITY};
    cvk_correlation *cut = &self.best;
    *cut = (cvk_correlation){.tile = tile, .element_bytes = bytes, .width = (int64_t)tile->vectors * kernels->lanes};
    cut->panels = cvk_ceil_div(cvk_filter_columns(conv), cut->width);
    const int64_t column_elements = cvk_min(cpu->l1_bytes * 2 / 3, CVK_PACKED_COLUMN_BYTES) / bytes;
    cut->block_pixels = cvk_min(cvk_max(column_elements / cut->width, 1), CVK_MAX_BLOCK_PIXELS);
    cut->block_pixels = cvk_min(cut->block_pixels, cvk_conv_pixels(conv));
    /* The extra line takes the packing's excess, and keeps the tiles out of each other's cache sets. */
    cut->tile_step = cvk_round_up(cut->block_pixels, 16) * tile->rows + CVK_CACHE_LINE / bytes;

    const int64_t row_elements = (kind == LEAN ? CVK_STACKED_ROW_BYTES : cpu->l2_bytes * 5 / 9) / bytes;
    self.granules = cvk_ceil_div(conv->k, cvk_row_granule(cut));
    self.fewest_row_ranges = cvk_ceil_div(self.granules, cvk_max(row_elements / cut->tile_step, 1) * CVK_TILE_PARTS);
    double spanned = (double)cut->block_pixels;
    for (int axis = CVK_W; axis >= CVK_D; axis--) {
        self.fresh_inputs *= fmin((double)conv->stride[axis] / (double)conv->taps[axis], 1);
        /* A block meets the edges of the axes that it spans. */
        spanned /= (double)conv->output[axis];
        self.classes *= 1 + (cvk_axis_classes(conv, axis) - 1) * fmin(spanned, 1);
        if (conv->c >= cut->width) self.filled *= cvk_filled_share(conv, axis);
    }
    self.classes = fmin(self.classes, (double)cut->block_pixels);
    const bool one_block = cut->block_pixels == cvk_conv_pixels(conv);
    self.fewest_group_ranges =
        one_block ? 1 : cvk_ceil_div(conv->groups, cvk_ceil_div(GATHERED_CHANNELS, cvk_max(conv->c, conv->k)));
    cut->splits = cut->panel_ranges = cut->group_ranges = 1;
    cut->row_ranges = self.fewest_row_ranges;
    cut->threads = cvk_cpu_threads_for(cpu, (double)cut->row_ranges * item_cycles(&self, cut));
    cut->is_staged = needs_staging(conv);
    return self;
}

static cvk_range split_counts(const search *self, style kind) {
    const int64_t threads = self->best.threads;
    if (self->atomic) return (cvk_range){cvk_min(cvk_min(threads, 2), cvk_conv_pixels(self->conv)), threads + 1};
    /* Partial sums are offered even to one thread, since adding to an old gradient goes by way of them. */
    if (kind == SPLIT) return (cvk_range){2, cvk_min(cvk_max(threads, 2), cvk_cpu_most_partials(self->conv)) + 1};
    return (cvk_range){1, 2};
}

static bool plan_correlate(const cvk_cpu *cpu, const cvk_primitive *primitive, int32_t variant, cvk_kernel *kernel,
                           cvk_cpu_plan *plan) {
    const cvk_conv *conv = &primitive->conv;
    const cvk_cpu_kernels *kernels = cvk_cpu_kernels_for(cpu, conv->in.place.type);
    const cvk_gradient_tile *tile = &kernels->gradient_tiles[variant / STYLES];
    const style kind = variant % STYLES;
    if ((primitive->accumulates && kind == SPLIT) || !tile->run || !is_matrix(conv)) return false;
    if (needs_staging(conv) && (kind == LEAN || !cvk_is_worth_staging(conv))) return false;

    search self = start_search(cpu, primitive, tile, kind);
    const int64_t threads = self.best.threads;
    const cvk_range choices = split_counts(&self, kind);
    for (int64_t splits = choices.begin; splits < choices.end; splits++)
        for (int64_t ranges = 1; ranges <= cvk_min(cvk_ceil_div(threads, splits), self.best.panels); ranges++)
            consider(&self, splits, ranges);
    if (isinf(self.seconds_with_sum)) return false;

    cvk_correlation *cut = &plan->correlation;
    *cut = self.best;
    cut->row_bytes = cvk_ceil_div(rows_of_item(&self, cut), tile->rows) * cut->tile_step * cut->element_bytes;
    const int64_t seat_bytes = cvk_correlation_seat_bytes(cut);
    if (seat_bytes) kernel->scratch_bytes = threads * seat_bytes + CVK_CACHE_LINE;
    static const char *const suffixes[STYLES] = {"", "_parts", "_lean"};
    snprintf(kernel->name, sizeof kernel->name, "%s%s_%dx%d%s%s", kernels->name, cut->is_staged ? "_staged" : "",
             tile->rows, (int)cut->width, self.atomic ? "_atomic" : "", suffixes[kind]);
    kernel->seconds = self.seconds;
    kernel->partials = self.atomic ? 1 : (int32_t)cut->splits;
    return true;
}

const cvk_cpu_method cvk_cpu_correlate = {CVK_CORRELATE, STYLES *CVK_MAX_GRADIENT_TILES, plan_correlate,
                                          cvk_cpu_run_correlate};
