/* The Hopper pipeline's cost model, in clocks of the busiest SM. The constants are a least-squares fit to measured
 * times on an H100; docs/gpu.md has the method. */
#include <math.h>

#include "cuda/choice/hopper.h"

/* The rows of shared memory that a step fills for an operand. */
static double rows_of(int32_t extent, int32_t box, int32_t depth) {
    return box ? (double)(cvk_ceil_div(extent, box) * depth) : extent;
}

/* The share of the image's rows that are padding: on average, or in `correlate`, where a tile keeps its taps, for the
 * worst tap. */
static double padded_share(const cvk_product *product) {
    const cvk_conv *conv = &product->envelope;
    double inside = 1;
    for (int axis = 0; axis < CVK_AXES; axis++) {
        const double reach = (double)((conv->taps[axis] - 1) * conv->dilation[axis] + conv->stride[axis]);
        const double before = fmax(0, (double)conv->pad[axis]),
                     after = fmax(0, (double)(cvk_axis_reach(conv, axis) - conv->input[axis]));
        const double lost =
            product->correlates
                ? fmax(before, after)
                : (before * (before + (double)conv->dilation[axis]) + after * (after + (double)conv->dilation[axis])) /
                      (2 * (reach + (double)conv->dilation[axis]));
        inside *= fmax(0, 1 - lost / (double)(conv->output[axis] * conv->stride[axis]));
    }
    return 1 - inside;
}

/* To ask for a step's rows. TMA is slow over rows that it has to fill or finish with zeros. */
static double issue_clocks(const cvk_product *product, const cvk_hopper_choice *choice, double b_share, double kept) {
    const cvk_tile tile = choice->tile;
    const double a_rows = rows_of(choice->a_box && choice->a_box < 64 ? choice->a_box : tile.m, choice->a_box, tile.k);
    const double b_rows = b_share * rows_of(tile.n, choice->b_box, tile.k);
    if (choice->loader == CVK_LOADS_PLANES) {
        /* Copies under 16 bytes pass through what is left of L1, which limits those in flight. */
        const int32_t bytes = cvk_planar_copy(product, product->correlates && choice->b_box);
        const double per_row = bytes == 16 ? 3.8 : 52.0 / bytes;
        return per_row * a_rows + (product->correlates && !choice->b_box ? per_row : 2.6) * b_rows;
    }
    if (choice->loader == CVK_GATHERS)
        return a_rows * (3.4 * 16 / product->a_copy - 1.14) + b_rows * (4.1 * 16 / product->b_copy - 1.07);
    const int64_t c = product->conv->c;
    const double ragged = !product->correlates && c % tile.k ? 1 / (double)cvk_ceil_div(c, tile.k) : 0;
    const double padded = fmax(0, 1 - (1 - padded_share(product)) / kept);
    const bool overhangs = choice->b_box && tile.n % choice->b_box;
    return 1.2 * a_rows + (overhangs ? 3.2 : 0.61) * b_rows + ragged * (6.1 * a_rows + 3.3 * b_rows) +
           padded * (product->correlates ? 5.3 * b_rows : 4.7 * a_rows);
}

/* To bring them from L2. SMs that want the same rows at the same time share one transfer, which a split's cluster rules
 * out. The larger the tensors, the further blocks drift apart. */
static double transfer_clocks(const cvk_gpu *gpu, const cvk_product *product, const cvk_hopper_choice *choice,
                              double b_share) {
    const cvk_tile tile = choice->tile;
    const double lines = (double)(tile.k * cvk_type_bytes(product->type)) / 128,
                 size = product->bytes / (product->bytes + 50e6);
    const double across = (double)cvk_ceil_div(product->columns, tile.n);
    const double down = fmin((double)cvk_ceil_div(product->rows, tile.m), fmax(1, gpu->sms / across));
    if (choice->cluster > 1) return lines * (2.41 + 0.969 * size) * (tile.m + tile.n);
    if (product->correlates)
        return lines * ((0.53 + 0.84 * size + 0.18 / across) * tile.m + (0.82 + 2.6 * size + 0.6 / down) * tile.n);
    return lines * ((0.45 + 0.57 * size + 2.8 / (choice->paired ? fmin(across, 4.3) : across)) * tile.m +
                    (0.14 + 0.92 * size + 0.22 * fmin(across, 16) + 0.17 / down + (choice->b_box ? 0.018 : 0)) *
                        b_share * tile.n);
}

