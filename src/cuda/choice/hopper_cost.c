/* The Hopper pipeline's cost model, in clocks of the busiest SM. The constants are a least-squares fit to the times of
 * some 8,000 plans of 160 layers on an H100; docs/gpu.md has the method. */
#include <math.h>

#include "cuda/choice/hopper.h"

/* To ask for a step's rows. TMA is slow over rows that it has to finish with zeros. */
static double issue_clocks(const cvk_conv *conv, const cvk_hopper_choice *choice, double filter_rows) {
    const double rows = choice->tile.m + filter_rows;
    if (choice->gathers) return rows * (2.6 + 3.7 * (16.0 / cvk_copy_bytes(conv) - 1));
    const double ragged = conv->c % choice->tile.k ? 1 / (double)cvk_ceil_div(conv->c, choice->tile.k) : 0;
    return 1.4 * rows + ragged * (2.1 * choice->tile.m + 3.6 * filter_rows);
}

/* To bring them from L2. Neighbouring SMs that want the same rows share one transfer, which a split rules out. */
static double transfer_clocks(const cvk_conv *conv, const cvk_hopper_choice *choice, double filter_rows) {
    const double lines = choice->tile.k / 64.0, sharers = fmin(5, (double)cvk_ceil_div(conv->k, choice->tile.n));
    if (choice->splits > 1) return lines * 2.24 * (choice->tile.m + filter_rows);
    return lines * (2.9 * choice->tile.m / pow(sharers, 1.35) + 0.38 * filter_rows);
}

static double store_clocks(const cvk_conv *conv, const cvk_hopper_choice *choice) {
    const double sums = choice->tile.m * choice->tile.n;
    if (choice->splits > 1) return 0.156 * sums;
    if (choice->staged_columns) return (0.028 + 1.02 / choice->staged_columns) * sums;
    return (cvk_can_store_vectors(conv) ? 0.107 : 0.79) * sums;
}

double cvk_hopper_seconds(const cvk_gpu *gpu, const cvk_conv *conv, const cvk_hopper_choice *choice) {
    const cvk_tile tile = choice->tile;
    const int64_t tiles = cvk_tile_count(conv, tile);
    const int64_t per_sm = cvk_ceil_div(tiles * choice->splits, cvk_sms_for_clusters(gpu, choice->splits));
    const double filter_rows = tile.n / (choice->ring.resident ? (double)cvk_ceil_div(tiles, choice->blocks) : 1);

    const double multiply = 0.96 * tile.m * tile.n * tile.k / cvk_matrix_products_per_clock(gpu);
    const double load =
        cvk_overlapped(issue_clocks(conv, choice, filter_rows), transfer_clocks(conv, choice, filter_rows));
    const double store = store_clocks(conv, choice);
    const double working = (double)per_sm * (choice->steps * cvk_overlapped(multiply, load) + store);

    /* Blocks that share an SM wait at the same time. */
    const double step_latency = fmax(86, 570 / fmax(1, choice->ring.stages - 1));
    const double tile_latency = choice->gathers ? 7.2 * tile.m : 100;
    const double waiting =
        (double)cvk_ceil_div(per_sm, choice->blocks_per_sm) * (choice->steps * step_latency + tile_latency);

    const double on_chip = (working + waiting) / gpu->clock_hz,
                 memory = 1.02 * cvk_conv_bytes(conv) / gpu->bytes_per_second;
    const double drain = (0.5 * store + (choice->splits > 1 ? 280 + 240 * choice->splits : 0)) / gpu->clock_hz;
    return CVK_LAUNCH_SECONDS + drain + cbrt(on_chip * on_chip * on_chip + memory * memory * memory);
}
