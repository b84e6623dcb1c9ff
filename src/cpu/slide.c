/* Runs `stencil` as slide.h describes. */
#include <stdalign.h>

#include "core/parallel.h"
#include "cpu/methods.h"
#include "cpu/window.h"

typedef struct {
    cvk_slide_patch patch;
    cvk_surface in, out;
    cvk_slide slide;
    cvk_slide_chunk row[CVK_SLIDE_CHUNKS]; /* the chunks of one row of the filter, for the current tile */
    int64_t row_chunks;
    cvk_slide_chunk chunks[CVK_SLIDE_CHUNKS];
} walker;

/* The taps of one output along an axis. */
typedef struct {
    int64_t first, count; /* the first is counted in the whole filter */
    int64_t start;        /* where it lies in the input */
} tap_span;

static tap_span all_taps(const cvk_slide_patch *patch, int axis, int64_t output) {
    const cvk_conv *conv = patch->conv;
    const int64_t residue = conv->upsample[axis] > 1 ? cvk_take_digit(&output, conv->upsample[axis]) : 0;
    const cvk_axis_phase *phase = &patch->cut->axes[axis].phases[residue];
    return (tap_span){phase->first_tap, phase->taps, output * conv->stride[axis] - phase->pad};
}

static tap_span taps_inside(const cvk_slide_patch *patch, int axis, tap_span all) {
    const cvk_slide_axis *along = &patch->cut->axes[axis];
    const cvk_range inside = cvk_inside(all.start, along->dilation, all.count, patch->conv->input[axis]);
    return (tap_span){all.first + inside.begin * along->tap_step, inside.end - inside.begin,
                      all.start + inside.begin * along->dilation};
}

static void list_row_chunks(walker *self, int64_t w) {
    const cvk_slide_patch *patch = &self->patch;
    const int64_t dilation = patch->cut->axes[CVK_W].dilation;
    const tap_span all = all_taps(patch, CVK_W, w);
    const int64_t pieces = cvk_slide_chunks(patch->conv, all.count);
    self->row_chunks = 0;
    for (int64_t piece = 0; piece < pieces; piece++) {
        const cvk_range taps = pieces > 1 ? cvk_piece(all.count, pieces, piece) : (cvk_range){0, all.count};
        const int64_t start = all.start + taps.begin * dilation, count = taps.end - taps.begin;
        const cvk_range inside = cvk_inside(start, dilation, (self->slide.pixels - 1) * patch->cut->stride + count,
                                            patch->conv->input[CVK_W]);
        if (inside.begin == inside.end) continue;
        self->row[self->row_chunks++] = (cvk_slide_chunk){.in = start * self->in.step[CVK_W],
                                                          .filter = all.first * patch->conv->c * patch->kernels->lanes +
                                                                    taps.begin * self->slide.filter_tap,
                                                          .columns = (1ULL << inside.end) - (1ULL << inside.begin),
                                                          .taps = (int32_t)count};
    }
}

/* For all the taps of one phase along H, from the first of them. */
static void list_chunks(walker *self, tap_span depth, tap_span height) {
    const cvk_conv *conv = self->patch.conv;
    const cvk_slide_axis *axes = self->patch.cut->axes;
    const int64_t filter_row = conv->taps[CVK_W] * conv->c * self->patch.kernels->lanes;
    cvk_slide_chunk *next = self->chunks;
    for (int64_t t = 0; t < depth.count; t++) {
        int64_t in = (depth.start + t * axes[CVK_D].dilation) * self->in.step[CVK_D];
        int64_t filter = ((depth.first + t * axes[CVK_D].tap_step) * conv->taps[CVK_H] + height.first) * filter_row;
        for (int64_t r = 0; r < height.count; r++) {
            for (const cvk_slide_chunk *chunk = self->row; chunk < self->row + self->row_chunks; chunk++)
                *next++ = (cvk_slide_chunk){chunk->in + in, chunk->filter + filter, chunk->columns, chunk->taps};
            in += axes[CVK_H].dilation * self->in.step[CVK_H];
            filter += axes[CVK_H].tap_step * filter_row;
        }
    }
    self->slide.slice_step = height.count * self->row_chunks;
}

/* A tile's columns in one tensor. Steps count elements. */
typedef struct {
    const void *first;
    int64_t bytes, count;
    int64_t row, column, pixel; /* steps to the tile below, to the next column, and along W */
} tile_columns;

/* The tile below comes next, or in an image of one row the tile beside. Memory serves lines faster in order, so where
 * the pixels hold nothing but this block, its panels and interleaved tiles each take one stretch of them. */
