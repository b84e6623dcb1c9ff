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

typedef struct {
    float scale, residual_scale, output_scale, clamp[2];
} cvk_scalars;

typedef struct {
    double scale, residual_scale, output_scale, clamp[2];
} cvk_wide_scalars;

/* As in cvk_epilogue and cvk_epilogue_args. */
typedef struct {
    const void *bias, *channel_scales, *residual;
    const int *filter_sums;
    long long channels;
    int x_zero_point, y_zero_point;
    union {
        cvk_scalars scalars;
        cvk_wide_scalars wide_scalars;
    };
} cvk_finish;

/* As in cvk_operands. */
typedef struct {
    const void *a, *b;
    void *result;
    const void *table;
    cvk_finish finish;
} cvk_addresses;

/* A cvk_conv in full, for exact.cuh. Its sizes fit 32 bits. */
typedef struct {
    int c, k, input[3], output[3], taps[3], pad[3], stride[3], dilation[3], upsample[3];
    cvk_strides in_strides, filter_strides, out_strides;
} cvk_definition;

/* ---- `contract` and `correlate`, in all pipelines ---- */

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

/* What the residues of an axis follow from, where they are too many to list. */
typedef struct {
    int upsample, dilation, taps, tap_step, outputs, filter_stride;
    long long pad, out_stride;
} cvk_phased_axis;

/* One place along the reduction, or one row or column: its offsets in the image and in the other tensor that it
 * indexes, and its part of the input coordinates. A table holds those of the reduction. */
typedef struct {
    long long image, other;
    int at[3], unused;
} cvk_entry;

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
    long long row_pitch; /* of a result that is a matrix */
    cvk_strides in_strides, out_strides;
    int table_length; /* entries for each phase */
    cvk_divisor residue_counts[3];
    cvk_phased_axis phased_axes[3];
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

/* Fused Winograd. Its tiles are 2 x 2 outputs. */
typedef struct {
    cvk_addresses at;
    int tiles, c, k, steps, steps_per_split;
    int input[2], output[2], pad[2];
    cvk_divisor column_blocks, groups, tiles_across, tiles_down;
    long long partial_stride;
    cvk_strides in_strides, filter_strides, out_strides;
} cvk_winograd_arguments;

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
    long long extent, from, to, weight, channel;
} cvk_move_strides;

/* A piece is what one thread copies or one block transposes. `inner` are the axes within it: that of the stores, and
 * for a transpose that of the loads. */
typedef struct {
    cvk_addresses at;
    long long pieces, limit, terms, term_stride, first_channel;
    cvk_move_strides inner[2];
    int rank;
    struct {
        cvk_wide_divisor count;
        long long from, to, weight, channel;
    } axes[7]; /* from piece to piece, fastest first, beginning with the inner ones */
} cvk_move_arguments;

/* ---- Kernels that give each thread a line of its own: see lines.cuh ---- */

enum { CVK_MOST_LINE_AXES = 9, CVK_LINE_LEVELS = 4 };

typedef struct {
    long long count;
    int rank;
    struct {
        cvk_wide_divisor count; /* a cvk_divisor's numbers, unless WIDE */
        long long from, to;
        long long weights[CVK_LINE_LEVELS];
    } axes[CVK_MOST_LINE_AXES]; /* fastest first */
} cvk_lines;

typedef struct {
    long long step, pad, extent, stride;
} cvk_tile_side;

typedef struct {
    cvk_addresses at;
    long long limit;
    cvk_tile_side from[2], to[2];
    cvk_lines lines;
} cvk_transform_arguments;

typedef struct {
    cvk_addresses at;
    int inner, length;
    cvk_divisor spacing;
    double scale;
    cvk_tile_side samples;
    long long sample_part, point_stride, point_part;
    cvk_lines lines;
} cvk_fourier_arguments;

/* im2col and col2im. */
typedef struct {
    cvk_addresses at;
    long long pad[3], input[3];
    long long first; /* im2col: the offset of the padding's corner */
    int batches;
    long long last_repeat, repeat_from, repeat_to; /* a thread's elements along an axis without bounds */
    long long output[3], taps[3], dilation[3], tap_strides[3], pixel_strides[3];
    cvk_wide_divisor stride[3];
    cvk_lines lines;
} cvk_windows_arguments;

#endif
