/* The kernels of blocks.cu. Their names run blocks_mma_PIXELSxCHANNELS_wWARPS. */
#include <math.h>
#include <stdio.h>

#include "core/arithmetic.h"
#include "core/normalise.h"
#include "core/types.h"
#include "cuda/choice/matrix.h"

enum { LANES = 4, DEPTH = 32, STAGES = 3, VECTOR = 4 };

typedef struct {
    int32_t pixels, k, warp_pixels, warp_k;
} shape;

static const shape shapes[] = {{128, 128, 64, 32}, {128, 64, 64, 32}, {64, 128, 64, 32},  {64, 64, 32, 32},
                               {32, 128, 32, 32},  {32, 64, 32, 32},  {128, 128, 64, 64}, {160, 64, 32, 64},
                               {192, 64, 64, 32},  {64, 192, 64, 32}, {64, 128, 32, 32},  {0}};

static cvk_tile tile_of(const shape *block) { return (cvk_tile){block->pixels, block->k, DEPTH}; }
static int32_t threads_of(const shape *block) {
    return 32 * (block->pixels / block->warp_pixels) * (block->k / block->warp_k);
}

static void count_words(cvk_view *view) {
    int64_t *strides[] = {&view->group, &view->outer, &view->channel, view->axis, view->axis + 1, view->axis + 2};
    for (int i = 0; i < CVK_COUNT(strides); i++) *strides[i] /= LANES;
}

/* The same product with a word for an element. The output keeps its type, and its `channel` leads to the next block. */
static bool describe_words(const cvk_primitive *bytes, cvk_primitive *words, cvk_product *product) {
    cvk_conv *conv = &words->conv;
    *words = (cvk_primitive){CVK_CONTRACT, .conv = bytes->conv};
    const int32_t alignment = conv->in.place.alignment | conv->filter.place.alignment | conv->out.place.alignment;
    if (alignment % LANES || cvk_type_bytes(conv->out.place.type) != 1 || !cvk_volume(conv->taps)) return false;
    for (cvk_operand operand = CVK_IN; operand < CVK_OPERANDS; operand++) count_words(cvk_view_of(conv, operand));
    conv->c /= LANES;
    conv->in.place.type = conv->filter.place.type = CVK_I32;
    cvk_fold(conv);
    if (cvk_window_pitch(conv, true) != 1 || !cvk_describe_product(words, product)) return false;
    product->taps_fastest = true;
    return true;
}

/* Whether neighbouring pixels come in aligned vectors. */
static bool has_rows(const cvk_conv *conv, const cvk_view *view) {
    const int64_t others =
        conv->output[CVK_W] | view->group | view->outer | view->channel | view->axis[CVK_D] | view->axis[CVK_H];
    return view->axis[CVK_W] == 1 && others % VECTOR == 0 && view->place.alignment >= 16;
}

static int32_t image_run(const cvk_product *product) {
    const cvk_conv *conv = product->conv;
    return conv->taps[CVK_W] == 1 && !cvk_padded_axes(product) && conv->stride[CVK_W] == 1 && has_rows(conv, &conv->in)
               ? VECTOR
               : 1;
}

static int32_t filter_run(const cvk_product *product) {
    const cvk_view *filter = &product->conv->filter;
    return (product->reduction | filter->group | filter->outer) % VECTOR == 0 && filter->place.alignment >= 16 ? VECTOR
                                                                                                               : 1;
}

static int64_t shared_bytes(const cvk_product *product, const shape *block) {
    return cvk_min(STAGES, cvk_gather_steps(product, tile_of(block))) * (block->k + block->pixels + 4) * DEPTH * LANES;
}

static int64_t blocks_for_registers(const shape *block) {
    const int32_t registers = block->warp_pixels * block->warp_k / 32 + 64;
    return CVK_REGISTERS_PER_SM / registers / threads_of(block);
}

/* Sizes that are not compiled in take a few registers more, which the larger warp tiles do not have to spare. */
static int64_t blocks_to_allow(const shape *block, bool fixed_shape) {
    const int64_t blocks = blocks_for_registers(block);
    return blocks - (!fixed_shape && blocks > 2 && block->warp_pixels * block->warp_k > 32 * 32);
}

