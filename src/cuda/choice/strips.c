/* The kernels of strips.cu, named strips_P_xB for P planes to a block and rows cut up so that an SM gets B blocks. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "core/arithmetic.h"
#include "core/types.h"
#include "cuda/choice/strips_layout.h"
#include "cuda/choice/wgmma.h"

enum { THREADS = 128, MOST_PLANES = 4, ELEMENT_BYTES = 2 };
enum { FEWEST_STAGES = 2, MOST_STAGES = 16, BARRIER_BYTES = 16 * MOST_STAGES, BYTES_IN_FLIGHT = 32768 };

typedef struct {
    int32_t planes, per_sm;
} strips_choice;

static const int32_t block_counts[] = {1, 2, 3, 4, 6};

/* wgmma reads 64 rows of the last box, however few it has. */
static int64_t fixed_bytes(const cvk_strip_layout *layout) {
    return cvk_max(layout->filter_bytes + layout->planes * layout->exchange_bytes,
                   CVK_STRIP_PIXELS * layout->box * ELEMENT_BYTES) +
           BARRIER_BYTES;
}

/* Of the input, for each plane of the output. */
static double loaded_planes(const cvk_strip_layout *layout) {
    return (double)(cvk_strip_reach(&layout->conv, CVK_D) + layout->planes - 1) / (double)layout->planes;
}

/* A deeper ring than keeps memory busy only lets blocks drift apart, and delays the first rows. */
static int64_t stage_count(const cvk_gpu *gpu, const cvk_strip_layout *layout) {
    const int64_t room = cvk_min(gpu->shared_per_block, gpu->shared_per_sm / layout->per_sm - CVK_SHARED_RESERVED);
    const double ahead = ceil(BYTES_IN_FLIGHT * loaded_planes(layout) / (double)(layout->per_sm * layout->stage_bytes));
    const int64_t useful = cvk_min(MOST_STAGES, (int64_t)ahead + 1 + (layout->planes - 1) * layout->chunks);
    return cvk_min(useful, (room - fixed_bytes(layout)) / layout->stage_bytes);
}

static int64_t ring_bytes(const cvk_gpu *gpu, const cvk_strip_layout *layout) {
    return stage_count(gpu, layout) * layout->stage_bytes;
}

/* Each quarter of an SM has its own registers and takes whole warps. */
static int32_t most_blocks_per_sm(const cvk_strip_layout *layout) {
    const cvk_conv *conv = &layout->conv;
    const int64_t outputs = cvk_ceil_div(conv->k * conv->upsample[CVK_W], THREADS / CVK_STRIP_PIXELS);
    const int64_t registers = layout->columns / 2 + 28 + outputs * (cvk_has_epilogue(&conv->epilogue) ? 8 : 5);
    const int64_t warps = CVK_REGISTERS_PER_SM / 4 / 32 / cvk_round_up(cvk_max(64, registers), 8) * 4;
    return (int32_t)(warps / (layout->planes * THREADS / 32 + 1));
}

static int64_t stack_count(const cvk_strip_layout *layout) {
    return cvk_ceil_div(layout->conv.output[CVK_D], layout->planes);
}

static int64_t column_count(const cvk_strip_layout *layout) {
    return layout->conv.n * stack_count(layout) * layout->strips;
}

static int64_t segment_rows(const cvk_gpu *gpu, const cvk_strip_layout *layout) {
    const int64_t segments = cvk_max(1, (int64_t)gpu->sms * layout->per_sm / column_count(layout));
    return cvk_ceil_div(layout->rows.end - layout->rows.begin, segments);
}

static int64_t segment_count(const cvk_gpu *gpu, const cvk_strip_layout *layout) {
    return cvk_ceil_div(layout->rows.end - layout->rows.begin, segment_rows(gpu, layout));
}

/* In clocks of an SM, which does its blocks' work one after another, but waits for all of them at once. The constants
 * are fitted to times on an H100. */
