/* The kernels of fma.cu. Their names run general_fma_MxN_wWARPS, then _partsS for S partial sums. */
#include <math.h>
#include <stdio.h>

#include "core/arithmetic.h"
#include "core/types.h"
#include "core/views.h"
#include "cuda/choice/matrix.h"

typedef struct {
    int32_t m, n;
    int32_t sums_m, sums_n; /* of a thread */
} shape;

static const shape shapes[] = {
    {128, 128, 8, 8},

    {128, 64, 8, 8},  {64, 128, 8, 8}, {64, 64, 8, 4},
    {128, 32, 8, 4},  {32, 128, 4, 8}, {64, 32, 4, 4},
    {32, 64, 4, 4},   {32, 32, 4, 4},  {0},
};

enum { DEPTH = 16, STAGES = 3, DEPTH_SPOTS = 16 * DEPTH, MOST_SPLITS = 512, FEWEST_SPLIT_STEPS = 2 };

typedef struct {
    shape block;
    int32_t splits;
} fma_choice;

static cvk_tile tile_of(const shape *block) { return (cvk_tile){block->m, block->n, DEPTH}; }
static int32_t threads_of(const shape *block) { return block->m * block->n / (block->sums_m * block->sums_n); }

static int64_t shared_bytes(const cvk_product *product, const shape *block) {
    const int64_t bytes = cvk_type_bytes(product->type), spare = 16 / bytes;
    const int64_t ring = (block->m + block->n + 2 * spare) * STAGES * DEPTH;
    const int64_t staged = (int64_t)block->m * block->n + spare * cvk_max(block->m, block->n);
    return (int64_t)(block->m + block->n + DEPTH_SPOTS) * (cvk_padded_axes(product) == 3 ? 32 : 16) +
           cvk_max(ring, staged) * bytes;
}

static int64_t sum_registers(const cvk_product *product, const shape *block) {
    return cvk_type_bytes(product->type) / 4 * block->sums_m * block->sums_n;
}

/* As many as leave each thread its sums, two sets of fragments and its addresses. */
static int64_t blocks_per_sm(const cvk_gpu *gpu, const cvk_product *product, const shape *block) {
    const int64_t sums = sum_registers(product, block);
    const int64_t registers = sums > 32 ? (threads_of(block) > 128 ? 128 : 168) : sums > 16 ? 128 : 96;
    return cvk_min(CVK_REGISTERS_PER_SM / registers / threads_of(block),
                   gpu->shared_per_sm / (shared_bytes(product, block) + CVK_SHARED_RESERVED));
}

/* ---- How lanes run over a tensor: 0 along the other axis of the product, or else along its own, so many elements each
 */

static bool is_multiple(int64_t strides, const cvk_place *place, int64_t run) {
    return strides % run == 0 && place->alignment >= run * cvk_type_bytes(place->type);
}

static int64_t pixel_strides(const cvk_view *view) {
    return view->outer | view->axis[0] | view->axis[1] | view->axis[2];
}

/* A vector may hang over the end of the product's axis only if it is `ragged`: loads can stop short, and stores cannot.
 */
static int32_t along_pixels(const cvk_product *product, const cvk_view *view, bool ragged, int64_t run) {
    const cvk_conv *conv = &product->envelope;
    const int64_t width = conv->output[CVK_W],
                  others = view->group | view->outer | view->axis[CVK_D] | view->axis[CVK_H];
    const bool fills = width % run == 0 || (ragged && width == cvk_conv_pixels(conv));
    const bool is_plain = view != &product->conv->in || (!cvk_padded_axes(product) && conv->taps[CVK_W] == 1 &&
                                                         conv->stride[CVK_W] == 1 && !conv->pad[CVK_W]);
    const int64_t channels = (view == &product->conv->in ? conv->c : conv->k) > 1 ? view->channel : 0;
    return view->axis[CVK_W] == 1 && fills && is_plain && !cvk_is_phased(product) &&
                   is_multiple(others | channels, &view->place, run)
               ? (int32_t)run
               : 1;
}

static int32_t along_channels(const cvk_view *view, bool fills, int64_t run) {
    return fills && is_multiple(view->group | pixel_strides(view), &view->place, run) ? (int32_t)run : 1;
}

