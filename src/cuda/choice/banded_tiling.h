/* What banded.c and banded_correlate.c share: the ways to tile a depthwise layer, their costs and the search.
 * kernels/banded_patch.cuh says what strips, blocks and patches are. */
#ifndef CVK_CUDA_CHOICE_BANDED_TILING_H
#define CVK_CUDA_CHOICE_BANDED_TILING_H

#include "cuda/choice/choice.h"

typedef struct {
    int32_t strip_rows, blocks;       /* of one product's strips */
    int32_t down, across;             /* such products to a channel of a tile */
    int32_t channels, images, strips; /* of a tile, the last for each image */
    int32_t left;                     /* columns of the input's patch before the tile's first */
    int32_t boxed;                    /* TMA moves the patches */
    int32_t stages, splits;
    int32_t copies_rows;                           /* in forward */
    int32_t pairs, crews, keeps_sums, skips_steps; /* in backward-filter */
} cvk_band_choice;

/* In place of the width of an access, for a channels-last tensor. */
enum { CVK_BAND_TURNS = 0 };

typedef struct {
    int32_t rows, blocks, width;
    int32_t pitch, strip_bytes, image_bytes, plane_bytes, bytes;
} cvk_band_patch;

typedef struct {
    const cvk_gpu *gpu;
    const cvk_conv *conv;
    bool correlates;
    cvk_band_choice choice;
    cvk_band_patch in, out;
    int32_t top, first_distance, last_distance, read_blocks, zero_bytes;
    int64_t tiles_down, tiles_across, tiles;
} cvk_band_tiling;

/* What a tile costs its workers. */
typedef struct {
    double products;      /* whole ones, on the busiest scheduler times their number */
    double shared_reads;  /* of 128 bytes */
    double other;         /* instructions of all warps */
    double setup;         /* clocks, once for a block */
    int64_t shared_bytes; /* besides the zeros and the ring */
} cvk_band_work;

/* A half product takes more than half the time. */
#define CVK_HALF_PRODUCT 0.6

/* Completes the choice and counts its work; false if the kernel cannot run it. */
typedef bool cvk_band_counter(cvk_band_tiling *tiling, cvk_band_work *work);

void cvk_list_bands(const cvk_listing *listing, const cvk_primitive *primitive, cvk_band_counter *count);

static inline const int64_t *cvk_band_sizes(const cvk_conv *conv, const cvk_view *view) {
    return view == &conv->in ? conv->input : conv->output;
}

cvk_band_tiling cvk_start_band_tiling(const cvk_gpu *gpu, const cvk_conv *conv, bool correlates);

/* The first needs the choice's blocks, across and left, and the second all of its tile. */
void cvk_shape_band_columns(cvk_band_tiling *tiling);
void cvk_shape_band_patches(cvk_band_tiling *tiling);

int64_t cvk_band_shared_bytes(const cvk_band_tiling *tiling, const cvk_band_work *work);

/* Also chooses the splits. Infinite if it is plain that the time is over `limit`. */
double cvk_estimate_bands(cvk_band_tiling *tiling, const cvk_band_work *work, double limit);

static inline bool cvk_band_turns(const cvk_band_tiling *tiling) {
    return tiling->in.width == CVK_BAND_TURNS || tiling->out.width == CVK_BAND_TURNS;
}

static inline bool cvk_band_has_whole_rows(const cvk_band_tiling *tiling) {
    return tiling->choice.across == 1 && 8 * (int64_t)tiling->choice.blocks >= tiling->conv->output[CVK_W];
}

/* Whether the results' rows lie one after another, so that a box can take an image's at once. */
static inline bool cvk_band_stores_images(const cvk_band_tiling *tiling) {
    return tiling->in.blocks == tiling->out.blocks;
}

/* That a worker can count on. */
static inline int32_t cvk_band_registers(const cvk_gpu *gpu) { return gpu->architecture == CVK_HOPPER ? 208 : 160; }

static inline int32_t cvk_band_distances(const cvk_band_tiling *tiling) {
    return tiling->last_distance - tiling->first_distance + 1;
}

/* The input's blocks that a block of outputs meets. */
int32_t cvk_band_reach(const cvk_band_tiling *tiling, int32_t block);

/* Configures all but the macros of the kernel's own file. */
void cvk_configure_bands(const cvk_gpu *gpu, const cvk_step *step, const cvk_band_choice *choice, cvk_program *program,
                         cvk_launch *launch, cvk_band_counter *count);

#endif
