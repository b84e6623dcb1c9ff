/* `unfold` with a few adjacent channels, as in NHWC, whose copies are too short for a test of the padding each. Every
 * output coordinate has a mask of the taps that lie inside the input. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/parallel.h"
#include "cpu/methods.h"

/* Keeps the masks small, and a window's offsets from overflowing. */
enum { LONGEST_REACH = 1 << 14 };

static bool applies(const cvk_conv *conv) {
    const int64_t bytes = conv->c * cvk_type_bytes(conv->in.place.type);
    if (conv->in.channel != 1 || conv->out.channel != 1 || bytes > CVK_LONGEST_TAP_BYTES) return false;
    for (int axis = 0; axis < CVK_AXES; axis++) {
        const int64_t reach = cvk_axis_reach(conv, axis) + conv->pad[axis] + llabs(conv->pad[axis]);
        if (reach > LONGEST_REACH || llabs(conv->in.axis[axis]) > (1LL << 40)) return false;
    }
    return cvk_volume(conv->taps) <= CVK_MOST_MASKED_TAPS;
}

static cvk_walk walk_pixels(const cvk_conv *conv) {
    const int64_t size = cvk_type_bytes(conv->in.place.type);
    const cvk_view *in = &conv->in, *out = &conv->out;
    cvk_walk walk = {0};
    cvk_add_loop(&walk, (cvk_loop){conv->groups, {in->group * size, out->group * size}, llabs(out->group)});
    cvk_add_loop(&walk, (cvk_loop){conv->n, {in->outer * size, out->outer * size}, llabs(out->outer)});
    for (int axis = 0; axis < CVK_AXES; axis++) {
        if (conv->output[axis] == 1) continue;
        cvk_loop loop = {conv->output[axis],
                         {conv->stride[axis] * in->axis[axis] * size, out->axis[axis] * size},
                         llabs(out->axis[axis])};
        loop.step[CVK_MARK + axis] = 1;
        cvk_add_loop(&walk, loop);
    }
    return walk;
}

static void tabulate_pixels(const cvk_primitive *primitive, cvk_cpu_plan *plan) {
    const cvk_conv *conv = &primitive->conv;
    const int64_t size = cvk_type_bytes(conv->in.place.type);
    cvk_pixel_unfolding *job = (cvk_pixel_unfolding *)plan->table;
    *job =
        (cvk_pixel_unfolding){.walk = walk_pixels(conv), .tap_count = cvk_volume(conv->taps), .bytes = conv->c * size};
    uint64_t *masks = (uint64_t *)(job + 1);
    for (int64_t axis = CVK_W, inner_taps = 1; axis >= 0;
         inner_taps *= conv->taps[axis], masks += conv->output[axis--]) {
        job->inside[axis] = memset(masks, 0, conv->output[axis] * sizeof *masks);
        for (int64_t tap = 0; tap < job->tap_count; tap++) {
            const int64_t r = tap / inner_taps % conv->taps[axis], start = r * conv->dilation[axis] - conv->pad[axis];
            job->taps[tap].from += start * conv->in.axis[axis] * size;
            job->taps[tap].to += r * conv->filter.axis[axis] * size;
            const cvk_range pixels = cvk_inside(start, conv->stride[axis], conv->output[axis], conv->input[axis]);
            for (int64_t p = pixels.begin; p < pixels.end; p++) masks[p] |= 1ULL << tap;
        }
    }
    job->read_ahead = job->taps[job->tap_count - 1].from + cvk_input_step(conv, CVK_H, conv->stride[CVK_H]) * size;
}

static bool plan_pixels(const cvk_cpu *cpu, const cvk_primitive *primitive, int32_t variant, cvk_kernel *kernel,
                        cvk_cpu_plan *plan) {
    (void)variant;
    const cvk_conv *conv = &primitive->conv;
    if (!applies(conv)) return false;
    plan->tabulate = tabulate_pixels;
    plan->table_bytes = (int64_t)sizeof(cvk_pixel_unfolding) +
                        (conv->output[CVK_D] + conv->output[CVK_H] + conv->output[CVK_W]) * (int64_t)sizeof(uint64_t);
    const int64_t windows = conv->groups * cvk_conv_pixels(conv);
    const double tap_cycles = 2.5 + (double)(conv->c * cvk_type_bytes(conv->in.place.type)) / 20;
    const double cycles =
        cvk_cpu_cycles(8 + (double)cvk_volume(conv->taps) * tap_cycles, cvk_window_bytes(conv) / (double)windows);
    plan->threads = cvk_cpu_threads_for(cpu, (double)windows * cycles);
    snprintf(kernel->name, sizeof kernel->name, "%s_unfold_pixels", cpu->set.f32->name);
    kernel->seconds = cvk_cpu_seconds(plan->threads, windows, cycles);
    return true;
}

static void run_windows(const void *shared, cvk_range windows) {
    const cvk_cpu_job *job = shared;
    job->cpu->set.i32->unfold_pixels((const cvk_pixel_unfolding *)job->plan->table, cvk_unfold_data_of(job), windows);
}

static void run_unfold(const cvk_cpu *cpu, const cvk_primitive *primitive, const cvk_cpu_plan *plan,
                       const cvk_operands *operands) {
    cvk_parallel_for(plan->threads, primitive->conv.groups * cvk_conv_pixels(&primitive->conv), run_windows,
                     &(cvk_cpu_job){cpu, primitive, plan, operands});
}

const cvk_cpu_method cvk_cpu_unfold_pixels = {CVK_UNFOLD, 1, plan_pixels, run_unfold};
