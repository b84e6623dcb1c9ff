/* Cuts a sweep into work items: the split of pixels and panels that the cost model likes best. */
#include <math.h>

#include "core/phases.h"
#include "core/types.h"
#include "cpu/pixels.h"
#include "cpu/sweep.h"

static const double item_start_cycles = 300, strip_start_cycles = 100, pixel_sort_cycles = 2, stage_lane_cycles = 1.2;

/* The problem as the model sees it. Several phases count as that many of an average one. */
typedef struct {
    const cvk_cpu *cpu;
    const cvk_conv *conv;
    const cvk_sweep *sweep;
    int64_t phases, pixels, panels;
    double terms;                    /* of one sum, on average */
    double classes;                  /* of pixels in a block */
    double panels_per_input;         /* how many read the same input */
    double input_bytes, panel_bytes; /* a panel's input for each pixel, and its filter */
    double output_bytes;             /* for one pixel of one panel */
} workload;

static workload describe(const cvk_cpu *cpu, const cvk_conv *conv, const cvk_sweep *sweep) {
    const cvk_phase first = cvk_phase_at(conv, 0); /* none has more outputs */
    workload load = {.cpu = cpu, .conv = conv, .sweep = sweep, .phases = cvk_phase_count(conv)};
    load.pixels = cvk_conv_pixels(&first.conv);
    load.panels = cvk_sweep_panels(conv, sweep);
    load.terms = (double)conv->c;

    double fresh_inputs = (double)conv->c;
    for (int axis = 0; axis < CVK_AXES; axis++) {
        const double taps = (double)conv->taps[axis] / (double)conv->upsample[axis];
        load.terms *= taps;
        /* The phases of a block follow one another, and read the same input. */
        fresh_inputs *=
            (double)cvk_max(cvk_min(conv->stride[axis], conv->taps[axis]), 1) / (double)conv->upsample[axis];
    }
    load.classes = cvk_axis_classes(conv, CVK_W);

    const int64_t width = sweep->width;
    const double lanes = (double)cvk_min(width, sweep->across_groups ? conv->groups : conv->k);
    load.panels_per_input = sweep->across_groups ? 1 : (double)cvk_ceil_div(conv->k, width);
    load.input_bytes = fresh_inputs * (sweep->across_groups ? lanes : 1) * (double)cvk_type_bytes(conv->in.place.type);
    load.output_bytes = lanes * (double)cvk_type_bytes(conv->out.place.type);
    const int32_t weight_type = sweep->filter_depth ? conv->filter.place.type : cvk_sum_type(conv->in.place.type);
    load.panel_bytes = load.terms * (double)(width * cvk_type_bytes(weight_type));
    return load;
}

static double item_cycles(const workload *load, int64_t blocks, int64_t panel_ranges) {
    const cvk_sweep *sweep = load->sweep;
    const double pixels = (double)cvk_ceil_div(load->pixels, blocks);
    const double panels = (double)cvk_ceil_div(load->panels, panel_ranges);
    const double classes = fmin(load->classes, pixels);

    /* Each class ends in a tile that is not full, which wastes about a row. */
    const double rows = pixels + classes;
    const double strips = classes * ceil(load->terms / (double)sweep->chunk_terms);
    double panel = rows * (load->terms * sweep->term_cycles + sweep->output_cycles) + strips * strip_start_cycles;
    if (!sweep->filter_block) panel += load->terms * (double)sweep->width * stage_lane_cycles;

    const double inputs = ceil(panels / load->panels_per_input);
    const double bytes = pixels * (cvk_cpu_slice_bytes(&load->conv->in, inputs * load->input_bytes) +
                                   cvk_cpu_slice_bytes(&load->conv->out, panels * load->output_bytes)) +
                         cvk_streamed_bytes(load->cpu, panels * load->panel_bytes, ceil(pixels / sweep->tile->rows));
    return item_start_cycles + pixels * pixel_sort_cycles + cvk_cpu_cycles(panels * panel, bytes);
}

/* Every panel reads the block's input again, so that should stay in L2. */
static int64_t fewest_blocks(const workload *load) {
    const double fitting = (double)load->cpu->l2_bytes / 2 / (load->input_bytes * (double)load->phases);
    const double most = fmin(fmax(fitting, 8.0 * load->sweep->tile->rows), CVK_MAX_BLOCK_PIXELS);
    return cvk_ceil_div(load->pixels, (int64_t)most);
}

static void consider(const workload *load, int64_t blocks, int64_t panel_ranges, cvk_sweep *sweep) {
    blocks = cvk_min(blocks, load->pixels);
    const double seconds =
        cvk_cpu_seconds(sweep->threads, blocks * panel_ranges * load->phases, item_cycles(load, blocks, panel_ranges));
    if (seconds >= sweep->seconds) return;
    sweep->seconds = seconds;
    sweep->blocks = blocks;
    sweep->panel_ranges = panel_ranges;
}

void cvk_plan_sweep(const cvk_cpu *cpu, const cvk_conv *conv, cvk_sweep *sweep) {
    const workload load = describe(cpu, conv, sweep);
    const int64_t blocks = fewest_blocks(&load);
    sweep->threads = cvk_cpu_threads_for(cpu, (double)(blocks * load.phases) * item_cycles(&load, blocks, 1));
    sweep->fetches_input = cvk_cpu_images_are_far(cpu, conv);
    sweep->seconds = INFINITY;
    for (int64_t ranges = 1; ranges <= cvk_min(load.panels, sweep->threads); ranges++) {
        /* As many blocks as fit in the rounds that the fewest need, and in one round more. */
        const int64_t rounds = cvk_ceil_div(blocks * ranges, sweep->threads);
        consider(&load, rounds * sweep->threads / ranges, ranges, sweep);
        consider(&load, (rounds + 1) * sweep->threads / ranges, ranges, sweep);
    }
}
