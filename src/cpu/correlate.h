/* `correlate` as a matrix product: rows are the output channels, columns are the filter's taps and channels as one
 * axis, and the sum runs over the pixels.
 *
 *     for each work item: a split of the pixels, and ranges of groups, of rows and of panels of columns
 *         for each block of pixels and group  its dy is packed, and stays in L2
 *             for each panel                  its input is packed, and stays in L1
 *                 a strip of tiles down the rows, which adds to the gradient */
#ifndef CVK_CPU_CORRELATE_H
#define CVK_CPU_CORRELATE_H

#include "core/arithmetic.h"
#include "cpu/machine.h"

/* Packed dy up to this size lies on the stack, and more than that in the scratch. */
enum { CVK_STACKED_ROW_FLOATS = 9 * 1024 + 256, CVK_PACKED_COLUMN_FLOATS = 8 * 1024 };

typedef struct {
    const cvk_gradient_tile *tile;
    int32_t threads;
    int64_t width, panels; /* columns of a panel, and their number */
    int64_t block_pixels;
    int64_t splits, group_ranges, row_ranges, panel_ranges;
    int64_t tile_step, row_floats; /* of packed dy: from one tile to the next, and all that a thread holds */
} cvk_correlation;

/* Ranges of rows are multiples of this. */
static inline int64_t cvk_row_granule(const cvk_correlation *cut) { return cut->tile->rows / CVK_TILE_PARTS; }

#endif
