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

#include "cpu/staging.h"

enum { CVK_LONGEST_WINOGRAD_STRIP = 96 };

/* A buffer in the scratch. Steps count sums. */
typedef struct {
    int64_t tile_step, point_step;
} cvk_point_buffer;

typedef struct {
    const cvk_tile *tile;
    int64_t outputs, side; /* of a Winograd tile, and its points along one axis */
    int64_t down, across;  /* the tiles of an image */
    int64_t width, panels, bundle_panels;
    int64_t strips, panel_ranges, seats; /* each seat has a part of the scratch and of the items */
    cvk_point_buffer inputs, products;
    int64_t seat_bytes;
} cvk_winograd;

/* Whether the input or the output needs no staging. */
static inline bool cvk_transforms_in_place(const cvk_cpu_kernels *kernels, const cvk_conv *conv, bool output) {
    const cvk_view *view = output ? &conv->out : &conv->in;
    return view->place.type == cvk_sum_type(view->place.type) && view->channel == 1 &&
           (output ? conv->k : conv->c) % kernels->lanes == 0 && !(output && cvk_has_epilogue(&conv->epilogue));
}

#endif
