/* `contract` on 8-bit operands: a sweep of tiles over a filter that is packed in quads of channels. */
#include <stdio.h>

#include "core/arithmetic.h"
#include "cpu/methods.h"

static bool multiplies_bytes(const cvk_conv *conv) {
    return cvk_type_bytes(conv->in.place.type) == 1 && cvk_type_bytes(conv->filter.place.type) == 1 &&
           conv->in.channel == 1 && conv->out.channel == 1;
}

/* As few panels as hold k, of equal width. The blocks of one share the staging of the input. */
static int64_t panel_width(int64_t k, int64_t block) {
    return cvk_round_up(cvk_ceil_div(k, cvk_ceil_div(k, CVK_MAX_TILE_WIDTH)), block);
}

static bool plan_bytes(const cvk_cpu *cpu, const cvk_primitive *primitive, int32_t variant, cvk_kernel *kernel,
                       cvk_cpu_plan *plan) {
    const cvk_conv *conv = &primitive->conv;
    const cvk_byte_kernels *kernels = cpu->set.bytes;
    const bool unsigned_filter = conv->filter.place.type == CVK_U8;
    const cvk_tile *tile = unsigned_filter ? &kernels->unsigned_tile : &kernels->tiles[variant];
    if (!tile->run || (unsigned_filter && variant > 0) || !multiplies_bytes(conv)) return false;

    const int32_t block = tile->vectors * kernels->outputs;
    const int64_t width = panel_width(conv->k, block), blocks = width / block;
    const cvk_cpu_kernels rate = {.products_per_cycle = kernels->products_per_cycle};
    const double block_cycles = cvk_cpu_tile_cycles(&rate, tile->rows, tile->vectors) / tile->rows;
    /* Each tap is staged in whole quads, and costs a few cycles to start. */
    const double tap_cycles =
        2 + (double)cvk_ceil_div(conv->c, CVK_QUAD) * ((double)blocks * block_cycles + kernels->stage_cycles);
    const double write_cycles = (conv->out.place.type == CVK_I32 ? 1 : 8) + cvk_cpu_epilogue_cycles(&conv->epilogue);
    plan->sweep = (cvk_sweep){
        .tile = tile,
        .width = width,
        .filter_block = block,
        .filter_depth = CVK_QUAD,
        .chunk_terms = CVK_QUAD * cvk_max(cvk_min(cpu->l2_bytes / 8 / width, CVK_MAX_BYTE_TERMS) / CVK_QUAD, 1),
        .term_cycles = tap_cycles / (double)conv->c,
        .output_cycles = (double)(6 + 4 * blocks) + (double)cvk_ceil_div(width, cpu->set.i32->lanes) * write_cycles,
    };
    cvk_plan_sweep(cpu, conv, &plan->sweep);
    snprintf(kernel->name, sizeof kernel->name, "%s_%s_%dx%d", cpu->set.i32->name, kernels->name, tile->rows, block);
    kernel->seconds = plan->sweep.seconds;
    kernel->filter_block = block;
    kernel->filter_depth = CVK_QUAD;
    return true;
}

const cvk_cpu_method cvk_cpu_contract_bytes = {CVK_CONTRACT, CVK_BYTE_TILES, plan_bytes, cvk_cpu_run_sweep};
