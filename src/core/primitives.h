/* The operations that a back end supplies. Solvers reduce every problem to a list of these.
 *
 * Rank is always 3, with unit axes in front. Strides count elements and may be negative. The stride of an axis with
 * one element is 0, except that a single channel has stride 1. No tensor spans more than 2^56 bytes, and no padded
 * axis, stride or dilation passes 2^56, so offsets and coordinates fit in 64 bits.
 *
 * What a primitive reads shares one sum type (types.h), in which it does its arithmetic; i32 wraps. It rounds the
 * result once, to nearest even, and saturates integers. f64 is written from f64 only, and integers from integer sums.
 */
#ifndef CVK_CORE_PRIMITIVES_H
#define CVK_CORE_PRIMITIVES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "convkit.h"
#include "core/winograd.h"

enum { CVK_D, CVK_H, CVK_W, CVK_AXES };

/* The memory that a run is given. */
typedef enum {
    CVK_BUFFER_A,
    CVK_BUFFER_B,
    CVK_BUFFER_OUT,
    CVK_BUFFER_BIAS_GRADIENT,
    CVK_BUFFER_BIAS,
    CVK_BUFFER_CHANNEL_SCALES,
    CVK_BUFFER_RESIDUAL,
    CVK_BUFFER_PACKED, /* what is derived from the filter alone */
    CVK_BUFFER_WORKSPACE,
    CVK_BUFFERS
} cvk_buffer;

/* Where a tensor's element (0, 0, ...) lies. A back end gets that address with each run. */
typedef struct {
    int32_t type;
    int32_t alignment; /* bytes, at most 16, that the address is known to be a multiple of */
    cvk_buffer buffer;
    int64_t offset; /* bytes */
} cvk_place;

typedef struct {
    cvk_place place;
    int64_t group;
    int64_t outer; /* to the next image, or to a filter's next output channel */
    int64_t channel;
    int64_t axis[CVK_AXES];
} cvk_view;

/* What happens to a sum before it is stored, as convkit.h defines it; zeros mean nothing. It works on the channel j,
 * which for a convolution is g * k + the channel in the group. The residual is read where the result is written, each
 * element before its own store and by the one who stores it, since they may be the same memory. */
typedef struct {
    uint32_t features; /* the public ones. CVK_X_ZERO_POINT here adds -x_zero_point * filter_sums[j] to the sum. */
    int32_t activation, bias_type;
    double clamp[2];
    int64_t channels;  /* the bias and the scales are read at j % channels, which only filters per sample make wrap */
    int32_t alignment; /* bytes that the bias and the scales are known to be aligned to */
    cvk_place filter_sums; /* contiguous i32 */
} cvk_epilogue;

static inline bool cvk_has_epilogue(const cvk_epilogue *epilogue) { return epilogue->features || epilogue->activation; }

static inline bool cvk_reads_channel(const cvk_epilogue *epilogue) {
    return epilogue->features & (CVK_CHANNEL_SCALES | CVK_BIAS | CVK_X_ZERO_POINT);
}

/* Whether an epilogue on integer sums stays in i32. */
static inline bool cvk_stays_whole(const cvk_epilogue *epilogue, bool has_integer_result) {
    const uint32_t scales = CVK_SCALE | CVK_CHANNEL_SCALES | CVK_RESIDUAL_SCALE | CVK_OUTPUT_SCALE;
    return has_integer_result && !(epilogue->features & scales) && epilogue->activation <= CVK_RELU &&
           (!(epilogue->features & CVK_BIAS) || epilogue->bias_type == CVK_I32);
}

/* out[g, n, p, k] = sum over taps r and channels c of in[g, n, q, c] * filter[g, k, r, c], where on each axis
 * q = (p * stride + r * dilation - pad) / upsample. A term is left out if q is not whole or lies outside `input`.
 * Elements of the tensors that are read may overlap. */
typedef struct {
    int64_t groups, n, c, k; /* c and k are per group */
    int64_t input[CVK_AXES], output[CVK_AXES];
    int64_t taps[CVK_AXES]; /* with a 0 among them the result is zeros */
    int64_t pad[CVK_AXES];  /* may be negative */
    int64_t stride[CVK_AXES], dilation[CVK_AXES];
    int64_t upsample[CVK_AXES]; /* over 1 only in backward-data, where the stride is 1: see phases.h */
    cvk_view in, filter, out;
    bool allows_tf32; /* the operands are f32, and may be multiplied as tf32 */
    /* CVK_STENCIL: x_zero_point is taken off each element of `in`. CVK_UNFOLD: the padding is x_zero_point. Else false.
     */
    bool has_zero_point;
    cvk_epilogue epilogue; /* see cvk_epilogue_of */
} cvk_conv;

