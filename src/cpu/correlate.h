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

#include "cpu/slabs.h"

/* Packed dy up to this size lies on the stack, and more than that in the scratch. */
enum { CVK_STACKED_ROW_BYTES = 37 * 1024, CVK_PACKED_COLUMN_BYTES = 32 * 1024 };

typedef struct {
    cvk_slicing slicing;
    int64_t channels, pitch; /* of x at a time */
    int64_t bytes;           /* of each thread's scratch */
} cvk_gradient_staging;

typedef struct {
    const cvk_gradient_tile *tile;
    int32_t threads;
    int64_t element_bytes;
    int64_t width, panels; /* columns of a panel, and their number */
    int64_t block_pixels;
    int64_t splits, group_ranges, row_ranges, panel_ranges;
    int64_t tile_step; /* elements from one tile of packed dy to the next */
    int64_t row_bytes; /* of all the packed dy that a thread holds */
    bool is_staged;
    cvk_gradient_staging staging; /* zeros unless it is */
} cvk_correlation;

static inline int64_t cvk_correlation_seat_bytes(const cvk_correlation *cut) {
    return cut->staging.bytes + (cut->row_bytes > CVK_STACKED_ROW_BYTES ? cut->row_bytes : 0);
}

/* Ranges of rows are multiples of this. */
static inline int64_t cvk_row_granule(const cvk_correlation *cut) { return cut->tile->rows / CVK_TILE_PARTS; }

/* ---- Staging ---- */

/* Fills in cut->staging. Returns false if a slab's input is too large. */
bool cvk_plan_gradient_staging(const cvk_cpu_kernels *kernels, const cvk_conv *conv, cvk_correlation *cut);

/* One thread's. Staged dy and staged x take turns in its room, after a fetch list. */
typedef struct {
    const cvk_cpu_kernels *kernels;
    const cvk_conv *conv;
    const cvk_correlation *cut;
    const cvk_operands *operands;
    char *room;
} cvk_gradient_stager;

typedef struct {
    cvk_slab slab;
    cvk_conv conv; /* as staged */
} cvk_gradient_slab;

void cvk_find_gradient_slab(const cvk_gradient_stager *self, int64_t index, cvk_gradient_slab *found);

/* `first` is a channel. The first packs dy, and the second returns where x lies. */
void cvk_stage_rows(const cvk_gradient_stager *self, const cvk_gradient_slab *slab, int64_t group, int64_t first,
                    cvk_row_packing packing);
const char *cvk_stage_columns(const cvk_gradient_stager *self, const cvk_gradient_slab *slab, int64_t group,
                              int64_t first);

/* List what those two will read. */
void cvk_fetch_rows(const cvk_gradient_stager *self, cvk_fetch_list *list, const cvk_gradient_slab *slab, int64_t group,
                    cvk_range k);
void cvk_fetch_columns(const cvk_gradient_stager *self, cvk_fetch_list *list, const cvk_gradient_slab *slab,
                       int64_t group, int64_t first);

#endif
