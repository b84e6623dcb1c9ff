#include "cuda/cache.h"

#include <search.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cuda/hash.h"

/* Both are more than a whole network needs while it is tuned. */
enum { MOST_CODE_BYTES = 256 << 20, MOST_IDLE = 512 };

static uint64_t hash_text(uint64_t hash, const char *text) { return cvk_hash_bytes(hash, text, strlen(text) + 1); }

void cvk_cache_open(cvk_cache *cache) {
    const int versions[] = {CVK_VERSION, cache->nvrtc->major, cache->nvrtc->minor, cache->gpu->architecture};
    cache->seed = cvk_hash_bytes(CVK_HASH_START, versions, sizeof versions);
    for (int i = 0; i < cvk_source_file_count; i++) cache->seed = hash_text(cache->seed, cvk_source_files[i].text);
    cvk_disk_open(&cache->disk, cache->folder);
    cache->most_code_bytes = MOST_CODE_BYTES;
    cache->most_idle = MOST_IDLE;
    TAILQ_INIT(&cache->built);
    TAILQ_INIT(&cache->loaded);
    pthread_mutex_init(&cache->lock, NULL);
}

uint64_t cvk_cache_key(const cvk_cache *cache, const cvk_program *program) {
    return hash_text(hash_text(cache->seed, program->name), program->macros);
}

void cvk_cache_release(cvk_cached *kernel) {
    if (!kernel || atomic_fetch_sub(&kernel->owners, 1) > 1) return;
    free(kernel->code.data);
    free(kernel);
}

/* ---- The table: these need the lock ---- */

static int by_key(const void *a, const void *b) {
    const uint64_t first = *(const uint64_t *)a, second = *(const uint64_t *)b;
    return (first > second) - (first < second);
}

static struct cvk_cached_list *list_of(cvk_cache *cache, const cvk_cached *kernel) {
    return kernel->module ? &cache->loaded : &cache->built;
}

/* Counts as a use. */
static cvk_cached *find(cvk_cache *cache, uint64_t key) {
    cvk_cached **node = tfind(&key, &cache->entries, by_key);
    if (!node) return NULL;
    TAILQ_REMOVE(list_of(cache, *node), *node, link);
    TAILQ_INSERT_HEAD(list_of(cache, *node), *node, link);
    return *node;
}

static void drop(cvk_cache *cache, cvk_cached *kernel) {
    tdelete(kernel, &cache->entries, by_key);
    TAILQ_REMOVE(list_of(cache, kernel), kernel, link);
    cache->code_bytes -= kernel->code.size;
    if (kernel->module) cache->driver->cuModuleUnload(kernel->module);
    cvk_cache_release(kernel);
}

/* Takes `made` over, and gives the table's entry: another thread may have been quicker. */
static cvk_status insert(cvk_cache *cache, cvk_cached *made, cvk_cached **kernel) {
    cvk_cached **node = tsearch(made, &cache->entries, by_key);
    *kernel = node ? *node : NULL;
    if (*kernel != made) {
        cvk_cache_release(made);
        return node ? CVK_OK : CVK_OUT_OF_MEMORY();
    }
    cache->code_bytes += made->code.size;
    while (cache->code_bytes > cache->most_code_bytes && !TAILQ_EMPTY(&cache->built))
        drop(cache, TAILQ_LAST(&cache->built, cvk_cached_list));
    TAILQ_INSERT_HEAD(&cache->built, made, link);
    return CVK_OK;
}

static cvk_status fetch_code(cvk_cache *cache, const cvk_program *program, cvk_cached *kernel) {
    if (cvk_disk_read(&cache->disk, kernel->key, &kernel->code)) return CVK_OK;
    CVK_TRY(cvk_nvrtc_compile(cache->nvrtc, program, cache->gpu->architecture, &kernel->code, NULL));
    cvk_disk_write(&cache->disk, kernel->key, &kernel->code);
    return CVK_OK;
}

/* Lets go of the lock while it reads or compiles. */
static cvk_status obtain(cvk_cache *cache, uint64_t key, const cvk_program *program, cvk_cached **kernel) {
    if ((*kernel = find(cache, key))) return CVK_OK;
    cvk_cached *made = malloc(sizeof *made);
    if (!made) return CVK_OUT_OF_MEMORY();
    *made = (cvk_cached){.key = key, .owners = 1};
    pthread_mutex_unlock(&cache->lock);
    const cvk_status status = fetch_code(cache, program, made);
    pthread_mutex_lock(&cache->lock);
    if (status == CVK_OK) return insert(cache, made, kernel);
    cvk_cache_release(made);
    return status;
}

