/* `correlate` as a matrix product: rows are the output channels, columns are the filter's taps and channels as one
 * axis, and the sum runs over the pixels.
 *
 *     for each work item: a split of the pixels, and ranges of groups, of rows and of panels of columns
 *         for each block of pixels and group  its dy is packed, and stays in L2
 *             for each panel                  its input is packed, and stays in L1
 *                 a strip of tiles down the rows, which adds to the gradient
 *
 * Each split has partial sums of its own, or all add to the one gradient with atomics. */
#ifndef CVK_CPU_CORRELATE_H
#define CVK_CPU_CORRELATE_H

#include "core/arithmetic.h"
#include "cpu/machine.h"

/* Packed dy up to this size lies on the stack, and more than that in the scratch. */
enum { CVK_STACKED_ROW_BYTES = 37 * 1024, CVK_PACKED_COLUMN_BYTES = 32 * 1024 };

typedef struct {
    const cvk_gradient_tile *tile;
    int32_t threads;
    int64_t element_bytes;
    int64_t width, panels; /* columns of a panel, and their number */
    int64_t block_pixels;
    int64_t splits, group_ranges, row_ranges, panel_ranges;
    int64_t tile_step; /* elements from one tile of packed dy to the next */
    int64_t row_bytes; /* of all the packed dy that a thread holds */
} cvk_correlation;

/* Ranges of rows are multiples of this. */
static inline int64_t cvk_row_granule(const cvk_correlation *cut) { return cut->tile->rows / CVK_TILE_PARTS; }

#endif
