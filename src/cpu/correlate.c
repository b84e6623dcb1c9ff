#include "cpu/correlate.h"

#include <stdalign.h>
#include <string.h>

#include "core/parallel.h"
#include "cpu/methods.h"
#include "cpu/pixels.h"

enum { MAX_AHEAD_LINES = 896 };

typedef struct {
    const cvk_cpu_kernels *kernels;
    const cvk_conv *conv;
    const cvk_correlation *cut;
    const cvk_operands *operands;
    int64_t partial_stride; /* 0 with atomics */
    bool atomic, taps_run_fastest;
} correlate_job;

/* Lanes [begin, end) of a panel, which are channels of one tap from `channel` on. */
typedef struct {
    int64_t tap[CVK_AXES], channel;
    int32_t begin, end;
} panel_part;

/* A block of pixels in one group. */
typedef struct {
    const cvk_pixel_block *block; /* NULL past the item's end */
    const char *x, *dy;           /* the second is at the item's first row */
    char *gradient;
    const cvk_gradient_slab *slab; /* NULL unless it is staged */
    int64_t group;
    int64_t first_channel; /* that `x` points at */
} stage;

/* One thread's state. */
typedef struct {
    const correlate_job *job;
    cvk_range panels;
    int64_t first_row;
    cvk_pixel_block blocks[2];
    cvk_gradient_slab slabs[2];
    cvk_gradient_stager stager;
    stage now, next;
    cvk_gradient_strip strip;
    char *rows;
    int32_t terms[CVK_MAX_BLOCK_PIXELS], all_terms[CVK_MAX_BLOCK_PIXELS];
    const void *ahead[MAX_AHEAD_LINES];
    alignas(CVK_CACHE_LINE) char columns[CVK_PACKED_COLUMN_BYTES];
    alignas(CVK_CACHE_LINE) char stacked_rows[CVK_STACKED_ROW_BYTES];
} worker;

/* Where panels divide the channels, the taps run fastest: they share their input, and padding thins them unequally. */
static int64_t first_column(const correlate_job *job, int64_t panel) {
    if (!job->taps_run_fastest) return panel * job->cut->width;
    const int64_t tap = cvk_take_digit(&panel, cvk_volume(job->conv->taps));
    return tap * job->conv->c + panel * job->cut->width;
}

static panel_part part_at(const cvk_conv *conv, int64_t column, int32_t begin, int64_t lanes) {
    panel_part part = {.begin = begin};
    column += begin;
    part.channel = cvk_take_digit(&column, conv->c);
    part.end = (int32_t)cvk_min(lanes, begin + conv->c - part.channel);
    for (int axis = CVK_W; axis >= CVK_D && column > 0; axis--)
        part.tap[axis] = cvk_take_digit(&column, conv->taps[axis]);
    return part;
}

/* Packs the parts that a class of pixels finds inside the input, with zeros between. Returns false if there are none.
 */
static bool pack_class(worker *self, const cvk_pixel_class *pixels, const panel_part *parts, int part_count) {
    const cvk_correlation *cut = self->job->cut;
    const int64_t bytes = cut->element_bytes;
    char *const to = self->columns + self->strip.term_count * cut->width * bytes;
    cvk_column_packing runs[CVK_MAX_TILE_WIDTH], *end = runs;
    const cvk_conv *conv = self->now.slab ? &self->now.slab->conv : self->job->conv;
    int64_t filled = 0;
    for (const panel_part *part = parts; part < parts + part_count; part++) {
        int64_t offset;
        if (!cvk_tap_offset(conv, pixels, part->tap, &offset)) continue;
        const char *from = self->now.x + (offset + part->channel - self->now.first_channel) * bytes;
        filled += part->end - part->begin;
        if (end > runs && end[-1].end == part->begin &&
            from - (const char *)end[-1].from == (part->begin - end[-1].begin) * bytes) {
            end[-1].end = part->end;
        } else {
            *end++ = (cvk_column_packing){from,     self->now.block->in + pixels->first, to, pixels->count, part->begin,
                                          part->end};
        }
    }
    if (filled == 0) return false;
    if (filled < cut->width) memset(to, 0, pixels->count * cut->width * bytes);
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

    strip->term_count = 0;
    for (int32_t i = 0; i < self->now.block->class_count; i++) {
        const cvk_pixel_class *pixels = &self->now.block->classes[i];
        if (!pack_class(self, pixels, parts, count)) continue;
        memcpy(self->terms + strip->term_count, self->all_terms + pixels->first, pixels->count * sizeof *self->terms);
        strip->term_count += pixels->count;
    }
}

