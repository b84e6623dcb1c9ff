/* What the kernels of `unfold` and `fold` are given. */
#ifndef CVK_CPU_KERNELS_WINDOWS_H
#define CVK_CPU_KERNELS_WINDOWS_H

#include "core/primitives.h"
#include "cpu/walk.h"

/* What one run of an unfolding reads and writes. */
typedef struct {
    const char *from;
    char *to;
    uint64_t padding; /* the value of an element outside the input, repeated */
} cvk_unfold_data;

/* One of the two innermost loops of an unfolding. Each step moves `distance` along `axis` of the input, which is
 * CVK_AXES for a loop over groups, images or channels. */
typedef struct {
    int64_t extent, from, to; /* the strides count bytes */
    int64_t distance;
    int32_t axis;
} cvk_window_loop;

/* Any unfolding, in the matrix's order. The walk counts bytes, and its marks are the padded input's coordinates, which
 * its CVK_FROM leaves out. */
typedef struct {
    cvk_walk walk;
    cvk_window_loop rows, line;
    int64_t run_bytes; /* adjacent on both sides */
    int64_t pad[CVK_AXES + 1], input[CVK_AXES + 1], stride[CVK_AXES + 1];
} cvk_unfolding;

typedef struct {
    int64_t from, to; /* bytes */
} cvk_copy_start;

enum { CVK_MOST_MASKED_TAPS = 64, CVK_LONGEST_TAP_BYTES = 1024 };

/* Window by window, with one copy of `bytes` for each tap. The walk counts bytes, and its marks are the output's
 * coordinates. */
typedef struct {
    cvk_walk walk;
    const uint64_t
        *inside[CVK_AXES]; /* for each coordinate, a bit for each tap that this axis leaves inside the input */
    cvk_copy_start taps[CVK_MOST_MASKED_TAPS];
    int64_t tap_count, bytes;
    int64_t read_ahead; /* from a window to input that a later one is the first to read */
} cvk_pixel_unfolding;

/* A strided row is gathered in pieces of this size, which may read twice as much and overrun the row on both sides. */
enum { CVK_GATHER_BYTES = 16, CVK_STAGED_PLANE_BYTES = 48 << 10 };

/* How one dense plane of the input becomes one dense plane for each tap. Each slice of those is a shifted stretch of
 * the source, with a mask that clears its padding. The source is the input itself, unless there are `rows` to gather
 * first, which gives it the output's width and a stride of 1. */
typedef struct {
    const cvk_copy_start *rows, *slices;
    const char *masks; /* for one slice after the other */
    int64_t row_count, row_bytes, slice_count, slice_bytes;
    int64_t element_bytes, stride;
    int64_t read_ahead; /* from a row to the same one of a later plane */
} cvk_plane_unfolding;

typedef struct {
    int64_t extent, sums, tensor;
} cvk_sum_loop;

/* Lines of a box of sums on the stack, and where they lie in a tensor. Strides count elements. A line's sums are
 * adjacent, and have room for whole vectors. */
typedef struct {
    void *sums;
    const void *from; /* for adding to them */
    const void *end;  /* of the tensor that holds `from`, up to which a load may overrun its line */
    void *to;         /* for writing them out */
    int32_t type;
    int64_t length, step;
    int64_t ahead; /* from a term to one that will be added later */
    cvk_sum_loop loops[3];
} cvk_sum_lines;

#endif
