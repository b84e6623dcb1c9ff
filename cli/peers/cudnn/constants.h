/* An epilogue's values in the GPU's memory, in the types that cuDNN takes. */
#ifndef CVK_CLI_PEERS_CUDNN_CONSTANTS_H
#define CVK_CLI_PEERS_CUDNN_CONSTANTS_H

#include "session.h"

/* Each has a value for every channel, and a scalar is read from the first. */
enum {
    CONSTANT_SCALES,
    CONSTANT_BIAS,
    CONSTANT_CLASSIC_BIAS, /* of classic_bias_type, and reordered if the filter is */
    CONSTANT_RESIDUAL_SCALE,
    CONSTANT_OUTPUT_SCALE,
    CONSTANT_LOW, /* the clamp's bounds, or those of hard swish's gate */
    CONSTANT_HIGH,
    CONSTANT_THREE,
    CONSTANTS
};

/* A separate pass over NCHW wants them again for each sample. */
static inline int64_t count_constants(const peer_shape *shape) {
    return shape->y.sizes[1] * (shape->y.layout == CVK_NCHW ? shape->y.sizes[0] : 1);
}

/* Starts as zeros. */
typedef struct {
    char *memory;
    uint64_t pitch;
    double alphas[2]; /* the first channel's scale, and the residual's */
} constants;

/* Done when it returns. */
cvk_status load_constants(const library *l, const peer_shape *shape, const peer_epilogue *epilogue, constants *c);
void destroy_constants(const constants *c);

static inline void *constant_memory(const constants *c, int which) { return c->memory + c->pitch * which; }

#endif
