/* Finds a peer's module on the program's run path and opens it on a device. */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "library.h"

/* The first of each sort of device is its usual peer. oneDNN leads so that a caller who loads them all gets the newer
 * C++ runtime that a conda package brings, which serves cuDNN too; the system's may not serve that oneDNN. */
static const peer_kind kinds[] = {{.name = "onednn", .is_gpu = false},
                                  {.name = "cudnn", .is_gpu = true},
                                  {.name = "cublas", .is_gpu = true},
                                  {.name = "copy", .is_copy = true}};

const peer_kind *peer_kind_at(int32_t index) {
    return index >= 0 && (size_t)index < sizeof kinds / sizeof *kinds ? &kinds[index] : NULL;
}

const peer_kind *peer_kind_named(const char *name) {
    const peer_kind *kind;
    for (int32_t i = 0; (kind = peer_kind_at(i)) && strcasecmp(kind->name, name) != 0;) i++;
    return kind;
}

const peer_kind *peer_usual_kind(bool is_gpu) {
    const peer_kind *kind;
    for (int32_t i = 0; (kind = peer_kind_at(i)) && kind->is_gpu != is_gpu;) i++;
    return kind;
}

const peer_kind *peer_copy_kind(void) { return peer_kind_named("copy"); }

/* A module is never unloaded: the peers keep threads and exit handlers. */
static cvk_status load(const peer_kind *kind, const peer_module **module) {
    if (kind->is_copy) {
        *module = &peer_copy_module;
        return CVK_OK;
    }
    char file[128];
    snprintf(file, sizeof file, "libconvkit_peer_%s.so", kind->name);
    void *handle = dlopen(file, RTLD_NOW | RTLD_LOCAL);
    *module = handle ? dlsym(handle, "convkit_peer_module") : NULL;
    if (*module) return CVK_OK;

    const char *cause = dlerror(); /* starts with a full path if the module itself was found */
    const bool built = strncmp(cause, file, strlen(file)) != 0;
    return PEER_FAIL(CVK_NO_DEVICE, "%s %s%s; run `make peers`%s, or build with its folder in CMAKE_PREFIX_PATH",
                     kind->name, built ? "does not load: " : "was not found when convkit was built", built ? cause : "",
                     kind->is_gpu ? " on a machine with an NVIDIA driver" : "");
}

cvk_status peer_version(const peer_kind *kind, const char **version) {
    const peer_module *module;
    PEER_TRY(load(kind, &module));
    *version = module->version();
    return CVK_OK;
}

cvk_status peer_open(const peer_kind *kind, cvk_context *context, peer_library **peer) {
    *peer = NULL;
    cvk_context_info device = {.size = sizeof device};
    PEER_TRY(peer_relay_convkit(cvk_context_describe(context, &device)));
    if (!kind->is_copy && kind->is_gpu != (device.is_gpu != 0))
        return PEER_FAIL(CVK_INVALID, "%s runs on a %s, but the device is %s", kind->name, kind->is_gpu ? "GPU" : "CPU",
                         device.device);
    const peer_module *module;
    PEER_TRY(load(kind, &module));

    peer_library *made = malloc(sizeof *made);
    if (!made) return PEER_OUT_OF_MEMORY();
    *made = (peer_library){.kind = kind, .module = module, .context = context};
    const cvk_status status = peer_relay(made, module->open(context, &device, &made->state));
    if (status == CVK_OK)
        *peer = made;
    else
        peer_close(made);
    return status;
}

void peer_close(peer_library *peer) {
    if (peer && peer->state) peer->module->close(peer->state);
    free(peer);
}
