/* `stencil`: direct sums with the lanes over groups, over output channels, or along W. */
#include <math.h>
#include <stdio.h>

#include "core/parallel.h"
#include "core/phases.h"
#include "core/types.h"
#include "cpu/methods.h"
#include "cpu/window.h"

static bool plan_panels(const cvk_cpu *cpu, const cvk_primitive *primitive, int32_t variant, cvk_kernel *kernel,
                        cvk_cpu_plan *plan) {
    const cvk_conv *conv = &primitive->conv;
    const cvk_cpu_kernels *kernels = cvk_cpu_kernels_for(cpu, conv->in.place.type);
    const bool groups = variant == 1;
    if (groups && conv->groups == 1) return false;
    const int64_t count = groups ? conv->groups : conv->k;
    plan->sweep = (cvk_sweep){
        .tile = &kernels->stencil_tile,
        .width = kernels->lanes,
        .across_groups = groups,
        .chunk_terms = CVK_STAGED_BYTES / kernels->sum_bytes / kernels->lanes,
        /* Across groups no panel finds its input in L1, and with a stride little of it in L2. */
        .term_cycles = (groups ? 1.5 * (double)cvk_min(conv->stride[CVK_W], 2) : 0) +
                       cvk_cpu_access_cycles(cpu, conv->in.place.type, groups ? conv->in.group : 0, count) * 2 /
                           kernels->products_per_cycle,
        .output_cycles =
            5 + cvk_cpu_epilogue_cycles(&conv->epilogue) +
            cvk_cpu_access_cycles(cpu, conv->out.place.type, groups ? conv->out.group : conv->out.channel, count),
    };
    cvk_plan_sweep(cpu, conv, &plan->sweep);
    snprintf(kernel->name, sizeof kernel->name, "%s_direct_%s", kernels->name, groups ? "groups" : "channels");
    kernel->seconds = plan->sweep.seconds;
    return true;
}

const cvk_cpu_method cvk_cpu_stencil_panels = {CVK_STENCIL, 2, plan_panels, cvk_cpu_run_sweep};

/* ---- Lanes along W ---- */

typedef struct {
    const cvk_cpu_kernels *kernels;
    const cvk_conv *conv;
    const cvk_operands *operands;
    const cvk_finisher *finisher;  /* or NULL */
    int64_t phases, slices, bands; /* the last two are those of the first phase, since no other has more */
} band_job;

static band_job cut_bands(const cvk_cpu *cpu, const cvk_conv *conv) {
    const cvk_conv first = cvk_phase_at(conv, 0).conv;
    return (band_job){.kernels = cvk_cpu_kernels_for(cpu, conv->in.place.type),
                      .conv = conv,
                      .phases = cvk_phase_count(conv),
                      .slices = first.output[CVK_D],
                      .bands = cvk_ceil_div(first.output[CVK_H], CVK_BAND_ROWS)};
}

static int64_t count_bands(const band_job *job) {
    return job->conv->n * job->conv->groups * job->phases * job->slices * job->bands * job->conv->k;
}

static double band_cycles(const cvk_cpu *cpu, const cvk_conv *all_phases) {
    const cvk_conv first = cvk_phase_at(all_phases, 0).conv, *conv = &first;
    double terms = (double)conv->c;
    for (int axis = 0; axis < CVK_AXES; axis++)
        terms *= (double)all_phases->taps[axis] / (double)all_phases->upsample[axis];
    const int64_t width = conv->output[CVK_W], lanes = cvk_cpu_kernels_for(cpu, conv->in.place.type)->lanes;
    const double rows = (double)cvk_min(conv->output[CVK_H], CVK_BAND_ROWS);
    const int32_t type = conv->in.place.type;
    const cvk_range whole = cvk_whole_windows(conv, CVK_W);
    const double vectors = (double)cvk_ceil_div(width, lanes);
    const double inner = (double)cvk_max(whole.end / lanes - cvk_ceil_div(whole.begin, lanes), 0);
    const double loads = inner * cvk_cpu_access_cycles(cpu, type, conv->stride[CVK_W], lanes) +
                         (vectors - inner) * cvk_cpu_access_cycles(cpu, type, conv->stride[CVK_W], lanes - 1);
    const double tiles =
        rows == 1 && conv->stride[CVK_W] == 1 ? vectors - inner + ceil(inner / CVK_BAND_ROWS) : vectors;
    /* Most loads are unaligned, and cross cache lines. */
    const double sums = terms * (15 * tiles + 1.5 * rows * loads);
    const double store = cvk_cpu_access_cycles(cpu, conv->out.place.type, conv->out.axis[CVK_W], width) +
                         cvk_cpu_epilogue_cycles(&conv->epilogue);
    /* Each output channel reads its input afresh, in rows too short for the prefetchers. */
    const double bytes = 2 * rows * (double)width * (double)conv->c * (double)cvk_type_bytes(type);
    return 100 + cvk_cpu_cycles(sums + 80 * tiles + vectors * rows * store, bytes);
}