static void fetch_later(worker *self, const char *base, const int64_t *offsets, int64_t pixels, int64_t length) {
    const int64_t bytes = self->job->cut->element_bytes, lines = cvk_ceil_div(length * bytes, CVK_CACHE_LINE);
    const void **to = self->ahead + self->strip.ahead_count;
    pixels = cvk_min(pixels, (MAX_AHEAD_LINES - self->strip.ahead_count) / lines);
    self->strip.ahead_count += pixels * lines;
    if (lines == 1) {
        for (int64_t pixel = 0; pixel < pixels; pixel++) to[pixel] = base + offsets[pixel] * bytes;
        return;
    }
    for (int64_t pixel = 0; pixel < pixels; pixel++, to += lines) {
        const char *row = base + offsets[pixel] * bytes;
        for (int64_t line = 0; line < lines; line++) to[line] = row + line * CVK_CACHE_LINE;
    }
}

/* A panel's tiles fetch the input of the next panel, and their share of the next block's dy. */
static void list_fetches(worker *self, int64_t panel) {
    const correlate_job *job = self->job;
    const cvk_range panels = self->panels;
    const bool last = panel + 1 == panels.end;
    self->ahead[0] = self->columns;
    self->strip.ahead_count = 0;
    if (self->strip.term_count < CVK_UNROLLED_TERMS) return; /* too few for a tile to fetch anything */
    const stage *source = last ? &self->next : &self->now;
    const cvk_pixel_block *block = source->block;
    const panel_part part = part_at(job->conv, first_column(job, last ? panels.begin : panel + 1), 0, job->cut->width);
    /* Further along W, a tap reads what its neighbours have. */
    const bool cold = block && part.tap[CVK_W] < job->conv->stride[CVK_W];
    for (int32_t i = 0; cold && i < block->class_count; i++) {
        const cvk_pixel_class *pixels = &block->classes[i];
        int64_t offset;
        if (cvk_tap_offset(job->conv, pixels, part.tap, &offset))
            fetch_later(self, source->x + (offset + part.channel) * job->cut->element_bytes, block->in + pixels->first,
                        pixels->count, part.end);
    }
    if (!self->next.block) return;
    const cvk_range share = cvk_piece(self->next.block->pixels, panels.end - panels.begin, panel - panels.begin);
    fetch_later(self, self->next.dy, self->next.block->out + share.begin, share.end - share.begin, self->strip.k);
}

/* Of the channels that are staged together for a panel. */
static int64_t first_staged(const correlate_job *job, int64_t panel) {
    return job->cut->staging.channels == job->conv->c ? 0 : first_column(job, panel) % job->conv->c;
}

/* As list_fetches. */
static void list_staged_fetches(worker *self, int64_t panel) {
    const cvk_range panels = self->panels;
    const bool last = panel + 1 == panels.end;
    const stage *next = &self->next, *source = last ? next : &self->now;
    const int64_t first = first_staged(self->job, last ? panels.begin : panel + 1);
    cvk_fetch_list list = cvk_empty_fetch_list(self->stager.room);
    if (source->block && (last || first != source->first_channel))
        cvk_fetch_columns(&self->stager, &list, source->slab, source->group, first);
    const cvk_range share = cvk_piece(self->strip.k, panels.end - panels.begin, panel - panels.begin);
    if (next->block)
        cvk_fetch_rows(&self->stager, &list, next->slab, next->group,
                       (cvk_range){self->first_row + share.begin, self->first_row + share.end});
    cvk_pace_fetches(&list, 1);
    self->strip.ahead = list.next;
    self->strip.ahead_count = list.end - list.next;
}

static void run_stage(worker *self) {
    const correlate_job *job = self->job;
    const cvk_correlation *cut = job->cut;
    cvk_gradient_strip *strip = &self->strip;
    stage *now = &self->now;
    const cvk_row_packing rows = {now->dy, now->block->out, self->rows, now->block->pixels, strip->k, cut->tile_step};
    if (now->slab) {
        cvk_stage_rows(&self->stager, now->slab, now->group, self->first_row, rows);
    } else {
        cut->tile->pack_rows(&rows);
    }
    for (int64_t panel = self->panels.begin; panel < self->panels.end; panel++) {
        const int64_t column = first_column(job, panel);
        strip->out = now->gradient + column * cut->element_bytes;
        strip->lanes = (int32_t)cvk_min(cut->width, cvk_filter_columns(job->conv) - column);
        if (now->slab && (!now->x || now->first_channel != first_staged(job, panel))) {
            now->first_channel = first_staged(job, panel);
            now->x = cvk_stage_columns(&self->stager, now->slab, now->group, now->first_channel);
        }
        pack_panel(self, column);
        if (strip->term_count == 0 && !strip->first) continue;
        (now->slab ? list_staged_fetches : list_fetches)(self, panel);
        cut->tile->run(strip);
    }
}

typedef struct {
    int64_t split, k, blocks;
    cvk_range pixels, groups; /* the first counts slabs if they are staged */
} work_item;

static void find_block(worker *self, const work_item *item, int64_t index) {
    cvk_pixel_block *block = &self->blocks[index % 2];
    const int64_t first = item->pixels.begin, count = item->pixels.end - first;
    if (self->job->cut->is_staged) {
        cvk_gradient_slab *slab = &self->slabs[index % 2];
        cvk_find_gradient_slab(&self->stager, count ? first + index : 0, slab);
        cvk_sort_pixels(&slab->conv, (cvk_range){0, count ? cvk_conv_pixels(&slab->conv) : 0}, block);
    } else {
        const cvk_range piece = cvk_piece(count, item->blocks, index);
        cvk_sort_pixels(self->job->conv, (cvk_range){first + piece.begin, first + piece.end}, block);
    }
}

