/* One convolution in cuDNN's legacy API, the only one in which an algorithm can be asked for by name. */
#ifndef CVK_CLI_PEERS_CUDNN_LEGACY_H
#define CVK_CLI_PEERS_CUDNN_LEGACY_H

#include "constants.h"

typedef struct {
    const char *family; /* convkit's */
    const char *name;   /* cuDNN's, less CUDNN_CONVOLUTION_ */
    int32_t operation;
    int number;
} legacy_algorithm;

/* An operation's algorithms by index from 0, the likeliest first; NULL past the last. */
const legacy_algorithm *legacy_algorithm_at(int32_t operation, int index);

/* NULL if the family has no namesake. */
const legacy_algorithm *legacy_namesake(int32_t operation, const char *family);

/* Starts as zeros but for the first three fields. The shape is an adapted one. */
typedef struct {
    const library *library;
    const peer_shape *shape;
    const constants *constants;
    cudnnTensorDescriptor_t x, y, bias;
    cudnnActivationDescriptor_t activation; /* NULL unless the epilogue has more than a scale */
    cudnnFilterDescriptor_t w;
    cudnnConvolutionDescriptor_t geometry;
    bool is_described;
} legacy_call;

void legacy_destroy(legacy_call *call);

/* CVK_UNSUPPORTED if the algorithm does not take the problem. */
cvk_status legacy_workspace(legacy_call *call, const legacy_algorithm *algorithm, size_t *bytes);

/* `workspace_bytes` is from legacy_workspace. */
cvk_status legacy_run(const legacy_call *call, const legacy_algorithm *algorithm, size_t workspace_bytes,
                      const peer_buffers *buffers, cudaStream_t stream);

/* For a filter that is_reordered, whichever API runs it. Done when it returns. */
cvk_status legacy_reorder_filter(legacy_call *call, const void *filter, void *reordered);

/* The same for its bias of f32. */
cvk_status legacy_reorder_bias(const library *l, const peer_shape *shape, const void *bias, void *reordered);

#endif
