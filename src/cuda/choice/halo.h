/* What the host files of halo.cu share. kernels/halo_layout.cuh explains the terms. */
#ifndef CVK_CUDA_CHOICE_HALO_H
#define CVK_CUDA_CHOICE_HALO_H

#include "core/arithmetic.h"
#include "cuda/choice/choice.h"

enum { CVK_HALO_LARGEST_BOX = 256, CVK_HALO_BLOCK_ROWS = 64, CVK_HALO_OFFERS = 6 };

typedef struct {
    cvk_conv conv;
    bool lifted; /* the rows of a 2D layer have become its planes */
    bool has_planar_input;
    bool lies_across;   /* the filter's output channels are closer together than its input channels */
    int32_t tap_stride; /* 1 or -1 if the filter's taps are contiguous, else 0 */
    int32_t out_run;    /* the pixels that a lane stores at once in planes; 0 for channels last */
} cvk_halo_layer;

typedef struct {
    int32_t filter_first, order, rolls, lifted;
    int32_t block_pixels, blocks, part_w, part_h;
    int32_t parts_across, parts_down, channel_parts, teams;
    int32_t tile_k, chunk;
    /* cvk_halo_complete chooses the rest. */
    int32_t resident, step_taps, patch_slots, filter_slots, plane_slots, segment_planes, grid;
} cvk_halo_choice;

/* What follows from a choice. */
typedef struct {
    int64_t tile_w, tile_h, patch_w, patch_h, patch_box;
    int64_t plane_box, plane_rows, flat_w, skew;
    int64_t warpgroups, part_k, sums, open_planes, chunks, steps;
    int64_t patch_bytes, step_bytes, planes_bytes, staging_bytes;
    int64_t k_tiles, segments, tiles_across, tiles_down, jobs;
} cvk_halo_sizes;

/* The best choices so far, fastest first. */
typedef struct {
    int count;
    struct {
        cvk_halo_choice choice;
        double seconds;
    } entries[CVK_HALO_OFFERS];
} cvk_halo_ranking;

static inline int64_t cvk_halo_span(const cvk_conv *conv, int axis) {
    return (conv->taps[axis] - 1) * conv->dilation[axis];
}

/* Of its wgmma. */
static inline int32_t cvk_halo_width(const cvk_conv *conv, const cvk_halo_choice *choice) {
    return choice->filter_first ? choice->block_pixels
                                : (choice->rolls ? (int32_t)conv->taps[CVK_D] : 1) * choice->tile_k;
}

/* The widest swizzled line that fills `channels` exactly. */
static inline int32_t cvk_halo_box(int64_t channels) { return (int32_t)cvk_gcd(channels, 64); }

/* Whether the jobs of each block, in a grid of that many, go through all output planes. */
static inline bool cvk_halo_meets_every_plane(const cvk_conv *conv, const cvk_halo_sizes *sizes, int64_t grid) {
    return cvk_gcd(grid / cvk_gcd(grid, sizes->k_tiles * conv->groups), sizes->segments) == 1;
}

/* halo_tiles.c */
void cvk_halo_rank_tiles(const cvk_gpu *gpu, const cvk_halo_layer *layer, cvk_halo_ranking *ranking);

/* halo_sizes.c. Completing a choice fails if its tile cannot be loaded or does not fit. */
bool cvk_halo_complete(const cvk_gpu *gpu, const cvk_halo_layer *layer, cvk_halo_choice *choice, cvk_halo_sizes *sizes);
cvk_halo_sizes cvk_halo_sizes_of(const cvk_halo_layer *layer, const cvk_halo_choice *choice);
cvk_halo_layout cvk_halo_layout_of(const cvk_halo_choice *choice, const cvk_halo_sizes *sizes);
int64_t cvk_halo_shared_bytes(const cvk_halo_choice *choice, const cvk_halo_sizes *sizes);

/* halo_cost.c. No shape of a form beats the least seconds. */
double cvk_halo_least_seconds(const cvk_gpu *gpu, const cvk_halo_layer *layer, const cvk_halo_choice *form);
double cvk_halo_seconds(const cvk_gpu *gpu, const cvk_halo_layer *layer, const cvk_halo_choice *choice,
                        const cvk_halo_sizes *sizes);

/* halo_maps.c. Laying out the filter's map also fills in the arguments that go with it. */
bool cvk_halo_has_maps(const cvk_halo_layer *layer);
void cvk_halo_lay_out_maps(const cvk_halo_layer *layer, const cvk_halo_choice *choice, const cvk_halo_sizes *sizes,
                           cvk_launch *launch);

#endif
