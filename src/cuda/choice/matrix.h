/* What the two `contract` pipelines share on the host. */
#ifndef CVK_CUDA_CHOICE_MATRIX_H
#define CVK_CUDA_CHOICE_MATRIX_H

#include "cuda/choice/choice.h"

enum { CVK_GATHER_ROW_BYTES = 128 };

typedef struct {
    int32_t m, n, k;
} cvk_tile;

/* The matrix kernels count pixels, tiles and coordinates, and offsets within one window, in 32 bits. They also want
 * both operands in one type. */
bool cvk_fits_matrix_kernels(const cvk_conv *conv);

/* Whether the view's channels are contiguous, and it starts and steps by multiples of `bytes`. */
bool cvk_view_is_aligned(const cvk_view *view, int64_t bytes);

/* The widest copy that the gather loader can make, in bytes. */
int32_t cvk_copy_bytes(const cvk_conv *conv);
bool cvk_can_store_vectors(const cvk_conv *conv);

int64_t cvk_tile_count(const cvk_conv *conv, cvk_tile tile);

/* Of the longest phase, with taps and channels as one flat reduction. */
int64_t cvk_gather_steps(const cvk_conv *conv, cvk_tile tile);

/* Whether dealing the steps into that many equal parts leaves none empty. */
bool cvk_splits_evenly(int64_t steps, int64_t splits);

/* The macros of tile.cuh and epilogue.cuh, and those of gather.cuh. */
void cvk_define_tile(cvk_program *program, const cvk_conv *conv, cvk_tile tile);
void cvk_define_gather(cvk_program *program, const cvk_conv *conv);

/* The arguments as the gather loader wants them. */
void cvk_fill_matrix_arguments(cvk_matrix_arguments *arguments, const cvk_conv *conv, cvk_tile tile, int64_t splits);

/* The time of two things that overlap, but not perfectly. */
double cvk_overlapped(double a, double b);

#endif