static bool has_adjacent_channels(const cvk_view *view, int64_t channels) { return view->channel == 1 && channels > 1; }

typedef struct {
    int32_t a_run, b_run, store_run;
    bool stores_along_m;
} lanes;

static lanes contract_lanes(const cvk_product *product, int64_t run) {
    const cvk_conv *conv = product->conv;
    const cvk_view *filter = &conv->filter;
    const int64_t window =
        filter->group | (conv->c > 1 ? filter->channel : 0) | filter->axis[0] | filter->axis[1] | filter->axis[2];
    const bool along_m = !has_adjacent_channels(&conv->out, conv->k);
    return (lanes){
        .a_run = has_adjacent_channels(&conv->in, conv->c) ? 0 : along_pixels(product, &conv->in, true, run),
        .b_run = filter->outer != 1                         ? 0
                 : is_multiple(window, &filter->place, run) ? (int32_t)run
                                                            : 1,
        .store_run = along_m ? along_pixels(product, &conv->out, false, run)
                             : along_channels(&conv->out, conv->k % run == 0, run),
        .stores_along_m = along_m,
    };
}

static lanes correlate_lanes(const cvk_product *product, int64_t run) {
    const cvk_conv *conv = product->conv;
    const cvk_view *filter = &conv->filter;
    const bool image_fills = (conv->c % run == 0 && !product->taps_fastest) || cvk_volume(conv->taps) == 1;
    const bool is_dense = cvk_window_pitch(conv, product->taps_fastest) == 1 && product->columns % run == 0;
    return (lanes){
        .a_run = has_adjacent_channels(&conv->out, conv->k) ? along_channels(&conv->out, true, run) : 0,
        .b_run = has_adjacent_channels(&conv->in, conv->c) ? along_channels(&conv->in, image_fills, run) : 0,
        .store_run = is_dense && !product->atomic && is_multiple(filter->group | filter->outer, &filter->place, run)
                         ? (int32_t)run
                         : 1,
    };
}

static lanes lanes_of(const cvk_product *product) {
    return (product->correlates ? correlate_lanes : contract_lanes)(product, 16 / cvk_type_bytes(product->type));
}

/* For each element, in 128ths of a clock. */
static double copy_cost(int32_t run) { return run > 1 ? 39.0 / run : run ? 19 : 20; }

/* The slower of an SM's schedulers kept busy and of its blocks one after another, each with its waits. Fitted like
 * hopper_cost.c. */
static double estimate(const cvk_gpu *gpu, const cvk_product *product, const lanes *how, const fma_choice *choice,
                       int64_t steps) {
    const shape *block = &choice->block;
    const double m = block->m, n = block->n, warps = threads_of(block) / 32.0;
    const int64_t per_sm =
        cvk_ceil_div(cvk_tile_count(product, tile_of(block)) * choice->splits * product->phases, gpu->sms);
    const double fragments = 1.0 / block->sums_m + 1.0 / block->sums_n;
    const double multiply =
        m * n * DEPTH * (0.95 / cvk_plain_products_per_clock(gpu, product->type) + 0.19 * fragments / 128);
    const double step = multiply + DEPTH * (m * copy_cost(how->a_run) + n * copy_cost(how->b_run)) / 128 + 41 * warps;
    const double ends = m * n * (how->store_run > 1 ? 0.027 : 0.24) + 25 * warps;

    const double busy = (double)per_sm * ((double)steps * step + ends);
    const double alone = (double)steps * (step * fmax(1, 2.35 / warps) + 390) + ends + 420;
    const double clocks =
        cvk_overlapped(busy, (double)cvk_ceil_div(per_sm, blocks_per_sm(gpu, product, block)) * alone);
    return CVK_LAUNCH_SECONDS + cvk_overlapped(clocks / gpu->clock_hz, 1.56 * product->bytes / gpu->bytes_per_second);
}

