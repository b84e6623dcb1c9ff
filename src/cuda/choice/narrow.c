/* The kernels of narrow.cu, named for the rows that a warp takes. */
#include <stdio.h>

#include "core/arithmetic.h"
#include "core/types.h"
#include "cuda/choice/matrix.h"
#include "cuda/choice/taps.h"

enum { WARPS = 4, TILE_WIDTH = 16, CHUNK = 64, LINE_BYTES = 128, MOST_CHANNELS = 8, MOST_PHASES = 4, MOST_REACH = 7 };
enum { MOST_BLOCKS_PER_SM = 3 };

static const int32_t row_counts[] = {2, 4};

static int64_t tiles_along(const cvk_conv *conv, int axis, int32_t rows) {
    return cvk_ceil_div(conv->output[axis], conv->upsample[axis] * (axis == CVK_W ? TILE_WIDTH : WARPS * rows));
}

static int64_t tile_count(const cvk_conv *conv, int32_t rows) {
    return conv->n * tiles_along(conv, CVK_H, rows) * tiles_along(conv, CVK_W, rows);
}

static int64_t patch_lines(const cvk_conv *conv, int32_t rows) {
    return ((int64_t)WARPS * rows + cvk_period_reach(conv, CVK_H) - 1) *
           (TILE_WIDTH + cvk_period_reach(conv, CVK_W) - 1);
}

static int64_t filter_lines(const cvk_conv *conv) {
    return cvk_ceil_div(conv->c, CHUNK) * cvk_volume(conv->taps) * conv->k;
}

static int64_t shared_bytes(const cvk_conv *conv, int32_t rows) {
    return (patch_lines(conv, rows) + filter_lines(conv)) * LINE_BYTES;
}

static int64_t block_count(const cvk_gpu *gpu, const cvk_conv *conv, int32_t rows) {
    const int64_t per_sm =
        cvk_min(MOST_BLOCKS_PER_SM, gpu->shared_per_sm / (shared_bytes(conv, rows) + CVK_SHARED_RESERVED));
    return cvk_min(tile_count(conv, rows), per_sm * gpu->sms);
}

static bool accepts(const cvk_primitive *primitive) {
    const cvk_conv *conv = &primitive->conv;
    cvk_product product;
    if (conv->k > MOST_CHANNELS || primitive->tabulated || cvk_has_epilogue(&conv->epilogue) || conv->groups > 1 ||
        !cvk_describe_product(primitive, &product))
        return false;
    for (int axis = CVK_H; axis <= CVK_W; axis++)
        if (conv->stride[axis] > 1 || conv->dilation[axis] > 1 ||
            conv->upsample[axis] > cvk_min(conv->taps[axis], MOST_PHASES) ||
            cvk_period_reach(conv, axis) > MOST_REACH || conv->output[axis] > INT32_MAX / 2)
            return false;
    const bool is_2d = conv->output[CVK_D] == 1 && conv->taps[CVK_D] == 1 && conv->pad[CVK_D] == 0;
    return is_2d && cvk_volume(conv->taps) > 1 && cvk_volume(conv->upsample) <= MOST_PHASES &&
           cvk_type_bytes(product.type) == 2 && conv->c % 8 == 0 && cvk_view_is_aligned(&conv->in, 16);
}

static double estimate(const cvk_gpu *gpu, const cvk_conv *conv, int32_t rows) {
    const double per_mma = 2.2 * 2048 / cvk_matrix_products_per_clock(gpu), per_line = 3, load_latency = 1500;
    const double chunks = (double)cvk_ceil_div(conv->c, CHUNK);
    const double mmas = (double)(cvk_volume(conv->taps) * cvk_ceil_div(conv->c, 32)) * WARPS * rows *
                        (conv->upsample[CVK_W] == 2 && conv->k <= 4 ? 1.2 : 2);
    const double working = mmas * per_mma * (1 + 1.0 / rows) + chunks * (double)patch_lines(conv, rows) * per_line;
    const int64_t tiles = tile_count(conv, rows);
    const double clocks = (double)cvk_ceil_div(tiles, gpu->sms) * working +
                          (double)cvk_ceil_div(tiles, block_count(gpu, conv, rows)) * chunks * load_latency;
    const double filter_seconds = 320 * (double)filter_lines(conv) / gpu->clock_hz; /* nothing overlaps its load */
    return CVK_LAUNCH_SECONDS + filter_seconds +
           cvk_overlapped(clocks / gpu->clock_hz, cvk_conv_bytes(conv) / gpu->bytes_per_second);
}

static void list(const cvk_listing *listing, const cvk_primitive *primitive) {
    if (!accepts(primitive)) return;
    for (const int32_t *rows = row_counts; rows < row_counts + CVK_COUNT(row_counts); rows++) {
        if (shared_bytes(&primitive->conv, *rows) > listing->gpu->shared_per_block) continue;
        cvk_kernel kernel = {.seconds = estimate(listing->gpu, &primitive->conv, *rows), .uses_matrix_units = true};
        snprintf(kernel.name, sizeof kernel.name, "narrow_mma_%d", *rows);
        cvk_list_kernel(listing, &kernel, rows, sizeof *rows);
    }
}

static void configure(const cvk_gpu *gpu, const cvk_step *step, const void *chosen, cvk_program *program,
                      cvk_launch *launch) {
    const int32_t rows = *(const int32_t *)chosen;
    const cvk_conv *conv = &step->primitive.conv;
    cvk_define_type(program, "IN_TYPE", conv->in.place.type);
    cvk_define_type(program, "OUT_TYPE", conv->out.place.type);
    cvk_define(program, "WARPS", WARPS);
    cvk_define(program, "ROWS", rows);
    cvk_define(program, "CHANNELS_OUT", conv->k);

    cvk_narrow_arguments *arguments = &launch->arguments.narrow;
    arguments->tiles = (int)tile_count(conv, rows);
    arguments->c = (int)conv->c;
    arguments->chunks = (int)cvk_ceil_div(conv->c, CHUNK);
    arguments->tiles_down = cvk_make_divisor(tiles_along(conv, CVK_H, rows));
    arguments->tiles_across = cvk_make_divisor(tiles_along(conv, CVK_W, rows));
    arguments->in_strides = cvk_strides_of(&conv->in);
    arguments->filter_strides = cvk_strides_of(&conv->filter);
    arguments->out_strides = cvk_strides_of(&conv->out);
    for (int axis = CVK_H; axis <= CVK_W; axis++) {
        const bool is_h = axis == CVK_H;
        cvk_define(program, is_h ? "TAPS_H" : "TAPS_W", conv->taps[axis]);
        cvk_define(program, is_h ? "UP_H" : "UP_W", conv->upsample[axis]);
        cvk_define(program, is_h ? "PAD_H" : "PAD_W", cvk_spare_pad(conv, axis));
        arguments->pad[!is_h] = (int)cvk_whole_pad(conv, axis);
        arguments->input[!is_h] = (int)conv->input[axis];
        arguments->output[!is_h] = (int)conv->output[axis];
    }
    launch->blocks[0] = (unsigned)block_count(gpu, conv, rows);
    launch->blocks[1] = 1;
    launch->threads = 32 * WARPS;
    launch->shared_bytes = (unsigned)shared_bytes(conv, rows);
}

const cvk_kernel_source cvk_narrow_source = {"narrow", 1 << CVK_CONTRACT, list, configure};
