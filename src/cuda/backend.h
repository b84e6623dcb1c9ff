/* The CUDA back end's state, as backend.c and launch.c share it. */
#ifndef CVK_CUDA_BACKEND_H
#define CVK_CUDA_BACKEND_H

#include "core/backend.h"
#include "cuda/cache.h"

typedef struct {
    cvk_backend base;
    cvk_driver driver;
    cvk_nvrtc nvrtc;
    cvk_gpu gpu;
    cvk_cache cache;
    int device;
    void *context;
    char name[24], model[128], versions[96];
} cvk_cuda;

/* Makes the device's context current, and then the caller's again. `leave` passes its status through. */
cvk_status cvk_cuda_enter(const cvk_cuda *cuda);
cvk_status cvk_cuda_leave(const cvk_cuda *cuda, cvk_status status);

cvk_status cvk_cuda_compile(cvk_backend *backend, int64_t count, const cvk_step *steps);
cvk_status cvk_cuda_prepare(cvk_backend *backend, cvk_step *step);
cvk_status cvk_cuda_run(cvk_backend *backend, const cvk_step *step, const cvk_operands *operands, void *stream);

#endif
