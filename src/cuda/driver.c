#include "cuda/driver.h"

#include <dlfcn.h>

#include "core/error.h"

enum { OLDEST_VERSION = 12000 };

static cvk_status find(void *library, const char *symbol, void **function) {
    if ((*function = dlsym(library, symbol))) return CVK_OK;
    return CVK_FAIL(CVK_NO_DEVICE, "the NVIDIA driver lacks %s; one for CUDA 12 or later is needed", symbol);
}

cvk_status cvk_driver_load(cvk_driver *driver, bool *installed) {
    void *library = dlopen("libcuda.so.1", RTLD_NOW);
    *installed = library;
    if (!library) return CVK_FAIL(CVK_NO_DEVICE, "no NVIDIA driver (%s)", dlerror());
    CVK_TRY(find(library, "cuDriverGetVersion", (void **)&driver->cuDriverGetVersion));
    if (driver->cuDriverGetVersion(&driver->version))
        return CVK_FAIL(CVK_NO_DEVICE, "libcuda.so.1 is no working NVIDIA driver");
    if (driver->version < OLDEST_VERSION)
        return CVK_FAIL(CVK_NO_DEVICE, "the NVIDIA driver is for CUDA %d.%d; update it to one for CUDA 12 or later",
                        driver->version / 1000, driver->version % 1000 / 10);
#define FIND(name, suffix, parameters) CVK_TRY(find(library, #name suffix, (void **)&driver->name));
    CVK_DRIVER_FUNCTIONS(FIND)
    return CVK_OK;
}

/* After a kernel's fault, whoever launched it, every call on the context fails. */
static bool sticks(cu_result result) {
    return result == CU_ILLEGAL_ADDRESS || result == CU_LAUNCH_TIMEOUT ||
           (result >= CU_HARDWARE_STACK_ERROR && result <= CU_LAUNCH_FAILED);
}

cvk_status cvk_driver_status(const cvk_driver *driver, cu_result result, const char *call) {
    if (!result) return CVK_OK;
    const char *text = NULL;
    driver->cuGetErrorString(result, &text);
    return CVK_FAIL(result == CU_OUT_OF_MEMORY ? CVK_NO_MEMORY : CVK_FAILED, "%s: %s (CUDA error %d)%s", call,
                    text ? text : "no description", result,
                    sticks(result) ? "; this process cannot use the GPU again" : "");
}
