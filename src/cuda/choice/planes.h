/* How the kernels of planes.cu and planes_correlate.cu cut a layer. planes.cuh and planes_region.cuh explain the terms.
 */
#ifndef CVK_CUDA_CHOICE_PLANES_H
#define CVK_CUDA_CHOICE_PLANES_H

#include "cuda/choice/choice.h"

typedef struct {
    int32_t tile[2]; /* rows and columns */
    int32_t most_threads;
    int32_t persistent; /* all blocks are resident at once, and take many steps */
} cvk_planes_choice;

typedef struct {
    int32_t extent, spread, blocks, advance, window;
    int32_t used; /* elements of the window that are not always padding */
} cvk_planes_axis;

typedef struct {
    cvk_planes_axis axes[2];
    int32_t size; /* of an element */
    int32_t row_stride, pitch, plane_pitch, unit, by_rows, chunks, bytes;
} cvk_planes_region;

typedef struct {
    const cvk_conv *conv;
    bool correlates, staged;
    cvk_planes_choice choice;
    cvk_planes_region in, out;
    int32_t planes, threads, stages, blocks_per_sm, shared_bytes;
    int64_t channel_blocks, steps;
    int64_t parts; /* that the steps are shared out in: all steps, or in correlating those of the same channels */
} cvk_planes_tiling;

static inline int32_t cvk_planes_reach(const cvk_planes_axis *axis) {
    return (axis->spread - 1) * axis->advance + axis->window;
}

/* False if the choice does not suit the layer or the card. */
bool cvk_tile_planes(const cvk_gpu *gpu, const cvk_primitive *primitive, const cvk_planes_choice *choice,
                     cvk_planes_tiling *tiling);

double cvk_planes_seconds(const cvk_gpu *gpu, const cvk_planes_tiling *tiling);

#endif
