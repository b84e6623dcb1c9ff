/* What Hopper's copy engine can address, and the tensor maps that tell it how. */
#ifndef CVK_CUDA_CHOICE_TMA_H
#define CVK_CUDA_CHOICE_TMA_H

#include "cuda/choice/matrix.h"

/* Strides count elements. A map's type is set before its axes are added, innermost first. */
bool cvk_tma_stride_fits(int64_t extent, int64_t stride);
void cvk_tma_add_axis(cvk_map_layout *map, int64_t size, int64_t stride, int64_t box);

/* A filter's map has one axis for all taps, whose rows lie this far apart. */
int64_t cvk_tma_tap_pitch(const cvk_conv *conv);

/* For `contract`. `depth` is the channels that one step takes. */
bool cvk_tma_can_contract(const cvk_product *product, int32_t depth);
bool cvk_tma_can_load_filter(const cvk_conv *conv);
bool cvk_tma_can_store(const cvk_product *product);

/* Whether the filter's output channels are the contiguous ones, as they are in backward-data. */
static inline bool cvk_filter_lies_across(const cvk_conv *conv) { return conv->filter.channel != 1; }

/* For `correlate`. `box` is the channels of the image that one copy takes. */
bool cvk_tma_can_load_windows(const cvk_product *product, int32_t box);
bool cvk_tma_can_correlate(const cvk_product *product, int32_t box);

/* Of a tile in all phases together. In `contract` every tap takes whole steps. */
int64_t cvk_tma_steps(const cvk_product *product, int32_t depth);

/* Lays out the two operands' maps, and turns the launch's gather arguments into those of the TMA loader. */
void cvk_tma_plan_loads(const cvk_product *product, cvk_tile tile, int32_t a_box, int32_t b_box, cvk_launch *launch);

/* The output's pixels as the rows of a matrix, in boxes of `pixels` x `channels`. */
cvk_map_layout cvk_tma_output_map(const cvk_conv *conv, int32_t pixels, int32_t channels);

#endif
