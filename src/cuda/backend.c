/* The CUDA back end's life, memory and rates. */
#include "cuda/backend.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "core/arithmetic.h"
#include "core/error.h"
#include "core/parallel.h"
#include "core/types.h"
#include "cuda/choice/choice.h"
#include "cuda/clock.h"
#include "cuda/cuda.h"

/* What a copy and a large matrix product sustain on an H100, as shares of the rates that its attributes give. */
static const double sustained_memory_share = 0.895, sustained_matrix_share = 0.747;

cvk_status cvk_cuda_enter(const cvk_cuda *cuda) { return CVK_CU(&cuda->driver, cuCtxPushCurrent, cuda->context); }

cvk_status cvk_cuda_leave(const cvk_cuda *cuda, cvk_status status) {
    void *ours;
    cuda->driver.cuCtxPopCurrent(&ours);
    return status;
}

/* One driver call in our context. */
#define IN_CONTEXT(backend, name, ...)                                                                                 \
    (cvk_cuda_enter((cvk_cuda *)(backend)) != CVK_OK                                                                   \
         ? CVK_FAILED                                                                                                  \
         : cvk_cuda_leave((cvk_cuda *)(backend), CVK_CU(&((cvk_cuda *)(backend))->driver, name, __VA_ARGS__)))

static void list_kernels(const cvk_backend *backend, const cvk_primitive *primitive, cvk_kernel_sink *sink,
                         void *user) {
    cvk_gpu_list_kernels(&((const cvk_cuda *)backend)->gpu, primitive, sink, user);
}

static cvk_status allocate(cvk_backend *backend, uint64_t bytes, void **memory) {
    const cvk_status status = IN_CONTEXT(backend, cuMemAlloc, memory, bytes);
    if (status == CVK_OK) return CVK_OK;
    return CVK_FAIL(status, "cannot allocate %" PRIu64 " bytes on %s: %s", bytes, backend->info.device,
                    cvk_last_error());
}

/* Clean-up follows failures, so it leaves the error message alone. */
static void release(cvk_backend *backend, void *memory) {
    cvk_cuda *cuda = (cvk_cuda *)backend;
    if (cuda->driver.cuCtxPushCurrent(cuda->context)) return;
    cuda->driver.cuMemFree(memory);
    cvk_cache_trim(&cuda->cache);
    cvk_cuda_leave(cuda, CVK_OK);
}

static cvk_status copy(cvk_backend *backend, void *to, const void *from, uint64_t bytes, void *stream) {
    return IN_CONTEXT(backend, cuMemcpyAsync, to, from, bytes, stream);
}

static cvk_status fill(cvk_backend *backend, void *to, uint8_t byte, uint64_t bytes, void *stream) {
    return IN_CONTEXT(backend, cuMemsetD8Async, to, byte, bytes, stream);
}

static cvk_status wait_for(cvk_backend *backend, void *stream) {
    return IN_CONTEXT(backend, cuStreamSynchronize, stream);
}

static cvk_status time_batches(cvk_backend *backend, int32_t count, const cvk_batch *batches, int32_t repeats,
                               double *seconds) {
    cvk_cuda *cuda = (cvk_cuda *)backend;
    CVK_TRY(cvk_cuda_enter(cuda));
    cvk_cache_count_timing(&cuda->cache, 1);
    const cvk_status status = cvk_cuda_time(&cuda->driver, count, batches, repeats, seconds);
    cvk_cache_count_timing(&cuda->cache, -1);
    return cvk_cuda_leave(cuda, status);
}

static cvk_status sustained_rates(cvk_backend *backend, int32_t type, cvk_rates *rates) {
    const cvk_gpu *gpu = &((cvk_cuda *)backend)->gpu;
    double per_clock = sustained_matrix_share * cvk_matrix_products_per_clock(gpu) * 2 / (double)cvk_type_bytes(type);
    if (type == cvk_sum_type(type)) per_clock = cvk_plain_products_per_clock(gpu, type);
    if (type == CVK_F64 && per_clock > 2) per_clock *= 2; /* a peer may use the matrix units of those cards */
    *rates = (cvk_rates){2 * per_clock * gpu->sms * gpu->clock_hz, gpu->bytes_per_second};
    return CVK_OK;
}

static const char *cache_note(const cvk_backend *backend) {
    return cvk_disk_note(&((const cvk_cuda *)backend)->cache.disk);
}

static void destroy(cvk_backend *backend) {
    cvk_cuda *cuda = (cvk_cuda *)backend;
    const bool entered = !cuda->driver.cuCtxPushCurrent(cuda->context);
    cvk_cache_close(&cuda->cache);
    if (entered) cvk_cuda_leave(cuda, CVK_OK);
    cuda->driver.cuDevicePrimaryCtxRelease(cuda->device);
    free(cuda);
}

static const cvk_backend_ops ops = {
    .list_kernels = list_kernels,
    .compile = cvk_cuda_compile,
    .prepare = cvk_cuda_prepare,
    .run = cvk_cuda_run,
    .alloc = allocate,
    .free = release,
    .copy = copy,
    .fill = fill,
    .wait = wait_for,
    .time = time_batches,
    .rates = sustained_rates,
    .cache_note = cache_note,
    .destroy = destroy,
};

