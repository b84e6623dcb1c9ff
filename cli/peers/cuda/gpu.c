#include "gpu.h"

cvk_status check_cuda(cudaError_t error, const char *doing) {
    if (error == cudaSuccess) return CVK_OK;
    cudaGetLastError(); /* clears it */
    return PEER_FAIL(CVK_FAILED, "CUDA failed while %s for a peer: %s", doing, cudaGetErrorString(error));
}

cvk_status select_device(const gpu *g) { return check_cuda(cudaSetDevice(g->ordinal), "selecting the GPU"); }

cvk_status open_gpu(int ordinal, gpu *g) {
    g->ordinal = ordinal;
    PEER_TRY(select_device(g));
    PEER_TRY(check_cuda(cudaStreamCreateWithFlags(&g->stream, cudaStreamNonBlocking), "making a stream"));
    PEER_TRY(check_cuda(cudaEventCreate(&g->start), "making an event"));
    return check_cuda(cudaEventCreate(&g->end), "making an event");
}

void close_gpu(const gpu *g) {
    if (g->end) cudaEventDestroy(g->end);
    if (g->start) cudaEventDestroy(g->start);
    if (g->stream) cudaStreamDestroy(g->stream);
}
