#include "cpu/contract_staged.h"

#include <math.h>
#include <stdio.h>

#include "core/parallel.h"
#include "core/phases.h"
#include "cpu/methods.h"

/* ---- Running ---- */

typedef struct {
    cvk_slab slab;
    cvk_range panels;
    int64_t group;
} work_item;

/* One thread's state. */
typedef struct {
    const cvk_cpu_job *job;
    const cvk_cpu_kernels *kernels;
    const cvk_conv *conv;
    const cvk_staged_sweep *cut;
    const cvk_finisher *finisher; /* or NULL */
    cvk_staged_part in, out;
    void *fetch_room;
} worker;

static work_item item_at(const worker *self, int64_t index) {
    const cvk_staged_sweep *cut = self->cut;
    work_item item = {.slab = cvk_slab_at(self->conv, cut->slicing, cvk_take_digit(&index, cut->slicing.count))};
    item.panels = cvk_piece(cut->panels, cut->panel_ranges, cvk_take_digit(&index, cut->panel_ranges));
    item.group = index;
    return item;
}

static cvk_region input_of(const worker *self, const work_item *item, cvk_range channels) {
    return (cvk_region){&self->conv->in, self->job->operands->a, &item->slab.in, item->group, channels};
}

/* About how many tiles a sweep takes, and rather too few. */
static int64_t count_tiles(const cvk_conv *staged, const cvk_sweep *sweep) {
    const int64_t phases = cvk_phase_count(staged), taps = cvk_volume(staged->taps);
    const int64_t parts = cvk_max(cvk_min(phases, taps), taps * staged->c / sweep->chunk_terms);
    return cvk_conv_pixels(staged) / phases / sweep->tile->rows * parts * cvk_ceil_div(staged->k, sweep->width);
}

/* `next` may be NULL. */
static void run_item(const worker *self, const work_item *item, const work_item *next) {
    const cvk_conv *conv = self->conv;
    const cvk_staged_sweep *cut = self->cut;
    const cvk_operands *operands = self->job->operands;
    const cvk_region input = input_of(self, item, (cvk_range){0, conv->c});
    cvk_stage_region(self->kernels, &input, self->in);

    cvk_conv staged = cvk_staged_conv(conv, &item->slab, cut->in_pitch, cut->out_pitch);
    const int64_t bundles = cvk_ceil_div(item->panels.end - item->panels.begin, cut->bundle_panels);
    for (int64_t bundle = 0; bundle < bundles; bundle++) {
        const int64_t first = item->panels.begin + bundle * cut->bundle_panels;
        const int64_t end = cvk_min(first + cut->bundle_panels, item->panels.end);
        const cvk_range k = {first * cut->sweep.width, cvk_min(end * cut->sweep.width, conv->k)};
        const cvk_region output = {&conv->out, operands->result, &item->slab.out, item->group, k};
        staged.k = k.end - k.begin;

        cvk_fetch_list fetches = cvk_empty_fetch_list(self->fetch_room);
        cvk_fetch_region(&fetches, &output, self->finisher);
        if (next) {
            const cvk_region share = input_of(self, next, cvk_piece(conv->c, bundles, bundle));
            cvk_fetch_region(&fetches, &share, NULL);
        }
        cvk_pace_fetches(&fetches, count_tiles(&staged, &cut->sweep));

        const int64_t filter = item->group * conv->filter.group + first * conv->filter.outer;
        const int64_t following = (end < item->panels.end ? end : item->panels.begin) - first;
        const cvk_operands own = {.a = self->in.sums,
                                  .b = (const char *)operands->b + filter * self->kernels->sum_bytes,
                                  .result = self->out.sums};
        cvk_sweep_alone(self->job->cpu, &staged, &cut->sweep, &own, (cvk_lookahead){&fetches, following});
        cvk_write_region(self->kernels, &output, self->out, self->finisher, item->group * conv->k + k.begin);
    }
}

