/* `contract`: a sweep of matrix tiles over a packed filter. */
#include <math.h>
#include <stdio.h>

#include "core/arithmetic.h"
#include "cpu/methods.h"

/* Sums of integers are converted as they are written. */
static bool is_matrix(const cvk_conv *conv) {
    if (!cvk_holds_vectors(&conv->in)) return false;
    return cvk_is_integer(conv->in.place.type) ? conv->out.channel == 1 : cvk_holds_vectors(&conv->out);
}

/* The terms that are adjacent in both the input and the filter. */
static int64_t run_terms(const cvk_conv *conv) {
    const bool joined = conv->dilation[CVK_W] == 1 && conv->upsample[CVK_W] == 1 && conv->in.axis[CVK_W] == conv->c;
    return conv->c * (joined ? cvk_max(conv->taps[CVK_W], 1) : 1);
}

cvk_sweep cvk_matrix_sweep(const cvk_cpu *cpu, const cvk_conv *conv, const cvk_tile *tile, bool in_l1) {
    const cvk_cpu_kernels *kernels = cvk_cpu_kernels_for(cpu, conv->in.place.type);
    const int32_t width = tile->vectors * kernels->lanes;
    const bool converts = conv->out.place.type != conv->in.place.type;
    const double tile_cycles = cvk_cpu_tile_cycles(kernels, tile->rows, tile->vectors);
    return (cvk_sweep){
        .tile = tile,
        .width = width,
        .filter_block = width,
        .chunk_terms = (in_l1 ? cpu->l1_bytes / 2 : cpu->l2_bytes / 8) / (width * (int64_t)kernels->sum_bytes),
        /* Starting a run of terms costs about as much as one more. */
        .term_cycles = tile_cycles / tile->rows * (1 + 1 / (double)run_terms(conv)),
        .output_cycles = (conv->k < width ? 12 : 3) +
                         tile->vectors * ((converts ? 8 : 1) + cvk_cpu_epilogue_cycles(&conv->epilogue)),
    };
}

static bool plan_contract(const cvk_cpu *cpu, const cvk_primitive *primitive, int32_t variant, cvk_kernel *kernel,
                          cvk_cpu_plan *plan) {
    const cvk_conv *conv = &primitive->conv;
    const cvk_cpu_kernels *kernels = cvk_cpu_kernels_for(cpu, conv->in.place.type);
    const cvk_tile *tile = &kernels->contract_tiles[variant / 2];
    if (!tile->run || !is_matrix(conv)) return false;
    const bool in_l1 = variant % 2;
    const int32_t width = tile->vectors * kernels->lanes;
    plan->sweep = cvk_matrix_sweep(cpu, conv, tile, in_l1);
    cvk_plan_sweep(cpu, conv, &plan->sweep);
    snprintf(kernel->name, sizeof kernel->name, "%s_%dx%d%s", kernels->name, tile->rows, width, in_l1 ? "_l1" : "");
    kernel->seconds = plan->sweep.seconds;
    kernel->filter_block = width;
    return true;
}

const cvk_cpu_method cvk_cpu_contract = {CVK_CONTRACT, 2 * CVK_MAX_CONTRACT_TILES, plan_contract, cvk_cpu_run_sweep};

static bool plan_thin(const cvk_cpu *cpu, const cvk_primitive *primitive, int32_t variant, cvk_kernel *kernel,
                      cvk_cpu_plan *plan) {
    const cvk_conv *conv = &primitive->conv;
    const cvk_cpu_kernels *kernels = cvk_cpu_kernels_for(cpu, conv->in.place.type);
    const cvk_tile *tile = &kernels->thin_tiles[variant];
    const int64_t lanes = kernels->lanes, run = run_terms(conv);
    if (!tile->run || !is_matrix(conv) || conv->k >= lanes) return false;
    /* A last vector that is not whole costs about three, and starting a run half of one. */
    const double vectors = (double)cvk_ceil_div(run, lanes) + (run % lanes ? 2.5 : 0.5);
    plan->sweep = (cvk_sweep){
        .tile = tile,
        .width = tile->vectors,
        .filter_block = 1,
        .chunk_terms = cvk_max(cpu->l1_bytes / 2 / (tile->vectors * (int64_t)kernels->sum_bytes), 1),
        .term_cycles = cvk_cpu_tile_cycles(kernels, tile->rows, tile->vectors) / tile->rows * vectors / (double)run,
        .output_cycles = 10 + 4 * tile->vectors + cvk_cpu_epilogue_cycles(&conv->epilogue),
    };
    cvk_plan_sweep(cpu, conv, &plan->sweep);
    snprintf(kernel->name, sizeof kernel->name, "%s_thin_%dx%d", kernels->name, tile->rows, tile->vectors);
    kernel->seconds = plan->sweep.seconds;
    kernel->filter_block = 1;
    return true;
}

const cvk_cpu_method cvk_cpu_contract_thin = {CVK_CONTRACT, CVK_THIN_TILES, plan_thin, cvk_cpu_run_sweep};
