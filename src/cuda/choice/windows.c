/* The kernels of unfold.cu and fold.cu. */
#include <stdlib.h>

#include "core/arithmetic.h"
#include "core/types.h"
#include "cuda/choice/lines.h"

enum { REPEAT_LEVEL = 3, THREADS_TO_FILL_AN_SM = 1024, BYTES_IN_FLIGHT = 64, MOST_IN_FLIGHT = 16, MOST_BATCHES = 4 };

/* The neighbouring channels that one aligned access takes, in the image as in the matrix. */
static int64_t channel_run(const cvk_conv *conv) {
    const cvk_view *image = &conv->in, *matrix = &conv->out;
    if (image->channel != 1 || matrix->channel != 1) return 1;
    int64_t counts = conv->c | image->group | image->outer | matrix->group | matrix->outer;
    int64_t run = cvk_min(image->place.alignment / cvk_type_bytes(image->place.type),
                          matrix->place.alignment / cvk_type_bytes(matrix->place.type));
    for (int axis = 0; axis < CVK_AXES; axis++)
        counts |= image->axis[axis] | matrix->axis[axis] | conv->filter.axis[axis];
    while (counts % run) run /= 2;
    return run;
}

static void fill_geometry(const cvk_conv *conv, cvk_windows_arguments *arguments) {
    for (int axis = 0; axis < CVK_AXES; axis++) {
        arguments->pad[axis] = conv->pad[axis];
        arguments->input[axis] = conv->input[axis];
    }
}

typedef struct {
    cvk_line_list lines;    /* in pieces */
    cvk_line_axis repeated; /* likewise; a thread takes `repeats` of its elements */
    int64_t run, piece_bytes, in_flight, repeats;
} unfolding;

static unfolding plan_unfolding(const cvk_gpu *gpu, const cvk_conv *conv) {
    const cvk_view *image = &conv->in, *matrix = &conv->out;
    const int64_t run = channel_run(conv);
    const cvk_line_axis images = {conv->n, image->outer / run, matrix->outer / run, {0}};
    const cvk_line_axis channels = {conv->c / run, image->channel, matrix->channel, {0}};
    const bool repeats_channels = matrix->channel != 1;
    unfolding plan = {.repeated = repeats_channels ? channels : images,
                      .run = run,
                      .piece_bytes = run * cvk_type_bytes(image->place.type)};
    plan.in_flight = cvk_min(MOST_IN_FLIGHT, BYTES_IN_FLIGHT / plan.piece_bytes);
    const int64_t spare = (int64_t)(cvk_window_entries(conv) / (double)(run * gpu->sms * THREADS_TO_FILL_AN_SM));
    plan.repeats = cvk_max(
        1, cvk_min(cvk_min(spare, plan.in_flight * (repeats_channels ? MOST_BATCHES : 1)), plan.repeated.extent));
    while (plan.in_flight > plan.repeats) plan.in_flight /= 2;
    const int64_t batches = plan.repeated.extent / plan.in_flight;
    plan.repeats = plan.in_flight * cvk_ceil_div(batches, cvk_ceil_div(batches, plan.repeats / plan.in_flight));

    cvk_add_line_axis(&plan.lines, repeats_channels ? images : channels);
    cvk_add_line_axis(&plan.lines, (cvk_line_axis){conv->groups, image->group / run, matrix->group / run, {0}});
    cvk_add_line_axis(&plan.lines, (cvk_line_axis){cvk_ceil_div(plan.repeated.extent, plan.repeats),
                                                   plan.repeated.from * plan.repeats,
                                                   plan.repeated.to * plan.repeats,
                                                   {[REPEAT_LEVEL] = plan.repeats}});
    for (int axis = 0; axis < CVK_AXES; axis++) {
        /* Unsigned, since a step through padding alone may overflow; what it leads to is never read. */
        const uint64_t stride = image->axis[axis] / run;
        cvk_line_axis pixels = {
            conv->output[axis], (int64_t)(conv->stride[axis] * stride), matrix->axis[axis] / run, {0}};
        cvk_line_axis taps = {
            conv->taps[axis], (int64_t)(conv->dilation[axis] * stride), conv->filter.axis[axis] / run, {0}};
        pixels.weights[axis] = conv->stride[axis];
        taps.weights[axis] = conv->dilation[axis];
        cvk_add_line_axis(&plan.lines, pixels);
        cvk_add_line_axis(&plan.lines, taps);
    }
    return plan;
}

static void list_unfold(const cvk_listing *listing, const cvk_primitive *primitive) {
    const unfolding plan = plan_unfolding(listing->gpu, &primitive->conv);
    const double repeats = (double)plan.repeats, taps = (double)cvk_volume(primitive->conv.taps);
    const double seconds =
        cvk_lines_seconds(listing->gpu, &plan.lines, (cvk_line_traffic){repeats / taps, plan.piece_bytes},
                          (cvk_line_traffic){repeats, plan.piece_bytes});
    cvk_list_kernel(listing, &(cvk_kernel){"unfold", .seconds = seconds}, "", 0);
}

