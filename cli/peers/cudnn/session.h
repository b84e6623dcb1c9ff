/* cuDNN on one GPU, and checked calls on it. */
#ifndef CVK_CLI_PEERS_CUDNN_SESSION_H
#define CVK_CLI_PEERS_CUDNN_SESSION_H

#include <cudnn.h>

#include "cuda/gpu.h"

typedef struct {
    gpu gpu;
    cudnnHandle_t handle;
    int threads; /* for compiling plans */
} library;

/* Whatever cuDNN refuses is CVK_UNSUPPORTED, with the call, its status and cuDNN's own explanation. */
cvk_status check_cudnn(cudnnStatus_t status, const char *call);
#define CALL_CUDNN(function, ...) check_cudnn(function(__VA_ARGS__), #function)

/* The handle keeps the last launch's stream, which may be gone by now, so any other use of it starts here. */
cvk_status use_stream(const library *l, cudaStream_t stream);

/* The module's `open` and `close`. */
cvk_status open_library(cvk_context *context, const cvk_context_info *device, void **state);
void close_library(void *state);

#endif
