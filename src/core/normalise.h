/* Rewrites that leave a convolution's result alone and make it simpler. They cost index arithmetic only. */
#ifndef CVK_CORE_NORMALISE_H
#define CVK_CORE_NORMALISE_H

#include "core/task.h"

/* Drops the input that no tap sees, and the taps that see only padding unless their gradient has to be written. An
 * axis left with one tap and no padding takes its stride into the view. */
void cvk_crop(cvk_task *task);

/* Brings a cropped convolution as near to a matrix product as its strides allow: contiguous taps become channels,
 * as in a patch embedding, and neighbouring axes without taps become one, as in a 1x1 layer. */
void cvk_fold(cvk_conv *conv);

#endif
