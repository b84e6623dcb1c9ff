/* What the matrix pipelines share on the host. kernels/tile.cuh says what rows and columns are. */
#ifndef CVK_CUDA_CHOICE_MATRIX_H
#define CVK_CUDA_CHOICE_MATRIX_H

#include "core/phases.h"
#include "cuda/choice/choice.h"

enum { CVK_GATHER_ROW_BYTES = 128, CVK_DEEPEST_STEP = 128 };

typedef struct {
    int32_t m, n, k;
} cvk_tile;

/* A primitive as a matrix product. */
typedef struct {
    const cvk_conv *conv;
    /* All phases read through this window: the conv itself, or with upsampling a plain one of dilation 1 that covers
     * every phase's taps and outputs. */
    cvk_conv envelope;
    bool correlates, atomic, tabulated;
    int32_t type;        /* as cvk_product_type gives it */
    bool taps_fastest;   /* along the window, and not channels */
    bool lists_residues; /* else they are too many, and a block works its own out */
    int64_t rows, columns, phases;
    int64_t residues;  /* of the three axes together */
    int64_t reduction; /* over all phases together */
    double bytes;
    int32_t a_copy, b_copy; /* the widest copies that the gather loader can make, in bytes */
    bool vector_stores;
    bool has_flat_result; /* one stride leads from each column to the next */
} cvk_product;

/* False if the matrix kernels cannot take it. They count pixels, tiles and coordinates, and offsets within one window,
 * in 32 bits; the phases have to fit a grid's y; and they want both operands in one type, but for its sign. */
bool cvk_describe_product(const cvk_primitive *primitive, cvk_product *product);

static inline const cvk_view *cvk_result_view(const cvk_product *product) {
    return product->correlates ? &product->conv->filter : &product->conv->out;
}

/* Of the two operands, as the kernel multiplies them. */
int32_t cvk_image_type(const cvk_product *product);
int32_t cvk_other_type(const cvk_product *product);

static inline bool cvk_has_residual(const cvk_product *product) {
    return product->conv->epilogue.features & CVK_RESIDUAL;
}

/* Their stores need one stride from column to column, or partial sums, and their atomics adjacent columns. */
bool cvk_suits_matrix_units(const cvk_product *product);

/* The entries that a table has for each phase, and its whole size; 0 unless the product is tabulated. */
int64_t cvk_table_length(const cvk_product *product);
int64_t cvk_table_bytes(const cvk_product *product);

static inline bool cvk_is_phased(const cvk_product *product) { return cvk_is_upsampled(product->conv); }

/* The stride from each output pixel to the next, or 0 if it varies. */
int64_t cvk_pixel_pitch(const cvk_conv *conv);

/* The most elements that a thread can store at once, if the result is 16-bit planes or misaligned rows; else 0. */
int32_t cvk_stored_run(const cvk_product *product);

/* The bytes that the planar loader can copy at once, or 0 if it does not apply. In `correlate` it copies dy, and the
 * image too unless that is `mapped`. */
int32_t cvk_planar_copy(const cvk_product *product, bool mapped);

/* Of one phase. */
int64_t cvk_tile_count(const cvk_product *product, cvk_tile tile);

/* That the gather loader takes for a tile in all phases together; no fewer, and for one phase exactly. */
int64_t cvk_gather_steps(const cvk_product *product, cvk_tile tile);

/* The last axes that have to be checked against the input's bounds. */
int32_t cvk_padded_axes(const cvk_product *product);

/* ---- matrix_launch.c ---- */

/* The macros of tile.cuh and entries.cuh; of operands.cuh and epilogue.cuh, where a box is 0 unless its operand lies
 * across; and of gather.cuh. */
void cvk_define_tile(cvk_program *program, const cvk_product *product, cvk_tile tile);
void cvk_define_operands(cvk_program *program, const cvk_product *product, int32_t a_box, int32_t b_box);
void cvk_define_gather(cvk_program *program, const cvk_product *product);

/* The arguments as the gather loader wants them. */
void cvk_fill_matrix_arguments(cvk_launch *launch, const cvk_product *product, cvk_tile tile, int64_t splits);

#endif
