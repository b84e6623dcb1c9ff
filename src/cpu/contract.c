/* `contract`: a sweep of matrix tiles over a packed filter. */
#include <math.h>
#include <stdio.h>

#include "core/arithmetic.h"
#include "cpu/methods.h"

static bool plan_contract(const cvk_cpu *cpu, const cvk_primitive *primitive, int32_t variant, cvk_kernel *kernel,
                          cvk_cpu_plan *plan) {
    const cvk_conv *conv = &primitive->conv;
    if (conv->in.place.type != CVK_F32 || conv->out.place.type != CVK_F32) return false;
    if (conv->in.channel != 1 || conv->out.channel != 1) return false;

    const cvk_tile *tile = &cpu->kernels->contract_tiles[variant / 2];
    if (!tile->run) return false;
    /* A chunk of the filter streams from L2. Keeping it in L1 costs shorter runs, and pays only where L2 is slow. */
    const bool in_l1 = variant % 2;
    const int32_t width = tile->vectors * cpu->kernels->lanes;
    const double tile_cycles = cvk_cpu_tile_cycles(cpu, tile->rows, tile->vectors);
    /* Starting a run of terms costs about as much as one more. */
    const bool joined = conv->dilation[CVK_W] == 1 && conv->upsample[CVK_W] == 1 && conv->in.axis[CVK_W] == conv->c;
    const double run = (double)conv->c * (double)(joined ? cvk_max(conv->taps[CVK_W], 1) : 1);
    plan->sweep = (cvk_sweep){
        .tile = tile,
        .packed = true,
        .chunk_terms = (in_l1 ? cpu->l1_bytes / 2 : cpu->l2_bytes / 8) / (width * (int64_t)sizeof(float)),
        .term_cycles = tile_cycles / tile->rows * (1 + 1 / run),
        .output_cycles = (conv->k < width ? 12 : 3) + tile->vectors,
    };
    cvk_plan_sweep(cpu, conv, &plan->sweep);
    snprintf(kernel->name, sizeof kernel->name, "%s_%dx%d%s", cpu->kernels->name, tile->rows, width,
             in_l1 ? "_l1" : "");
    kernel->seconds = plan->sweep.seconds;
    kernel->filter_block = width;
    return true;
}

const cvk_cpu_method cvk_cpu_contract = {CVK_CONTRACT, 2 * CVK_MAX_CONTRACT_TILES, plan_contract, cvk_cpu_run_sweep};
