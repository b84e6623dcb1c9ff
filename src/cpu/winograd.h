/* Fused `winograd`:
 *
 *     for each work item: a group, a range of panels and a strip of tiles
 *         transform the strip's input                  to [point][tile][c], in the thread's scratch
 *         for each bundle of output channels
 *             for each point and panel                 one strip of matrix tiles, to [point][tile][bundle]
 *             transform those products to the output, with the epilogue
 *
 * The packed filter streams through once for each strip. */
#ifndef CVK_CPU_WINOGRAD_H
#define CVK_CPU_WINOGRAD_H

#include "cpu/tile_runs.h"

enum { CVK_LONGEST_WINOGRAD_STRIP = 96 };

typedef struct {
    const cvk_tile *tile;
    int64_t outputs, side; /* of a Winograd tile, and its points along one axis */
    int64_t down, across;  /* the tiles of an image */
    int64_t width, panels, bundle_panels;
    int64_t strips, panel_ranges, seats; /* each seat has a part of the scratch and of the items */
    cvk_tiled_image input, output;       /* their points lie in the scratch */
    int64_t seat_bytes;
} cvk_winograd;

#endif
