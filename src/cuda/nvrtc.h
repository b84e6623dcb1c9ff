/* NVIDIA's run-time compiler, found and opened at run time. It needs no GPU. */
#ifndef CVK_CUDA_NVRTC_H
#define CVK_CUDA_NVRTC_H

#include "convkit.h"
#include "cuda/choice/program.h"

typedef struct {
    int major, minor;
    int (*create)(void **program, const char *text, const char *name, int header_count, const char *const *headers,
                  const char *const *header_names);
    int (*compile)(void *program, int option_count, const char *const *options);
    int (*cubin_size)(void *program, size_t *bytes);
    int (*cubin)(void *program, char *to);
    int (*log_size)(void *program, size_t *bytes);
    int (*log)(void *program, char *to);
    int (*destroy)(void **program);
} cvk_nvrtc;

typedef struct {
    char *data; /* from malloc */
    size_t size;
} cvk_bytes;

/* Takes the newest release whose code a driver for CUDA `driver_major` can load. The library then stays loaded. */
cvk_status cvk_nvrtc_load(cvk_nvrtc *nvrtc, int driver_major);

/* `architecture` is 10 * major + minor. If `log` is not NULL it gets the compiler's report on registers and spills. */
cvk_status cvk_nvrtc_compile(const cvk_nvrtc *nvrtc, const cvk_program *program, int architecture, cvk_bytes *cubin,
                             cvk_bytes *log);

#endif
