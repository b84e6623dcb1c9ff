/* The operations that a back end supplies. Solvers reduce every problem to a list of these.
 *
 * Rank is always 3, with unit axes in front. Strides count elements and may be negative. The stride of an axis with
 * one element is 0, except that a single channel has stride 1. No tensor spans more than 2^56 bytes, and no padded
 * axis, stride or dilation passes 2^56, so offsets and coordinates fit in 64 bits. */
#ifndef CVK_CORE_PRIMITIVES_H
#define CVK_CORE_PRIMITIVES_H

#include <stdbool.h>
#include <stdint.h>

enum { CVK_D, CVK_H, CVK_W, CVK_AXES };

/* The memory that a run is given. */
typedef enum {
    CVK_BUFFER_A,
    CVK_BUFFER_B,
    CVK_BUFFER_OUT,
    CVK_BUFFER_BIAS_GRADIENT,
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
} cvk_conv;

typedef struct {
    int64_t extent;
    int64_t from, to; /* strides */
    int64_t weight;   /* see `limit` */
} cvk_move_axis;

enum { CVK_MAX_MOVE_AXES = 7 };

/* to[i] = sum over t < terms of from[i + t * term_stride], added in a fixed order in fp32 and rounded once to `to`'s
 * type. With no terms that is zero. With `accumulates` the old to[i] is one more term.
 *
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
} cvk_move;

/* The two correlating kinds read a cvk_conv the other way, with no upsampling and at least one tap:
 * filter[g, k, r, c] = sum over n and p of out[g, n, p, k] * in[g, n, q, c]. Every tap is written. */
typedef enum {
    CVK_CONTRACT,          /* a cvk_conv as a matrix product */
    CVK_CORRELATE,         /* its filter's gradient as a matrix product */
    CVK_STENCIL,           /* a cvk_conv by direct sums, for thin groups; takes any types and strides, and no scratch */
    CVK_STENCIL_CORRELATE, /* its filter's gradient likewise; one of its kernels asks for no partial sums either */
    CVK_REARRANGE          /* a cvk_move; takes any types and strides, and no scratch */
} cvk_primitive_kind;

typedef struct {
    cvk_primitive_kind kind;
    /* CVK_CORRELATE: `filter` is f32, and blocks add to it with atomics. A back end need not offer that.
     * CVK_STENCIL_CORRELATE: the old `filter` is one more term. The solver clears this for a kernel with partials. */
    bool accumulates;
    /* CVK_STENCIL_CORRELATE with one tap, one channel and no padding: `in` is all ones and has no address. That is a
     * bias gradient. */
    bool sums_only;
    union {
        cvk_conv conv;
        cvk_move move;
    };
} cvk_primitive;

static inline bool cvk_correlates(cvk_primitive_kind kind) {
    return kind == CVK_CORRELATE || kind == CVK_STENCIL_CORRELATE;
}

/* For an axis without upsampling: one past the last input coordinate that is read, and whether any lies outside. */
int64_t cvk_axis_reach(const cvk_conv *conv, int axis);
bool cvk_axis_is_padded(const cvk_conv *conv, int axis);

/* Counts that solvers and cost models share. */
int64_t cvk_conv_pixels(const cvk_conv *conv);
double cvk_conv_products(const cvk_conv *conv); /* with padding, and on average over the phases */
double cvk_conv_bytes(const cvk_conv *conv);    /* that must move: a stride wider than the filter skips input */
int64_t cvk_move_elements(const cvk_move *move);

#endif