static bool plan_bands(const cvk_cpu *cpu, const cvk_primitive *primitive, int32_t variant, cvk_kernel *kernel,
                       cvk_cpu_plan *plan) {
    (void)variant;
    const cvk_conv *conv = &primitive->conv;
    if (conv->in.axis[CVK_W] != 1) return false;
    const band_job job = cut_bands(cpu, conv);
    const double cycles = band_cycles(cpu, conv);
    plan->threads = cvk_cpu_threads_for(cpu, (double)count_bands(&job) * cycles);
    kernel->seconds = cvk_cpu_seconds(plan->threads, count_bands(&job), cycles);
    snprintf(kernel->name, sizeof kernel->name, "%s_direct_rows", job.kernels->name);
    return true;
}

/* Bands go by (n, group, phase, d, h, k), so that neighbours read the same input. */
static void run_band_range(const void *shared, cvk_range bands) {
    const band_job *job = shared;
    cvk_phase phase = cvk_phase_at(job->conv, 0);
    const cvk_conv *conv = &phase.conv;
    const cvk_view *in = &conv->in, *filter = &conv->filter, *out = &conv->out;
    for (int64_t index = bands.begin, phase_index = 0; index < bands.end; index++) {
        int64_t rest = index;
        const int64_t k = cvk_take_digit(&rest, conv->k), h = cvk_take_digit(&rest, job->bands) * CVK_BAND_ROWS;
        const int64_t d = cvk_take_digit(&rest, job->slices), wanted = cvk_take_digit(&rest, job->phases);
        const int64_t group = cvk_take_digit(&rest, conv->groups), n = rest;
        if (wanted != phase_index) phase = cvk_phase_at(job->conv, phase_index = wanted);
        if (d >= conv->output[CVK_D] || h >= conv->output[CVK_H]) continue;
        const int64_t in_offset = n * in->outer + group * in->group;
        const int64_t filter_offset = phase.filter_offset + group * filter->group + k * filter->outer;
        const int64_t out_offset = phase.out_offset + n * out->outer + group * out->group + k * out->channel +
                                   d * out->axis[CVK_D] + h * out->axis[CVK_H];
        job->kernels->stencil_band(
            &(cvk_band){.conv = conv,
                        .in = (const char *)job->operands->a + in_offset * cvk_type_bytes(in->place.type),
                        .filter = (const char *)job->operands->b + filter_offset * cvk_type_bytes(filter->place.type),
                        .out = (char *)job->operands->result + out_offset * cvk_type_bytes(out->place.type),
                        .d = d,
                        .h = h,
                        .rows = cvk_min(CVK_BAND_ROWS, conv->output[CVK_H] - h),
                        .finisher = job->finisher,
                        .channel = group * conv->k + k,
                        .zero_point = cvk_input_zero_point(conv, job->operands)});
    }
}

static void run_bands(const cvk_cpu *cpu, const cvk_primitive *primitive, const cvk_cpu_plan *plan,
                      const cvk_operands *operands) {
    const cvk_conv *conv = &primitive->conv;
    const cvk_finisher finisher = cvk_make_finisher(&conv->epilogue, conv->out.place.type, operands);
    band_job job = cut_bands(cpu, conv);
    job.operands = operands;
    job.finisher = cvk_has_epilogue(&conv->epilogue) ? &finisher : NULL;
    cvk_parallel_for(plan->threads, count_bands(&job), run_band_range, &job);
}

const cvk_cpu_method cvk_cpu_stencil_bands = {CVK_STENCIL, 1, plan_bands, run_bands};
