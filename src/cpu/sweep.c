#include "cpu/sweep.h"

#include <stdalign.h>
#include <string.h>

#include "core/parallel.h"
#include "core/phases.h"
#include "core/types.h"
#include "cpu/methods.h"
#include "cpu/pixels.h"

/* The groups or the output channels, with their strides and their step in the epilogue's channel. */
typedef struct {
    int64_t extent, in, filter, out, channel;
} panel_axis;

typedef struct {
    const cvk_cpu_kernels *kernels;
    const cvk_conv *conv;
    const cvk_sweep *sweep;
    const cvk_operands *operands;
    const cvk_finisher *finisher; /* or NULL */
    panel_axis lanes, other;
    cvk_lookahead lookahead;
    int64_t phases;
    int64_t width, across; /* lanes of a panel, and panels along `lanes` */
    int64_t panel_steps;   /* of lanes.filter from one panel to the next */
    int64_t in_bytes, filter_bytes, out_bytes;
    int64_t in_step[CVK_SUM_AXES];
} sweep_job;

/* A box of taps and channels. Each axis is cut only where those outside it are cut to single steps, so the chunks
 * follow one another in the order of the sum. */
typedef struct {
    int64_t whole[CVK_SUM_AXES], size[CVK_SUM_AXES];
    int64_t begin[CVK_SUM_AXES], end[CVK_SUM_AXES];
    const char *filter; /* at `begin` */
    int64_t filter_step[CVK_SUM_AXES];
} chunk;

/* One thread's state. */
typedef struct {
    const sweep_job *job;
    cvk_phase phase;
    cvk_pixel_block block;
    chunk chunk;
    const char *next_filter; /* of the panel after this one */
    int64_t following;       /* from an item's first panel to the next item's */
    cvk_strip strip;
    cvk_run_start runs[CVK_MAX_CHUNK_TAPS];
    alignas(CVK_CACHE_LINE) char sums[CVK_MAX_BLOCK_PIXELS * CVK_MAX_TILE_BYTES];
    alignas(CVK_CACHE_LINE) char staged[CVK_STAGED_BYTES];
} worker;

static chunk first_chunk(const sweep_job *job, const cvk_conv *phase) {
    chunk first = {0};
    int64_t room = job->sweep->chunk_terms;
    for (int axis = CVK_C; axis >= 0; axis--) {
        /* A phase with no taps still takes one chunk, to write its zeros. */
        const int64_t whole = axis == CVK_C ? job->conv->c : cvk_max(phase->taps[axis], 1);
        const int64_t unit = axis == CVK_C ? cvk_max(job->sweep->filter_depth, 1) : 1;
        const int64_t size = cvk_round_up(cvk_ceil_div(whole, cvk_ceil_div(whole, room)), unit);
        first.whole[axis] = whole;
        first.end[axis] = first.size[axis] = cvk_min(size, whole);
        room = cvk_min(cvk_max(room / cvk_round_up(whole, unit), 1), CVK_MAX_CHUNK_TAPS);
    }
    return first;
}

/* After the last chunk, goes back to the first and returns false. */
static bool next_chunk(chunk *box) {
    for (int axis = CVK_C; axis >= 0; axis--) {
        const bool more = box->end[axis] < box->whole[axis];
        box->begin[axis] = more ? box->end[axis] : 0;
        box->end[axis] = cvk_min(box->begin[axis] + box->size[axis], box->whole[axis]);
        if (more) return true;
    }
    return false;
}

static const char *packed_chunk_start(const sweep_job *job, const chunk *box, const char *panel) {
    for (int axis = 0; axis < CVK_SUM_AXES; axis++)
        panel += box->begin[axis] * box->filter_step[axis] * job->filter_bytes;
    return panel;
}

static void find_packed_chunk(worker *self, const char *panel) {
    chunk *box = &self->chunk;
    memcpy(box->filter_step, self->phase.conv.filter.axis, sizeof self->phase.conv.filter.axis);
    box->filter_step[CVK_C] = self->job->sweep->filter_block;
    box->filter = packed_chunk_start(self->job, box, panel);
    chunk next = *box;
    self->strip.ahead = next_chunk(&next) ? packed_chunk_start(self->job, &next, panel) : self->next_filter;
}

