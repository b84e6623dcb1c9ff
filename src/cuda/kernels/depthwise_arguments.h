/* The parameters of the depthwise kernels. depthwise_strips.cuh and depthwise_walk.cuh explain the terms. */
#ifndef CVK_CUDA_KERNELS_DEPTHWISE_ARGUMENTS_H
#define CVK_CUDA_KERNELS_DEPTHWISE_ARGUMENTS_H

#include "arguments.h"

/* In bytes. */
typedef struct {
    long long image;
    int axis[3], unused;
} cvk_depthwise_strides;

typedef struct {
    cvk_addresses at;
    cvk_depthwise_strides in, out;
    long long partial_stride;
    int filter_origin, filter_channel, filter_tap[3]; /* in elements; the origin is the tap that lies first */
    int dense_filter;

    int input[3], output[3], pad[3], depth_stride; /* pad along H and W in whole periods of the upsampling */
    cvk_divisor dilation[3], depth_upsample, depth;

    cvk_divisor vectors;        /* of channels, in a pixel */
    cvk_divisor across, height; /* strips across a plane, and rows or tiles down one */
    int warps;                  /* of a block */
    int strips, bundle_strips, share_strips;
    int rows, rows_per_team;
    int first_step, end_step; /* the others see only padding */
    cvk_definition conv;      /* for depthwise_correlate.cu */
} cvk_depthwise_arguments;

#endif