typedef struct {
    int64_t extent;
    int64_t from, to; /* strides */
    int64_t weight;   /* see `limit` */
    int64_t channel;  /* what a step adds to the epilogue's channel */
} cvk_move_axis;

enum { CVK_MAX_MOVE_AXES = 7 };

/* to[i] = sum over t < terms of from[i + t * term_stride], added in a fixed order. With no terms that is zero. With
 * `accumulates` the old to[i] is one more term.
 *
 * Where the sum over the axes of weight * index reaches `limit`, nothing is read and zero is written: that pads
 * channels and the last block of a packed filter.
 *
 * There is at least one axis. Axes are merged where they can be and sorted by falling `to` stride. */
typedef struct {
    cvk_place from, to;
    int32_t rank;
    cvk_move_axis axes[CVK_MAX_MOVE_AXES];
    int64_t limit; /* at least 1, so that zero weights mean no padding */
    int64_t terms, term_stride;
    bool accumulates;
    cvk_epilogue epilogue; /* not with `accumulates` or a limit */
    int64_t first_channel;
} cvk_move;

/* One axis of a tensor, cut into tiles that may overlap. Element i of tile t has the coordinate t * step + i - pad and
 * the offset t * tile_stride + (i - pad) * stride. Outside [0, extent) it is read as zero, and is not written. */
typedef struct {
    int64_t step, pad, extent;
    int64_t stride, tile_stride;
} cvk_tiling;

typedef struct {
    int64_t tiles;
    cvk_map map; /* its columns count the elements of a tile of `from`, and its rows those of `to` */
    cvk_tiling from, to;
} cvk_tile_axis;

/* A small matrix along each of two axes, on every tile of every line:
 * to[i, j] = sum over a and b of map0[i][a] * map1[j][b] * from[a, b]. The move gives the lines and their limit, and
 * has one term and neither accumulates nor has an epilogue. Floats only. */
typedef struct {
    cvk_move lines;
    cvk_tile_axis axes[2];
} cvk_transform;

enum { CVK_LARGEST_RADIX = 40, CVK_LARGEST_F64_RADIX = 20 };

/* One pass of an FFT along one axis, on every tile of every line. With N = radix * inner complex samples z to a tile,
 *
 *     point[k][m] = scale * sum over j < radix of z[j * inner + m] * exp(2 pi i (j * inner + m) (k + shift) / N)
 *
 * for k < radix and m < inner, and later passes take each point[k] for their samples. `shift` is 0, unless the samples
 * are `real`: then a tile has 2 N of them, z[j] = x[j] + i x[j + N], and `shift` is 1/4. Those N points fix a
 * negacyclic convolution of length 2 N, with no symmetry left to handle.
 *
 * Sample s of a tile is element s / spacing of `samples`, if that is whole and s < length. The others are zeros.
 *
 * The `adjoint` reads points and writes samples: z[j * inner + m] = scale * sum over k of point[k][m] * exp(-...). Its
 * tiles do not overlap.
 *
 * The move gives the lines, in the direction of the data, and has one term and no limit. Floats only. */
typedef struct {
    cvk_move lines;
    int64_t tiles, inner;
    int32_t radix; /* has no prime factor over 5; may be 1 */
    bool real, adjoint;
    bool negated_copy; /* minus the real part is written as a third part; never in the adjoint */
    double scale;
    cvk_tiling samples;
    int64_t length, spacing;
    int64_t sample_part; /* the stride from a sample's real part to its imaginary one, unless `real` */
    struct {
        int64_t k, m, tile, part;
    } points; /* strides; the type is the sum type */
} cvk_fourier;

/* The two correlating kinds read a cvk_conv the other way, with no upsampling and at least one tap:
 * filter[g, k, r, c] = sum over n and p of out[g, n, p, k] * in[g, n, q, c]. Every tap is written.
 *
 * CVK_UNFOLD and CVK_FOLD read it as a matrix of windows, with k = c, no upsampling and at least one tap. The entry for
 * in[g, n, q, c] lies where out[g, n, p, c] would, plus r * filter.axis on each axis; there is no filter. */
