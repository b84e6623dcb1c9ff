/* The kernels of rearrange.cu: a copy in runs, and a transpose. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "core/arithmetic.h"
#include "core/types.h"
#include "cuda/choice/choice.h"

enum { THREADS = 256, SIDE = 64, SECTOR_BYTES = 32, MOST_SLICES = 32, TERMS_IN_FLIGHT = 4 };

typedef struct {
    int32_t run;
    int32_t slices;      /* threads that share the terms of a run */
    int32_t loaded_axis; /* that a transpose reads along; -1 for a copy */
} rearrange_choice;

/* The longest aligned store, in elements. */
static int32_t longest_run(const cvk_move *move) {
    const cvk_move_axis *inner = &move->axes[move->rank - 1];
    int64_t counts = inner->extent, run = cvk_max(1, move->to.alignment / cvk_type_bytes(move->to.type));
    for (int i = 0; i < move->rank - 1; i++) counts |= move->axes[i].to;
    while (counts % run) run /= 2;
    return inner->to == 1 ? (int32_t)run : 1;
}

/* The longest aligned load within a run. */
static int32_t load_run(const cvk_move *move, int32_t run) {
    const cvk_move_axis *inner = &move->axes[move->rank - 1];
    int64_t counts = run | move->term_stride,
            loaded = cvk_max(1, move->from.alignment / cvk_type_bytes(move->from.type));
    for (int i = 0; i < move->rank - 1; i++) counts |= move->axes[i].from;
    while (counts % loaded) loaded /= 2;
    return inner->from == 1 && !inner->weight ? (int32_t)loaded : 1;
}

/* More, until a thread has all its terms in flight at once or the card is full. */
static int32_t slice_count(const cvk_gpu *gpu, const cvk_move *move, int32_t run) {
    const int64_t pieces = cvk_move_elements(move) / run, full = (int64_t)gpu->sms * 2 * THREADS;
    int32_t slices = 1;
    while (slices < MOST_SLICES && (int64_t)slices * TERMS_IN_FLIGHT < move->terms && pieces * slices * 2 <= full)
        slices *= 2;
    return slices;
}

static int32_t densest_source_axis(const cvk_move *move) {
    int32_t best = move->rank - 1;
    for (int32_t i = 0; i < move->rank; i++)
        if (llabs(move->axes[i].from) < llabs(move->axes[best].from)) best = i;
    return best;
}

static double filled_share(int64_t extent) { return (double)extent / (double)cvk_round_up(extent, SIDE); }

typedef struct {
    double once, per_term;
    double latency; /* of the whole launch */
} element_clocks;

static void offer(const cvk_listing *listing, const cvk_move *move, rearrange_choice choice, element_clocks clocks) {
    const cvk_gpu *gpu = listing->gpu;
    const double elements = (double)cvk_move_elements(move), terms = (double)move->terms;
    const double bytes = terms * (double)cvk_type_bytes(move->from.type) + (double)cvk_type_bytes(move->to.type);
    const double working = (clocks.once + terms * clocks.per_term) / (gpu->sms * gpu->clock_hz);
    /* A launch that adds partial sums is charged for their writing too. */
    const double slowness = move->terms > 1 ? 1.5 : 1.1;
    cvk_kernel kernel = {.seconds = CVK_MOVE_START_SECONDS + clocks.latency / gpu->clock_hz +
                                    elements * fmax(working, slowness * bytes / gpu->bytes_per_second)};
    snprintf(kernel.name, sizeof kernel.name, choice.loaded_axis < 0 ? "rearrange_copy" : "rearrange_transpose");
    cvk_list_kernel(listing, &kernel, &choice, sizeof choice);
}

