/* The kernels of stencil.cu, named for the outputs that a thread sums, and those of stencil_correlate.cu. */
#include <math.h>
#include <stdio.h>

#include "core/arithmetic.h"
#include "core/phases.h"
#include "core/types.h"
#include "cuda/choice/choice.h"

enum { THREADS = 128, WIDEST_UNROLLED_ROW_BYTES = 128, LARGEST_UNROLLED_STRIDE = 2 };

static const int32_t runs[] = {1, 4, 8};

/* The filter's width if a run's windows are worth loading as one, else 0. */
static int64_t row_taps(const cvk_conv *conv) {
    const int64_t taps = conv->taps[CVK_W];
    const bool overlap = conv->dilation[CVK_W] == 1 && conv->stride[CVK_W] <= cvk_min(taps, LARGEST_UNROLLED_STRIDE);
    return !cvk_is_upsampled(conv) && overlap &&
                   taps * cvk_type_bytes(cvk_sum_type(conv->in.place.type)) <= WIDEST_UNROLLED_ROW_BYTES
               ? taps
               : 0;
}

static bool has_channels_inner(const cvk_conv *conv) {
    return conv->k > 1 ? conv->out.channel == 1 : conv->out.group == 1;
}

static int64_t runs_in_a_phase_of_a_row(const cvk_conv *conv, int64_t run) {
    return cvk_ceil_div(cvk_ceil_div(conv->output[CVK_W], conv->upsample[CVK_W]), run);
}

/* Of one output channel. */
static int64_t run_count(const cvk_conv *conv, int64_t run) {
    return conv->n * conv->output[CVK_D] * conv->output[CVK_H] * cvk_axis_phase_count(conv, CVK_W) *
           runs_in_a_phase_of_a_row(conv, run);
}

static double seconds_for(const cvk_gpu *gpu, const cvk_conv *conv, double busy_clocks, double thread_clocks) {
    const double clocks = cvk_overlapped(busy_clocks / gpu->sms, thread_clocks);
    return CVK_LAUNCH_SECONDS + cvk_overlapped(clocks / gpu->clock_hz, cvk_conv_bytes(conv) / gpu->bytes_per_second);
}

/* Counts a thread's instructions, which bound the card if there are many threads and the thread itself if few. */
static double estimate(const cvk_gpu *gpu, const cvk_conv *conv, int32_t run) {
    const double setup = 160, per_row = 30, per_load = 5, row_latency = 150;
    /* Lanes with channels of their own in one group each load their weights from another line. */
    const double per_clock = conv->c > 8 && has_channels_inner(conv) ? 24 : 52;
    const double width = (double)conv->taps[CVK_W] / (double)conv->upsample[CVK_W];
    const double rows = (double)conv->c * (double)(conv->taps[CVK_D] * conv->taps[CVK_H]) /
                        ((double)conv->upsample[CVK_D] * (double)conv->upsample[CVK_H]);
    const double loads =
        row_taps(conv) ? (run - 1.0) * (double)conv->stride[CVK_W] + 2 * width : 2.0 * run * width + width;
    const double each = setup + per_load * run + rows * (per_row + per_load * loads + width * run);
    const double threads = (double)run_count(conv, run) * (double)(conv->groups * conv->k);
    return seconds_for(gpu, conv, each * threads / per_clock,
                       2 * each + rows * row_latency * (row_taps(conv) ? 1 : width));
}

static void list(const cvk_listing *listing, const cvk_primitive *primitive) {
    for (int i = 0; i < CVK_COUNT(runs) && (!i || runs[i - 1] < primitive->conv.output[CVK_W]); i++) {
        cvk_kernel kernel = {.seconds = estimate(listing->gpu, &primitive->conv, runs[i])};
        snprintf(kernel.name, sizeof kernel.name, "stencil_%d", runs[i]);
        cvk_list_kernel(listing, &kernel, &runs[i], sizeof *runs);
    }
}

/* What both directions share. */
static void describe(const cvk_conv *conv, int32_t run, cvk_program *program, cvk_stencil_arguments *arguments) {
    cvk_define_type(program, "IN_TYPE", conv->in.place.type);
    cvk_define_type(program, "FILTER_TYPE", conv->filter.place.type);
    cvk_define_type(program, "OUT_TYPE", conv->out.place.type);
    cvk_define(program, "RUN", run);
    cvk_define(program, "ZERO_POINT", conv->has_zero_point);
    cvk_define(program, "CHANNELS_INNER", has_channels_inner(conv));
    *arguments = (cvk_stencil_arguments){
        .runs = run_count(conv, run),
        .width = conv->output[CVK_W],
        .groups = cvk_make_wide_divisor(conv->groups),
        .c = cvk_make_wide_divisor(conv->c),
        .k = cvk_make_wide_divisor(conv->k),
        .residues = cvk_make_wide_divisor(cvk_axis_phase_count(conv, CVK_W)),
        .in_strides = cvk_strides_of(&conv->in),
        .filter_strides = cvk_strides_of(&conv->filter),
        .out_strides = cvk_strides_of(&conv->out),
    };
    for (int axis = 0; axis < CVK_AXES; axis++) {
        arguments->input[axis] = conv->input[axis];
        arguments->pad[axis] = conv->pad[axis];
        arguments->stride[axis] = conv->stride[axis];
        arguments->dilation[axis] = conv->dilation[axis];
        arguments->bias[axis] = cvk_ceil_div(cvk_max(0, conv->pad[axis]), conv->upsample[axis]);
        arguments->taps[axis] = cvk_make_wide_divisor(conv->taps[axis]);
        arguments->taps[axis].value = conv->taps[axis]; /* which may be 0 */
        arguments->upsample[axis] = cvk_make_wide_divisor(conv->upsample[axis]);
        arguments->output[axis] =
            cvk_make_wide_divisor(axis == CVK_W ? runs_in_a_phase_of_a_row(conv, run) : conv->output[axis]);
    }
}

