/* A problem in the terms that cuDNN's two APIs share. */
#ifndef CVK_CLI_PEERS_CUDNN_FORMS_H
#define CVK_CLI_PEERS_CUDNN_FORMS_H

#include "session.h"

/* Gives a 1D problem a height of 1, or refuses types and layouts that neither API can express. */
cvk_status adapt_shape(const peer_shape *shape, peer_shape *adapted);

/* The convolution ahead of a separate pass. It leaves integer sums as f32. */
peer_shape without_epilogue(const peer_shape *shape);

/* A tensor of the epilogue's type that is broadcast over y: one value for each channel, or one for all. */
peer_tensor describe_channels(const peer_shape *shape, bool per_channel);

/* What the precompiled fused kernels take, in either API. */
cvk_status require_classic_activation(const peer_shape *shape);
int32_t classic_bias_type(const peer_shape *shape);

/* Those kernels always name a residual. Without one it is y, under an alpha of 0. */
static inline const void *residual_memory(const peer_shape *shape, const peer_buffers *buffers) {
    return shape->features & CVK_RESIDUAL ? buffers->residual : buffers->out;
}

cudnnDataType_t element_type(int32_t type);
cudnnDataType_t sum_type(const peer_shape *shape);

/* Whether the pass reads f32 that tensor cores may not round to TF32. */
bool needs_full_f32(const peer_shape *shape);

/* Whether the filter must go through cudnnReorderFilterAndBias. */
static inline bool is_reordered(const peer_tensor *filter) { return filter->layout == CVK_NCHW_VECT_C32; }

static inline uint64_t packed_filter_bytes(const peer_shape *shape) {
    return is_reordered(&shape->w) ? (uint64_t)shape->w.sizes[0] * shape->w.strides[0] : 0;
}

/* An alpha or beta, which is a double for f64 tensors and a float for all others. */
typedef union {
    float narrow;
    double wide;
} factor;

factor factor_for(const peer_shape *shape, double value);

#endif
