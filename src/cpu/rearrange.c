/* `rearrange`: two of the axes are cut into patches that fit L1, and threads share the patches. */
#include <stdio.h>

#include "core/parallel.h"
#include "core/types.h"
#include "cpu/methods.h"

enum { PATCH_ELEMENTS = 4096, TRANSPOSED_SIDE = 64 };

typedef struct {
    const cvk_cpu *cpu;
    const cvk_cpu_kernels *kernels;
    const cvk_move *move;
    const cvk_operands *operands;
    int outer, inner; /* the patch's axes; `outer` is -1 for a move with one axis */
    bool transposed;
    int64_t patch[CVK_MAX_MOVE_AXES], patches[CVK_MAX_MOVE_AXES]; /* a patch's extent, and their number */
    int64_t count;
} move_job;

static move_job cut(const cvk_cpu *cpu, const cvk_move *move) {
    move_job job = {.cpu = cpu,
                    .kernels = cvk_cpu_kernels_for(cpu, move->from.type),
                    .move = move,
                    .outer = move->rank - 2,
                    .inner = move->rank - 1,
                    .count = 1};
    const cvk_move_axis *axes = move->axes;
    /* Transpose if another axis is adjacent in the source, and long enough to beat a gather. */
    for (int axis = 0; axis < job.inner && axes[job.inner].from != 1; axis++) {
        if (axes[axis].from != 1 || axes[axis].extent < 3) continue;
        job.outer = axis;
        job.transposed = true;
    }
    /* Sums take smaller patches, so that the threads can share a small result with many terms. */
    const int64_t elements = PATCH_ELEMENTS / cvk_min(cvk_max(move->terms, 1), 16);
    int64_t length = job.transposed ? PATCH_ELEMENTS : elements;
    if (job.transposed) length /= cvk_min(cvk_round_up(axes[job.outer].extent, TRANSPOSED_SIDE / 4), TRANSPOSED_SIDE);
    length = cvk_min(length / TRANSPOSED_SIDE * TRANSPOSED_SIDE, axes[job.inner].extent);
    const int64_t lines = job.transposed ? PATCH_ELEMENTS / cvk_round_up(length, 16) / 16 * 16 : elements / length;
    for (int axis = 0; axis < move->rank; axis++) {
        job.patch[axis] = axis == job.inner ? length : axis == job.outer ? cvk_min(lines, axes[axis].extent) : 1;
        job.patches[axis] = cvk_ceil_div(axes[axis].extent, job.patch[axis]);
        job.count *= job.patches[axis];
    }
    return job;
}

static double patch_cycles(const move_job *job) {
    const cvk_move *move = job->move;
    const cvk_cpu_kernels *kernels = job->kernels;
    const cvk_move_axis *inner = &move->axes[job->inner];
    const int64_t lines = job->outer < 0 ? 1 : job->patch[job->outer];
    const double vectors = (double)(cvk_ceil_div(job->patch[job->inner], kernels->lanes) *
                                    (job->transposed ? cvk_round_up(lines, kernels->lanes) : lines));
    const cvk_move_axis *read = &move->axes[job->transposed ? job->outer : job->inner];
    const double load = cvk_cpu_access_cycles(job->cpu, move->from.type, read->from, read->extent);
    const double store = cvk_cpu_access_cycles(job->cpu, move->to.type, inner->to, inner->extent);
    const double terms = (double)(move->terms + move->accumulates);
    const double work = 4 * (double)lines + vectors * (terms * load + store + (job->transposed ? 3 : 0));
    const double bytes = (double)cvk_move_elements(move) / (double)job->count *
                         (terms * (double)cvk_type_bytes(move->from.type) + (double)cvk_type_bytes(move->to.type));
    return 60 + cvk_cpu_cycles(work, bytes);
}

static bool plan_rearrange(const cvk_cpu *cpu, const cvk_primitive *primitive, int32_t variant, cvk_kernel *kernel,
                           cvk_cpu_plan *plan) {
    (void)variant;
    const move_job job = cut(cpu, &primitive->move);
    const double cycles = patch_cycles(&job);
    plan->threads = cvk_cpu_threads_for(cpu, (double)job.count * cycles);
    snprintf(kernel->name, sizeof kernel->name, "%s_%s", job.kernels->name, job.transposed ? "transpose" : "copy");
    kernel->seconds = cvk_cpu_seconds(plan->threads, job.count, cycles);
    return true;
}

static void run_patches(const void *shared, cvk_range patches) {
    const move_job *job = shared;
    const cvk_move *move = job->move;
    const cvk_cpu_kernels *kernels = job->kernels;
    const int64_t to_bytes = cvk_type_bytes(move->to.type);
    for (int64_t index = patches.begin; index < patches.end; index++) {
        cvk_patch patch = {.move = move,
                           .from = job->operands->a,
                           .outer = {.extent = 1},
                           .limit = move->limit,
                           .scale = job->operands->scale};
        int64_t rest = index, to_offset = 0;
        for (int i = move->rank - 1; i >= 0; i--) {
            cvk_move_axis axis = move->axes[i];
            const int64_t start = cvk_take_digit(&rest, job->patches[i]) * job->patch[i];
            patch.from_offset += start * axis.from;
            patch.limit -= start * axis.weight;
            to_offset += start * axis.to;
            axis.extent = cvk_min(job->patch[i], axis.extent - start);
            if (i == job->inner) patch.inner = axis;
            if (i == job->outer) patch.outer = axis;
        }
        patch.to = (char *)job->operands->result + to_offset * to_bytes;
        (job->transposed ? kernels->move_transposed : kernels->move_lines)(&patch);
    }
}

static void run_rearrange(const cvk_cpu *cpu, const cvk_primitive *primitive, const cvk_cpu_plan *plan,
                          const cvk_operands *operands) {
    move_job job = cut(cpu, &primitive->move);
    job.operands = operands;
    cvk_parallel_for(plan->threads, job.count, run_patches, &job);
}

const cvk_cpu_method cvk_cpu_rearrange = {CVK_REARRANGE, 1, plan_rearrange, run_rearrange};
