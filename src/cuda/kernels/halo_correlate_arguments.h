/* The parameters of halo_correlate.cu. */
#ifndef CVK_CUDA_KERNELS_HALO_CORRELATE_ARGUMENTS_H
#define CVK_CUDA_KERNELS_HALO_CORRELATE_ARGUMENTS_H

#include "arguments.h"
#include "stages_arguments.h"

enum { CVK_MOST_DEPTH_PARTS = 7 };

/* The blocks that hold the same taps along D. They skip planes of padding, so parts differ in work and in blocks. */
typedef struct {
    int first_block, blocks; /* along the grid's y */
    int first_plane, tiles;
    cvk_divisor planes;
} cvk_depth_part;

typedef struct {
    cvk_addresses at;
    int held[3];                                    /* taps that a block has */
    cvk_divisor c_parts, k_parts, w_parts, h_parts; /* of the filter, along the grid's x */
    cvk_divisor cluster;
    int partials;
    cvk_divisor slabs, held_rows, k_boxes;
    int slots;
    int tile[2], first_row;
    cvk_divisor tiles_across, tiles_down;
    int outer_steps; /* columns of 8 pixels, or 1 for a tile of one row */
    int dy_row_bytes, dy_patch_bytes, dy_next_eight, x_next_eight;
    int x_at;
    cvk_stages ring;
    long long partial_stride;
    cvk_definition conv;
    cvk_depth_part depth_parts[CVK_MOST_DEPTH_PARTS];
} cvk_halo_correlate_arguments;

#endif
