#include "cpu/correlate.h"

#include <stdalign.h>
#include <string.h>

#include "core/parallel.h"
#include "cpu/methods.h"
#include "cpu/pixels.h"

enum { LINE_FLOATS = CVK_CACHE_LINE / sizeof(float), MAX_AHEAD_LINES = 1536 };

typedef struct {
    const cvk_conv *conv;
    const cvk_correlation *cut;
    const cvk_operands *operands;
    int64_t partial_stride;
} correlate_job;

/* Lanes [begin, end) of a panel, which are channels of one tap from `channel` on. */
typedef struct {
    int64_t tap[CVK_AXES], channel;
    int32_t begin, end;
} panel_part;

/* One thread's state. */
typedef struct {
    const correlate_job *job;
    const float *x, *dy; /* at the item's group, and its first row */
    float *gradient;
    cvk_range panels;
    cvk_pixel_block blocks[2];
    const cvk_pixel_block *block, *next_block; /* the second is NULL at the item's end */
    cvk_gradient_strip strip;
    float *rows;
    int32_t terms[CVK_MAX_BLOCK_PIXELS];
    const float *ahead[MAX_AHEAD_LINES];
    alignas(CVK_CACHE_LINE) float columns[CVK_PACKED_COLUMN_FLOATS];
    alignas(CVK_CACHE_LINE) float stacked_rows[CVK_STACKED_ROW_FLOATS];
} worker;

/* Where panels divide the channels, the taps run fastest: they share their input, and padding thins them unequally. */
static int64_t first_column(const correlate_job *job, int64_t panel) {
    if (job->conv->c % job->cut->width) return panel * job->cut->width;
    const int64_t tap = cvk_take_digit(&panel, cvk_volume(job->conv->taps));
    return tap * job->conv->c + panel * job->cut->width;
}

static panel_part part_at(const cvk_conv *conv, int64_t column, int32_t begin, int64_t lanes) {
    panel_part part = {.begin = begin};
    column += begin;
    part.channel = cvk_take_digit(&column, conv->c);
    part.end = (int32_t)cvk_min(lanes, begin + conv->c - part.channel);
    for (int axis = CVK_W; axis >= CVK_D; axis--) part.tap[axis] = cvk_take_digit(&column, conv->taps[axis]);
    return part;
}

/* Packs the parts that a class of pixels finds inside the input, with zeros between. Returns false if there are none.
 */
static bool pack_class(worker *self, const cvk_pixel_class *pixels, const panel_part *parts, int part_count) {
    const cvk_correlation *cut = self->job->cut;
    float *const to = self->columns + self->strip.term_count * cut->width;
    cvk_column_packing runs[CVK_MAX_TILE_WIDTH], *end = runs;
    int64_t filled = 0;
    for (const panel_part *part = parts; part < parts + part_count; part++) {
        int64_t offset;
        if (!cvk_tap_offset(self->job->conv, pixels, part->tap, &offset)) continue;
        const float *from = self->x + offset + part->channel;
        filled += part->end - part->begin;
        if (end > runs && end[-1].end == part->begin && from - end[-1].from == part->begin - end[-1].begin) {
            end[-1].end = part->end;
        } else {
            *end++ =
                (cvk_column_packing){from, self->block->in + pixels->first, to, pixels->count, part->begin, part->end};
        }
    }
    if (filled == 0) return false;
    if (filled < cut->width) memset(to, 0, pixels->count * cut->width * sizeof(float));
    for (const cvk_column_packing *run = runs; run < end; run++) cut->tile->pack_columns(run);
    return true;
}

/* Pixels that see only padding in this panel are left out of its terms. */
static void pack_panel(worker *self, int64_t column) {
    cvk_gradient_strip *strip = &self->strip;
    panel_part parts[CVK_MAX_TILE_WIDTH];
    int count = 0;
    for (int32_t lane = 0; lane < strip->lanes; lane = parts[count++].end)
        parts[count] = part_at(self->job->conv, column, lane, strip->lanes);

    const int32_t rows = self->job->cut->tile->rows;
    strip->term_count = 0;
    for (int32_t i = 0; i < self->block->class_count; i++) {
        const cvk_pixel_class *pixels = &self->block->classes[i];
        if (!pack_class(self, pixels, parts, count)) continue;
        int32_t *terms = self->terms + strip->term_count;
        for (int32_t j = 0, first = pixels->first, end = pixels->count; j < end; j++) terms[j] = (first + j) * rows;
        strip->term_count += pixels->count;
    }
}

static void fetch_later(worker *self, const float *base, const int64_t *offsets, int64_t pixels, int64_t floats) {
    const int64_t lines = cvk_ceil_div(floats, LINE_FLOATS);
    const float **to = self->ahead + self->strip.ahead_count;
    pixels = cvk_min(pixels, (MAX_AHEAD_LINES - self->strip.ahead_count) / lines);
    self->strip.ahead_count += pixels * lines;
    if (lines == 1) {
        for (int64_t pixel = 0; pixel < pixels; pixel++) to[pixel] = base + offsets[pixel];
        return;
    }
    for (int64_t pixel = 0; pixel < pixels; pixel++, to += lines) {
        const float *row = base + offsets[pixel];
        for (int64_t line = 0; line < lines; line++) to[line] = row + line * LINE_FLOATS;
    }
}

