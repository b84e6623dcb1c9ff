/* The kernels of stencil.cu, named for the outputs that a thread sums. */
#include <math.h>
#include <stdio.h>

#include "core/arithmetic.h"
#include "cuda/choice/matrix.h"

enum { THREADS = 128, WIDEST_UNROLLED_ROW = 32, LARGEST_UNROLLED_STRIDE = 2 };

static const int32_t runs[] = {1, 4, 8};

/* The filter's width if a run's windows are worth loading as one, else 0. */
static int64_t row_taps(const cvk_conv *conv) {
    const int64_t taps = conv->phases->taps[CVK_W];
    const bool overlap = conv->dilation[CVK_W] == 1 && conv->stride[CVK_W] <= cvk_min(taps, LARGEST_UNROLLED_STRIDE);
    return conv->phase_count == 1 && overlap && taps <= WIDEST_UNROLLED_ROW ? taps : 0;
}

static bool has_channels_inner(const cvk_conv *conv) {
    return conv->k > 1 ? conv->out.channel == 1 : conv->out.group == 1;
}

static int64_t thread_count(const cvk_conv *conv, const cvk_phase *phase, int64_t run) {
    const int64_t *output = phase->output;
    return conv->n * conv->groups * conv->k * output[CVK_D] * output[CVK_H] * cvk_ceil_div(output[CVK_W], run);
}

/* Counts a thread's instructions, which bound the card if there are many threads and the thread itself if few. */
static double estimate(const cvk_gpu *gpu, const cvk_conv *conv, int32_t run) {
    const double setup = 160, per_row = 30, per_load = 5, row_latency = 150;
    /* Lanes with channels of their own in one group each load their weights from another line. */
    const double per_clock = conv->c > 8 && has_channels_inner(conv) ? 24 : 52;
    double instructions = 0, longest = 0;
    for (const cvk_phase *phase = conv->phases; phase < conv->phases + conv->phase_count; phase++) {
        const double width = (double)phase->taps[CVK_W];
        const double rows = (double)(phase->taps[CVK_D] * phase->taps[CVK_H]) * (double)conv->c;
        const double loads =
            row_taps(conv) ? (run - 1.0) * (double)conv->stride[CVK_W] + 2 * width : 2.0 * run * width + width;
        const double each = setup + per_load * run + rows * (per_row + per_load * loads + width * run);
        instructions += each * (double)thread_count(conv, phase, run);
        longest = fmax(longest, 2 * each + rows * row_latency * (row_taps(conv) ? 1 : width));
    }
    const double clocks = cvk_overlapped(instructions / (per_clock * gpu->sms), longest);
    return CVK_LAUNCH_SECONDS + cvk_overlapped(clocks / gpu->clock_hz, cvk_conv_bytes(conv) / gpu->bytes_per_second);
}

static void list(const cvk_listing *listing, const cvk_primitive *primitive) {
    for (int i = 0; i < CVK_COUNT(runs) && (!i || runs[i - 1] < primitive->conv.phases->output[CVK_W]); i++) {
        cvk_kernel kernel = {.seconds = estimate(listing->gpu, &primitive->conv, runs[i])};
        snprintf(kernel.name, sizeof kernel.name, "stencil_%d", runs[i]);
        cvk_list_kernel(listing, &kernel, &runs[i], sizeof *runs);
    }
}

static cvk_stencil_phase phase_arguments(const cvk_conv *conv, const cvk_phase *phase, int64_t run) {
    cvk_stencil_phase to = {
        .threads = thread_count(conv, phase, run),
        .width = phase->output[CVK_W],
        .filter_offset = phase->filter_offset,
        .out_offset = phase->out_offset,
    };
    for (int axis = 0; axis < CVK_AXES; axis++) {
        to.taps[axis] = phase->taps[axis];
        to.pad[axis] = phase->pad[axis];
        to.output[axis] = cvk_make_wide_divisor(cvk_ceil_div(phase->output[axis], axis == CVK_W ? run : 1));
    }
    return to;
}

static void configure(const cvk_gpu *gpu, const cvk_step *step, const void *chosen, cvk_program *program,
                      cvk_launch *launch) {
    (void)gpu;
    const int32_t run = *(const int32_t *)chosen;
    const cvk_conv *conv = &step->primitive.conv;
    cvk_define_type(program, "IN_TYPE", conv->in.place.type);
    cvk_define_type(program, "FILTER_TYPE", conv->filter.place.type);
    cvk_define_type(program, "OUT_TYPE", conv->out.place.type);
    cvk_define(program, "THREADS", THREADS);
    cvk_define(program, "RUN", run);
    cvk_define(program, "PHASE_SLOTS", conv->phase_count > 1 ? CVK_MAX_PHASES : 1);
    cvk_define(program, "CHANNELS_INNER", has_channels_inner(conv));
    cvk_define(program, "ROW_TAPS", row_taps(conv));
    if (row_taps(conv)) cvk_define(program, "ROW_STRIDE", run > 1 ? conv->stride[CVK_W] : 1);

    cvk_stencil_arguments *arguments = &launch->arguments.stencil;
    arguments->c = conv->c;
    arguments->groups = cvk_make_wide_divisor(conv->groups);
    arguments->k = cvk_make_wide_divisor(conv->k);
    arguments->in_strides = cvk_strides_of(&conv->in);
    arguments->filter_strides = cvk_strides_of(&conv->filter);
    arguments->out_strides = cvk_strides_of(&conv->out);
    for (int axis = 0; axis < CVK_AXES; axis++) {
        arguments->input[axis] = conv->input[axis];
        arguments->stride[axis] = conv->stride[axis];
        arguments->dilation[axis] = conv->dilation[axis];
    }
    int64_t most_threads = 0;
    for (int i = 0; i < conv->phase_count; i++) {
        arguments->phases[i] = phase_arguments(conv, &conv->phases[i], run);
        most_threads = cvk_max(most_threads, arguments->phases[i].threads);
    }
    launch->blocks[0] = cvk_blocks_for(most_threads, THREADS);
    launch->blocks[1] = conv->phase_count;
    launch->threads = THREADS;
}

const cvk_kernel_source cvk_stencil_source = {"stencil", CVK_STENCIL, list, configure};
