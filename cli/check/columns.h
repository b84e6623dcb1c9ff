/* The definitions of im2col and col2im, for a run of outputs at a time. */
#ifndef CVK_CHECK_COLUMNS_H
#define CVK_CHECK_COLUMNS_H

#include "check/data.h"

/* The entries of the matrix, from x. */
void check_im2col(const check_shape *shape, const check_source *x, const check_walk *run, double *values);

/* The elements of x, from the matrix, before they are rounded to their type. */
void check_col2im(const check_shape *shape, const check_source *matrix, const check_walk *run, double *values);

#endif
