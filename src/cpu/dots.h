/* `stencil_correlate`: every element of the gradient is a dot product over the pixels.
 *
 *     for each work item: a split of the pixels and a range of units
 *         for each batch of units             their sums stay on the stack, so the result is rounded once
 *             for each block of pixels        which the units share while it is in the cache
 *                 for each unit
 *
 * A unit is one tap and input channel of a panel of groups or output channels, or of a single one if the lanes run
 * along W. */
#ifndef CVK_CPU_DOTS_H
#define CVK_CPU_DOTS_H

#include "cpu/machine.h"

enum { CVK_BATCH_UNITS = 128 };

typedef enum { CVK_LANES_OVER_CHANNELS, CVK_LANES_OVER_GROUPS, CVK_LANES_ALONG_ROWS, CVK_LANE_CHOICES } cvk_lane_choice;

typedef struct {
    cvk_lane_choice lanes;
    int32_t threads;
    int64_t group_width, k_width; /* of a unit */
    int64_t units, blocks;
    int64_t row_pieces, column_pieces; /* along rows: the blocks of one slice of one image */
    int64_t splits, unit_ranges;
} cvk_dots;

typedef struct {
    int64_t in, filter, out;
} cvk_lane_steps;

cvk_lane_steps cvk_dot_lane_steps(const cvk_conv *conv, cvk_lane_choice lanes);

#endif
