/* The kernels' parameters. The host fills them as C and the kernels read them as C++, with no standard headers. */
#ifndef CVK_CUDA_KERNELS_ARGUMENTS_H
#define CVK_CUDA_KERNELS_ARGUMENTS_H

/* A kernel that needs fewer declares a shorter struct, and the launch copies only that much. */
#ifndef RESIDUE_SLOTS
#define RESIDUE_SLOTS 48
#endif

/* n / value = (high half of n * multiplier, plus n) >> shift, for n under 2^31, or 2^63 in the wide form. */
typedef struct {
    unsigned value, multiplier, shift;
} cvk_divisor;

typedef struct {
    unsigned long long value, multiplier, shift;
} cvk_wide_divisor;

typedef struct {
    long long group, outer, channel, axis[3];
} cvk_strides;

/* As in cvk_operands. */
typedef struct {
    const void *a, *b;
    void *result;
} cvk_addresses;

/* ---- `contract` and `correlate`, in both pipelines ---- */

/* Within one window, offsets fit 32 bits. */
typedef struct {
    int channel, tap[3];
} cvk_window_strides;

/* What the outputs of one residue on one axis have in common: see core/phases.h. */
typedef struct {
    cvk_divisor taps;
    int tap_count; /* may be 0 */
    int shift;     /* of the first tap, from the origin that all phases share */
    int outputs;
    int filter_offset;
    long long out_offset;
} cvk_residue;

/* How a Hopper block divides its shared memory. The ring's tiles of operand A come first. */
typedef struct {
    int stages;
    int resident;                      /* operand B has a slot for every step, and is loaded once */
    int b_at, staging_at, barriers_at; /* bytes; staging at 0 reuses the ring after the block's only tile */
} cvk_ring_layout;

typedef struct {
    cvk_addresses at;
    int tiles, rows, columns;
    int last_row, last_column; /* a tile that would start past these is moved back, and overlaps its neighbour */
    int reduction, steps, steps_per_split;
    int steps_per_tap, phases; /* the first for the TMA loader alone */
    cvk_divisor column_tiles, groups, cluster, channels;
    cvk_ring_layout ring;
    int a_bytes, b_bytes; /* that the TMA loader copies for a step */
    int image_rank;       /* of its im2col map; 0 if the image is a plain matrix */
    int filter_origin;    /* the first tap's row in its filter map */
    cvk_divisor output[3], taps[3];
    int input[3], pad[3], stride[3], dilation[3];
    cvk_window_strides in_window, filter_window; /* the TMA loader counts filter taps in rows of its map */
    int filter_outer;
    long long filter_group, partial_stride;
    cvk_strides in_strides, out_strides;
    cvk_divisor residue_counts[3];
    cvk_residue residues[RESIDUE_SLOTS]; /* of D, then H, then W; always read at run time */
} cvk_matrix_arguments;

/* `contract` with few output channels, in 2D. */
typedef struct {
    cvk_addresses at;
    int tiles, c, chunks;
    int input[2], output[2], pad[2]; /* the padding in whole periods of the upsampling */
    cvk_divisor tiles_across, tiles_down;
    cvk_strides in_strides, filter_strides, out_strides;
} cvk_narrow_arguments;

/* ---- `stencil`, in both directions. A run is some outputs of one row. ---- */

typedef struct {
    cvk_addresses at;
    long long runs, runs_per_split, elements, partial_stride;
    long long width, input[3], pad[3], stride[3], dilation[3];
    long long bias[3]; /* upsampled coordinates are raised by this many periods, so that none is negative */
    cvk_wide_divisor groups, c, k, residues, taps[3], upsample[3];
    cvk_wide_divisor output[3]; /* the last counts runs */
    cvk_strides in_strides, filter_strides, out_strides;
} cvk_stencil_arguments;

/* ---- `rearrange` ---- */

typedef struct {
    long long extent, from, to, weight;
} cvk_move_strides;

/* A piece is what one thread copies or one block transposes. `inner` are the axes within it: that of the stores, and
 * for a transpose that of the loads. */
typedef struct {
    cvk_addresses at;
    long long pieces, limit, terms, term_stride;
    cvk_move_strides inner[2];
    int rank;
    struct {
        cvk_wide_divisor count;
        long long from, to, weight;
    } axes[7]; /* from piece to piece, fastest first, beginning with the inner ones */
} cvk_move_arguments;

#endif
