/* What Hopper's copy engine can address, and the tensor maps that tell it how. */
#ifndef CVK_CUDA_CHOICE_TMA_H
#define CVK_CUDA_CHOICE_TMA_H

#include "cuda/choice/matrix.h"

/* `depth` is the channels that one step takes. */
bool cvk_tma_can_load(const cvk_conv *conv, int32_t depth);
bool cvk_tma_can_store(const cvk_conv *conv);

/* Every tap takes whole steps. */
int64_t cvk_tma_steps(const cvk_conv *conv, int32_t depth);

/* Lays out the two operands' maps, and turns the launch's gather arguments into those of the TMA loader. */
void cvk_tma_plan_loads(const cvk_conv *conv, cvk_tile tile, cvk_launch *launch);

/* A box is 16 pixels of `columns` channels. */
cvk_map_layout cvk_tma_output_map(const cvk_conv *conv, int32_t columns);

#endif
