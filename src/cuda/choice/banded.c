/* The kernels of banded.cu. */
#include "core/arithmetic.h"
#include "cuda/choice/banded_tiling.h"

enum { SPARE_REGISTERS = 52 };

/* COPIES_ROWS in banded.cu. */
static bool copies_rows(const cvk_band_tiling *tiling) {
    return cvk_band_distances(tiling) % 2 == 0 && cvk_band_distances(tiling) > 2 && tiling->first_distance == 0;
}

/* For one row of the image and one of the filter. */
static double products_along_row(const cvk_band_tiling *tiling) {
    double products = 0;
    for (int32_t block = 0; block < tiling->choice.blocks; block++) {
        const int32_t reach = cvk_band_reach(tiling, block);
        const bool starts_odd = reach && !copies_rows(tiling) && cvk_max(0, block + tiling->first_distance) % 2;
        const int32_t whole = (reach - starts_odd) / 2;
        products += whole + (reach - 2 * whole) * CVK_HALF_PRODUCT;
    }
    return products;
}

static bool count(cvk_band_tiling *tiling, cvk_band_work *work) {
    const cvk_band_choice *choice = &tiling->choice;
    const cvk_conv *conv = tiling->conv;
    const int64_t rows = choice->strip_rows, taps = conv->taps[CVK_H], distances = cvk_band_distances(tiling);
    const int64_t items = (int64_t)choice->channels * choice->down * choice->across, sums = 4 * rows * choice->blocks;
    tiling->choice.copies_rows = copies_rows(tiling);
    const int64_t band_words = copies_rows(tiling) ? distances : cvk_max(distances, 2 * distances - 2);
    const int64_t row_loads = copies_rows(tiling) ? tiling->read_blocks : cvk_ceil_div(tiling->read_blocks, 2);
    if (sums + cvk_min(rows, taps) * band_words > cvk_band_registers(tiling->gpu) - SPARE_REGISTERS) return false;

    const int64_t offset = conv->pad[CVK_H] - tiling->top;
    const int64_t first = cvk_max(0, offset - tiling->out.rows + rows),
                  end = cvk_min(taps + rows - 1, tiling->in.rows + offset);
    int64_t row_pairs = 0;
    for (int64_t y = 0; y < rows; y++) row_pairs += cvk_max(0, cvk_min(end, y + taps) - cvk_max(first, y));
    const int64_t table_rows = choice->channels * taps, table_words = 8 * distances + 7;
    *work = (cvk_band_work){.products = (double)(items * row_pairs) * products_along_row(tiling),
                            .shared_reads = (double)(items * ((end - first) * 4 * row_loads + taps * band_words +
                                                              2 * rows * choice->blocks)),
                            .other = (double)(items * (3 * sums + 8 * (end - first) + 150)),
                            .setup = 2 * (double)(table_rows * cvk_ceil_div(table_words, 32)),
                            .shared_bytes = 4 * table_rows * table_words};
    return true;
}

static void list(const cvk_listing *listing, const cvk_primitive *primitive) {
    cvk_list_bands(listing, primitive, count);
}

static void configure(const cvk_gpu *gpu, const cvk_step *step, const void *choice, cvk_program *program,
                      cvk_launch *launch) {
    cvk_configure_bands(gpu, step, choice, program, launch, count);
    cvk_define(program, "COPIES_ROWS", ((const cvk_band_choice *)choice)->copies_rows);
}

const cvk_kernel_source cvk_banded_source = {"banded", 1 << CVK_CONTRACT, list, configure};