static void stage_chunk(worker *self, const char *panel) {
    const sweep_job *job = self->job;
    const cvk_view *view = &self->phase.conv.filter;
    chunk *box = &self->chunk;
    box->filter = self->staged;
    box->filter_step[CVK_C] = job->width;
    for (int axis = CVK_C; axis > 0; axis--)
        box->filter_step[axis - 1] = box->filter_step[axis] * (box->end[axis] - box->begin[axis]);

    cvk_filter_run run = {.type = view->place.type,
                          .lanes = self->strip.lanes,
                          .lane_step = job->lanes.filter,
                          .term_step = view->channel,
                          .terms = box->end[CVK_C] - box->begin[CVK_C]};
    char *to = self->staged;
    for (int64_t d = box->begin[CVK_D]; d < box->end[CVK_D]; d++) {
        for (int64_t h = box->begin[CVK_H]; h < box->end[CVK_H]; h++) {
            for (int64_t w = box->begin[CVK_W]; w < box->end[CVK_W];
                 w++, to += box->filter_step[CVK_W] * job->kernels->sum_bytes) {
                const int64_t tap = d * view->axis[CVK_D] + h * view->axis[CVK_H] + w * view->axis[CVK_W];
                run.from = panel + (tap + box->begin[CVK_C] * view->channel) * job->filter_bytes;
                job->kernels->stage_filter(&run, to);
            }
        }
    }
}

/* Lists the chunk's terms that a class of pixels sees. Returns false if there are none. */
static bool list_runs(worker *self, const cvk_pixel_class *pixels) {
    const chunk *box = &self->chunk;
    const int64_t *in_step = self->job->in_step, *filter_step = box->filter_step;
    cvk_strip *strip = &self->strip;
    cvk_run_start start = {.in = box->begin[CVK_C] * in_step[CVK_C]};
    int64_t count[CVK_AXES];
    strip->first = box->begin[CVK_C] == 0;
    strip->last = box->end[CVK_C] == box->whole[CVK_C];
    for (int axis = 0; axis < CVK_AXES; axis++) {
        const cvk_range taps = pixels->taps[axis];
        const int64_t begin = cvk_max(taps.begin, box->begin[axis]), end = cvk_min(taps.end, box->end[axis]);
        if (begin >= end) return false;
        count[axis] = end - begin;
        start.in += (begin - taps.begin) * in_step[axis];
        start.filter += (begin - box->begin[axis]) * filter_step[axis];
        strip->first &= begin == taps.begin;
        strip->last &= end == taps.end;
    }

    const int64_t channels = box->end[CVK_C] - box->begin[CVK_C];
    strip->run_terms = channels;
    if (in_step[CVK_W] == channels * in_step[CVK_C] && filter_step[CVK_W] == channels * filter_step[CVK_C]) {
        strip->run_terms *= count[CVK_W];
        count[CVK_W] = 1;
    }
    cvk_run_start *run = self->runs;
    for (int64_t d = 0; d < count[CVK_D]; d++) {
        for (int64_t h = 0; h < count[CVK_H]; h++) {
            for (int64_t w = 0; w < count[CVK_W]; w++, run++) {
                run->in = start.in + d * in_step[CVK_D] + h * in_step[CVK_H] + w * in_step[CVK_W];
                run->filter = start.filter + d * filter_step[CVK_D] + h * filter_step[CVK_H] + w * filter_step[CVK_W];
            }
        }
    }
    strip->run_count = (int32_t)(run - self->runs);
    return true;
}

static void run_strip(worker *self, const cvk_pixel_class *pixels) {
    cvk_strip *strip = &self->strip;
    strip->pixels = pixels->count;
    strip->in_offsets = self->block.in + pixels->first;
    strip->out_offsets = self->block.out + pixels->first;
    strip->sums = self->sums + pixels->first * self->job->width * self->job->kernels->sum_bytes;
    strip->filter = self->chunk.filter;
    strip->ahead = self->job->sweep->tile->run(strip);
}

static bool is_empty(const cvk_pixel_class *pixels) { return pixels->taps[CVK_W].end == 0; }

/* A panel's indices along job->other and job->lanes. Small groups cannot afford to divide for them. */
typedef struct {
    int64_t other, across;
} panel_index;

static panel_index next_panel(const sweep_job *job, panel_index panel) {
    return panel.across + 1 < job->across ? (panel_index){panel.other, panel.across + 1}
                                          : (panel_index){panel.other + 1, 0};
}

