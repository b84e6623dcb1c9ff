/* Compiled programs in memory, keyed by a hash of all that went into them. */
#ifndef CVK_CUDA_CACHE_H
#define CVK_CUDA_CACHE_H

#include <pthread.h>
#include <sys/queue.h>

#include "cuda/choice/gpu.h"
#include "cuda/disk.h"
#include "cuda/driver.h"

typedef struct cvk_cached {
    uint64_t key;   /* first, so that a pointer to a key serves for a search */
    cvk_bytes code; /* until it is loaded */
    void *module, *function;
    atomic_int owners;     /* the cache, and each prepared step */
    atomic_bool is_pinned; /* work that the library cannot wait for may need it, so it lasts as long as the cache */
    TAILQ_ENTRY(cvk_cached) link;
} cvk_cached;

/* The one used last comes first. */
TAILQ_HEAD(cvk_cached_list, cvk_cached);

typedef struct {
    const cvk_driver *driver;
    const cvk_nvrtc *nvrtc;
    const cvk_gpu *gpu;
    const char *folder; /* "" keeps nothing on disk */

    uint64_t seed; /* of the sources, the compiler and the architecture */
    cvk_disk disk;
    size_t most_code_bytes;
    int64_t most_idle;

    pthread_mutex_t lock;
    void *entries; /* a tsearch tree of both lists */
    struct cvk_cached_list built, loaded;
    size_t code_bytes;
    int64_t loads_since_trim, timings;
} cvk_cache;

/* Completes a cache whose first four fields are set, and whose others are zero. */
void cvk_cache_open(cvk_cache *cache);

uint64_t cvk_cache_key(const cvk_cache *cache, const cvk_program *program);
bool cvk_cache_holds(cvk_cache *cache, uint64_t key);

/* Brings the program's code into memory, from disk or by compiling it. */
cvk_status cvk_cache_build(cvk_cache *cache, const cvk_program *program);

/* Adds 1 or -1 to the timings under way. Nothing is unloaded during one. */
void cvk_cache_count_timing(cvk_cache *cache, int change);

/* Ends a cvk_cache_load. It takes no lock, so a forked child may call it. */
void cvk_cache_release(cvk_cached *kernel);

/* ---- These need the context to be current ---- */

/* The program's function stays loaded until it is released. */
cvk_status cvk_cache_load(cvk_cache *cache, const cvk_program *program, cvk_cached **kernel);

/* Now and then waits for the default stream, and unloads the idle kernels past the `most_idle` used last. That would
 * spoil a graph that is being captured, so it is only for calls that a capture rules out anyway. */
void cvk_cache_trim(cvk_cache *cache);

void cvk_cache_close(cvk_cache *cache);

#endif
