#ifndef CVK_CUDA_KERNELS_PLANES_ARGUMENTS_H
#define CVK_CUDA_KERNELS_PLANES_ARGUMENTS_H

#include "arguments.h"

/* Shared memory starts with zeros, which stand for a row of padding. */
enum { CVK_PLANES_ZERO_BYTES = 256 };

typedef struct {
    long long image, channel;
} cvk_plane_strides;

/* planes.cuh explains the terms. */
typedef struct {
    cvk_addresses at;
    int channels;
    int steps, longer_blocks; /* that each block takes, and how many blocks take one more */
    cvk_divisor images;
    cvk_plane_strides in, out;
    long long filter_stride, partial_stride;
    cvk_definition conv; /* for planes_correlate.cu */
} cvk_planes_arguments;

#endif
