#ifndef CVK_CUDA_KERNELS_SUMS_ARGUMENTS_H
#define CVK_CUDA_KERNELS_SUMS_ARGUMENTS_H

#include "arguments.h"

/* dy as a matrix of vectors. Strides count vectors, and the rows are two axes. */
typedef struct {
    cvk_addresses at;
    int columns, rows, rows_per_split;
    cvk_divisor width; /* the columns of a block */
    cvk_divisor inner; /* the rows along the inner axis */
    long long column_stride, inner_stride, outer_stride, partial_stride;
} cvk_sums_arguments;

#endif