/* A panel's tiles fetch the input of the next panel, and their share of the next block's dy. */
static void list_fetches(worker *self, int64_t panel) {
    const correlate_job *job = self->job;
    const cvk_range panels = self->panels;
    const bool last = panel + 1 == panels.end;
    self->ahead[0] = self->columns;
    self->strip.ahead_count = 0;
    const cvk_pixel_block *block = last ? self->next_block : self->block;
    const panel_part part = part_at(job->conv, first_column(job, last ? panels.begin : panel + 1), 0, job->cut->width);
    for (int32_t i = 0; block && i < block->class_count; i++) {
        const cvk_pixel_class *pixels = &block->classes[i];
        int64_t offset;
        if (cvk_tap_offset(job->conv, pixels, part.tap, &offset))
            fetch_later(self, self->x + offset + part.channel, block->in + pixels->first, pixels->count, part.end);
    }
    if (!self->next_block) return;
    const cvk_range share = cvk_piece(self->next_block->pixels, panels.end - panels.begin, panel - panels.begin);
    fetch_later(self, self->dy, self->next_block->out + share.begin, share.end - share.begin, self->strip.k);
}

static void run_block(worker *self) {
    const correlate_job *job = self->job;
    const cvk_correlation *cut = job->cut;
    cvk_gradient_strip *strip = &self->strip;
    cut->tile->pack_rows(
        &(cvk_row_packing){self->dy, self->block->out, self->rows, self->block->pixels, strip->k, cut->tile_step});
    for (int64_t panel = self->panels.begin; panel < self->panels.end; panel++) {
        const int64_t column = first_column(job, panel);
        strip->out = self->gradient + column;
        strip->lanes = (int32_t)cvk_min(cut->width, cvk_filter_columns(job->conv) - column);
        pack_panel(self, column);
        if (strip->term_count == 0 && !strip->first) continue;
        list_fetches(self, panel);
        cut->tile->run(strip);
    }
}

static const cvk_pixel_block *sort_block(worker *self, cvk_range pixels, int64_t blocks, int64_t index) {
    if (index == blocks) return NULL;
    const cvk_range piece = cvk_piece(pixels.end - pixels.begin, blocks, index);
    cvk_pixel_block *block = &self->blocks[index % 2];
    cvk_sort_pixels(self->job->conv, (cvk_range){pixels.begin + piece.begin, pixels.begin + piece.end}, block);
    return block;
}

static void run_item(worker *self, int64_t item) {
    const correlate_job *job = self->job;
    const cvk_conv *conv = job->conv;
    const cvk_correlation *cut = job->cut;
    const int64_t granule = cvk_row_granule(cut);
    self->panels = cvk_piece(cut->panels, cut->panel_ranges, cvk_take_digit(&item, cut->panel_ranges));
    const cvk_range granules =
        cvk_piece(cvk_ceil_div(conv->k, granule), cut->row_ranges, cvk_take_digit(&item, cut->row_ranges));
    const int64_t group = cvk_take_digit(&item, conv->groups), split = item, k = granules.begin * granule;
    self->strip.k = cvk_min(granules.end * granule, conv->k) - k;
    self->x = (const float *)job->operands->a + group * conv->in.group;
    self->dy = (const float *)job->operands->b + group * conv->out.group + k;
    self->gradient = (float *)job->operands->result + split * job->partial_stride + group * conv->filter.group +
                     k * conv->filter.outer;

    /* A split with no pixels still takes one block, to write its zeros. */
    const cvk_range pixels = cvk_piece(cvk_conv_pixels(conv), cut->splits, split);
    const int64_t blocks = cvk_max(cvk_ceil_div(pixels.end - pixels.begin, cut->block_pixels), 1);
    self->next_block = sort_block(self, pixels, blocks, 0);
    for (int64_t block = 0; block < blocks; block++) {
        self->block = self->next_block;
        self->next_block = sort_block(self, pixels, blocks, block + 1);
        self->strip.first = block == 0;
        run_block(self);
    }
}

/* A seat is one thread's share of the items and of the scratch. */
static void run_seats(const void *shared, cvk_range seats) {
    const correlate_job *job = shared;
    const cvk_correlation *cut = job->cut;
    worker self;
    self.job = job;
    self.rows = self.stacked_rows;
    if (cut->row_floats > CVK_STACKED_ROW_FLOATS) {
        char *scratch = job->operands->scratch;
        self.rows = (float *)(scratch + -(uintptr_t)scratch % CVK_CACHE_LINE) + seats.begin * cut->row_floats;
    }
    self.strip = (cvk_gradient_strip){.rows = self.rows,
                                      .tile_step = cut->tile_step,
                                      .columns = self.columns,
                                      .terms = self.terms,
                                      .out_step = job->conv->filter.outer,
                                      .ahead = self.ahead};
    const int64_t items = cut->splits * job->conv->groups * cut->row_ranges * cut->panel_ranges;
    const int64_t end = cvk_piece(items, cut->threads, seats.end - 1).end;
    for (int64_t item = cvk_piece(items, cut->threads, seats.begin).begin; item < end; item++) run_item(&self, item);
}

void cvk_cpu_run_correlate(const cvk_cpu *cpu, const cvk_primitive *primitive, const cvk_cpu_plan *plan,
                           const cvk_operands *operands) {
    (void)cpu;
    const cvk_correlation *cut = &plan->correlation;
    cvk_parallel_for(cut->threads, cut->threads, run_seats,
                     &(correlate_job){&primitive->conv, cut, operands, plan->partial_stride});
}
