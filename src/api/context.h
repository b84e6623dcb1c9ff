#ifndef CVK_API_CONTEXT_H
#define CVK_API_CONTEXT_H

#include <limits.h>

#include "core/backend.h"
#include "core/error.h"

struct cvk_context {
    cvk_backend *backend;
    char cache_dir[PATH_MAX];
    char note[CVK_MESSAGE_BYTES];
};

static inline cvk_status cvk_require(const void *pointer, const char *name) {
    return pointer ? CVK_OK : CVK_FAIL(CVK_INVALID, "%s is NULL", name);
}

#endif
