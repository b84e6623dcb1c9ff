/* `rearrange`: two of the axes are cut into patches that fit L1, and threads share the patches. */
#include <stdalign.h>
#include <stdio.h>

#include "core/parallel.h"
#include "core/types.h"
#include "core/views.h"
#include "cpu/methods.h"

enum { PATCH_ELEMENTS = 4096, TRANSPOSED_SIDE = 64 };

typedef struct {
    const cvk_cpu *cpu;
    const cvk_cpu_kernels *kernels;
    const cvk_move *move;
    const cvk_operands *operands;
    const cvk_finisher *finisher; /* or NULL */
    int outer, inner;             /* the patch's axes; `outer` is -1 for a move with one axis */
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
    const double store = cvk_cpu_access_cycles(job->cpu, move->to.type, inner->to, inner->extent) +
                         cvk_cpu_epilogue_cycles(&move->epilogue);
    const double terms = (double)(move->terms + move->accumulates);
    const double work = 4 * (double)lines + vectors * (terms * load + store + (job->transposed ? 3 : 0));
    /* A cache line is read before it is written. */
    const double results = move->epilogue.features & CVK_RESIDUAL ? 3 : 2;
    const double bytes =
        (double)cvk_move_elements(move) / (double)job->count *
        (terms * (double)cvk_type_bytes(move->from.type) + results * (double)cvk_type_bytes(move->to.type));
    return 60 + cvk_cpu_cycles(work, bytes);
}

/* A CPU asks little alignment of its callers, so the addresses themselves decide. */
static cvk_move in_words(cvk_move move, uintptr_t addresses) {
    move.from.alignment = move.to.alignment = addresses % 4 ? 1 : 4;
    return cvk_in_words(&move);
}

static bool plan_rearrange(const cvk_cpu *cpu, const cvk_primitive *primitive, int32_t variant, cvk_kernel *kernel,
                           cvk_cpu_plan *plan) {
    (void)variant;
    const cvk_move move = in_words(primitive->move, 0);
    const move_job job = cut(cpu, &move);
    const double cycles = patch_cycles(&job);
    plan->threads = cvk_cpu_threads_for(cpu, (double)job.count * cycles);
    snprintf(kernel->name, sizeof kernel->name, "%s_%s", job.kernels->name, job.transposed ? "transpose" : "copy");
    kernel->seconds = cvk_cpu_seconds(plan->threads, job.count, cycles);
    return true;
}

static void move_patch(const move_job *job, const cvk_patch *patch) {
    (job->transposed ? job->kernels->move_transposed : job->kernels->move_lines)(patch);
}

/* A plain move gathers the sums on the stack, so its kernels need not know of the epilogue. */
static void move_and_finish(const move_job *job, cvk_patch patch, int64_t channel) {
    alignas(CVK_CACHE_LINE) char sums[PATCH_ELEMENTS * sizeof(double) + CVK_CACHE_LINE];
    cvk_move to_sums = *job->move;
    to_sums.to.type = cvk_sum_type(to_sums.from.type);
    cvk_patch gathered = patch;
    gathered.move = &to_sums;
    patch.from = gathered.to = sums;
    patch.inner.from = gathered.inner.to = 1;
    patch.outer.from = gathered.outer.to = patch.inner.extent;
    move_patch(job, &gathered);
    job->kernels->finish_patch(job->finisher, &patch, channel);
}

static void run_patches(const void *shared, cvk_range patches) {
    const move_job *job = shared;
    const cvk_move *move = job->move;
    const int64_t to_bytes = cvk_type_bytes(move->to.type);
    for (int64_t index = patches.begin; index < patches.end; index++) {
        cvk_patch patch = {.move = move, .from = job->operands->a, .outer = {.extent = 1}, .limit = move->limit};
        int64_t rest = index, to_offset = 0, channel = move->first_channel;
        for (int i = move->rank - 1; i >= 0; i--) {
            cvk_move_axis axis = move->axes[i];
            const int64_t start = cvk_take_digit(&rest, job->patches[i]) * job->patch[i];
            patch.from_offset += start * axis.from;
            patch.limit -= start * axis.weight;
            to_offset += start * axis.to;
            channel += start * axis.channel;
            axis.extent = cvk_min(job->patch[i], axis.extent - start);
            if (i == job->inner) patch.inner = axis;
            if (i == job->outer) patch.outer = axis;
        }
        patch.to = (char *)job->operands->result + to_offset * to_bytes;
        if (job->finisher) {
            move_and_finish(job, patch, channel);
        } else {
            move_patch(job, &patch);
        }
    }
}

static void run_rearrange(const cvk_cpu *cpu, const cvk_primitive *primitive, const cvk_cpu_plan *plan,
                          const cvk_operands *operands) {
    const cvk_move chosen = in_words(primitive->move, (uintptr_t)operands->a | (uintptr_t)operands->result),
                   *move = &chosen;
    const cvk_finisher finisher = cvk_make_finisher(&move->epilogue, move->to.type, operands);
    move_job job = cut(cpu, move);
    job.operands = operands;
    job.finisher = cvk_has_epilogue(&move->epilogue) ? &finisher : NULL;
    cvk_parallel_for(plan->threads, job.count, run_patches, &job);
}

const cvk_cpu_method cvk_cpu_rearrange = {CVK_REARRANGE, 1, plan_rearrange, run_rearrange};
