#include "cuda/cache.h"

#include <inttypes.h>
#include <limits.h>
#include <search.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/error.h"
#include "core/files.h"

typedef struct {
    uint64_t key; /* first, so that a pointer to a key serves for a search */
    cvk_bytes cubin;
    void *module, *function;
} entry;

/* FNV-1a */
static uint64_t hash_bytes(uint64_t hash, const void *bytes, size_t size) {
    for (size_t i = 0; i < size; i++) hash = (hash ^ ((const unsigned char *)bytes)[i]) * 0x100000001B3U;
    return hash;
}

static uint64_t hash_text(uint64_t hash, const char *text) { return hash_bytes(hash, text, strlen(text) + 1); }

void cvk_cache_open(cvk_cache *cache) {
    const int versions[] = {CVK_VERSION, cache->nvrtc->major, cache->nvrtc->minor, cache->gpu->architecture};
    cache->seed = hash_bytes(0xCBF29CE484222325U, versions, sizeof versions);
    for (int i = 0; i < cvk_source_file_count; i++) cache->seed = hash_text(cache->seed, cvk_source_files[i].text);
    pthread_mutex_init(&cache->lock, NULL);
}

uint64_t cvk_cache_key(const cvk_cache *cache, const cvk_program *program) {
    return hash_text(hash_text(cache->seed, program->name), program->macros);
}

/* ---- On disk, a file is the code and then a checksum. The folder only saves time, so no failure here is an error. */

static bool path_of(const cvk_cache *cache, uint64_t key, const char *suffix, char path[PATH_MAX]) {
    return *cache->folder &&
           snprintf(path, PATH_MAX, "%s/kernels/%016" PRIx64 "%s", cache->folder, key, suffix) < PATH_MAX;
}

static bool read_cubin(const cvk_cache *cache, uint64_t key, cvk_bytes *cubin) {
    char path[PATH_MAX];
    FILE *file = path_of(cache, key, ".cubin", path) ? fopen(path, "rbe") : NULL;
    if (!file) return false;
    struct stat facts;
    uint64_t checksum;
    cubin->size = fstat(fileno(file), &facts) || facts.st_size <= 8 ? 0 : facts.st_size - sizeof checksum;
    cubin->data = cubin->size ? malloc(cubin->size) : NULL;
    const bool whole = cubin->data && fread(cubin->data, cubin->size, 1, file) &&
                       fread(&checksum, sizeof checksum, 1, file) &&
                       checksum == hash_bytes(key, cubin->data, cubin->size);
    fclose(file);
    if (!whole) {
        free(cubin->data);
        *cubin = (cvk_bytes){0};
    }
    return whole;
}

/* The rename keeps other processes from seeing half a file. */
static void write_cubin(const cvk_cache *cache, uint64_t key, const cvk_bytes *cubin) {
    char path[PATH_MAX], temporary[PATH_MAX];
    if (!path_of(cache, key, ".cubin", path) || !path_of(cache, key, ".XXXXXX", temporary)) return;
    cvk_make_parent_folders(path);
    const int file = mkstemp(temporary);
    if (file < 0) return;
    const uint64_t checksum = hash_bytes(key, cubin->data, cubin->size);
    const bool whole = write(file, cubin->data, cubin->size) == (ssize_t)cubin->size &&
                       write(file, &checksum, sizeof checksum) == sizeof checksum;
    if (close(file) || !whole || rename(temporary, path)) unlink(temporary);
}

/* ---- In memory ---- */

static int by_key(const void *a, const void *b) {
    const uint64_t first = *(const uint64_t *)a, second = *(const uint64_t *)b;
    return (first > second) - (first < second);
}

static entry *find(cvk_cache *cache, uint64_t key) {
    pthread_mutex_lock(&cache->lock);
    entry **node = tfind(&key, &cache->entries, by_key), *found = node ? *node : NULL;
    pthread_mutex_unlock(&cache->lock);
    return found;
}

bool cvk_cache_holds(cvk_cache *cache, uint64_t key) { return find(cache, key); }

static void free_entry(entry *item) {
    free(item->cubin.data);
    free(item);
}

cvk_status cvk_cache_build(cvk_cache *cache, const cvk_program *program) {
    const uint64_t key = cvk_cache_key(cache, program);
    if (find(cache, key)) return CVK_OK;
    entry *built = calloc(1, sizeof *built);
    if (!built) return CVK_OUT_OF_MEMORY();
    built->key = key;
    if (!read_cubin(cache, key, &built->cubin)) {
        const cvk_status status =
            cvk_nvrtc_compile(cache->nvrtc, program, cache->gpu->architecture, &built->cubin, NULL);
        if (status != CVK_OK) {
            free_entry(built);
            return status;
        }
        write_cubin(cache, key, &built->cubin);
    }
    pthread_mutex_lock(&cache->lock);
    entry **node = tsearch(built, &cache->entries, by_key);
    const bool kept = node && *node == built; /* another thread may have been quicker */
    pthread_mutex_unlock(&cache->lock);
    if (!kept) free_entry(built);
    return node ? CVK_OK : CVK_OUT_OF_MEMORY();
}

static cvk_status load(const cvk_cache *cache, const cvk_program *program, entry *item) {
    char name[64];
    void *function;
    snprintf(name, sizeof name, "cvk_%s", program->name);
    if (!item->module) CVK_TRY(CVK_CU(cache->driver, cuModuleLoadData, &item->module, item->cubin.data));
    CVK_TRY(CVK_CU(cache->driver, cuModuleGetFunction, &function, item->module, name));
    CVK_TRY(CVK_CU(cache->driver, cuFuncSetAttribute, function, CU_FUNCTION_MAX_DYNAMIC_SHARED,
                   cache->gpu->shared_per_block));
    item->function = function;
    return CVK_OK;
}

cvk_status cvk_cache_function(cvk_cache *cache, const cvk_program *program, void **function) {
    CVK_TRY(cvk_cache_build(cache, program));
    entry *item = find(cache, cvk_cache_key(cache, program));
    pthread_mutex_lock(&cache->lock);
    const cvk_status status = item->function ? CVK_OK : load(cache, program, item);
    *function = item->function;
    pthread_mutex_unlock(&cache->lock);
    return status;
}

void cvk_cache_close(cvk_cache *cache) {
    while (cache->entries) {
        entry *item = *(entry **)cache->entries;
        tdelete(item, &cache->entries, by_key);
        if (item->module) cache->driver->cuModuleUnload(item->module);
        free_entry(item);
    }
    pthread_mutex_destroy(&cache->lock);
}
