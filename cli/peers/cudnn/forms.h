/* A problem in the terms that cuDNN's two APIs share. */
#ifndef CVK_CLI_PEERS_CUDNN_FORMS_H
#define CVK_CLI_PEERS_CUDNN_FORMS_H

#include "session.h"

/* Gives a 1D problem a height of 1, or refuses types and layouts that neither API can express. */
cvk_status adapt_shape(const peer_shape *shape, peer_shape *adapted);

cudnnDataType_t element_type(int32_t type);
cudnnDataType_t sum_type(const peer_shape *shape);

/* Whether the pass reads f32 that tensor cores may not round to TF32. */
bool needs_full_f32(const peer_shape *shape);

/* Whether the filter must go through cudnnReorderFilterAndBias. */
static inline bool is_reordered(const peer_tensor *filter) { return filter->layout == CVK_NCHW_VECT_C32; }

/* An alpha or beta, which is a double for f64 tensors and a float for all others. */
typedef union {
    float narrow;
    double wide;
} factor;

factor factor_for(const peer_shape *shape, double value);

#endif
