#include "planner.h"

#include <stdlib.h>

typedef struct {
    cvk_backend base;
    const cvk_gpu *gpu;
} card;

static void list_kernels(const cvk_backend *backend, const cvk_primitive *primitive, cvk_kernel_sink *sink,
                         void *user) {
    cvk_gpu_list_kernels(((const card *)backend)->gpu, primitive, sink, user);
}

static void destroy(cvk_backend *backend) { free(backend); }

cvk_context *planner_open(const cvk_gpu *gpu, const char *folder) {
    static const cvk_backend_ops ops = {.list_kernels = list_kernels, .destroy = destroy};
    cvk_context *context = calloc(1, sizeof *context);
    card *described = malloc(sizeof *described);
    if (!context || !described) abort();
    *described = (card){cvk_gpu_backend(&ops), gpu};
    described->base.multiprocessors = gpu->sms;
    described->base.info = (cvk_context_info){.device = "cuda:0", .model = "described", .is_gpu = true};
    context->backend = &described->base;
    cvk_store_open(&context->store, folder, context->backend);
    if (cvk_read_environment(&context->environment) == CVK_OK) return context;
    cvk_context_destroy(context);
    return NULL;
}
