/* The kernels of general.cu. Their names run general_mma_MxN_wWARPS, then _partsS for S partial sums. */
#include <math.h>
#include <stdio.h>

#include "core/arithmetic.h"
#include "core/types.h"
#include "cuda/choice/matrix.h"

typedef struct {
    int32_t m, n, warps_m, warps_n, stages;
    int32_t blocks_per_sm; /* that the registers have to allow */
} shape;

static const shape shapes[] = {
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

enum { MOST_SPLITS = 512, FEWEST_SPLIT_STEPS = 4 };

typedef struct {
    shape block;
    int32_t splits;
} general_choice;

/* A row of shared memory holds this much of the reduction, or for `correlate` this many rows or columns. */
static int32_t row_elements(const cvk_product *product) {
    return (int32_t)(CVK_GATHER_ROW_BYTES / cvk_type_bytes(product->type));
}

static cvk_tile tile_of(const cvk_product *product, const shape *block) {
    return (cvk_tile){block->m, block->n, row_elements(product)};
}

static int32_t threads_of(const shape *block) { return 32 * block->warps_m * block->warps_n; }

/* A short reduction leaves stages unused, and so room for more blocks. */
static int64_t shared_bytes(const shape *block, int64_t steps) {
    return cvk_min(block->stages, steps) * (block->m + block->n) * CVK_GATHER_ROW_BYTES;
}

/* Phases, correlating and an epilogue take more registers than plain `contract`, so fewer blocks fit. */
static int32_t blocks_to_allow(const cvk_product *product, const shape *block) {
    return (int32_t)cvk_max(1, block->blocks_per_sm - (product->correlates || cvk_is_phased(product) ||
                                                       cvk_has_epilogue(&product->conv->epilogue)));
}

/* The slower of an SM kept busy and of its blocks one after another, each with its waits. Fitted like hopper_cost.c. */
static double estimate(const cvk_gpu *gpu, const cvk_product *product, const general_choice *choice, int64_t steps) {
    const shape *block = &choice->block;
    const cvk_tile tile = tile_of(product, block);
    const double m = tile.m, n = tile.n;
    const int64_t per_sm = cvk_ceil_div(cvk_tile_count(product, tile) * choice->splits * product->phases, gpu->sms);
    const int64_t together = cvk_min(blocks_to_allow(product, block),
                                     gpu->shared_per_sm / (shared_bytes(block, steps) + CVK_SHARED_RESERVED));
    const double rate = 0.78 * cvk_matrix_products_per_clock(gpu) * 2 / (double)cvk_type_bytes(product->type);
    const double gather = m * (1.9 * 16 / product->a_copy - 1.6) + n * (1.9 * 16 / product->b_copy - 1.6);
    const double shared_reads = (m * block->warps_n + n * block->warps_m) * (product->type == CVK_TF32 ? 2 : 1);
    const double step = m * n * tile.k / rate + gather + shared_reads;
    const double ends = m * n * (product->vector_stores || choice->splits > 1 ? 0.126 : 0.47) + 4.9 * m;

    const double busy = (double)per_sm * ((double)steps * step + ends);
    const double alone = (double)steps * (step * 3.4 / (block->warps_m * block->warps_n) + 360) + 1.26 * ends;
    const double clocks = cvk_overlapped(busy, (double)cvk_ceil_div(per_sm, together) * alone);
    return CVK_LAUNCH_SECONDS + cvk_overlapped(clocks / gpu->clock_hz, 1.09 * product->bytes / gpu->bytes_per_second);
}

static void offer(const cvk_listing *listing, const cvk_product *product, const general_choice *choice, int64_t steps) {
    cvk_kernel kernel = {
        .seconds = estimate(listing->gpu, product, choice, cvk_ceil_div(steps, choice->splits * product->phases)),
        .uses_matrix_units = true,
        .table_bytes = cvk_table_bytes(product),
        .partials = product->atomic ? 1 : choice->splits,
    };
    snprintf(kernel.name, sizeof kernel.name,
             choice->splits > 1 ? "general_mma_%dx%d_w%d_parts%d" : "general_mma_%dx%d_w%d", choice->block.m,
             choice->block.n, threads_of(&choice->block) / 32, choice->splits);
    cvk_list_kernel(listing, &kernel, choice, sizeof *choice);
}

static bool suits(const cvk_gpu *gpu, const cvk_product *product, const shape *block) {
    const int32_t narrowest = product->correlates ? row_elements(product) : 16;
    /* Correlating threads find new pixels at each step, and have no registers for that beside 128 sums. */
    const bool is_crowded = product->correlates && block->m * block->n > 64 * threads_of(block);
    return block->n >= narrowest && (block->n == narrowest || block->n < 2 * product->columns) && !is_crowded &&
           shared_bytes(block, block->stages) <= gpu->shared_per_block;
}

static void list(const cvk_listing *listing, const cvk_primitive *primitive) {
    cvk_product product;
    if (!cvk_describe_product(primitive, &product) || !cvk_suits_matrix_units(&product)) return;
    for (const shape *block = shapes; block->m; block++) {
        if (!suits(listing->gpu, &product, block)) continue;
        const cvk_tile tile = tile_of(&product, block);
        const int64_t steps = cvk_gather_steps(&product, tile), tiles = cvk_tile_count(&product, tile);
        if (product.has_flat_result) offer(listing, &product, &(general_choice){*block, 1}, steps);

        /* The one split that about fills the card, if the tiles alone do not. */
        const int64_t slots = (int64_t)listing->gpu->sms * cvk_min(2, block->blocks_per_sm);
        const int64_t splits =
            cvk_even_splits(steps, cvk_min(cvk_min(slots / tiles, steps / FEWEST_SPLIT_STEPS), MOST_SPLITS));
        if (splits > 1 && !cvk_is_phased(&product))
            offer(listing, &product, &(general_choice){*block, (int32_t)splits}, steps);
    }
}

static void configure(const cvk_gpu *gpu, const cvk_step *step, const void *chosen, cvk_program *program,
                      cvk_launch *launch) {
    (void)gpu;
    const general_choice *choice = chosen;
    cvk_product product;
    cvk_describe_product(&step->primitive, &product);
    const cvk_tile tile = tile_of(&product, &choice->block);
    const int32_t box = product.correlates ? row_elements(&product) : 0;
    cvk_define_tile(program, &product, tile);
    cvk_define_operands(program, &product, box, box);
    cvk_define_gather(program, &product);
    cvk_define(program, "GATHER", true);
    cvk_define(program, "WARPS_M", choice->block.warps_m);
    cvk_define(program, "WARPS_N", choice->block.warps_n);
    cvk_define(program, "STAGES", choice->block.stages);
    cvk_define(program, "BLOCKS_PER_SM", blocks_to_allow(&product, &choice->block));

    cvk_matrix_arguments *arguments = &launch->arguments.matrix;
    cvk_fill_matrix_arguments(launch, &product, tile, choice->splits);
    arguments->partial_stride = step->partial_stride;
    launch->blocks[0] = arguments->tiles;
    launch->blocks[1] = (unsigned)(choice->splits * product.phases);
    launch->threads = threads_of(&choice->block);
    launch->shared_bytes = (unsigned)shared_bytes(&choice->block, arguments->steps_per_split);
}

const cvk_kernel_source cvk_general_source = {"general", CVK_MATRIX_KINDS, list, configure};