static cvk_slide_ahead look_ahead(const walker *self, tile_columns tile, int64_t w) {
    const int64_t channels = self->patch.panels.count, line = CVK_CACHE_LINE / (int64_t)sizeof(float);
    const bool in_order = tile.pixel == channels && self->slide.cached_panels * self->patch.kernels->lanes >= channels;
    int64_t distance = self->patch.conv->output[CVK_H] == 1 ? tile.count * tile.column : tile.row;
    if (in_order && tile.column > channels) distance += w % (tile.column / channels) * (tile.count - 1) * channels;
    return (cvk_slide_ahead){.first = (const char *)tile.first + distance * tile.bytes,
                             .row = tile.row * tile.bytes,
                             .channel = (in_order ? tile.count : 1) * tile.bytes,
                             .step = (in_order ? line : tile.column) * tile.bytes,
                             .rows = 1};
}

static void aim_ahead(walker *self, int64_t h, int64_t w) {
    const cvk_conv *conv = self->patch.conv;
    const cvk_slide_cut *cut = self->patch.cut;
    const int64_t pixels = self->patch.kernels->slides->pixels;
    cvk_slide *slide = &self->slide;
    if (cvk_channel_step(conv, &conv->out) == 1)
        slide->out_ahead = look_ahead(self,
                                      (tile_columns){slide->out, cvk_type_bytes(slide->out_type), pixels,
                                                     slide->out_row, slide->out_pixel, self->out.step[CVK_W]},
                                      w);
    slide->in_ahead.rows = 0;
    /* All phases read the same input. */
    if (cut->staged || !slide->slices || w % conv->upsample[CVK_W] || h % conv->upsample[CVK_H]) return;
    const cvk_slide_chunk *last = slide->chunks + (slide->slices - 1) * slide->slice_step + slide->slice_chunks - 1;
    const float *fresh = slide->in + last->in + (last->taps - cut->stride) * slide->in_column;
    slide->in_ahead = look_ahead(self,
                                 (tile_columns){fresh, sizeof(float), pixels * cut->stride, slide->in_row,
                                                slide->in_column, self->in.step[CVK_W]},
                                 w);
    slide->in_ahead.rows = cvk_min(conv->stride[CVK_H], conv->taps[CVK_H]);
    slide->in_ahead.next_row = -self->in.step[CVK_H] * (int64_t)sizeof(float);
}

/* The tile that starts at `w`, for the rows of one phase from `h` on. */
static void run_rows(walker *self, tap_span depth, int64_t h, int64_t w) {
    const cvk_slide_patch *patch = &self->patch;
    const cvk_conv *conv = patch->conv;
    const int64_t upsample = conv->upsample[CVK_H], end = patch->box[CVK_H].end;
    const cvk_surface *out = &self->out;
    cvk_slide *slide = &self->slide;
    const int64_t stride = conv->stride[CVK_H], dilation = patch->cut->axes[CVK_H].dilation;
    tap_span height = all_taps(patch, CVK_H, h);
    list_chunks(self, depth, height);
    for (int64_t left = cvk_ceil_div(end - h, upsample); left > 0; left -= slide->rows) {
        const cvk_range inside = cvk_inside(height.start, dilation, height.count, conv->input[CVK_H]);
        /* The rows with whole windows go together. */
        const int64_t room = conv->input[CVK_H] - height.start - (height.count - 1) * dilation;
        const bool whole = height.count > 0 && inside.end - inside.begin == height.count;
        slide->rows = whole ? cvk_min(stride > 1 ? cvk_ceil_div(room, stride) : room, left) : 1;
        slide->chunks = self->chunks + inside.begin * self->row_chunks;
        slide->slice_chunks = (inside.end - inside.begin) * self->row_chunks;
        slide->slices = slide->slice_chunks ? depth.count : 0;
        slide->in =
            (float *)self->in.base + (slide->slices ? self->in.origin + height.start * self->in.step[CVK_H] : 0);
        const int64_t offset =
            out->origin + patch->box[CVK_D].begin * out->step[CVK_D] + h * out->step[CVK_H] + w * out->step[CVK_W];
        slide->out = (char *)out->base + offset * cvk_type_bytes(slide->out_type);
        if (patch->cut->streams) aim_ahead(self, h, w);
        patch->kernels->slides->slide[patch->cut->source][patch->cut->stride - 1](slide);
        h += slide->rows * upsample;
        height.start += slide->rows * stride;
    }
}

