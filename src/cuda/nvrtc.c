#include "cuda/nvrtc.h"

#include <dlfcn.h>
#include <glob.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/arithmetic.h"
#include "core/error.h"

enum { OLDEST_MAJOR = 12, NVRTC_OUT_OF_MEMORY = 1 };

#define PIP_FOLDER "/lib/python3*/*-packages/nvidia/*/lib"

/* Globs below an environment variable's folder, or from the root. */
static const struct {
    const char *variable, *pattern;
} places[] = {
    {"CUDA_HOME", "/lib*"},         {"CUDA_PATH", "/lib*"},          {NULL, "/usr/local/cuda*/lib*"},
    {"CONDA_PREFIX", "/lib"},       {"CONDA_PREFIX", PIP_FOLDER},    {"VIRTUAL_ENV", PIP_FOLDER},
    {"HOME", "/.local" PIP_FOLDER}, {NULL, "/usr/local" PIP_FOLDER},
};

static void *open_match(const char *root, const char *folder, const char *name, int major) {
    char pattern[PATH_MAX];
    glob_t found;
    void *library = NULL;
    if (snprintf(pattern, sizeof pattern, "%s%s/%s.so.%d*", root, folder, name, major) >= PATH_MAX) return NULL;
    if (glob(pattern, 0, NULL, &found) == 0) library = dlopen(found.gl_pathv[0], RTLD_NOW);
    globfree(&found);
    return library;
}

static void *open_below(const char *root, const char *folder, int major) {
    void *library = open_match(root, folder, "libnvrtc", major);
    /* NVRTC opens this by bare name, which off the loader's path works only if it is loaded already. */
    if (library) open_match(root, folder, "libnvrtc-builtins", major);
    return library;
}

/* `pattern` is a glob below the folder that holds this library. */
static void *open_nearby(const char *pattern, int major) {
    Dl_info self;
    char folder[PATH_MAX];
    if (!dladdr(places, &self) || !realpath(self.dli_fname, folder)) return NULL;
    *strrchr(folder, '/') = '\0';
    return open_below(folder, pattern, major);
}

static void *open_release(int major) {
    char name[32];
    snprintf(name, sizeof name, "libnvrtc.so.%d", major);
    void *library = dlopen(name, RTLD_NOW);
    /* A wheel puts this library in convkit/lib, beside NVIDIA's packages. */
    if (!library) library = open_nearby("/../../nvidia/*/lib", major);
    for (int i = 0; !library && i < CVK_COUNT(places); i++) {
        const char *root = places[i].variable ? getenv(places[i].variable) : "";
        if (root) library = open_below(root, places[i].pattern, major);
    }
    /* Where `make peers` leaves it. */
    return library ? library : open_nearby("/../peers/python/nvidia/*/lib", major);
}

cvk_status cvk_nvrtc_load(cvk_nvrtc *nvrtc, int driver_major) {
    void *library = NULL;
    for (int major = driver_major; !library && major >= OLDEST_MAJOR; major--) library = open_release(major);
    if (!library)
        return CVK_FAIL(
            CVK_NO_DEVICE,
            "NVRTC, which compiles the GPU kernels, was not found: run `make peers` or `pip install %s`, or "
            "put the libnvrtc.so.%d of a CUDA toolkit on the loader's path",
            driver_major > OLDEST_MAJOR ? "nvidia-cuda-nvrtc" : "nvidia-cuda-nvrtc-cu12", driver_major);

    int (*version)(int *major, int *minor) = NULL;
    const struct {
        const char *symbol;
        void *function;
    } wanted[] = {
        {"nvrtcVersion", &version},
        {"nvrtcCreateProgram", &nvrtc->create},
        {"nvrtcCompileProgram", &nvrtc->compile},
        {"nvrtcGetCUBINSize", &nvrtc->cubin_size},
        {"nvrtcGetCUBIN", &nvrtc->cubin},
        {"nvrtcGetProgramLogSize", &nvrtc->log_size},
        {"nvrtcGetProgramLog", &nvrtc->log},
        {"nvrtcDestroyProgram", &nvrtc->destroy},
    };
    for (int i = 0; i < CVK_COUNT(wanted); i++)
        if (!(*(void **)wanted[i].function = dlsym(library, wanted[i].symbol)))
            return CVK_FAIL(CVK_NO_DEVICE, "the NVRTC that was found lacks %s", wanted[i].symbol);
    version(&nvrtc->major, &nvrtc->minor);
    return CVK_OK;
}

static cvk_status fetch(void *unit, int (*size)(void *, size_t *), int (*contents)(void *, char *), cvk_bytes *bytes) {
    if (size(unit, &bytes->size) || !bytes->size) return CVK_FAIL(CVK_FAILED, "NVRTC gave no output");
    if (!(bytes->data = malloc(bytes->size))) return CVK_OUT_OF_MEMORY();
    if (!contents(unit, bytes->data)) return CVK_OK;
    free(bytes->data);
    *bytes = (cvk_bytes){0};
    return CVK_FAIL(CVK_FAILED, "NVRTC withheld its output");
}

static cvk_status report_failure(const cvk_nvrtc *nvrtc, void *unit, const char *name, const char *target) {
    cvk_bytes log = {0};
    fetch(unit, nvrtc->log_size, nvrtc->log, &log);
    cvk_set_error("NVRTC %d.%d cannot compile %s.cu with %s: %s", nvrtc->major, nvrtc->minor, name, target,
                  log.data ? log.data : "");
    free(log.data);
    return CVK_FAILED;
}

cvk_status cvk_nvrtc_compile(const cvk_nvrtc *nvrtc, const cvk_program *program, int architecture, cvk_bytes *cubin,
                             cvk_bytes *log) {
    const int count = cvk_source_file_count;
    const char *names[count], *texts[count];
    for (int i = 0; i < count; i++) {
        names[i] = cvk_source_files[i].name;
        texts[i] = cvk_source_files[i].text;
    }
    char text[CVK_PROGRAM_BYTES + 64], target[32];
    snprintf(text, sizeof text, "%s#include \"%s.cu\"\n", program->macros, program->name);
    /* Only the "a" target has wgmma. */
    snprintf(target, sizeof target, "-arch=sm_%d%s", architecture, architecture == 90 ? "a" : "");
    const char *options[] = {target, "-std=c++17", "-default-device", "--ptxas-options=-v"};

    void *unit;
    if (nvrtc->create(&unit, text, "convkit.cu", count, texts, names)) return CVK_OUT_OF_MEMORY();
    const int result = nvrtc->compile(unit, CVK_COUNT(options) - !log, options);
    cvk_status status = result == NVRTC_OUT_OF_MEMORY ? CVK_OUT_OF_MEMORY()
                        : result                      ? report_failure(nvrtc, unit, program->name, target)
                                                      : fetch(unit, nvrtc->cubin_size, nvrtc->cubin, cubin);
    if (status == CVK_OK && log) status = fetch(unit, nvrtc->log_size, nvrtc->log, log);
    nvrtc->destroy(&unit);
    return status;
}
