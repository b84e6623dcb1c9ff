/* The kernels of general.cu. Their names run general_MULTIPLY_MxN_wWARPS, then _splitS for S partial sums. */
#include <math.h>
#include <stdio.h>

#include "core/arithmetic.h"
#include "core/types.h"
#include "cuda/choice/matrix.h"

typedef struct {
    int32_t m, n, warps_m, warps_n, stages;
    int32_t blocks_per_sm; /* that the registers have to allow */
} shape;

static const shape mma_shapes[] = {
    {256, 128, 4, 2, 3, 1},
    {128, 128, 2, 2, 3, 2},
    {128, 128, 2, 4, 3, 2},
    {128, 64, 2, 2, 3, 3},
    {128, 64, 4, 2, 4, 2},
    {64, 128, 2, 2, 3, 3},
    {64, 64, 2, 2, 4, 3},
    {128, 32, 4, 1, 3, 3},
    {64, 32, 4, 1, 4, 4},
    {64, 16, 4, 1, 4, 4},
    {0},
};

/* FMA needs registers for its operands too, so a thread holds fewer sums. */
static const shape fma_shapes[] = {
    {128, 128, 2, 4, 3, 1},
    {128, 64, 2, 2, 3, 2},
    {64, 64, 2, 2, 4, 3},
    {128, 32, 4, 1, 3, 3},
    {64, 32, 4, 1, 4, 4},
    {64, 16, 4, 1, 4, 4},
    {0},
};

enum { MOST_SPLITS = 64, FEWEST_SPLIT_STEPS = 4 };

typedef struct {
    shape block;
    int32_t splits;
} general_choice;

static cvk_tile tile_of(const cvk_conv *conv, const shape *block) {
    return (cvk_tile){block->m, block->n, (int32_t)(CVK_GATHER_ROW_BYTES / cvk_type_bytes(conv->in.place.type))};
}

static int32_t threads_of(const shape *block) { return 32 * block->warps_m * block->warps_n; }

/* A short reduction leaves stages unused, and so room for more blocks. */
static int64_t shared_bytes(const shape *block, int64_t steps) {
    return cvk_min(block->stages, steps) * (block->m + block->n) * CVK_GATHER_ROW_BYTES;
}

/* The slower of an SM kept busy and of its blocks one after another, each with its waits. Fitted like hopper_cost.c. */
static double estimate(const cvk_gpu *gpu, const cvk_conv *conv, const general_choice *choice, int64_t steps) {
    const shape *block = &choice->block;
    const cvk_tile tile = tile_of(conv, block);
    const double m = tile.m, n = tile.n;
    const int64_t per_sm = cvk_ceil_div(cvk_tile_count(conv, tile) * choice->splits, gpu->sms);
    const int64_t together =
        cvk_min(block->blocks_per_sm, gpu->shared_per_sm / (shared_bytes(block, steps) + CVK_SHARED_RESERVED));
    const bool floats = conv->in.place.type == CVK_F32;
    const double rate = floats ? 1.22 * cvk_float_products_per_clock(gpu) : 0.78 * cvk_matrix_products_per_clock(gpu);
    const double gather = (m + n) * (0.3 + 1.9 * (16.0 / cvk_copy_bytes(conv) - 1));
    const double shared_reads = (m * block->warps_n + n * block->warps_m) * (floats ? 4.35 : 1);
    const double step = m * n * tile.k / rate + gather + shared_reads;
    const double ends = m * n * (cvk_can_store_vectors(conv) ? 0.126 : 0.47) + 4.9 * m;

    const double busy = (double)per_sm * ((double)steps * step + ends);
    const double alone = (double)steps * (step * 3.4 / (block->warps_m * block->warps_n) + 360) + 1.26 * ends;
    const double clocks = cvk_overlapped(busy, (double)cvk_ceil_div(per_sm, together) * alone);
    return CVK_LAUNCH_SECONDS +
           cvk_overlapped(clocks / gpu->clock_hz, 1.09 * cvk_conv_bytes(conv) / gpu->bytes_per_second);
}

static void offer(const cvk_listing *listing, const cvk_conv *conv, const general_choice *choice, int64_t steps) {
    const bool floats = conv->in.place.type == CVK_F32;
    cvk_kernel kernel = {
        .seconds = estimate(listing->gpu, conv, choice, cvk_ceil_div(steps, choice->splits)),
        .uses_matrix_units = !floats,
        .partials = choice->splits,
    };
    snprintf(kernel.name, sizeof kernel.name,
             choice->splits > 1 ? "general_%s_%dx%d_w%d_split%d" : "general_%s_%dx%d_w%d", floats ? "fma" : "mma",
             choice->block.m, choice->block.n, threads_of(&choice->block) / 32, choice->splits);
    cvk_list_kernel(listing, &kernel, choice, sizeof *choice);
}

static void list(const cvk_listing *listing, const cvk_primitive *primitive) {
    const cvk_conv *conv = &primitive->conv;
    if (!cvk_fits_matrix_kernels(conv)) return;
    for (const shape *block = conv->in.place.type == CVK_F32 ? fma_shapes : mma_shapes; block->m; block++) {
        if (block->n > 16 && block->n >= 2 * conv->k) continue;
        if (shared_bytes(block, block->stages) > listing->gpu->shared_per_block) continue;
        const cvk_tile tile = tile_of(conv, block);
        const int64_t steps = cvk_gather_steps(conv, tile), tiles = cvk_tile_count(conv, tile);
        offer(listing, conv, &(general_choice){*block, 1}, steps);

        /* The one split that about fills the card, if the tiles alone do not. */
        const int64_t slots = (int64_t)listing->gpu->sms * cvk_min(2, block->blocks_per_sm);
        int64_t splits = cvk_min(cvk_min(slots / tiles, steps / FEWEST_SPLIT_STEPS), MOST_SPLITS);
        while (splits > 1 && !cvk_splits_evenly(steps, splits)) splits--;
        if (splits > 1 && conv->phase_count == 1)
            offer(listing, conv, &(general_choice){*block, (int32_t)splits}, steps);
    }
}

static void configure(const cvk_gpu *gpu, const cvk_step *step, const void *chosen, cvk_program *program,
                      cvk_launch *launch) {
    (void)gpu;
    const general_choice *choice = chosen;
    const cvk_conv *conv = &step->primitive.conv;
    const cvk_tile tile = tile_of(conv, &choice->block);
    cvk_define_tile(program, conv, tile);
    cvk_define_gather(program, conv);
    cvk_define(program, "WARPS_M", choice->block.warps_m);
    cvk_define(program, "WARPS_N", choice->block.warps_n);
    cvk_define(program, "STAGES", choice->block.stages);
    cvk_define(program, "BLOCKS_PER_SM", choice->block.blocks_per_sm);

    cvk_matrix_arguments *arguments = &launch->arguments.matrix;
    cvk_fill_matrix_arguments(arguments, conv, tile, choice->splits);
    arguments->partial_stride = step->partial_stride;
    launch->blocks[0] = arguments->tiles;
    launch->blocks[1] = choice->splits;
    launch->threads = threads_of(&choice->block);
    launch->shared_bytes = (unsigned)shared_bytes(&choice->block, arguments->steps_per_split);
}

const cvk_kernel_source cvk_general_source = {"general", CVK_CONTRACT, list, configure};
