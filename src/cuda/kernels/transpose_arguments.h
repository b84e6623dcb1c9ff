#ifndef CVK_CUDA_KERNELS_TRANSPOSE_ARGUMENTS_H
#define CVK_CUDA_KERNELS_TRANSPOSE_ARGUMENTS_H

#include "arguments.h"

enum { CVK_TRANSPOSE_OUTER_AXES = 3 };

/* Strides and pitches count elements. transpose.cu explains the terms. */
typedef struct {
    cvk_addresses at;
    int channels, channels_read, rows;
    int tile_channels, tile_rows;
    cvk_divisor channel_tiles, row_tiles;
    cvk_divisor lanes, tile_positions, columns; /* lanes are the vectors that neighbouring threads take */
    cvk_divisor row_stride, run_chunks;
    int column_stride, row_span; /* the span is from a row's lowest element to its highest */
    int run_channels;
    int pitch, skew; /* in shared memory: from channel to channel, and on top of that after every eighth */
    long long plane_stride, position_stride;
    struct {
        cvk_divisor count;
        long long planar, packed;
    } outer[CVK_TRANSPOSE_OUTER_AXES];
} cvk_transpose_arguments;

#endif