static void run_patch(walker *self) {
    const cvk_slide_patch *patch = &self->patch;
    const cvk_conv *conv = patch->conv;
    const cvk_range rows = patch->box[CVK_H], columns = patch->box[CVK_W];
    const int64_t spacing = patch->cut->spacing, most = patch->kernels->slides->pixels;
    const tap_span depth = taps_inside(patch, CVK_D, all_taps(patch, CVK_D, patch->box[CVK_D].begin));
    cvk_slide *slide = &self->slide;
    slide->in_row = conv->stride[CVK_H] * self->in.step[CVK_H];
    slide->in_column = patch->cut->axes[CVK_W].dilation * self->in.step[CVK_W];
    slide->out_row = conv->upsample[CVK_H] * self->out.step[CVK_H];
    slide->out_pixel = spacing * self->out.step[CVK_W];
    for (int64_t first = columns.begin; first < columns.end; first += most * spacing) {
        for (int64_t w = first; w < cvk_min(first + spacing, columns.end); w++) {
            slide->pixels =
                (int32_t)cvk_min(most, spacing > 1 ? cvk_ceil_div(columns.end - w, spacing) : columns.end - w);
            list_row_chunks(self, w);
            for (int64_t h = rows.begin; h < cvk_min(rows.begin + conv->upsample[CVK_H], rows.end); h++)
                run_rows(self, depth, h, w);
        }
    }
}

static void run_share(const cvk_cpu_job *job, int64_t thread) {
    const cvk_conv flat = cvk_without_multiplier(&job->primitive->conv), *conv = &flat;
    const cvk_slide_cut *cut = &job->plan->slide;
    const cvk_operands *operands = job->operands;
    const cvk_cpu_kernels *kernels = job->cpu->set.f32;
    const bool in_place = cvk_channel_step(conv, &conv->out) == 1;
    const int32_t out_type = in_place ? conv->out.place.type : CVK_F32;
    const cvk_finisher finisher = cvk_make_finisher(&conv->epilogue, out_type, operands);
    const cvk_slide_filter source = cvk_describe_filter(conv, conv->filter.outer, conv->filter.channel);
    alignas(CVK_CACHE_LINE) float filter[CVK_SLIDE_FILTER_BYTES / sizeof(float)], terms[3 * CVK_SLIDE_CHANNELS];
    walker self;
    self.patch = cvk_start_patches(job->cpu, conv, cut, operands, thread);
    self.slide = (cvk_slide){.cached_panels = cut->cached_panels,
                             .filter = filter,
                             .filter_panel = cut->terms * kernels->lanes,
                             .filter_tap = cut->axes[CVK_W].tap_step * conv->c * kernels->lanes,
                             .out_type = out_type,
                             .finisher = cvk_has_epilogue(&conv->epilogue) ? &finisher : NULL,
                             .terms = terms};
    const cvk_range part = cvk_piece(cut->lines, cut->splits, thread % cut->splits);
    const int64_t count = part.end - part.begin;
    cvk_range share = cvk_piece(cut->blocks * count, cut->threads / cut->splits, thread / cut->splits);
    while (share.begin < share.end) {
        const int64_t block = share.begin / count, start = block * count - part.begin;
        cvk_range lines = {share.begin - start, cvk_min(share.end - start, part.end)};
        share.begin = start + lines.end;
        cvk_choose_block(&self.patch, block);
        self.slide.panels = self.patch.panels;
        kernels->slides->load_filter(&source, &self.patch.panels, operands->b, filter);
        if (self.slide.finisher) kernels->slides->load_terms(&finisher, &self.patch.panels, terms);
        while (cvk_next_patch(&self.patch, &lines)) {
            self.in = cvk_read_input(&self.patch, operands->a);
            self.out = in_place ? cvk_surface_in_place(&self.patch, &conv->out, operands->result)
                                : cvk_output_scratch(&self.patch);
            run_patch(&self);
            if (!in_place) cvk_write_output(&self.patch, operands->result);
        }
    }
}

static void run_shares(const void *job, cvk_range threads) {
    for (int64_t thread = threads.begin; thread < threads.end; thread++) run_share(job, thread);
}

void cvk_cpu_run_slide(const cvk_cpu *cpu, const cvk_primitive *primitive, const cvk_cpu_plan *plan,
                       const cvk_operands *operands) {
    cvk_parallel_for(plan->slide.threads, plan->slide.threads, run_shares,
                     &(cvk_cpu_job){cpu, primitive, plan, operands});
}