/* The slower of an SM kept busy and of its blocks one after another, each with its waits. */
static double estimate(const cvk_gpu *gpu, const cvk_product *product, const shape *block, double bytes) {
    const double pixels = block->pixels, k = block->k, steps = (double)cvk_gather_steps(product, tile_of(block));
    const double used = fmin(1, (double)cvk_round_up(product->rows, block->warp_pixels) / pixels);
    const double copies = pixels * (image_run(product) > 1 ? 3 : 7) + k * (filter_run(product) > 1 ? 3 : 6);
    const double step =
        cvk_overlapped(used * pixels * k * DEPTH * LANES / (1.1 * cvk_matrix_products_per_clock(gpu)), copies);
    const double ends = used * pixels * k * 0.075;
    const int64_t per_sm = cvk_ceil_div(cvk_tile_count(product, tile_of(block)), gpu->sms);
    const int64_t together =
        cvk_min(blocks_for_registers(block), gpu->shared_per_sm / (shared_bytes(product, block) + CVK_SHARED_RESERVED));
    const double clocks = cvk_overlapped((double)per_sm * (steps * step + ends),
                                         (double)cvk_ceil_div(per_sm, together) * (steps * (step + 400) + ends + 1500));
    return CVK_LAUNCH_SECONDS + cvk_overlapped(clocks / gpu->clock_hz, 1.05 * bytes / gpu->bytes_per_second);
}

static void list(const cvk_listing *listing, const cvk_primitive *primitive) {
    cvk_primitive words;
    cvk_product product;
    if (!describe_words(primitive, &words, &product)) return;
    for (const shape *block = shapes; block->pixels; block++) {
        if ((block->pixels > 32 && block->pixels >= 2 * product.rows) ||
            (block->k > 64 && block->k >= 2 * product.columns) ||
            shared_bytes(&product, block) > listing->gpu->shared_per_block)
            continue;
        cvk_kernel kernel = {.seconds = estimate(listing->gpu, &product, block, cvk_conv_bytes(&primitive->conv)),
                             .uses_matrix_units = true};
        snprintf(kernel.name, sizeof kernel.name, "blocks_mma_%dx%d_w%d", block->pixels, block->k,
                 threads_of(block) / 32);
        cvk_list_kernel(listing, &kernel, block, sizeof *block);
    }
}

static void configure(const cvk_gpu *gpu, const cvk_step *step, const void *chosen, cvk_program *program,
                      cvk_launch *launch) {
    (void)gpu;
    const shape *block = chosen;
    cvk_primitive words;
    cvk_product product;
    if (!describe_words(&step->primitive, &words, &product)) return;
    cvk_define_tile(program, &product, tile_of(block));
    cvk_define_operands(program, &product, 0, 0);
    cvk_define_type(program, "IMAGE_BYTE", step->primitive.conv.in.place.type);
    cvk_define_type(program, "FILTER_BYTE", step->primitive.conv.filter.place.type);
    cvk_define(program, "GATHER", true);
    cvk_define(program, "PADDED_AXES", cvk_padded_axes(&product));
    cvk_define(program, "ONE_TAP", cvk_volume(words.conv.taps) == 1);
    cvk_define(program, "WARP_PIXELS", block->warp_pixels);
    cvk_define(program, "WARP_K", block->warp_k);
    cvk_define(program, "STAGES", STAGES);
    cvk_define(program, "BLOCKS_PER_SM", blocks_to_allow(block, step->fixed_shape));
    cvk_define(program, "IMAGE_RUN", image_run(&product));
    cvk_define(program, "FILTER_RUN", filter_run(&product));
    cvk_define(program, "STORE_RUN", has_rows(&words.conv, &words.conv.out) ? VECTOR : 1);

    cvk_fill_matrix_arguments(launch, &product, tile_of(block), 1);
    launch->blocks[0] = launch->arguments.matrix.tiles;
    launch->blocks[1] = 1;
    launch->threads = threads_of(block);
    launch->shared_bytes = (unsigned)shared_bytes(&product, block);
}

const cvk_kernel_source cvk_blocks_source = {"blocks", 1 << CVK_BLOCKED_CONTRACT, list, configure};
