/* The part of the CUDA driver's interface that the back end uses. It is declared here, and found at run time, so that
 * the build needs no toolkit. The numbers are those of cuda.h, which never changes them. */
#ifndef CVK_CUDA_DRIVER_H
#define CVK_CUDA_DRIVER_H

#include <stdbool.h>
#include <stddef.h>

#include "convkit.h"

typedef int cu_result;

enum { CU_OUT_OF_MEMORY = 2, CU_NO_DEVICE = 100, CU_ILLEGAL_ADDRESS = 700, CU_LAUNCH_TIMEOUT = 702 };
enum { CU_HARDWARE_STACK_ERROR = 714, CU_LAUNCH_FAILED = 719 };

enum {
    CU_DEVICE_CLOCK_KHZ = 13,
    CU_DEVICE_SM_COUNT = 16,
    CU_DEVICE_MEMORY_CLOCK_KHZ = 36,
    CU_DEVICE_MEMORY_BUS_BITS = 37,
    CU_DEVICE_L2_BYTES = 38,
    CU_DEVICE_MAJOR = 75,
    CU_DEVICE_MINOR = 76,
    CU_DEVICE_SHARED_PER_SM = 81,
    CU_DEVICE_SHARED_PER_BLOCK = 97
};

enum { CU_FUNCTION_MAX_DYNAMIC_SHARED = 8, CU_LAUNCH_CLUSTER_SIZE = 4, CU_LAUNCH_OVERLAP = 6 };
enum { CU_STREAM_IS_NON_BLOCKING = 1, CU_CAPTURE_RELAXED = 2 };
enum { CU_MAP_UINT8, CU_MAP_UINT16, CU_MAP_UINT32, CU_MAP_TFLOAT32 = 11 };
enum { CU_MAP_SWIZZLE_32 = 1, CU_MAP_SWIZZLE_64, CU_MAP_SWIZZLE_128 };
enum { CU_MAP_NO_PROMOTION, CU_MAP_PROMOTE_128 = 2 };

typedef struct {
    uint64_t opaque[16]; /* the driver wants it at a multiple of 64 bytes */
} cu_tensor_map;

typedef struct {
    int id;
    union {
        uint64_t room[8];
        unsigned cluster[3];
        int allowed;
    };
} cu_launch_attribute;

typedef struct {
    unsigned grid[3], block[3], shared_bytes;
    void *stream;
    cu_launch_attribute *attributes;
    unsigned attribute_count;
} cu_launch_config;

/* X(name, symbol's suffix, parameters). Handles are void *, and so are device addresses, which have the same size. */
#define CVK_DRIVER_FUNCTIONS(X)                                                                                        \
    X(cuInit, "", (unsigned flags))                                                                                    \
    X(cuDriverGetVersion, "", (int *version))                                                                          \
    X(cuGetErrorString, "", (cu_result result, const char **text))                                                     \
    X(cuDeviceGetCount, "", (int *count))                                                                              \
    X(cuDeviceGet, "", (int *device, int ordinal))                                                                     \
    X(cuDeviceGetName, "", (char *name, int bytes, int device))                                                        \
    X(cuDeviceGetAttribute, "", (int *value, int attribute, int device))                                               \
    X(cuDeviceTotalMem, "_v2", (size_t * bytes, int device))                                                           \
    X(cuDevicePrimaryCtxRetain, "", (void **context, int device))                                                      \
    X(cuDevicePrimaryCtxRelease, "_v2", (int device))                                                                  \
    X(cuCtxPushCurrent, "_v2", (void *context))                                                                        \
    X(cuCtxPopCurrent, "_v2", (void **context))                                                                        \
    X(cuCtxSynchronize, "", (void))                                                                                    \
    X(cuThreadExchangeStreamCaptureMode, "", (int *mode))                                                              \
    X(cuMemAlloc, "_v2", (void **memory, size_t bytes))                                                                \
    X(cuMemFree, "_v2", (void *memory))                                                                                \
    X(cuMemcpyAsync, "", (void *to, const void *from, size_t bytes, void *stream))                                     \
    X(cuMemsetD8Async, "", (void *to, unsigned char byte, size_t bytes, void *stream))                                 \
    X(cuModuleLoadData, "", (void **module, const void *image))                                                        \
    X(cuModuleUnload, "", (void *module))                                                                              \
    X(cuModuleGetFunction, "", (void **function, void *module, const char *name))                                      \
    X(cuFuncSetAttribute, "", (void *function, int attribute, int value))                                              \
    X(cuLaunchKernelEx, "", (const cu_launch_config *config, void *function, void **parameters, void **extra))         \
    X(cuStreamCreate, "", (void **stream, unsigned flags))                                                             \
    X(cuStreamDestroy, "_v2", (void *stream))                                                                          \
    X(cuStreamSynchronize, "", (void *stream))                                                                         \
    X(cuStreamBeginCapture, "_v2", (void *stream, int mode))                                                           \
    X(cuStreamEndCapture, "", (void *stream, void **graph))                                                            \
    X(cuGraphInstantiateWithFlags, "", (void **executable, void *graph, unsigned long long flags))                     \
    X(cuGraphLaunch, "", (void *executable, void *stream))                                                             \
    X(cuGraphDestroy, "", (void *graph))                                                                               \
    X(cuGraphExecDestroy, "", (void *executable))                                                                      \
    X(cuEventCreate, "", (void **event, unsigned flags))                                                               \
    X(cuEventDestroy, "_v2", (void *event))                                                                            \
    X(cuEventRecord, "", (void *event, void *stream))                                                                  \
    X(cuEventElapsedTime, "", (float *milliseconds, void *start, void *end))                                           \
    X(cuTensorMapEncodeTiled, "",                                                                                      \
      (cu_tensor_map * map, int type, uint32_t rank, void *address, const uint64_t *sizes, const uint64_t *strides,    \
       const uint32_t *box, const uint32_t *steps, int interleave, int swizzle, int promotion, int fill))              \
    X(cuTensorMapEncodeIm2col, "",                                                                                     \
      (cu_tensor_map * map, int type, uint32_t rank, void *address, const uint64_t *sizes, const uint64_t *strides,    \
       const int *lower, const int *upper, uint32_t channels, uint32_t pixels, const uint32_t *steps, int interleave,  \
       int swizzle, int promotion, int fill))                                                                          \
    X(cuTensorMapReplaceAddress, "", (cu_tensor_map * map, void *address))

typedef struct {
/* NOLINTNEXTLINE(bugprone-macro-parentheses): a declarator */
#define CVK_DECLARE(name, suffix, parameters) cu_result(*name) parameters;
    CVK_DRIVER_FUNCTIONS(CVK_DECLARE)
#undef CVK_DECLARE
    int version; /* of CUDA: 1000 * major + 10 * minor */
} cvk_driver;

/* Opens libcuda, which then stays loaded. `installed` tells a driver that is too old from none at all. */
cvk_status cvk_driver_load(cvk_driver *driver, bool *installed);

/* Turns a result into a status, and a failure into a message that names the call. */
cvk_status cvk_driver_status(const cvk_driver *driver, cu_result result, const char *call);

#define CVK_CU(driver, name, ...) cvk_driver_status(driver, (driver)->name(__VA_ARGS__), #name)

#endif
