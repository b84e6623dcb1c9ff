/* The Hopper pipeline's cost model, in clocks of the busiest SM. */
#include <math.h>

#include "core/arithmetic.h"
#include "cuda/choice/hopper.h"

double cvk_hopper_seconds(const cvk_gpu *gpu, const cvk_conv *conv, const cvk_hopper_choice *choice) {
    const double m = choice->tile.m, n = choice->tile.n, k = choice->tile.k;
    const int64_t tiles = cvk_tile_count(conv, choice->tile);
    const double per_sm = (double)cvk_ceil_div(tiles * choice->splits, gpu->sms);
    const double rounds = (double)cvk_ceil_div(tiles, choice->blocks);
    const double rows = m + (choice->ring.resident ? n / rounds : n);
    const double multiply = m / 64 * k / 16 * fmax(n / 2, 16 + n / 4);
    const double load = choice->gathers ? rows * 48.0 / cvk_copy_bytes(conv) + 100 : rows * fmax(1.5, k / 32);
    const double store = m * n / (choice->staged_columns ? 32 : 20) * (choice->splits > 1 ? 2 : 1);
    const double latency = fmax(150, 1400.0 / choice->ring.stages);
    const double busy = per_sm * (choice->steps * cvk_overlapped(multiply, load) + store / choice->blocks_per_sm);
    const double waiting = rounds * (choice->steps * latency + store + 200);
    const double clocks = fmax(busy, waiting) + (choice->splits > 1 ? 1200 : 0);
    return CVK_LAUNCH_SECONDS + cvk_overlapped(clocks / gpu->clock_hz, cvk_conv_bytes(conv) / gpu->bytes_per_second);
}
