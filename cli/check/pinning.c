#include "check/pinning.h"

#include <dlfcn.h>

/* The CUDA driver's calls, which return 0 for success. */
typedef struct {
    int (*get_device)(int *device, int ordinal);
    int (*retain)(void **context, int device), (*release)(int device);
    int (*push)(void *context), (*pop)(void **context);
    int (*pin)(void *memory, size_t bytes, unsigned flags), (*unpin)(void *memory);
} driver;

static bool find_calls(void *library, driver *calls) {
    return (calls->get_device = dlsym(library, "cuDeviceGet")) &&
           (calls->retain = dlsym(library, "cuDevicePrimaryCtxRetain")) &&
           (calls->release = dlsym(library, "cuDevicePrimaryCtxRelease_v2")) &&
           (calls->push = dlsym(library, "cuCtxPushCurrent_v2")) &&
           (calls->pop = dlsym(library, "cuCtxPopCurrent_v2")) &&
           (calls->pin = dlsym(library, "cuMemHostRegister_v2")) &&
           (calls->unpin = dlsym(library, "cuMemHostUnregister"));
}

/* In the primary context, which the library uses and keeps alive. No bytes unpin. */
static bool set_pinned(int ordinal, void *memory, size_t bytes) {
    void *library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD), *context;
    if (!library) return false;
    driver calls;
    int device;
    bool done = false;
    if (find_calls(library, &calls) && !calls.get_device(&device, ordinal) && !calls.retain(&context, device)) {
        if (!calls.push(context)) {
            done = !(bytes ? calls.pin(memory, bytes, 0) : calls.unpin(memory));
            calls.pop(&context);
        }
        calls.release(device);
    }
    dlclose(library);
    return done;
}

bool check_pin(int ordinal, void *memory, size_t bytes) { return set_pinned(ordinal, memory, bytes); }
void check_unpin(int ordinal, void *memory) { set_pinned(ordinal, memory, 0); }
