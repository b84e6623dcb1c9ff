/* What the choices of the stem kernels share. kernels/stem_patch.cuh explains the terms. */
#ifndef CVK_CUDA_CHOICE_STEM_PATCH_H
#define CVK_CUDA_CHOICE_STEM_PATCH_H

#include "cuda/choice/choice.h"

enum { CVK_STEM_BARRIER_BYTES = 128, CVK_STEM_BOX_ALIGNMENT = 128 };

/* One axis of a box that is copied from a tensor. The first is contiguous. */
typedef struct {
    int64_t size, extent, stride;
} cvk_box_axis;

/* How rows of a tensor are copied: in aligned pieces of `unit` elements, of which the last is cut if `ragged`. */
typedef struct {
    int64_t unit;
    bool ragged;
} cvk_row_copy;

/* How a conv's windows lie in its input's rows. */
typedef struct {
    const cvk_gpu *gpu;
    const cvk_conv *conv;
    int64_t planes, row_channels, pixel_pitch, row_length, lead, entries;
    bool paired;
    cvk_row_copy copy;
} cvk_stem;

typedef struct {
    int32_t height, width; /* of a tile */
    int32_t warps, warp_channels;
    int32_t warps_k, warps_e; /* that share the block's channels, and a window's entries; the rest share pixels */
    int32_t stages, blocks_per_sm;
} cvk_stem_choice;

/* False if the kernels cannot take it. */
bool cvk_describe_stem(const cvk_gpu *gpu, const cvk_conv *conv, cvk_stem *stem);

/* The same for a `contract`, with its types and epilogue. */
bool cvk_describe_forward_stem(const cvk_gpu *gpu, const cvk_primitive *primitive, cvk_stem *stem);

/* Rows run along the view's channels, or with `along_w` along its W axis. */
cvk_row_copy cvk_stem_row_copy(const cvk_view *view, bool along_w, int64_t length);

/* Whether the rows of each channel of the result are contiguous. */
bool cvk_stem_is_planar(const cvk_conv *conv);

/* Of rank 0 if TMA cannot copy the box. */
cvk_map_layout cvk_stem_map(const cvk_gpu *gpu, const cvk_view *view, const cvk_box_axis axes[5]);
cvk_map_layout cvk_stem_patch_map(const cvk_stem *stem, const cvk_stem_choice *choice);

/* The 16-bit values in one of its elements; 0 for no map. */
int64_t cvk_stem_map_unit(const cvk_map_layout *map);

int64_t cvk_stem_patch_bytes(const cvk_stem *stem, const cvk_stem_choice *choice);
int64_t cvk_stem_tiles(const cvk_conv *conv, const cvk_stem_choice *choice);
int64_t cvk_stem_channel_blocks(const cvk_conv *conv, const cvk_stem_choice *choice);

/* That share the tiles of one block of channels. */
int64_t cvk_stem_blocks(const cvk_stem *stem, const cvk_stem_choice *choice);

/* All but the launch's shared memory. */
void cvk_configure_stem(const cvk_stem *stem, const cvk_stem_choice *choice, cvk_program *program, cvk_launch *launch);

#endif