static double store_clocks(const cvk_product *product, const cvk_hopper_choice *choice) {
    const double sums = choice->tile.m * choice->tile.n;
    if (choice->cluster > 1) return 0.175 * sums;
    /* Short of registers, a thread has half as many single elements under way. */
    const bool is_cramped =
        choice->stored_run == 1 && (sums >= 128 * 128 * choice->warpgroups || choice->blocks_per_sm > 1);
    /* One warpgroup alone waits for its own stores. */
    if (choice->stored_run)
        return (is_cramped ? 1.25 : 1) * (0.045 + 0.184 / choice->stored_run) * (1 + 0.508 / choice->warpgroups) * sums;
    const double widening = cvk_type_bytes(cvk_result_view(product)->place.type) == 4 && !product->correlates ? 2 : 1;
    if (choice->staged_columns) return (0.055 * widening + 0.43 / choice->staged_columns) * sums;
    if (choice->splits > 1) return 0.082 * sums;
    const double used =
        fmin(1, (double)product->columns / choice->tile.n) * fmin(1, (double)product->rows / choice->tile.m);
    return (product->vector_stores ? 0.111 * widening : 0.1 + 0.69 * used) * sums;
}

double cvk_hopper_seconds(const cvk_gpu *gpu, const cvk_product *product, const cvk_hopper_choice *choice) {
    const cvk_tile tile = choice->tile;
    const int64_t tiles = cvk_tile_count(product, tile),
                  parts = choice->spreads_phases ? product->phases : choice->splits;
    const int64_t per_sm = cvk_ceil_div(tiles * parts, cvk_sms_for_clusters(gpu, choice->cluster));
    const double b_share = choice->ring.resident ? 1 / (double)cvk_ceil_div(tiles, choice->blocks) : 1;
    const double stores = choice->spreads_phases ? 1 : (double)product->phases;

    /* An SM with several tiles gets short ones too. */
    double kept;
    cvk_cropped_axis(product, choice, &kept);
    const double steps = choice->steps * (per_sm == 1 ? 1 : choice->spreads_phases ? 0.968 : kept);

    const double multiply =
        0.507 * tile.m * tile.n * (double)(tile.k * cvk_type_bytes(product->type)) / cvk_matrix_products_per_clock(gpu);
    const double load =
        cvk_overlapped(issue_clocks(product, choice, b_share, kept), transfer_clocks(gpu, product, choice, b_share));
    const double store = store_clocks(product, choice) * (cvk_has_residual(product) ? 2 : 1);

    /* Teams, and blocks that share an SM, store while the others multiply. */
    const double multiplying = steps * cvk_overlapped(multiply, load), storing = stores * store;
    const double hidden = choice->teams > 1 ? 0.559 : choice->blocks_per_sm > 1 ? 0.032 : 0;
    const double working = (double)per_sm * (multiplying + storing - hidden * fmin(multiplying, storing));

    /* Blocks that share an SM wait at the same time. */
    const double step_latency = (choice->warpgroups == 1 ? 12 : 5.1) + 440 / fmax(1, choice->ring.stages - 1);
    const double tile_latency = stores * (choice->loader == CVK_GATHERS ? 10 * tile.m
                                          : product->phases > 1         ? 460
                                          : choice->splits > 1          ? 720
                                                                        : 200);
    const double waiting = (double)cvk_ceil_div(per_sm, choice->blocks_per_sm) * (steps * step_latency + tile_latency);

    const double on_chip = (working + waiting) / gpu->clock_hz, memory = 0.999 * product->bytes / gpu->bytes_per_second;
    const double drain = (0.68 * store + (choice->cluster > 1 ? 100 + 78 * choice->cluster
                                          : choice->paired    ? 160
                                                              : 0)) /
                         gpu->clock_hz;
    return 1.08 * CVK_LAUNCH_SECONDS + drain + cbrt(on_chip * on_chip * on_chip + memory * memory * memory);
}