static void list(const cvk_listing *listing, const cvk_primitive *primitive) {
    const cvk_move *move = &primitive->move;
    const cvk_move_axis *inner = &move->axes[move->rank - 1];
    const int32_t run = longest_run(move), loaded = densest_source_axis(move);

    /* Lanes that run along the stored axis load a sector each if the source is strided there. */
    const double lanes_along = fmin(32, (double)inner->extent / run);
    const double scattered = fmin(1, (double)llabs(inner->from * cvk_type_bytes(move->from.type)) / SECTOR_BYTES);
    offer(listing, move, (rearrange_choice){run, slice_count(listing->gpu, move, run), -1},
          (element_clocks){2.4 / run,
                           load_run(move, run) > 1 ? 0.1 : 0.08 + 0.85 * scattered * scattered * lanes_along / 32,
                           400 * scattered});
    if (loaded == move->rank - 1) return;
    const double filled = filled_share(inner->extent) * filled_share(move->axes[loaded].extent);
    offer(listing, move, (rearrange_choice){1, 1, loaded}, (element_clocks){0.25 / filled, 0.16 / filled, 200});
}

/* Appends the axis that steps from piece to piece, where a piece takes `span` elements of it. */
static void add_axis(cvk_move_arguments *arguments, const cvk_move_axis *axis, int64_t span) {
    const int64_t count = cvk_ceil_div(axis->extent, span);
    const int slot = arguments->rank++;
    if (slot < 2)
        arguments->inner[slot] = (cvk_move_strides){axis->extent, axis->from, axis->to, axis->weight, axis->channel};
    arguments->axes[slot].count = cvk_make_wide_divisor(count);
    arguments->axes[slot].from = axis->from * span;
    arguments->axes[slot].to = axis->to * span;
    arguments->axes[slot].weight = axis->weight * span;
    arguments->axes[slot].channel = axis->channel * span;
    arguments->pieces *= count;
}

static void configure(const cvk_gpu *gpu, const cvk_step *step, const void *chosen, cvk_program *program,
                      cvk_launch *launch) {
    const rearrange_choice *choice = chosen;
    const cvk_move *move = &step->primitive.move;
    const bool transposes = choice->loaded_axis >= 0;
    cvk_define_type(program, "IN_TYPE", move->from.type);
    cvk_define_type(program, "OUT_TYPE", move->to.type);
    cvk_define(program, "THREADS", THREADS);
    cvk_define(program, "TRANSPOSE_SIDE", transposes ? SIDE : 0);
    cvk_define(program, "RUN", choice->run);
    cvk_define(program, "LOAD_RUN", transposes ? 1 : load_run(move, choice->run));
    cvk_define(program, "SLICES", choice->slices);
    cvk_define(program, "SUMS", move->terms != 1);
    cvk_define(program, "ACCUMULATES", move->accumulates);
    cvk_define(program, "INDEPENDENT", step->independent);

    cvk_move_arguments *arguments = &launch->arguments.move;
    *arguments = (cvk_move_arguments){.pieces = 1,
                                      .limit = move->limit,
                                      .terms = move->terms,
                                      .term_stride = move->term_stride,
                                      .first_channel = move->first_channel};
    add_axis(arguments, &move->axes[move->rank - 1], transposes ? SIDE : choice->run);
    if (transposes) add_axis(arguments, &move->axes[choice->loaded_axis], SIDE);
    for (int i = move->rank - 2; i >= 0; i--)
        if (i != choice->loaded_axis) add_axis(arguments, &move->axes[i], 1);
    launch->blocks[0] = cvk_blocks_for(arguments->pieces, transposes ? 1 : THREADS / choice->slices);
    launch->blocks[1] = 1;
    launch->threads = THREADS;
    launch->shared_bytes =
        (unsigned)cvk_type_bytes(cvk_sum_type(move->from.type)) * (transposes           ? SIDE * (SIDE + 1)
                                                                   : choice->slices > 1 ? THREADS * choice->run
                                                                                        : 0);
    launch->starts_early = cvk_may_start_early(gpu, step);
}

const cvk_kernel_source cvk_rearrange_source = {"rearrange", 1 << CVK_REARRANGE, list, configure};
