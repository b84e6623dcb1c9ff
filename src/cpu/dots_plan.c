/* Cuts `stencil_correlate` into work items, and estimates them. */
#include <math.h>
#include <stdio.h>

#include "core/types.h"
#include "cpu/methods.h"
#include "cpu/pixels.h"

enum { ROW_BLOCK_PIXELS = 4096, SUMMED_BLOCK_BYTES = 16384 };

static const double dot_start_cycles = 40, unit_start_cycles = 150, pixel_sort_cycles = 2;

static void cut_blocks(const cvk_cpu *cpu, const cvk_primitive *primitive, cvk_dots *cut) {
    const cvk_conv *conv = &primitive->conv;
    const int64_t width = (int64_t)CVK_DOT_VECTORS * cvk_cpu_kernels_for(cpu, conv->out.place.type)->lanes;
    cut->group_width = cut->lanes == CVK_LANES_OVER_GROUPS ? width : 1;
    cut->k_width = cut->lanes == CVK_LANES_OVER_CHANNELS ? width : 1;
    cut->units =
        cvk_ceil_div(conv->groups, cut->group_width) * cvk_ceil_div(conv->k, cut->k_width) * cvk_filter_columns(conv);
    if (cut->lanes == CVK_LANES_ALONG_ROWS) {
        cut->column_pieces = cvk_ceil_div(conv->output[CVK_W], ROW_BLOCK_PIXELS);
        cut->row_pieces = cvk_ceil_div(conv->output[CVK_H], cvk_max(ROW_BLOCK_PIXELS / conv->output[CVK_W], 1));
        cut->blocks = conv->n * conv->output[CVK_D] * cut->row_pieces * cut->column_pieces;
        return;
    }
    /* Plain sums use nothing twice, and short blocks keep their reading nearly in order. */
    const int64_t pixel_bytes = conv->groups * conv->k * cvk_type_bytes(conv->out.place.type);
    const int64_t pixels = primitive->sums_only ? cvk_max(SUMMED_BLOCK_BYTES / pixel_bytes, 16)
                                                : cvk_max(cpu->l2_bytes / 4 / pixel_bytes, 64);
    cut->blocks = cvk_ceil_div(cvk_conv_pixels(conv), cvk_min(pixels, CVK_MAX_BLOCK_PIXELS));
}

/* Of one unit in one block. */
static double dot_cycles(const cvk_cpu *cpu, const cvk_primitive *primitive, const cvk_dots *cut) {
    const cvk_conv *conv = &primitive->conv;
    const cvk_lane_steps steps = cvk_dot_lane_steps(conv, cut->lanes);
    const int64_t lanes = cvk_cpu_kernels_for(cpu, conv->out.place.type)->lanes;
    const bool rows = cut->lanes == CVK_LANES_ALONG_ROWS;
    const int64_t count =
        rows ? conv->output[CVK_W] : cvk_min(conv->groups, cut->group_width) * cvk_min(conv->k, cut->k_width);
    double loads = cvk_cpu_access_cycles(cpu, conv->out.place.type, steps.out, count);
    if (!primitive->sums_only) loads += cvk_cpu_access_cycles(cpu, conv->in.place.type, steps.in, count);
    if (rows && cvk_volume(conv->taps) > 1) loads *= 1.5; /* they cross cache lines */
    const double pixels = (double)cvk_conv_pixels(conv) / (double)cut->blocks,
                 vectors = (double)cvk_ceil_div(count, lanes);
    if (rows) return dot_start_cycles * (1 + fmin(vectors, 4)) + pixels / (double)count * vectors * loads;
    return dot_start_cycles * (cvk_axis_is_padded(conv, CVK_W) ? 3 : 1) + pixels * vectors * loads;
}

static double item_cycles(const cvk_cpu *cpu, const cvk_primitive *primitive, const cvk_dots *cut) {
    const cvk_conv *conv = &primitive->conv;
    const double units = (double)cvk_ceil_div(cut->units, cut->unit_ranges);
    const double blocks = (double)cvk_ceil_div(cut->blocks, cut->splits);
    const double pixels = (double)cvk_conv_pixels(conv) / (double)cut->blocks * blocks;
    const double batches = ceil(units / CVK_BATCH_UNITS);
    const double sorting = cut->lanes == CVK_LANES_ALONG_ROWS ? 0 : batches * pixels * pixel_sort_cycles;
    const double work = units * (unit_start_cycles + blocks * dot_cycles(cpu, primitive, cut)) + sorting;

    /* Each batch reads dy afresh for the panels that it touches, and the x under it. */
    const double panels = fmax(units / (double)cvk_filter_columns(conv), batches);
    const double lanes = (double)(cvk_min(conv->groups, cut->group_width) * cvk_min(conv->k, cut->k_width));
    const double bytes = pixels * panels * lanes * (double)cvk_type_bytes(conv->out.place.type);
    double inputs = !primitive->sums_only;
    for (int axis = 0; axis < CVK_AXES; axis++) inputs *= (double)cvk_min(conv->stride[axis], conv->taps[axis]);
    return cvk_cpu_cycles(work, (1 + inputs) * bytes);
}

static bool plan_dots(const cvk_cpu *cpu, const cvk_primitive *primitive, int32_t variant, cvk_kernel *kernel,
                      cvk_cpu_plan *plan) {
    const cvk_conv *conv = &primitive->conv;
    const bool split = variant % 2;
    cvk_dots *cut = &plan->dots;
    *cut = (cvk_dots){.lanes = variant / 2, .splits = 1, .unit_ranges = 1};
    if (cvk_is_integer(conv->out.place.type)) return false;
    if (cut->lanes == CVK_LANES_OVER_GROUPS && conv->groups == 1) return false;
    if (cut->lanes == CVK_LANES_ALONG_ROWS && conv->out.axis[CVK_W] != 1) return false;
    cut_blocks(cpu, primitive, cut);
    cut->threads = cvk_cpu_threads_for(cpu, item_cycles(cpu, primitive, cut));
    if (split) cut->splits = cvk_min(cvk_min(cut->threads, cut->blocks), cvk_cpu_most_partials(conv));
    if (split && cut->splits < 2) return false;
    cut->unit_ranges = cvk_min(cut->threads / cut->splits, cut->units);

    static const char *const names[CVK_LANE_CHOICES] = {"channels", "groups", "rows"};
    snprintf(kernel->name, sizeof kernel->name, "%s_direct_%s%s", cvk_cpu_kernels_for(cpu, conv->out.place.type)->name,
             names[cut->lanes], split ? "_parts" : "");
    kernel->seconds = cvk_cpu_seconds(cut->threads, cut->splits * cut->unit_ranges, item_cycles(cpu, primitive, cut));
    kernel->partials = (int32_t)cut->splits;
    return true;
}

const cvk_cpu_method cvk_cpu_dots = {CVK_STENCIL_CORRELATE, 2 * CVK_LANE_CHOICES, plan_dots, cvk_cpu_run_dots};
