/* The kernels' parameters. The host fills them as C and the kernels read them as C++, with no standard headers. */
#ifndef CVK_CUDA_KERNELS_ARGUMENTS_H
#define CVK_CUDA_KERNELS_ARGUMENTS_H

/* A kernel that knows it has a single phase declares a shorter struct, and the launch copies only that much. */
#ifndef PHASE_SLOTS
#define PHASE_SLOTS 8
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

typedef struct {
    const void *in, *filter;
    void *out;
} cvk_addresses;

/* ---- `contract`, in both pipelines ---- */

/* Within one window, offsets fit 32 bits. */
typedef struct {
    int channel, tap[3];
} cvk_window_strides;

typedef struct {
    int row_tiles_end; /* the phases' row tiles are numbered on end */
    int pixels;
    int reduction; /* taps times channels */
    int steps;     /* at least 1 */
    int pad[3];
    cvk_divisor output[3], taps[3];
    long long filter_offset, out_offset;
} cvk_matrix_phase;

/* How a Hopper block divides its shared memory. The image tiles of the ring come first. */
typedef struct {
    int stages;
    int resident;                           /* the filter has a slot for every step, and is loaded once */
    int filter_at, staging_at, barriers_at; /* bytes; staging at 0 reuses the ring after the block's only tile */
} cvk_ring_layout;

typedef struct {
    cvk_addresses at;
    int tiles, steps_per_split, k;
    int last_row, last_column; /* a tile that would start past these is moved back, and overlaps its neighbour */
    cvk_divisor column_tiles, groups, splits;
    cvk_divisor channels;
    cvk_ring_layout ring;
    int image_bytes, filter_bytes; /* that the TMA loader copies for a step */
    int image_rank;                /* of the TMA loader's im2col map; 0 if the image is a plain matrix */
    int input[3], stride[3], dilation[3];
    cvk_window_strides in_window, filter_window; /* the TMA loader counts filter taps in rows of its map */
    int filter_outer;
    long long filter_group, partial_stride;
    cvk_strides in_strides, out_strides;
    cvk_matrix_phase phases[PHASE_SLOTS];
} cvk_matrix_arguments;

/* ---- `stencil` ---- */

typedef struct {
    long long threads;
    long long width, taps[3], pad[3];
    cvk_wide_divisor output[3]; /* the last counts runs of neighbouring outputs */
    long long filter_offset, out_offset;
} cvk_stencil_phase;

typedef struct {
    cvk_addresses at;
    long long c, input[3], stride[3], dilation[3];
    cvk_wide_divisor groups, k;
    cvk_strides in_strides, filter_strides, out_strides;
    cvk_stencil_phase phases[PHASE_SLOTS];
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
