/* The kernels that bring a piece of an image into a thread's cache as the matrix tiles want it, and take results back.
 * Floats only. Steps count elements. */
#ifndef CVK_CPU_KERNELS_STAGING_H
#define CVK_CPU_KERNELS_STAGING_H

#include "cpu/kernels/kernels.h"

/* A rectangle of one image, in any type and strides. */
typedef struct {
    void *first;
    int32_t type;
    int64_t rows, columns, channels;
    int64_t row_step, column_step, channel_step;
} cvk_image_part;

/* Its copy in the sum type, as [row][column][pitch]. The kernels read and write whole vectors, so the pitch is either
 * room for those or less than one, and then a vector's room follows the last pixel. */
typedef struct {
    void *sums;
    int64_t pitch;
} cvk_staged_part;

/* Winograd tiles that lie side by side, and up to CVK_BUNDLE_BYTES of their channels, in whole vectors of sums. */
typedef struct {
    void *pixels; /* the first that lies inside the image */
    int64_t row_step, column_step;
    cvk_range rows, columns; /* inside the image, counted from the first tile's corner */
    void *points;
    int64_t tile_step, point_step;
    int64_t tiles, channels;
} cvk_tile_run;

/* An input, and in backward-filter dy, go to their points. An output comes from them. */
typedef enum { CVK_INPUT_TILES, CVK_GRADIENT_TILES, CVK_OUTPUT_TILES, CVK_TILE_ROLES } cvk_tile_role;

typedef struct cvk_staging_kernels {
    void (*read_part)(const cvk_image_part *part, cvk_staged_part to);
    void (*write_part)(const cvk_image_part *part, cvk_staged_part from);
    void (*transform_run[CVK_TILE_ROLES][2])(const cvk_tile_run *run); /* for F(2, 3) and F(4, 3) */
} cvk_staging_kernels;

/* Whether the kernels transpose squares of vectors for these steps, and do not go pixel by pixel. Reading can pass over
 * every second column. */
static inline bool cvk_is_transposed(const cvk_image_part *part, bool reads) {
    return (part->channel_step != 1 || part->channels == 1) &&
           (part->column_step == 1 || (reads && part->column_step == 2));
}

#endif
