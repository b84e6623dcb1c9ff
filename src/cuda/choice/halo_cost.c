/* The cost model of halo.cu, in clocks of the busiest SM. The constants are a least-squares fit to times measured on an
 * H100, whose clock drops under this load. */
#include <math.h>

#include "cuda/choice/halo.h"

static const double math_slowdown = 1.16, shared_slowdown = 1.24;

static double eighth_power(double x) {
    const double square = x * x;
    return square * square * square * square;
}

/* The time of two things that overlap almost perfectly. */
static double nearly_longer(double a, double b) { return sqrt(sqrt(sqrt(eighth_power(a) + eighth_power(b)))); }

/* The input planes that an output reads, on average. */
static double planes_of_an_output(const cvk_conv *conv) {
    const int64_t planes = conv->output[CVK_D];
    int64_t pairs = 0;
    for (int64_t tap = 0; tap < conv->taps[CVK_D]; tap++) {
        const int64_t shift = tap * conv->dilation[CVK_D] - conv->pad[CVK_D];
        pairs += cvk_max(0, cvk_min(planes, conv->input[CVK_D] - shift) - cvk_max(0, -shift));
    }
    return (double)pairs / (double)planes;
}

/* A wgmma multiplies for half as many clocks as it is wide, and reads shared memory for these. */
static double reading_clocks(double width) { return 16 + width / 4; }

double cvk_halo_least_seconds(const cvk_gpu *gpu, const cvk_halo_layer *layer, const cvk_halo_choice *form) {
    const cvk_conv *conv = &layer->conv;
    const double width = (double)cvk_halo_width(conv, form);
    const double sums = (double)cvk_conv_pixels(conv) * (double)(conv->groups * cvk_round_up(conv->k, form->tile_k));
    const double terms = (double)(conv->c * conv->taps[CVK_H] * conv->taps[CVK_W]) * planes_of_an_output(conv);
    const double wgmmas = sums * terms / (CVK_HALO_BLOCK_ROWS * 16 * width) / gpu->sms;
    return CVK_LAUNCH_SECONDS + math_slowdown * wgmmas * fmax(width / 2, reading_clocks(width)) / gpu->clock_hz;
}

/* What a job asks of its SM. */
typedef struct {
    const cvk_halo_layer *layer;
    const cvk_halo_choice *choice;
    const cvk_halo_sizes *sizes;
    double patches, steps, wgmmas; /* the last of one warpgroup */
    double width, team;
    double arriving_bytes, staged_bytes; /* of one patch, and of one plane's sums */
    double narrowness; /* TMA takes as long over a narrow line as a wide one, and longer to add zeros */
} job;

/* The input planes of a job in the busiest block. */
static double planes_of_a_job(const cvk_conv *conv, const cvk_halo_choice *choice, const cvk_halo_sizes *sizes) {
    const double most = (double)cvk_min(choice->segment_planes + conv->taps[CVK_D] - 1, conv->input[CVK_D]);
    if (choice->rolls || !cvk_halo_meets_every_plane(conv, sizes, choice->grid)) return most;
    const double mean = planes_of_an_output(conv);
    return mean + (most - mean) / (double)cvk_ceil_div(sizes->jobs, choice->grid);
}

static job job_of(const cvk_halo_layer *layer, const cvk_halo_choice *choice, const cvk_halo_sizes *sizes) {
    const cvk_conv *conv = &layer->conv;
    job work = {layer,
                choice,
                sizes,
                .width = (double)cvk_halo_width(conv, choice),
                .patches = planes_of_a_job(conv, choice, sizes) * (double)sizes->chunks,
                .team = (double)sizes->warpgroups / choice->teams,
                .arriving_bytes = (double)(layer->has_planar_input ? sizes->planes_bytes : sizes->patch_bytes),
                .staged_bytes = (double)sizes->staging_bytes / choice->teams,
                .narrowness = 64.0 / choice->chunk * (conv->c % choice->chunk ? 1 + 3.3 / (double)sizes->chunks : 1)};
    work.steps = work.patches * (double)sizes->steps;
    work.wgmmas = work.steps * choice->step_taps * choice->chunk / 16 * choice->blocks;
    return work;
}

/* For one warpgroup to issue its wgmmas. */
static double issue_clocks(const job *work) {
    return math_slowdown * work->wgmmas * fmax(work->width / 2, reading_clocks(work->width)) + 21 * work->steps +
           42 * work->patches;
}

/* Of whichever is busiest: the matrix units, shared memory, the way from L2, or the transposing warps. */
static double multiplying_clocks(const job *work) {
    const bool planar = work->layer->has_planar_input, planar_out = work->layer->out_run;
    const double filter = work->choice->resident ? 0 : work->steps * (double)work->sizes->step_bytes;
    const double in = work->patches * work->arriving_bytes, out = work->staged_bytes * work->choice->segment_planes;
    const double math = math_slowdown * work->wgmmas * work->team * work->width / 2;
    const double shared = shared_slowdown * (work->wgmmas * work->team * reading_clocks(work->width) +
                                             (filter + in * (planar ? 3 : 1) + out * (planar_out ? 4 : 2)) / 128);
    const double transfer = 0.017 * (filter * work->narrowness + in * (planar ? 1 : work->narrowness) +
                                     out * (planar_out ? 1 + 22.0 / work->choice->part_w : 1));
    const double transposing = planar ? 300 * work->patches + 0.039 * in : 0;
    return fmax(fmax(fmax(math, shared), fmax(transfer, transposing)), issue_clocks(work));
}

/* Of one plane. */
static double storing_clocks(const job *work) {
    const double sums = (double)work->sizes->sums, run = work->layer->out_run;
    const double scattering = run ? 28 / run + 320.0 / work->choice->part_w : 0;
    return 240 + 7.4 * sums + scattering * sums / (double)work->sizes->open_planes;
}

/* Until the first wgmma, and for as much of a resident filter as the first tile has to wait for. */
static double starting_clocks(const job *work, double multiplying) {
    const double filter = (double)(work->choice->filter_slots * work->sizes->step_bytes);
    const double image = work->layer->has_planar_input ? 1120 + 0.04 * work->arriving_bytes
                                                       : 340 + 0.015 * work->arriving_bytes * work->narrowness;
    if (work->layer->tap_stride) return image + 0.015 * filter;
    return image + (work->choice->resident ? fmax(0, 0.017 * filter * work->narrowness - multiplying / 2) : 120);
}

double cvk_halo_seconds(const cvk_gpu *gpu, const cvk_halo_layer *layer, const cvk_halo_choice *choice,
                        const cvk_halo_sizes *sizes) {
    const job work = job_of(layer, choice, sizes);
    const double multiplying = multiplying_clocks(&work), storing = storing_clocks(&work) * choice->segment_planes;
    const double per_job =
        choice->teams > 1 ? fmax(multiplying + 310, (issue_clocks(&work) + storing) / 2) : multiplying + 1.18 * storing;
    const double working = (double)cvk_ceil_div(sizes->jobs, choice->grid) * per_job / gpu->clock_hz;
    const double ends =
        starting_clocks(&work, multiplying) + (choice->teams > 1 ? storing : 0) + 0.083 * work.staged_bytes;
    return CVK_LAUNCH_SECONDS + ends / gpu->clock_hz +
           nearly_longer(working, 1.07 * cvk_conv_bytes(&layer->conv) / gpu->bytes_per_second);
}
