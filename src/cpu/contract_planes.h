/* `contract` with one tap on planes, as a 1x1 layer in NCHW. A matrix tile's operands change places: its lanes run over
 * the pixels and its rows over the output channels, so nothing is transposed.
 *
 *     for each stretch of a line of pixels     its tiles fetch the next one's input and output, plane by plane
 *         for each panel of pixels             its input is packed as [c][pixel]
 *             strips of tiles down the thread's output channels */
#ifndef CVK_CPU_CONTRACT_PLANES_H
#define CVK_CPU_CONTRACT_PLANES_H

#include "cpu/staging.h"

typedef struct {
    const cvk_tile *tile;
    int64_t width, line_panels, stretch_panels;
    int64_t channel_ranges, pixel_ranges; /* a seat has one of each */
    int64_t seat_bytes;
    bool fetches_images;
    bool streams_filter; /* a seat's part of it does not stay in L2 */
} cvk_plane_sweep;

#endif