static const char *panel_filter(const worker *self, panel_index panel) {
    const sweep_job *job = self->job;
    const int64_t offset = self->phase.filter_offset + panel.other * job->other.filter +
                           panel.across * job->panel_steps * job->lanes.filter;
    return (const char *)job->operands->b + offset * job->filter_bytes;
}

static void aim_strip(worker *self, panel_index panel) {
    const sweep_job *job = self->job;
    const int64_t other = panel.other, lane = panel.across * job->width;
    cvk_strip *strip = &self->strip;
    strip->in = (const char *)job->operands->a + (other * job->other.in + lane * job->lanes.in) * job->in_bytes;
    const int64_t out = self->phase.out_offset + other * job->other.out + lane * job->lanes.out;
    strip->out = (char *)job->operands->result + out * job->out_bytes;
    strip->channel = other * job->other.channel + lane * job->lanes.channel;
    strip->lanes = (int32_t)cvk_min(job->width, job->lanes.extent - lane);
}

static void run_panel(worker *self, const void *filter) {
    const sweep_job *job = self->job;
    const cvk_pixel_class *classes = self->block.classes, *end = classes + self->block.class_count;
    cvk_strip *strip = &self->strip;
    for (const cvk_pixel_class *pixels = classes; pixels < end; pixels++) {
        if (!is_empty(pixels)) continue;
        strip->run_count = 0;
        strip->first = strip->last = true;
        run_strip(self, pixels);
        if (self->block.class_count == 1) return;
    }

    do {
        if (job->sweep->filter_block) {
            find_packed_chunk(self, filter);
        } else {
            stage_chunk(self, filter);
        }
        for (const cvk_pixel_class *pixels = classes; pixels < end; pixels++)
            if (list_runs(self, pixels)) run_strip(self, pixels);
    } while (next_chunk(&self->chunk));
}

/* Whether a panel is one strip over a packed filter, so that the next one differs only in its addresses. */
static bool is_one_strip(const worker *self) {
    const chunk *box = &self->chunk;
    return self->job->sweep->filter_block && self->block.class_count == 1 &&
           memcmp(box->size, box->whole, sizeof box->size) == 0;
}

static void run_panels(worker *self, cvk_range panels) {
    const sweep_job *job = self->job;
    const panel_index first = {panels.begin / job->across, panels.begin % job->across};
    const panel_index following = {first.other, first.across + self->following};
    const bool repeats = is_one_strip(self);
    cvk_strip *strip = &self->strip;
    panel_index panel = first;
    self->next_filter = panel_filter(self, first);
    for (int64_t i = panels.begin; i < panels.end; i++) {
        const char *filter = self->next_filter;
        aim_strip(self, panel);
        strip->cold_input = job->sweep->fetches_input && !strip->fetches && (i == panels.begin || panel.across == 0);
        panel = next_panel(job, panel);
        self->next_filter = panel_filter(self, i + 1 < panels.end ? panel : following);
        if (repeats && i > panels.begin) {
            strip->filter = filter;
            strip->ahead = self->next_filter;
            job->sweep->tile->run(strip);
        } else {
            run_panel(self, filter);
        }
    }
}

/* For a phase with no taps and adjacent lanes, pixel by pixel so that memory is written in long stretches. */
static void clear_panels(const worker *self, cvk_range panels) {
    const sweep_job *job = self->job;
    for (int64_t other = panels.begin / job->across; other * job->across < panels.end; other++) {
        const int64_t begin = cvk_max(panels.begin - other * job->across, 0) * job->width;
        const int64_t end = cvk_min((panels.end - other * job->across) * job->width, job->lanes.extent);
        const int64_t first = self->phase.out_offset + other * job->other.out + begin;
        for (int32_t pixel = 0; pixel < self->block.pixels; pixel++)
            memset((char *)job->operands->result + (first + self->block.out[pixel]) * job->out_bytes, 0,
                   (end - begin) * job->out_bytes);
    }
}

