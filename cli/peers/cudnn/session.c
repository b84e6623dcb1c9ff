#include "session.h"

#include <stdlib.h>

cvk_status check_cudnn(cudnnStatus_t status, const char *call) {
    if (status == CUDNN_STATUS_SUCCESS) return CVK_OK;
    char detail[384] = "";
    cudnnGetLastErrorString(detail, sizeof detail - 1);
    return PEER_FAIL(CVK_UNSUPPORTED, "%s: %s%s%s", call, cudnnGetErrorString(status), detail[0] ? ": " : "", detail);
}

cvk_status use_stream(const library *l, cudaStream_t stream) {
    PEER_TRY(select_device(&l->gpu));
    return CALL_CUDNN(cudnnSetStream, l->handle, stream);
}

cvk_status open_library(cvk_context *context, const cvk_context_info *device, void **state) {
    (void)context;
    library *l = *state = calloc(1, sizeof *l);
    if (!l) return PEER_OUT_OF_MEMORY();
    l->threads = device->threads;
    if (open_gpu(device->ordinal, &l->gpu) == CVK_OK && CALL_CUDNN(cudnnCreate, &l->handle) == CVK_OK) return CVK_OK;
    l->handle = NULL;
    return PEER_FAIL(CVK_NO_DEVICE, "%s; `make peers` or pip's nvidia-cudnn-cu13 (or -cu12) brings a cuDNN",
                     peer_last_error());
}

void close_library(void *state) {
    library *l = state;
    if (l->handle) {
        use_stream(l, NULL);
        cudnnDestroy(l->handle);
    }
    close_gpu(&l->gpu);
    free(l);
}
