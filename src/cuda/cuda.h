/* The CUDA back end. */
#ifndef CVK_CUDA_CUDA_H
#define CVK_CUDA_CUDA_H

#include "core/backend.h"

/* `cache_dir` must outlive the back end. On failure `has_gpu` tells a card that cannot be used from none at all. */
cvk_status cvk_cuda_open(int32_t ordinal, int32_t threads, const char *cache_dir, bool *has_gpu, cvk_backend **backend);

#endif
