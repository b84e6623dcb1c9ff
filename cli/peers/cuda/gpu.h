/* One GPU through the CUDA runtime, as NVIDIA's peers share it. */
#ifndef CVK_CLI_PEERS_CUDA_GPU_H
#define CVK_CLI_PEERS_CUDA_GPU_H

#include <cuda_runtime_api.h>

#include "module.h"

typedef struct {
    int ordinal;
    cudaStream_t stream; /* for trying plans out */
    cudaEvent_t start, end;
} gpu;

/* `doing` completes "CUDA failed while ...". */
cvk_status check_cuda(cudaError_t error, const char *doing);

/* Makes the device's primary context current, which is the one that convkit uses. */
cvk_status select_device(const gpu *g);

/* `g` starts as zeros, and needs close_gpu even on failure. */
cvk_status open_gpu(int ordinal, gpu *g);
void close_gpu(const gpu *g);

#endif
