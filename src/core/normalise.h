/* Rewrites that leave a convolution's result alone and make it simpler. They cost index arithmetic only. */
#ifndef CVK_CORE_NORMALISE_H
#define CVK_CORE_NORMALISE_H

#include "core/primitives.h"
#include "core/problem.h"

/* The problem as it was stated, at rank 3. `alignment` is what the caller promises of the tensors, in bytes. */
cvk_conv cvk_forward_conv(const cvk_checked_problem *problem, int32_t alignment);

/* Drops the taps that see only padding and the input that no tap sees. An axis left with one tap and no padding
 * takes its stride into the view. For a single phase, like the next. */
void cvk_crop(cvk_conv *conv);

/* Brings a cropped convolution as near to a matrix product as its strides allow: contiguous taps become channels,
 * as in a patch embedding, and neighbouring axes without taps become one, as in a 1x1 layer. */
void cvk_fold(cvk_conv *conv);

#endif
