/* The parameters of strips.cu. */
#ifndef CVK_CUDA_KERNELS_STRIPS_ARGUMENTS_H
#define CVK_CUDA_KERNELS_STRIPS_ARGUMENTS_H

#include "arguments.h"
#include "stages_arguments.h"

typedef struct {
    cvk_addresses at;
    int c, chunks;
    cvk_divisor boxes; /* of channels */
    cvk_divisor strips, stacks, segments;
    int first_pixel, strip_step; /* the first that the first strip loads, and the positions that each strip finishes */
    int first_row, end_row, segment_rows, input_rows;
    int shift[2]; /* along H and W: position * upsampling + residue - shift is an output */
    int output[2];
    struct {
        int input, output, taps, pad, stride, dilation;
        cvk_divisor upsample;
    } depth;
    cvk_stages ring;
    int box_bytes, filter_at, exchange_at;
    cvk_strides filter_strides, out_strides;
} cvk_strips_arguments;

#endif