static void configure(const cvk_gpu *gpu, const cvk_step *step, const void *chosen, cvk_program *program,
                      cvk_launch *launch) {
    (void)gpu;
    const int32_t run = *(const int32_t *)chosen;
    const cvk_conv *conv = &step->primitive.conv;
    describe(conv, run, program, &launch->arguments.stencil);
    cvk_define(program, "THREADS", THREADS);
    cvk_define(program, "UPSAMPLED", cvk_is_upsampled(conv));
    cvk_define(program, "ROW_TAPS", row_taps(conv));
    if (row_taps(conv)) cvk_define(program, "ROW_STRIDE", run > 1 ? conv->stride[CVK_W] : 1);
    launch->blocks[0] = cvk_blocks_for(launch->arguments.stencil.runs *= conv->groups * conv->k, THREADS);
    launch->blocks[1] = 1;
    launch->threads = THREADS;
    /* Grouped layers that no other kernel takes end up here, where index arithmetic would halve their speed. */
    launch->fixes_sizes = conv->groups > 1 && step->kernel.seconds > 4 * CVK_LAUNCH_SECONDS;
}

const cvk_kernel_source cvk_stencil_source = {"stencil", 1 << CVK_STENCIL, list, configure};

/* ---- The filter's gradient ---- */

enum { CORRELATE_THREADS = 256, CORRELATE_RUN = 8, BLOCKS_TO_FILL_AN_SM = 4, MOST_SPLITS = 1024 };

static int64_t element_count(const cvk_conv *conv) { return conv->groups * conv->k * conv->c * cvk_volume(conv->taps); }

/* A warp's lanes take 32 elements, or else 32 slices of one. */
static int32_t slice_count(const cvk_conv *conv) { return has_channels_inner(conv) ? CORRELATE_THREADS / 32 : 32; }

static void offer_correlate(const cvk_listing *listing, const cvk_conv *conv, int32_t splits) {
    const double per_run = 200, run_latency = 700, per_clock = 64;
    const double slices = (double)slice_count(conv) * splits,
                 turns = ceil((double)run_count(conv, CORRELATE_RUN) / slices);
    const double busy = (turns + 1) * per_run * slices *
                        (double)cvk_round_up(element_count(conv), CORRELATE_THREADS / slice_count(conv));
    cvk_kernel kernel = {.seconds = seconds_for(listing->gpu, conv, busy / per_clock, turns * run_latency),
                         .partials = splits};
    snprintf(kernel.name, sizeof kernel.name, splits > 1 ? "stencil_correlate_parts%d" : "stencil_correlate", splits);
    cvk_list_kernel(listing, &kernel, &splits, sizeof splits);
}

static void list_correlate(const cvk_listing *listing, const cvk_primitive *primitive) {
    const cvk_conv *conv = &primitive->conv;
    const int64_t blocks = cvk_ceil_div(element_count(conv), CORRELATE_THREADS / slice_count(conv));
    const int64_t run_total = run_count(conv, CORRELATE_RUN),
                  to_fill = (int64_t)listing->gpu->sms * BLOCKS_TO_FILL_AN_SM / blocks;
    const int64_t splits =
        cvk_even_splits(run_total, cvk_min(cvk_min(to_fill, run_total / slice_count(conv)), MOST_SPLITS));
    offer_correlate(listing, conv, 1);
    if (splits > 1) offer_correlate(listing, conv, (int32_t)splits);
}

static void configure_correlate(const cvk_gpu *gpu, const cvk_step *step, const void *chosen, cvk_program *program,
                                cvk_launch *launch) {
    (void)gpu;
    const int32_t splits = *(const int32_t *)chosen;
    const cvk_conv *conv = &step->primitive.conv;
    const int32_t per_block = CORRELATE_THREADS / slice_count(conv);
    cvk_stencil_arguments *arguments = &launch->arguments.stencil;
    describe(conv, CORRELATE_RUN, program, arguments);
    cvk_define(program, "THREADS", CORRELATE_THREADS);
    cvk_define(program, "SLICES", slice_count(conv));
    cvk_define(program, "SUMS_ONLY", step->primitive.sums_only);
    cvk_define(program, "ACCUMULATES", step->primitive.accumulates);
    arguments->runs_per_split = cvk_ceil_div(arguments->runs, splits);
    arguments->elements = element_count(conv);
    arguments->partial_stride = step->partial_stride;
    launch->blocks[0] = cvk_blocks_for(arguments->elements, per_block);
    launch->blocks[1] = splits;
    launch->threads = CORRELATE_THREADS;
    launch->shared_bytes =
        (unsigned)cvk_type_bytes(cvk_sum_type(conv->out.place.type)) * (CORRELATE_THREADS + per_block);
}

const cvk_kernel_source cvk_stencil_correlate_source = {"stencil_correlate", 1 << CVK_STENCIL_CORRELATE, list_correlate,
                                                        configure_correlate};