static void run_seats(const void *shared, cvk_range seats) {
    const cvk_cpu_job *job = shared;
    const cvk_conv *conv = &job->primitive->conv;
    const cvk_staged_sweep *cut = &job->plan->staged;
    const cvk_finisher finisher = cvk_make_finisher(&conv->epilogue, conv->out.place.type, job->operands);
    char *scratch = cvk_seat_scratch(job->operands, seats.begin, cut->seat_bytes);
    const worker self = {.job = job,
                         .kernels = cvk_cpu_kernels_for(job->cpu, conv->in.place.type),
                         .conv = conv,
                         .cut = cut,
                         .finisher = cvk_has_epilogue(&conv->epilogue) ? &finisher : NULL,
                         .in = {scratch + CVK_FETCH_LIST_BYTES, cut->in_pitch},
                         .out = {scratch + CVK_FETCH_LIST_BYTES + cut->in_bytes, cut->out_pitch},
                         .fetch_room = scratch};
    const cvk_range items = cvk_seat_items(conv->groups * cut->panel_ranges * cut->slicing.count, cut->seats, seats);
    work_item next = item_at(&self, items.begin);
    for (int64_t i = items.begin + 1; i <= items.end; i++) {
        const work_item item = next;
        if (i < items.end) next = item_at(&self, i);
        run_item(&self, &item, i < items.end ? &next : NULL);
    }
}

static void run_staged(const cvk_cpu *cpu, const cvk_primitive *primitive, const cvk_cpu_plan *plan,
                       const cvk_operands *operands) {
    cvk_parallel_for(plan->threads, plan->staged.seats, run_seats, &(cvk_cpu_job){cpu, primitive, plan, operands});
}

/* ---- Planning ---- */

typedef struct {
    const cvk_cpu *cpu;
    cvk_cpu alone; /* for sweeping a slab: one thread, and no need to cut it for L2 again */
    const cvk_cpu_kernels *kernels;
    const cvk_conv *conv;
    cvk_staged_sweep best;
    double seconds;
} search;

/* L2 should hold a slab's input and a bundle's output twice: staged, and as they lie in their tensors. */
static cvk_slicing fewest_slabs(const search *self) {
    const cvk_conv *conv = self->conv;
    double inputs = (double)self->best.in_pitch;
    for (int axis = 0; axis < CVK_AXES; axis++) inputs *= (double)conv->stride[axis] / (double)conv->upsample[axis];
    const double filling =
        (double)self->cpu->l2_bytes / ((inputs + (double)self->best.out_pitch) * self->kernels->sum_bytes);
    /* But the whole filter streams through for each slab, so each phase needs some tiles to share it. */
    const double tile = (double)(self->best.sweep.tile->rows * cvk_min(cvk_phase_count(conv), 64));
    return cvk_slice_by_size(conv, (int64_t)fmax(fmax(0.375 * filling, fmin(0.6 * filling, 24 * tile)), 9 * tile));
}

