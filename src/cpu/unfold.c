/* `unfold` in any strides: the nine loops run in the matrix's order, so that it is written from start to end. */
#include <stdio.h>
#include <stdlib.h>

#include "core/parallel.h"
#include "core/types.h"
#include "cpu/methods.h"

static void add_loop(cvk_walk *walk, cvk_window_loop loop) {
    cvk_loop added = {.extent = loop.extent, .step = {loop.from, loop.to}, .order = llabs(loop.to)};
    added.step[CVK_MARK + loop.axis] = loop.distance;
    cvk_add_loop(walk, added);
}

/* A loop of one step if the walk has none. */
static cvk_window_loop innermost_loop(const cvk_conv *conv, const cvk_walk *walk) {
    if (walk->depth == 0) return (cvk_window_loop){.extent = 1, .axis = CVK_AXES};
    const cvk_loop *last = &walk->loops[walk->depth - 1];
    cvk_window_loop loop = {last->extent, last->step[CVK_FROM], last->step[CVK_TO], 0, CVK_AXES};
    for (int axis = 0; axis < CVK_AXES; axis++) {
        if (!last->step[CVK_MARK + axis]) continue;
        loop.axis = axis;
        loop.distance = last->step[CVK_MARK + axis];
        loop.from = cvk_input_step(conv, axis, loop.distance) * cvk_type_bytes(conv->in.place.type);
    }
    return loop;
}

static void take_inner_loops(const cvk_conv *conv, cvk_unfolding *job) {
    cvk_walk *walk = &job->walk;
    for (;;) {
        const cvk_window_loop line = job->line = innermost_loop(conv, walk);
        walk->depth -= walk->depth > 0;
        if (line.axis != CVK_AXES || line.from != job->run_bytes || line.to != job->run_bytes) break;
        job->run_bytes *= line.extent;
    }
    job->rows = innermost_loop(conv, walk);
    /* Two loops along one axis would not cut a rectangle out of the input. */
    if (job->rows.axis != CVK_AXES && job->rows.axis == job->line.axis) {
        job->rows = innermost_loop(conv, &(cvk_walk){0});
    } else {
        walk->depth -= walk->depth > 0;
    }
}

static cvk_unfolding order_loops(const cvk_conv *conv) {
    const int64_t size = cvk_type_bytes(conv->in.place.type);
    const cvk_view *in = &conv->in, *out = &conv->out;
    cvk_unfolding job = {.run_bytes = size, .input[CVK_AXES] = 1};
    add_loop(&job.walk, (cvk_window_loop){conv->groups, in->group * size, out->group * size, 0, CVK_AXES});
    add_loop(&job.walk, (cvk_window_loop){conv->n, in->outer * size, out->outer * size, 0, CVK_AXES});
    add_loop(&job.walk, (cvk_window_loop){conv->c, in->channel * size, out->channel * size, 0, CVK_AXES});
    for (int axis = 0; axis < CVK_AXES; axis++) {
        add_loop(&job.walk, (cvk_window_loop){conv->output[axis], 0, out->axis[axis] * size, conv->stride[axis], axis});
        add_loop(&job.walk,
                 (cvk_window_loop){conv->taps[axis], 0, conv->filter.axis[axis] * size, conv->dilation[axis], axis});
        job.pad[axis] = conv->pad[axis];
        job.input[axis] = conv->input[axis];
        job.stride[axis] = in->axis[axis] * size;
    }
    take_inner_loops(conv, &job);
    return job;
}

double cvk_window_bytes(const cvk_conv *conv) {
    const double image = (double)(conv->groups * conv->n * conv->c) * (double)cvk_volume(conv->input);
    return image * (double)cvk_type_bytes(conv->in.place.type) +
           cvk_window_entries(conv) * (double)cvk_type_bytes(conv->out.place.type);
}

cvk_unfold_data cvk_unfold_data_of(const cvk_cpu_job *job) {
    const cvk_conv *conv = &job->primitive->conv;
    const uint32_t zero = (uint32_t)cvk_input_zero_point(conv, job->operands);
    const uint64_t padding = conv->in.place.type == CVK_I32 ? zero * 0x100000001U : (zero & 0xFF) * 0x101010101010101U;
    return (cvk_unfold_data){job->operands->a, job->operands->result, padding};
}

static bool plan_unfold(const cvk_cpu *cpu, const cvk_primitive *primitive, int32_t variant, cvk_kernel *kernel,
                        cvk_cpu_plan *plan) {
    (void)variant;
    const cvk_unfolding *job = &plan->unfolding;
    plan->unfolding = order_loops(&primitive->conv);
    const bool joined = job->line.from == job->run_bytes && job->line.to == job->run_bytes;
    const double run_cycles = (double)job->run_bytes / 20 + (joined ? 0 : job->run_bytes <= 8 ? 1 : 3);
    const double work = 20 + (double)job->rows.extent * (8 + (double)job->line.extent * run_cycles);
    const int64_t items = cvk_walk_length(&job->walk);
    const double cycles = cvk_cpu_cycles(work, cvk_window_bytes(&primitive->conv) / (double)items);
    plan->threads = cvk_cpu_threads_for(cpu, (double)items * cycles);
    snprintf(kernel->name, sizeof kernel->name, "%s_unfold", cpu->set.f32->name);
    kernel->seconds = cvk_cpu_seconds(plan->threads, items, cycles);
    return true;
}

static void run_patches(const void *shared, cvk_range items) {
    const cvk_cpu_job *job = shared;
    job->cpu->set.i32->unfold_any(&job->plan->unfolding, cvk_unfold_data_of(job), items);
}

static void run_unfold(const cvk_cpu *cpu, const cvk_primitive *primitive, const cvk_cpu_plan *plan,
                       const cvk_operands *operands) {
    cvk_parallel_for(plan->threads, cvk_walk_length(&plan->unfolding.walk), run_patches,
                     &(cvk_cpu_job){cpu, primitive, plan, operands});
}

const cvk_cpu_method cvk_cpu_unfold = {CVK_UNFOLD, 1, plan_unfold, run_unfold};
