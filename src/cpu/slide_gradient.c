/* Runs `stencil_correlate` as slide.h describes. A work item is one block of channels and one split of the lines. */
#include <stdalign.h>
#include <string.h>

#include "core/parallel.h"
#include "cpu/methods.h"
#include "cpu/window.h"

typedef struct {
    cvk_slide_patch patch;
    cvk_surface in, out;
    cvk_gradient_slide slide;
    cvk_gradient_chunk chunks[CVK_SLIDE_CHUNKS];
} walker;

/* Lists some taps of every row of the filter that meets the input. `first` holds what depends on W. */
static cvk_gradient_chunk *list_chunks(const walker *self, cvk_gradient_chunk first, cvk_gradient_chunk *next) {
    const cvk_conv *conv = self->patch.conv;
    const cvk_range rows = self->patch.box[CVK_H];
    const int64_t front = self->patch.box[CVK_D].begin * conv->stride[CVK_D] - conv->pad[CVK_D];
    const cvk_range depth = cvk_inside(front, conv->dilation[CVK_D], conv->taps[CVK_D], conv->input[CVK_D]);
    const int64_t filter_row = conv->taps[CVK_W] * conv->c * self->patch.kernels->lanes;
    for (int64_t r = 0; r < conv->taps[CVK_H]; r++) {
        const int64_t top = rows.begin * conv->stride[CVK_H] + r * conv->dilation[CVK_H] - conv->pad[CVK_H];
        const cvk_range inside = cvk_inside(top, conv->stride[CVK_H], rows.end - rows.begin, conv->input[CVK_H]);
        for (int64_t t = depth.begin; t < depth.end && inside.begin < inside.end; t++, next++) {
            *next = first;
            next->in += (front + t * conv->dilation[CVK_D]) * self->in.step[CVK_D] +
                        (top + inside.begin * conv->stride[CVK_H]) * self->in.step[CVK_H];
            next->out += (rows.begin + inside.begin) * self->out.step[CVK_H];
            next->sums += (t * conv->taps[CVK_H] + r) * filter_row;
            next->rows = inside.end - inside.begin;
        }
    }
    return next;
}

/* Every `spacing`th pixel of the patch's rows, from `w` on. */
static void add_pixels(walker *self, int64_t w) {
    const cvk_slide_patch *patch = &self->patch;
    const cvk_conv *conv = patch->conv;
    const int64_t dilation = conv->dilation[CVK_W], pieces = cvk_slide_chunks(conv, conv->taps[CVK_W]);
    cvk_gradient_slide *slide = &self->slide;
    cvk_gradient_chunk *next = self->chunks;
    slide->pixels = cvk_ceil_div(patch->box[CVK_W].end - w, patch->cut->spacing);
    for (int64_t piece = 0; piece < pieces; piece++) {
        const cvk_range taps = cvk_piece(conv->taps[CVK_W], pieces, piece);
        const int64_t start = w * conv->stride[CVK_W] + taps.begin * dilation - conv->pad[CVK_W];
        const int64_t columns = (slide->pixels - 1) * patch->cut->stride + taps.end - taps.begin;
        const cvk_range inside = cvk_inside(start, dilation, columns, conv->input[CVK_W]);
        if (inside.begin == inside.end) continue;
        const cvk_gradient_chunk first = {
            .in = self->in.origin + (start + inside.begin * dilation) * self->in.step[CVK_W],
            .out = self->out.origin + patch->box[CVK_D].begin * self->out.step[CVK_D] + w * self->out.step[CVK_W],
            .sums = taps.begin * conv->c * patch->kernels->lanes,
            .column = -inside.begin,
            .columns = inside.end - inside.begin,
            .taps = (int32_t)(taps.end - taps.begin)};
        next = list_chunks(self, first, next);
    }
    slide->chunks_end = next;
    patch->kernels->slides->slide_gradient[patch->cut->source][patch->cut->stride - 1](slide);
}

static void add_patch(walker *self, const cvk_operands *operands) {
    const cvk_slide_patch *patch = &self->patch;
    const cvk_range columns = patch->box[CVK_W];
    cvk_gradient_slide *slide = &self->slide;
    self->in = cvk_read_input(patch, operands->a);
    self->out = cvk_read_output(patch, operands->b);
    slide->in = self->in.base;
    slide->out = self->out.base;
    slide->in_row = patch->conv->stride[CVK_H] * self->in.step[CVK_H];
    slide->in_column = patch->conv->dilation[CVK_W] * self->in.step[CVK_W];
    slide->out_row = self->out.step[CVK_H];
    slide->out_pixel = patch->cut->spacing * self->out.step[CVK_W];
    for (int64_t w = columns.begin; w < cvk_min(columns.begin + patch->cut->spacing, columns.end); w++)
        add_pixels(self, w);
}

static void run_share(const cvk_cpu_job *job, int64_t thread) {
    const cvk_conv flat = cvk_without_multiplier(&job->primitive->conv), *conv = &flat;
    const cvk_slide_cut *cut = &job->plan->slide;
    const cvk_cpu_kernels *kernels = job->cpu->set.f32;
    const cvk_slide_filter gradient = cvk_describe_filter(conv, conv->filter.channel, conv->filter.outer);
    alignas(CVK_CACHE_LINE) float sums[CVK_SLIDE_FILTER_BYTES / sizeof(float)];
    walker self;
    self.patch = cvk_start_patches(job->cpu, conv, cut, job->operands, thread);
    self.slide = (cvk_gradient_slide){.sums = sums, .sums_panel = cut->terms * kernels->lanes, .chunks = self.chunks};
    const cvk_range items = cvk_piece(cut->blocks * cut->splits, cut->threads, thread);
    for (int64_t item = items.begin; item < items.end; item++) {
        const int64_t split = item / cut->blocks;
        cvk_choose_block(&self.patch, item % cut->blocks);
        self.slide.panels = self.patch.panels;
        memset(sums, 0, cvk_round_up(self.patch.panels.count, kernels->lanes) * cut->terms * sizeof(float));
        for (cvk_range lines = cvk_piece(cut->lines, cut->splits, split); cvk_next_patch(&self.patch, &lines);)
            add_patch(&self, job->operands);
        char *to = (char *)job->operands->result + split * job->plan->partial_stride * cvk_type_bytes(gradient.type);
        kernels->slides->store_filter(&gradient, &self.patch.panels, sums, to, job->primitive->accumulates);
    }
}

static void run_shares(const void *job, cvk_range threads) {
    for (int64_t thread = threads.begin; thread < threads.end; thread++) run_share(job, thread);
}

void cvk_cpu_run_slide_gradient(const cvk_cpu *cpu, const cvk_primitive *primitive, const cvk_cpu_plan *plan,
                                const cvk_operands *operands) {
    cvk_parallel_for(plan->slide.threads, plan->slide.threads, run_shares,
                     &(cvk_cpu_job){cpu, primitive, plan, operands});
}