static void configure_unfold(const cvk_gpu *gpu, const cvk_step *step, const void *chosen, cvk_program *program,
                             cvk_launch *launch) {
    (void)chosen;
    const cvk_conv *conv = &step->primitive.conv;
    const unfolding plan = plan_unfolding(gpu, conv);
    cvk_windows_arguments *arguments = &launch->arguments.windows;
    cvk_define(program, "PIECE_BYTES", plan.piece_bytes);
    cvk_define(program, "IN_FLIGHT", plan.in_flight);
    cvk_define(program, "ZERO_POINT_BYTES", conv->has_zero_point ? cvk_type_bytes(conv->in.place.type) : 0);
    *arguments = (cvk_windows_arguments){.batches = (int)(plan.repeats / plan.in_flight),
                                         .last_repeat = plan.repeated.extent - plan.repeats,
                                         .repeat_from = plan.repeated.from,
                                         .repeat_to = plan.repeated.to};
    fill_geometry(conv, arguments);
    uint64_t corner = 0;
    for (int axis = 0; axis < CVK_AXES; axis++) corner -= (uint64_t)conv->pad[axis] * (conv->in.axis[axis] / plan.run);
    arguments->first = (int64_t)corner;
    cvk_launch_lines(&plan.lines, &arguments->lines, program, launch);
    launch->starts_early = cvk_may_start_early(gpu, step);
}

const cvk_kernel_source cvk_unfold_source = {"unfold", 1 << CVK_UNFOLD, list_unfold, configure_unfold};

/* Channels that lie apart still share the search for their entries. */
static int64_t folded_channels(const cvk_conv *conv) {
    enum { MOST_APART = 8 };
    return conv->in.channel == 1 && conv->out.channel == 1 ? channel_run(conv) : cvk_gcd(conv->c, MOST_APART);
}

static cvk_line_list folding_lines(const cvk_conv *conv, int64_t run) {
    const cvk_view *image = &conv->in, *matrix = &conv->out;
    cvk_line_list list = {0};
    cvk_add_line_axis(&list, (cvk_line_axis){conv->c / run, matrix->channel * run, image->channel * run, {0}});
    cvk_add_line_axis(&list, (cvk_line_axis){conv->groups, matrix->group, image->group, {0}});
    cvk_add_line_axis(&list, (cvk_line_axis){conv->n, matrix->outer, image->outer, {0}});
    for (int axis = 0; axis < CVK_AXES; axis++) {
        cvk_line_axis pixels = {conv->input[axis], 0, image->axis[axis], {0}};
        pixels.weights[axis] = 1;
        cvk_add_line_axis(&list, pixels);
        list.is_wide |= (double)llabs(conv->pad[axis]) + (double)conv->stride[axis] * (double)conv->output[axis] +
                            (double)conv->dilation[axis] * (double)(conv->taps[axis] + 3) >
                        0x1p29;
    }
    return list;
}

static void list_fold(const cvk_listing *listing, const cvk_primitive *primitive) {
    const cvk_conv *conv = &primitive->conv;
    const int64_t run = channel_run(conv), channels = folded_channels(conv);
    const cvk_line_list lines = folding_lines(conv, channels);
    const cvk_line_traffic entries = {cvk_window_entries(conv) / (double)(run * cvk_line_count(&lines)),
                                      run * cvk_type_bytes(conv->out.place.type)};
    const double seconds = cvk_lines_seconds(
        listing->gpu, &lines, entries,
        (cvk_line_traffic){(double)channels / (double)run, run * cvk_type_bytes(conv->in.place.type)});
    cvk_list_kernel(listing, &(cvk_kernel){"fold", .seconds = seconds}, "", 0);
}

static void configure_fold(const cvk_gpu *gpu, const cvk_step *step, const void *chosen, cvk_program *program,
                           cvk_launch *launch) {
    (void)chosen;
    const cvk_conv *conv = &step->primitive.conv;
    const cvk_line_list lines = folding_lines(conv, folded_channels(conv));
    cvk_windows_arguments *arguments = &launch->arguments.windows;
    cvk_define_type(program, "IN_TYPE", conv->out.place.type);
    cvk_define_type(program, "OUT_TYPE", conv->in.place.type);
    cvk_define(program, "RUN", channel_run(conv));
    cvk_define(program, "CHANNELS", folded_channels(conv));
    arguments->repeat_from = conv->out.channel;
    arguments->repeat_to = conv->in.channel;
    fill_geometry(conv, arguments);
    for (int axis = 0; axis < CVK_AXES; axis++) {
        arguments->output[axis] = conv->output[axis];
        arguments->taps[axis] = conv->taps[axis];
        arguments->dilation[axis] = conv->dilation[axis];
        arguments->tap_strides[axis] = conv->filter.axis[axis];
        arguments->pixel_strides[axis] = conv->out.axis[axis];
        arguments->stride[axis] = cvk_make_line_divisor(&lines, conv->stride[axis]);
    }
    cvk_launch_lines(&lines, &arguments->lines, program, launch);
    launch->starts_early = cvk_may_start_early(gpu, step);
}

const cvk_kernel_source cvk_fold_source = {"fold", 1 << CVK_FOLD, list_fold, configure_fold};
