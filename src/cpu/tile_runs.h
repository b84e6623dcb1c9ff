/* Winograd's transforms between an image and its points, a run of neighbouring tiles at a time. Pixels that the
 * kernels cannot use in place are staged on the stack, as many channels as fit. */
#ifndef CVK_CPU_TILE_RUNS_H
#define CVK_CPU_TILE_RUNS_H

#include "cpu/staging.h"
#include "cpu/walk.h"

enum { CVK_LONGEST_TILE_RUN = 16 };

/* The points have adjacent sums, with room for whole vectors. Steps count sums. */
typedef struct {
    int64_t tile_step, point_step;
} cvk_point_buffer;

typedef struct {
    cvk_tile_role role;
    int64_t outputs; /* along a side of a tile */
    cvk_view view;
    int64_t extent[2], pad[2]; /* along H and W */
    int64_t channels;
    bool has_epilogue;
    cvk_point_buffer points;
} cvk_tiled_image;

typedef struct {
    const void *tensor;
    int64_t offset; /* of the image, at its first channel */
    int64_t down, across, count;
    cvk_range channels;
} cvk_run_place;

/* The run's pixels that lie inside the image. There may be none. */
cvk_image_part cvk_part_of_run(const cvk_tiled_image *image, const cvk_run_place *run);

/* `points` are those of the run's first tile and channel. The last two are as for cvk_write_results. */
void cvk_transform_run(const cvk_cpu_kernels *kernels, const cvk_tiled_image *image, const cvk_run_place *run,
                       void *points, const cvk_finisher *finisher, int64_t channel);

/* Of one tile in all its channels, without the epilogue or traffic beyond L2. */
double cvk_tile_transform_cycles(const cvk_cpu *cpu, const cvk_tiled_image *image);

/* The plan of a `transform` that goes by runs. */
typedef struct {
    cvk_tiled_image image;
    cvk_walk walk;
    int64_t bundle; /* channels of an item */
} cvk_run_transform;

#endif