typedef enum {
    CVK_CONTRACT,          /* a cvk_conv as a matrix product */
    CVK_CORRELATE,         /* its filter's gradient as a matrix product */
    CVK_STENCIL,           /* a cvk_conv by direct sums, for thin groups; some kernel takes anything, with no scratch */
    CVK_STENCIL_CORRELATE, /* its filter's gradient likewise; one of its kernels asks for no partial sums either */
    /* A cvk_conv of floats with 1 x 3 x 3 taps, a unit D axis, and no stride, dilation or upsampling, by Winograd's
     * method with no transformed image in memory but scratch. Some kernel takes any types and strides. It has an
     * epilogue only where the back end `finishes_winograd`. */
    CVK_WINOGRAD,

    /* CVK_CONTRACT on 8-bit operands in blocks of four channels, with no upsampling. c and k are multiples of 4, the
     * `channel` stride of all three views leads to the next block, and a block's channels are adjacent. A back end need
     * not have it. */
    CVK_BLOCKED_CONTRACT,

    /* For each of the rest, some kernel takes any types and strides, and none takes scratch. */
    CVK_REARRANGE, /* a cvk_move */
    CVK_UNFOLD,    /* copies `in` to the matrix, of the same type, with zeros for the padding */
    CVK_FOLD,      /* writes each element of `in` as the sum of its entries, in a fixed order */
    CVK_TRANSFORM, /* a cvk_transform */
    CVK_FOURIER,   /* a cvk_fourier */
    /* Fill `table` for a `tabulated` primitive of the same conv. Only a back end that asks for tables has them. */
    CVK_TABULATE_CONTRACT,
    CVK_TABULATE_CORRELATE
} cvk_primitive_kind;

typedef struct {
    cvk_primitive_kind kind;
    /* CVK_CORRELATE: `filter` has the sum type, and workers add to it with atomics. The kernel asks for no partial
     * sums. CVK_STENCIL_CORRELATE: the old `filter` is one more term. The solver clears this for a kernel with
     * partials. */
    bool accumulates;
    /* CVK_STENCIL_CORRELATE with one tap, one channel and no padding: `in` is all ones and has no address. That is a
     * bias gradient. */
    bool sums_only;
    /* CVK_CONTRACT and CVK_CORRELATE: offer only kernels that read the offsets along their sum from a list. */
    bool tabulated;
    cvk_place table; /* for a kernel that has table_bytes */
    union {
        cvk_conv conv;
        cvk_move move;
        cvk_transform transform;
        cvk_fourier fourier;
    };
} cvk_primitive;

static inline bool cvk_correlates(cvk_primitive_kind kind) {
    return kind == CVK_CORRELATE || kind == CVK_STENCIL_CORRELATE;
}

/* NULL for the kinds that take none. */
static inline const cvk_epilogue *cvk_epilogue_of(const cvk_primitive *primitive) {
    const cvk_primitive_kind kind = primitive->kind;
    if (kind == CVK_REARRANGE) return &primitive->move.epilogue;
    const bool sums = kind == CVK_CONTRACT || kind == CVK_BLOCKED_CONTRACT || kind == CVK_STENCIL;
    return sums || (kind == CVK_WINOGRAD && cvk_has_epilogue(&primitive->conv.epilogue)) ? &primitive->conv.epilogue
                                                                                         : NULL;
}

/* For an axis without upsampling: one past the last input coordinate that is read, and whether any lies outside. */
int64_t cvk_axis_reach(const cvk_conv *conv, int axis);
bool cvk_axis_is_padded(const cvk_conv *conv, int axis);

/* Counts that solvers and cost models share. */
int64_t cvk_conv_pixels(const cvk_conv *conv);
double cvk_conv_products(const cvk_conv *conv);  /* with padding, and on average over the phases */
double cvk_conv_bytes(const cvk_conv *conv);     /* that must move: a stride wider than the filter skips input */
double cvk_window_entries(const cvk_conv *conv); /* of the matrix that CVK_UNFOLD writes */
int64_t cvk_move_elements(const cvk_move *move);

#endif
