/* The parameters of the stem kernels. */
#ifndef CVK_CUDA_KERNELS_STEM_ARGUMENTS_H
#define CVK_CUDA_KERNELS_STEM_ARGUMENTS_H

#include "arguments.h"

/* Within one image, offsets fit 32 bits. */
typedef struct {
    long long outer;
    int channel, axis[3];
} cvk_stem_strides;

typedef struct {
    cvk_addresses at;
    int tiles, k;
    int input[3], pad[3]; /* along W they count elements of a row, and the padding takes in the patch's lead */
    int output[3];
    int first_tap; /* its offset in the filter, which is not 0 if the taps are mirrored */
    cvk_divisor tile_counts[3];
    long long partial_stride;
    cvk_stem_strides in_strides, filter_strides, out_strides;
    cvk_definition conv;
} cvk_stem_arguments;

#endif