static cvk_status find_device(cvk_cuda *cuda, int32_t ordinal, bool *has_gpu) {
    const cvk_driver *driver = &cuda->driver;
    int count;
    CVK_TRY(cvk_driver_load(&cuda->driver, has_gpu));
    const cu_result started = driver->cuInit(0);
    *has_gpu = started != CU_NO_DEVICE;
    if (cvk_driver_status(driver, started, "cuInit") != CVK_OK) return CVK_NO_DEVICE;
    CVK_TRY(CVK_CU(driver, cuDeviceGetCount, &count));
    if (ordinal >= count) return CVK_FAIL(CVK_NO_DEVICE, "there is no cuda:%d among %d CUDA devices", ordinal, count);
    return CVK_CU(driver, cuDeviceGet, &cuda->device, ordinal);
}

static cvk_status read_properties(cvk_cuda *cuda) {
    cvk_gpu *gpu = &cuda->gpu;
    int major, minor, clock_khz, memory_khz, bus_bits, l2_bytes;
    const struct {
        int attribute, *value;
    } wanted[] = {
        {CU_DEVICE_MAJOR, &major},
        {CU_DEVICE_MINOR, &minor},
        {CU_DEVICE_SM_COUNT, &gpu->sms},
        {CU_DEVICE_SHARED_PER_SM, &gpu->shared_per_sm},
        {CU_DEVICE_SHARED_PER_BLOCK, &gpu->shared_per_block},
        {CU_DEVICE_CLOCK_KHZ, &clock_khz},
        {CU_DEVICE_MEMORY_CLOCK_KHZ, &memory_khz},
        {CU_DEVICE_MEMORY_BUS_BITS, &bus_bits},
        {CU_DEVICE_L2_BYTES, &l2_bytes},
    };
    size_t memory_bytes;
    for (int i = 0; i < CVK_COUNT(wanted); i++)
        CVK_TRY(CVK_CU(&cuda->driver, cuDeviceGetAttribute, wanted[i].value, wanted[i].attribute, cuda->device));
    CVK_TRY(CVK_CU(&cuda->driver, cuDeviceGetName, cuda->model, sizeof cuda->model, cuda->device));
    CVK_TRY(CVK_CU(&cuda->driver, cuDeviceTotalMem, &memory_bytes, cuda->device));
    gpu->architecture = 10 * major + minor;
    gpu->clock_hz = 1e3 * clock_khz;
    gpu->bytes_per_second = sustained_memory_share * 2 * 1e3 * memory_khz * bus_bits / 8;
    cuda->base.multiprocessors = gpu->sms;
    cuda->base.info.memory_bytes = memory_bytes;
    cuda->base.info.l2_bytes = l2_bytes;
    if (gpu->architecture >= CVK_OLDEST_ARCHITECTURE) return CVK_OK;
    return CVK_FAIL(CVK_NO_DEVICE, "%s has compute capability %d.%d, and 8.0 or later is needed", cuda->model, major,
                    minor);
}

static cvk_status start(cvk_cuda *cuda, int32_t ordinal, bool *has_gpu) {
    CVK_TRY(find_device(cuda, ordinal, has_gpu));
    CVK_TRY(read_properties(cuda));
    const int version = cuda->driver.version;
    CVK_TRY(cvk_nvrtc_load(&cuda->nvrtc, version / 1000));
    snprintf(cuda->name, sizeof cuda->name, "cuda:%d", ordinal);
    snprintf(cuda->versions, sizeof cuda->versions, "CUDA %d.%d driver, NVRTC %d.%d", version / 1000,
             version % 1000 / 10, cuda->nvrtc.major, cuda->nvrtc.minor);
    return CVK_CU(&cuda->driver, cuDevicePrimaryCtxRetain, &cuda->context, cuda->device);
}

cvk_status cvk_cuda_open(int32_t ordinal, int32_t threads, const char *cache_dir, bool *has_gpu,
                         cvk_backend **backend) {
    *has_gpu = false;
    cvk_cuda *cuda = calloc(1, sizeof *cuda);
    if (!cuda) return CVK_OUT_OF_MEMORY();
    cuda->base = cvk_gpu_backend(&ops);
    cuda->base.info = (cvk_context_info){
        .threads = threads ? threads : cvk_default_threads(),
        .device = cuda->name,
        .model = cuda->model,
        .driver = cuda->versions,
        .is_gpu = true,
        .ordinal = ordinal,
    };
    const cvk_status status = start(cuda, ordinal, has_gpu);
    if (status != CVK_OK) {
        free(cuda);
        return status;
    }
    cuda->cache = (cvk_cache){.driver = &cuda->driver, .nvrtc = &cuda->nvrtc, .gpu = &cuda->gpu, .folder = cache_dir};
    cvk_cache_open(&cuda->cache);
    *backend = &cuda->base;
    return CVK_OK;
}