static cvk_status load_module(const cvk_cache *cache, const cvk_program *program, cvk_cached *kernel) {
    const cvk_driver *driver = cache->driver;
    char name[64];
    void *module;
    snprintf(name, sizeof name, "cvk_%s", program->name);
    CVK_TRY(CVK_CU(driver, cuModuleLoadData, &module, kernel->code.data));
    cvk_status status = CVK_CU(driver, cuModuleGetFunction, &kernel->function, module, name);
    if (status == CVK_OK)
        status = CVK_CU(driver, cuFuncSetAttribute, kernel->function, CU_FUNCTION_MAX_DYNAMIC_SHARED,
                        cache->gpu->shared_per_block);
    if (status == CVK_OK)
        kernel->module = module;
    else
        driver->cuModuleUnload(module);
    return status;
}

static cvk_status load(cvk_cache *cache, const cvk_program *program, cvk_cached *kernel) {
    /* Loading is no part of a graph, so it is safe while this thread or another captures one. */
    int mode = CU_CAPTURE_RELAXED;
    CVK_TRY(CVK_CU(cache->driver, cuThreadExchangeStreamCaptureMode, &mode));
    const cvk_status status = load_module(cache, program, kernel);
    cache->driver->cuThreadExchangeStreamCaptureMode(&mode);
    CVK_TRY(status);
    TAILQ_REMOVE(&cache->built, kernel, link);
    TAILQ_INSERT_HEAD(&cache->loaded, kernel, link);
    cache->code_bytes -= kernel->code.size;
    free(kernel->code.data);
    kernel->code = (cvk_bytes){0};
    cache->loads_since_trim++;
    return CVK_OK;
}

/* An idle kernel is in no plan, and has run only on the default stream or in timings that are over. */
static void unload_idle(cvk_cache *cache) {
    int64_t idle = 0;
    for (cvk_cached *kernel = TAILQ_FIRST(&cache->loaded), *next; kernel; kernel = next) {
        next = TAILQ_NEXT(kernel, link);
        if (kernel->owners > 1 || kernel->is_pinned || ++idle <= cache->most_idle) continue;
        /* For each, since a plan may have been run and destroyed since the last wait. */
        if (cache->driver->cuStreamSynchronize(NULL)) return;
        drop(cache, kernel);
    }
    cache->loads_since_trim = 0;
}

/* ---- The interface ---- */

bool cvk_cache_holds(cvk_cache *cache, uint64_t key) {
    pthread_mutex_lock(&cache->lock);
    const bool holds = find(cache, key);
    pthread_mutex_unlock(&cache->lock);
    return holds;
}

cvk_status cvk_cache_build(cvk_cache *cache, const cvk_program *program) {
    const uint64_t key = cvk_cache_key(cache, program);
    pthread_mutex_lock(&cache->lock);
    const cvk_status status = obtain(cache, key, program, &(cvk_cached *){NULL});
    pthread_mutex_unlock(&cache->lock);
    return status;
}

cvk_status cvk_cache_load(cvk_cache *cache, const cvk_program *program, cvk_cached **kernel) {
    const uint64_t key = cvk_cache_key(cache, program);
    cvk_cached *found;
    pthread_mutex_lock(&cache->lock);
    cvk_status status = obtain(cache, key, program, &found);
    if (status == CVK_OK && !found->module) status = load(cache, program, found);
    if (status == CVK_OK) (*kernel = found)->owners++;
    pthread_mutex_unlock(&cache->lock);
    return status;
}

void cvk_cache_count_timing(cvk_cache *cache, int change) {
    pthread_mutex_lock(&cache->lock);
    cache->timings += change;
    pthread_mutex_unlock(&cache->lock);
}

void cvk_cache_trim(cvk_cache *cache) {
    pthread_mutex_lock(&cache->lock);
    if (!cache->timings && cache->loads_since_trim >= cache->most_idle) unload_idle(cache);
    pthread_mutex_unlock(&cache->lock);
}

void cvk_cache_close(cvk_cache *cache) {
    if (!TAILQ_EMPTY(&cache->loaded)) cache->driver->cuCtxSynchronize(); /* unloading does not promise to wait */
    while (cache->entries) drop(cache, *(cvk_cached **)cache->entries);
    pthread_mutex_destroy(&cache->lock);
}