static double estimate(const cvk_gpu *gpu, const cvk_strip_layout *layout) {
    const cvk_conv *conv = &layout->conv;
    const int64_t blocks = column_count(layout) * segment_count(gpu, layout);
    const double own_rows = (double)segment_rows(gpu, layout),
                 rows = own_rows + (double)cvk_strip_reach(conv, CVK_H) - 1;
    const double steps = (double)(cvk_strip_reach(conv, CVK_D) * layout->chunks), columns = (double)layout->columns;
    const double depth = (double)(layout->boxes * layout->box);
    const double multiply = steps * depth / 16 * fmax(columns / 2, 16 + columns / 4);
    const double collect = 8 * (double)(conv->upsample[CVK_H] * conv->taps[CVK_W] * conv->k);
    const double load = loaded_planes(layout) * (double)(layout->chunks * layout->stage_bytes) / 27;
    const double row = (double)layout->planes * cvk_overlapped(multiply + collect + 60, load);
    const double busy = (double)cvk_ceil_div(blocks, gpu->sms) * (rows * row + (double)layout->filter_bytes / 33);
    const int64_t fitting = gpu->shared_per_sm / (ring_bytes(gpu, layout) + fixed_bytes(layout) + CVK_SHARED_RESERVED);
    const double waves = (double)cvk_ceil_div(blocks, gpu->sms * cvk_min(fitting, most_blocks_per_sm(layout)));
    const double waiting = waves * rows * (280 + multiply + collect);
    const double overlap = (1 - 1 / (double)segment_count(gpu, layout)) * (rows - own_rows) / rows;
    const double reloaded = (layout->planar ? 1.13 : 1) * (1 + 0.8 * overlap);
    const double memory = reloaded * cvk_conv_bytes(conv) / gpu->bytes_per_second * gpu->clock_hz;
    return CVK_LAUNCH_SECONDS + (waves * 1400 + cvk_overlapped(cvk_overlapped(busy, waiting), memory)) / gpu->clock_hz;
}

static bool fits(const cvk_gpu *gpu, cvk_strip_layout layout, int index) {
    if (index == CVK_COUNT(block_counts)) return false;
    layout.per_sm = block_counts[index];
    return layout.per_sm <= most_blocks_per_sm(&layout) && stage_count(gpu, &layout) >= FEWEST_STAGES;
}

/* A ring is sized for its share of an SM, so only counts that the grid comes near are offered. */
static void offer_blocks(const cvk_listing *listing, cvk_strip_layout *layout) {
    const cvk_gpu *gpu = listing->gpu;
    for (int i = 0; fits(gpu, *layout, i); i++) {
        const strips_choice choice = {(int32_t)layout->planes, block_counts[i]};
        layout->per_sm = choice.per_sm;
        if (column_count(layout) > gpu->sms * layout->per_sm && fits(gpu, *layout, i + 1)) continue;
        cvk_kernel kernel = {.seconds = estimate(gpu, layout), .uses_matrix_units = true};
        snprintf(kernel.name, sizeof kernel.name, "strips_%d_x%d", choice.planes, choice.per_sm);
        cvk_list_kernel(listing, &kernel, &choice, sizeof choice);
        if (segment_rows(gpu, layout) == 1) break;
    }
}

/* Whether the next plane of the output meets the same planes of the input, one tap sooner. */
static bool planes_share_loads(const cvk_conv *conv) {
    return conv->taps[CVK_D] > 1 && conv->stride[CVK_D] == conv->dilation[CVK_D];
}

static void list(const cvk_listing *listing, const cvk_primitive *primitive) {
    const cvk_gpu *gpu = listing->gpu;
    cvk_strip_layout layout;
    if (gpu->architecture != CVK_HOPPER || primitive->tabulated || !cvk_lay_out_strips(&primitive->conv, &layout) ||
        (double)layout.conv.n * (double)layout.conv.output[CVK_D] * (double)layout.strips > INT32_MAX)
        return;
    const int64_t planes = planes_share_loads(&layout.conv) ? cvk_min(MOST_PLANES, layout.conv.output[CVK_D]) : 1;
    for (layout.planes = 1; layout.planes <= planes; layout.planes++)
        if (cvk_ceil_div(layout.conv.output[CVK_D], stack_count(&layout)) == layout.planes)
            offer_blocks(listing, &layout);
}

static bool has_depth(const cvk_conv *conv) {
    return conv->input[CVK_D] > 1 || conv->output[CVK_D] > 1 || conv->taps[CVK_D] > 1 || conv->pad[CVK_D];
}

