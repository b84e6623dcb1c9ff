/* The numerical contract's rule on NaNs and infinities, for one plan. */
#ifndef CVK_TWIN_NANS_H
#define CVK_TWIN_NANS_H

#include <stdbool.h>

#include "convkit.h"

/* Plants a few in the image, and compares the results with the CPU's. It takes forward and backward-data in one 16-bit
 * type, in NHWC or NCHW and with no epilogue, and is false for the rest. */
bool spreads_nans(cvk_context *context, const cvk_problem *problem, const cvk_plan *plan);

#endif
