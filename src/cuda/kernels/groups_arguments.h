/* The parameters of the kernels for thin groups. groups_walk.cuh says what columns, strips and bands are. */
#ifndef CVK_CUDA_KERNELS_GROUPS_ARGUMENTS_H
#define CVK_CUDA_KERNELS_GROUPS_ARGUMENTS_H

#include "arguments.h"

typedef struct {
    cvk_addresses at;
    int images, groups;
    int pad[2];          /* of H and W, in whole periods of the upsampling */
    int rows, band_rows; /* positions along H */
    int walks;           /* over one chunk of channels; in planes these are tiles, and `strips` counts their bands */
    cvk_divisor chunks, strips, row_step;
    cvk_divisor in_period, out_period; /* pixels from one image of a row to the next */
    int in_plane, out_plane;           /* from one channel to the next */
    long long partial_stride;
    cvk_definition conv;
} cvk_groups_arguments;

#endif
