#include "core/error.h"
#include "cuda/cuda.h"

cvk_status cvk_cuda_open(int32_t ordinal, int32_t threads, const char *cache_dir, bool *has_gpu,
                         cvk_backend **backend) {
    (void)ordinal, (void)threads, (void)cache_dir, (void)backend;
    *has_gpu = false;
    return CVK_FAIL(CVK_NO_DEVICE, "the CUDA back end is not written yet");
}