static void consider(search *self, int32_t threads, cvk_slicing slicing, int64_t panel_ranges) {
    const cvk_conv *conv = self->conv;
    cvk_staged_sweep cut = self->best;
    const cvk_slab slab = cvk_largest_slab(conv, slicing);
    cut.slicing = slicing;
    cut.panel_ranges = panel_ranges;
    cut.in_bytes = cvk_staged_bytes(self->kernels, &slab.in, cut.in_pitch);
    const int64_t out_bytes = cvk_staged_bytes(self->kernels, &slab.out, cut.out_pitch);
    if (!cut.in_bytes || !out_bytes) return;
    cut.seat_bytes = CVK_FETCH_LIST_BYTES + cut.in_bytes + out_bytes;

    cvk_conv staged = cvk_staged_conv(conv, &slab, cut.in_pitch, cut.out_pitch);
    staged.k = cvk_min(cvk_ceil_div(cut.panels, panel_ranges) * cut.sweep.width, conv->k);
    cut.sweep = cvk_matrix_sweep(self->cpu, &staged, cut.sweep.tile, false);
    cvk_plan_sweep(&self->alone, &staged, &cut.sweep);
    const double cycles = cvk_box_cycles(self->cpu, &conv->in, &slab.in, conv->c, true) +
                          cvk_box_cycles(self->cpu, &conv->out, &slab.out, staged.k, false) +
                          (double)cvk_box_pixels(&slab.out) * ceil((double)staged.k / self->kernels->lanes) *
                              cvk_cpu_epilogue_cycles(&conv->epilogue);

    /* The busiest thread has the largest slab, and others of the average size. */
    const int64_t items = conv->groups * panel_ranges * slicing.count;
    const double average = (double)cvk_conv_pixels(conv) / (double)slicing.count / (double)cvk_box_pixels(&slab.out);
    const double load = 1 + (double)(cvk_ceil_div(items, threads) - 1) * average;
    cut.seats = cvk_min(threads, items);
    const double seconds = cvk_cpu_seconds(threads, cut.seats, load * cycles) + load * cut.sweep.seconds;
    if (seconds >= self->seconds) return;
    self->best = cut;
    self->seconds = seconds;
}

/* Threads that divide the slabs each read the whole filter, and those that divide the panels each stage the input. */
static void share_out(search *self) {
    const cvk_slicing fewest = fewest_slabs(self);
    const int32_t threads = self->cpu->threads;
    consider(self, 1, fewest, 1);
    for (int64_t ranges = 1; threads > 1 && ranges <= cvk_min(threads, self->best.panels); ranges++) {
        const int64_t others = ranges * self->conv->groups, rounds = cvk_ceil_div(fewest.count * others, threads);
        for (int64_t more = 0; more <= 1; more++) {
            const int64_t count = cvk_max((rounds + more) * threads / others, fewest.count);
            consider(self, threads, cvk_slice_by_count(self->conv, count), ranges);
        }
    }
}

static bool plan_staged(const cvk_cpu *cpu, const cvk_primitive *primitive, int32_t variant, cvk_kernel *kernel,
                        cvk_cpu_plan *plan) {
    const cvk_conv *conv = &primitive->conv;
    const cvk_cpu_kernels *kernels = cvk_cpu_kernels_for(cpu, conv->in.place.type);
    const cvk_tile *tile = &kernels->contract_tiles[variant];
    if (!tile->run || !cvk_is_worth_staging(conv) || (cvk_holds_vectors(&conv->in) && cvk_holds_vectors(&conv->out)))
        return false;
    const int64_t width = (int64_t)tile->vectors * kernels->lanes;
    search self = {cpu, *cpu, kernels, conv, {.sweep = {.tile = tile, .width = width}}, INFINITY};
    self.alone.threads = 1;
    self.alone.l2_bytes = INT64_MAX;
    self.best.panels = cvk_ceil_div(conv->k, width);
    self.best.bundle_panels = cvk_min(CVK_BUNDLE_BYTES / kernels->sum_bytes / width, self.best.panels);
    self.best.in_pitch = cvk_input_pitch(kernels, conv->c);
    self.best.out_pitch = cvk_staggered(kernels, self.best.bundle_panels * width);
    share_out(&self);
    if (isinf(self.seconds)) return false;

    plan->staged = self.best;
    plan->threads = self.best.seats > 1 ? cpu->threads : 1;
    snprintf(kernel->name, sizeof kernel->name, "%s_staged_%dx%d", kernels->name, tile->rows, (int)width);
    kernel->seconds = self.seconds;
    kernel->scratch_bytes = self.best.seats * self.best.seat_bytes + CVK_CACHE_LINE;
    kernel->filter_block = (int32_t)width;
    return true;
}

const cvk_cpu_method cvk_cpu_contract_staged = {CVK_CONTRACT, CVK_MAX_CONTRACT_TILES, plan_staged, run_staged};
