/* What the depthwise kernels take, in registers and in time. The constants are fitted to plans timed on an H100. */
#include <math.h>

#include "core/arithmetic.h"
#include "core/types.h"
#include "cuda/choice/depthwise.h"
#include "cuda/choice/taps.h"

static int64_t row_pixels(const cvk_depthwise_grid *grid) {
    return grid->choice.columns * grid->conv->upsample[CVK_H] * grid->conv->upsample[CVK_W];
}

static int64_t tile_steps(const cvk_depthwise_grid *grid) { return grid->choice.tile_rows + grid->lags - 1; }

static int64_t epilogue_registers(const cvk_depthwise_grid *grid) {
    const cvk_epilogue *epilogue = &grid->conv->epilogue;
    const int64_t terms = !!(epilogue->features & CVK_BIAS) + !!(epilogue->features & CVK_CHANNEL_SCALES);
    return terms * grid->choice.vector + (epilogue->features & CVK_RESIDUAL ? 8 : 0) +
           (epilogue->activation > CVK_HSWISH ? 4 : 0);
}

int64_t cvk_depthwise_registers(const cvk_depthwise_grid *grid) {
    const cvk_conv *conv = grid->conv;
    const int64_t vector = grid->choice.vector, taps = cvk_volume(conv->taps), inputs = grid->lines * grid->span;
    if (!grid->choice.tile_rows)
        return (taps + grid->lags * row_pixels(grid) + inputs) * vector + 30 + 4 * (conv->taps[CVK_D] - 1) +
               epilogue_registers(grid);
    const int64_t patch = tile_steps(grid) * inputs * grid->pixel_bytes / 128;
    return patch + (taps + cvk_min(grid->choice.tile_rows, grid->lags) * row_pixels(grid)) * vector + 24 +
           epilogue_registers(grid);
}

/* What one warp asks of its SM and of memory. */
typedef struct {
    double instructions;
    double waits;       /* for memory, one after another */
    double cache_lines; /* that L1 looks up */
    double traffic;     /* over the bytes that must move */
} warp_load;

static double row_products(const cvk_depthwise_grid *grid) {
    return (double)(cvk_volume(grid->conv->taps) * grid->choice.columns * grid->choice.vector);
}

/* Whether a pixel's channels end within a burst of the card's memory, and again if within a sector. */
static double misfit(const cvk_depthwise_grid *grid) {
    const int64_t bytes = grid->conv->groups * cvk_type_bytes(grid->conv->in.place.type);
    return (bytes % 64 != 0) + (bytes % 32 != 0) / 2.0;
}

/* For each pixel that a thread stores. */
static double finishing_instructions(const cvk_depthwise_grid *grid) {
    static const double activations[] = {
        [CVK_RELU] = 1, [CVK_CLAMP] = 2, [CVK_HSWISH] = 5, [CVK_SILU] = 8, [CVK_GELU] = 28};
    const cvk_epilogue *epilogue = &grid->conv->epilogue;
    return grid->choice.vector *
           (activations[epilogue->activation] + !!epilogue->features + (epilogue->features & CVK_RESIDUAL ? 3 : 0));
}

static warp_load tile_load(const cvk_depthwise_grid *grid) {
    const double start = 42, per_load = 1.5, per_product = 3.5, per_pixel = 2.6, per_filter_line = 0.927,
                 per_misfit = 0.036, per_byte = 0.97, per_live_row = 0.0047;
    const double vector = grid->choice.vector, taps = (double)cvk_volume(grid->conv->taps),
                 rows = grid->choice.tile_rows;
    const double loads = (double)(tile_steps(grid) * grid->lines * grid->span),
                 stores = rows * (double)row_pixels(grid);
    const double lines = (double)grid->pixel_bytes / 128;
    const double filter_lines = fmin(32, lines * taps) * fmin(1, (double)grid->vectors / 32);
    return (warp_load){
        .instructions = start + (loads + taps) * (per_load + vector) + rows * row_products(grid) * per_product +
                        stores * (per_pixel + finishing_instructions(grid)),
        .waits = 1,
        .cache_lines = (loads + stores) * (lines + misfit(grid) / 2) + per_filter_line * taps * filter_lines,
        .traffic = per_byte + per_misfit * misfit(grid) + per_live_row * rows,
    };
}

/* What one team goes through, on average. */
typedef struct {
    double rows, segments, steps;
} walk_length;

