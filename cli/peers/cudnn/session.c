#include "session.h"

#include <stdlib.h>

cvk_status check_cudnn(cudnnStatus_t status, const char *call) {
    if (status == CUDNN_STATUS_SUCCESS) return CVK_OK;
    char detail[384] = "";
    cudnnGetLastErrorString(detail, sizeof detail - 1);
    return PEER_FAIL(CVK_UNSUPPORTED, "%s: %s%s%s", call, cudnnGetErrorString(status), detail[0] ? ": " : "", detail);
}

cvk_status check_cuda(cudaError_t error, const char *doing) {
    if (error == cudaSuccess) return CVK_OK;
    cudaGetLastError(); /* clears it */
    return PEER_FAIL(CVK_FAILED, "CUDA failed while %s for cuDNN: %s", doing, cudaGetErrorString(error));
}

cvk_status select_device(const library *l) { return check_cuda(cudaSetDevice(l->ordinal), "selecting the GPU"); }

cvk_status use_stream(const library *l, cudaStream_t stream) {
    PEER_TRY(select_device(l));
    return CALL_CUDNN(cudnnSetStream, l->handle, stream);
}

cvk_status open_library(cvk_context *context, const cvk_context_info *device, void **state) {
    (void)context;
    library *l = *state = calloc(1, sizeof *l);
    if (!l) return PEER_OUT_OF_MEMORY();
    l->ordinal = device->ordinal;
    if (select_device(l) != CVK_OK || CALL_CUDNN(cudnnCreate, &l->handle) != CVK_OK) {
        l->handle = NULL;
        return PEER_FAIL(CVK_NO_DEVICE, "%s; `make peers` fetches a cuDNN that suits the driver", peer_last_error());
    }
    PEER_TRY(check_cuda(cudaStreamCreateWithFlags(&l->stream, cudaStreamNonBlocking), "making a stream"));
    PEER_TRY(check_cuda(cudaEventCreate(&l->start), "making an event"));
    return check_cuda(cudaEventCreate(&l->end), "making an event");
}

void close_library(void *state) {
    library *l = state;
    if (l->handle) {
        use_stream(l, NULL);
        cudnnDestroy(l->handle);
    }
    if (l->end) cudaEventDestroy(l->end);
    if (l->start) cudaEventDestroy(l->start);
    if (l->stream) cudaStreamDestroy(l->stream);
    free(l);
}
