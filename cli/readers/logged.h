/* What the logs of cuDNN and oneDNN share: a layout for each tensor, and a chain of steps after the convolution. */
#ifndef CLI_READERS_LOGGED_H
#define CLI_READERS_LOGGED_H

#include "case.h"

enum { TENSOR_X, TENSOR_W, TENSOR_Y, TENSOR_COUNT };

/* Needs the case's shape. A tensor follows the others if its layout is 0, for one that convkit lacks, or if its order
 * makes no difference. With neither x's layout nor y's, the case has none. */
void set_layouts(conv_case *item, const int32_t layouts[TENSOR_COUNT]);

/* Adds a step by its word in --fuse; NULL is a step that convkit lacks. Returns whether another may follow. */
bool fuse_step(fusion *to, const char *word);

/* The word for a bias of that type. */
const char *bias_word(int32_t bias_type, int32_t filter_type);

/* The word for adding a tensor like the output, times `factor`; NULL if that adds nothing. */
const char *residual_word(double factor);

#endif
