/* The kernels of winograd.cu. Their names run winograd_f2_32xBLOCK, then _partsS for S partial sums. */
#include <stdio.h>
#include <stdlib.h>

#include "core/arithmetic.h"
#include "core/types.h"
#include "cuda/choice/choice.h"

enum {
    THREADS = 256,
    POINTS = 16,
    TILES = 32,
    STEP_BYTES = 32,
    NARROWEST = 16,
    WIDEST_BYTES = 256,
    FEWEST_SPLIT_STEPS = 2
};

typedef struct {
    int32_t block, splits;
} winograd_choice;

static int64_t real_bytes(const cvk_conv *conv) { return cvk_type_bytes(cvk_sum_type(conv->in.place.type)); }
static int64_t tiles_along(const cvk_conv *conv, int axis) { return cvk_ceil_div(conv->output[axis], 2); }
static int64_t tile_count(const cvk_conv *conv) {
    return conv->n * tiles_along(conv, CVK_H) * tiles_along(conv, CVK_W);
}
static int64_t step_count(const cvk_conv *conv) { return cvk_ceil_div(conv->c * real_bytes(conv), STEP_BYTES); }

static int64_t block_count(const cvk_conv *conv, int32_t block) {
    return cvk_ceil_div(tile_count(conv), TILES) * cvk_ceil_div(conv->k, block) * conv->groups;
}

/* Two stages. */
static int64_t shared_bytes(const cvk_conv *conv, int32_t block) {
    return (TILES + 16 / real_bytes(conv) + block) * 2 * POINTS * STEP_BYTES;
}

static int64_t blocks_per_sm(const cvk_gpu *gpu, const cvk_conv *conv, int32_t block) {
    const bool is_light = block * real_bytes(conv) < WIDEST_BYTES / 2;
    return cvk_min(is_light ? 2 : 1, gpu->shared_per_sm / (shared_bytes(conv, block) + CVK_SHARED_RESERVED));
}

static double estimate(const cvk_gpu *gpu, const cvk_conv *conv, winograd_choice choice) {
    const double rate = cvk_plain_products_per_clock(gpu, cvk_sum_type(conv->in.place.type));
    const double step = 1.39 * POINTS * TILES * choice.block * STEP_BYTES / (double)real_bytes(conv) / rate + 660;
    const int64_t per_sm = cvk_ceil_div(block_count(conv, choice.block) * choice.splits, gpu->sms);
    const double clocks =
        (double)per_sm * ((double)cvk_ceil_div(step_count(conv), choice.splits) * step + 72.0 * choice.block) +
        1500 * (double)cvk_ceil_div(per_sm, blocks_per_sm(gpu, conv, choice.block));
    return CVK_LAUNCH_SECONDS + cvk_overlapped(clocks / gpu->clock_hz, cvk_conv_bytes(conv) / gpu->bytes_per_second);
}

static void offer(const cvk_listing *listing, const cvk_conv *conv, winograd_choice choice) {
    cvk_kernel kernel = {.seconds = estimate(listing->gpu, conv, choice),
                         .filter_block = choice.block,
                         .winograd_outputs = 2,
                         .partials = choice.splits,
                         .keeps_order = true};
    snprintf(kernel.name, sizeof kernel.name, choice.splits > 1 ? "winograd_f2_%dx%d_parts%d" : "winograd_f2_%dx%d",
             TILES, choice.block, choice.splits);
    cvk_list_kernel(listing, &kernel, &choice, sizeof choice);
}

/* The kernel counts in 32 bits. */
static bool counts_fit(const cvk_conv *conv) {
    int64_t largest = cvk_max(cvk_max(conv->c, conv->k), tile_count(conv));
    for (int axis = CVK_H; axis <= CVK_W; axis++)
        largest = cvk_max(largest, cvk_max(conv->input[axis], conv->output[axis]) + llabs(conv->pad[axis]));
    return cvk_max(largest, block_count(conv, NARROWEST)) <= 1 << 30;
}

static void list(const cvk_listing *listing, const cvk_primitive *primitive) {
    const cvk_conv *conv = &primitive->conv;
    if (!counts_fit(conv)) return;
    for (int32_t block = NARROWEST;
         block * real_bytes(conv) <= WIDEST_BYTES && (block == NARROWEST || block < 2 * conv->k); block *= 2) {
        if (shared_bytes(conv, block) > listing->gpu->shared_per_block) continue;
        const int64_t to_fill = listing->gpu->sms * blocks_per_sm(listing->gpu, conv, block) / block_count(conv, block);
        const int64_t splits =
            cvk_even_splits(step_count(conv), cvk_min(to_fill, step_count(conv) / FEWEST_SPLIT_STEPS));
        offer(listing, conv, (winograd_choice){block, 1});
        if (splits > 1) offer(listing, conv, (winograd_choice){block, (int32_t)splits});
    }
}

static void configure(const cvk_gpu *gpu, const cvk_step *step, const void *chosen, cvk_program *program,
                      cvk_launch *launch) {
    const winograd_choice *choice = chosen;
    const cvk_conv *conv = &step->primitive.conv;
    cvk_define_type(program, "IN_TYPE", conv->in.place.type);
    cvk_define_type(program, "OUT_TYPE", conv->out.place.type);
    cvk_define(program, "BLOCK", choice->block);
    cvk_define(program, "BLOCKS_PER_SM", blocks_per_sm(gpu, conv, choice->block));
    cvk_define(program, "LOADS_CHANNELS", conv->in.channel == 1 && conv->c > 1);
    cvk_define(program, "STORES_CHANNELS", conv->out.channel == 1 && conv->k > 1);
    launch->arguments.winograd = (cvk_winograd_arguments){
        .tiles = (int)tile_count(conv),
        .c = (int)conv->c,
        .k = (int)conv->k,
        .steps = (int)step_count(conv),
        .steps_per_split = (int)cvk_ceil_div(step_count(conv), choice->splits),
        .input = {(int)conv->input[CVK_H], (int)conv->input[CVK_W]},
        .output = {(int)conv->output[CVK_H], (int)conv->output[CVK_W]},
        .pad = {(int)conv->pad[CVK_H], (int)conv->pad[CVK_W]},
        .column_blocks = cvk_make_divisor(cvk_ceil_div(conv->k, choice->block)),
        .groups = cvk_make_divisor(conv->groups),
        .tiles_across = cvk_make_divisor(tiles_along(conv, CVK_W)),
        .tiles_down = cvk_make_divisor(tiles_along(conv, CVK_H)),
        .partial_stride = step->partial_stride,
        .in_strides = cvk_strides_of(&conv->in),
        .filter_strides = cvk_strides_of(&conv->filter),
        .out_strides = cvk_strides_of(&conv->out),
    };
    launch->blocks[0] = (unsigned)block_count(conv, choice->block);
    launch->blocks[1] = choice->splits;
    launch->threads = THREADS;
    launch->shared_bytes = (unsigned)shared_bytes(conv, choice->block);
    launch->starts_early = cvk_may_start_early(gpu, step);
}

const cvk_kernel_source cvk_winograd_source = {"winograd", 1 << CVK_WINOGRAD, list, configure};