static walk_length length_of(const cvk_depthwise_grid *grid) {
    const cvk_conv *conv = grid->conv;
    const int64_t padding = cvk_max(0, cvk_whole_pad(conv, CVK_H)) / (conv->stride[CVK_H] * conv->dilation[CVK_H]);
    const double trimmed = (double)cvk_min(grid->lags - 1, padding * (grid->correlates ? 1 : 2)); /* of a whole strip */
    const double rows = grid->choice.rows_per_team, height = (double)grid->height;
    const double segments = 1 + (rows - (double)cvk_gcd(grid->choice.rows_per_team, grid->height)) / height;
    return (walk_length){rows, segments, rows + segments * (double)(grid->lags - 1) - rows / height * trimmed};
}

/* Long walks drift apart, until what one brought into L2 for its neighbour is gone. */
static double walk_traffic(const cvk_depthwise_grid *grid, const walk_length *length) {
    const double per_byte = 1.01, per_drift = 0.18, per_halo = 0.11, per_misfit = 0.11, drift_steps = 24;
    const double per_read_byte = 0.993, per_read_halo = 1.23, per_read_misfit = 0.14, per_read_drift = 0.04;
    const double drift = length->steps / (length->steps + drift_steps),
                 halo = fmax(0, length->steps / length->rows - 1);
    const double straddled = misfit(grid) * 128 / (double)grid->pixel_bytes;
    if (!grid->correlates) return per_byte + per_halo * halo + drift * (per_drift + per_misfit * straddled);
    return per_read_byte + per_read_halo * halo +
           (grid->choice.whole_pixels ? 0 : drift * (per_read_drift + per_read_misfit * straddled));
}

static warp_load walk_load(const cvk_depthwise_grid *grid) {
    const double start = 160, per_weight = 9.4, per_total = 21, per_segment = 69, per_step = 42, per_input = 1.7,
                 per_pixel = 5.8, per_copy = 12;
    const double per_product = 1.4, per_skipped_product = 1.5, per_gradient_product = 1.27;
    const cvk_depthwise_choice *choice = &grid->choice;
    const walk_length length = length_of(grid);
    const double vector = choice->vector, taps = (double)cvk_volume(grid->conv->taps);
    const double inputs = (double)(grid->lines * grid->span + (grid->correlates ? choice->columns : 0));
    const double copies = (double)cvk_depthwise_stage_bytes(grid) / (double)(32 * grid->chunk_bytes);
    const double stores = grid->correlates ? 0 : length.rows * (double)row_pixels(grid);
    const double idle_share = !choice->skips ? 1 : grid->correlates ? 0 : 1 / (double)grid->conv->taps[CVK_W];
    const double products = (length.rows + (length.steps - length.rows) * idle_share) * row_products(grid);
    return (warp_load){
        .instructions = start + taps * vector * (grid->correlates ? per_total : per_weight) +
                        length.segments * per_segment +
                        length.steps * (per_step + inputs * per_input * (1 + vector) + copies * per_copy) +
                        products * (grid->correlates ? per_gradient_product
                                    : choice->skips  ? per_skipped_product
                                                     : per_product) +
                        stores * (per_pixel + finishing_instructions(grid)),
        .waits = 1 + (length.steps - 1) / (choice->stages - 1),
        .cache_lines = (length.steps * inputs * 2 + stores + taps * 4) * (double)grid->pixel_bytes / 128,
        .traffic = walk_traffic(grid, &length),
    };
}

double cvk_depthwise_seconds(const cvk_gpu *gpu, const cvk_depthwise_grid *grid) {
    const double start = 2.5e-6, per_wait = 1300, per_lone_instruction = 1.2, per_line = 0.76, per_empty_slot = 0.48,
                 per_wave = 130, per_sum_start = 2.4e-7;
    const warp_load load = grid->choice.tile_rows ? tile_load(grid) : walk_load(grid);
    const int64_t blocks = cvk_ceil_div(grid->team_blocks * grid->teams, gpu->sms),
                  slots = cvk_depthwise_blocks_per_sm(gpu, grid);
    const double waves = (double)cvk_ceil_div(blocks, slots), warps = (double)(blocks * grid->choice.warps);
    /* The blocks of a last wave gather on the SMs that were free first. */
    const double bunched = waves > 1 ? per_empty_slot * (waves * (double)(slots * grid->choice.warps) - warps) : 0;
    const double turns = (ceil(warps / 4) + bunched / 4) * 128 / cvk_float_products_per_clock(gpu);
    const double issuing = load.instructions * fmax(turns, waves * per_lone_instruction) + waves * per_wave;
    const double clocks =
        cvk_overlapped(cvk_overlapped(issuing, per_line * load.cache_lines * warps), waves * load.waits * per_wait);
    const double moving = load.traffic * cvk_conv_bytes(grid->conv) / gpu->bytes_per_second;
    return start + (grid->correlates ? per_sum_start : 0) + cvk_overlapped(clocks / gpu->clock_hz, moving);
}
