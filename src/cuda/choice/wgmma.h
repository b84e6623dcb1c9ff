/* The text of a wgmma instruction, whose operand list is as long as its tile is wide. */
#ifndef CVK_CUDA_CHOICE_WGMMA_H
#define CVK_CUDA_CHOICE_WGMMA_H

#include "cuda/choice/program.h"

/* The macros that device_hopper.cuh's `wgmma` needs, for 64 x `width` sums. */
void cvk_define_wgmma(cvk_program *program, int32_t a_type, int32_t b_type, int32_t width);

#endif
