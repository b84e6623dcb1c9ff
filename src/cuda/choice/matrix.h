/* What the two matrix pipelines share on the host. kernels/tile.cuh says what rows and columns are. */
#ifndef CVK_CUDA_CHOICE_MATRIX_H
#define CVK_CUDA_CHOICE_MATRIX_H

#include "core/phases.h"
#include "cuda/choice/choice.h"

enum { CVK_GATHER_ROW_BYTES = 128 };

typedef struct {
    int32_t m, n, k;
} cvk_tile;

/* A primitive as a matrix product. */
typedef struct {
    const cvk_conv *conv;
    /* All phases read through this window: the conv itself, or with upsampling a plain one of dilation 1 that covers
     * every phase's taps and outputs. */
    cvk_conv envelope;
    bool correlates, atomic;
    int32_t type;
    int64_t rows, columns, phases;
    int64_t reduction; /* over all phases together */
    double bytes;
    int32_t a_copy, b_copy; /* the widest copies that the gather loader can make, in bytes */
    bool vector_stores;
    bool has_flat_result; /* one stride leads from each column to the next */
} cvk_product;

/* False if the matrix kernels cannot take it. They count pixels, tiles and coordinates, and offsets within one window,
 * in 32 bits; they hold a limited table of residues; and they want both operands in one type. Atomics
 * need adjacent columns. */
bool cvk_describe_product(const cvk_primitive *primitive, cvk_product *product);

static inline bool cvk_is_phased(const cvk_product *product) { return cvk_is_upsampled(product->conv); }

/* Whether the view's channels are contiguous, and it starts and steps by multiples of `bytes`. */
bool cvk_view_is_aligned(const cvk_view *view, int64_t bytes);

/* Of one phase. */
int64_t cvk_tile_count(const cvk_product *product, cvk_tile tile);

/* That the gather loader takes for a tile in all phases together; no fewer, and for one phase exactly. */
int64_t cvk_gather_steps(const cvk_product *product, cvk_tile tile);

/* The most parts, up to `wanted`, that equal shares of the steps fill with none left empty. */
int64_t cvk_even_splits(int64_t steps, int64_t wanted);

/* The macros of tile.cuh and epilogue.cuh, and those of gather.cuh. A box is 0 unless its operand lies across. */
void cvk_define_tile(cvk_program *program, const cvk_product *product, cvk_tile tile, int32_t a_box, int32_t b_box);
void cvk_define_gather(cvk_program *program, const cvk_product *product);

/* The arguments as the gather loader wants them. */
void cvk_fill_matrix_arguments(cvk_matrix_arguments *arguments, const cvk_product *product, cvk_tile tile,
                               int64_t splits);

/* The time of two things that overlap, but not perfectly. */
double cvk_overlapped(double a, double b);

#endif
