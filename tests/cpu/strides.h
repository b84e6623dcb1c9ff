/* Tensors of any rank in layouts drawn at random. */
#ifndef CVK_TESTS_CPU_STRIDES_H
#define CVK_TESTS_CPU_STRIDES_H

#include "support.h"

enum { MOST_AXES = 9 };

typedef struct {
    int64_t extent;
    int64_t *stride;
} strided_axis;

/* Gives the axes strides, the first one innermost, and maps the tensor. With `irregular` they are shuffled, and at
 * times have gaps or run backwards. */
tensor lay_out_axes(int32_t type, int rank, const strided_axis *axes, bool irregular, uint64_t *state);

/* Up to three line axes with no strides yet, of which the last may be long. */
cvk_move draw_lines(int32_t sum_type, uint64_t *state);

typedef struct {
    int64_t from, to, weight;
} line_start;

line_start line_at(const cvk_move *lines, int64_t index);

/* As first_difference, but values within `tolerance`, and one rounding to their type, are alike. */
int64_t first_error(const tensor *result, const tensor *expected, double tolerance);

#endif