static void offer(const cvk_listing *listing, const cvk_product *product, const lanes *how, const fma_choice *choice) {
    const int64_t steps = cvk_gather_steps(product, tile_of(&choice->block));
    cvk_kernel kernel = {
        .seconds = estimate(listing->gpu, product, how, choice, cvk_ceil_div(steps, choice->splits * product->phases)),
        .partials = product->atomic ? 1 : choice->splits,
        .keeps_order = true,
        .table_bytes = cvk_table_bytes(product),
    };
    snprintf(kernel.name, sizeof kernel.name,
             choice->splits > 1 ? "general_fma_%dx%d_w%d_parts%d" : "general_fma_%dx%d_w%d", choice->block.m,
             choice->block.n, threads_of(&choice->block) / 32, choice->splits);
    cvk_list_kernel(listing, &kernel, choice, sizeof *choice);
}

static bool suits(const cvk_gpu *gpu, const cvk_product *product, const shape *block) {
    enum { NARROWEST = 32, MOST_SUM_REGISTERS = 64 };

    return (block->m == NARROWEST || block->m < 2 * product->rows) &&
           (block->n == NARROWEST || block->n < 2 * product->columns) &&
           sum_registers(product, block) <= MOST_SUM_REGISTERS && shared_bytes(product, block) <= gpu->shared_per_block;
}

static void list(const cvk_listing *listing, const cvk_primitive *primitive) {
    cvk_product product;
    if (!cvk_describe_product(primitive, &product) || product.type != cvk_sum_type(product.type)) return;
    const lanes how = lanes_of(&product);
    for (const shape *block = shapes; block->m; block++) {
        if (!suits(listing->gpu, &product, block)) continue;
        offer(listing, &product, &how, &(fma_choice){*block, 1});
        if (cvk_is_phased(&product)) continue;

        /* The splits that fill the card twice over, once, or with a block to each SM. */
        const int64_t steps = cvk_gather_steps(&product, tile_of(block)),
                      tiles = cvk_tile_count(&product, tile_of(block));
        const int64_t together = blocks_per_sm(listing->gpu, &product, block), fills[] = {1, 2, together, 2 * together};
        for (int64_t i = 0, last = 1; i < CVK_COUNT(fills); i++) {
            const int64_t wanted = cvk_min(listing->gpu->sms * fills[i] / tiles, steps / FEWEST_SPLIT_STEPS);
            const int64_t splits = cvk_even_splits(steps, cvk_min(wanted, MOST_SPLITS));
            if (splits > last) offer(listing, &product, &how, &(fma_choice){*block, (int32_t)splits});
            last = cvk_max(last, splits);
        }
    }
}

static void configure(const cvk_gpu *gpu, const cvk_step *step, const void *chosen, cvk_program *program,
                      cvk_launch *launch) {
    const fma_choice *choice = chosen;
    const shape *block = &choice->block;
    cvk_product product;
    cvk_describe_product(&step->primitive, &product);
    const lanes how = lanes_of(&product);
    cvk_define_tile(program, &product, tile_of(block));
    cvk_define(program, "GATHER", true);

    cvk_define(program, "PADDED_AXES", cvk_padded_axes(&product));
    cvk_define(program, "SUMS_M", block->sums_m);
    cvk_define(program, "SUMS_N", block->sums_n);
    cvk_define(program, "STAGES", STAGES);
    cvk_define(program, "BLOCKS_PER_SM", blocks_per_sm(gpu, &product, block));
    cvk_define(program, "A_RUN", how.a_run);
    cvk_define(program, "B_RUN", how.b_run);
    cvk_define(program, "STORE_RUN", how.store_run);
    cvk_define(program, "STORES_ALONG_M", how.stores_along_m);

    cvk_matrix_arguments *arguments = &launch->arguments.matrix;
    cvk_fill_matrix_arguments(launch, &product, tile_of(block), choice->splits);
    arguments->partial_stride = step->partial_stride;
    launch->blocks[0] = arguments->tiles;
    launch->blocks[1] = (unsigned)(choice->splits * product.phases);
    launch->threads = threads_of(block);
    launch->shared_bytes = (unsigned)shared_bytes(&product, block);
    launch->starts_early = cvk_may_start_early(gpu, step);
}

const cvk_kernel_source cvk_fma_source = {"fma", CVK_MATRIX_KINDS, list, configure};
