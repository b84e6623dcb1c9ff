/* What the files that choose among the depthwise kernels share. kernels/depthwise_strips.cuh explains the terms. */
#ifndef CVK_CUDA_CHOICE_DEPTHWISE_H
#define CVK_CUDA_CHOICE_DEPTHWISE_H

#include "cuda/choice/choice.h"

enum { CVK_DEPTHWISE_WARPS = 4 }; /* that a block is compiled for, except in backward-filter */

typedef struct {
    int32_t vector, columns;
    int32_t tile_rows; /* 0 for a walk */
    int32_t skips, whole_pixels, stages;
    int32_t warps, sm_warps; /* of a block, and those that an SM has the registers for */
    int32_t share_strips;    /* of a bundle, or of one warp's share of it */
    int32_t rows_per_team;
} cvk_depthwise_choice;

/* A choice and what follows from it. */
typedef struct {
    const cvk_conv *conv;
    bool correlates;
    cvk_depthwise_choice choice;
    int64_t chunk_bytes, pixel_bytes; /* of a lane's copy, and of a pixel in a warp */
    int64_t lags, span, lines;        /* of a step */
    int64_t vectors, across, height, strips;
    int64_t bundle_strips, bundles, team_blocks, teams;
} cvk_depthwise_grid;

/* ---- depthwise_grid.c ---- */

/* The most channels that a thread can take, or under 2 if no kernel takes the primitive. */
int64_t cvk_depthwise_widest_vector(const cvk_primitive *primitive);

/* In three stages, which add what follows from the thread's shape, from `share_strips` and `warps`, and from
 * `rows_per_team`. */
cvk_depthwise_grid cvk_depthwise_form_strips(const cvk_primitive *primitive, const cvk_depthwise_choice *choice);
void cvk_depthwise_form_bundles(cvk_depthwise_grid *grid);
void cvk_depthwise_form_teams(cvk_depthwise_grid *grid);

int64_t cvk_depthwise_stage_bytes(const cvk_depthwise_grid *grid);
int64_t cvk_depthwise_shared_bytes(const cvk_depthwise_grid *grid);
int64_t cvk_depthwise_blocks_per_sm(const cvk_gpu *gpu, const cvk_depthwise_grid *grid);

/* ---- depthwise_cost.c ---- */

int64_t cvk_depthwise_registers(const cvk_depthwise_grid *grid);
double cvk_depthwise_seconds(const cvk_gpu *gpu, const cvk_depthwise_grid *grid);

/* ---- depthwise_launch.c ---- */

void cvk_depthwise_configure(const cvk_gpu *gpu, const cvk_step *step, const void *chosen, cvk_program *program,
                             cvk_launch *launch);

#endif
