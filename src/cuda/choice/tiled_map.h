/* Tensor maps for boxes of an image's pixels. */
#ifndef CVK_CUDA_CHOICE_TILED_MAP_H
#define CVK_CUDA_CHOICE_TILED_MAP_H

#include "cuda/choice/choice.h"

/* A 16-bit image, with its groups along the channels. */
typedef struct {
    const cvk_view *view;
    int64_t n, channels;
    const int64_t *sizes;
} cvk_image;

/* Whether TMA can load it with the channels innermost, or if `planar` with W. */
bool cvk_can_map_image(cvk_image image, bool planar);

/* The axes are channels, W, H, D and the batch, of which `planar` swaps the first two. The box is one element. */
cvk_map_layout cvk_map_image(cvk_image image, bool planar);

#endif