/* Items go by (range of panels, block, phase), so a thread keeps to as little of the filter as it can. */
static void run_item(worker *self, int64_t item) {
    const sweep_job *job = self->job;
    const cvk_sweep *sweep = job->sweep;
    const cvk_phase current = cvk_phase_at(job->conv, cvk_take_digit(&item, job->phases)), *phase = &current;
    self->phase = current;
    const cvk_range pixels = cvk_piece(cvk_conv_pixels(&phase->conv), sweep->blocks, item % sweep->blocks);
    if (pixels.begin == pixels.end) return;
    cvk_sort_pixels(&phase->conv, pixels, &self->block);
    self->chunk = first_chunk(job, &phase->conv);
    /* The tiles share the fetching of the next chunk. */
    const int64_t tiles = cvk_ceil_div(self->block.pixels, sweep->tile->rows);
    self->strip.ahead_step = cvk_ceil_div(job->width * job->kernels->sum_bytes, cvk_max(tiles, CVK_UNROLLED_TERMS));

    const cvk_range panels = cvk_piece(job->other.extent * job->across, sweep->panel_ranges, item / sweep->blocks);
    if (cvk_volume(phase->conv.taps) == 0 && job->lanes.out == 1 && !job->finisher) {
        clear_panels(self, panels);
    } else {
        run_panels(self, panels);
    }
}

static void run_items(const void *shared, cvk_range items) {
    const sweep_job *job = shared;
    worker self;
    self.job = job;
    self.strip = (cvk_strip){.in_type = job->conv->in.place.type,
                             .out_type = job->conv->out.place.type,
                             .finisher = job->finisher,
                             .channel_lane = job->lanes.channel,
                             .zero_point = cvk_input_zero_point(job->conv, job->operands),
                             .in_lane = job->lanes.in,
                             .out_lane = job->lanes.out,
                             .filter_lane = job->lanes.filter,
                             .in_term = job->in_step[CVK_C],
                             .runs = self.runs,
                             .fetches = job->lookahead.fetches};
    for (int64_t item = items.begin; item < items.end; item++) {
        self.following = item + 1 < items.end ? 0 : job->lookahead.panels;
        run_item(&self, item);
    }
}

static sweep_job make_job(const cvk_cpu *cpu, const cvk_conv *conv, const cvk_sweep *sweep,
                          const cvk_operands *operands) {
    const panel_axis groups = {conv->groups, conv->in.group, conv->filter.group, conv->out.group, conv->k};
    const panel_axis channels = {conv->k, 0, conv->filter.outer, conv->out.channel, 1};
    sweep_job job = {.kernels = cvk_cpu_kernels_for(cpu, conv->in.place.type),
                     .conv = conv,
                     .sweep = sweep,
                     .operands = operands,
                     .lanes = sweep->across_groups ? groups : channels,
                     .other = sweep->across_groups ? channels : groups,
                     .phases = cvk_phase_count(conv),
                     .width = sweep->width,
                     .panel_steps = sweep->width / cvk_max(sweep->filter_block, 1),
                     .in_bytes = cvk_type_bytes(conv->in.place.type),
                     .filter_bytes = cvk_type_bytes(conv->filter.place.type),
                     .out_bytes = cvk_type_bytes(conv->out.place.type)};
    job.across = cvk_ceil_div(job.lanes.extent, job.width);
    for (int axis = 0; axis < CVK_AXES; axis++)
        job.in_step[axis] = cvk_input_step(conv, axis, cvk_phase_dilation(conv, axis));
    /* A single channel has no step of its own, so its taps along W always make one run. */
    job.in_step[CVK_C] = conv->c == 1 && !sweep->filter_block ? job.in_step[CVK_W] : conv->in.channel;
    return job;
}

static int64_t count_items(const sweep_job *job) { return job->sweep->panel_ranges * job->sweep->blocks * job->phases; }

void cvk_cpu_run_sweep(const cvk_cpu *cpu, const cvk_primitive *primitive, const cvk_cpu_plan *plan,
                       const cvk_operands *operands) {
    const cvk_conv *conv = &primitive->conv;
    const cvk_finisher finisher = cvk_make_finisher(&conv->epilogue, conv->out.place.type, operands);
    sweep_job job = make_job(cpu, conv, &plan->sweep, operands);
    if (cvk_has_epilogue(&conv->epilogue)) job.finisher = &finisher;
    cvk_parallel_for(plan->sweep.threads, count_items(&job), run_items, &job);
}

void cvk_sweep_alone(const cvk_cpu *cpu, const cvk_conv *conv, const cvk_sweep *sweep, const cvk_operands *operands,
                     cvk_lookahead lookahead) {
    sweep_job job = make_job(cpu, conv, sweep, operands);
    job.lookahead = lookahead;
    run_items(&job, (cvk_range){0, count_items(&job)});
}
