/* What the twin's compiler gives its driver in place of a cubin: this header, then a shared object. */
#ifndef CVK_TWIN_IMAGE_H
#define CVK_TWIN_IMAGE_H

#include <stdint.h>

#define TWIN_IMAGE_MARK "twin.so"

typedef struct {
    char mark[sizeof TWIN_IMAGE_MARK];
    uint64_t bytes;
} twin_image;

#endif