static void define_macros(cvk_program *program, const cvk_strip_layout *layout) {
    const cvk_conv *conv = &layout->conv;
    cvk_define_type(program, "IN_TYPE", conv->in.place.type);
    cvk_define_type(program, "OUT_TYPE", conv->out.place.type);
    cvk_define(program, "CHANNELS_OUT", conv->k);
    cvk_define(program, "TAPS_H", conv->taps[CVK_H]);
    cvk_define(program, "TAPS_W", conv->taps[CVK_W]);
    cvk_define(program, "UP_H", conv->upsample[CVK_H]);
    cvk_define(program, "UP_W", conv->upsample[CVK_W]);
    cvk_define(program, "DILATION_W", conv->dilation[CVK_W]);
    cvk_define(program, "HAS_DEPTH", has_depth(conv));
    cvk_define(program, "PLANES", layout->planes);
    cvk_define(program, "PASSING", !layout->planar && conv->taps[CVK_D] == 1); /* else other blocks want it too */
    cvk_define(program, "ALONG_W", layout->along_w);
    cvk_define(program, "PLANAR_IN", layout->planar);
    cvk_define(program, "PLANAR_OUT", llabs(conv->out.channel) > llabs(conv->out.axis[CVK_W]));
    cvk_define(program, "FILTER_IN_VECTORS", conv->c % 8 == 0 && cvk_view_is_aligned(&conv->filter, 16));
    cvk_define(program, "WHOLE_BOXES", conv->c % layout->box == 0);
    cvk_define(program, "BOX", layout->box);
    cvk_define(program, "BOXES", layout->boxes);
    cvk_define(program, "BLOCKS_PER_SM", most_blocks_per_sm(layout));
    cvk_define_wgmma(program, conv->in.place.type, conv->in.place.type, (int32_t)layout->columns);
}

static cvk_strips_arguments arguments_for(const cvk_gpu *gpu, const cvk_strip_layout *layout) {
    const cvk_conv *conv = &layout->conv;
    const int64_t stages = stage_count(gpu, layout), filter_at = ring_bytes(gpu, layout);
    return (cvk_strips_arguments){
        .c = (int)conv->c,
        .chunks = (int)layout->chunks,
        .boxes = cvk_make_divisor(layout->chunks * layout->boxes),
        .strips = cvk_make_divisor(layout->strips),
        .stacks = cvk_make_divisor(stack_count(layout)),
        .segments = cvk_make_divisor(segment_count(gpu, layout)),
        .first_pixel = (int)layout->first_pixel,
        .strip_step = (int)layout->strip_step,
        .first_row = (int)layout->rows.begin,
        .end_row = (int)layout->rows.end,
        .segment_rows = (int)segment_rows(gpu, layout),
        .input_rows = (int)(layout->along_w ? layout->rows.end : conv->input[CVK_H]),
        .shift = {(int)layout->shift[CVK_H], (int)layout->shift[CVK_W]},
        .output = {(int)conv->output[CVK_H], (int)conv->output[CVK_W]},
        .depth = {(int)conv->input[CVK_D], (int)conv->output[CVK_D], (int)conv->taps[CVK_D], (int)conv->pad[CVK_D],
                  (int)conv->stride[CVK_D], (int)conv->dilation[CVK_D], cvk_make_divisor(conv->upsample[CVK_D])},
        .ring = {(int)stages, (int)layout->stage_bytes,
                 (int)(layout->width * layout->boxes * layout->box * ELEMENT_BYTES),
                 (int)(filter_at + fixed_bytes(layout) - BARRIER_BYTES)},
        .box_bytes = (int)layout->box_bytes,
        .filter_at = (int)filter_at,
        .exchange_at = (int)(filter_at + layout->filter_bytes),
        .filter_strides = cvk_strides_of(&conv->filter),
        .out_strides = cvk_strides_of(&conv->out),
    };
}

static void configure(const cvk_gpu *gpu, const cvk_step *step, const void *chosen, cvk_program *program,
                      cvk_launch *launch) {
    const strips_choice *choice = chosen;
    cvk_strip_layout layout;
    if (!cvk_lay_out_strips(&step->primitive.conv, &layout)) return;
    layout.planes = choice->planes;
    layout.per_sm = choice->per_sm;
    define_macros(program, &layout);
    launch->arguments.strips = arguments_for(gpu, &layout);

    cvk_map_layout *map = &launch->maps[CVK_MAP_A];
    *map = cvk_map_image(cvk_strip_image(&layout.conv), layout.planar);
    map->box[layout.planar] = (uint32_t)(layout.box * (layout.planar ? layout.boxes : 1));
    map->box[!layout.planar] = (uint32_t)layout.width;
    launch->takes_maps = true;
    launch->blocks[0] = (unsigned)(column_count(&layout) * segment_count(gpu, &layout));
    launch->blocks[1] = 1;
    launch->threads = choice->planes * THREADS + 32;
    launch->shared_bytes = launch->arguments.strips.ring.barriers_at + BARRIER_BYTES;
}

const cvk_kernel_source cvk_strips_source = {"strips", 1 << CVK_CONTRACT, list, configure};
