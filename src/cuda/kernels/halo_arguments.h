/* The parameters of halo.cu. */
#ifndef CVK_CUDA_KERNELS_HALO_ARGUMENTS_H
#define CVK_CUDA_KERNELS_HALO_ARGUMENTS_H

#include "arguments.h"

/* How the blocks of pixels that wgmma multiplies lie in a patch. */
typedef enum {
    CVK_HALO_STRIPS, /* side by side, each eight pixels wide */
    CVK_HALO_ROWS,   /* each in a row of its own */
    CVK_HALO_RASTER  /* along the patch's rows; the pixels of its halo are computed and dropped */
} cvk_halo_order;

/* How a block divides its shared memory. The patches come first. */
typedef struct {
    int patch_slots, filter_slots, plane_slots;
    int filter_at, staging_at, planes_at, barriers_at; /* bytes */
} cvk_halo_layout;

typedef struct {
    cvk_addresses at;
    int jobs, c, k, chunks;
    cvk_divisor k_tiles, groups, segments, tiles_across, tiles_down; /* the digits of a job's index, fastest first */
    int segment_planes, plane_dilation;
    int input[3], output[3], pad[3];
    int first_tap_row, tap_rows[3]; /* in the filter's map */
    int filter_start, filter_lines; /* what to prefetch: the offset of its first byte, and its lines of 128 */
    int filter_row, filter_group;   /* the strides of a filter with contiguous taps */
    int image_is_a_copy;            /* else it is the caller's, and may be read while an earlier step runs */
    cvk_halo_layout layout;
    cvk_strides out_strides;
} cvk_halo_arguments;

#endif
