/* Compiled programs, in memory and on disk, keyed by a hash of all that went into them. */
#ifndef CVK_CUDA_CACHE_H
#define CVK_CUDA_CACHE_H

#include <pthread.h>

#include "cuda/driver.h"
#include "cuda/gpu.h"
#include "cuda/nvrtc.h"

typedef struct {
    const cvk_driver *driver;
    const cvk_nvrtc *nvrtc;
    const cvk_gpu *gpu;
    const char *folder; /* "" keeps nothing on disk */

    uint64_t seed; /* of the sources, the compiler and the architecture */
    pthread_mutex_t lock;
    void *entries; /* a tsearch tree */
} cvk_cache;

/* Completes a cache whose first four fields are set. */
void cvk_cache_open(cvk_cache *cache);

uint64_t cvk_cache_key(const cvk_cache *cache, const cvk_program *program);
bool cvk_cache_holds(cvk_cache *cache, uint64_t key);

/* Brings the program's code into memory, from disk or by compiling it. */
cvk_status cvk_cache_build(cvk_cache *cache, const cvk_program *program);

/* These two need the context to be current. */
cvk_status cvk_cache_function(cvk_cache *cache, const cvk_program *program, void **function);
void cvk_cache_close(cvk_cache *cache);

#endif