/* The groups run fastest, since thin ones share cache lines. */
static stage stage_at(worker *self, const work_item *item, int64_t index) {
    const correlate_job *job = self->job;
    const cvk_conv *conv = job->conv;
    const int64_t group = item->groups.begin + cvk_take_digit(&index, item->groups.end - item->groups.begin);
    if (index == item->blocks) return (stage){0};
    if (group == item->groups.begin) find_block(self, item, index);
    const int64_t bytes = job->cut->element_bytes;
    const int64_t gradient =
        item->split * job->partial_stride + group * conv->filter.group + item->k * conv->filter.outer;
    stage found = {.block = &self->blocks[index % 2],
                   .gradient = (char *)job->operands->result + gradient * bytes,
                   .group = group};
    if (job->cut->is_staged) {
        found.slab = &self->slabs[index % 2];
    } else {
        found.x = (const char *)job->operands->a + group * conv->in.group * bytes;
        found.dy = (const char *)job->operands->b + (group * conv->out.group + item->k) * bytes;
    }
    return found;
}

static cvk_range take_piece(int64_t *index, int64_t total, int64_t pieces) {
    return cvk_piece(total, pieces, cvk_take_digit(index, pieces));
}

static void run_item(worker *self, int64_t index) {
    const cvk_conv *conv = self->job->conv;
    const cvk_correlation *cut = self->job->cut;
    const int64_t granule = cvk_row_granule(cut);
    self->panels = take_piece(&index, cut->panels, cut->panel_ranges);
    const cvk_range granules = take_piece(&index, cvk_ceil_div(conv->k, granule), cut->row_ranges);
    work_item item = {.k = granules.begin * granule, .groups = take_piece(&index, conv->groups, cut->group_ranges)};
    self->strip.k = cvk_min(granules.end * granule, conv->k) - item.k;
    self->first_row = item.k;
    item.split = index;
    item.pixels =
        cvk_piece(cut->is_staged ? cut->staging.slicing.count : cvk_conv_pixels(conv), cut->splits, item.split);
    /* A split with no pixels still takes one block, to write its zeros. */
    item.blocks = cvk_max(cvk_ceil_div(item.pixels.end - item.pixels.begin, cut->is_staged ? 1 : cut->block_pixels), 1);

    self->next = stage_at(self, &item, 0);
    for (int64_t i = 0; self->next.block; i++) {
        self->now = self->next;
        self->next = stage_at(self, &item, i + 1);
        self->strip.first = !self->job->atomic && i < item.groups.end - item.groups.begin;
        run_stage(self);
    }
}

/* A seat is one thread's share of the items and of the scratch. */
static void run_seats(const void *shared, cvk_range seats) {
    const correlate_job *job = shared;
    const cvk_correlation *cut = job->cut;
    worker self;
    self.job = job;
    const int64_t seat_bytes = cvk_correlation_seat_bytes(cut);
    char *scratch = seat_bytes ? cvk_seat_scratch(job->operands, seats.begin, seat_bytes) : NULL;
    self.stager = (cvk_gradient_stager){job->kernels, job->conv, cut, job->operands, scratch};
    self.rows = cut->row_bytes > CVK_STACKED_ROW_BYTES ? scratch + cut->staging.bytes : self.stacked_rows;
    for (int32_t i = 0; i < CVK_MAX_BLOCK_PIXELS; i++) self.all_terms[i] = i * cut->tile->rows;
    self.strip = (cvk_gradient_strip){.rows = self.rows,
                                      .tile_step = cut->tile_step,
                                      .columns = self.columns,
                                      .terms = self.terms,
                                      .out_step = job->conv->filter.outer,
                                      .atomic = job->atomic,
                                      .ahead = self.ahead};
    const cvk_range items =
        cvk_seat_items(cut->splits * cut->group_ranges * cut->row_ranges * cut->panel_ranges, cut->threads, seats);
    for (int64_t item = items.begin; item < items.end; item++) run_item(&self, item);
}

void cvk_cpu_run_correlate(const cvk_cpu *cpu, const cvk_primitive *primitive, const cvk_cpu_plan *plan,
                           const cvk_operands *operands) {
    const cvk_correlation *cut = &plan->correlation;
    const cvk_conv *conv = &primitive->conv;
    const correlate_job job = {.kernels = cvk_cpu_kernels_for(cpu, conv->in.place.type),
                               .conv = conv,
                               .cut = cut,
                               .operands = operands,
                               .partial_stride = primitive->accumulates ? 0 : plan->partial_stride,
                               .atomic = primitive->accumulates,
                               .taps_run_fastest = conv->c % cut->width == 0 && cvk_volume(conv->taps) > 1};
    cvk_parallel_for(cut->threads, cut->threads, run_seats, &job);
}
