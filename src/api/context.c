/* Contexts: choosing a back end, and its memory. */
#include "api/context.h"

#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

#include "core/parallel.h"
#include "core/sized.h"
#include "cpu/cpu.h"
#include "cuda/cuda.h"

uint32_t cvk_version(void) { return CVK_VERSION; }

/* Leaves room for the names of the files in it. */
enum { LONGEST_CACHE_DIR = PATH_MAX - 64 };

static cvk_status choose_cache_dir(const char *given, char path[PATH_MAX]) {
    const char *base = given ? given : cvk_variable("CONVKIT_CACHE_DIR"), *below = "";
    if (!base && (base = cvk_variable("XDG_CACHE_HOME"))) below = "/convkit";
    if (!base && (base = cvk_variable("HOME"))) below = "/.cache/convkit";
    if (snprintf(path, PATH_MAX, "%s%s", base ? base : "", below) > LONGEST_CACHE_DIR)
        return CVK_FAIL(CVK_INVALID, "the cache folder's path is over %d bytes long", LONGEST_CACHE_DIR);
    return CVK_OK;
}

static cvk_status open_backend(cvk_context *context, const char *device, int32_t threads) {
    cvk_backend **backend = &context->backend;
    if (!device) {
        bool has_gpu;
        if (cvk_cuda_open(0, threads, context->cache_dir, &has_gpu, backend) == CVK_OK) return CVK_OK;
        if (has_gpu) snprintf(context->note, sizeof context->note, "%s", cvk_last_error());
        return cvk_cpu_open(NULL, threads, backend);
    }
    if (!strcasecmp(device, "cpu")) return cvk_cpu_open(NULL, threads, backend);
    if (!strncasecmp(device, "cpu:", 4)) return cvk_cpu_open(device + 4, threads, backend);

    char *end = NULL;
    const long ordinal = strncasecmp(device, "cuda:", 5) ? 0 : strtol(device + 5, &end, 10);
    if (!strcasecmp(device, "cuda") || (end && end != device + 5 && !*end && ordinal >= 0 && ordinal <= INT32_MAX))
        return cvk_cuda_open((int32_t)ordinal, threads, context->cache_dir, &(bool){false}, backend);
    return CVK_FAIL(CVK_INVALID, "device '%s' is none of cpu, cpu:portable, cpu:avx2, cpu:avx512, cuda and cuda:N",
                    device);
}

cvk_status cvk_context_create(const cvk_context_options *given, cvk_context **result) {
    cvk_context_options options = {0};
    CVK_TRY(cvk_require(result, "context"));
    *result = NULL;
    if (given) CVK_TRY(cvk_read_sized("options", given, &options, sizeof options));
    if (options.threads < 0 || options.threads > CVK_MAX_THREADS)
        return CVK_FAIL(CVK_INVALID, "threads is %d and has to be from 0 to %d", options.threads, CVK_MAX_THREADS);

    cvk_context *context = calloc(1, sizeof *context);
    if (!context) return CVK_OUT_OF_MEMORY();
    cvk_status status = choose_cache_dir(options.cache_dir, context->cache_dir);
    if (status == CVK_OK) status = cvk_read_environment(&context->environment);
    if (status == CVK_OK) status = open_backend(context, options.device, options.threads);
    if (status != CVK_OK) {
        free(context);
        return status;
    }
    cvk_store_open(&context->store, context->cache_dir, context->backend);
    *result = context;
    return CVK_OK;
}

cvk_status cvk_context_describe(const cvk_context *context, cvk_context_info *info) {
    CVK_TRY(cvk_require(context, "context"));
    const cvk_backend *backend = context->backend;
    cvk_context_info ours = backend->info;
    ours.cache_note = backend->ops->cache_note ? backend->ops->cache_note(backend) : "";
    ours.cache_dir = context->cache_dir;
    ours.note = context->note;
    ours.tuning_file = context->store.path;
    return cvk_write_sized("info", info, &ours, sizeof ours);
}

void cvk_context_destroy(cvk_context *context) {
    if (!context) return;
    cvk_store_close(&context->store);
    context->backend->ops->destroy(context->backend);
    free(context);
}

cvk_status cvk_alloc(cvk_context *context, uint64_t bytes, void **memory) {
    CVK_TRY(cvk_require(memory, "memory"));
    *memory = NULL;
    CVK_TRY(cvk_require(context, "context"));
    return bytes ? context->backend->ops->alloc(context->backend, bytes, memory) : CVK_OK;
}

void cvk_free(cvk_context *context, void *memory) {
    if (context && memory) context->backend->ops->free(context->backend, memory);
}

cvk_status cvk_copy(cvk_context *context, void *to, const void *from, uint64_t bytes, void *stream) {
    CVK_TRY(cvk_require(context, "context"));
    if (!bytes) return CVK_OK;
    CVK_TRY(cvk_require(to, "to"));
    CVK_TRY(cvk_require(from, "from"));
    return context->backend->ops->copy(context->backend, to, from, bytes, stream);
}

cvk_status cvk_fill(cvk_context *context, void *to, uint8_t byte, uint64_t bytes, void *stream) {
    CVK_TRY(cvk_require(context, "context"));
    if (!bytes) return CVK_OK;
    CVK_TRY(cvk_require(to, "to"));
    return context->backend->ops->fill(context->backend, to, byte, bytes, stream);
}

cvk_status cvk_wait(cvk_context *context, void *stream) {
    CVK_TRY(cvk_require(context, "context"));
    return context->backend->ops->wait(context->backend, stream);
}
